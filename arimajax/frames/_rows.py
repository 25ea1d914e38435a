"""The rows of a table as arrays, in order of series and date."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from arimajax.frames._clock import Clock, Integers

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

    def last_known(self) -> Integers:
        """Each series' last row of history. Later ones are there for their regressors alone."""
        if not self.exog.shape[1]:
            return self.starts[1:] - 1
        known = np.where(np.isnan(self.y), 0, np.arange(len(self.y)))
        return np.maximum(np.maximum.reduceat(known, self.starts[:-1]), self.starts[:-1])

    def describe(self, row: Any) -> str:
        """The id and date of a row, for a message."""
        date = self.clock.show(self.dates[self.date[row]])
        return f"{name_series(self.keys, self.series_of(row))} at {date}"


def labels(keys: Frame, index: Any) -> list[str]:
    """The ids of these series as text."""
    if not keys.columns:
        return [""] * len(index)
    return [" / ".join(map(str, ids)) for ids in keys[np.asarray(index, int)].iter_rows()]


def name_series(keys: Frame, index: Any) -> str:
    return f"series {labels(keys, [int(index)])[0]!r}" if keys.columns else "the series"


def sort_rows(series: Integers, date: Integers, count: int, dates: int) -> tuple[Any, Integers]:
    """The index that sorts the rows, and the places in that order of any repeated ones."""
    key = series.astype(np.int64)
    key *= dates
    key += date
    if np.all(key[1:] > key[:-1]):
        return slice(None), key[:0]
    if count * dates <= 2 * len(key) < 2**31:  # Few cells are empty, so each row can go to its own.
        cells = np.full(count * dates, -1, np.int32)
        cells[key] = np.arange(len(key), dtype=np.int32)
        if len(order := cells[cells >= 0]) == len(key):
            return order, key[:0]
    ranked = np.argsort(key, kind="stable")
    return ranked, np.flatnonzero(np.diff(key[ranked]) == 0) + 1


def starts_of(series: Integers, count: int) -> Integers:
    return np.concatenate([[0], np.cumsum(np.bincount(series, minlength=count))])


def factorize(columns: Sequence[nw.Series[Any]]) -> tuple[Integers, Integers]:
    """A number for each row that equal rows share, and one row with each number."""
    if not len(columns[0]):
        return np.zeros(0, np.int32), np.zeros(0, np.int32)
    if len(columns) > 1:
        return number_rows([_codes(column) for column in columns])
    return _with_examples(_codes(columns[0]))


def number_rows(columns: Any) -> tuple[Integers, Integers]:
    """The same, for a sequence of arrays."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if len(values := np.unique(column)) > 1:
            codes = np.unique(
                codes * len(values) + np.searchsorted(values, column), return_inverse=True
            )[1]
    return _with_examples(codes)


def _with_examples(codes: Integers) -> tuple[Integers, Integers]:
    examples = np.empty(codes.max(initial=-1) + 1, np.int32)
    examples[codes] = np.arange(len(codes), dtype=np.int32)
    return codes.astype(np.int32, copy=False), examples


def number_series(ids: Frame, size: int) -> tuple[Integers, Frame]:
    """The series of each row, and the ids of each series, in sorted order."""
    columns = [ids.get_column(name) for name in ids.columns]
    if not columns or not size:
        return np.zeros(size, np.int32), ids
    # Tables mostly come series by series, and then only the first row of each has to be hashed.
    new = np.zeros(size - 1, bool)
    for column in columns:
        new |= _changes(column)
    heads = np.flatnonzero(np.concatenate([[True], new]))
    runs = 2 * len(heads) < size
    codes, examples = factorize([x[heads] for x in columns] if runs else columns)
    keys = ids[heads[examples] if runs else examples]
    plain = {f"id{i}": _comparable(keys.get_column(name)) for i, name in enumerate(ids.columns)}
    order = nw.from_dict(plain).with_row_index("row").sort(list(plain))["row"].to_numpy()
    codes = np.argsort(order).astype(np.int32)[codes]
    keys = nw.maybe_reset_index(keys[order])
    return np.repeat(codes, np.diff(heads, append=size)) if runs else codes, keys


def _codes(column: nw.Series[Any]) -> Integers:
    if column.implementation.is_pandas():  # Several times as fast as the general way.
        return column.to_native().factorize()[0]
    column = column.dt.timestamp("us") if column.dtype == nw.Datetime else _comparable(column)
    values = column.unique().to_list()
    return column.replace_strict(values, range(len(values)), return_dtype=nw.Int32).to_numpy()


def _changes(column: nw.Series[Any]) -> Any:
    if column.implementation.is_pandas():  # Its series would be compared by their index.
        values = column.to_native().array
        return np.asarray(values[1:] != values[:-1], bool)
    return (column[1:] != column[:-1]).to_numpy()


def _comparable(column: nw.Series[Any]) -> nw.Series[Any]:
    plain = column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == nw.String
    return column if plain else column.cast(nw.String)
