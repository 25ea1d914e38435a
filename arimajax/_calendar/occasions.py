"""Holidays and the user's own events, as terms."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from arimajax._calendar.calendar import Calendar, months_of, split
from arimajax._calendar.clock import DAY, HOUR, Integers, as_stamps
from arimajax._calendar.seasons import Pace, weekday_of
from arimajax._calendar.terms import Rules, Term

if TYPE_CHECKING:
    from holidays import HolidayBase

# The days around a holiday that may have an effect of their own. A later one takes precedence.
_AROUND = -3, 3, -2, 2, -1, 1
# The years for which holidays are looked up, and those which show whether a feast moves.
_YEARS, _USUAL_YEARS = (1900, 2200), range(2000, 2030)
MAX_OVERLAP = 16


class Event(NamedTuple):
    start: int  # In local time.
    stop: int
    name: str


class Periods(NamedTuple):
    """When each step opens and closes, in local time."""

    opens: Integers
    closes: Integers

    @classmethod
    def of(cls, calendar: Calendar, wall: Integers) -> "Periods":
        """A week begins with its date if that is a Monday, and otherwise ends with it."""
        every, days = calendar.every, split(wall)[0]
        if calendar.unit == "month":
            first = months_of(days) // every * every
            ends = (
                x.astype("M8[M]").astype("M8[us]").view(np.int64) for x in (first, first + every)
            )
            return cls(*ends)
        if calendar.unit == "day":
            first = days.astype(np.int64) - (every - 1) * (weekday_of(days[-1:]) > 0)
            return cls(first * DAY, (first + every) * DAY)
        opens = np.maximum.accumulate(wall)
        return cls(opens, opens + every)

    def codes(self, events: Sequence[Event]) -> Integers:
        """An even number for each name, and 0 for none. A later event covers an earlier one."""
        codes, numbers = np.zeros(len(self.opens), int), dict[str, int]()
        firsts = np.searchsorted(self.closes, [x.start for x in events], "right")
        stops = np.searchsorted(self.opens, [x.stop for x in events])
        for first, stop, event in zip(firsts, stops, events, strict=True):
            if first < stop:
                codes[first:stop] = numbers.setdefault(event.name, 2 * len(numbers) + 2)
        return codes


def _rules(calendar: Calendar) -> Rules:
    if calendar.unit == "step":
        return Rules(13, np.inf, event=True)
    rules = Pace.of(calendar).rules(29)
    return rules._replace(window=max(rules.window, 13), event=True)


def event_terms(calendar: Calendar, periods: Periods, events: Iterable[Event]) -> list[Term]:
    """Events that may fall in one period go to different terms, so that their effects add up."""
    span = calendar.every if calendar.unit == "step" else round(DAY / min(Pace.of(calendar).day, 1))
    reach = (0,) if span in (1, DAY) else (-1, 0, 1)
    by_name: dict[str, list[Event]] = {}
    for event in sorted(events):
        by_name.setdefault(event.name, []).append(event)
    layers: list[tuple[set[int], list[Event]]] = []
    for name, own in by_name.items():
        near = {x.start // span + offset for x in own for offset in reach}
        if (layer := next((x for x in layers if near.isdisjoint(x[0])), None)) is None:
            layers.append(layer := (set(), []))
        if len(layers) > MAX_OVERLAP:
            raise ValueError(
                f"At most {MAX_OVERLAP} kinds of event may overlap, and {name!r} is one too many. "
                "Give events of one kind the same name."
            )
        layer[0].update(x.start // span for x in own)
        layer[1].extend(own)
    return [Term("events", periods.codes(own), _rules(calendar)) for _, own in layers]


def holiday_terms(calendar: Calendar, periods: Periods, region: str) -> list[Term]:
    """What all days off share, and then what sets each holiday and the days around it apart."""
    (days, time), pace, rules = split(periods.opens), Pace.of(calendar), _rules(calendar)
    first, last = np.clip(days[[0, -1]].astype("M8[Y]").astype(int) + 1970, *_YEARS).tolist()
    public, others = _holidays(region, range(first - 1, last + 2))

    def moved(events: Iterable[Event], days: int) -> list[Event]:
        return [Event(a + days * DAY, b + days * DAY, f"{name} {days}") for a, b, name in events]

    feasts = [x for x in public if "observed" not in x.name]
    if pace.day < 1:
        months = calendar.every if calendar.unit == "month" else 0
        moving = [x for x in (*others, *feasts) if x.name in _moving(region, months)]
        if months:  # Feasts that follow each other, as at Easter, count as the first of them.
            later = {x.start + n * DAY for x in moving for n in range(1, 8)}
            moving = [x for x in moving if x.start not in later]
            moving = [y for x in moving for y in _departures(x, _moving(region, months), months)]
        before = moved(moving, -7) if pace.week == 1 else []
        return [Term("holidays", periods.codes([*before, *moving]), rules)]

    weekend = np.isin(weekday_of(days), list(find_region(region).weekend))
    day_off = (periods.codes(public) > 0) * (2 + 2 * weekend + 4 * (time // HOUR))
    named = periods.codes([*(x for n in _AROUND for x in moved(feasts, n)), *others, *public])
    hourly = max(HOUR // calendar.every, 1) if calendar.unit == "time" else 1
    return [
        Term("holidays", day_off, rules._replace(repeats=hourly)),
        Term("holidays", np.maximum(named - weekend, 0), rules),
    ]


@functools.cache
def find_region(code: str, category: str = "public", years: range = range(0)) -> "HolidayBase":
    """The holidays of a country such as "US", or of a part of one such as "DE-BY"."""
    import holidays  # noqa: PLC0415 (only tables need it)

    country, _, part = code.partition("-")
    known = holidays.list_supported_countries()
    if country not in known:
        raise ValueError(f"No country has the code {code!r}. Use one such as 'US' or 'DE-BY'.")
    parts = {name.upper(): name for name in known[country]}
    if part and part not in parts:
        raise ValueError(f"{country} has no region {part!r}, only {known[country]}.")
    return holidays.country_holidays(
        country, parts.get(part), years, language="en_US", categories=(category,)
    )


@functools.lru_cache(maxsize=256)
def _holidays(region: str, years: range) -> tuple[list[Event], list[Event]]:
    """The public holidays, and the days that are only kept by custom, such as Valentine's Day."""

    def listed(category: str) -> list[Event]:
        if category not in find_region(region).supported_categories:
            return []
        found = find_region(region, category, years)
        starts = np.array(list(found), "M8[us]").view(np.int64).tolist()
        names = (re.sub(r" \(estimated\)|, estimated|;.*", "", name) for name in found.values())
        return sorted(Event(x, x + DAY, name) for x, name in zip(starts, names, strict=True))

    return listed("public"), listed("unofficial")


@functools.cache
def _moving(region: str, months: int) -> dict[str, int | None]:
    """The feasts that do not keep to one period of so many months, or with 0 to one date.

    Each has the period of the year in which it mostly falls, if there is one. The other holidays
    are part of the season.
    """
    public, others = _holidays(region, _USUAL_YEARS)
    events = [*public, *others]
    days = split(np.array([x.start for x in events], int))[0]
    month, day = months_of(days) % 12, (days - days.astype("M8[M]")).astype(int)
    counts = defaultdict[str, Counter[int]](Counter)
    for event, period in zip(events, month // months if months else 31 * month + day, strict=True):
        counts[event.name][period] += 1
    return {
        name: next((period for period, count in own.items() if 2 * count > own.total()), None)
        for name, own in counts.items()
        if len(own) > 1
    }


def _departures(feast: Event, usual: dict[str, int | None], months: int) -> list[Event]:
    """A feast in its usual period is season. Elsewhere it is an event, and so is its absence."""
    if (period := usual[feast.name]) is None:
        return [feast]
    month = np.datetime64(feast.start, "us").astype("M8[M]").astype(int)
    shift = (period * months - month // months * months + 6) % 12 - 6
    start = as_stamps(np.array([month + shift], "M8[M]")).item()
    return [Event(start, start + DAY, f"no {feast.name}"), feast] if shift else []
