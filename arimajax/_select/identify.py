"""Settle the season and the differencing of each series, before any model is fitted."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax import stats
from arimajax._estimate.caveats import sees_every_period
from arimajax._estimate.regression import Design, standardise
from arimajax._filter.routing import route
from arimajax._model.orders import MAX_DIFFERENCES, MAX_SEASONAL_DIFFERENCES, Orders
from arimajax._runtime.batch import align, run_batch
from arimajax._runtime.inputs import as_array, check_broadcasts
from arimajax._runtime.job import Rows
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.per_series import per_series
from arimajax._runtime.precision import AnyArray, Caller, resolution
from arimajax._runtime.sizes import Target
from arimajax._select.options import Options
from arimajax.stats._basics import noise_in

# With fewer values than this, a criterion cannot be trusted to drop the mean or to add much.
FEW = 10
# An exact cycle is looked for up to this length. It must be seen this often, in this many pairs.
_LONGEST_CYCLE, _REPEATS, _PAIRS = 24, 3, 8


class Data(NamedTuple):
    """A flat batch, on the scale that is modelled."""

    y: AnyArray  # (series, time)
    exog: AnyArray  # (series, time, k), or (1, time, k) if shared.

    def take(self, index: Any) -> "Data":
        return Data(self.y[index], self.exog if len(self.exog) == 1 else self.exog[index])


class Profile(NamedTuple):
    """What all candidates of a series share."""

    season: AnyArray
    d: AnyArray
    D: AnyArray
    count: AnyArray  # Of its observed values.
    gaps: AnyArray
    span: AnyArray
    needs_level: AnyArray  # Whether a model without differences must have a constant.


def read_differences(
    d: Any, D: Any, options: Options, batch: tuple[int, ...]
) -> dict[str, AnyArray]:
    """Any d and D that were set, as in a `Recipe`."""
    given = {}
    for name, value, limit in ("d", d, MAX_DIFFERENCES), ("D", D, MAX_SEASONAL_DIFFERENCES):
        if value is None:
            continue
        x = np.asarray(as_array(value, name))
        if not np.isin(x, range(limit + 1)).all():
            raise ValueError(f"{name} must be None, or integers from 0 to {limit}; got {value!r}.")
        check_broadcasts(name, x.shape, batch)
        given[name] = align(x, 0, batch)
    most = options.max_differences
    if most is not None and np.any(sum(given.values()) > most):
        raise ValueError(f"d + D must not exceed max_differences, which is {most}.")
    return given


def regression_residuals(data: Data, caller: Caller) -> AnyArray:
    """What least squares on a constant and the regressors leaves, on any scale."""
    if not data.exog.shape[-1]:
        return data.y
    design = Design(Orders(0, 0, 0, 0, 0, 0, 1), True, True, resolution(data.exog))
    job = _ResidualJob(design, data.exog.shape[-1])
    return run_batch(
        [job], Rows(data, None), None, data.y.shape[:1], caller, steps=-data.y.shape[1]
    )


def identify(
    data: Data, x: AnyArray, season: AnyArray, d: AnyArray, D: AnyArray, options: Options
) -> Profile:
    """Choose the d and D that are negative, from the regression residuals `x`."""
    most = 1000 if options.max_differences is None else options.max_differences
    room = np.where(D < 0, np.minimum(options.max_D, most - np.maximum(d, 0)), 0)
    D = np.where(season > 1, np.maximum(D, 0), 0)
    for length in np.unique(season[(room > 0) & (season > 1)]).tolist():
        own = (season == length) & (room > 0)
        strong = stats.nsdiffs(
            x[own], length, threshold=options.seasonal_threshold, max_D=options.max_D
        )
        # A seasonal difference cannot forecast a period of the season that was never observed.
        D[own] = np.minimum(strong, room[own]) * sees_every_period(~np.isnan(x[own]), length)
    # No stationary model continues a pattern that repeats without error, whatever its length.
    if (free := (room > 0) & (D == 0)).any():
        cycle = np.ones_like(season)
        cycle[free] = per_series(_exact_cycle, x[free])
        season, D = np.where(cycle > 1, cycle, season), np.where(cycle > 1, 1, D)

    if np.any(d < 0):
        w = np.array(x, float)
        for length, times in np.unique(np.column_stack([season, D])[D > 0], axis=0).tolist():
            own = (season == length) & (times == D)
            w[own] = stats.difference(w[own], (length,) * times)
        needed = stats.ndiffs(w, test=options.test, alpha=options.alpha, max_d=options.max_d)
        d = np.where(d < 0, np.minimum(needed, most - D), d)
    count = np.sum(~np.isnan(x), axis=1)
    return Profile(season, d, D, count, *route(*data), count < FEW)


def _exact_cycle(y: Array) -> Array:
    """The shortest period with which `y` repeats, or 1 if it is flat or has none."""
    noise, times = 2 * noise_in(y), jnp.arange(len(y))

    def repeats(length: Array) -> Array:
        change = jnp.where(times >= length, y - jnp.roll(y, length), jnp.nan)
        seen = jnp.zeros(_LONGEST_CYCLE, int).at[times % length].add(~jnp.isnan(y) * 1)
        enough = (jnp.sum(seen >= _REPEATS) == length) & (jnp.sum(~jnp.isnan(change)) >= _PAIRS)
        return enough & (jnp.nanmax(jnp.abs(change)) <= noise)

    return jnp.argmax(lax.map(repeats, jnp.arange(1, _LONGEST_CYCLE + 1))).astype(jnp.int32) + 1


@dataclasses.dataclass(frozen=True)
class _ResidualJob:
    design: Design
    regressors: int

    def footprint(self) -> tuple[int, int]:
        return (self.regressors + 2) ** 2, 0

    def __call__(self, rows: Rows, count: Array, target: Target) -> Array:
        def residuals(y: Array, exog: Array) -> Array:
            series, standard = standardise(y, exog, self.design, target)
            values = jnp.where(standard.noiseless, 0, series.values[:, -1])
            return jnp.where(series.counted, values, jnp.nan)

        return map_tiles(residuals, tuple(rows.history), count, target)
