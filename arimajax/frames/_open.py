"""Open a file as a table."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from arimajax._runtime.inputs import as_choice
from arimajax.frames._source import Source, as_text


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | Sequence[str] = (),
    separator: str | None = None,
    encoding: str = "utf-8",
    header_row: int | None = None,
    first_row: int | None = None,
    last_row: int | None = None,
    wide: bool = False,
    missing: Sequence[str | float] | None = None,
    decimal: Literal[".", ","] | None = None,
    units: Mapping[str, float] | None = None,
    date_format: str | None = None,
    day_first: bool = False,
    month_first: bool = False,
    time_zone: str | None = None,
    fiscal_year: Literal["starts", "ends"] | None = None,
) -> Source:
    """Open a file, for any function here that takes a table. Results are pandas tables.

    Args:
        path: A CSV, Parquet, Excel or OpenDocument file, or "-" for CSV on standard input.
        sheet: Of a workbook, or several with the same columns.
        separator, encoding: Of a CSV file.
        header_row: The row with the names, counted from 1. With 0 they are "column 1" and so on.
        first_row, last_row: Where the data begin and end.
        wide: Take every column of numbers as a series.
        missing: Further marks of a missing value, such as -999.
        decimal: The decimal mark.
        units: What each is worth where a column has several, such as `{"%": 0.01}`.
        date_format: In the codes of `strptime`, with %q for a quarter.
        day_first, month_first: Whether 01/02 is 1 February or 2 January.
        time_zone: That of the times, such as "Europe/Paris".
        fiscal_year: Where years run from April to March, say, whether each "starts" or "ends" in
            the year that names it.
    """
    from arimajax.frames._cells import Extent, load_cells  # noqa: PLC0415 (needs the cli extra)
    from arimajax.frames._file import File  # noqa: PLC0415

    as_choice(decimal, "`decimal`", (None, ".", ","))
    as_choice(fiscal_year, "`fiscal_year`", (None, "starts", "ends"))
    if day_first and month_first:
        raise ValueError("Pass `day_first` or `month_first`, but not both.")
    name, extent = os.fspath(path), Extent(header_row, first_row, last_row)
    title = "standard input" if name == "-" else name
    try:
        cells, usual = load_cells(name, np.ravel(sheet).tolist(), separator, encoding, extent)
    except ValueError as error:
        raise ValueError(f"{title}: {error}") from error
    first: Any = "day" if day_first else "month" if month_first else None
    marks = None if missing is None else list(map(as_text, np.ravel(missing).tolist()))
    dates = nw.from_native(cells.reset_index(drop=True)), date_format, first, time_zone, fiscal_year
    return File(*dates, title, cells.index.to_numpy(), wide, marks, decimal, usual, units or {})
