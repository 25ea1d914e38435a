"""Tell the user how far a long call has come, or at least that it is alive."""

import contextlib
import contextvars
import sys
import threading
from collections.abc import Callable, Iterator

# Is told how many more items are finished.
Advance = Callable[[int], object]

# A call that was asked for no bar shows one after this many seconds, if a person is waiting.
PATIENCE = 2.0
_REFRESH = 0.5
_WAITING = "arimajax is {desc}: {elapsed}"

_reporting = contextvars.ContextVar("reporting", default=False)
_compilations: list[None] = []  # An item for each that is under way, in any thread.


def silent(done: int) -> None:
    pass


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    _compilations.append(None)
    try:
        yield
    finally:
        _compilations.pop()


@contextlib.contextmanager
def progress_bar(total: int = 0, shown: bool = False, unit: str = "series") -> Iterator[Advance]:
    """A bar if it is to be `shown`, and otherwise a sign of life. Inner calls add nothing."""
    if not shown and (_reporting.get() or not _someone_is_waiting()):
        yield silent
        return
    with contextlib.ExitStack() as stack:
        advance: Advance = silent
        describe, over = None, threading.Event()
        if shown:
            from tqdm.auto import tqdm  # noqa: PLC0415 (slow to import, and seldom wanted)

            bar = stack.enter_context(tqdm(total=total, unit=unit))
            advance, describe = bar.update, bar.set_description_str
        clock = threading.Thread(target=_tick, args=(over, describe), daemon=True)
        clock.start()
        stack.callback(clock.join)
        stack.callback(over.set)
        stack.callback(_reporting.reset, _reporting.set(True))
        yield advance


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Within the block, no call shows a sign of life."""
    token = _reporting.set(True)
    try:
        yield
    finally:
        _reporting.reset(token)


def _tick(over: threading.Event, describe: Callable[[str], object] | None) -> None:
    """Keep a bar's clock running. Without a bar, write a line that is wiped at the end."""
    with contextlib.ExitStack() as stack:
        idle = ""
        if describe is None:
            if over.wait(PATIENCE):
                return
            from tqdm import tqdm  # noqa: PLC0415

            idle = "working"
            line = stack.enter_context(tqdm(desc=idle, bar_format=_WAITING, leave=False))
            describe = line.set_description_str
        while not over.wait(_REFRESH):
            describe("compiling" if _compilations else idle)
        describe(idle)


def _someone_is_waiting() -> bool:
    """Whether the messages go to a terminal or a notebook."""
    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel.", "marimo."))
    return in_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
