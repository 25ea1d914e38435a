"""A file as a table whose cells are still as they were written."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from arimajax._calendar.clock import find_zone
from arimajax._runtime.inputs import as_choice
from arimajax.frames._cells import load_cells
from arimajax.frames._dates import is_date
from arimajax.frames._numbers import MISSING, TEXT, WORTH, read_numbers, read_shape
from arimajax.frames._rows import Floats
from arimajax.frames._source import WORD, BadCells, Kind, Source, as_text, key, listed, most, say

_NINES = str.maketrans("12345678", "9" * 8)


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | Sequence[str] = (),
    separator: str | None = None,
    encoding: str = "utf-8",
    header_row: int | None = None,
    first_row: int | None = None,
    last_row: int | None = None,
    wide: bool = False,
    fill_down: str | Sequence[str] = (),
    missing: Sequence[str | float] | None = None,
    decimal: Literal[".", ","] | None = None,
    units: Mapping[str, float] | None = None,
    date_format: str | None = None,
    day_first: bool = False,
    month_first: bool = False,
    time_zone: str | None = None,
    fiscal_year: Literal["starts", "ends"] | None = None,
) -> Source:
    """Open a file, for any function here that takes a table. Results are pandas tables.

    Args:
        path: A CSV, Parquet, Excel or OpenDocument file, or "-" for CSV on standard input.
        sheet: Of a workbook, or several with the same columns.
        separator, encoding: Of a CSV file.
        header_row: The row with the names, counted from 1. With 0 they are "column 1" and so on.
        first_row, last_row: Where the data begin and end.
        wide: Take every column of numbers as a series.
        fill_down: Columns in which an empty cell repeats the one above.
        missing: Further marks of a missing value, such as -999.
        decimal: The decimal mark.
        units: What a unit or a whole cell is worth, such as `{"%": 0.01}` or `{"x": 1}`.
        date_format: In the codes of `strptime`, with %q for a quarter.
        day_first, month_first: Whether 01/02 is 1 February or 2 January.
        time_zone: That of the times, such as "Europe/Paris".
        fiscal_year: Where years run from April to March, say, whether each "starts" or "ends" in
            the year that names it.

    Returns:
        The opened file, to pass in place of a table.

    Examples:
        >>> import arimajax as aj
        >>> sales = aj.frames.read("examples/data/sales.csv")
        >>> aj.frames.fit(sales, order=(0, 1, 0))
        TableFit(3 series, monthly, season length 12, 3 converged)
    """
    as_choice(decimal, "`decimal`", (None, ".", ","))
    as_choice(fiscal_year, "`fiscal_year`", (None, "starts", "ends"))
    find_zone(time_zone or "UTC")
    title, extent = "standard input" if path == "-" else path, (header_row, first_row, last_row)
    try:
        cells, usual = load_cells(str(path), np.ravel(sheet).tolist(), separator, encoding, extent)
    except ValueError as error:
        raise ValueError(f"{title}: {error}") from error
    for name in (x for x in cells if key(x) in map(key, np.ravel(fill_down))):
        say(f"Filled {cells[name].isna().sum():,} empty cell(s) of {name!r} from above.")
        cells[name] = cells[name].ffill()
    marks = None if missing is None else list(map(as_text, np.ravel(missing).tolist()))
    dates = date_format, ["day"] * day_first + ["month"] * month_first, time_zone, fiscal_year
    frame = nw.from_native(cells.reset_index(drop=True))
    return File(frame, wide, *dates, str(title), cells.index, marks, decimal, usual, units)


@dataclasses.dataclass(frozen=True, repr=False)
class File(Source):
    """What `read` gives. `lines` has each row's number in the file."""

    title: str = ""
    lines: Sequence[int] = ()
    missing: list[str] | None = None
    decimal: str | None = None
    usual_decimal: str | None = None
    units: Mapping[str, float] | None = None
    is_file: ClassVar[bool] = True

    def named(self, name: str) -> list[str]:
        return super().named(name) or [x for x in self.frame.columns if key(x) == key(name)]

    def _kind(self, name: str) -> Kind:
        if not (written := self.sample(name)) or self.frame[name].dtype != nw.String:
            return super()._kind(name) if written else "empty"
        cells = [x for x in written if not MISSING.fullmatch(x) and x not in (self.missing or ())]
        shapes = [read_shape(cell.translate(_NINES)) for cell in cells]
        if most(x.marks and not x.unit for x in shapes):  # A code such as 007 is no number.
            return "text" if any(re.fullmatch(r"0\d+", cell) for cell in cells) else "numbers"
        if most(map(is_date, cells[::4])):
            return "dates"
        if most(x.marks for x in shapes) and len({x.unit for x in shapes}) == 1:
            return "numbers"
        digits = most(re.search(r"\d", cell) for cell in cells)
        return "doubtful" if digits or not cells or any(x.marks for x in shapes) else "text"

    def ids(self, name: str) -> nw.Series[Any]:
        """Text stays text. Only differences that cannot be seen are evened out."""
        column = super().ids(name)
        if column.dtype != nw.String:
            return column
        codes, distinct = column.to_native().factorize()
        even = distinct.str.normalize("NFC").str.replace("\xa0", " ")
        return nw.from_native(pd.Series(even[codes], dtype=TEXT, name=name), series_only=True)

    def numbers(self, names: Sequence[str], one_scale: bool = False) -> list[Floats]:
        table, size = self.frame.to_native(), len(self.frame)
        texts = [name for name in names if table[name].dtype == TEXT]
        found = {name: Source.numbers(self, [name])[0] for name in set(names) - set(texts)}
        if texts:  # One pass over all columns, of which a wide table has many.
            cells = pd.concat([table[name] for name in texts], ignore_index=True)
            odd = cells[~cells.str.contains(r"\d$").fillna(True)].unique()
            marked = cells.isin([*filter(MISSING.fullmatch, odd), *(self.missing or ())])
            if marked.any():
                say(f"Took {marked.sum():,} cell(s) such as {cells[marked].iloc[0]!r} as missing.")
            settings = 1 if one_scale else len(texts), self.decimal, self.usual_decimal
            try:
                values = read_numbers(cells.mask(marked), *settings, self.units or {})
            except BadCells as bad:
                place = int(np.argmax(bad.wrong)) // size
                bad.wrong = np.reshape(bad.wrong, (-1, size))[place]
                raise self.refusal(texts[place], bad) from None
            found |= dict(zip(texts, values.reshape(-1, size), strict=True))
        return [self._without_sentinels(name, found[name]) for name in names]

    def reads_as_numbers(self, name: str) -> bool:
        """It is if all words mark missing values or have a worth, or if they are strays."""
        cells, known = (
            self.frame[name].to_native().dropna(),
            {*(self.missing or ()), *(self.units or ())},
        )
        words = [x for x in cells.unique() if WORD.search(x) and x.lower() not in WORTH]
        if all(MISSING.fullmatch(x) or x in known or read_shape(x).marks for x in words):
            return True
        return self.kinds[name] == "numbers" and cells.nunique() > 2 * len(words) + 2

    def _without_sentinels(self, name: str, values: Floats) -> Floats:
        """A run of nines far from all other values is seldom one of them."""
        for odd in (np.fmin.reduce(values), np.fmax.reduce(values)) if self.missing is None else ():
            if re.fullmatch(r"-?9{3,}(\.9+)?|-99\.9+", as_text(odd)):
                own, rest = values == odd, values[abs(values - odd) > 0] / odd
                if len(rest) and rest.max() < 0.1 and (own.sum() > 1 or rest.min() > -1):
                    advice = f"If so, pass `missing` {as_text(odd)}. If not, pass `missing` ''."
                    raise self.refusal(name, BadCells(own, "which may mark a gap.", advice))
        marks = [float(x) for x in self.missing or () if re.fullmatch(r"-?\d+(\.\d+)?", x)]
        if count := np.isin(values, marks).sum():
            say(f"Took {count:,} number(s) in {name!r} as missing.")
        return np.where(np.isin(values, marks), np.nan, values) if count else values

    def refusal(self, name: str, bad: BadCells) -> ValueError:
        rows, good = (np.flatnonzero(np.asarray(bad.wrong) == x).tolist() for x in (True, False))
        cell, advice = self.frame[name].to_native().iloc[rows[0]], [bad.advice]
        if pd.isna(cell):
            advice = [f"If it repeats the cell above, pass `fill_down` {name}."]
        unread = "may" not in bad.problem and "unit" not in bad.problem
        if unread and len(good) > 2 and not any(good[0] < row < good[-1] for row in rows):
            ends = [f"`first_row` {self.lines[good[0]]}"] * bool(good[0])
            ends += [f"`last_row` {self.lines[good[-1]]}"] * bool(rows[-1] > good[-1])
            advice.append(f"If it is not part of the data, pass {' and '.join(ends)}.")
        return ValueError(
            f"{self.title}: Row {self.lines[rows[0]]:,} has "
            f"{'nothing' if pd.isna(cell) else repr(as_text(cell))} in the column {name!r}, "
            + " ".join(filter(None, [bad.problem, *advice, *self._doubt_of_separator()]))
        )

    def question(self, text: str) -> ValueError:
        columns = f"The columns are {listed(self.frame.columns)}."
        return ValueError(" ".join([f"{self.title}: {text}", columns, *self._doubt_of_separator()]))

    def _doubt_of_separator(self) -> list[str]:
        joined = re.search(r"[;\t|]|,\S", " ".join(self.frame.columns))
        return ["If columns have run together, pass `separator`."] if joined else []
