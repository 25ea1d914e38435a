"""Settle the season and the differencing of each series, before any model is fitted."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._estimate.caveats import sees_every_period
from arimajax._estimate.regression import Design, standardise
from arimajax._filter.panel import Panel
from arimajax._model.box_cox import BoxCox, transform
from arimajax._model.orders import (
    MAX_DIFFERENCES,
    MAX_SEASONAL_DIFFERENCES,
    Orders,
    general_regressors,
)
from arimajax._runtime.batch import align, map_series
from arimajax._runtime.inputs import as_array, check_broadcasts
from arimajax._runtime.job import Job, Routes
from arimajax._runtime.ledger import SMALL_BATCH
from arimajax._runtime.precision import AnyArray, Caller, resolution
from arimajax._runtime.sizes import Target
from arimajax._select.options import Options
from arimajax.stats._basics import noise_in
from arimajax.stats._differencing import ndiffs_one, nsdiffs_one
from arimajax.stats._season import LONGEST_SEASON, season_length_one

# With fewer values than this, a criterion cannot be trusted to drop the mean or to add much.
FEW = 10
# An exact cycle is looked for up to this length. It must be seen this often, in this many pairs.
_LONGEST_CYCLE, _REPEATS, _PAIRS = 24, 3, 8


class Differencing(NamedTuple):
    """What all candidates of a series share."""

    season: AnyArray
    d: AnyArray
    D: AnyArray
    count: AnyArray  # Of its observed values.


class _Tests(NamedTuple):
    """The static settings. A limit of 0 leaves its test out of the program."""

    season: int
    gaps: bool
    test: str
    max_d: int
    max_D: int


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


def detect_seasons(panel: Panel, caller: Caller) -> AnyArray:
    panel, design = _for_regression(panel)
    job = Job(_detect_seasons, (design,), max((panel.regressors + 2) ** 2, 64))
    return map_series([job], panel.rows(), panel.shape, caller)


def identify(panel: Panel, seasons: AnyArray, options: Options, caller: Caller) -> Differencing:
    """Choose the d and D that were not given, for a flat panel."""
    given, unset = panel.facts.given or {}, np.full(panel.size, np.nan)
    d, D = (np.nan_to_num(given.get(name, unset), nan=-1).astype(np.int32) for name in "dD")
    limits = options.max_d * bool(np.any(d < 0)), options.max_D * bool(np.any(D < 0))
    # Only the test of a season has less to do without gaps.
    gaps = (panel.routes().job > 0) & (seasons > 1)
    kinds, index = np.unique(2 * seasons + gaps, return_inverse=True)
    tests = [_Tests(x // 2, bool(x % 2), options.test, *limits) for x in kinds.tolist() or [2]]
    panel, design = _for_regression(panel)
    state = max((panel.regressors + 2) ** 2, 64)
    jobs = [Job(_identify, (design, caller.dtype, each), state, passes=10) for each in tests]
    most = 1000 if options.max_differences is None else options.max_differences
    numbers = np.array([[most, options.alpha, options.seasonal_threshold]])
    rows = panel.rows(panel.facts.power, d, D, numbers)
    return map_series(jobs, rows, panel.shape, caller, Routes(index))


def _for_regression(panel: Panel) -> tuple[Panel, Design]:
    design = Design(Orders(0, 0, 0, 0, 0, 0, 1), True, True, resolution(panel.pieces[0].exog))
    small = panel.regressors and panel.size <= SMALL_BATCH
    return panel.with_regressors(general_regressors(panel.regressors)) if small else panel, design


def _residuals(y: Array, exog: Array, design: Design, target: Target) -> Array:
    """What least squares on a constant and the regressors leaves, on any scale."""
    if not exog.shape[1]:
        return y
    series, standard = standardise(y, exog, design, target)
    return jnp.where(
        series.counted, jnp.where(standard.noiseless, 0, series.values[:, -1]), jnp.nan
    )


def _detect_seasons(target: Target, y: Array, exog: Array, design: Design) -> Array:
    x = _residuals(y, exog, design, target)
    return jax.vmap(lambda series: season_length_one(series, LONGEST_SEASON), -1)(x)


def _identify(
    target: Target,
    y: Array,
    exog: Array,
    power: Array | None,
    d: Array,
    D: Array,
    numbers: Array,
    design: Design,
    dtype: np.dtype[Any],
    tests: _Tests,
) -> Differencing:
    y = transform(y, None if power is None else BoxCox.choose(y, power, False, False, dtype))
    choose = jax.vmap(functools.partial(_choose_differences, tests=tests), -1)
    return choose(_residuals(y, exog, design, target), d, D, numbers)


def _choose_differences(
    x: Array, d: Array, D: Array, numbers: Array, tests: _Tests
) -> Differencing:
    """Of one series. A negative d or D is to be chosen."""
    most, (alpha, threshold), times = numbers[0].astype(jnp.int32), numbers[1:], jnp.arange(len(x))
    room = jnp.where(D < 0, jnp.minimum(tests.max_D, most - jnp.maximum(d, 0)), 0)
    season, D = jnp.int32(tests.season), jnp.maximum(D, 0) * (tests.season > 1)
    if tests.max_D and tests.season > 1:
        strong = jnp.minimum(nsdiffs_one(x, tests.season, threshold, tests.max_D, tests.gaps), room)
        # A seasonal difference cannot forecast a period of the season that was never observed.
        D = jnp.where(room > 0, strong * sees_every_period(~jnp.isnan(x), tests.season), D)
    if tests.max_D:
        # No stationary model continues a pattern that repeats without error, whatever its length.
        cycle = jnp.where((room > 0) & (D == 0), _exact_cycle(x), 1)
        season, D = jnp.where(cycle > 1, cycle, season), jnp.where(cycle > 1, 1, D)

    def difference(done: Array, w: Array) -> Array:
        return jnp.where(done < D, w - jnp.where(times < season, jnp.nan, jnp.roll(w, season)), w)

    w = lax.fori_loop(0, MAX_SEASONAL_DIFFERENCES, difference, x)
    needed = ndiffs_one(w, tests.test, alpha, tests.max_d) if tests.max_d else 0
    d = jnp.where(d < 0, jnp.minimum(needed, most - D), d)
    return Differencing(season, d, D, jnp.sum(~jnp.isnan(x), dtype=jnp.int32))


def _exact_cycle(y: Array) -> Array:
    """The shortest period with which `y` repeats, or 1 if it is flat or has none."""
    noise, times = 2 * noise_in(y), jnp.arange(len(y))

    def repeats(length: Array) -> Array:
        change = jnp.where(times >= length, y - jnp.roll(y, length), jnp.nan)
        seen = jnp.zeros(_LONGEST_CYCLE, int).at[times % length].add(~jnp.isnan(y) * 1)
        enough = (jnp.sum(seen >= _REPEATS) == length) & (jnp.sum(~jnp.isnan(change)) >= _PAIRS)
        return enough & (jnp.nanmax(jnp.abs(change)) <= noise)

    return jnp.argmax(lax.map(repeats, jnp.arange(1, _LONGEST_CYCLE + 1))).astype(jnp.int32) + 1
