"""Write results, so that an interruption leaves any earlier file whole."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from arimajax._runtime import files
from arimajax._runtime.files import PARQUET, PICTURE, SUFFIXES, TABLE, TABLE_MODEL, WORKBOOKS

_NAMES = {TABLE: "tables are written as .csv or .parquet", TABLE_MODEL: "use a name like model.npz"}
_NAMES[PICTURE] = f"--plot needs a file that ends in one of {', '.join(SUFFIXES[PICTURE])}"


def check_outputs(outputs: Sequence[tuple[str | None, str]], inputs: Sequence[str | None]) -> None:
    """Refuse now what would fail after all the work, or destroy an input or a foreign file."""
    taken = {Path(name).resolve() for name in inputs if name and name != "-"}
    for name, kind in ((x, kind) for x, kind in outputs if x and (x, kind) != ("-", TABLE)):
        path, suffix = Path(name).resolve(), Path(name).suffix.lower()
        if path.is_dir():
            raise ValueError(f"{name} is a folder.")
        if path.exists() and not path.is_file():
            continue
        if not os.access(path.parent, os.W_OK):
            raise ValueError(f"The folder of {name} does not exist, or cannot be written to.")
        if path in taken:
            raise ValueError(f"{name} is named twice, and would be overwritten. Choose another.")
        files.check_replaceable(name, kind)
        meant = suffix in (*WORKBOOKS, ".gz", *itertools.chain(*SUFFIXES.values()))
        if suffix not in SUFFIXES[kind] and (meant or kind == PICTURE or name == "-"):
            raise ValueError(f"{name}: {_NAMES[kind]}.")
        taken.add(path)


@contextlib.contextmanager
def opened(path: str | None) -> Iterator[BinaryIO]:
    if path in (None, "-"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with files.replacing(str(path)) as file:
            yield file


def write_table(table: pd.DataFrame, path: str | None) -> None:
    times = [name for name in table if table[name].dtype.kind == "M" and table[name].dt.tz is None]
    if all((table[name] == table[name].dt.normalize()).all() for name in times):
        table = table.astype(dict.fromkeys(times, pd.ArrowDtype(pa.date32())))
    with opened(path) as file:
        if path and Path(path).suffix.lower() in PARQUET:
            from pyarrow import parquet  # noqa: PLC0415 (slow to import)

            plain = pa.Table.from_pandas(table, preserve_index=False)
            parquet.write_table(plain.replace_schema_metadata(), file)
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
    return text.astype("string").str.replace(r"^([=+@\t\r-])", r"'\1", regex=True)
