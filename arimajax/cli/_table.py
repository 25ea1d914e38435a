"""From a file to a typed table, and the role of each of its columns."""

import contextlib
import itertools
import logging
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arimajax.cli._cells import TEXT, holds_numbers, key, read_ids, read_numbers, sample
from arimajax.cli._dates import holds_dates, in_zone, read_dates
from arimajax.cli._files import read_file
from arimajax.cli._time import dates_in_header, find_time, read_time
from arimajax.frames._columns import ID, TARGET, TIME, Columns, listed, unused

_ID_NAME = r"(?i:(^|[\W_])(id|sku|code|store|shop|item))$|[a-z]I[dD]$"
_MOST_IDS = 4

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
        file.find_time(like.time if like else TIME, bool(values))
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
        file = _File(
            read_file(path, Namespace(**vars(options) | {"header_row": None, "sheet": None})),
            options,
        )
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
        self.cells, self.options, self.usual_decimal = (
            cells,
            options,
            cells.attrs.pop("decimal", None),
        )
        self.free = [name for name in cells if cells[name].notna().any()]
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

    def find_time(self, usual: str, has_values: bool) -> None:
        self.time = self.take(self.options.time, "--time")
        if self.time:
            return
        readings = find_time(self.cells, self.free, usual)
        if not any(holds_dates(self.cells[parts[0]]) for parts in readings) and not has_values:
            self.across = self.take(dates_in_header(self.free), "--time")
        if self.across:
            return
        if len(readings) != 1:
            raise self.refusal("Pass --time to say which column holds the dates.")
        self.time = self.take(readings[0], "--time")
        if holds_dates(pd.Series(self.time[:1], dtype=TEXT)):
            raise ValueError(f"The first row has the date {self.time[0]!r}. Add a header.")

    def read_time(self) -> pd.Series:
        """Rows of units and totals are taken out first, so that they count as no date."""
        dates, size = self.cells[self.time[0]], len(self.cells)
        first, stop = 0, size
        while first < min(3, size - 1) and not any(re.search(r"\d", x) for x in self._row(first)):
            first += 1
        while stop > max(first + 1, size - 10) and not re.search(
            r"^\W*\d|\d\W*$", str(dates.iloc[stop - 1])
        ):
            row = self._row(stop - 1)
            if len(row) > 1 and not any(re.match(r"(?i)(grand )?(total|sum)", x) for x in row):
                break
            stop -= 1
        for position in (*range(first), *range(stop, size)):
            number, start = dates.index[position], self._row(position)[0]
            log.info(f"Passed over row {number:,}, which has no date: {start!r}.")
        self.cells = self.cells.iloc[first:stop]
        return read_time(self.cells, self.time, self.options)

    def _row(self, position: int) -> list[str]:
        return [str(cell) for cell in self.cells.iloc[position].dropna()] or [""]

    def _numbers(self) -> list[str]:
        """The free columns of numbers, less a count of the rows."""
        return [
            name for name in self.free if holds_numbers(self.cells[name]) and name != "column 1"
        ]

    def find_ids(self, time: pd.Series, has_values: bool) -> list[str]:
        """The fewest columns under which no date repeats."""
        if self.has(ID) and self.has(ID)[0] in self.free:
            return self.take([ID], "--id")
        numbers = self._numbers()
        spare = len(numbers) > 1 or has_values
        named = [x for x in self.free if re.search(_ID_NAME, x) and (x not in numbers or spare)]
        words = [
            x
            for x in self.free
            if x in named or (x not in numbers and x != "column 1" and len(sample(self.cells[x])))
        ]
        dates = time.factorize()[0]
        fullest = np.bincount(dates).max()
        if fullest == 1:
            return self.take(self._ids_without_repeats(words, named, dates), "--id")
        codes = {name: self.cells[name].factorize(use_na_sentinel=False)[0] for name in words[:12]}
        found = _separating(codes, dates, max(fullest, len(dates) // 2))
        if not found and spare:
            # Numbers are ids only if nearly every series that they make has every date.
            codes |= {x: self.cells[x].factorize(use_na_sentinel=False)[0] for x in numbers[:12]}
            found = _separating(codes, dates, 1.5 * fullest)
        if len(found) > 1 or not (found or words or not spare):
            raise self.refusal(
                "Dates repeat. Pass --id to say which columns tell the series apart."
            )
        return self.take(found[0] if found else words, "--id")

    def _ids_without_repeats(self, words: list[str], named: list[str], dates: Any) -> list[str]:
        """One series keeps its id. Text that changes in long runs may be the ids of several."""
        runs = {
            name: int(
                (self.cells[name].factorize()[0][1:] != self.cells[name].factorize()[0][:-1]).sum()
            )
            + 1
            for name in words
            if self.cells[name].notna().all()
        }
        for name, count in runs.items():
            if count > 1 and name in named:
                return [name]
            if 1 < count == self.cells[name].nunique() <= len(dates) // 2:
                raise self.refusal(
                    f"If {name!r} tells series apart, pass it to --id. If not, pass --id ''."
                )
        constant = [name for name, count in runs.items() if count == 1]
        return ([name for name in constant if name in named] or constant)[:1]

    def find_values(self, wide: bool, ignored: Sequence[str]) -> list[str]:
        passed = set(map(key, ignored))
        numbers = [name for name in self._numbers() if key(name) not in passed]
        if not wide and len(numbers) > 1 and self.has(TARGET):
            numbers = self.has(TARGET)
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


def _separating(codes: dict[str, Any], dates: Any, most: float) -> list[list[str]]:
    """The smallest sets of columns that keep dates from repeating, one for each way to do so."""
    codes = {name: x for name, x in codes.items() if 0 < x.max() < most}
    needed = np.bincount(dates).max()
    for size in range(1, _MOST_IDS + 1):
        found: dict[bytes, list[str]] = {}
        for names in itertools.combinations(codes, size):
            if np.prod([codes[name].max() + 1.0 for name in names]) < needed:
                continue
            series = codes[names[0]]
            for name in names[1:]:
                series = pd.factorize(series * (codes[name].max() + 1) + codes[name])[0]
            if (
                needed <= series.max() + 1 <= most
                and pd.Index(series * (dates.max() + 1) + dates).is_unique
            ):
                found.setdefault(series.tobytes(), list(names))
        if found:
            return list(found.values())
    return []
