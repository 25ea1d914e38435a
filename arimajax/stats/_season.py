"""Find the length of a season, or describe a season by regressors."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from arimajax._model.orders import MAX_SEASON
from arimajax._model.polynomials import shift
from arimajax._runtime.inputs import (
    MAX_LENGTH,
    MAX_REGRESSORS,
    as_integer,
    as_number,
    normal_quantiles,
)
from arimajax._runtime.per_series import per_series
from arimajax._runtime.precision import AnyArray
from arimajax.stats._basics import centred, observed_in, residuals

LONGEST_SEASON = 400
# The chance, at most, of finding a season in white noise.
_FALSE_ALARM = 0.02
_CALENDAR = 4, 5, 7, 12, 24, 48, 52, 168, 365


def season_length(y: ArrayLike, *, max_length: int = LONGEST_SEASON) -> AnyArray:
    """The length of each series' season, or 1 if it shows none, `(...)`.

    A line and the first-order autocorrelation are taken out. For each length that fits more than
    twice, an analysis of variance asks whether the positions in the season differ in their means.
    The most significant length wins. Those of the calendar, such as 7 and 12, need less evidence.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        max_length: The longest season to look for.

    Returns:
        `(...)`, whole numbers.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> noise = np.random.default_rng(0).normal(size=140)
        >>> aj.stats.season_length([noise, noise + 3 * (np.arange(140) % 7 == 0)])
        array([1, 7], dtype=int32)
    """
    return per_series(
        season_length_one, y, as_integer(max_length, "max_length", 2, MAX_SEASON), seasonal=True
    )


def fourier(
    length: int,
    season_length: float | Sequence[float],
    order: int | Sequence[int],
    *,
    start: int = 0,
) -> np.ndarray[Any, np.dtype[np.float64]]:
    """Sines and cosines to pass as `exog`, `(length, k)`, for long, fractional or several seasons.

    A column that is zero, or that an earlier season already gave, is left out.

    Args:
        length: The number of steps.
        season_length: One or several, such as 365.25 or (24, 168).
        order: The harmonics for each, at most half its length.
        start: The number of the first step. For the future, the length of the history.

    Returns:
        `(length, k)`, with a column for each sine and cosine.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.fourier(2, 4, 2, start=1).round(6) + 0
        array([[ 1.,  0., -1.],
               [ 0., -1.,  1.]])
    """
    first = as_integer(start, "start", -(2**53), 2**53)
    times = first + np.arange(as_integer(length, "length", 0, MAX_LENGTH))
    seasons = [as_number(s, "season_length", 2, 1e9) for s in np.ravel(season_length).tolist()]
    orders = np.ravel(order).tolist() * (1 if np.ndim(order) else len(seasons))
    if len(orders) != len(seasons):
        raise ValueError(f"order needs one number, or one for each of the {len(seasons)} seasons.")
    waves: dict[float, list[Any]] = {}
    for season, count in zip(seasons, orders, strict=True):
        most = min(int(season / 2), MAX_REGRESSORS // 2)
        for k in range(1, as_integer(count, f"order, for a season of {season:g},", 1, most) + 1):
            angle = 2 * np.pi * (times % season * k / season)
            pair = [np.sin(angle), np.cos(angle)]
            waves.setdefault(round(season / k, 9), pair[2 * k == season :])
    return np.column_stack([wave for pair in waves.values() for wave in pair])


def season_length_one(y: Array, max_length: int) -> Array:
    observed, x = observed_in(y), residuals(y, "ct")
    pairs = observed & (shift(observed.astype(jnp.int32), 1) > 0)
    earlier = jnp.where(pairs, shift(x, 1), 0)
    slope = jnp.clip(jnp.nan_to_num(jnp.sum(x * earlier) / jnp.sum(earlier**2)), 0, 1)
    observed = jnp.where(slope > 0, pairs, observed)
    x = centred(x - slope * earlier, observed)
    n, total = jnp.sum(observed), jnp.sum(x**2)
    longest = max(min(max_length, len(y) // 2), 2)

    def likelihood_ratio(length: Array) -> tuple[Array, Array]:
        """The chi-squared statistic over its degrees of freedom, and those."""
        position = jnp.arange(len(y)) % length
        sums, counts = jnp.zeros((longest, 2)).at[position].add(jnp.stack([x, observed], 1)).T
        left = jnp.maximum(1 - jnp.sum(sums**2 / jnp.maximum(counts, 1)) / total, 1e-10)
        free = jnp.sum(counts > 0) - 1.0
        return jnp.where(n > 2 * length, -(n - (free + 3) / 2) * jnp.log(left) / free, 0), free

    lengths = np.arange(2, longest + 1)
    ratio, free = lax.map(likelihood_ratio, lengths)
    # Calendar lengths have half of the false alarms, and all lengths share the other half.
    share = (np.isin(lengths, _CALENDAR) / len(_CALENDAR) + 1 / (lengths * (lengths - 1))) / 2
    # Wilson and Hilferty's approximation decides significance, but is too rough far in the tail,
    # where Chernoff's bound on the logarithm of the p-value ranks the lengths.
    z = (jnp.cbrt(ratio) - 1 + 2 / (9 * free)) / jnp.sqrt(2 / (9 * free))
    significant = z > -normal_quantiles(_FALSE_ALARM * share)
    evidence = free * (ratio - 1 - jnp.log(ratio)) / 2 + np.log(share)
    best = jnp.argmax(jnp.where(significant, evidence, -jnp.inf)).astype(jnp.int32)
    return jnp.where(jnp.any(significant), best + 2, 1)
