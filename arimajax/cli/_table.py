"""From a file to a typed table, and the role of each of its columns."""

import contextlib
import logging
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arimajax.cli._cells import TEXT, TIME_NAMES, holds_numbers, key, read_ids, read_numbers, sample
from arimajax.cli._dates import holds_dates, in_zone, read_dates
from arimajax.cli._files import read_file
from arimajax.cli._ids import find_ids
from arimajax.cli._time import dates_in_header, find_time, months_as_rows, read_time
from arimajax.frames._columns import ID, TARGET, TIME, Columns, listed, unused

log = logging.getLogger("arimajax.cli")


class Table(NamedTuple):
    frame: pd.DataFrame
    roles: dict[str, Any]  # As `frames` takes them.


def read_table(path: str, options: Namespace, like: Columns | None = None) -> Table:
    """With `like`, the table goes on from that of a model, and takes over its names."""
    with _naming_file(path):
        file = _File(read_file(path, options), options)
        exog = file.take(like.exog if like else options.exog, "--exog")
        ids = file.take(like.ids if like else options.id, "--id")
        values = file.take(options.value, "--value")
        if like and not values and not like.label:
            values = file.take([name for name in like.targets if file.has(name)], "--value")
        file.find_time(like.time if like else TIME, bool(values), 1 if like else 2)
        if file.across:
            return file.melted(ids, exog, like)
        time = file.read_time()
        wide = bool(like.label) if like else options.wide or len(values) > 1
        if not like and options.id is None:
            ids = file.find_ids(time, bool(values))
        values = values or file.find_values(wide, like.ignored if like else ())
        table = file.typed(ids, time, values, exog, wide)
        if like:
            known = {key(name): name for name in like.targets}
            names = [known.get(key(name), name) for name in values] if wide else like.targets[:1]
            table = _renamed(table, like, names, wide)
        return table


def read_future(
    path: str, options: Namespace, ids: Sequence[str], time: str, exog: Sequence[str]
) -> Any:
    """Under the given names. It need not have the ids."""
    with _naming_file(path):
        options = Namespace(**vars(options) | {"header_row": None, "sheet": None})
        file = _File(read_file(path, options), options)
        ids = [name for name in ids if file.has(name)]
        own_ids, own_exog = file.take(ids, "--id"), file.take(exog, "--exog")
        file.find_time(time, True)
        frame = file.typed(own_ids, file.read_time(), [], own_exog, False, quiet=True).frame
        return frame.set_axis([*ids, time, *exog], axis=1)


def _renamed(table: Table, like: Columns, values: Sequence[str], wide: bool) -> Table:
    if len(table.frame.columns) != len(names := [*like.ids, like.time, *values, *like.exog]):
        raise ValueError("The model has one column of values, so pass one to --value.")
    return Table(table.frame.set_axis(names, axis=1), {"target_col": values if wide else values[0]})


@contextlib.contextmanager
def _naming_file(path: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{'standard input' if path == '-' else path}: {error}") from error


class _File:
    """`free` are the columns that have no role yet."""

    def __init__(self, cells: pd.DataFrame, options: Namespace) -> None:
        if not len(cells):
            raise ValueError("There are no rows under the header.")
        self.options, self.usual_decimal = options, cells.attrs.pop("decimal", None)
        self.cells = cells = months_as_rows(cells)
        filled = cells.notna().any()
        self.free, self.empty = list(filled.index[filled]), list(filled.index[~filled])
        self.time: list[str] = []
        self.across: list[str] = []

    def refusal(self, problem: str) -> ValueError:
        return ValueError(f"{problem} The columns are {listed(list(self.cells))}.")

    def has(self, name: str) -> list[str]:
        return [name] if name in self.cells else [x for x in self.cells if key(x) == key(name)]

    def take(self, wanted: Sequence[str] | None, option: str) -> list[str]:
        """The file's own names for these columns."""
        names = []
        for given in filter(None, wanted or ()):
            for name in [given] if self.has(given) else given.split(","):
                if len(found := self.has(name)) != 1:
                    how_many = "several columns" if found else "no column"
                    raise self.refusal(
                        f"There {'are' if found else 'is'} {how_many} {name!r}, for {option}."
                    )
                names += found
        taken = set(names)
        self.free = [name for name in self.free if name not in taken]
        return names

    def find_time(self, usual: str, has_values: bool, least: int = 1) -> None:
        """It takes `least` dates in the header for those to be the time."""
        self.time = self.take(self.options.time, "--time")
        if self.time:
            return
        readings = find_time(self.cells, self.free, usual)
        if not any(holds_dates(self.cells[parts[0]]) for parts in readings) and not has_values:
            dated = dates_in_header([*self.free, *self.empty])
            self.across = self.take(dated if len(dated) >= least else [], "--time")
        if self.across:
            return
        if len(readings) != 1:
            more = "" if readings else ", and --date-format if their spelling is unusual"
            raise self.refusal(f"Pass --time to say which column holds the dates{more}.")
        self.time = self.take(readings[0], "--time")
        if self.time[0].isdecimal() or holds_dates(pd.Series(self.time[:1], dtype=TEXT)):
            raise ValueError(f"The first row has the date {self.time[0]!r}. Add a header.")

    def read_time(self) -> pd.Series:
        """Rows of units and totals are taken out first, so that they count as no date."""
        dates, size = self.cells[self.time[0]], len(self.cells)
        first, stop = 0, size
        while first < min(3, size - 1) and not any(re.search(r"\d", x) for x in self._row(first)):
            first += 1
        while stop > max(first + 1, size - 10) and self._is_footer(stop - 1):
            stop -= 1
        for position in (*range(first), *range(stop, size)):
            number, start = dates.index[position], self._row(position)[0]
            log.info(f"Passed over row {number:,}, which has no date: {start!r}.")
        self.cells = self.cells.iloc[first:stop]
        return read_time(self.cells, self.time, self.options)

    def _is_footer(self, position: int) -> bool:
        """A total, or a note in a single cell."""
        date, row = self.cells[self.time[0]].iloc[[position]], self._row(position)
        if len(row) > 1:
            total = any(re.match(r"(?i)(grand )?(totals?|sum)\b", cell) for cell in row)
            return total and not re.search(r"\d", str(date.item()))
        return bool(
            date.isna().item()
            or (len(row[0].split()) > 1 and not holds_dates(date))
            or not re.search(r"\d", row[0])
        )

    def _row(self, position: int) -> list[str]:
        return [str(cell) for cell in self.cells.iloc[position].dropna()] or [""]

    def _candidates(self) -> tuple[list[str], list[str]]:
        """The free columns of text and of numbers, less parts of the date and a count of rows."""
        names = [x for x in self.free if x != "column 1" and len(sample(self.cells[x]))]
        names = [name for name in names if key(name) not in TIME_NAMES] or names
        numeric = {name: holds_numbers(self.cells[name]) for name in names}
        return [x for x in names if not numeric[x]], [x for x in names if numeric[x]]

    def find_ids(self, time: pd.Series, has_values: bool) -> list[str]:
        if self.has(ID) and self.has(ID)[0] in self.free:
            return self.take([ID], "--id")
        words, numbers = self._candidates()
        ids = find_ids(self.cells, words, numbers if has_values or numbers[1:] else [], time)
        if ids is None:
            raise self.refusal("Pass --id with the columns that tell series apart, or '' for none.")
        return self.take(ids, "--id")

    def find_values(self, wide: bool, ignored: Sequence[str]) -> list[str]:
        passed = set(map(key, ignored))
        numbers = [name for name in self._candidates()[1] if key(name) not in passed]
        if not wide:
            numbers = [name for name in numbers if key(name) == TARGET] or numbers
        if not numbers:
            raise self.refusal("No column of numbers is left to forecast. Pass --value.")
        if len(numbers) > 1 and not wide:
            raise self.refusal(
                f"Pass --value with the column to forecast, of {listed(numbers)}, or --wide if "
                "each is a series."
            )
        return self.take(numbers, "--value")

    def typed(
        self,
        ids: list[str],
        time: pd.Series,
        values: list[str],
        exog: list[str],
        wide: bool,
        quiet: bool = False,
    ) -> Table:
        roles = {"id": ids, "time": self.time, "value": values, "regressors": exog}
        if len(set(every := [x for names in roles.values() for x in names])) < len(every):
            raise self.refusal("A column is given two roles.")
        if not quiet:
            parts = [
                f"{role} {listed(names, 5)}"
                for role, names in (roles | {"unused": self.free}).items()
                if names
            ]
            log.info(f"Read {len(time):,} rows: {'; '.join(parts)}.")
        keys = [read_ids(self.cells[name]).rename(name) for name in ids]
        time = time.rename(unused(time.name, [*ids, *values, *exog]))
        if self.options.time_zone:
            time = in_zone(time, keys, self.options.time_zone)
        numbers = read_numbers(self.cells[values + exog], self.options.decimal, self.usual_decimal)
        target = values if wide or not values else values[0]
        return Table(
            pd.concat([*keys, time, numbers], axis=1),
            {"id_col": ids, "time_col": time.name, "target_col": target, "exog": exog},
        )

    def melted(self, ids: list[str], exog: list[str], like: Columns | None) -> Table:
        """A row for each series and a column for each date, as a long table."""
        if exog:
            raise self.refusal("A table with dates in its header has no room for regressors.")
        if not like and self.options.id is None:
            ids = self.take(self.free, "--id")
        header = pd.Series(
            self.across, [self.cells.index[0] - 1] * len(self.across), TEXT, "header"
        )
        dates = read_dates(header, self.options)
        values = read_numbers(self.cells[self.across], self.options.decimal, self.usual_decimal)
        log.info(f"Read {len(values):,} series, with their dates in the header.")
        time, value = (
            (like.time, like.targets[0]) if like else (unused("date", ids), unused("value", ids))
        )
        frame = pd.DataFrame(
            {
                new: read_ids(self.cells[name]).array.repeat(len(dates))
                for name, new in zip(ids, like.ids if like else ids, strict=True)
            }
        )
        frame[time], frame[value] = np.tile(dates, len(values)), values.to_numpy().ravel()
        roles = {"target_col": value}
        return Table(
            frame, roles if like else roles | {"id_col": ids, "time_col": time, "exog": []}
        )
