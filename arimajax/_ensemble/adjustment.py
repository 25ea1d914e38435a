"""Classical seasonal indices, shrunk by their own noise. Trailing axes are lanes.

The shrinkage is the James-Stein rule, as Miller and Williams (2003) apply it to seasonal factors.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._filter.series import first_observed, observed_steps, times_of
from arimajax._optimize.linear import eliminate
from arimajax._runtime.precision import AnyArray

# A season is used once this many of its periods have been seen twice.
_REPEATS_NEEDED = 4
# In seasons. Patterns drift, so an old cycle says less about the next one than a recent cycle does.
_HALF_LIFE = 4
# Dividing by a smaller factor would turn that period's noise into leaps of the level.
_LEAST_FACTOR = 0.2
# The share of the differences between periods that is left in the regression on the others.
_BETWEEN = 0.01
# On a scale where a column's range is 1, a smaller variance is rounding.
_ROUNDING = 1e-22


class Adjustment(NamedTuple):
    """A series is `factor * adjusted + offset`.

    Those two are (season, *lanes), and begin with the period after the last column.
    """

    factor: Array
    offset: Array
    freedom: Array  # The degrees of freedom that the indices have used up.

    def at(self, first: int, count: int) -> tuple[Array, Array]:
        """The factors and offsets of `count` steps. Step 0 is the one after the last column."""
        season = len(self.factor)
        cycles, skipped = count // season + 2, first % season
        factor, offset = (jnp.tile(x, (cycles, 1))[skipped : skipped + count] for x in self[:2])
        return factor, offset

    def remove(self, y: Array) -> Array:
        factor, offset = self.at(-len(y), len(y))
        return (y - offset) / factor


class _Profile(NamedTuple):
    indices: Array
    kept: Array  # The share of the raw indices that the shrinkage has left.


def too_short_for(season: AnyArray, values: AnyArray) -> AnyArray:
    """Whether there is a season, and this count of values cannot show it."""
    return (season > 1) & (values < season + _REPEATS_NEEDED)


def find_adjustment(y: Array, exog: Array, season: int, gaps: bool) -> Adjustment:
    """Factors for a positive series, and otherwise offsets. What regressors explain is left out."""
    if season == 1:
        return Adjustment(jnp.ones_like(y[:1]), jnp.zeros_like(y[:1]), jnp.zeros_like(y[0]))
    observed = observed_steps(y, exog)[0]
    columns = jnp.concatenate([exog, y[:, None]], axis=1)
    origin = first_observed(columns, observed)
    columns = jnp.where(observed[:, None], columns / 2 - origin / 2, 0)  # Halves cannot overflow.
    size = jnp.max(jnp.abs(columns), axis=0)
    size = jnp.where(size > 0, size, 1)
    columns /= size

    age = np.arange(len(y))[::-1, None] / season
    weights = _fold(observed * 0.5 ** (age / _HALF_LIFE), season)
    level, trend = _trend(columns, observed, season)
    if gaps:  # A window with a gap holds some of the season, so average again without that.
        rough = _centred(_period_means(_fold(columns - trend, season), weights), weights)
        rough = jnp.tile(rough, (len(weights), 1, 1))[-len(y) :]
        level, trend = _trend(columns - rough, observed, season)
    deviations, regressors = _less_regressors(_fold(columns - trend, season), weights)

    positive = jnp.all(~observed | (y > 0), axis=0)
    height = _fold(level[:, -1] + origin[-1] / 2 / size[-1], season)
    ratios = jnp.where(height > 0, deviations / jnp.where(height > 0, height, 1), 0)
    indices, kept = _profile(jnp.stack([ratios, deviations], axis=2), weights, regressors)
    multiply = positive & (1 + jnp.min(indices[:, 0], axis=0) > _LEAST_FACTOR)
    return Adjustment(
        jnp.where(multiply, 1 + indices[:, 0], 1),
        jnp.where(multiply, 0, 2 * indices[:, 1] * size[-1]),
        jnp.where(multiply, kept[0], kept[1]) * (season - 1),
    )


def _trend(columns: Array, observed: Array, season: int) -> tuple[Array, Array]:
    """The centred mean over one season, and the same carried on along its slope at both ends.

    Near an end, the window stays inside the data.
    """
    times = times_of(observed)
    first = jnp.min(jnp.where(observed, times, len(observed)), axis=0)
    last = jnp.maximum(jnp.max(jnp.where(observed, times, 0), axis=0) - season + 1, first)
    counted = jnp.concatenate([observed[:, None], jnp.where(observed[:, None], columns, 0)], axis=1)
    counted = jnp.pad(counted, ((0, season), (0, 0), (0, 0)))
    totals = lax.scan(lambda total, x: (total + x, total), jnp.zeros_like(counted[0]), counted)[1]
    sums = totals[season:] - totals[:-season]  # Of the window that starts at each step.

    # An even season needs two windows to be centred. Four more give the slopes at the ends.
    reach = jnp.minimum(last - first, season)
    ends = jnp.stack([first, first + reach, last - reach, last])
    starts = [jnp.clip(times - lag, first, last) for lag in (season // 2, (season - 1) // 2)]
    found = jnp.take_along_axis(sums, jnp.concatenate([*starts, ends])[:, None], 0, mode="clip")
    one, other, outer = jnp.split(found, [len(times), 2 * len(times)])
    level, outer = (x[:, 1:] / jnp.maximum(x[:, :1], 1) for x in (one + other, outer))
    early, late = (outer[1::2] - outer[::2]) / jnp.maximum(reach, 1)
    distance = (times - (starts[0] + starts[1] + season - 1) / 2)[:, None]
    return level, level + distance * jnp.where(distance < 0, early, late)


def _fold(x: Array, season: int) -> Array:
    """(time, ...) as (cycle, period, ...), with zeros before the first step."""
    x = jnp.pad(x, [(-len(x) % season, 0)] + [(0, 0)] * (x.ndim - 1))
    return x.reshape(-1, season, *x.shape[1:])


def _period_means(values: Array, weights: Array) -> Array:
    """Of values (cycle, period, column, *lanes). A period that was never seen gets 0."""
    total = jnp.sum(weights, axis=0)[:, None]
    return jnp.sum(weights[:, :, None] * values, axis=0) / jnp.where(total > 0, total, 1)


def _centred(means: Array, weights: Array, least: int = 1) -> Array:
    """About their average over the periods seen at least so often, and 0 for the others."""
    seen = (jnp.sum(weights > 0, axis=0) >= least)[:, None]
    average = jnp.sum(seen * means, axis=0) / jnp.maximum(jnp.sum(seen, axis=0), 1)
    return jnp.where(seen, means - average, 0)


def _less_regressors(deviations: Array, weights: Array) -> tuple[Array, Array | int]:
    """The last column less the effects of the others, and how many of those had one.

    An effect is found from how a period differs from one cycle to the next. A regressor that is
    the same in every cycle shows no such difference, and gets what it can explain of the season.
    """
    if deviations.shape[2] == 1:
        return deviations[:, :, 0], 0
    seen = (weights > 0) * 1.0
    within = (deviations - (1 - _BETWEEN) * _period_means(deviations, seen)) * seen[:, :, None]
    products = jnp.einsum("cpil,cpjl->ijl", within, within, precision="highest")
    squares = jnp.sum(seen[:, :, None] * (1e-12 * deviations**2 + _ROUNDING), axis=(0, 1))
    solved, used = eliminate(products, squares[:-1])
    effects = jnp.sum(deviations[:, :, :-1] * solved[:-1, -1], axis=2)
    return deviations[:, :, -1] - effects, jnp.sum(used, axis=0)


def _profile(values: Array, weights: Array, regressors: Array | int) -> _Profile:
    """The mean of each period, times 1 - noise / signal.

    Only periods that were seen twice can show that the pattern repeats, so they alone are signal.
    """
    means, counts = _period_means(values, weights), jnp.sum(weights > 0, axis=0)
    total = jnp.sum(weights, axis=0)
    typical = jnp.sum(weights**2, axis=0) / jnp.where(total > 0, total, 1)
    repeated = jnp.sum(counts > 1, axis=0)
    spare = jnp.sum(jnp.maximum(counts - 1, 0), axis=0) - 1 - regressors
    enough = (spare >= _REPEATS_NEEDED - 1) & (repeated > 1)

    squares = jnp.sum(weights[:, :, None] * (values - means) ** 2, axis=(0, 1))
    variance = squares / jnp.where(enough, jnp.sum(total - typical, axis=0), 1)
    # The last factor is the variance of Student's t, since the variance is itself an estimate.
    noise = variance * jnp.sum(typical / jnp.where(counts > 1, total, jnp.inf), axis=0)
    noise *= (
        (spare + 1 + regressors) / jnp.maximum(spare - 2, 1) * (1 - 1 / jnp.maximum(repeated, 1))
    )
    signal = jnp.sum(_centred(means, weights, 2) ** 2, axis=0)
    real = enough & (signal > noise) & (signal[-1] > _ROUNDING)
    kept = jnp.where(real, 1 - noise / jnp.where(real, signal, 1), 0)
    return _Profile(jnp.where(real, kept * _centred(means, weights), 0), kept)
