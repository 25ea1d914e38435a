"""Choose a Box-Cox transformation by the method of Guerrero (1993)."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from arimajax._model.box_cox import MAX_LAMBDA, SMALLEST_POWER
from arimajax._model.orders import MAX_SEASON
from arimajax._model.polynomials import resize
from arimajax._runtime.inputs import as_integer, as_number
from arimajax._runtime.per_series import per_series
from arimajax._runtime.precision import AnyArray
from arimajax.stats._basics import centred, mean, observed_in

# Zero maps to -1 / lambda, which a smaller lambda would turn into an outlier.
_LEAST_WITH_ZEROS = 0.25
_GRID, _ZOOMS = 33, 5


def box_cox_lambda(
    y: Any, season_length: int = 1, *, lower: float = 0.0, upper: float = 2.0
) -> AnyArray:
    """For each series, the lambda under which its spread depends least on its level, `(...)`.

    It is at least 0.25 for a series with zeros. It is 1, which changes nothing, for a series that
    has negative values, is flat, or has no more than two seasons.

    Example:
        >>> import arimajax as aj, numpy as np
        >>> aj.stats.box_cox_lambda(np.exp(np.arange(40) / 5)).round(3).item()
        0.0
    """
    season = as_integer(season_length, "season_length", 1, MAX_SEASON)
    lower = as_number(lower, "lower", -MAX_LAMBDA, MAX_LAMBDA)
    return per_series(_lambda, y, season, lower, as_number(upper, "upper", lower, MAX_LAMBDA))


def _lambda(y: Array, season: int, lower: float, upper: float) -> Array:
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

    def variation(power: Array) -> Array:
        ratio = spread * level ** (power - 1)
        return jnp.sum(centred(ratio / mean(ratio, used), used) ** 2)

    low = jnp.where(jnp.any(observed & (y == 0)), max(lower, min(_LEAST_WITH_ZEROS, upper)), lower)
    # Past this power, the values would vanish beside the 1 that is taken from them.
    high = jnp.where(largest < 1, jnp.log(SMALLEST_POWER) / jnp.log(largest), upper)
    high = jnp.clip(high, low, upper)

    def zoom(span: Array, _: None) -> tuple[Array, Array]:
        grid = jnp.linspace(span[0], span[1], _GRID)
        best = jnp.argmin(lax.map(variation, grid))
        return grid[jnp.clip(best + jnp.array([-1, 1]), 0, _GRID - 1)], grid[best]

    found = lax.scan(zoom, jnp.stack([low, high]), length=_ZOOMS)[1][-1]
    usable = (jnp.sum(observed) > 2 * season) & (jnp.sum(used) > 1) & (jnp.min(y) >= 0)
    usable &= jnp.any(used & (spread > 1e-12)) & (variation(low) != variation(low + 1))
    return jnp.where(usable, found, jnp.where(jnp.min(y) < 0, 1, jnp.clip(1, low, high)))
