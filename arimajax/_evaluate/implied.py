"""What a model implies, without any data."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from arimajax._estimate.fitted import Fitted
from arimajax._estimate.result import Fit, as_fit
from arimajax._filter.stationary import stationary_generators
from arimajax._filter.task import Task, run_task
from arimajax._filter.tile import Tile
from arimajax._model.mixed import AnyParams, as_params, structure_of
from arimajax._model.params import arma_of, batch_shape
from arimajax._model.polynomials import divide, resize
from arimajax._runtime.inputs import as_integer
from arimajax._runtime.precision import AnyArray, Caller, untraced
from arimajax.stats._correlation import MAX_LAGS, partial_correlations


class Roots(NamedTuple):
    """Complex NumPy arrays, `(..., n)`, nearest first. Padding gives roots at infinity."""

    ar: AnyArray
    ma: AnyArray


def theoretical_acf(model: AnyParams | Fit, lags: int) -> AnyArray:
    """The autocorrelations of the differenced series, `(..., lags + 1)`, NaN if not stationary.

    Args:
        model: A `Params`, or a `Fit`.
        lags: The highest lag.

    Returns:
        `(..., lags + 1)`, with lag 0 first.

    Examples:
        >>> import arimajax as aj
        >>> aj.theoretical_acf(aj.Params(ar=[0.5]), 3)
        array([1.   , 0.5  , 0.25 , 0.125])
    """
    return _by_lag(_acf, model, lags)


def theoretical_pacf(model: AnyParams | Fit, lags: int) -> AnyArray:
    """The partial autocorrelations of the differenced series, `(..., lags + 1)`.

    Args:
        model: A `Params`, or a `Fit`.
        lags: The highest lag.

    Returns:
        `(..., lags + 1)`, with lag 0 first.

    Examples:
        >>> import arimajax as aj
        >>> aj.theoretical_pacf(aj.Params(ma=[1.0]), 3).round(3)
        array([ 1.   ,  0.5  , -0.333,  0.25 ])
    """
    return _by_lag(_pacf, model, lags)


def psi_weights(model: AnyParams | Fit, lags: int) -> AnyArray:
    """The response of the series to a unit shock, `(..., lags + 1)`, differencing included.

    Args:
        model: A `Params`, or a `Fit`.
        lags: The highest lag.

    Returns:
        `(..., lags + 1)`, with lag 0 first.

    Examples:
        >>> import arimajax as aj
        >>> aj.psi_weights(aj.Params(ma=[-0.75], d=1), 3)
        array([1.  , 0.25, 0.25, 0.25])
    """
    return _by_lag(_psi, model, lags)


def roots(model: AnyParams | Fit) -> Roots:
    """The roots of phi(B) Phi(B^s) and of theta(B) Theta(B^s). It cannot run under a trace.

    Args:
        model: A `Params`, or a `Fit`.

    Returns:
        The `Roots`, whose `ar` and `ma` are complex arrays with the batch shape in front.

    Examples:
        >>> import arimajax as aj
        >>> abs(aj.roots(aj.Params(ar=[0.2], seasonal_ar=[0.25], season_length=2)).ar)
        array([2., 2., 5.])
    """
    params = _read(model)
    if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(params)):
        raise TypeError("roots uses NumPy's eigenvalues. Call it outside jit, vmap and grad.")
    batch, season = batch_shape(params), structure_of(params).season[..., None, None]
    turns = np.arange(season.max(initial=1))

    def expand(plain: AnyArray, seasonal: AnyArray) -> AnyArray:
        inverse = inverse_roots(seasonal)[..., None]
        spread = np.abs(inverse) ** (1 / season) * np.exp(
            1j * (np.angle(inverse) + 2 * np.pi * turns) / season
        )
        spread = np.where(turns < season, spread, 0)
        parts = (
            inverse_roots(plain),
            spread.reshape(*spread.shape[:-2], len(turns) * inverse.shape[-2]),
        )
        inverse = np.concatenate([np.broadcast_to(x, batch + x.shape[-1:]) for x in parts], -1)
        inverse = np.take_along_axis(inverse, np.argsort(-np.abs(inverse), -1), -1)
        with np.errstate(all="ignore"):
            return np.where(inverse == 0, np.inf, 1 / inverse)

    return Roots(expand(params.ar, params.seasonal_ar), expand(-params.ma, -params.seasonal_ma))


def inverse_roots(coefficients: AnyArray) -> AnyArray:
    """Those of 1 - c_1 B - ..., which are the eigenvalues of its companion matrix."""
    x = np.asarray(coefficients, float)
    if x.shape[-1] < 2:
        return x.astype(complex)
    finite = np.isfinite(x).all(-1, keepdims=True)
    companion = np.zeros((*x.shape, x.shape[-1])) + np.eye(x.shape[-1], k=-1)
    companion[..., 0, :] = np.where(finite, x, 0)
    return np.where(finite, np.linalg.eigvals(companion).astype(complex), np.nan)


def _read(model: Any) -> AnyParams:
    params = (
        as_fit(model).params if isinstance(model, Fitted) or hasattr(model, "_as_fitted") else model
    )
    return untraced(as_params(params, "Pass a Params or a Fit"))


def _by_lag(function: Any, model: Any, lags: int) -> AnyArray:
    caller = Caller.of(model.params if isinstance(model, Fit) else model)
    params, count = _read(model), as_integer(lags, "lags", 0, MAX_LAGS) + 1
    return caller.deliver(run_task(Task(function, (count,), count), params, None, caller))


def _acf(tile: Tile, count: int) -> Array:
    arma = tile.arma
    # The generator g is phi(B) times the autocovariances.
    g, _ = stationary_generators(arma, arma.state_size()).polynomials()
    covariances = divide(resize(g, count), arma.ar_polynomial(arma.ar_degree))
    return jnp.where(tile.usable, covariances / covariances[0], jnp.nan)


def _pacf(tile: Tile, count: int) -> Array:
    return partial_correlations(_acf(tile, count))


def _psi(tile: Tile, count: int) -> Array:
    weights = tile.differences.response(arma_of(tile.params), count)
    return jnp.where(jnp.isnan(tile.params.sigma2), jnp.nan, weights)
