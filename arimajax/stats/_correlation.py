"""Sample autocorrelations, their bands, and the portmanteau test."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from numpy.typing import ArrayLike

from arimajax._model.polynomials import one, shift
from arimajax._runtime.inputs import as_integer, interval_half_width
from arimajax._runtime.per_series import per_series
from arimajax._runtime.precision import AnyArray
from arimajax.stats._basics import lagged_products, observed_in, residuals
from arimajax.stats._p_values import Significance, chi_squared_tail

MAX_LAGS = 20_000


def acf(y: ArrayLike, lags: int) -> AnyArray:
    """Autocorrelations, `(..., lags + 1)` with lag 0 first.

    With gaps, each lag uses the pairs that are complete, as R's `na.pass` does. A lag with no pair
    is NaN, and so is every lag of a flat series.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        lags: The highest lag.

    Returns:
        `(..., lags + 1)`, with lag 0 first.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.acf([1, 2, 3, 4], 2).round(2)
        array([ 1.  ,  0.25, -0.3 ])
    """
    return _by_lag(_acf, y, lags)


def pacf(y: ArrayLike, lags: int) -> AnyArray:
    """Partial autocorrelations, `(..., lags + 1)` with lag 0 first, from those of `acf`.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        lags: The highest lag.

    Returns:
        `(..., lags + 1)`, with lag 0 first.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.pacf([1, 2, 3, 4], 2).round(2)
        array([ 1.  ,  0.25, -0.39])
    """
    return _by_lag(_pacf, y, lags)


def acf_band(y: ArrayLike, lags: int, level: float = 0.95, *, bartlett: bool = True) -> AnyArray:
    """The size past which each value of `acf` is significant, `(..., lags + 1)`.

    With `bartlett`, lag k is tested against an MA(k - 1) model, and otherwise against white noise.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        lags: The highest lag.
        level: That of the band, as a fraction.
        bartlett: Widen the band with the earlier autocorrelations.

    Returns:
        `(..., lags + 1)`, with lag 0 first.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.acf_band(range(100), 2).round(2)
        array([0.  , 0.2 , 0.33])
    """
    return interval_half_width(level).item() * _by_lag(_standard_errors, y, lags, bool(bartlett))


def pacf_band(y: ArrayLike, lags: int, level: float = 0.95) -> AnyArray:
    """The size past which each value of `pacf` is significant, `(..., lags + 1)`.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        lags: The highest lag.
        level: That of the band, as a fraction.

    Returns:
        `(..., lags + 1)`, with lag 0 first.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.pacf_band(range(100), 2).round(2)
        array([0. , 0.2, 0.2])
    """
    return acf_band(y, lags, level, bartlett=False)


def ljung_box(y: ArrayLike, lags: int = 10, *, fitted: int = 0) -> Significance:
    """Test the null of no autocorrelation up to `lags`.

    For residuals, `fitted` is the number of ARMA coefficients. A lag with no complete pair is left
    out, of the degrees of freedom too.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        lags: The highest lag.
        fitted: The degrees of freedom that a model has used up.

    Returns:
        A `Significance`, whose `statistic`, `p_value` and `lags` are `(...)`.

    Examples:
        >>> import arimajax as aj
        >>> bool(aj.stats.ljung_box(range(50)).p_value < 0.01)
        True
    """
    lags = as_integer(lags, "lags", 1, MAX_LAGS)
    return _by_lag(_ljung_box, y, lags, as_integer(fitted, "fitted", 0, lags - 1))


def _by_lag(function: Any, y: ArrayLike, lags: int, *settings: Any) -> Any:
    lags = as_integer(lags, "lags", 0, MAX_LAGS)
    return per_series(function, y, lags, *settings, width=lags + 1)


def _products_and_pairs(y: Array, lags: int) -> tuple[Array, Array]:
    products = lagged_products(residuals(y, "c"), lags)
    return products / products[0], lagged_products(observed_in(y).astype(y.dtype), lags)


def _acf(y: Array, lags: int) -> Array:
    products, pairs = _products_and_pairs(y, lags)
    scaled = products * (pairs[0] / (pairs + jnp.arange(lags + 1)))
    return jnp.where(pairs > 0, jnp.clip(scaled, -1, 1), jnp.nan)


def _pacf(y: Array, lags: int) -> Array:
    return partial_correlations(_acf(y, lags))


def partial_correlations(r: Array) -> Array:
    """The Schur recursion, on the covariances of the forward and backward errors with the data."""

    def step(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        forward, backward = shift(carry[0], -1), carry[1]
        # Correlations from incomplete pairs may belong to no process at all.
        partial = jnp.where(jnp.abs(forward[0]) <= backward[0], forward[0] / backward[0], jnp.nan)
        return (forward - partial * backward, backward - partial * forward), partial

    return jnp.concatenate([r[:1], lax.scan(step, (r, r), length=len(r) - 1)[1]])


def _standard_errors(y: Array, lags: int, bartlett: bool) -> Array:
    pairs = _products_and_pairs(y, lags)[1]
    earlier = 2 * shift(jnp.nancumsum(_acf(y, lags) ** 2), 1) - 1 if bartlett else 1
    variance = (1 - one(lags + 1, y)) * jnp.abs(earlier) / (pairs + jnp.arange(lags + 1))
    return jnp.where(pairs > 0, jnp.sqrt(variance), jnp.nan)


def _ljung_box(y: Array, lags: int, fitted: int) -> Significance:
    statistic, used = ljung_box_statistic(y, lags, fitted, lags)
    return Significance(statistic, chi_squared_tail(statistic, used - fitted), used)


def ljung_box_statistic(
    y: Array, most: int, fitted: Array | int, lags: Array | int
) -> tuple[Array, Array]:
    """Of one series, with the number of lags that it has pairs for. `most` bounds `lags`."""
    products, pairs = (x * (jnp.arange(most + 1) <= lags) for x in _products_and_pairs(y, most))
    n, used = pairs[0], jnp.sum(pairs[1:] > 0, dtype=jnp.int32)
    statistic = n * (n + 2) * jnp.sum(products[1:] ** 2 / jnp.maximum(pairs[1:], 1))
    return jnp.where(used > fitted, statistic, jnp.nan), used
