"""Write files so that an interruption loses nothing."""

import contextlib
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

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
