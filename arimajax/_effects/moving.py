"""The level of a series, as a moving mean. Time is the first axis, and lanes are the last."""

import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.series import times_of


def moving_mean(x: Array, weights: Array, window: Array) -> Array:
    """Of x (time, column, lane), centred on each step. Each lane has a window of its own.

    Near an end the window stays inside the data, and the mean is carried on along its slope.
    """
    times, seen = times_of(weights), weights > 0
    window = jnp.maximum(window, 1).astype(times.dtype)
    first = jnp.min(jnp.where(seen, times, len(x)), axis=0)
    last = jnp.maximum(jnp.max(jnp.where(seen, times, 0), axis=0) - window + 1, first)
    counted = jnp.concatenate([weights[:, None], weights[:, None] * x], axis=1)
    counted = jnp.pad(counted, ((0, 1), (0, 0), (0, 0)))
    totals = lax.scan(lambda total, x: (total + x, total), jnp.zeros_like(counted[0]), counted)[1]

    # Four more windows give the slopes at the two ends.
    reach, own = jnp.minimum(last - first, window), jnp.clip(times - window // 2, first, last)
    starts = jnp.concatenate([own, jnp.stack([first, first + reach, last - reach, last])])
    bounds = jnp.concatenate([starts, starts + window])[:, None]
    before, after = jnp.split(jnp.take_along_axis(totals, bounds, 0, mode="clip"), 2)
    means = (after - before)[:, 1:] / jnp.maximum((after - before)[:, :1], 1e-9)
    early, late = (means[-3::2] - means[-4::2]) / jnp.maximum(reach, window / 2)
    distance = (times - own - (window - 1) / 2)[:, None]
    return means[:-4] + distance * jnp.where(distance < 0, early, late)
