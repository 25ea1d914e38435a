"""Write files so that neither an interruption nor a mistaken name loses anything."""

import contextlib
import mimetypes
import os
import secrets
import shutil
import signal
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

TABLE, PICTURE, MODEL, TABLE_MODEL = "a table", "a picture", "a model", "a table's models"
PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = {
    TABLE: (".csv", ".tsv", ".txt", *PARQUET),
    PICTURE: (".png", ".svg", ".pdf", ".jpg", ".jpeg"),
    TABLE_MODEL: (".npz",),
}
_STARTS = {b"PK\x03\x04": MODEL, b"PAR1": TABLE}
_STARTS |= dict.fromkeys((b"\x89PNG", b"%PDF", b"\xff\xd8", b"<?xml", b"<svg"), PICTURE)
# By default these end the process at once, with no chance to tidy up.
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended without an error.

    It keeps the permissions of the file that it replaces. A new one gets `mode`, less the umask.
    """
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe or device cannot be replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with _removing(draft):
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        if str(error.filename) == str(draft):
            error.filename = os.fspath(path)
        raise


@contextlib.contextmanager
def _removing(draft: Path) -> Iterator[None]:
    """Remove the draft after the block, or before a signal ends the process within it."""

    def remove() -> None:
        with contextlib.suppress(OSError):
            draft.unlink()

    def end(number: int, _: object) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    # Only the main thread may set a handler, and the application's own handlers stay in place.
    main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDINGS if main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, end)
    try:
        yield
    finally:
        remove()
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def kind_of(path: str | os.PathLike[str]) -> str | None:
    """What a file holds, in words, or None if it is empty or is not there."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return None
    with open(path, "rb") as file:
        start = file.read(1000)
    found = next((kind for mark, kind in _STARTS.items() if start.startswith(mark)), None)
    if found == MODEL:
        # An archive that cannot be opened is taken for a model that is cut short.
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            entries = archive.namelist()
            if "arimajax.npy" not in entries:
                return "an archive or a workbook"
            return TABLE_MODEL if "extras/table.npy" in entries else MODEL
    # Text is a table, unless its name says that it is something else.
    foreign = Path(path).suffix.lower() not in SUFFIXES[TABLE] and mimetypes.guess_type(path)[0]
    return found or ("other data" if b"\0" in start or foreign else TABLE)


def check_replaceable(path: str | os.PathLike[str], kind: str) -> None:
    """Refuse to write over a file of another kind. A model may gain ids, but not lose them."""
    found = kind_of(path)
    if found not in (None, kind) and (found, kind) != (MODEL, TABLE_MODEL):
        raise ValueError(f"{path} holds {found}, which would be lost. Choose another path.")
