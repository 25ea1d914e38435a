"""Find where a file keeps its dates: in one column, in several, or in its header."""

import contextlib
from argparse import Namespace

import numpy as np
import pandas as pd

from arimajax.cli._cells import TEXT, TIME_NAMES, cell_error, holds_numbers, is_text, key, sample
from arimajax.cli._dates import CLOCK, YEAR_FIRST, holds_dates, read_dates, time_of_day

_PARTS = "year", "quarter", "month", "day"


def find_time(table: pd.DataFrame, names: list[str], usual: str) -> list[list[str]]:
    """The possible readings among these columns. Each is a list of parts, the largest first."""
    by_key = {key(name): name for name in names}
    found = [by_key[key(usual)]] if key(usual) in by_key else []
    found = found or [x for x in names if not holds_numbers(table[x]) and holds_dates(table[x])]
    parts = [by_key[part] for part in _PARTS if part in by_key]
    if not found and "year" in by_key and by_key.keys() & {"quarter", "month"}:
        parts = [x for x in parts if key(x) != "quarter" or "month" not in by_key]
        return [parts + _clocks(table, names)]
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


def read_time(table: pd.DataFrame, parts: list[str], options: Namespace) -> pd.Series:
    """A column that is put together from a year and more is named "date"."""
    clock = _clocks(table, parts[1:])
    first, *rest = (name for name in parts if name not in clock)
    cells = table[first]
    for name in rest:
        part = table[name].astype(TEXT)
        part = "q" + part.str.lower().str.removeprefix("q") if key(name) == "quarter" else part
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
