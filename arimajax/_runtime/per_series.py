"""Apply a function of one series to a batch."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import jax
from jax import Array

from arimajax._runtime.batch import align, run_batch
from arimajax._runtime.inputs import as_series
from arimajax._runtime.job import Rows, at_least_one_step
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.precision import Caller, untraced
from arimajax._runtime.sizes import Target


def per_series(
    function: Callable[..., Any],
    y: Any,
    *settings: Hashable,
    width: int = 1,
    timed: bool = False,
    seasonal: bool = False,
) -> Any:
    """`function(series, *settings)` for each series of `y`, in the caller's kind of array.

    The function may be given leading NaN. Its results have about `width` numbers or, if `timed`,
    one for each time step. `seasonal` is as for `as_series`.
    """
    caller = Caller.of(y)
    y = untraced(as_series(y, seasonal))
    batch, length = y.shape[:-1], y.shape[-1]
    job = _SeriesJob(function, settings, width)
    rows = Rows(at_least_one_step(align(y, 1, batch), -1), None)
    steps = -length if timed else None
    return caller.deliver(run_batch([job], rows, None, batch, caller, steps=steps))


@dataclasses.dataclass(frozen=True)
class _SeriesJob:
    function: Callable[..., Any]
    settings: tuple[Hashable, ...]
    width: int

    def footprint(self) -> tuple[int, int]:
        return max(self.width, 64), self.width

    def __call__(self, rows: Rows, count: Array, target: Target) -> Any:
        tile = jax.vmap(lambda y: self.function(y, *self.settings), -1, -1)
        return map_tiles(tile, (rows.history,), count, target)
