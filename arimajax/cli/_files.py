"""Read a file into columns, of text unless it is Parquet. The index is the row's number."""

import csv
import datetime
import gzip
import io
import logging
import re
import sys
import zlib
from argparse import Namespace
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import python_calamine

from arimajax.cli._cells import TEXT, TIME_NAMES, key, tidy
from arimajax.frames._columns import listed, plain_pandas, unused

PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# The rows that the header is looked for in, and the bytes that the separator is.
_TOP, _SAMPLE = 100, 2**16

log = logging.getLogger("arimajax.cli")


def read_file(path: str, options: Namespace) -> pd.DataFrame:
    """`attrs["decimal"]` is the decimal mark, if the kind of file settles it."""
    # Libraries get bytes, never a name, which they might take for an address to fetch.
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    suffix, decimal = Path(path).suffix.lower(), None
    if not data.strip():
        raise ValueError("The file is empty.")
    try:
        if suffix in PARQUET:
            return _parquet(data)
        if suffix in WORKBOOKS:
            cells = _workbook(data, options.sheet, suffix != ".ods")
        else:
            cells, separator = _csv(gzip.decompress(data) if suffix == ".gz" else data, options)
            decimal = "." if separator == "," else None
    except (
        pa.ArrowException,
        python_calamine.CalamineError,
        zlib.error,
        EOFError,
        OSError,
    ) as error:
        raise ValueError(f"This is not a whole {suffix} file: {error}") from error
    table = _under_header(cells, options.header_row)
    table.attrs["decimal"] = decimal
    return table


def _parquet(data: bytes) -> pd.DataFrame:
    from pyarrow import parquet  # noqa: PLC0415 (slow to import)

    table = plain_pandas(parquet.ParquetFile(pa.BufferReader(data)).read().to_pandas())
    for name in table.columns:
        kind = pd.api.types.infer_dtype(table[name].dropna()[:1].astype(object))
        if kind in ("string", "date"):
            table[name] = tidy(table[name].astype(TEXT))
        elif kind in ("decimal", "boolean"):
            table[name] = table[name].astype("Float64").astype(float)
    return table.set_axis(table.index + 1).rename(columns=str.strip)


def _csv(data: bytes, options: Namespace) -> tuple[pd.DataFrame, str]:
    try:
        text = data.decode(options.encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"The file is not {options.encoding} text ({error}). Save it as UTF-8, or pass "
            "--encoding, such as cp1252 for Excel's CSV or utf-16 for its Unicode text."
        ) from error
    lines = text[: 16 * _SAMPLE].replace("\0", "").splitlines()[:_TOP]
    separator = {"tab": "\t", "\\t": "\t"}.get(options.separator, options.separator)
    if separator is None:
        # The last line of the sample may be cut short.
        sample = "\n".join(line[:1000] for line in lines if line.strip())[:_SAMPLE]
        dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
        separator = getattr(dialect, "delimiter", "") or ","
    if len(separator) != 1:
        raise ValueError(f"--separator must be one character; got {separator!r}.")
    width = max((line.count(separator) + 1 for line in lines), default=1)
    source = io.BytesIO(text.encode())
    del text
    try:
        with pd.read_csv(
            source,
            sep=separator,
            names=range(width + 1),  # A row that is too long shows in the spare column.
            index_col=False,
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=max(1000, 2**21 // width),
        ) as chunks:
            cells = pd.concat(chunks)
    except (pd.errors.ParserError, csv.Error) as error:
        reason = str(error).strip().rpartition("error: ")[2]
        raise ValueError(
            f"The file is not a table with {separator!r} between its cells: {reason}."
        ) from error
    for name in cells.columns:
        swallowed = cells[name].str.contains(f"[\r\n].*{re.escape(separator)}.*\\d.*[\r\n]")
        if swallowed.any():
            raise ValueError(
                f"A quote in row {swallowed.idxmax() + 1:,} is not closed, and takes in later rows."
            )
    return cells, separator


def _workbook(data: bytes, wanted: str | None, merged: bool) -> pd.DataFrame:
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [name for name in book.sheet_names if wanted is None or key(name) == key(wanted)]
    sheets = {name: _sheet(book, name, merged) for name in names}
    if len(sheets) > 1:  # A sheet of notes has no run of rows with numbers.
        counts = {name: sum(map(_has_data, rows[:_TOP])) for name, rows in sheets.items()}
        least = min(5, max(counts.values()))
        sheets = {name: rows for name, rows in sheets.items() if counts[name] >= least}
    if len(sheets) != 1:
        raise ValueError(f"Pass --sheet with one of {listed(book.sheet_names)}.")
    ((name, rows),) = sheets.items()
    if len(names) > 1:
        log.info(f"Reading the sheet {name!r}.")
    return pd.DataFrame([list(map(_as_text, row)) for row in rows], dtype=TEXT)


def _sheet(book: Any, name: str, merged: bool) -> list[list[Any]]:
    """A cell that is merged over several rows, as ids often are, counts for each of them."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merged)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merged else ():
        for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
            row[left] = rows[top][left]
    return rows


def _has_data(row: list[Any]) -> bool:
    filled = [str(cell) for cell in row if cell != ""]
    return len(filled) > 1 and any(cell[0].isdigit() for cell in filled)


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" * (text[-4:-3] == ".")  # Nobody could take 1.2340 for a thousand.
    if isinstance(cell, datetime.datetime):  # A workbook keeps times as rounded fractions of a day.
        return str((cell + datetime.timedelta(seconds=0.5)).replace(microsecond=0))
    return str(cell)


def _under_header(cells: pd.DataFrame, row: int | None) -> pd.DataFrame:
    cells = pd.DataFrame({name: tidy(cells[name]) for name in cells}).set_axis(cells.index + 1)
    filled = cells.notna()
    cells = cells.loc[filled.any(axis=1), filled.any()]
    if cells.shape[1] < 2:
        raise ValueError(
            "The file needs a column of dates and one of values. If it has them, pass --separator."
        )
    row = row or _find_header(cells[:_TOP])
    if row not in cells.index:
        raise ValueError(f"Row {row:,} is empty, so it cannot be the header.")
    above, header, body = cells.loc[: row - 1], cells.loc[row], cells.loc[row + 1 :]
    if len(above):
        log.info(f"Passed over {len(above):,} row(s) above the header, which is row {row:,}.")
    named = header.last_valid_index()
    names: dict[int, str] = {}
    for place in cells.columns:
        if pd.isna(name := header[place]):
            if (first := body[place].first_valid_index()) is None:
                continue
            if place > named and body[place].count() < len(body):
                raise ValueError(
                    f"Row {first:,} has more cells than the header: {body[place][first]!r}. "
                    "Is a quote missing?"
                )
            name = f"column {place + 1}"
        names[place] = unused(name, list(names.values()))
    return body[list(names)].rename(columns=names)


def _find_header(top: pd.DataFrame) -> int:
    """The fullest and wordiest row, from the top down to the first that looks like data."""
    text = top.to_numpy(object, na_value="")
    filled = text != ""
    digits = np.vectorize(lambda cell: any(map(str.isdigit, cell)), otypes=[bool])(text)
    numeric = digits[len(text) // 2 :].mean(0) > 0.7
    data = digits[:, numeric].all(1) & (filled.sum(1) > 1)
    scores = [
        len(set(row[own])) + len(set(row[own & ~numbers])) + any(key(x) in TIME_NAMES for x in row)
        for row, own, numbers in zip(text[: data.argmax() + 1], filled, digits, strict=False)
    ]
    return int(top.index[np.argmax(scores)])
