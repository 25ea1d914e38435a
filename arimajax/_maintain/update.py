"""Append observations to a fit."""

import logging
import math

import numpy as np
from numpy.typing import ArrayLike

from arimajax._ensemble.components import shocks_in
from arimajax._ensemble.result import Ensemble
from arimajax._estimate.apply import advance
from arimajax._estimate.fitted import Fitted, as_fitted, open_fitted
from arimajax._estimate.warning import count_lost_values, list_series, warn_of_failures
from arimajax._filter.panel import Panel, own_copy
from arimajax._runtime.inputs import (
    as_array,
    as_regressors,
    check_broadcasts,
    check_length,
)
from arimajax._runtime.labels import Labels, by_series, is_pandas, unlabel
from arimajax._runtime.precision import AnyArray, untraced

log = logging.getLogger("arimajax")


def update[Kind: Fitted](fit: Kind, y_new: ArrayLike, *, exog: ArrayLike | None = None) -> Kind:
    """Append columns to the data and keep the parameters. It equals `apply` on the whole.

    The filter of a `Fit` goes on from where it stopped, so the cost does not grow with the history.
    An `Ensemble` keeps its members' coefficients and their weights, and reads its history again.
    It logs any new value that is far outside its interval, and takes it for a spike until later
    values confirm it.

    Args:
        fit: A `Fit` or an `Ensemble`.
        y_new: `(..., n)` with the batch shape of the fit, or `(...)` for one new value of each
            series. Pass NaN for a series that has none.
        exog: `(..., n, k)`, needed if the model has regressors.

    Returns:
        A new fit of the same kind, with `T + n` columns.

    Examples:
        >>> import arimajax as aj
        >>> walks = aj.apply(aj.Params(d=1), [[1.0, 2.0], [5.0, 4.0]])
        >>> aj.forecast(aj.update(walks, [3.0, 6.0]), 1).mean
        array([[3.],
               [6.]])
    """
    fit, caller = open_fitted(as_fitted(fit), y_new, exog)
    y_new, exog, labels = _match(fit, y_new, exog)
    new = _read_columns(y_new, fit.shape)
    check_length(fit._data.length + new.shape[-1])
    later = as_regressors(exog, new.shape[-1], "new time step", fit._data.regressors)
    check_broadcasts("exog", later.shape[:-2], fit.shape)
    added = own_copy(*untraced((new, later)))
    updated = advance(fit, fit._panel.then(added), caller, new.shape[-1])
    if not caller.traced:
        warn_of_failures(updated.status, type(fit).__name__)
        count_lost_values(Panel((added,)))
        if isinstance(updated, Ensemble):
            _report_shocks(shocks_in(updated, new.shape[-1], caller.host).score, fit.shape)
    return updated._handed_over(caller, labels if new.shape[-1] else fit._labels, copy=False)


def _report_shocks(scores: AnyArray, batch: tuple[int, ...]) -> None:
    if count := np.count_nonzero(scores):
        where = list_series(scores.any(-1).reshape(batch))
        log.warning(f"{count:,} new value(s) are far outside their intervals, in {where}.")


def _match(fit: Fitted, y_new: AnyArray, exog: AnyArray) -> tuple[AnyArray, AnyArray, Labels]:
    """The new data in the fit's order of series and regressors, and the labels of the whole."""
    old, seasonal = fit._labels.fitting(fit.shape), fit._seasonal
    if is_pandas(y_new) and y_new.ndim == 1 and fit.shape:
        if old.series:  # A row of a wide table: a value for each series.
            y_new = by_series(list(y_new), tuple(map(str, y_new.index)), old.series, "y_new")
        elif y_new.index.dtype.kind not in "iu" and math.prod(fit.shape) > 1:
            raise ValueError(
                "The fit's series have no names to match the index of y_new with. For one new "
                "value of each series, in their order, pass y_new.to_numpy()."
            )
    elif old.series and (names := unlabel(y_new, None, False, name="y_new")[2].series):
        y_new = by_series(y_new, names, old.series, "y_new")
        exog = by_series(exog, names, old.series, "exog") if isinstance(exog, list) else exog
    y_new, exog, new = unlabel(y_new, exog, False, old, "y_new")
    return y_new, exog, old.then(new, "y_new", seasonal)


def _read_columns(y_new: ArrayLike, batch: tuple[int, ...]) -> AnyArray:
    if isinstance(y_new, list | tuple) and len(set(map(np.shape, y_new))) > 1:
        raise ValueError(
            "Every series needs the same number of new values. Fill the shorter ones with NaN."
        )
    new = as_array(y_new, "y_new")
    new = new[..., None] if new.shape == batch else new
    if new.shape[:-1] != batch or not new.ndim:
        wanted = ", ".join(map(str, (*batch, "n")))
        raise ValueError(
            f"y_new must have shape ({wanted}), or {batch} for one new value of each series; "
            f"got {new.shape}."
        )
    return new
