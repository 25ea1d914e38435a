"""Forecast a fitted batch."""

import dataclasses
from typing import Any, ClassVar, Literal

import numpy as np
from jax import Array

from arimajax._estimate.regression import Design, standardise
from arimajax._estimate.result import Fit, as_fit
from arimajax._estimate.status import list_series, warn
from arimajax._filter.routing import GAP_ROUTES, history, route
from arimajax._model.params import orders_of
from arimajax._predict.moments import ForecastJob
from arimajax._predict.result import Forecast
from arimajax._runtime.batch import run_batch
from arimajax._runtime.inputs import (
    MAX_LENGTH,
    as_choice,
    as_integer,
    as_regressors,
    broadcast_batches,
)
from arimajax._runtime.job import Rows
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.precision import AnyArray, Caller, namespace, resolution, untraced
from arimajax._runtime.sizes import Target, round_up

_SHORTEST_HORIZON = 32


def forecast(
    fit: Fit, horizon: int, *, exog: Any = None, variance: Literal["corrected", "ml"] = "corrected"
) -> Forecast:
    """Forecast each series from after its last column.

    The variances are exact for the finite sample, and take the coefficients as known.

    Args:
        fit: From `fit` or `apply`.
        horizon: The number of steps.
        exog: The future regressors, `(..., horizon, k)`, needed if the model has any.
        variance: "corrected" scales `sigma2` by `nobs / (nobs - estimated coefficients)`, as R's
            forecast package does. "ml" leaves it alone, as statsmodels does.

    Example:
        >>> import arimajax as aj
        >>> aj.forecast(aj.apply(aj.Params(ar=[0.5]), [1.0, 4.0]), 3)
        Forecast(mean=[2. , 1. , 0.5], std=[1.    , 1.118 , 1.1456])
    """
    caller = Caller.of(as_fit(fit).params, fit._y, exog)
    horizon = as_integer(horizon, "horizon", 1, MAX_LENGTH)
    as_choice(variance, "variance", ("corrected", "ml"))
    future = as_regressors(exog, horizon, "step of the horizon", fit._exog.shape[-1])
    batch = broadcast_batches(fit=fit.shape, exog=future.shape[:-2])
    fit, future = untraced((fit, future))
    params = fit.params

    steps = horizon if caller.traced else round_up(horizon, _SHORTEST_HORIZON)
    jobs = [ForecastJob(orders_of(params), gaps, steps) for gaps in GAP_ROUTES]
    rows = Rows(history(fit._y, fit._exog, fit.shape), params)
    routes = route(fit._y, fit._exog, to_the_end=True)
    mean, std = run_batch(jobs, rows, routes, fit.shape, caller, steps=horizon)

    xp = namespace(mean)
    correction = fit._variance_correction if variance == "corrected" else 1
    std = std * (xp.sqrt(params.sigma2) * correction**0.5)[..., None]
    if future.shape[-1]:
        effect = regression_effect(params.beta, future)
        mean, std = mean + effect, xp.where(xp.isnan(effect), np.nan, std)
        if not caller.traced:
            _warn_of_unknown_effects(fit, future, batch, caller)
    return Forecast(*caller.deliver((mean, std)))


def regression_effect(beta: AnyArray, exog: AnyArray) -> AnyArray:
    """x' beta at each step, and NaN where a regressor that matters is not finite."""
    xp = namespace(beta, exog)
    known = xp.isfinite(exog)
    extra = {} if xp is np else {"precision": "highest"}
    effect = xp.matmul(xp.where(known, exog, 0), beta[..., None], **extra)
    needed = xp.matmul(~known, beta[..., None] != 0, **extra)
    return xp.where(needed, np.nan, effect)[..., 0]


def _warn_of_unknown_effects(
    fit: Fit, future: AnyArray, batch: tuple[int, ...], caller: Caller
) -> None:
    """Warn where a regressor that was dropped as redundant stops being so in the future."""
    dropped = ~fit.estimated.beta & (fit.params.beta == 0) & fit.estimated.sigma2[..., None]
    suspect = np.broadcast_to(dropped.any(-1), batch)
    if not suspect.any():
        return

    def pick(x: AnyArray, ndim: int) -> AnyArray:
        return np.broadcast_to(x, batch + x.shape[x.ndim - ndim :])[suspect]

    dropped = pick(dropped, 1)
    y = np.pad(pick(fit._y, 1), ((0, 0), (0, future.shape[-2])))
    exog = np.concatenate([pick(fit._exog, 2), pick(future, 2)], axis=1)
    orders, eps = orders_of(fit.params), max(resolution(fit._exog), resolution(future))
    designs = [Design(orders.lags, fit.params.mean is not None, gaps, eps) for gaps in GAP_ROUTES]
    jobs = [_RankJob(design, exog.shape[-1]) for design in designs]
    kept = run_batch(jobs, Rows((y, exog), None), route(y, exog), y.shape[:1], caller)
    changed = kept & dropped
    if changed.any():
        affected = np.zeros(batch, bool)
        affected[suspect] = changed.any(-1)
        columns = np.flatnonzero(changed.any(0)).tolist()
        warn(
            [
                f"The effect of exog column(s) {columns} is unknown for {list_series(affected)}.",
                "They were dropped as constant or redundant in the past, but are not so in the "
                "future. The forecasts give them no effect.",
            ]
        )


@dataclasses.dataclass(frozen=True)
class _RankJob:
    """Gives the regressors that are not redundant."""

    design: Design
    regressors: int
    differentiable: ClassVar[bool] = False

    def footprint(self) -> tuple[int, int]:
        size = self.regressors + 2 + (sum(self.design.lags) if self.design.gaps else 0)
        return size**2, self.regressors

    def __call__(self, rows: Rows, count: Array, target: Target) -> Array:
        def kept(y: Array, exog: Array) -> Array:
            return standardise(y, exog, self.design, target)[1].kept[self.design.constant :]

        return map_tiles(kept, rows.history, count, target)
