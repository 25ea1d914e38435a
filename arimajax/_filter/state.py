"""The filter state of a batch, from which it can be forecast and updated without its history."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from arimajax._filter.advance import Advanced, Position, advance
from arimajax._filter.panel import Panel
from arimajax._filter.task import Plan, Task
from arimajax._filter.totals import Score
from arimajax._model.mixed import AnyParams, structure_of
from arimajax._model.params import align_params
from arimajax._runtime.indexing import Index, flatten, join_padded, resized, take, unflatten
from arimajax._runtime.job import Routes
from arimajax._runtime.precision import AnyArray, Caller

# The `slot` of a series that has had no gap, and that of one that must be filtered from its start.
COMPACT, ABSENT = -1, -2
# Covariance matrices are kept up to this many numbers, or this many times those of the data.
MATRIX_NUMBERS, _MATRIX_SHARE = 2**24, 4

_FROM_THE_START, _ONWARD = Task(advance), Task(advance, shortest=4)


class FilterState(NamedTuple):
    """NumPy arrays, of which all but the matrices have the batch shape in front.

    A series is `ABSENT` until its differencing has started up, or if its matrix found no room.
    """

    position: Position
    totals: AnyArray
    slot: AnyArray  # The place of the series' covariance matrix, which it needs after a gap.
    matrices: AnyArray

    def map(self, function: Any) -> "FilterState":
        return FilterState(*jax.tree.map(function, self[:-1]), self.matrices)

    def tidied(self) -> "FilterState":
        """Without the matrices that no series uses."""
        used, places = np.unique(self.slot[self.slot >= 0], return_inverse=True)
        slot = np.array(self.slot)
        slot[slot >= 0] = places
        return self._replace(slot=slot, matrices=self.matrices[used])

    def inputs(self, plan: Plan, matrix: bool) -> tuple[Position, AnyArray | None]:
        """The position and any matrix, in the size that the plan's programs take."""
        size, stored = plan.longest_lag, self.slot >= 0
        position = self.position._replace(vectors=resized(self.position.vectors, size))
        if not matrix or not stored.any():
            return position, np.zeros((*[1] * self.slot.ndim, size, size)) if matrix else None
        return position, resized(self.matrices[np.maximum(self.slot, 0)], size, size)


def join_states(parts: Sequence[FilterState]) -> FilterState:
    """Of flat batches, one after the other."""
    parts = [part.tidied() for part in parts]
    offsets = np.cumsum([0, *(len(part.matrices) for part in parts[:-1])], dtype=np.int32)
    moved = (
        x._replace(slot=x.slot + n * (x.slot >= 0)) for x, n in zip(parts, offsets, strict=True)
    )
    return jax.tree.map(lambda *arrays: join_padded(*arrays, fill=0), *moved)


def filter_through(
    params: AnyParams, panel: Panel, caller: Caller, state: FilterState | None = None, new: int = 0
) -> tuple[Score, FilterState]:
    """The score and the state after the last column, given any state before the `new` last ones."""
    batch, params = panel.shape, flatten(align_params(params, panel.shape), panel.shape)
    own = structure_of(params)
    reach = np.maximum(own.p + own.d + own.season * (own.P + own.D), own.q + own.season * own.Q)
    reach = np.broadcast_to(np.maximum(reach, 1), panel.size)
    width = int(reach.max(initial=1))

    def run(
        rows: Index | None, start: FilterState | None, count: AnyArray, size: int | None
    ) -> Any:
        """With a `size`, the filter is the one for gaps, and that much of its matrix is kept."""
        part, chosen = panel.take(rows), params if rows is None else take(params, rows)
        gaps, before = np.int32(size is not None), None
        if start is None:
            work = Routes().work if part.facts.routes is None else part.facts.routes.work
            plan = Plan.make(_FROM_THE_START, chosen, part, caller, Routes(gaps, work))
        else:
            part = part.last(max(int(count.max(initial=0)), 1))
            plan = Plan.make(_ONWARD, chosen, part, caller, Routes(gaps, count))
            position, matrix = start.inputs(plan, size is not None)
            before = position, start.totals, matrix, count.astype(np.int32)

        def crop(x: Advanced) -> Advanced:
            position = x.position._replace(vectors=resized(x.position.vectors, width))
            return x._replace(
                position=position, P=None if size is None else resized(x.P, size, size)
            )

        return plan.run(before, settings=(plan.longest_lag,), crop=crop)

    # First the O(r) filter, as far as it goes.
    if state is None:
        found: Advanced = run(None, None, None, None)
        old, slot = np.zeros((0, 0, 0)), np.full(panel.size, COMPACT, np.int32)
    else:
        state = FilterState(*flatten(state[:-1], batch), state.matrices)
        old, slot = state.matrices, np.maximum(state.slot, COMPACT)
        found = run(None, state, np.where(state.slot == COMPACT, new, 0), None)
        gapped = np.flatnonzero(state.slot >= 0)
        found.pending[gapped] = new
        position = state.position._replace(vectors=resized(state.position.vectors, width))
        _put((found.position, found.totals), gapped, take((position, state.totals), gapped))
        if len(absent := np.flatnonzero(state.slot == ABSENT)):
            _put(found, absent, run(absent, None, None, None))

    # Then the Kalman filter, from where that stopped or else from the start.
    gapped = np.flatnonzero((found.pending > 0) | (slot >= 0))
    size = int(reach[gapped].max(initial=0))
    room = max(MATRIX_NUMBERS, _MATRIX_SHARE * panel.size * panel.length)
    size = size if len(gapped) * size**2 <= room else 0
    matrices, onward = np.zeros((len(gapped), size, size)), found.started[gapped]
    for resumed in np.unique(onward).tolist():
        rows = gapped[onward == resumed]
        start = FilterState(*take((found.position, found.totals, slot), rows), old)
        later = run(rows, start if resumed else None, found.pending[rows], size)
        matrices[onward == resumed] = later.P
        _put(found, rows, later._replace(P=None))
    slot[gapped] = np.arange(len(gapped)) if size else ABSENT
    slot[~found.started] = ABSENT
    score, *fields = unflatten((found.score, found.position, found.totals, slot), batch)
    return score, FilterState(*fields, matrices)


def _put(whole: Any, rows: Index, part: Any) -> None:
    for x, values in zip(jax.tree.leaves(whole), jax.tree.leaves(part), strict=True):
        x[rows] = values
