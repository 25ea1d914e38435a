"""The cells under a file's header, as text unless it is Parquet. The index is the row's number."""

import csv
import datetime
import gzip
import io
import re
import sys
import zlib
from pathlib import Path

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import python_calamine

from arimajax._runtime.files import PARQUET, WORKBOOKS
from arimajax.frames._dates import DATED_NUMBER, is_date
from arimajax.frames._numbers import MISSING, TEXT, read_shape
from arimajax.frames._source import key, listed, most, plain_pandas, say, unused

# The rows and columns that the header is looked for in, and the bytes that the separator is.
_TOP, _LEFT, _SAMPLE = 100, 30, 2**16
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average)\W*")
_DAMAGE = pa.ArrowException, python_calamine.CalamineError, zlib.error, EOFError, OSError, KeyError
# The row of the header, and the first and last of the data, where the user has named them.
Extent = tuple[int | None, int | None, int | None]


def load_cells(
    path: str, sheets: list[str], separator: str | None, encoding: str, extent: Extent
) -> tuple[pd.DataFrame, str | None]:
    """The cells, and the decimal mark if the kind of file suggests one."""
    # Libraries get bytes, never a name, which they might take for an address to fetch.
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    suffix = Path(path).suffix.lower()
    if not data.strip():
        raise ValueError("The file is empty.")
    try:
        if suffix in PARQUET:
            cells = _parquet(data).loc[slice(*extent[1:])]
        elif suffix in WORKBOOKS:
            parts = [_under_header(x, extent, False) for x in _sheets(data, sheets, suffix)]
            if any(set(part) != set(parts[0]) for part in parts):
                raise ValueError("These sheets have different columns. Pass one to `sheet`.")
            cells = pd.concat(parts)
        else:
            data = gzip.decompress(data) if suffix == ".gz" else data
            cells, separator = _csv(data, separator, encoding, extent)
            cells = _under_header(cells, extent, True)
    except _DAMAGE as error:
        raise ValueError(f"This is not a whole {suffix} file: {error}") from error
    if cells.shape[1] == 1 and not any(map(_is_datum, map(str, cells.iloc[:_TOP, 0]))):
        raise ValueError("The only column has no numbers. If it is several, pass `separator`.")
    if not len(cells):
        raise ValueError("There are no rows under the header. If there are, pass `separator`.")
    return cells, "." if separator == "," else None


def _parquet(data: bytes) -> pd.DataFrame:
    from pyarrow import parquet  # noqa: PLC0415 (slow to import)

    table = plain_pandas(parquet.ParquetFile(pa.BufferReader(data)).read().to_pandas())
    for name in table.columns:
        kind = pd.api.types.infer_dtype(table[name].dropna()[:1].astype(object))
        if kind in ("string", "date"):
            table[name] = _tidy(table[name].astype(TEXT))
        elif kind in ("decimal", "boolean"):
            table[name] = table[name].astype("Float64").astype(float)
    return table.set_axis(table.index + 1).rename(columns=str.strip)


def _csv(data: bytes, mark: str | None, encoding: str, extent: Extent) -> tuple[pd.DataFrame, str]:
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"The file is not {encoding} text ({error}). Save it as UTF-8, or pass `encoding`, "
            "such as cp1252 for Excel's CSV or utf-16 for its Unicode text."
        ) from error
    if "\0" in text:  # The parser would cut a cell short there.
        raise ValueError("The file has zero bytes in it. If it is text, pass `encoding` utf-16.")
    header, first, last = extent
    skipped = ((first if header == 0 else header) or 1) - 1
    lines = text[: 64 * _SAMPLE].splitlines()[skipped:last][: 10 * _TOP]
    if mark is None:
        sample = "\n".join(line[:1000] for line in lines[:_TOP] if line.strip())[:_SAMPLE]
        mark = getattr(clevercsv.Detector().detect(sample, list(",;\t|")), "delimiter", "") or ","
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(mark, mark)
    if len(separator) != 1:
        raise ValueError(f"`separator` must be one character; got {separator!r}.")
    width = max((line.count(separator) + 1 for line in lines), default=1)
    # A row that is too long shows in the spare column, and every row keeps its number.
    shape = {"names": range(width + 1), "index_col": False, "skip_blank_lines": False}
    shape |= {"skiprows": skipped, "nrows": last and max(last - skipped, 1)}
    form = {"sep": separator, "dtype": TEXT, "na_filter": False, "skipinitialspace": True}
    source, size = io.BytesIO(text.encode()), max(1000, 2**21 // width)
    try:
        with pd.read_csv(source, chunksize=size, **shape, **form) as chunks:
            cells = pd.concat(chunks)
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(
            f"The file is not a table with {separator!r} between its cells: "
            f"{str(error).strip().rpartition('error: ')[2]}. Pass `separator` or `last_row`."
        ) from error
    for name in cells.columns:
        swallowed = cells[name].str.contains(f"[\r\n].*{re.escape(separator)}.*\\d.*[\r\n]")
        if swallowed.any():
            row = swallowed.idxmax() + skipped + 1
            raise ValueError(f"A quote in row {row:,} is not closed, and takes in later rows.")
    return cells.set_axis(cells.index + skipped), separator


def _sheets(data: bytes, wanted: list[str], suffix: str) -> list[pd.DataFrame]:
    book, found = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
    for name in book.sheet_names:
        if wanted and key(name) not in map(key, wanted):
            continue
        sheet = book.get_sheet_by_name(name, load_merged_cells=suffix != ".ods")
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        # A cell that is merged over several rows, as ids often are, counts for each of them.
        for (top, left), (bottom, right) in sheet.merged_cell_ranges if suffix != ".ods" else ():
            for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
                row[left] = rows[top][left]
        texts = [list(map(_as_written, row)) for row in rows]
        # A sheet of notes has no row with both a date and a number.
        if wanted or any(sum(map(_is_datum, row[:_LEFT])) > 1 for row in texts[:_TOP]):
            found[name] = pd.DataFrame(texts, dtype=TEXT)
    if len(found) != (len(wanted) or 1):
        raise ValueError(f"Pass `sheet` with one of {listed(book.sheet_names)}, or with several.")
    if len(book.sheet_names) > len(found):
        say(f"Reading only {listed(list(found))} of the sheets.", not wanted)
    return list(found.values())


def _as_written(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" * (text[-4:-3] == ".")  # Nobody could take 1.2340 for a thousand.
    if isinstance(cell, datetime.datetime):  # A workbook keeps times as rounded fractions of a day.
        return str((cell + datetime.timedelta(seconds=0.5)).replace(microsecond=0))
    return str(cell)


def _tidy(cells: pd.Series) -> pd.Series:
    cells = cells.str.strip()
    return cells.mask(cells == "")


def _is_time(cell: str) -> bool:
    return bool(DATED_NUMBER.fullmatch(cell)) or is_date(cell)


def _is_datum(cell: str) -> bool:
    return bool(re.search(r"\d", cell) and (read_shape(cell).marks or is_date(cell)))


def _under_header(cells: pd.DataFrame, extent: Extent, separated: bool) -> pd.DataFrame:
    cells = pd.DataFrame({name: _tidy(cells[name]) for name in cells}).set_axis(cells.index + 1)
    row, start, end = extent
    cells = cells.loc[:end].dropna(how="all").dropna(how="all", axis=1)
    if row is None:
        row = _find_header(cells.iloc[:_TOP, :_LEFT]) if cells.size else 0
    if row and row not in cells.index:
        raise ValueError(f"Row {row:,} is empty, so it cannot be the header.")
    if above := len(cells.loc[: row - 1]):
        say(f"Passed over {above:,} row(s) above the header, which is row {row:,}.")
    body = _without_notes(cells.loc[max(row + 1, start or 0) :])
    header = cells.loc[row].dropna().to_dict() if row else {}
    names: dict[int, str] = {}
    for place in (x for x in cells.columns if x in header or body[x].count()):
        if separated and place > max(header, default=place):
            first = body[place].first_valid_index()
            raise ValueError(
                f"Row {first:,} has more cells than the header: {body[place][first]!r}. Is a quote "
                "missing? Or pass `separator` or `last_row`, or `header_row` 0 with `first_row`."
            )
        names[place] = unused(header.get(place, f"column {place + 1}"), list(names.values()))
    return body[list(names)].rename(columns=names)


def _find_header(top: pd.DataFrame) -> int:
    """The fullest and wordiest row above the first that looks like data, or a row of dates."""
    text = top.to_numpy(object, na_value="")
    data, absent = (np.vectorize(f, [bool])(text) for f in (_is_datum, MISSING.fullmatch))
    filled, words = text != "", (text != "") & ~data & ~absent
    numeric = np.flatnonzero(data[len(text) // 2 :].mean(0) > words[len(text) // 2 :].mean(0))
    alike = filled[:, numeric[:1]].any(1) & ~words[:, numeric].any(1)
    alike &= data[:, numeric].sum(1) >= min(2, len(numeric))
    first = int(alike.argmax()) if alike.any() else len(text)
    cells = list(filter(None, text[min(first, len(text) - 1), numeric]))
    dates = [cell for cell in cells if _is_time(cell)]
    # Dates across stand over numbers. But a first value such as 2043 can look like a year too, and
    # its row then stands over more dates, or under names and over more years.
    named = first > 0 and words[first - 1, numeric].all()
    timed = (
        most((is_date(x) and not read_shape(x).marks) or (named and _is_time(x)) for x in column)
        for column in text[first + 1 :, numeric].T
    )
    if alike.any() and dates == cells and not any(timed):
        return int(top.index[first])
    if not first:
        what = f"date {dates[0]!r}" if dates else f"number {cells[0]!r}"
        raise ValueError(f"The first row has the {what}. For no header, pass `header_row` 0.")
    scores = [len(set(text[i, filled[i]])) + len(set(text[i, words[i]])) for i in range(first)]
    return int(top.index[np.argmax(scores)])


def _without_notes(body: pd.DataFrame) -> pd.DataFrame:
    """Units under the header, and totals and legends at the end."""

    def is_note(position: int) -> bool:
        row = body.iloc[position].dropna()
        total = _TOTAL.fullmatch(row.iloc[0]) and (body[row.index[0]] == row.iloc[0]).sum() == 1
        if total and not any(map(_is_time, row)):
            return True
        return not any(map(_is_datum, row)) and (body.shape[1] > 1 or not MISSING.fullmatch(*row))

    first, stop = 0, len(body)
    if all(map(is_note, range(min(_TOP, stop)))):
        return body
    while is_note(first):
        first += 1
    while stop > len(body) - _TOP and is_note(stop - 1):
        stop -= 1
    for notes in (x for x in (body.iloc[:first], body.iloc[stop:]) if len(x)):
        start = notes.iloc[0].dropna().iloc[0]
        say(f"Passed over {len(notes):,} row(s) of notes from row {notes.index[0]:,}: {start!r}.")
    return body.iloc[first:stop]
