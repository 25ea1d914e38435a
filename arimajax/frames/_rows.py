"""The rows of a table as arrays, in order of series and date."""

import dataclasses
import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from arimajax._calendar.clock import Clock, Integers
from arimajax._estimate.warning import Names, speaking_of

Floats = NDArray[np.float64]
Frame = nw.DataFrame[Any]


@dataclasses.dataclass(frozen=True)
class Rows:
    """Every series has at least one row, and no date twice.

    Attributes:
        keys: A row of ids for each series. It has no columns if there is one series without an id.
        starts: Where each series' rows begin, and then their total number.
        clock: The type of the time column.
        dates: The distinct stamps, in order.
        date: For each row, its place in `dates`.
        y: (rows,)
        exog: (rows, k)
    """

    keys: Frame
    starts: Integers
    clock: Clock
    dates: Integers
    date: Integers
    y: Floats
    exog: Floats

    def __len__(self) -> int:
        return len(self.starts) - 1

    def spread(self, x: NDArray[Any]) -> NDArray[Any]:
        """Each series' value, at each of its rows."""
        return np.repeat(x, np.diff(self.starts))

    def total(self, x: NDArray[Any]) -> Integers:
        """The sum over each series' rows."""
        return np.add.reduceat(x, self.starts[:-1], dtype=np.int64)

    def series_of(self, row: Any) -> Any:
        return np.searchsorted(self.starts, row, "right") - 1

    def last_where(self, flags: NDArray[np.bool_]) -> Integers:
        """Each series' last row that is flagged, or else its first."""
        rows = np.where(flags, np.arange(len(flags)), 0)
        return np.maximum(np.maximum.reduceat(rows, self.starts[:-1]), self.starts[:-1])

    def last_known(self) -> Integers:
        """Each series' last row with a value."""
        last = self.starts[1:] - 1
        return self.last_where(~np.isnan(self.y)) if np.isnan(self.y[last]).any() else last

    def latest(self) -> int | None:
        """The last stamp at which any series has a value."""
        known = self.last_known()
        dates = self.date[known[~np.isnan(self.y[known])]]
        return int(self.dates[dates.max()]) if len(dates) else None

    def describe(self, row: Any) -> str:
        """The id and date of a row, for a message."""
        date = self.clock.show(self.dates[self.date[row]])
        return f"{name_series(self.keys, self.series_of(row))} at {date}"


def labels(keys: Frame, index: Any) -> list[str]:
    """The ids of these series as text."""
    if not keys.columns:
        return [""] * len(index)
    return [" / ".join(map(str, ids)) for ids in keys[np.asarray(index, int)].iter_rows()]


def naming(keys: Frame, index: Integers, silent: bool = False) -> AbstractContextManager[None]:
    """Make warnings speak of ids. `index` gives the row of `keys` for each series of a batch."""
    ids = functools.partial(labels, keys) if keys.columns else None
    return speaking_of(Names(index, ids, silent))


class UnknownSeries(KeyError, ValueError):
    __str__ = ValueError.__str__


def find_series(keys: Frame, ids: Sequence[Any]) -> int:
    if not ids:  # Then the first is meant.
        return 0
    wanted, names = " / ".join(map(str, ids)), labels(keys, range(len(keys)))
    if wanted not in names:
        raise UnknownSeries(f"No series has the id {wanted!r}. The first are {names[:3]}.")
    return names.index(wanted)


def name_series(keys: Frame, index: Any) -> str:
    return f"series {labels(keys, [int(index)])[0]!r}" if keys.columns else "the series"
