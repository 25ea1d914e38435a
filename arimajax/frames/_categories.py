"""Regressors that hold text. Each category but the first gets a column of zeros and ones."""

from collections.abc import Iterable, Sequence

import narwhals.stable.v2 as nw
import numpy as np

from arimajax.frames._numbering import factorize
from arimajax.frames._rows import Floats
from arimajax.frames._source import WORD, Source, as_text, listed, most, say

# A regressor's name, and its categories. The first is the one that the others are compared with.
type Categories = tuple[tuple[str, tuple[str, ...]], ...]
MAX_CATEGORIES = 50
# These all mean that there is nothing on, as an empty cell does.
_NOTHING = "", "0", "no", "none", "false", "n"


def find_categories(source: Source, names: Sequence[str]) -> Categories:
    """For those of these columns that hold words, or whose type is a categorical one."""
    found = []
    for name in names:
        column = source.frame[name]
        if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == nw.Boolean:
            continue
        cells = column.drop_nulls().unique().to_list()
        words = [x for x in cells if isinstance(x, str) and _spelling(x)]
        worded = most(WORD.search(x.strip()) for x in words)
        if column.dtype in (nw.Categorical, nw.Enum) or (
            worded and not source.reads_as_numbers(name)
        ):
            found.append((name, _categories(name, cells, bool(column.null_count()))))
    return tuple(found)


def _categories(name: str, cells: Iterable[object], blank: bool) -> tuple[str, ...]:
    found = sorted({*map(_spelling, cells), *[""] * blank})
    if len(found) > MAX_CATEGORIES:
        raise ValueError(
            f"The regressor {name!r} has {len(found):,} categories, such as {listed(found, 3)}. "
            f"It may have {MAX_CATEGORIES}. Group them, or pass them as `events`."
        )
    return tuple(found if found[1:] else dict.fromkeys(["", *found]))


def _spelling(cell: object) -> str:
    text = as_text(cell).strip().casefold()
    return "" if text in _NOTHING else text


def indicators(source: Source, name: str, categories: Sequence[str], strict: bool) -> list[Floats]:
    """A category that is not among these is an error if `strict`, and otherwise unknown."""
    column = source.ids(name)
    codes, examples = factorize([column])
    cells = list(map(_spelling, column[examples].to_list()))
    if new := sorted(set(cells) - set(categories)):
        problem = f"The regressor {name!r} has {listed(new, 3)}, which the model has never seen"
        if strict:
            raise ValueError(f"{problem}. Mend it, or fit the whole table anew.")
        say(f"{problem}, so those periods get no forecast.")
    unknown = np.where(np.isin(cells, new), np.nan, 0)
    return [(np.isin(cells, [category]) + unknown)[codes] for category in categories[1:]]
