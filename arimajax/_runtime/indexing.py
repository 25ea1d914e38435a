"""Index the batch axes of an array as NumPy would, leaving the other axes alone."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from numpy.typing import NDArray

from arimajax._runtime.precision import AnyArray, namespace
from arimajax._runtime.ragged import Ragged

Index = NDArray[np.intp]
Key = tuple[Index, ...]  # An index for each batch axis, as `np.nonzero` gives them.


@dataclasses.dataclass(frozen=True, eq=False)
class Lookup:
    """An input of a job that stands for `table[index]`. The table may be on an accelerator."""

    table: AnyArray
    index: Index

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.index), *self.table.shape[1:]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.table.dtype

    def __getitem__(self, key: Key) -> AnyArray:
        return self.table[self.index[key]]


def as_slice(index: Index) -> Index | slice:
    """A slice if the places are consecutive, so that nothing is gathered."""
    if len(index) and index[-1] - index[0] == len(index) - 1 and np.all(index[1:] > index[:-1]):
        return slice(int(index[0]), int(index[-1]) + 1)
    return index


def take[Tree](tree: Tree, index: Any) -> Tree:
    return jax.tree.map(lambda x: x[index], tree)


def broadcast(x: AnyArray, shape: tuple[int, ...]) -> AnyArray:
    return x if x.shape == shape else namespace(x).broadcast_to(x, shape)


def flatten[Tree](tree: Tree, batch: tuple[int, ...]) -> Tree:
    """With one batch axis. Each array starts with as many as `batch` has, of its sizes or 1."""

    def flat(x: AnyArray) -> AnyArray:
        core = x.shape[len(batch) :]
        return broadcast(x, batch + core).reshape(math.prod(batch), *core)

    return jax.tree.map(flat, tree)


def unflatten[Tree](tree: Tree, batch: tuple[int, ...]) -> Tree:
    return jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), tree)


def resized(x: AnyArray, *sizes: int) -> AnyArray:
    """With its last axes cut to these sizes, or padded with zeros."""
    x = x[(..., *map(slice, sizes))]
    lacking = [(0, size - n) for size, n in zip(sizes, x.shape[-len(sizes) :], strict=True)]
    if not any(after for _, after in lacking):
        return x
    return namespace(x).pad(x, [(0, 0)] * (x.ndim - len(sizes)) + lacking)


def index_batch(x: AnyArray, core_ndim: int, batch: tuple[int, ...], key: Any) -> AnyArray:
    key = key if isinstance(key, tuple) else (key,)
    traced = any(isinstance(k, Tracer) for k in key)
    if not traced:
        np.broadcast_to(False, batch)[key]  # Raises where JAX would clamp an index.
    key = tuple(np.asarray(k, None if k else int) if isinstance(k, list) else k for k in key)
    xp = jnp if traced else namespace(x)
    if isinstance(x, Ragged) and not traced:
        rows = np.arange(batch[0])[key]
        picked = x.take(rows.ravel())
        return picked if rows.ndim == 1 else np.reshape(picked, rows.shape + x.shape[1:])
    rest = (slice(None),) * core_ndim if any(k is Ellipsis for k in key) else (Ellipsis,)
    return xp.broadcast_to(x, batch + x.shape[x.ndim - core_ndim :])[(*key, *rest)]


def index_tree[Tree](tree: Tree, batch: tuple[int, ...], key: object) -> Tree:
    """Of a pytree whose arrays all begin with the batch shape."""
    return jax.tree.map(lambda x: index_batch(x, x.ndim - len(batch), batch, key), tree)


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
