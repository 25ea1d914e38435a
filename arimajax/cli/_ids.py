"""Find the columns that tell a file's series apart."""

import itertools
import re

import numpy as np
import pandas as pd

from arimajax.frames._clock import Integers

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|sku|code|store|shop|item))$|[a-z]I[dD]$")
# The columns of each kind that are tried, and how many of them may make up an id.
_TRIED, _MOST = 12, 4


def find_ids(
    cells: pd.DataFrame, words: list[str], numbers: list[str], time: pd.Series
) -> list[str] | None:
    """The fewest columns under which no date repeats, or None if that leaves a doubt."""
    named = [name for name in (*words, *numbers) if _ID_NAME.search(name)]
    words = [name for name in cells if name in words or name in named]
    codes = {name: cells[name].factorize(use_na_sentinel=False)[0] for name in words[:_TRIED]}
    dates = time.factorize()[0]
    fullest = np.bincount(dates).max()
    if fullest == 1:
        return _without_repeats({x: codes[x] for x in codes if cells[x].notna().all()}, named)
    found = _separating(codes, dates, max(fullest, len(dates) // 2))
    if not found:
        # Numbers are ids only if nearly every series that they make has every date.
        codes |= {x: cells[x].factorize(use_na_sentinel=False)[0] for x in numbers[:_TRIED]}
        found = _separating(codes, dates, 1.5 * fullest)
    if not found and (words or not numbers):
        return words  # A date is repeated, and `frames` will say which.
    return found[0] if len(found) == 1 else None


def _without_repeats(codes: dict[str, Integers], named: list[str]) -> list[str] | None:
    """One series keeps its id. Text that changes in long runs may be the ids of several."""
    for name, x in codes.items():
        if x.max() and name in named:
            return [name]
        if 0 < np.count_nonzero(np.diff(x)) == x.max() < len(x) // 2:
            return None
    constant = [name for name, x in codes.items() if not x.max()]
    return ([name for name in constant if name in named] or constant)[:1]


def _separating(codes: dict[str, Integers], dates: Integers, most: float) -> list[list[str]]:
    """The smallest sets of columns that keep dates from repeating, one for each way to do so."""
    counts = {name: count for name, x in codes.items() if 1 < (count := int(x.max()) + 1) <= most}
    needed = np.bincount(dates).max()
    for size in range(1, _MOST + 1):
        found: dict[bytes, list[str]] = {}
        for names in itertools.combinations(counts, size):
            if np.prod([float(counts[name]) for name in names]) < needed:
                continue
            series = codes[names[0]]
            for name in names[1:]:
                series = pd.factorize(series * counts[name] + codes[name])[0]
            if needed <= series.max() + 1 <= most:
                cells = np.sort(series * (dates.max() + 1) + dates)
                if np.all(cells[1:] != cells[:-1]):
                    found.setdefault(series.tobytes(), list(names))
        if found:
            return list(found.values())
    return []
