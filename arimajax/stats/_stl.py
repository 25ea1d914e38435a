"""STL (Cleveland, Cleveland, McRae and Terpenning 1990), with the settings of R's `mstl`.

The series is first moved to the start of its array, where it fills `n` places.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpy.typing import ArrayLike

from arimajax._filter.series import fill_forward
from arimajax._model.orders import MAX_SEASON
from arimajax._model.polynomials import resize, shift
from arimajax._runtime.emulated import median
from arimajax._runtime.inputs import as_integer
from arimajax._runtime.per_series import per_series
from arimajax._runtime.precision import AnyArray
from arimajax.stats._basics import centred, observed_in, rescaled, residuals

_SEASONAL_WINDOW = 11
_MAX_WINDOW = 100_001


class Decomposition(NamedTuple):
    """Parts that add up to the series, each `(..., T)`."""

    trend: AnyArray
    seasonal: AnyArray
    remainder: AnyArray


def stl(
    y: ArrayLike,
    season_length: int,
    *,
    seasonal_window: int = _SEASONAL_WINDOW,
    trend_window: int | None = None,
    robust: bool = False,
) -> Decomposition:
    """Split each series into trend, season and remainder.

    The trend and season run through gaps. All parts are NaN for a series that does not span more
    than two seasons.

    Args:
        y: `(..., T)`.
        season_length: The steps in a season.
        seasonal_window: The seasons over which the pattern is smoothed. Rounded up to be odd.
        trend_window: The steps over which the trend is. By default, about 1.7 seasons.
        robust: Give outliers less weight, so that they end up in the remainder.

    Returns:
        A `Decomposition`, whose three parts have the shape of `y`.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.stl([4, 6] * 10, 2).seasonal[:4].round(6)
        array([-1.,  1., -1.,  1.])
    """
    season = as_integer(season_length, "season_length", 2, MAX_SEASON)
    window = as_integer(seasonal_window, "seasonal_window", 3, _MAX_WINDOW) | 1
    if trend_window is not None:
        trend_window = as_integer(trend_window, "trend_window", 3, _MAX_WINDOW) | 1
    return per_series(
        _stl, y, season, window, trend_window, bool(robust), timed=True, seasonal=True
    )


def seasonal_strength(y: ArrayLike, season_length: int) -> AnyArray:
    """From 0 to 1, the share of the detrended variance that the season of `stl` explains.

    It is 0 for a series that does not span more than two seasons.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        season_length: The steps in a season.

    Returns:
        `(...)`, from 0 to 1.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.seasonal_strength([[4, 6] * 10, range(20)], 2).round(6)
        array([1., 0.])
    """
    season = as_integer(season_length, "season_length", 1, MAX_SEASON)
    return per_series(strength_one, y, season, seasonal=season > 1)


def strength_one(y: Array, season: int, gaps: bool = True) -> Array:
    """Of one series. One that is known to have no `gaps` gets a smaller program."""
    if season == 1:
        return jnp.zeros(())
    observed = observed_in(y)
    x = jnp.where(observed, rescaled(y)[0], jnp.nan)
    _, seasonal, remainder = _stl(x, season, _SEASONAL_WINDOW, None, False, gaps)
    left, both = (jnp.sum(centred(x, observed) ** 2) for x in (remainder, remainder + seasonal))
    # The ends of a straight line leave a small season, and an even smaller remainder.
    curved = jnp.any(residuals(y, "ct") != 0)
    return jnp.where(curved & (both > left), 1 - left / both, 0)


def _stl(
    y: Array, season: int, window: int, trend_window: int | None, robust: bool, gaps: bool = True
) -> Decomposition:
    trend_window = trend_window or math.ceil(1.5 * season / (1 - 1.5 / window)) | 1
    x, level, unit = rescaled(y)
    seen = observed_in(y)
    first = jnp.argmax(seen)
    n = len(y) - jnp.argmax(seen[::-1]) - first
    x, observed = jnp.roll(x, -first), jnp.roll(seen, -first)

    def find_trend(adjusted: Array, weights: Array) -> Array:
        filled = _interpolate(adjusted, observed) if gaps else adjusted
        return _smooth(filled, jnp.where(observed, weights, 1), n, trend_window, True)

    def one_pass(index: Array, parts: tuple[Array, Array]) -> tuple[Array, Array]:
        trend, seasonal = parts
        weights = observed.astype(x.dtype)
        if robust:
            weights = jnp.where(index > 0, _bisquare(x - trend - seasonal, observed), weights)
        cycles = _smooth_subseries(jnp.where(observed, x - trend, 0), weights, n, season, window)
        low = _average(_average(_average(cycles, season), season), 3)[: len(x)]
        low = _smooth(low, jnp.ones_like(x), n, max(season | 1, 3), True)
        seasonal = cycles[season : season + len(x)] - low
        return find_trend(x - seasonal, weights), seasonal

    # With gaps, the subseries see different parts of the trend, which must not pass for a season.
    start = jnp.where(jnp.sum(observed) < n, find_trend(x, jnp.ones_like(x)), 0) if gaps else 0 * x
    parts = lax.fori_loop(0, 16 if robust else 2, one_pass, (start, jnp.zeros_like(x)))
    valid = (jnp.arange(len(x)) < n) & (n > 2 * season) & jnp.any(seen)
    trend, seasonal = (jnp.roll(jnp.where(valid, unit * part, jnp.nan), first) for part in parts)
    return Decomposition(level + trend, seasonal, y - level - trend - seasonal)


def _smooth_subseries(x: Array, weights: Array, n: Array, season: int, window: int) -> Array:
    """Each position in the season smoothed over the seasons, and carried one further each way."""
    count = -(-len(x) // season)

    def extend(x: Array, weights: Array, n: Array) -> Array:
        before, after = _loess(x, weights, n, window, False, jnp.stack([jnp.full_like(n, -1), n]))
        inner = shift(resize(_smooth(x, weights, n, window, False), count + 2), 1)
        place = jnp.arange(count + 2)
        return jnp.where(place == 0, before, jnp.where(place > n, after, inner))

    x, weights = (resize(a, count * season).reshape(count, season) for a in (x, weights))
    lengths = (n - 1 - jnp.arange(season)) // season + 1
    return jax.vmap(extend, (1, 1, 0), 1)(x, weights, lengths).reshape(-1)


def _smooth(x: Array, weights: Array, n: Array, window: int, linear: bool) -> Array:
    """Loess at every tenth of a window, and straight lines in between."""
    jump = math.ceil(window / 10)
    count = -(-len(x) // jump)
    knots = jnp.minimum(jump * jnp.arange(count + 1), n - 1)
    fitted = _loess(x, weights, n, window, linear, knots)
    slopes = jnp.diff(fitted) / jnp.maximum(jnp.diff(knots), 1)
    return (fitted[:-1, None] + slopes[:, None] * jnp.arange(jump)).reshape(-1)[: len(x)]


def _loess(x: Array, weights: Array, n: Array, window: int, linear: bool, at: Array) -> Array:
    left = jnp.clip(at - window // 2, 0, jnp.maximum(n - window, 0))
    reach = jnp.maximum(at - left, jnp.minimum(left + window, n) - 1 - at)
    reach = jnp.maximum(reach + jnp.maximum(window - n, 0) // 2, 1e-9)[:, None]
    index = left[:, None] + jnp.arange(min(window, len(x)))
    offset = (index - at[:, None]).astype(x.dtype)
    near = (index < n) & (jnp.abs(offset) <= 0.999 * reach)
    w = jnp.where(near, (1 - (jnp.abs(offset) / reach) ** 3) ** 3 * weights[index], 0)
    total = jnp.sum(w, axis=1, keepdims=True)
    w /= jnp.where(total > 0, total, 1)
    if linear:
        middle = jnp.sum(w * offset, axis=1, keepdims=True)
        spread = jnp.sum(w * (offset - middle) ** 2, axis=1, keepdims=True)
        w *= 1 - middle * (offset - middle) / jnp.where(spread > 1e-6 * reach**2, spread, jnp.inf)
    return jnp.where(total[:, 0] > 0, jnp.sum(w * x[index], axis=1), x[jnp.clip(at, 0, n - 1)])


def _average(x: Array, width: int) -> Array:
    sums = jnp.cumsum(shift(resize(x, len(x) + 1), 1))
    return (sums[width:] - sums[:-width]) / width


def _interpolate(x: Array, observed: Array) -> Array:
    """Straight lines across the gaps."""
    times = jnp.arange(len(x), dtype=x.dtype)
    points, start = jnp.stack([times, x], axis=1), jnp.zeros(2)
    before = fill_forward(points, observed, start)
    span = fill_forward(points[::-1], observed[::-1], start)[::-1] - before
    return before[:, 1] + span[:, 1] * (times - before[:, 0]) / jnp.maximum(span[:, 0], 1)


def _bisquare(remainder: Array, observed: Array) -> Array:
    size = jnp.abs(remainder)
    limit = jnp.maximum(6 * median(jnp.where(observed, size, jnp.nan)), 1e-12)
    weights = jnp.where(size <= 0.001 * limit, 1, (1 - (size / limit) ** 2) ** 2)
    return jnp.where(observed & (size <= 0.999 * limit), weights, 0)
