"""The log-likelihood of given parameters."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from arimajax._filter.filters import exact_filter
from arimajax._filter.likelihood import gaussian_loglik, innovations, run_filter
from arimajax._filter.series import observed_steps, rounding_noise
from arimajax._filter.tile import Task, Tile, run_task, stationary_arma
from arimajax._model.box_cox import vanishes
from arimajax._model.mixed import AnyParams, as_params, is_seasonal
from arimajax._model.params import batch_shape, box_cox_of
from arimajax._runtime.inputs import as_data, as_regressors, broadcast_batches
from arimajax._runtime.labels import unlabel
from arimajax._runtime.loops import one_kernel
from arimajax._runtime.precision import AnyArray, Caller, untraced


class Score(NamedTuple):
    loglik: Array
    nobs: Array
    observed: Array  # The count of observed steps.
    finite: Array  # Whether the data are.
    log_jacobian: Array  # What a Box-Cox transformation adds to the log-likelihood.
    vanished: Array  # Whether it has lost the data.


def loglik(params: AnyParams, y: Any, *, exog: Any = None, per_step: bool = False) -> AnyArray:
    """The exact Gaussian log-likelihood of each series, differentiable in every argument.

    Without gaps it is that of the differenced series. With gaps it is the density of the observed
    values given the earliest ones that pin down the start of the differencing. It is `-inf` for a
    non-stationary AR part or a negative variance, and 0 where there is nothing left to observe.
    With `box_cox` it includes the Jacobian, and so is a density of the original values.

    Args:
        params: Broadcasts against the batch.
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        exog: `(..., T, k)`, needed if `params` has `beta`.
        per_step: Give `(..., T)`, the log-density of each value given those before it. The terms
            add up to the whole, and are 0 at gaps and while the differencing starts up.

    Example:
        >>> import arimajax as aj
        >>> aj.loglik(aj.Params(d=1), [0.0, 1.0, 3.0]).round(4).item()
        -4.3379
    """
    caller = Caller.of(params, y, exog)
    model = read_model_and_data(params, y, exog)
    if per_step:
        task = Task(_terms, to_the_end=False)
        return caller.deliver(run_task(task, model, caller, steps=-model[1].shape[-1]))
    return caller.deliver(score(*model, caller).loglik)


def read_model_and_data(
    params: Any, y: Any, exog: Any
) -> tuple[AnyParams, AnyArray, AnyArray, tuple[int, ...]]:
    """Checked inputs, and the batch shape that they broadcast to."""
    params = as_params(params)
    y, exog, _ = unlabel(y, exog, is_seasonal(params))
    y, x = as_data(y, exog)
    as_regressors(None if exog is None else x, y.shape[-1], "time step", params.beta.shape[-1])
    batch = broadcast_batches(params=batch_shape(params), y=y.shape[:-1], exog=x.shape[:-2])
    return *untraced((params, y, x)), batch


def score(
    params: AnyParams, y: AnyArray, exog: AnyArray, batch: tuple[int, ...], caller: Caller
) -> Score:
    return run_task(Task(_score, to_the_end=False), (params, y, exog, batch), caller)


def _score(tile: Tile) -> Score:
    params, series = tile.params, tile.series()
    observed, finite = observed_steps(tile.y, tile.exog)
    arma, stationary = stationary_arma(params)
    # Without variance, the only question is whether the innovations are more than rounding.
    positive = params.sigma2 > 0
    sigma2 = jnp.where(positive, params.sigma2, 1)
    noise = rounding_noise(tile.y[:, None], observed, tile.differences.count)[0]
    noise = jax.lax.stop_gradient(noise)
    scale = jnp.where(positive | (noise == 0), jnp.sqrt(sigma2), 2 * noise)
    series = series._replace(values=series.values / scale)
    _, sums = run_filter(exact_filter(series), arma, series, tile.target)

    squares, nobs = sums.products[0, 0], series.nobs
    value = gaussian_loglik(squares, sums.log_det, nobs, jnp.log(jnp.where(nobs, sigma2, 1)))
    jacobian = jnp.sum(tile.log_slopes(series.counted), axis=0)
    exact = (params.sigma2 == 0) & (squares <= jnp.where(noise > 0, nobs, 0))
    value = jnp.where(positive, value + jacobian, jnp.where(exact, jnp.inf, -jnp.inf))
    value = jnp.where(stationary & ~jnp.isnan(sums.log_det), value, -jnp.inf)
    unknown = sum(
        jnp.sum(jnp.isnan(x), tuple(range(x.ndim - finite.ndim))) for x in jax.tree.leaves(params)
    )
    value = jnp.where(finite & (unknown == 0), value, jnp.nan)
    vanished = finite & vanishes(tile.raw, box_cox_of(params))
    return Score(
        value, nobs, jnp.sum(observed, axis=0, dtype=jnp.int32), finite, jacobian, vanished
    )


def _terms(tile: Tile) -> Array:
    """Where the whole is not finite, every step has that value."""
    series, whole = tile.series(), jax.lax.stop_gradient(_score(tile).loglik)
    run = functools.partial(innovations, exact_filter(series), target=tile.target)
    v, F = one_kernel(run, tile.target)(tile.arma, series, series.span)
    counted = series.counted & jnp.isfinite(whole)
    v, variance = jnp.where(counted, v[:, 0], 0), jnp.where(counted, F * tile.params.sigma2, 1)
    terms = gaussian_loglik(v**2 / variance, 0.0, counted, jnp.log(variance))
    terms += tile.log_slopes(counted)
    return jnp.where(jnp.isfinite(whole), terms, whole)
