"""The series that a model is given.

Subsets, repeats and windows of a panel are indices into the same arrays, and columns that are
appended stay a piece of their own. So none of those copies the data.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from arimajax._model.polynomials import Arma
from arimajax._model.structure import Structure
from arimajax._runtime.batch import align
from arimajax._runtime.cores import float_copy, has_nan
from arimajax._runtime.indexing import Index, Key, as_slice, broadcast, compact, resized
from arimajax._runtime.job import Routes, Rows, at_least_one_step
from arimajax._runtime.precision import AnyArray, broadcasting, namespace, on_accelerator, untraced
from arimajax._runtime.ragged import Ragged
from arimajax._runtime.transfers import held_by

# The `gaps` flag of the jobs that `Panel.routes` chooses between, in order.
GAP_ROUTES = (False, True)
# The numbers that are looked through for gaps at a time.
_BLOCK = 2**20


class Piece(NamedTuple):
    """Consecutive columns. Their batch axes broadcast against each other."""

    y: AnyArray  # (..., time)
    exog: AnyArray  # (..., time, k)

    def last(self, count: int) -> "Piece":
        return Piece(*(_last(x, ndim, count) for x, ndim in zip(self, (1, 2), strict=True)))

    def columns(self, first: int, stop: int | None = None) -> "Piece":
        return Piece(self.y[..., first:stop], self.exog[..., first:stop, :])


class Facts(NamedTuple):
    """What is settled about each series before a model is fitted. Arrays align with the batch."""

    given: dict[str, AnyArray] | None = None  # What the user set, as in a `Recipe`.
    power: AnyArray | None = None  # The lambda of a Box-Cox transformation.
    season: AnyArray | None = None
    structure: Structure | None = None
    start: Arma | None = None  # Coefficients for the optimiser to try first.
    routes: Routes | None = None
    future: AnyArray | None = None  # The regressors of a forecast that will follow the fit at once.


@jax.tree_util.register_pytree_with_keys_class
@dataclasses.dataclass(frozen=True, eq=False)
class Panel:
    """As a pytree it is its `y` and `exog`.

    Attributes:
        pieces: The columns, oldest first.
        shape: The batch shape, which the pieces broadcast to unless there is a `key`.
        key: Where each series of a flat batch is in the pieces.
    """

    pieces: tuple[Piece, ...]
    shape: tuple[int, ...] = ()
    key: Key | None = None
    facts: Facts = Facts()  # noqa: RUF009

    @classmethod
    def of(cls, y: AnyArray, exog: AnyArray, shape: tuple[int, ...] | None = None) -> "Panel":
        own = np.broadcast_shapes(y.shape[:-1], exog.shape[:-2])
        return cls((Piece(y, exog),), own if shape is None else shape)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, AnyArray]], None]:
        keys = map(jax.tree_util.GetAttrKey, Piece._fields)
        return list(zip(keys, self.joined(), strict=True)), None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: Sequence[AnyArray]) -> "Panel":
        return cls((Piece(*leaves),))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def length(self) -> int:
        return sum(piece.y.shape[-1] for piece in self.pieces)

    @property
    def regressors(self) -> int:
        return int(self.pieces[0].exog.shape[-1])

    @property
    def ragged(self) -> Ragged | None:
        """The first piece's `y`, if that is not one array."""
        y = self.pieces[0].y
        return y if isinstance(y, Ragged) else None

    def joined(self) -> Piece:
        """The data as two arrays, which may be copies if there is a key or more than one piece."""
        if self.key is None:
            return _join(self.pieces)
        return _join([Piece(*(_take(x, self.key) for x in piece)) for piece in self.pieces])

    def knowing(self, **facts: Any) -> "Panel":
        return dataclasses.replace(self, facts=self.facts._replace(**facts))

    def take(self, rows: Index | None = None) -> "Panel":
        """A flat batch of these places in the flattened one, or of them all."""
        rows, layout = np.arange(self.size) if rows is None else rows, self.shape or (1,)
        places, ndim = np.unravel_index(rows, layout), len(self.shape)
        facts = jax.tree.map(
            lambda x: np.broadcast_to(x, layout + x.shape[ndim:])[places], self.facts
        )
        if self.key is not None:
            return Panel(self.pieces, rows.shape, tuple(axis[rows] for axis in self.key), facts)
        pieces = tuple(_spread(_fetch_shared(piece, layout), layout) for piece in self.pieces)
        return Panel(pieces, rows.shape, places, facts)

    def windows(self, width: int) -> "Panel":
        """With a further batch axis, whose place t holds the `width` columns before column t."""
        y, exog = _spread(untraced(self.joined()), self.shape)
        ndim, shape = len(self.shape), (*self.shape, self.length + 1)

        def view(x: AnyArray) -> AnyArray:
            own = x[tuple(slice(None if stride else 1) for stride in x.strides[:ndim])]
            widths = [(width * (axis == ndim), 0) for axis in range(x.ndim)]
            padded = np.pad(own, widths, constant_values=np.nan)
            return np.moveaxis(sliding_window_view(padded, width, axis=ndim), -1, ndim + 1)

        facts = jax.tree.map(lambda x: np.expand_dims(x, ndim), self.facts._replace(routes=None))
        facts = facts._replace(given=moved_on(facts.given or {}, np.arange(-self.length, 1)))
        return Panel((Piece(view(y), view(exog)),), shape, None, facts)

    def last(self, count: int) -> "Panel":
        """No more than the last `count` columns."""
        skipped, pieces = max(self.length - count, 0), list(self.pieces)
        while pieces[1:] and skipped >= pieces[0].y.shape[-1]:
            skipped -= pieces.pop(0).y.shape[-1]
        return Panel(
            (pieces[0].last(pieces[0].y.shape[-1] - skipped), *pieces[1:]), self.shape, self.key
        )

    def then(self, later: Piece) -> "Panel":
        """With further columns. Pieces of like length are merged, so that there are few."""
        pieces = list(self.pieces)
        while pieces[1:] and pieces[-2].y.shape[-1] <= 2 * pieces[-1].y.shape[-1]:
            pieces[-2:] = [_join(pieces[-2:])]
        return Panel((*pieces, later), self.shape)

    def with_regressors(self, count: int) -> "Panel":
        """With columns of zeros after its own regressors. A fit drops those."""
        if count == self.regressors:
            return self
        y, exog = untraced(self.joined())
        return Panel((Piece(y, resized(exog, count)),), self.shape, None, self.facts)

    def held_by(self, device: Any) -> "Panel":
        """A flat panel with its data on this accelerator, if any, for many calls to read."""
        if device is None or not self.size or on_accelerator(self.pieces[0].y):
            return self
        arrays = (
            x if not x.size or not x.strides[0] else held_by(device, x)
            for x in untraced(self.joined())
        )
        return Panel((Piece(*arrays),), self.shape, None, self.facts)

    def rows(self, *other: Any) -> Rows:
        """The data and further inputs, as a job takes them."""
        if self.key is not None and len(self.pieces) == 1 and self.length and not self.ragged:
            return Rows(tuple(self.pieces[0]), other, self.key)
        y, exog = map(
            align, _fetch_shared(self.joined(), self.shape), (1, 2), (self.shape, self.shape)
        )
        return Rows((at_least_one_step(y, -1), at_least_one_step(exog, -2)), other)

    def routes(self, to_the_end: bool = False) -> Routes:
        """Which series have a gap, so that one gap does not slow a batch, and each one's span.

        With `to_the_end`, missing values at the end are a gap too.
        """
        if self.facts.routes is not None and not to_the_end:
            return self.facts.routes
        blocks = -(-self.size * self.length * (1 + self.regressors) // _BLOCK)
        if self.key is None or min(blocks, self.size) < 2:
            found = _find_gaps(self.joined(), to_the_end)
            return Routes(*(align(x, 0, self.shape) for x in found))
        bare = dataclasses.replace(self, facts=Facts())
        split = np.array_split(np.arange(self.size), min(blocks, self.size))
        parts = [_find_gaps(bare.take(rows).joined(), to_the_end) for rows in split]
        return Routes(*map(np.concatenate, zip(*parts, strict=True)))


def moved_on(given: dict[str, AnyArray], steps: AnyArray | int) -> dict[str, AnyArray]:
    """What is given of series whose last column is so many steps later."""
    return given | {"period": given["period"] + steps} if "period" in given else given


def own_copy(*data: AnyArray) -> Piece:
    """`y` and `exog`, in arrays that later changes to the caller's cannot reach."""
    return Piece._make(
        np.broadcast_to(float_copy(compact(x)), x.shape) if isinstance(x, np.ndarray) else x
        for x in data
    )


@broadcasting()
def _find_gaps(piece: Piece, to_the_end: bool) -> Routes:
    y, exog = untraced(piece, fetch=False)
    xp, batch = namespace(y, exog), np.broadcast_shapes(y.shape[:-1], exog.shape[:-2])
    if xp is np and not any(has_nan(compact(x)) for x in (y, exog)):
        none = np.zeros(batch, np.int32)
        return Routes(none, np.full(batch, y.shape[-1]), none)
    observed = ~xp.isnan(y)
    if exog.shape[-1]:
        observed = observed & ~xp.isnan(exog).any(-1)
    count = xp.asarray(xp.count_nonzero(observed, axis=-1))
    if not y.shape[-1]:
        return untraced(Routes(count, count, count))
    after = 0 if to_the_end else xp.argmax(observed[..., ::-1], axis=-1)
    span = y.shape[-1] - xp.argmax(observed, axis=-1) - after
    span = xp.where(count > 0, span, 0)
    return untraced(Routes((count < span).astype(np.int32), span, span - count))


def _last(x: AnyArray, ndim: int, count: int) -> AnyArray:
    if isinstance(x, Ragged):
        return x.last(count)
    return x[(..., slice(x.shape[-ndim] - count, None), *[slice(None)] * (ndim - 1))]


def _take(x: AnyArray, key: Key) -> AnyArray:
    """What all rows share stays shared, and rows in order stay where they are."""
    if isinstance(x, Ragged):
        return x.take(key[0])
    if isinstance(x, np.ndarray) and len(key[0]) and not any(x.strides[: len(key)]):
        return np.broadcast_to(x[(0,) * len(key)], (len(key[0]), *x.shape[len(key) :]))
    return x[as_slice(key[0]) if len(key) == 1 else key]


def _fetch_shared(piece: Piece, batch: tuple[int, ...]) -> Piece:
    """An accelerator keeps an array that has a row for each series. It would repeat any other."""
    return Piece(*(untraced(x, x.shape[:-n] != batch) for x, n in zip(piece, (1, 2), strict=True)))


def _spread(piece: Piece, batch: tuple[int, ...]) -> Piece:
    return Piece(*(broadcast(x, batch + x.shape[-n:]) for x, n in zip(piece, (1, 2), strict=True)))


def _join(pieces: Sequence[Piece]) -> Piece:
    """What all series share stays shared."""

    def join(parts: Sequence[AnyArray], ndim: int) -> AnyArray:
        xp, batch = namespace(*parts), np.broadcast_shapes(*(x.shape[:-ndim] for x in parts))
        parts = [xp.broadcast_to(x, batch + x.shape[-ndim:]) for x in parts]
        if xp is not np:
            return xp.concatenate(parts, -ndim)
        strides = zip(*(x.strides[:-ndim] for x in parts), strict=True)
        cut = tuple(slice(None if any(each) else 1) for each in strides)
        joined = np.concatenate([x[cut] for x in parts], -ndim, dtype=np.float64)
        return np.broadcast_to(joined, batch + joined.shape[-ndim:])

    pieces = [
        Piece(*(np.asarray(x) if isinstance(x, Ragged) else x for x in piece)) for piece in pieces
    ]
    return Piece(*map(join, zip(*pieces, strict=True), (1, 2))) if pieces[1:] else pieces[0]
