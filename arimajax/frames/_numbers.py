"""Numbers, as people write them.

Cells that differ only in their digits have the same shape, and each shape is looked at once.
"""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from babel import numbers

from arimajax._calendar.clock import Integers
from arimajax.frames._rows import Floats
from arimajax.frames._source import BadCells, listed, say

Units = Mapping[str, float]
TEXT = "string[pyarrow]"
MISSING = re.compile(r"(?i)n/?a|n\.a\.|nan|<na>|null|none|missing|\\n|[-\u2013—.…?*:]+|#\S+[!?a]")
WORTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0, "-inf": -np.inf, "-infinity": -np.inf}
WORTH |= dict.fromkeys(("inf", "+inf", "infinity"), np.inf)
# For each decimal mark, the mark between thousands, and the locales that group digits so.
_MARKS = {".": (",", ("en", "en_IN")), ",": (".", ("de",))}
_AMOUNT = re.compile(
    r"(?P<sign>[+-]?)(?P<before>[^\d.,+-]*)(?P<later>[+-]?) ?(?P<digits>[.,]?\d([\d., ']*\d)?)[.,]?"
    r"([eE][+-]?\d+)? ?(?P<after>[^\d.,()+-]{0,12}|-)"
)


class Shape(NamedTuple):
    """The decimal marks under which it is a number, its sign, and its currency or other unit."""

    marks: str = ""
    sign: int = 1
    unit: str = ""


@functools.lru_cache(maxsize=4096)
def read_shape(text: str) -> Shape:
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    found = _AMOUNT.fullmatch(re.sub(r"^\((.*)\)$", r"-\1", text)) if len(text) < 100 else None
    before = found["before"].strip() if found else ""
    symbol = any(unicodedata.category(letter) == "Sc" for letter in before)
    if not found or (before and not symbol and not numbers.is_currency(before)):
        return Shape()
    marks = "".join(mark for mark in _MARKS if _is_number(found["digits"], mark))
    negative = "-" in (found["sign"], found["later"], found["after"])
    return Shape(marks, -1 if negative else 1, before + found["after"].strip("- "))


def _is_number(digits: str, mark: str) -> bool:
    group, locales = _MARKS[mark]
    if group in digits and re.search("[ ']", digits):  # A number has one mark between thousands.
        return False
    whole, _, fraction = re.sub("[ ']", group, digits).partition(mark)
    for locale in locales if fraction.isdecimal() or not fraction else ():
        with contextlib.suppress(ArithmeticError, numbers.NumberFormatError):
            return group not in whole or numbers.parse_decimal(whole, locale, strict=True) > 0
    return False


def read_numbers(
    cells: pd.Series, width: int, decimal: str | None, usual: str | None, units: Units
) -> Floats:
    """`width` columns, each on one scale, end to end. `usual` is the mark in this kind of file."""
    cells = cells.str.normalize("NFKC") if cells.str.contains("[^ -~]").any() else cells
    nines = cells.mask(cells.str.fullmatch(r"\d+\.(\d\d?|\d{4,})").fillna(False), "9.9")
    # A leading zero is part of the shape, since 0.125 has no thousands.
    nines = nines.fillna("").str.replace(r"^(\D*)0", "\\1\x01", regex=True)
    codes, distinct = nines.str.replace("[0-8]", "9", regex=True).factorize()
    texts = [text.replace("\x01", "0") for text in distinct]
    known = np.array([units.get(text, WORTH.get(text.lower(), np.nan)) for text in texts])
    worded = ~np.isnan(known) | np.equal(texts, "")
    shapes = [Shape(".,") if x else read_shape(text) for text, x in zip(texts, worded, strict=True)]

    wrong = {mark: np.array([mark not in x.marks for x in shapes])[codes] for mark in _MARKS}
    mark = decimal or min(_MARKS, key=lambda mark: wrong[mark].sum())
    if wrong[mark].any():
        problem = f"which is not a number with {mark!r} as its decimal mark."
        raise BadCells(wrong[mark], problem, "Pass it to `missing`, or its worth to `units`.")
    cells = cells.mask(worded[codes])
    if not all(re.fullmatch(rf"[-\d{mark}]*\d|", text) for text in texts):
        cells = cells.str.replace(rf"^[^\d.,]+|\D+$|[{_MARKS[mark][0]} ']", "", regex=True)
    cells = cells.str.replace(mark, ".").astype("float64[pyarrow]")
    values = np.abs(cells.to_numpy(float, na_value=np.nan))
    sized = (values > 0).reshape(width, -1)

    if not decimal and not wrong["."].any() and not wrong[","].any():
        points, commas = (np.array([x in text for text in texts])[codes] for x in _MARKS)
        # Whatever the kind of file, 992 beside 1.008 is as likely a thousand.
        dotted = points.reshape(width, -1)
        mixed = np.any(dotted.any(1) & (sized & ~dotted).any(1))
        if (points | commas).any() and (mixed or not usual):
            problem = "where the mark may be decimal or one of thousands."
            raise BadCells(points | commas, problem, "Pass `decimal` , or `decimal` .")
    _check_units([x.unit for x in shapes], codes, sized, units)
    factors = np.array([x.sign * units.get(x.unit, 1) for x in shapes])
    return np.where(worded[codes], known[codes], values * factors[codes])


def _check_units(own: list[str], codes: Integers, sized: Integers, given: Units) -> None:
    """A column has one scale. A currency may stand on some of its cells, but no other unit may."""
    names, unit = np.unique(own, return_inverse=True)
    if any(names):
        say(f"Read the numbers without their unit(s) {listed([*filter(None, names.tolist())])}.")
    columns = unit[codes].reshape(sized.shape)
    for place, column in enumerate(columns if len(names) > 1 else ()):
        counts = np.bincount(column[sized[place]], minlength=len(names))
        present = [name for name in names[counts > 0].tolist() if name not in given]
        named = sorted(filter(None, present), key=lambda name: counts[names == name].item())
        if len(named) > 1 or (len(present) > 1 and not read_shape(f"{named[0]}9").marks):
            wrong = np.zeros(sized.shape, bool)
            wrong[place] = names[column] == named[0]
            worth = {"%": 0.01, "k": 1000}.get(named[0].lower(), 1)
            advice = f"Say what one is worth with `units`, such as {named[0]}={worth}."
            raise BadCells(wrong.ravel(), "in another unit than other cells.", advice)
