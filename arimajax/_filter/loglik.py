"""The log-likelihood of given parameters."""

import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from arimajax._filter.filters import exact_filter
from arimajax._filter.likelihood import gaussian_loglik, run_filter
from arimajax._filter.routing import history, route_models
from arimajax._filter.series import Series, make_series, observed_steps, rounding_noise
from arimajax._model.box_cox import log_jacobian, transform, vanishes
from arimajax._model.constraints import is_stationary
from arimajax._model.mixed import AnyParams, as_params, in_lanes
from arimajax._model.orders import Orders
from arimajax._model.params import Params, align_params, arma_of, batch_shape
from arimajax._model.polynomials import Arma
from arimajax._model.structure import Differences
from arimajax._runtime.batch import run_batch
from arimajax._runtime.inputs import as_data, as_regressors, broadcast_batches
from arimajax._runtime.job import Rows
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.precision import AnyArray, Caller, untraced
from arimajax._runtime.sizes import Target


class Score(NamedTuple):
    loglik: Array
    nobs: Array
    observed: Array  # The count of observed steps.
    finite: Array  # Whether the data are.
    log_jacobian: Array  # What a Box-Cox transformation adds to the log-likelihood.
    vanished: Array  # Whether it has lost the data.


def loglik(params: AnyParams, y: Any, *, exog: Any = None) -> AnyArray:
    """The exact Gaussian log-likelihood of each series, differentiable in every argument.

    Without gaps it is that of the differenced series. With gaps it is the density of the observed
    values given the earliest ones that pin down the start of the differencing. It is `-inf` for a
    non-stationary AR part or a negative variance, and 0 where there is nothing left to observe.
    With `box_cox` it includes the Jacobian, and so is a density of the original values.

    Args:
        params: Broadcasts against the batch.
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        exog: `(..., T, k)`, needed if `params` has `beta`.

    Example:
        >>> import arimajax as aj
        >>> aj.loglik(aj.Params(d=1), [0.0, 1.0, 3.0]).round(4).item()
        -4.3379
    """
    caller = Caller.of(params, y, exog)
    return caller.deliver(score(*read_model_and_data(params, y, exog), caller).loglik)


def read_model_and_data(
    params: Any, y: Any, exog: Any
) -> tuple[AnyParams, AnyArray, AnyArray, tuple[int, ...]]:
    """Checked inputs, and the batch shape that they broadcast to."""
    params = as_params(params)
    y, x = as_data(y, exog)
    as_regressors(None if exog is None else x, y.shape[-1], "time step", params.beta.shape[-1])
    batch = broadcast_batches(params=batch_shape(params), y=y.shape[:-1], exog=x.shape[:-2])
    return *untraced((params, y, x)), batch


def score(
    params: AnyParams, y: AnyArray, exog: AnyArray, batch: tuple[int, ...], caller: Caller
) -> Score:
    models, routes = route_models(params, y, exog)
    jobs = [_ScoreJob(*model) for model in models]
    rows = Rows(history(y, exog, batch), align_params(params, batch))
    return run_batch(jobs, rows, routes, batch, caller)


def regression_errors(params: Params, y: Array, exog: Array, observed: Array) -> Array:
    """y - x' beta, and zero where not observed. Like the functions below, it takes lanes."""
    explained = jnp.sum(jnp.where(observed[:, None], exog, 0) * params.beta, axis=1)
    return jnp.where(observed, y, 0) - explained


def centred_series(
    params: Params, errors: Array, observed: Array, differences: Differences, gaps: bool
) -> Series:
    """The differenced errors less their mean, which is what the ARMA part describes."""
    series = make_series(errors[:, None], observed, differences, gaps)
    if params.mean is None:
        return series
    return series._replace(values=series.values - params.mean * series.ones)


def stationary_arma(params: Params) -> tuple[Arma, Array]:
    """The ARMA part, with white noise standing in where it is not stationary, and where it is."""
    stationary = is_stationary(params.ar) & is_stationary(params.seasonal_ar)
    return jax.tree.map(lambda x: jnp.where(stationary, x, 0), arma_of(params)), stationary


@dataclasses.dataclass(frozen=True)
class _ScoreJob:
    orders: Orders
    gaps: bool
    differentiable: ClassVar[bool] = True

    def footprint(self) -> tuple[int, int]:
        return self.orders.state_numbers(self.gaps), len(Score._fields)

    def __call__(self, rows: Rows, count: Array, target: Target) -> Score:
        score = functools.partial(self.score, target=target)
        return map_tiles(score, (rows.other, *rows.history), count, target)

    def score(self, given: AnyParams, raw: Array, exog: Array, target: Target) -> Score:
        params, differences = in_lanes(given, self.orders)
        y = transform(raw, params.box_cox)
        observed, finite = observed_steps(y, exog)
        errors = regression_errors(params, y, exog, observed)
        series = centred_series(params, errors, observed, differences, self.gaps)
        arma, stationary = stationary_arma(params)
        # Without variance, the only question is whether the innovations are more than rounding.
        positive = params.sigma2 > 0
        sigma2 = jnp.where(positive, params.sigma2, 1)
        noise = jax.lax.stop_gradient(rounding_noise(y[:, None], observed, differences.count)[0])
        scale = jnp.where(positive | (noise == 0), jnp.sqrt(sigma2), 2 * noise)
        series = series._replace(values=series.values / scale)
        _, sums = run_filter(exact_filter(series), arma, series, target)

        squares, nobs = sums.products[0, 0], series.nobs
        value = gaussian_loglik(squares, sums.log_det, nobs, jnp.log(jnp.where(nobs, sigma2, 1)))
        jacobian = jnp.zeros_like(value) + log_jacobian(raw, params.box_cox, series.counted)
        value += jacobian
        exact = (params.sigma2 == 0) & (squares <= jnp.where(noise > 0, nobs, 0))
        value = jnp.where(positive, value, jnp.where(exact, jnp.inf, -jnp.inf))
        value = jnp.where(stationary & ~jnp.isnan(sums.log_det), value, -jnp.inf)
        unknown = sum(
            jnp.sum(jnp.isnan(x), tuple(range(x.ndim - finite.ndim)))
            for x in jax.tree.leaves(params)
        )
        value = jnp.where(finite & (unknown == 0), value, jnp.nan)
        vanished = finite & vanishes(raw, params.box_cox)
        return Score(
            value, nobs, jnp.sum(observed, axis=0, dtype=jnp.int32), finite, jacobian, vanished
        )
