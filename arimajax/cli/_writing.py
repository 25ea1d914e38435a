"""Write results, so that an interruption leaves any earlier file whole."""

import contextlib
import mimetypes
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from arimajax._maintain.storage import check_replaceable
from arimajax._runtime.files import replacing
from arimajax.frames._cells import PARQUET, WORKBOOKS
from arimajax.frames._numbers import TEXT

# The names and the first bytes that tell a file's kind.
_PICTURES = ".png", ".svg", ".pdf", ".jpg", ".jpeg"
_KINDS = dict.fromkeys(_PICTURES, "picture") | {".npz": "model", ".txt": "table"}
_KINDS |= dict.fromkeys((".csv", ".tsv", *PARQUET), "table") | dict.fromkeys(
    (*WORKBOOKS, ".gz"), ""
)
_STARTS = {b"PK\x03\x04": "model", b"PAR1": "table"}
_STARTS |= dict.fromkeys((b"\x89PNG", b"%PDF", b"\xff\xd8", b"<?xml", b"<svg"), "picture")
_NAMED = {"table": "tables are written as .csv or .parquet", "model": "a model is written as .npz"}
_NAMED["picture"] = f"--plot needs a file that ends in one of {', '.join(_PICTURES)}"


def check_outputs(outputs: Sequence[tuple[str | None, str]], inputs: Sequence[str | None]) -> None:
    """Refuse now what would fail after all the work, or destroy an input or a foreign file."""
    taken = {Path(name).resolve() for name in inputs if name and name != "-"}
    for name, kind in outputs:
        if name is None or (name == "-" and kind == "table"):
            continue
        path = Path(name).resolve()
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(
                f"{name} is a folder." if path.is_dir() else f"The folder of {name} does not exist."
            )
        if path.exists() and not path.is_file():
            continue
        if path in taken:
            raise ValueError(f"{name} is named twice, and would be overwritten. Choose another.")
        if path.exists() and _kind_of(path) not in (kind, None):
            raise ValueError(f"{name} is not a {kind} file, and would be lost. Choose another.")
        if name == "-" or _KINDS.get(path.suffix.lower(), kind.replace("picture", "")) != kind:
            raise ValueError(f"{name}: {_NAMED[kind]}.")
        if not os.access(path.parent, os.W_OK):
            raise ValueError(f"The folder of {name} cannot be written to.")
        if kind == "model":
            check_replaceable(name, has_table=True)
        taken.add(path)


def _kind_of(path: Path) -> str | None:
    """None for an empty file. Text is a table, unless its name says that it is something else."""
    with path.open("rb") as file:
        start = file.read(1000)
    other = b"\0" in start or (path.suffix.lower() not in _KINDS and mimetypes.guess_type(path)[0])
    usual = "other" if other else "table" if start else None
    return next((kind for mark, kind in _STARTS.items() if start.startswith(mark)), usual)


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
