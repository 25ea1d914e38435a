"""Tell the user how far a long call has come."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

# Is told how many more items are finished.
Advance = Callable[[int], Any]


def silent(done: int) -> None:
    pass


@contextlib.contextmanager
def progress_bar(total: int, shown: bool, unit: str = "series") -> Iterator[Advance]:
    if not shown:
        yield silent
        return
    from tqdm.auto import tqdm  # noqa: PLC0415 (slow to import, and seldom wanted)

    with tqdm(total=total, unit=unit) as bar:
        yield bar.update
