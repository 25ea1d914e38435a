"""Read the rows of a table whose columns have their roles."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from arimajax._calendar.clock import COUNTED, DAY, HOUR, Clock, Integers, as_stamps
from arimajax.frames._categories import indicators
from arimajax.frames._columns import Columns
from arimajax.frames._dates import is_date, read_dates, read_numbers_as_times
from arimajax.frames._numbering import factorize, number_series, rank, sort_rows, take
from arimajax.frames._rows import Frame, Rows
from arimajax.frames._source import BadCells, Source, as_text, key, say
from arimajax.frames._typed_times import read_typed

_BACKWARDS = "The newest rows come first. To take them in that order, pass `time_col` ''."
# How a number joins the larger parts of its date, by the name of its column.
_JOINS = {"quarter": " q{}", "qtr": " q{}", "week": " w{}", "doy": " j{}", "dayofyear": " j{}"}
_JOINS |= dict.fromkeys(("hour", "hr"), " {}:00") | dict.fromkeys(("minute", "min"), ":{:0>2}")


def read_rows(
    source: Source, columns: Columns, steps: bool = False, *, repeated: bool = False
) -> Rows:
    """Without targets, the values are all missing. With `steps`, any time column will do.

    A series may have a date twice only if that is allowed to be `repeated`.
    """
    size, width = len(source.frame), len(columns.targets)
    series, keys = number_series(_read_ids(source, columns.ids), size)
    count = len(keys) if columns.ids else min(size, 1)
    text = dict(columns.categories)
    numeric = [name for name in columns.exog if name not in text]
    numbers = source.numbers([*columns.targets, *numeric], one_scale=columns.across)
    regressors = {name: [x] for name, x in zip(numeric, numbers[width:], strict=True)}
    regressors |= {name: indicators(source, name, x, bool(width)) for name, x in text.items()}
    values = numbers[:width] or [np.full(size, np.nan)]
    y = np.concatenate(values) if len(values) > 1 else values[0]
    exog = np.column_stack(
        [np.empty((size, 0)), *(x for name in columns.exog for x in regressors[name])]
    )
    exog = np.tile(exog, (len(values), 1)) if len(values) > 1 else exog

    own = np.tile(series, width) if columns.across else series
    counted = not (columns.parts or columns.across)
    try:
        times = _count(own) if counted else _in_zone(source, *_read_times(source, columns), own)
    except BadCells as bad:
        if not steps or (columns.parts and _runs_backwards(source, columns.parts[0])):
            bad.advice = _BACKWARDS if steps else bad.advice
            if not columns.across:
                raise source.refusal(columns.parts[0], bad) from None
            name = columns.targets[int(np.argmax(bad.wrong)) // size]
            raise source.question(f"The header has {name!r}, {bad.problem} {bad.advice}") from None
        say("The table has no clear dates, so its rows are taken in their order.")
        clock, dates, date = _count(series.repeat(width if columns.across else 1))
        times = clock, dates, date.reshape(size, -1).T.ravel()
    clock, dates, date = times
    if columns.label is not None:
        own = (series * width + np.arange(width, dtype=np.int32)[:, None]).ravel()
        date, keys = np.tile(date, width), _with_labels(keys, count, columns, source.frame)
        count *= width

    order, starts, date, repeats = sort_rows(own, date, count, len(dates))
    rows = Rows(keys, starts, clock, dates, date, take(y, order), take(exog, order))
    if repeated or not len(repeats):
        return rows
    if steps and not columns.across and (source.is_file or columns.ids or not columns.ignored):
        say(f"{len(repeats):,} time(s) are repeated, so rows are taken in their order.")
        return read_rows(source, columns._replace(parts=()))
    hourly = source.is_file and bool(np.ptp(dates % DAY)) and clock == Clock("datetime")
    raise ValueError(
        f"There is more than one row for {rows.describe(repeats[0])} ({len(repeats):,} repeat(s) "
        "in all). Add such rows up or drop them, or pass `rows_as_steps` to keep them all. If "
        f"another column tells series apart, add it to `id_col`."
        + " Across a clock change, pass `time_zone`."
        * hourly
    )


def _read_ids(source: Source, names: Sequence[str]) -> Frame:
    """A part of an id may be empty, but not the whole."""
    if names and all(source.frame[name].null_count() for name in names):
        blank = np.all([source.frame[name].is_null().to_numpy() for name in names], axis=0)
        if blank.any():
            raise source.refusal(names[0], BadCells(blank, "but every row needs its id."))
    return nw.from_dict({x: source.ids(x) for x in names}) if names else source.frame.select()


def _count(series: Integers) -> tuple[Clock, Integers, Integers]:
    """Each row's place in its series, in place of a time."""
    order, place = np.argsort(series, kind="stable"), np.empty(len(series), np.int32)
    place[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order])
    return COUNTED, np.arange(1, place.max(initial=-1) + 2), place


def _runs_backwards(source: Source, name: str) -> bool:
    """Whether the cells that are clearly dates put the newest first."""
    try:
        cells = list(dict.fromkeys(filter(is_date, source.sample(name))))
        return bool(np.sign(np.diff(read_dates(cells, name, source)[1])).sum() < 0)
    except BadCells:
        return False


def _read_times(source: Source, columns: Columns) -> tuple[Clock, Integers, Integers]:
    """The clock, the distinct stamps, and each row's place among them."""
    parts = [source.frame[name] for name in columns.parts]
    for part in parts:
        if part.null_count():
            raise BadCells(part.is_null().to_numpy(), "but every row needs its date.", "Mend it.")
    plain = len(parts) == 1 and not columns.across
    if plain and (typed := read_typed(parts[0])):
        return typed[0], *rank(typed[1])
    codes, examples = factorize(parts) if parts else (np.zeros(len(source.frame), int), [0])
    order = np.argsort(examples)  # The table's own order can tell a day from a year.
    parts, codes = [x[np.sort(examples)] for x in parts], take(np.argsort(order), codes)
    if columns.across:
        codes = (len(order) * np.arange(len(columns.targets))[:, None] + codes).ravel()
    header = parts[0].name if plain else ""
    try:
        if plain and parts[0].dtype.is_numeric() and not source.date_format:
            clock, stamps = read_numbers_as_times(parts[0].to_numpy(), header, source)
        else:
            clock, stamps = read_dates(_texts(parts, columns), header, source)
    except BadCells as bad:
        raise BadCells(np.asarray(bad.wrong)[codes], bad.problem, bad.advice) from None
    if plain and len(order) and type(parts[0].item(0)) is datetime.date:
        clock = Clock("date")
    if len(parts) + columns.across > 1 and clock == Clock("datetime") and len(codes):
        grid = codes.reshape(-1, len(source.frame))
        stamps = _in_calendar_years(stamps, [grid.ravel(), grid.T.ravel()], source.fiscal_year)
    dates, places = rank(stamps)
    return clock, dates, take(places, codes)


def _texts(parts: list[nw.Series[Any]], columns: Columns) -> list[str]:
    """Each date, put together from its columns and any header."""
    texts = list(map(as_text, parts[0].to_list())) if parts else [""]
    if len(parts) == 1 and not columns.across:
        return texts
    for place, part in enumerate(parts):
        if key(part.name) in ("year", "fy"):  # As in 2023/24.
            part = part.cast(nw.String).str.slice(0, 4)
        # A number after a whole date is an hour, and a day after a bare year is that of the year.
        name = "hour" if place and re.fullmatch(r"(\W*\w+\b){3}", texts[0]) else key(part.name)
        join = _JOINS.get("doy" if name == "day" and texts[0][1:].isdecimal() else name, " {}")
        # A minute takes the place of the zeros after its hour, and an hour that of midnight.
        zeros = re.compile(":00$" if join[0] == ":" else "[T ]00:00(:00)?$")
        texts = [
            zeros.sub("", text) * bool(place) + (join if cell.isdecimal() else " {}").format(cell)
            for text, cell in zip(texts, map(as_text, part.to_list()), strict=True)
        ]
    names = columns.targets if columns.across else [""]
    return [f"{text} {name}".strip() for name in names for text in texts]


def _in_calendar_years(stamps: Integers, orders: list[Integers], fiscal: str | None) -> Integers:
    """In a fiscal year January follows December, and the year changes between other months."""
    months = stamps.astype("M8[us]").astype("M8[M]")
    for order in orders:
        year, month = np.divmod(months.astype(np.int64)[order], 12)
        turns, step = np.diff(year) != 0, np.abs(np.diff(month))
        firsts = np.maximum(month[1:], month[:-1])[turns & (step == 1)]
        one_year = not turns.any() and len(set(month)) == len(month) and month[0] % 11 != 0
        if np.any(~turns & (step == 11)) and (one_year or 0 < turns.sum() <= 2 * len(firsts)):
            if fiscal is None:
                raise ValueError(
                    "January follows December within a year, so the years are fiscal ones. Pass "
                    "`fiscal_year` starts if each starts in the year that names it, or else ends."
                )
            early = months.astype(np.int64) % 12 < (month[0] if one_year else np.median(firsts))
            shift = (12 * (early - (fiscal == "ends") * 1)).astype("m8[M]")
            return stamps + as_stamps(months + shift) - as_stamps(months)
    return stamps


def _in_zone(
    source: Source, clock: Clock, dates: Integers, date: Integers, series: Integers
) -> tuple[Clock, Integers, Integers]:
    """Where the clocks go back, the order of a series' two rows tells which hour is which."""
    if source.time_zone is None:
        return clock, dates, date
    if clock.kind == "integer":
        raise ValueError("Time is counted in whole numbers, so leave `time_zone` out.")
    local = Clock("datetime", zone=source.time_zone)
    if clock.zone is not None:
        return local, dates, date
    stamps = local.from_wall(dates)
    if np.any(skipped := local.to_wall(stamps) != dates):
        raise BadCells(skipped[date], f"which the clocks of {source.time_zone} skip.")
    twice = np.flatnonzero((local.to_wall(stamps + HOUR) == dates)[date])
    twice, stamps = twice if date[0] <= date[-1] else twice[::-1], stamps[date]
    firsts = np.unique(series[twice] * np.int64(len(dates)) + date[twice], return_index=True)[1]
    stamps[np.delete(twice, firsts)] += HOUR
    return local, *rank(stamps)


def _with_labels(keys: Frame, count: int, columns: Columns, table: Frame) -> Frame:
    names = nw.new_series(str(columns.label), list(columns.targets), backend=table.implementation)
    label: nw.Series[Any] = nw.maybe_reset_index(names[np.tile(np.arange(len(names)), count)])
    if not columns.ids:
        return label.to_frame()
    return nw.maybe_reset_index(keys[np.repeat(np.arange(count), len(names))]).with_columns(label)
