"""The type of a time column, and its values as plain integers.

A stamp is a whole number as given, or microseconds since 1970: in UTC where there is a time zone.
"""

import contextlib
import datetime
import re
import zoneinfo
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[Any]

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND

_EPOCH = datetime.datetime(1970, 1, 1)
ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?)?")


class Clock(NamedTuple):
    """What it takes to write stamps back as they came.

    Attributes:
        kind: The type of the column.
        unit: The resolution of a datetime, or the frequency of a pandas period.
        zone: The name of the time zone, if there is one.
    """

    kind: Literal["integer", "date", "datetime", "period"]
    unit: str = "us"
    zone: str | None = None

    def to_wall(self, stamps: Integers) -> Integers:
        """What the local clock shows at each stamp."""
        return stamps + self._offsets(stamps, lambda t, zone: zone.fromutc(t.replace(tzinfo=zone)))

    def from_wall(self, wall: Integers) -> Integers:
        """A time that a clock change skips is moved on, and one that it repeats is the first."""
        return wall - self._offsets(wall, lambda t, zone: t.replace(tzinfo=zone))

    def _offsets(self, times: Integers, place: Callable[[Any, datetime.tzinfo], Any]) -> Any:
        if self.zone is None:
            return 0
        zone, tick = find_zone(self.zone), datetime.timedelta(microseconds=1)
        # Clocks change on the quarter hour, so each quarter is looked up once.
        quarters, index = np.unique(times // (15 * MINUTE), return_inverse=True)
        moments = (_EPOCH + quarter * 15 * MINUTE * tick for quarter in quarters.tolist())
        return np.array([place(t, zone).utcoffset() // tick for t in moments], np.int64)[index]

    def show(self, stamp: Any) -> str:
        if self.kind == "integer":
            return str(stamp)
        text = str(self.to_wall(np.array([stamp])).astype("M8[us]")[0]).replace("T", " ")
        return text.removesuffix(".000000").removesuffix(":00").removesuffix(" 00:00")

    def read_end(self, end: Any, latest: int | None) -> int | None:
        """The last stamp that is not after `end`. A date stands for the whole of its day."""
        if end is None or (isinstance(end, str) and end == "last"):
            return None if end is None else latest
        if self.kind == "integer":
            with contextlib.suppress(ValueError):
                return int(str(end))
            raise ValueError(f"Time is in whole numbers, so `end` must be one; got {end!r}.")
        end = getattr(end, "start_time", end)
        if getattr(end, "tzinfo", None) is not None:
            if self.zone is None:
                raise ValueError("`end` has a time zone, but the table's dates have none.")
            return round(end.timestamp() * SECOND)
        if not ISO.fullmatch(text := str(end)):
            raise ValueError(f"`end` must be a date such as 2024-12-31, or 'last'; got {end!r}.")
        moment = np.datetime64(text)
        unit = np.datetime_data(moment.dtype)[0] if len(text) <= len("2024-12-31") else "us"
        moment += np.timedelta64(1, cast(Any, unit))
        return int(self.from_wall(np.array([moment], "M8[us]").astype(np.int64))[0]) - 1


# The clock of rows that are counted, since their table has no times to go by.
COUNTED = Clock("integer", "row")


def as_stamps(times: ArrayLike | Sequence[datetime.datetime]) -> Integers:
    return np.asarray(times).astype("M8[us]", copy=False).view(np.int64)


def find_zone(name: str) -> datetime.tzinfo:
    with contextlib.suppress(ValueError):
        return cast(Any, datetime.datetime.strptime(name.removeprefix("UTC"), "%z").tzinfo)
    with contextlib.suppress(ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
        return zoneinfo.ZoneInfo(name)
    raise ValueError(f"Unknown time zone {name!r}. Use one with a name like 'Europe/Paris'.")
