"""Small steps that the statistics share. Each takes one series."""

import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.series import first_observed, observed_steps, rounding_noise
from arimajax._model.polynomials import resize


def observed_in(y: Array) -> Array:
    """Which steps have a value. A series that holds an infinity has none."""
    return observed_steps(y, jnp.zeros((len(y), 0)))[0]


def noise_in(y: Array) -> Array:
    """The size up to which variation in `y` may be rounding alone."""
    return rounding_noise(y[:, None], observed_in(y), 0)[0]


def mean(x: Array, observed: Array) -> Array:
    return jnp.sum(jnp.where(observed, x, 0)) / jnp.maximum(jnp.sum(observed), 1)


def centred(x: Array, observed: Array) -> Array:
    return jnp.where(observed, x - mean(x, observed), 0)


def rescaled(y: Array) -> tuple[Array, Array, Array]:
    """x, level and unit, with y = level + unit x, |x| <= 2, and x = 0 at gaps."""
    observed = observed_in(y)
    level = first_observed(y[:, None], observed)[0]
    half = jnp.where(observed, y, level) / 2 - level / 2
    unit = jnp.max(jnp.abs(half))
    unit = jnp.where(unit > 0, unit, 1)
    return 2 * (half / unit), level, unit


def without_trend(x: Array, observed: Array, trend: str) -> Array:
    """`x` less a constant ("c"), a line ("ct") or nothing ("n"), and zero at gaps."""
    x = jnp.where(observed, x, 0) if trend == "n" else centred(x, observed)
    if trend != "ct":
        return x
    time = centred(jnp.arange(len(x), dtype=x.dtype), observed)
    return x - time * (jnp.sum(time * x) / jnp.maximum(jnp.sum(time * time), 0.5))


def residuals(y: Array, trend: str) -> Array:
    """`y` without its trend, in units of its range. All zero if only rounding is left."""
    observed = observed_in(y)
    x, level, unit = rescaled(y)
    x = without_trend(x + level / unit if trend == "n" else x, observed, trend)
    return jnp.where(jnp.max(jnp.abs(x)) > 2 * noise_in(y) / unit, x, 0)


def close_up(x: Array, observed: Array, fill: float = 0.0) -> Array:
    """The observed values in order, then `fill`."""
    place = jnp.where(observed, jnp.cumsum(observed) - 1, len(x))
    return jnp.full_like(x, fill).at[place].set(x, mode="drop")


def lagged_products(x: Array, lags: int) -> Array:
    """The sum of x_t x_(t+k), for k from 0 to `lags`."""
    useful = min(lags, len(x) - 1) + 1
    padded = resize(x, len(x) + useful)

    def product(lag: Array) -> Array:
        return jnp.sum(x * lax.dynamic_slice_in_dim(padded, lag, len(x)))

    return resize(lax.map(product, jnp.arange(useful)), lags + 1)
