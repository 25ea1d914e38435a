"""Dates, as people write them. A spelling that can be read in two ways is refused."""

import contextlib
import datetime
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from arimajax._calendar.clock import DAY, ISO, SECOND, Clock, Integers, as_stamps
from arimajax.frames._source import BadCells, Source, key, most, say

YEAR = re.compile(r"(1[89]|2[01])\d\d")
DATED_NUMBER = re.compile(rf"{YEAR.pattern}(\d\d){{0,2}}")  # As 2024, 202401 or 20240131.
CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
_TIME = re.compile(rf"[t ,]+{CLOCK} ?(?P<zone>z|utc|gmt|[+-][\d:]{{2,5}})?$")
_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
# These turn a date into words: numbers, months of three letters, and the letters of the layouts.
_REWRITES = (
    (r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b", ""),
    (r"(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)|[-/., '_年月日]+", " "),
    (rf"\b({'|'.join(_MONTHS)})(uary|ruary|ch|il|y|ust|tember|t|ober|ember|e)\b", r"\1"),
    (r"\b(?:(q)(?:tr|uarter)|(w)(?:k|eek))\b", r"\1\2"),
    (rf"^(?={YEAR.pattern})(\d{{4}})(\d\d)(\d\d)?$", r"\2 \3 \4"),
)
# Z is a year of two digits, B the name of a month, and J the day of the year.
_FIELDS = {"Y": r"\d{4}", "Z": r"\d\d", "B": "|".join(_MONTHS), "Q": "[1-4]", "J": r"\d{1,3}"}
_FIELDS |= dict.fromkeys("MDWU", r"\d\d?")


def _layouts(text: str) -> list[re.Pattern[str]]:
    fields = str.maketrans({name: f"(?P<{name}>{x})" for name, x in _FIELDS.items()})
    return [re.compile(layout.translate(fields)) for layout in text.split(", ")]


# These cannot be mistaken for each other, and so may share a column.
_CLEAR = _layouts(
    "Y M D, Y M, M Y, Y m M, Y B, B Y, B Z, Y q Q, q Q Y, Q q Y, Y w W, w W Y, Y w W U, Y j J, "
    "Y B D, D B Y, B D Y, D B Z, B D Z"
)
_ORDERS = {"day": "D M Y, D M Z", "month": "M D Y, M D Z", "year": "Z M D"}
_READINGS = {order: _CLEAR + _layouts(text) for order, text in _ORDERS.items()}
# What a header must say for numbers in a range to be times, and their unit and origin.
_SERIALS = (
    ("dat|^ds$|week|month", 15e3, 8e4, DAY, -25_569, "a spreadsheet's days since 1900"),
    ("dat|^ds$|time|epoch", 3e8, 5e9, SECOND, 0, "seconds since 1970"),
    ("dat|^ds$|time|epoch", 3e11, 5e12, 1000, 0, "milliseconds since 1970"),
)
_COUNTS = re.compile("^t$|step|hour|minute|second|tick|index")
_OR_STEPS = "Pass `date_format`, or `rows_as_steps` to take the rows in their order."
Moments = list[datetime.datetime]


def is_date(text: str) -> bool:
    """In any reading. A bare number is not."""
    words = _words(_split(text)[0]) if not re.fullmatch(r"\d*[.,]?\d*", text) else ""
    return any(_day(_match(words, order)) for order in _ORDERS)


def read_dates(texts: list[str], header: str, source: Source) -> tuple[Clock, Integers]:
    """The clock, and a stamp for each of these distinct cells, which are in the table's order."""
    if source.date_format:
        found = [_by_format(text, source.date_format) for text in texts]
        _refuse([not x for x in found], f"which does not fit {source.date_format}.")
        moments = list(filter(None, found))
        wall = as_stamps([moment.replace(tzinfo=None) for moment in moments])
        return _with_zone(wall, moments, np.arange(len(wall)))
    if all(len(text) > len("2024-01") and ISO.fullmatch(text) for text in texts):
        with contextlib.suppress(ValueError):
            return Clock("datetime"), as_stamps(texts)
    if most(re.fullmatch(r"-?\d+(\.0)?|\d{5,}\.\d+", text) for text in texts[:1000]):
        _refuse([not re.fullmatch(r"-?\d{1,18}(\.\d+)?", x) for x in texts], "which is no date.")
        numbers = np.array(texts, float if any("." in text for text in texts) else np.int64)
        return read_numbers_as_times(numbers, header, source)
    return _from_text(texts, header, source)


def _refuse(wrong: Sequence[bool] | Integers, problem: str, advice: str = _OR_STEPS) -> None:
    if np.any(wrong):
        raise BadCells(wrong, problem, advice)


def _by_format(text: str, layout: str) -> datetime.datetime | None:
    """Beside Python's codes there is %q for a quarter, and a week needs no weekday."""
    if not re.search("%[YyGcx]", layout):
        raise ValueError("`date_format` has no year. Pass `rows_as_steps` in its place.")
    if re.search("%[VUW]", layout) and not re.search("%[uwaA]", layout):
        text, layout = f"{text} 1", f"{layout.replace('%Y', '%G') if '%V' in layout else layout} %u"
    with contextlib.suppress(ValueError, re.error):
        moment = datetime.datetime.strptime(text, layout.replace("%q", "%m"))
        return moment.replace(month=3 * moment.month - 2) if "%q" in layout else moment
    return None


def read_numbers_as_times(numbers: Integers, header: str, source: Source) -> tuple[Clock, Integers]:
    """Counts, unless all are written as 20240131 or 202401, or a file's header says otherwise."""
    if re.search("quart|qtr", key(header)) and len(numbers) and np.all(abs(numbers - 2e4) < 2e3):
        return _from_text([f"{x // 10:.0f} q{x % 10:.0f}" for x in numbers], header, source)
    for words, low, high, unit, origin, what in _SERIALS if source.is_file else ():
        if re.search(words, key(header)) and low <= numbers.min() and numbers.max() <= high:
            say(f"Took the numbers in {header!r} as {what}.")
            seconds = np.round(numbers * (unit / SECOND), 3 * (unit < SECOND))
            return Clock("datetime"), np.round(seconds * SECOND).astype(np.int64) + origin * DAY
    if np.any(odd := ~(np.abs(numbers) < 2**62) | (numbers != np.round(numbers))):
        _refuse(odd, f"but time needs dates or whole numbers; got {numbers[odd][0]}.")
    whole, counted = numbers.astype(np.int64), _COUNTS.search(key(header)) or not len(numbers)
    if not counted and any(np.all(abs(whole // scale - 2000) < 200) for scale in (100, 10_000)):
        try:
            return _from_text(list(map(str, whole)), header, source)
        except BadCells as bad:
            # A count would not skip from the start of one hundred to the next.
            if np.ptp(whole // 100) and np.all(whole % 100 <= 53):
                _refuse(bad.wrong, "which is neither a count nor clearly a date.", bad.advice)
    elif source.is_file and not counted and "dat" in key(header):
        _refuse(whole >= 10_000, "which may be a date in any order.")
    return Clock("integer"), whole


def _from_text(texts: list[str], header: str, source: Source) -> tuple[Clock, Integers]:
    (places, codes), (clocks, clock) = map(_distinct, zip(*map(_split, texts), strict=True))
    words = list(map(_words, places))
    # 21-01-05 may start with its year, but nobody writes 21/01/05 so.
    orders = list(_ORDERS)[: 2 + all(re.fullmatch(r"\d\d-\d\d-\d\d", date) for date in places)]
    try:
        if all(re.fullmatch(r"\d{4} \d\d?|\d\d? \d{4}", x) for x in words):
            numbers, years = np.sort(np.array([x.split() for x in words], int)).T
            if len(words) > 1 and np.all((years + 1) % 100 == numbers):  # As in 2023/24.
                return Clock("integer"), years[codes]
            words = _numbered(years, numbers, key(header))
        days = _days(words, source.orders or orders)
    except BadCells as bad:
        raise BadCells(np.asarray(bad.wrong)[codes], bad.problem, bad.advice) from None
    times = list(map(_time_of_day, clocks))
    _refuse(np.array([not x for x in times])[clock], "which is not a time of day.")
    moments = list(filter(None, times))
    wall = as_stamps(days)[codes] + as_stamps([x.replace(tzinfo=None) for x in moments])[clock]
    return _with_zone(wall, moments, clock)


def _distinct(texts: Sequence[str]) -> tuple[list[str], Integers]:
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    return list(places), np.array([places[text] for text in texts])


def _numbered(years: Integers, numbers: Integers, header: str) -> list[str]:
    """The number after a year is a month, unless the header or the numbers say otherwise."""
    few = numbers.max() <= 4
    letter = "w " if "week" in header else "q " if few and re.search("quart|qtr", header) else ""
    silent = header and not letter and "month" not in header
    if silent and few and np.ptp(years) and {1, 2} <= set(numbers):
        advice = "Pass `date_format` with %q or %m, as in %Y-%q."
        _refuse(numbers > 0, "which may be a quarter or a month.", advice)
    return [f"{year:04} {letter}{number}" for year, number in zip(years, numbers, strict=True)]


def _days(words: list[str], orders: Sequence[str]) -> Moments:
    matches = [[_match(x, order) for x in words] for order in orders]
    readings = [list(map(_day, fields)) for fields in matches]
    best = min(range(len(orders)), key=lambda index: readings[index].count(None))
    # Statistics offices put years, quarters and months into one column.
    spans = [("Q" in x, "W" in x or "J" in x or "D" in x) if x else None for x in matches[best]]
    usual = max(set(spans), key=spans.count)
    unlike = [not day or span != usual for day, span in zip(readings[best], spans, strict=True)]
    _refuse(unlike, "which is not a date like the others.")
    days, *others = (list(filter(None, x)) for x in readings if None not in x)
    for other in others:
        differ = as_stamps(days) != as_stamps(other)
        one, two = (f"{x[differ.argmax()]:%d %B %Y}".lstrip("0") for x in (days, other))
        advice = "Pass `day_first`, `month_first` or `date_format`."
        _refuse(differ, f"which may be {one} or {two}.", advice)
    if all(x.keys() == {"B", "Z"} and int(x["Z"]) <= 31 for x in matches[best]):
        steps = np.abs(np.diff([12 * day.year + day.month for day in days]))
        doubt = not most((steps > 0) & (steps <= 6)) or all(x["Z"] == "01" for x in matches[best])
        advice = "If it has none, pass `rows_as_steps`. If it has, pass `date_format`."
        _refuse([doubt] * len(days), "which may lack its year.", advice)
    return days


def _split(text: str) -> tuple[str, str]:
    """The date, and any time of day."""
    text = unicodedata.normalize("NFKC", text[:100]).lower().strip()
    found = _TIME.search(text)
    return (text[: found.start()], found[0]) if found else (text, "t0:00")


def _words(date: str) -> str:
    for pattern, replacement in _REWRITES:
        date = re.sub(pattern, replacement, date)
    return " ".join(date.split())


def _match(words: str, order: str) -> dict[str, str]:
    matches = (layout.fullmatch(words) for layout in _READINGS[order])
    return next((match.groupdict() for match in matches if match), {})


def _day(fields: dict[str, str]) -> datetime.datetime | None:
    n = {name: _MONTHS.index(x) + 1 if name == "B" else int(x) for name, x in fields.items()}
    # Data are from the past, and plans not from far ahead.
    latest = datetime.date.today().year + 10
    year = latest - (latest - n["Z"]) % 100 if "Z" in n else n.get("Y", 0)
    with contextlib.suppress(ValueError, OverflowError):
        if "W" in n:
            return datetime.datetime.fromisocalendar(year, n["W"], n.get("U", 1))
        day = datetime.datetime(year, n.get("M", n.get("B", 3 * n.get("Q", 1) - 2)), n.get("D", 1))
        day += datetime.timedelta(n.get("J", 1) - 1)
        return day if day.year == year else None
    return None


def _time_of_day(text: str) -> datetime.datetime | None:
    """On the first day of 1970."""
    parts = next(_TIME.finditer(text)).groupdict("")
    hour, minute, second = (float(parts[name] or 0) for name in ("hour", "minute", "second"))
    hour = hour % 12 + 12 * (parts["half"] == "pm") if parts["half"] else hour
    with contextlib.suppress(ValueError):
        day = datetime.datetime.fromisoformat("19700101T00" + re.sub("[a-z]+", "Z", parts["zone"]))
        if hour <= 24 and minute < 60 and second < 60:
            return day + datetime.timedelta(hours=hour, minutes=minute, seconds=second)
    return None


def _with_zone(wall: Integers, moments: Moments, index: Integers) -> tuple[Clock, Integers]:
    """`index` gives the moment whose time zone each wall time is in."""
    if len(zones := {moment.tzinfo for moment in moments}) > 1:
        _refuse(np.array([not x.tzinfo for x in moments])[index], "without the zone of the others.")
    if None in zones or (len(zones) > 1 and not np.ptp(wall % DAY)):  # Days, across a clock change.
        return Clock("datetime"), wall
    offsets = np.array([x.utcoffset() for x in moments], "m8[us]").astype(np.int64)[index]
    return Clock("datetime", zone="UTC" if len(zones) > 1 else str(zones.pop())), wall - offsets
