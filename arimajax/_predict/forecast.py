"""Forecast a fitted batch."""

import dataclasses
from typing import Any, ClassVar, Literal

import jax
import numpy as np
from jax import Array

from arimajax._estimate.regression import Design, standardise
from arimajax._estimate.result import Fit, as_fit
from arimajax._estimate.status import list_series, warn
from arimajax._filter.routing import history, route_models
from arimajax._model.mixed import structure_of
from arimajax._model.params import map_leaves
from arimajax._model.structure import Structure
from arimajax._predict.moments import ForecastJob
from arimajax._predict.result import Forecast, from_transformed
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
    as_choice(variance, "variance", ("corrected", "ml"))
    fit, future = untraced((fit, read_future(exog, horizon, fit._exog.shape[-1], fit.shape)))
    result = predict(fit, future, variance == "corrected", caller)
    if not caller.traced:
        warn_of_unknown_effects(fit, future, caller)
    return caller.deliver(result)


def read_future(exog: Any, horizon: Any, regressors: int, batch: tuple[int, ...]) -> AnyArray:
    """The future regressors, (..., horizon, k)."""
    horizon = as_integer(horizon, "horizon", 1, MAX_LENGTH)
    future = as_regressors(exog, horizon, "step of the horizon", regressors)
    broadcast_batches(fit=batch, exog=future.shape[:-2])
    return future


def predict(fit: Fit, future: AnyArray, corrected: bool, caller: Caller) -> Forecast:
    params, horizon = fit.params, future.shape[-2]
    steps = horizon if caller.traced else round_up(horizon, _SHORTEST_HORIZON)
    models, routes = route_models(params, fit._y, fit._exog, to_the_end=True)
    jobs = [ForecastJob(*model, steps) for model in models]
    rows = Rows(history(fit._y, fit._exog, fit.shape), params)
    mean, std = run_batch(jobs, rows, routes, fit.shape, caller, steps=horizon)

    xp = namespace(mean)
    correction = fit._variance_correction if corrected else 1
    std = std * (xp.sqrt(params.sigma2) * correction**0.5)[..., None]
    if future.shape[-1]:
        effect = regression_effect(params.beta, future)
        mean, std = mean + effect, xp.where(xp.isnan(effect), np.nan, std)
    if params.box_cox is None:
        return Forecast(mean, std)
    power = params.box_cox if xp is np else jax.lax.stop_gradient(params.box_cox)
    signed = xp.any(fit._y < 0, axis=-1) | (power == 1)
    return from_transformed(mean, std, power[..., None], xp.where(signed, -np.inf, 0)[..., None])


def regression_effect(beta: AnyArray, exog: AnyArray) -> AnyArray:
    """x' beta at each step, and NaN where a regressor that matters is not finite."""
    xp = namespace(beta, exog)
    known = xp.isfinite(exog)
    extra = {} if xp is np else {"precision": "highest"}
    effect = xp.matmul(xp.where(known, exog, 0), beta[..., None], **extra)
    needed = xp.matmul(~known, beta[..., None] != 0, **extra)
    return xp.where(needed, np.nan, effect)[..., 0]


def warn_of_unknown_effects(fit: Fit, future: AnyArray, caller: Caller) -> None:
    """Warn where a regressor that was dropped as redundant stops being so in the future."""
    batch = np.broadcast_shapes(fit.shape, future.shape[:-2])
    dropped = ~fit.estimated.beta & (fit.params.beta == 0) & fit.estimated.sigma2[..., None]
    suspect = np.broadcast_to(dropped.any(-1), batch)
    if not suspect.any():
        return

    def pick(x: AnyArray, ndim: int) -> AnyArray:
        return np.broadcast_to(x, batch + x.shape[x.ndim - ndim :])[suspect]

    dropped = pick(dropped, 1)
    y = np.pad(pick(fit._y, 1), ((0, 0), (0, future.shape[-2])))
    exog = np.concatenate([pick(fit._exog, 2), pick(future, 2)], axis=1)
    eps = max(resolution(fit._exog), resolution(future))
    params = map_leaves(pick, fit.params)
    structure = Structure(*(np.broadcast_to(x, len(y)) for x in structure_of(params)))
    models, routes = route_models(params, y, exog)
    jobs = [_RankJob(Design(orders, True, gaps, eps), exog.shape[-1]) for orders, gaps in models]
    kept = run_batch(jobs, Rows((y, exog), structure), routes, y.shape[:1], caller)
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
        size = self.regressors + 2 + (sum(self.design.orders.lags) if self.design.gaps else 0)
        return size**2, self.regressors

    def __call__(self, rows: Rows, count: Array, target: Target) -> Array:
        def kept(y: Array, exog: Array, structure: Structure) -> Array:
            return standardise(y, exog, self.design, target, structure)[1].kept[1:]

        return map_tiles(kept, (*rows.history, rows.other), count, target)
