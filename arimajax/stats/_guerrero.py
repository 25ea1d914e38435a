"""Choose a Box-Cox transformation by the method of Guerrero (1993)."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from arimajax._model.box_cox import LEAST_LAMBDA_WITH_ZEROS, MAX_LAMBDA, BoxCox, transform
from arimajax._model.orders import MAX_SEASON
from arimajax._model.polynomials import resize
from arimajax._runtime.inputs import as_integer, as_number
from arimajax._runtime.per_series import per_series
from arimajax._runtime.precision import AnyArray
from arimajax._runtime.xla import stored
from arimajax.stats._basics import centred, mean, observed_in

# A value this many times smaller than its neighbour is as good as zero.
_NEARLY_ZERO = 50
# Carried on for this many steps, a series' latest growth may raise it by at most this factor.
_STEPS_AHEAD, _MOST_GROWTH = 12, 20
_GRID, _ZOOMS = 33, 5


def box_cox_lambda(
    y: ArrayLike, season_length: int = 1, *, lower: float = 0.0, upper: float = 2.0
) -> AnyArray:
    """For each series, the lambda under which its spread depends least on its level, `(...)`.

    It is at least 0.25 for a series with zeros, or with a value 50 times smaller than its
    neighbour. For a series that is shooting up, it is large enough that the growth of the last two
    steps would raise the series at most 20-fold in twelve more. It is 1, which changes nothing, for
    a series that has negative values, is flat, or has no more than two seasons.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        season_length: The steps in a season.
        lower: The least lambda to try.
        upper: The greatest lambda to try.

    Returns:
        `(...)`, from `lower` to `upper`.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> aj.stats.box_cox_lambda(np.exp(np.arange(40) / 5)).round(3).item()
        0.0
    """
    season = as_integer(season_length, "season_length", 1, MAX_SEASON)
    lower = as_number(lower, "lower", -MAX_LAMBDA, MAX_LAMBDA)
    upper = as_number(upper, "upper", lower, MAX_LAMBDA)
    return per_series(lambda_one, y, season, lower, upper, seasonal=season > 1)


def lambda_one(y: Array, season: int, lower: float, upper: float) -> Array:
    observed, size = observed_in(y), max(season, 2)
    y = jnp.where(observed, y, 0)
    largest, count = jnp.max(y), -(-len(y) // size)
    # Groups of one season each, counted back from the last value.
    skipped = jnp.argmax(observed[::-1])
    x, seen = (
        resize(jnp.roll(a[::-1], -skipped), count * size).reshape(count, size)
        for a in (y / largest, observed.astype(y.dtype))
    )
    whole = size * jnp.arange(1, count + 1) <= len(y) - skipped - jnp.argmax(observed)
    members = jnp.sum(seen, axis=1)
    level = jnp.sum(x, axis=1) / members
    spread = jnp.sqrt(jnp.sum(seen * (x - level[:, None]) ** 2, axis=1) / (members - 1))
    used = whole & (members > 1) & (level > 0)

    logs = stored(jnp.log(level))

    def variation(power: Array) -> Array:
        ratio = spread * jnp.exp((power - 1) * logs)
        return jnp.sum(centred(ratio / mean(ratio, used), used) ** 2)

    low, high = jnp.clip(_least_lambda(y, observed), lower, upper), upper

    def zoom(span: Array, _: None) -> tuple[Array, Array]:
        grid = jnp.linspace(span[0], span[1], _GRID)
        best = jnp.argmin(lax.map(variation, grid))
        return grid[jnp.clip(best + jnp.array([-1, 1]), 0, _GRID - 1)], grid[best]

    found = lax.scan(zoom, jnp.stack([low, high]), length=_ZOOMS)[1][-1]
    usable = (jnp.sum(observed) > 2 * season) & (jnp.sum(used) > 1) & (jnp.min(y) >= 0)
    usable &= jnp.any(used & (spread > 1e-12))
    usable &= jnp.abs(variation(low) - variation(low + 1)) > 1e-9
    return jnp.where(usable, found, jnp.where(jnp.min(y) < 0, 1, jnp.clip(1, low, high)))


def _least_lambda(y: Array, observed: Array) -> Array:
    """The least that makes no outlier of a small value, and no explosion of a launch."""
    pairs = observed[1:] & observed[:-1]
    small, large = jnp.minimum(y[1:], y[:-1]), jnp.maximum(y[1:], y[:-1])
    zeros = jnp.any(observed & (y == 0)) | jnp.any(pairs & (_NEARLY_ZERO * small < large))

    # The record before the last two values, as a share of the record now.
    earlier = jnp.cumsum(observed[::-1])[::-1] > 2
    share = jnp.maximum(jnp.max(jnp.where(earlier, y, 0)) / jnp.max(y), 1e-300)
    powers = np.arange(-100 * MAX_LAMBDA, 101) / 100
    slope = -transform(share, BoxCox(powers, 1.0)) / 2
    safe = _STEPS_AHEAD * slope <= transform(jnp.float64(_MOST_GROWTH), BoxCox(powers, 1.0))
    tame = jnp.min(jnp.where(safe, powers, 1))
    return jnp.maximum(tame, jnp.where(zeros, LEAST_LAMBDA_WITH_ZEROS, -jnp.inf))
