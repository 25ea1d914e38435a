"""Names, ids and numbers, as people write them."""

import logging
import re
from typing import Any

import numpy as np
import pandas as pd

TEXT = "string[pyarrow]"
TIME_NAMES = {
    *("ds", "t", "date", "datum", "fecha", "time", "datetime", "timestamp", "period", "step"),
    *("year", "quarter", "month", "week", "day", "yearmonth"),
}

_MISSING = "(?i)n/?a|n\\.a\\.|nan|<na>|null|none|missing|\\\\n|[-\u2013\u2014.?]+|#[a-z/0]+[!?]?"

_UNITS = "[$€£¥₹%]"
# For each decimal mark, the other one.
_GROUPS = {".": ",", ",": "."}

log = logging.getLogger("arimajax.cli")


def key(name: Any) -> str:
    """A name without its letter case, spaces and underscores."""
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


def tidy(cells: pd.Series) -> pd.Series:
    """Without the spaces around them, and null where they are empty."""
    cells = cells.str.strip()
    return cells.mask(cells == "")


def is_text(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.StringDtype)


def sample(cells: pd.Series, size: int = 300) -> pd.Series:
    """Cells from all over a column, without the missing ones."""
    some = cells.dropna()
    some = some.iloc[np.linspace(0, len(some) - 1, min(size, len(some))).astype(int)]
    return some[~some.str.fullmatch(_MISSING)] if is_text(some) else some


def cell_error(cells: pd.Series, wrong: Any, problem: str) -> ValueError:
    first = cells[wrong].iloc[:1]
    value = "nothing" if first.isna().item() else repr(str(first.item()))
    return ValueError(f"Row {first.index[0]:,} has {value} in the column {cells.name!r}, {problem}")


def read_ids(cells: pd.Series) -> pd.Series:
    """Text stays text. Only differences that cannot be seen are evened out."""
    if cells.isna().any():
        raise cell_error(cells, cells.isna(), "but every row needs its id.")
    if not is_text(cells):
        return cells
    codes, distinct = cells.factorize()
    even = distinct.str.normalize("NFC").str.replace("\xa0", " ")
    return cells if even.equals(distinct) else pd.Series(even[codes], cells.index, TEXT)


def holds_numbers(cells: pd.Series) -> bool:
    """Whether most cells do. A code such as 007 is no number."""
    if not is_text(cells):
        return bool(cells.dtype.kind in "iuf")
    some = _plain(sample(cells))
    fits = some.str.fullmatch(_number(".")) | some.str.fullmatch(_number(","))
    fits &= sample(cells).str.contains(r"\d|[^ -~]")  # Yes and no are no values to forecast.
    return bool(len(some) and fits.mean() > 0.5 and not some.str.fullmatch(r"0\d+").any())


def read_numbers(table: pd.DataFrame, decimal: str | None, usual: str | None) -> pd.DataFrame:
    """Columns as floats. `usual` is the decimal mark of such files, where cells leave it open."""
    texts = [name for name in table if is_text(table[name])]
    if not texts or not len(table):
        return table.astype(float)
    # One pass over all columns, of which a wide table has many.
    cells = pd.concat([table[name] for name in texts], ignore_index=True)
    marked = cells.str.fullmatch(_MISSING).fillna(False)
    if marked.any():
        log.info(f"Took {marked.sum():,} cell(s) such as {cells[marked].iloc[0]!r} as missing.")
    cells = _plain(cells.mask(marked))
    mark = decimal or _find_decimal(cells, usual)

    def refuse(wrong: pd.Series, problem: str) -> ValueError:
        column, row = divmod(int(wrong.argmax()), len(table))
        return cell_error(table[texts[column]], np.arange(len(table)) == row, problem)

    if mark is None:
        raise refuse(
            cells.str.contains("[.,]").fillna(False),
            "where the mark may be decimal or one of thousands. Pass --decimal . or --decimal ,",
        )
    if (wrong := ~cells.str.fullmatch(_number(mark)).fillna(True)).any():
        raise refuse(wrong, f"which is not a number with {mark!r} as its decimal mark.")
    for old, new in ((_GROUPS[mark], ""), (" ", ""), ("'", ""), (mark, ".")):
        if old != new and cells.str.contains(old, regex=False).any():
            cells = cells.str.replace(old, new, regex=False)
    values = cells.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    found = pd.DataFrame(values.reshape(len(texts), -1).T, table.index, texts)
    return pd.concat([found, table.drop(columns=texts).astype(float)], axis=1)[table.columns]


def _number(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_GROUPS[mark]} ']\d\d\d?)*[{_GROUPS[mark]} ']\d\d\d"
    return rf"(?i)[+-]?((({grouped}|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf(inity)?)"


def _find_decimal(cells: pd.Series, usual: str | None) -> str | None:
    """The mark that more cells can be read with. None if both fit, and give other numbers."""
    if usual == "." and not cells.str.contains(",", regex=False).any():
        return usual
    point, comma = (cells.str.fullmatch(_number(mark)).fillna(False) for mark in _GROUPS)
    if (
        point.sum() != comma.sum()
        or not (point | comma | cells.isna()).all()
        or (point != comma).any()
    ):
        return "." if point.sum() >= comma.sum() else ","
    return usual if cells.str.contains("[.,]").any() else "."


def _plain(cells: pd.Series) -> pd.Series:
    """With plain digits and minus signs, without currency or per cent, and with 1 for yes."""
    odd = cells.str.contains("[^0-9.,eE+-]").fillna(False)
    if not odd.any():
        return cells
    some = cells[odd].str.normalize("NFKC").str.replace("\u2212", "-").str.replace("\u2019", "'")
    for pattern, plain in (
        (f" *{_UNITS} *", ""),
        ("(?i)^(true|yes)$", "1"),
        ("(?i)^(false|no)$", "0"),
    ):
        some = some.str.replace(pattern, plain, regex=True)
    return cells.mask(odd, some.str.replace(r"^\((.*)\)$", r"-\1", regex=True))
