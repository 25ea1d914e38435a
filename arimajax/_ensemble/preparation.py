"""Take calendar effects and shocks out of the series of a batch, before its members see them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import jax
import numpy as np

from arimajax._calendar.terms import counted_terms
from arimajax._effects.batches import Layout, decomposition_of
from arimajax._effects.decomposition import Choices, Decomposition
from arimajax._estimate.recipe import Recipe
from arimajax._filter.panel import Panel
from arimajax._predict.forecast import padded_horizon
from arimajax._runtime.precision import AnyArray, Caller, namespace

if TYPE_CHECKING:
    from arimajax._ensemble.model import Combination


def prepare(
    panel: Panel,
    recipe: Recipe,
    form: AnyArray,
    future: AnyArray,
    caller: Caller,
    *,
    past: bool = False,
) -> tuple[Decomposition, Layout]:
    """For the future regressors (..., horizon, k). `past` is as for `decomposition_of`."""
    models, horizon = cast("Sequence[Combination]", recipe.models), future.shape[-2]
    index = recipe.index if models[1:] else np.int32(0)
    xp, layout = namespace(index), _layout(models, index, recipe.given, panel.length, horizon)
    seasons = xp.asarray([model.season_length for model in models], np.int32)[index]
    choices = Choices(seasons, form, xp.asarray([model.shocks for model in models])[index])
    steps = padded_horizon(max(horizon, 1), caller)
    return decomposition_of(panel, future, layout, choices, caller, steps, past=past), layout


def adjusted_panel(panel: Panel, found: Decomposition) -> Panel:
    """It has the same gaps."""
    return Panel.of(found.adjusted, panel.joined().exog, panel.shape)


def _layout(
    models: "Sequence[Combination]",
    index: AnyArray,
    given: dict[str, AnyArray],
    length: int,
    horizon: int,
) -> Layout:
    steps = np.arange(1 - length, max(horizon, 1) + 1)
    if not any(model.almanac for model in models) or not given["period"].size:
        kinds = [counted_terms(model.lengths, steps) for model in models]
        return Layout.of(kinds, index, np.int32(0), len(steps))
    if isinstance(given["period"], jax.core.Tracer):
        raise TypeError("An ensemble from a table follows its calendar. Use it outside jit.")

    schedule, period = (np.nan_to_num(given[x]).astype(np.int64) for x in ("schedule", "period"))
    pairs, kind = np.unique(schedule * len(models) + np.asarray(index), return_inverse=True)
    earliest, latest = np.full(len(pairs), period.max()), np.full(len(pairs), period.min())
    np.minimum.at(earliest, kind, period)
    np.maximum.at(latest, kind, period)
    kinds = []
    for pair, first, last in zip(pairs.tolist(), earliest, latest, strict=True):
        model, periods = (
            models[pair % len(models)],
            np.arange(first + steps[0], last + steps[-1] + 1),
        )
        if model.almanac is None:
            kinds.append(counted_terms(model.lengths, periods))
        else:
            kinds.append(model.almanac.terms(pair // len(models), periods, model.lengths))
    if len(pairs) == 1 and earliest == latest:  # All series share one array.
        return Layout.of(kinds, np.int32(0), np.int32(0), len(steps))
    return Layout.of(kinds, kind, period - earliest[kind], len(steps))
