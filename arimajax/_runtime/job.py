"""What the runtime is given to run."""

from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax import Array

from arimajax._runtime.precision import AnyArray
from arimajax._runtime.sizes import Target


class Rows(NamedTuple):
    """The inputs of a job. Each array starts with the batch axes, which may have size 1."""

    history: Any  # Arrays with time next. The runtime may put NaN before their start.
    other: Any


class Routes(NamedTuple):
    """How to spread the series of a batch. Both arrays broadcast against it."""

    job: AnyArray  # The index of the job that takes each series.
    work: AnyArray  # Series with similar values share a tile.


class Job(Protocol):
    """A hashable program that treats each row by itself. Equal jobs share a compilation.

    One that sets `alone` gets a narrow program of its own for a tiny batch.
    """

    def footprint(self) -> tuple[int, int]:
        """For each row, the numbers in its loop state, and in its results."""
        ...

    def __call__(self, rows: Rows, count: Array, target: Target) -> Any:
        """Results for float64 `rows` with one batch axis, of which the first `count` are in use."""
        ...


def at_least_one_step(x: AnyArray, axis: int) -> AnyArray:
    """`x`, or one missing value if its time `axis` is empty."""
    if x.shape[axis]:
        return x
    return np.full([1 if i == axis % x.ndim else n for i, n in enumerate(x.shape)], np.nan)


def row_size(job: Job, rows: Rows) -> tuple[int, int]:
    """The numbers of state and of data in one row, given rows with one batch axis."""
    state, results = job.footprint()
    return state, results + sum(x.size // x.shape[0] for x in jax.tree.leaves(rows))
