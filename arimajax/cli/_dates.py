"""Dates, as people write them. A spelling that can be read in two ways is refused."""

import datetime
import logging
from argparse import Namespace
from collections.abc import Sequence

import numpy as np
import pandas as pd

from arimajax.cli._cells import TEXT, TIME_NAMES, cell_error, is_text, key, sample
from arimajax.frames._clock import find_zone

# Layouts are for `_words`. Those that cannot be mistaken for each other may share a column.
_CLEAR = (
    *("%Y %m %d", "%Y %m", "%m %Y", "%G w%V %u", "%Y %b %d", "%Y %b", "%b %Y"),
    *("%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%b %y"),
)
_ORDERS = {
    "day": ("%d %m %Y", "%d %m %y"),
    "month": ("%m %d %Y", "%m %d %y"),
    "year": ("%y %m %d",),
}
_PLAIN = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?"
YEAR_FIRST = r"(1[89]|20)\d\d((0[1-9]|1[0-2])([0-3]\d)?)?"
CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
_PARTS = rf"^(?P<date>.*?)(?:[t ,]+{CLOCK} ?(?P<offset>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?$"
MONTH = (
    "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    "(?:uary|ruary|ch|il|y|ust|tember|t|ober|ember|e)?"
)
_TIMES = "datetime64[us]"

log = logging.getLogger("arimajax.cli")


def holds_dates(cells: pd.Series) -> bool:
    """Whether most cells do, in any reading."""
    if not is_text(cells):
        return bool(cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype))
    some = sample(cells, 50).str.lower()
    if not len(some) or some.str.contains(r"\d").mean() <= 0.5:
        return False
    layouts = [*_CLEAR, *(layout for group in _ORDERS.values() for layout in group)]
    return bool(_parse(_words(some.str.extract(_PARTS)["date"]), layouts).notna().mean() > 0.5)


def read_dates(cells: pd.Series, options: Namespace) -> pd.Series:
    """Times, or whole numbers where the column has those."""
    if cells.isna().any():
        raise cell_error(cells, cells.isna(), "but every row needs its date.")
    if not is_text(cells) and cells.dtype.kind not in "iuf":
        return cells
    codes, distinct = cells.factorize()
    first = np.empty(len(distinct), int)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    text = cells.iloc[first].astype(TEXT)
    if options.date_format:
        times = pd.to_datetime(
            text, format=options.date_format, errors="coerce", utc="%z" in options.date_format
        )
        if times.isna().any():
            raise cell_error(text, times.isna(), f"which does not fit {options.date_format}.")
    elif text.str.fullmatch(r"-?\d{1,18}(\.0)?|\d{5}\.\d+").mean() > 0.5:
        times = _from_numbers(text)
    else:
        times = _from_text(text, options.first)
    return pd.Series(times.array[codes], cells.index, name=cells.name)


def _from_numbers(text: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(text.astype(object), errors="coerce")
    if numbers.isna().any():
        raise cell_error(text, numbers.isna(), "which is not a date.")
    name = key(text.name)
    if name not in ("t", "step") and (name in TIME_NAMES or "date" in name or "time" in name):
        for low, high, unit, origin, what in (
            (15_000, 80_000, 86_400, "1899-12-30", "a spreadsheet's days since 1900"),
            (3e8, 5e9, 1, "1970-01-01", "seconds since 1970"),
            (3e11, 5e12, 1e-3, "1970-01-01", "milliseconds since 1970"),
        ):
            if numbers.between(low, high).all():
                log.info(f"Took the numbers in {text.name!r} as {what}.")
                seconds = (numbers * unit).round(3 * (unit < 1))
                return pd.Timestamp(origin) + pd.to_timedelta(seconds, "s").dt.round("ms")
        # No count starts so high, and `frames` knows only those that start with their year.
        if numbers.min() >= 10_000 and (wrong := ~text.str.fullmatch(YEAR_FIRST)).any():
            raise cell_error(text, wrong, "which may be a date in any order. Pass --date-format.")
    return numbers


def _from_text(text: pd.Series, first: str | None) -> pd.Series:
    if text.str.fullmatch(_PLAIN).all():
        times = pd.to_datetime(text, format="ISO8601", errors="coerce")
        if times.notna().all():
            return times
    parts = text.str.normalize("NFKC").str.lower().str.extract(_PARTS)
    times = _days(text, parts["date"], first) + time_of_day(text, parts)
    if parts["offset"].isna().all():
        return times
    if parts["offset"].isna().any():
        raise cell_error(text, parts["offset"].isna(), "without the time zone that others have.")
    sign, hours, minutes = (
        parts["offset"].str.extract(r"([+-])(\d\d):?(\d\d)?").fillna("0").T.to_numpy()
    )
    offset = np.where(sign == "-", -1, 1) * (60 * hours.astype(int) + minutes.astype(int))
    if np.ptp(offset) and times.dt.time.nunique() == 1:
        return times  # Days, in a zone whose clocks change.
    zone = datetime.timezone(datetime.timedelta(minutes=0 if np.ptp(offset) else int(offset[0])))
    return (times - pd.to_timedelta(offset, "min")).dt.tz_localize("UTC").dt.tz_convert(zone)


def time_of_day(text: pd.Series, parts: pd.DataFrame) -> pd.Series:
    """From the groups of `CLOCK`."""
    hour, minute, second = (
        parts[name].fillna("0").astype(float) for name in ("hour", "minute", "second")
    )
    if (wrong := (hour > 24) | (minute > 59) | (second >= 60)).any():
        raise cell_error(text, wrong, "which is not a time of day.")
    half = parts["half"].fillna("").astype(object)
    hour = hour.where(half == "", hour % 12 + 12 * (half == "pm"))
    return pd.to_timedelta(3600 * hour + 60 * minute + second, "s").dt.round("us")


def _days(text: pd.Series, dates: pd.Series, first: str | None) -> pd.Series:
    codes, distinct = dates.fillna("").factorize()
    words = _words(pd.Series(distinct, dtype=TEXT))
    # 21-01-05 may start with its year, but nobody writes 21/01/05 so.
    orders = (
        [first] if first else list(_ORDERS)[: 2 + distinct.str.fullmatch(r"\d\d-\d\d-\d\d").all()]
    )
    clear = _parse(words, _CLEAR)
    if words.str.fullmatch(r"[a-z]{3} \d\d").all() and set(words.str[4:].astype(int)) >= set(
        range(1, 29)
    ):
        raise cell_error(
            text,
            text.notna(),
            "which may be a month and a year, or lack its year. Pass --date-format.",
        )
    readings = [
        pd.Series(
            clear.fillna(_parse(words[clear.isna()], _ORDERS[order])).array[codes], text.index
        )
        for order in orders
    ]
    valid = [reading for reading in readings if reading.notna().all()]
    if not valid:
        best = max(readings, key=pd.Series.count)
        raise cell_error(
            text,
            best.isna(),
            "which is not a date like the others. Mend it, or pass --date-format.",
        )
    for other in valid[1:]:
        if (differ := other != valid[0]).any():
            one, two = (f"{x[differ].iloc[0]:%d %B %Y}".lstrip("0") for x in (valid[0], other))
            raise cell_error(
                text,
                differ,
                f"which may be {one} or {two}. Pass --day-first, --month-first or --date-format.",
            )
    return valid[0]


def _words(dates: pd.Series) -> pd.Series:
    """Lower-case dates as numbers and three-letter months, with a space between them."""
    for pattern, replacement in (
        (r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b", ""),
        (r"(\d)(st|nd|rd|th)\b", r"\1"),
        (MONTH, r" \1 "),
        (r"[-/., '年月日]+", " "),
        (r"^ | $", ""),
        (r"^(\d{4}) ?m(\d\d?)$", r"\1 \2"),
        (r"^(\d{4}) ?w(\d\d?)$", r"\1 w\2 1"),
        (r"^q([1-4]) ?(\d{4})$", r"\2 q\1"),
        *((rf"^(\d{{4}}) ?q{quarter + 1}$", rf"\1 {3 * quarter + 1}") for quarter in range(4)),
    ):
        dates = dates.str.replace(pattern, replacement, regex=True)
    return dates


def _parse(words: pd.Series, layouts: Sequence[str]) -> pd.Series:
    days = pd.Series(pd.NaT, words.index, _TIMES)
    for layout in layouts:
        if not (rest := days.isna()).any():
            break
        found = pd.to_datetime(words[rest], format=layout, errors="coerce").astype(_TIMES)
        if "%y" in layout:  # Data are from the past, and plans not from far ahead.
            late = found.dt.year > datetime.date.today().year + 10
            found = found.mask(late, found - pd.DateOffset(years=100))
        days[rest] = found.to_numpy()
    return days


def in_zone(times: pd.Series, ids: list[pd.Series], name: str) -> pd.Series:
    """Where the clocks go back, the order of a series' two rows tells which hour is which."""
    zone = find_zone(name)
    if times.dtype.kind != "M":
        raise ValueError(f"The column {times.name!r} has no times of day for --time-zone.")
    if times.dt.tz is not None:
        return times.dt.tz_convert(zone)
    keep = "first" if times.iloc[0] <= times.iloc[-1] else "last"
    summer = ~pd.concat([*ids, times], axis=1).duplicated(keep=keep).to_numpy()
    local = times.dt.tz_localize(zone, ambiguous=summer, nonexistent="NaT")
    if local.isna().any():
        raise cell_error(times, local.isna(), f"which the clocks of {name} skip.")
    return local
