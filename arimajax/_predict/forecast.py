"""The forecast of each step, for a fitted batch."""

import contextlib
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from arimajax._estimate.caveats import lacks_regressor, missing_forecasts, warn_of_caveats
from arimajax._estimate.fitted import Fitted, by_kind, for_kind
from arimajax._estimate.regression import Design, standardise
from arimajax._estimate.result import Fit
from arimajax._estimate.warning import list_series, warn
from arimajax._filter.panel import Panel
from arimajax._filter.state import ABSENT, COMPACT
from arimajax._filter.task import Plan, Task, run_task
from arimajax._filter.tile import Tile
from arimajax._model.params import box_cox_of, map_leaves
from arimajax._predict.bounds import Extent
from arimajax._predict.distributions import Normal, Student
from arimajax._predict.moments import future_moments
from arimajax._predict.result import Forecast, from_transformed
from arimajax._runtime.batch import first_steps
from arimajax._runtime.cores import has_nan
from arimajax._runtime.inputs import (
    MAX_LENGTH,
    as_choice,
    as_integer,
    as_regressors,
    broadcast_batches,
)
from arimajax._runtime.job import Routes
from arimajax._runtime.labels import Labels, unlabel
from arimajax._runtime.precision import (
    AnyArray,
    Caller,
    broadcasting,
    float64,
    namespace,
    on_accelerator,
    resolution,
)
from arimajax._runtime.sizes import round_up

_SHORTEST_HORIZON = 32


def read_variance(variance: Any) -> bool:
    """Whether it is the corrected one."""
    as_choice(variance, "variance", ("corrected", "ml"))
    return bool(variance == "corrected")


def read_future(exog: ArrayLike | None, horizon: Any, fit: Fitted) -> AnyArray:
    """The future regressors of a fit, (..., horizon, k)."""
    seasonal, regressors = fit._seasonal, fit._data.regressors
    return read_regressors_after(exog, horizon, regressors, fit.shape, fit._labels, seasonal)


def read_regressors_after(
    exog: ArrayLike | None,
    horizon: Any,
    regressors: int,
    batch: tuple[int, ...],
    past: Labels,
    seasonal: bool,
) -> AnyArray:
    """Future regressors in the order of the past ones, whose times they must go on from."""
    _, exog, ahead = unlabel(None, exog, False, past)
    if ahead.timelines:
        past.fitting(batch).then(ahead, "exog", seasonal)
    horizon = as_integer(horizon, "horizon", 1, MAX_LENGTH)
    future = as_regressors(exog, horizon, "step of the horizon", regressors)
    broadcast_batches(fit=batch, exog=future.shape[:-2])
    return future


@by_kind
def predict(
    fit: Fitted, future: AnyArray, corrected: bool, caller: Caller, *, stay: bool = False
) -> Forecast:
    """Forecasts for checked arguments. `stay` is as for `map_series`."""
    raise NotImplementedError


@for_kind(predict, Fit)
def _predict_fit(
    fit: Fit, future: AnyArray, corrected: bool, caller: Caller, *, stay: bool = False
) -> Forecast:
    mean, std = error_moments(fit, future.shape[-2], caller, stay=stay)
    with float64() if on_accelerator(mean) else contextlib.nullcontext():
        # Under GARCH, large shocks come together, and a sum keeps its long tails.
        thinned = fit.params.degrees is not None and fit.params.arch is None
        return finish(fit, mean, std, future, corrected, _summands(std) if thinned else 1.0)


def error_moments(
    fit: Fit, horizon: int, caller: Caller, *, cumulative: bool = False, stay: bool = False
) -> tuple[AnyArray, AnyArray]:
    """The results of `future_moments`."""
    steps = padded_horizon(horizon, caller)
    task = Task(future_moments, (steps, cumulative), 2 * steps, stay=stay)
    return _error_moments(task, fit, horizon, caller)


def padded_horizon(horizon: int, caller: Caller) -> int:
    """The steps that a program is compiled for."""
    return horizon if caller.traced else round_up(horizon, _SHORTEST_HORIZON)


def _error_moments(task: Task, fit: Fit, horizon: int, caller: Caller) -> tuple[AnyArray, AnyArray]:
    """From the fit's state, for every series that has one."""
    state, crop = None if caller.traced else fit._state, first_steps(horizon)
    if state is None or np.all(state.slot == ABSENT):
        return run_task(task, fit.params, fit._panel, caller, None, crop=crop)
    forms = np.minimum(state.slot, COMPACT + 1).ravel()
    if forms.min() == forms.max():
        params, matrix = (
            fit.params.replaced(box_cox=None, box_cox_scale=None),
            bool(forms[0] > COMPACT),
        )
        plan = Plan.make(task, params, None, caller, Routes(np.int32(matrix)))
        return plan.run(state.inputs(plan, matrix), crop=crop)
    moments = np.empty((2, len(forms), horizon))
    for rows in (np.flatnonzero(forms == form) for form in np.unique(forms)):
        moments[:, rows] = _error_moments(task, fit._take(rows), horizon, caller)
    return tuple(moments.reshape(2, *fit.shape, horizon))


@broadcasting()
def finish(
    fit: Fit,
    mean: AnyArray,
    std: AnyArray,
    exog: AnyArray,
    corrected: bool,
    summands: AnyArray = 1.0,
) -> Forecast:
    """From the moments of the regression errors at unit sigma.

    Each error is like a sum of so many equal `summands`, which thins the tails of Student's t.
    """
    xp = namespace(mean)
    if exog.shape[-1]:
        mean = mean + regression_effect(fit.params.beta, exog)
    with np.errstate(invalid="ignore"):
        std = std * forecast_sigma(fit, corrected)[..., None]
    if xp is not np or mean.shape != std.shape or has_nan(mean):
        std = xp.where(xp.isnan(mean), np.nan, std)
    core: Normal | Student = Normal(mean, std)
    if fit.params.degrees is not None:
        # The power was fitted to the quantiles of simulated sums.
        excess = fit.params.degrees[..., None] - 2
        degrees = 2 + excess * summands ** ((excess + 0.2) / (excess + 1.2))
        core = Student(mean, std, namespace(mean, degrees).broadcast_to(degrees, mean.shape))
    if (box_cox := box_cox_of(fit.params)) is None:
        return Forecast(mean, std, core if isinstance(core, Student) else None)
    return from_transformed(core, box_cox.over_time(), Extent.of(fit))


def _summands(std: AnyArray) -> AnyArray:
    """How many equal independent shocks would give each error its kurtosis."""
    xp = namespace(std)
    with np.errstate(all="ignore"):
        shares = xp.diff(std**2, axis=-1, prepend=0)
        return xp.maximum(std**4 / xp.cumsum(shares**2, axis=-1), 1)


def forecast_sigma(fit: Fit, corrected: bool) -> AnyArray:
    sigma = namespace(fit.params.sigma2).sqrt(fit.params.sigma2)
    return sigma * fit._variance_correction**0.5 if corrected else sigma


@broadcasting()
def regression_effect(beta: AnyArray, exog: AnyArray) -> AnyArray:
    """x' beta at each step, and NaN where a regressor that matters is not finite."""
    xp = namespace(beta, exog)
    known = xp.isfinite(exog)
    extra = {} if xp is np else {"precision": "highest"}
    effect = xp.matmul(xp.where(known, exog, 0), beta[..., None], **extra)
    needed = xp.matmul(~known, beta[..., None] != 0, **extra)
    return xp.where(needed, np.nan, effect)[..., 0]


def warn_of_forecasts(fit: Fitted, mean: AnyArray, future: AnyArray, caller: Caller) -> None:
    if not caller.traced:
        _warn_of_unknown_effects(fit._regression, future, caller)
        _warn_of_missing_forecasts(fit, mean, future)


def _warn_of_missing_forecasts(fit: Fitted, mean: AnyArray, future: AnyArray) -> None:
    if on_accelerator(mean):  # Only the places of NaN are fetched, if there are any.
        with float64():
            missing = jnp.isnan(mean)
        mean = np.where(missing, np.nan, 0) if missing.any() else np.zeros(0)
    if has_nan(mean):
        warn_of_caveats(missing_forecasts(fit.ok, mean, lacks_regressor(fit._effects, future)))


def _warn_of_unknown_effects(fit: Fit, future: AnyArray, caller: Caller) -> None:
    """Warn where a regressor that was dropped as redundant stops being so in the future."""
    batch = np.broadcast_shapes(fit.shape, future.shape[:-2])
    dropped = fit._dropped & (fit.params.beta == 0)
    suspect = np.broadcast_to(dropped.any(-1), batch)
    if not suspect.any():
        return

    def pick(x: AnyArray, ndim: int) -> AnyArray:
        return np.broadcast_to(x, batch + x.shape[x.ndim - ndim :])[suspect]

    dropped = pick(dropped, 1)
    y = np.pad(pick(fit._y, 1), ((0, 0), (0, future.shape[-2])))
    exog = np.concatenate([pick(fit._exog, 2), pick(future, 2)], axis=1)
    eps = max(resolution(fit._exog), resolution(future))
    params = map_leaves(pick, fit.params.replaced(box_cox=None, box_cox_scale=None))
    task = Task(_independent_regressors, (eps,), states=1 + exog.shape[-1], to_the_end=False)
    changed = dropped & run_task(
        task, params, Panel.of(y, exog), caller, crop=first_steps(exog.shape[-1])
    )
    if changed.any():
        affected = np.zeros(batch, bool)
        affected[suspect] = changed.any(-1)
        columns = np.flatnonzero(changed.any(0)).tolist()
        names = fit._labels.regressors
        regressors = f"exog column(s) {columns}"
        regressors = ", ".join(repr(names[i]) for i in columns) if names else regressors
        warn(
            affected,
            f"The effect of {regressors} is unknown for {list_series(affected)}.",
            "They were dropped as constant or redundant in the past, but are not so in the "
            "future. The forecasts give them no effect.",
        )


def _independent_regressors(tile: Tile, exog_resolution: float) -> Array:
    design = Design(tile.orders, tile.params.mean is not None, tile.gaps, exog_resolution)
    standard = standardise(tile.y, tile.exog, design, tile.target, tile.structure)[1]
    return standard.independent[design.constant :]
