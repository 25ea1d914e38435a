"""What the runtime is given to run."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jax import Array

from arimajax._runtime.indexing import Key
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.precision import AnyArray
from arimajax._runtime.sizes import SHORTEST, Target, padded_length, round_up


class Rows(NamedTuple):
    """The inputs of a job. Each array starts with the batch axes, which may have size 1."""

    history: tuple[AnyArray, ...]  # With time next. The runtime may put NaN before their start.
    other: tuple[Any, ...] = ()
    key: Key | None = None  # If given, the batch is flat and its history is `history[key]`.


class Routes(NamedTuple):
    """How to spread the series of a batch. The arrays broadcast against it."""

    job: AnyArray = np.int32(0)  # The index of the job that takes each series.
    work: AnyArray = np.int32(0)  # Series with similar values share a tile.
    missing: AnyArray = np.int32(0)  # The number of each one's gaps, for choosing its job.


class Job(NamedTuple):
    """A function that treats each row by itself. Equal jobs share a compilation.

    Attributes:
        function: Takes a `Target`, a tile of each input with the lanes last, and the settings.
        state, results: Roughly how many numbers a row has in its loop, and gives back.
        passes: Roughly how often that loop goes over the history.
        queued: The function instead takes a whole chunk with the rows first, after the count of
            those that are in use.
        build: A "general" program is for small batches of many lengths, and so is a "draft", which
            is compiled without optimisation. A "shared" one suits every batch size, and an "own"
            one is narrower for a tiny batch. By default the runtime chooses "draft" or "own".
        shortest: The least length that the history is padded to.
        lanes: The most in an accelerator's tile. By default they suit the rows of the call.
        columns: How many it makes of its own, each as long as the history.
    """

    function: Callable[..., Any]
    settings: tuple[Hashable, ...] = ()
    state: int = 64
    results: int = 0
    passes: int = 1
    queued: bool = False
    build: Literal["draft", "general", "shared", "own"] | None = None
    shortest: int = SHORTEST
    lanes: int = 0
    columns: int = 0

    def __call__(self, rows: Rows, count: Array, target: Target) -> Any:
        """Results for float64 `rows` with one batch axis, of which the first `count` are in use."""
        inputs = *rows.history, *rows.other
        if self.queued:
            return self.function(target, count, *inputs, *self.settings)
        return map_tiles(
            lambda *tile: self.function(target, *tile, *self.settings), inputs, count, target
        )

    def padded_length(self, length: int) -> int:
        if self.build in ("draft", "general"):
            return round_up(length, SHORTEST, 3)
        return padded_length(length, self.shortest)

    def row_size(self, rows: Rows) -> tuple[int, int]:
        """The numbers of state and of data in one row, given rows with one batch axis."""
        made = self.columns * max((x.shape[1] for x in rows.history), default=0)
        return self.state, self.results + made + sum(
            x.size // x.shape[0] for x in jax.tree.leaves(rows)
        )


def at_least_one_step(x: AnyArray, axis: int) -> AnyArray:
    """`x`, or one missing value if its time `axis` is empty."""
    if x.shape[axis]:
        return x
    return np.full([1 if i == axis % x.ndim else n for i, n in enumerate(x.shape)], np.nan)
