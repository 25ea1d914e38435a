"""What a TPU cannot do in float64, which it emulates: read the bits of a number, or sort.

Every other platform takes the direct way.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._runtime.sizes import Target


def from_words(words: Array, target: Target) -> Array:
    """Float64 numbers from their two 32-bit halves on the last axis, the low one first."""
    if target.platform != "tpu":
        return lax.bitcast_convert_type(words, jnp.float64)
    low, high = words[..., 0], words[..., 1]
    exponent = (high >> 20 & 0x7FF).astype(jnp.int32)
    fraction = (high & 0xFFFFF).astype(float) * 2.0**-20 + low.astype(float) * 2.0**-52
    size, power = 1 + fraction, exponent - 1023
    for bit in range(10):
        factor = jnp.where(power > 0, 2.0 ** (2**bit), 2.0 ** -(2**bit))
        size = jnp.where(jnp.abs(power) >> bit & 1, size * factor, size)
    size = jnp.where(exponent == 0x7FF, jnp.where(fraction == 0, np.inf, np.nan), size)
    return jnp.where(exponent == 0, 0, jnp.where(high >> 31, -size, size))


def draw(law: Callable[..., Array], key: Array, shape: tuple[int, ...], target: Target) -> Array:
    """Random float64 numbers. On a TPU they have seven digits."""
    return law(key, shape, jnp.float32 if target.platform == "tpu" else jnp.float64).astype(float)


def median(x: Array) -> Array:
    """Of those numbers of a vector that are not NaN."""
    return lax.platform_dependent(x, tpu=median_by_parts, default=jnp.nanmedian)


def median_by_parts(x: Array) -> Array:
    """A TPU's float64 is the sum of two float32 numbers, which can be sorted."""
    high = x.astype(jnp.float32)
    keys = high, (x - high).astype(jnp.float32), jnp.arange(len(x), dtype=jnp.int32)
    order, count = lax.sort(keys, num_keys=2)[-1], jnp.sum(~jnp.isnan(x))
    return (x[order[(count - 1) // 2]] + x[order[count // 2]]) / 2
