"""Write results, so that an interruption leaves any earlier file whole."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from arimajax._runtime.files import replacing
from arimajax.cli._cells import TEXT
from arimajax.cli._files import PARQUET, WORKBOOKS

PICTURES = ".png", ".svg", ".pdf", ".jpg", ".jpeg"


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse now what would otherwise fail after all the work, or destroy an input."""
    taken = {Path(name).resolve() for name in inputs if name and name != "-"}
    for name in outputs:
        if name in (None, "-"):
            continue
        path = Path(str(name)).resolve()
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(
                f"{name} is a folder." if path.is_dir() else f"The folder of {name} does not exist."
            )
        if path.suffix.lower() in (*WORKBOOKS, ".gz"):
            raise ValueError(f"{name}: tables are written as .csv or .parquet.")
        if path.exists() and not path.is_file():
            continue
        if path in taken:
            raise ValueError(
                f"{name} is named twice, and would be overwritten. Choose another output."
            )
        if not os.access(path.parent, os.W_OK):
            raise ValueError(f"The folder of {name} cannot be written to.")
        taken.add(path)


@contextlib.contextmanager
def opened(path: str | None) -> Iterator[BinaryIO]:
    if path in (None, "-"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(str(path)) as file:
            yield file


def write_table(table: pd.DataFrame, path: str | None) -> None:
    times = [name for name in table if table[name].dtype.kind == "M" and table[name].dt.tz is None]
    if all((table[name] == table[name].dt.normalize()).all() for name in times):
        table = table.astype(dict.fromkeys(times, pd.ArrowDtype(pa.date32())))
    with opened(path) as file:
        if path and Path(path).suffix.lower() in PARQUET:
            from pyarrow import parquet  # noqa: PLC0415 (slow to import)

            parquet.write_table(
                pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata(), file
            )
        else:
            separator = "\t" if path and path.lower().endswith(".tsv") else ","
            table = table.apply(_as_text)
            header = list(_inert(table.columns.to_series()))
            table.to_csv(file, sep=separator, header=header, index=False, lineterminator="\n")


def _as_text(column: pd.Series) -> pd.Series:
    """Pandas would write the same, several times more slowly."""
    if column.dtype.kind == "f":
        text = pa.array(column).cast(pa.string()).fill_null("")
        cells = np.asarray(compute.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0"))
    else:
        codes, distinct = column.factorize()
        text = pd.Series(distinct).astype(str)
        cells = np.append(_inert(text) if column.dtype.kind == "O" else text, "")[codes]
    return pd.Series(cells, column.index, object)


def _inert(text: pd.Series) -> pd.Series:
    """A spreadsheet would run what starts like a formula, unless an apostrophe comes first."""
    return text.astype(TEXT).str.replace(r"^([=+@\t\r-])", r"'\1", regex=True)
