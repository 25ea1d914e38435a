"""What each effect adds to the fitted values and the forecasts of a flat batch."""

from collections.abc import Sequence

import numpy as np

from arimajax._effects.batches import blocks_of
from arimajax._effects.report import Shocks
from arimajax._ensemble.model import with_settings
from arimajax._ensemble.preparation import adjusted_panel
from arimajax._ensemble.programs import indices_of
from arimajax._ensemble.result import Ensemble
from arimajax._predict.forecast import predict
from arimajax._predict.in_sample import one_step, over_time
from arimajax._runtime.precision import NUMPY, AnyArray, Caller


def components_of(ensemble: Ensemble, future: AnyArray) -> tuple[dict[str, AnyArray], AnyArray]:
    """The `forecast` and its parts by name, (series, time + horizon), and those of the regressors.

    Effects are put on the level one after the other, so one that multiplies acts on those before
    it. What a bound adds counts as level.
    """
    horizon, (found, layout) = future.shape[-2], ensemble._prepared(future, NUMPY, past=True)
    details, scale, length = found.details, found.details.scale.over_time, ensemble._data.length
    means = [over_time(ensemble, one_step, True, NUMPY).mean]
    means += [predict(ensemble, future, True, NUMPY).mean] if horizon else []
    mean, closed = np.concatenate(means, axis=-1), found.factor == 0

    # What the members forecast, and of that their season and their regressors.
    with np.errstate(invalid="ignore"):
        value = (mean - found.offset) / found.factor
    known = np.maximum.accumulate(np.where(closed, 0, np.arange(length + horizon)), axis=-1)
    factor, offset = indices_of(
        adjusted_panel(ensemble._panel, found), ensemble._seasons, horizon, NUMPY
    )
    x = np.concatenate([ensemble._exog, future], axis=1)
    added = np.where(ensemble.params.beta[:, None] == 0, 0, x * ensemble.params.beta[:, None])
    level = np.take_along_axis((value - offset) / factor - added.sum(-1), known, axis=-1)
    level = np.where(closed, np.nan_to_num(level), level)
    value = (level + added.sum(-1)) * factor + offset
    parts = {
        _main_season(layout.names, layout.part, layout.rules.removed): value - level - added.sum(-1)
    }

    def put_on(effect: AnyArray) -> AnyArray:
        nonlocal value
        before, (factor, offset) = value, scale.affine(effect)
        value = factor * value + offset
        return value - before

    for place, name in enumerate(layout.names):
        effect = np.sum(details.terms * (layout.part == place)[..., None], axis=1)
        parts[name] = parts.get(name, 0) + put_on(effect)
    for column, effect in enumerate(details.regressors.swapaxes(0, 1)):
        added[..., column] += put_on(effect)
    parts["shocks"], parts["closed"] = put_on(details.shocks), np.where(closed, -value, 0)
    forecast = np.where(np.arange(length + horizon) < length, value + parts["closed"], mean)
    return {"forecast": forecast, "level": level, **parts}, added


def _main_season(names: Sequence[str], part: AnyArray, removed: AnyArray) -> str:
    own = part[(part >= 0) & ~removed]
    return names[own[0]] if len(own) else "season"


def shocks_in(ensemble: Ensemble, count: int, caller: Caller) -> Shocks:
    """Those of the last `count` columns of the flattened batch, even if it is not cleaned."""
    parts, seeking = [], with_settings(ensemble, shocks=True)
    for rows in blocks_of(ensemble._panel, caller):
        block = seeking._take(rows)
        found = Shocks.of(block._y, block._history(caller)[0].details)
        parts.append([x[:, max(x.shape[1] - count, 0) :].copy() for x in found])
    return Shocks._make(map(np.concatenate, zip(*parts, strict=True)))
