"""Find the columns that tell a file's series apart."""

import itertools
import re

import numpy as np

from arimajax._calendar.clock import Integers
from arimajax.frames._numbering import factorize, number_rows
from arimajax.frames._source import Source, most

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|sku|code|store|shop|item))$|[a-z]I[dD]$")
_PERIOD = re.compile(r"(?i)(mon|tue|wed|thu|fri|sat|sun)(\w*day)?|h[12]|winter|spring|summer")
# The columns of each kind that are tried, and how many of them may make up an id.
_TRIED, _MOST = 12, 4
Names = list[str]


def find_ids(source: Source, names: Names, time: Names, has_values: bool) -> Names | None:
    """The fewest columns under which no time repeats, or None if that leaves a doubt."""
    numbers = [name for name in names if source.kinds[name] == "numbers"]
    numbers = numbers if has_values or numbers[1:] else []
    texts = [name for name in names if source.kinds[name] in ("text", "doubtful")]
    named = [name for name in (*texts, *numbers) if _ID_NAME.search(name)]
    words = [name for name in names if name in texts or name in named]
    if not time:
        return None if words else []
    codes = {name: factorize([source.ids(name)])[0] for name in words[:_TRIED]}
    dates = factorize(list(map(source.ids, time)))[0].astype(np.int64)
    fullest = int(np.bincount(dates).max())
    if fullest == 1:
        whole = {name: x for name, x in codes.items() if not source.frame[name].null_count()}
        return _without_repeats(whole, named, source.frame.columns[-1])
    found = _separating(codes, dates, max(fullest, len(dates) // 2))
    if not found:
        # Numbers are ids only if nearly every series that they make has every date.
        codes |= {name: factorize([source.ids(name)])[0] for name in numbers[:_TRIED]}
        found = _separating(codes, dates, 1.5 * fullest)
    if not found and (not numbers or any(name in named for name in words)):
        return [name for name in words if name in named] or words  # A date is repeated.
    if len(found) != 1 or any(_may_be_time(source, x, time) for x in set(found[0]) - set(named)):
        return None
    return words if all(source.frame[name].null_count() for name in found[0]) else found[0]


def _may_be_time(source: Source, name: str, time: Names) -> bool:
    """Weekdays, seasons, and numbers that run on from 1 or divide a year may be part of a date."""
    if source.kinds[name] != "numbers":
        return most(map(_PERIOD.fullmatch, source.sample(name)))
    values = np.unique(source.numbers([name])[0])
    run = len(values) > 3 and values[0] <= 1 and np.all(np.diff(values) == values[1] - values[0])
    return bool(run or source.kinds[time[-1]] == "numbers")


def _without_repeats(codes: dict[str, Integers], named: Names, last: str) -> Names | None:
    """One series keeps its id. Text that changes in long runs may be the ids of several."""
    for name, x in codes.items():
        if x.max() and name in named:
            return [name]
        if 0 < np.count_nonzero(np.diff(x)) == x.max() < len(x) // 2:
            return None
    constant = [name for name, x in codes.items() if not x.max()]
    # One in the last column is more likely a remark.
    return ([x for x in constant if x in named] or [x for x in constant if x != last])[:1]


def _separating(codes: dict[str, Integers], dates: Integers, limit: float) -> list[Names]:
    """The smallest sets of columns that keep dates from repeating, one for each way to do so."""
    counts = {name: count for name, x in codes.items() if 1 < (count := int(x.max()) + 1) <= limit}
    needed = np.bincount(dates).max()
    for size in range(1, _MOST + 1):
        found: dict[bytes, Names] = {}
        for names in itertools.combinations(counts, size):
            if np.prod([float(counts[name]) for name in names]) < needed:
                continue
            series, examples = number_rows([codes[name] for name in names])
            cells = np.sort(series * (dates.max() + 1) + dates)
            if len(examples) <= limit and np.all(cells[1:] != cells[:-1]):
                found.setdefault(examples[series].tobytes(), list(names))
        if found:
            return list(found.values())
    return []
