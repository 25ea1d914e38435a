"""Find where a file keeps its dates: in one column, in several, or in its header."""

import contextlib
import re
from argparse import Namespace

import numpy as np
import pandas as pd

from arimajax.cli._cells import TEXT, TIME_NAMES, cell_error, holds_numbers, is_text, key, sample
from arimajax.cli._dates import CLOCK, MONTH, YEAR_FIRST, holds_dates, read_dates, time_of_day
from arimajax.frames._columns import unused

# The ways to spread a date over columns, the finest first.
_PARTS = ("year", "month", "day"), ("year", "week"), ("year", "month"), ("year", "quarter")


def find_time(table: pd.DataFrame, names: list[str], usual: str) -> list[list[str]]:
    """The possible readings among these columns. Each is a list of parts, the largest first."""
    by_key = {key(name): name for name in names}
    found = [by_key[key(usual)]] if key(usual) in by_key else []
    found = found or [x for x in names if not holds_numbers(table[x]) and holds_dates(table[x])]
    for parts in _PARTS:
        if not found and by_key.keys() >= set(parts):
            return [[*map(by_key.__getitem__, parts), *_clocks(table, names)]]
    found = found or [name for name in names if key(name) in TIME_NAMES or "date" in key(name)]
    found = found or [name for name in names if _is_numbered_by_year(table[name])]
    return [[name, *_clocks(table, [x for x in names if x != name])] for name in found]


def _clocks(table: pd.DataFrame, names: list[str]) -> list[str]:
    """A column with the time of day."""
    return [
        name
        for name in names
        if key(name) == "hour"
        or (
            is_text(table[name])
            and len(some := sample(table[name], 20))
            and some.str.lower().str.fullmatch(CLOCK).all()
        )
    ][:1]


def _is_numbered_by_year(cells: pd.Series) -> bool:
    """As 2024, 202401 or 20240131, with hardly a year left out."""
    some = sample(cells).astype(TEXT)
    if not len(some) or not some.str.fullmatch(YEAR_FIRST).all():
        return False
    years = some.str[:4].astype(int)
    return bool(years.nunique() > 0.8 * np.ptp(years))


def dates_in_header(names: list[str]) -> list[str]:
    """Those of the names that are dates, if they are most of them."""
    cells = pd.Series(names, dtype=TEXT)
    dated = cells[cells.str.contains(r"\d\d")]
    most = 2 * len(dated) >= len(names) > 0
    return list(dated) if most and (holds_dates(dated) or _is_numbered_by_year(dated)) else []


def months_as_rows(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each year and a column for each month becomes a row for each month."""
    months = [name for name in table if re.fullmatch(MONTH, key(name))]
    if len(months) != 12 or "year" not in map(key, table):
        return table
    others = [name for name in table if name not in months and key(name) != "total"]
    long = table.melt(
        others, months, unused("month", others), unused("value", list(table)), ignore_index=False
    )
    long = long.sort_index(kind="stable").astype({long.columns[-2]: TEXT})
    # Empty cells after the last value are months to come.
    return long.iloc[: len(long) - long.iloc[::-1, -1].notna().argmax()]


def read_time(table: pd.DataFrame, parts: list[str], options: Namespace) -> pd.Series:
    """A column that is put together from a year and more is named "date"."""
    clock = _clocks(table, parts[1:])
    first, *rest = (name for name in parts if name not in clock)
    cells = table[first]
    for name in rest:
        part = table[name].astype(TEXT)
        if key(name) in ("quarter", "week"):
            part = key(name)[0] + part.str.lower().str.removeprefix(key(name)[0])
        cells = (cells.astype(TEXT) + " " + part).rename("date")
    times = read_dates(cells, options)
    for name in clock:
        text = table[name].astype(TEXT).str.lower().str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
        if (wrong := ~text.str.fullmatch(CLOCK).fillna(False)).any():
            raise cell_error(table[name], wrong, "which is not a time of day.")
        if times.dtype.kind != "M":
            with contextlib.suppress(ValueError):
                times = pd.to_datetime(times.astype(TEXT), format="%Y%m%d")
        if times.dtype.kind != "M":
            raise ValueError(
                f"The column {first!r} has no dates for the times in {name!r}. Pass --time."
            )
        if (times == times.dt.normalize()).all():  # Otherwise the column only repeats the hour.
            times = (times + time_of_day(text, text.str.extract(CLOCK))).rename(times.name)
    return times
