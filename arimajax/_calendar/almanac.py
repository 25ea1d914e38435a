"""What is known of the dates of a batch of series, for any stretch of time."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from arimajax._calendar.calendar import Calendar
from arimajax._calendar.clock import Integers
from arimajax._calendar.occasions import Event, Periods, event_terms, holiday_terms
from arimajax._calendar.seasons import Pace, seasons_of
from arimajax._calendar.terms import Term, counted_terms


class Schedule(NamedTuple):
    """The dates that some series share. The first three are as for `Calendar.stamps`."""

    origin: int  # The position of period 0.
    day: int
    time: int
    region: str  # Whose holidays they keep, if anyone's.
    events: tuple[Event, ...]


@dataclasses.dataclass(frozen=True)
class Almanac:
    """It holds no array, so a calendar takes the same room for any number of series.

    Attributes:
        seasonal: Whether seasons follow the dates, and not a count of the steps.
        events: Those of every schedule.
    """

    calendar: Calendar
    seasonal: bool
    events: tuple[Event, ...]
    schedules: tuple[Schedule, ...]

    def terms(self, schedule: int, periods: Integers, lengths: Sequence[int]) -> list[Term]:
        """For consecutive periods, in the order in which they are estimated."""
        calendar, (origin, day, time, region, own) = self.calendar, self.schedules[schedule]
        wall = calendar.clock.to_wall(calendar.stamps(origin + periods * calendar.every, day, time))
        spans = Periods.of(calendar, wall)
        if self.seasonal:
            before, after = seasons_of(calendar, wall)
            cycles = [Pace.of(calendar).steps(days) for days in (1, 7, 364, 365, 365.25)]
            others = [length for length in lengths[1:] if length not in cycles]
            after += counted_terms([lengths[0], *others], periods)[lengths[0] > 1 :]
        else:
            before, after = counted_terms(lengths, periods), []
        holidays = holiday_terms(calendar, spans, region) if region else []
        return [*before, *holidays, *event_terms(calendar, spans, self.events + own), *after]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Almanac":
        """The way back from `dataclasses.asdict` and JSON."""
        schedules = (Schedule(*x[:-1], as_events(x[-1])) for x in fields["schedules"])  # type: ignore[call-arg]
        calendar, events = Calendar.from_json(fields["calendar"]), as_events(fields["events"])
        return cls(calendar, fields["seasonal"], events, tuple(schedules))


def as_events(rows: Sequence[Sequence[Any]]) -> tuple[Event, ...]:
    return tuple(map(Event._make, rows))


class Dates(NamedTuple):
    """Where each series of a batch stands in an almanac."""

    almanac: Almanac
    schedule: Integers
    period: Integers  # That of its last column.

    @property
    def given(self) -> dict[str, Any]:
        """As a `Recipe` keeps them."""
        return {"schedule": self.schedule.astype(np.float64), "period": self.period * 1.0}
