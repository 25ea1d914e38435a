"""How often to difference."""

from typing import Any, Literal

import jax.numpy as jnp
from jax import Array, lax
from numpy.typing import ArrayLike

from arimajax._model.orders import MAX_DIFFERENCES, MAX_SEASON, MAX_SEASONAL_DIFFERENCES
from arimajax._runtime.inputs import as_choice, as_integer, as_number
from arimajax._runtime.per_series import per_series
from arimajax._runtime.precision import AnyArray
from arimajax.stats._basics import centred, close_up, noise_in, observed_in, rescaled
from arimajax.stats._stl import strength_one
from arimajax.stats._transforms import lagged
from arimajax.stats._unit_root import adf_one, kpss_one, pp_one

Test = Literal["kpss", "adf", "pp", "std"]
# The seasonal strength past which R's forecast package takes a seasonal difference.
STRONG_SEASON = 0.64
# Fewer values than this lie on a line by chance.
_SHORTEST_LINE = 5


def ndiffs(y: ArrayLike, *, test: Test = "kpss", alpha: float = 0.05, max_d: int = 2) -> AnyArray:
    """The number of differences that makes each series stationary, `(...)`.

    Args:
        y: `(..., T)`.
        test: Difference while KPSS rejects stationarity, or while ADF or PP (with a constant) does
            not reject a unit root. "std" takes the difference with the least standard deviation.
        alpha: The level of the test, from 0.01 to 0.1.
        max_d: The most to give.

    Returns:
        `(...)`, whole numbers from 0 to `max_d`.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> aj.stats.ndiffs(np.arange(30) ** [[0], [1], [2]])
        array([0, 1, 2], dtype=int32)
    """
    max_d = as_integer(max_d, "max_d", 0, MAX_DIFFERENCES)
    return per_series(ndiffs_one, y, *read_test(test, alpha), max_d)


def nsdiffs(
    y: ArrayLike, season_length: int, *, threshold: float = STRONG_SEASON, max_D: int = 1
) -> AnyArray:
    """The number of seasonal differences, taken while `seasonal_strength` exceeds `threshold`.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        season_length: The steps in a season.
        threshold: The strength above which a season is differenced.
        max_D: The most to give.

    Returns:
        `(...)`, whole numbers from 0 to `max_D`.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.nsdiffs([[4, 6] * 10, range(20)], 2)
        array([1, 0], dtype=int32)
    """
    return per_series(
        nsdiffs_one,
        y,
        as_integer(season_length, "season_length", 1, MAX_SEASON),
        as_number(threshold, "threshold", 0, 1),
        as_integer(max_D, "max_D", 0, MAX_SEASONAL_DIFFERENCES),
        seasonal=True,
    )


def read_test(test: Any, alpha: Any) -> tuple[str, float]:
    as_choice(test, "test", ("kpss", "adf", "pp", "std"))
    return test, as_number(alpha, "alpha", 0.01, 0.1)


def ndiffs_one(y: Array, test: str, alpha: float | Array, max_d: int) -> Array:
    def level(x: Array, step: None) -> tuple[Array, tuple[Array, Array]]:
        observed, following = observed_in(x), differenced(x, 1)
        values, _, unit = rescaled(x)
        std = unit * jnp.sqrt(jnp.sum(centred(values, observed) ** 2) / (jnp.sum(observed) - 1))
        line = _is_flat(following) & (jnp.sum(observed) >= _SHORTEST_LINE)
        return following, (~_is_flat(x) & (line | _has_unit_root(x, test, alpha)), std)

    start = close_up(y, observed_in(y), jnp.nan)
    wanted, std = lax.scan(level, start, length=max_d + (test == "std"))[1]
    if test == "std":
        return jnp.argmin(jnp.where(std >= 0, std, jnp.inf)).astype(jnp.int32)
    return _leading(wanted)


def nsdiffs_one(
    y: Array, season: int, threshold: float | Array, max_D: int, gaps: bool = True
) -> Array:
    def level(x: Array, _: None) -> tuple[Array, Array]:
        return differenced(x, season), strength_one(x, season, gaps) > threshold

    return _leading(lax.scan(level, y, length=max_D)[1])


def differenced(y: Array, lag: int) -> Array:
    """The differences, made equal if only the rounding of `y` sets them apart."""
    x = y - lagged(y, lag)
    high, low = jnp.nanmax(x), jnp.nanmin(x)
    return jnp.where((high - low <= 4 * noise_in(y)) & ~jnp.isnan(x), low, x)


def _is_flat(x: Array) -> Array:
    return ~(jnp.nanmax(x) - jnp.nanmin(x) > 2 * noise_in(x))


def _has_unit_root(x: Array, test: str, alpha: float | Array) -> Array:
    if test == "kpss":
        # The table ends at 0.01, so that p-value stands for all smaller ones.
        return kpss_one(x, "c").p_value < jnp.maximum(alpha, 0.01 + 1e-12)
    return (pp_one(x, "c", None, "tau") if test == "pp" else adf_one(x, "c")).p_value > alpha


def _leading(flags: Array) -> Array:
    return jnp.sum(jnp.cumprod(flags), dtype=jnp.int32)
