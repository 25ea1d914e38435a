"""Forecast from many origins in one pass of the filter, while the parameters stay the same."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.filters import exact_filter
from arimajax._filter.likelihood import run_filter
from arimajax._filter.series import Series, observed_steps
from arimajax._filter.tile import Tile
from arimajax._model.polynomials import resize
from arimajax._predict.moments import expected_errors, unit_deviations
from arimajax._runtime.loops import one_kernel

# Past this many standard deviations, a value's square may overflow.
_WILD = 1e150


def moments_along(
    tile: Tile, count: Array, step: Array, capacity: int, horizon: int
) -> tuple[Array, Array, Array]:
    """`future_moments` at `count` origins, `step` apart, of which the last is the end of the data.

    Both are (capacity, horizon, *lanes). The third result is false for a lane whose results are
    void, because its status or its unknown starting values change along the way.
    """
    count, step, degree = count[0], step[0], tile.differences.max_degree
    first = len(tile.raw) - (count - 1) * step
    series = tile.whole_series()
    start = series._replace(stop=jnp.full_like(series.stop, first))
    state = run_filter(exact_filter(series), tile.arma, start, tile.target)[0]
    past = resize(tile.stand_ins[::-1], len(tile.raw) + degree)[::-1]

    def walk(state: Any, series: Series, past: Array, model: Any, *times: Array) -> Any:
        (arma, differences, drift), (first, count, step) = model, times

        def visit(index: Array, carry: Any) -> Any:
            origin = first + index * step
            since = jnp.where(index > 0, origin - step, origin)
            state = lax.fori_loop(since, origin, lambda t, old: old.step(series, t)[0], carry[0])
            last = lax.dynamic_slice_in_dim(past, origin, degree)
            mean = expected_errors(arma, differences, drift, state, last, horizon)
            std = unit_deviations(arma, differences, state, horizon, False)
            put = lax.dynamic_update_index_in_dim
            return state, put(carry[1], mean, index, 0), put(carry[2], std, index, 0)

        blank = jnp.zeros((capacity, horizon, *series.start.shape))
        return lax.fori_loop(0, count, visit, (state, blank, blank))[1:]

    model = tile.arma, tile.differences, tile.params.mean
    run = walk if tile.gaps else one_kernel(walk, tile.target)
    mean, std = run(state, series, past, model, first, count, step)

    calm = jnp.max(jnp.abs(series.values[:, 0]), axis=0) < _WILD * jnp.sqrt(tile.params.sigma2)
    sound = observed_steps(tile.y, tile.exog)[1] & calm & tile.usable
    if (gaps := tile.series(horizon).gaps) is not None:
        times = jnp.arange(len(gaps.role))[:, None]
        sound &= ~jnp.any((gaps.role > 0) & (times >= first), axis=0)
        ahead = first + step * jnp.arange(capacity)[:, None] + jnp.arange(horizon)
        mean = jnp.where(jnp.take(gaps.unknown, ahead, axis=0, mode="clip"), jnp.nan, mean)
    return mean, std, sound
