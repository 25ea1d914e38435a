"""Index the batch axes of an array as NumPy would, leaving the other axes alone."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.core import Tracer

from arimajax._runtime.precision import AnyArray, namespace


def index_batch(x: AnyArray, core_ndim: int, batch: tuple[int, ...], key: Any) -> AnyArray:
    key = key if isinstance(key, tuple) else (key,)
    traced = any(isinstance(k, Tracer) for k in key)
    if not traced:
        np.broadcast_to(False, batch)[key]  # Raises where JAX would clamp an index.
    key = tuple(np.asarray(k, None if k else int) if isinstance(k, list) else k for k in key)
    xp = jnp if traced else namespace(x)
    rest = (slice(None),) * core_ndim if any(k is Ellipsis for k in key) else (Ellipsis,)
    return xp.broadcast_to(x, batch + x.shape[x.ndim - core_ndim :])[(*key, *rest)]


def batch_length(batch: tuple[int, ...], name: str) -> int:
    if not batch:
        raise TypeError(f"This {name} holds a single series, so it has no length.")
    return batch[0]


def compact(x: AnyArray) -> AnyArray:
    """A NumPy array with each axis that was broadcast cut back to size 1."""
    return x[(*(slice(None) if stride else slice(1) for stride in x.strides), ...)]


def join_padded(*arrays: AnyArray, fill: Any = np.nan) -> AnyArray:
    """Concatenate rows, lengthening the other axes with `fill`, or 0 if they are not floats."""
    shape = np.max([x.shape[1:] for x in arrays], axis=0).astype(int)
    dtype, ends = np.result_type(*{x.dtype for x in arrays}), np.cumsum([len(x) for x in arrays])
    joined = np.full((ends[-1], *shape), fill if dtype.kind == "f" else 0, dtype)
    for x, end in zip(arrays, ends, strict=True):
        joined[(slice(end - len(x), end), *map(slice, x.shape[1:]))] = x
    return joined
