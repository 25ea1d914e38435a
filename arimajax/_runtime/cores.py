"""Share the host's work among its cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A pass over fewer numbers than this is not worth a thread.
_BLOCK = 2**21


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads[Result, Item](
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result]:
    if min(workers, len(items)) < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # An interruption waits for no call.


def in_blocks[Result](function: Callable[..., Result], *arrays: NDArray[Any]) -> list[Result]:
    """`function` of the same rows of each array, for blocks that make up all of them."""
    count = min(arrays[0].size // _BLOCK, *arrays[0].shape[:1], cores())
    if count < 2:
        return [function(*arrays)]
    blocks = list(zip(*(np.array_split(x, count) for x in arrays), strict=True))
    return list(in_threads(lambda block: function(*block), blocks, count))


def float_copy(x: NDArray[Any]) -> NDArray[np.float64]:
    copy = np.empty(x.shape)
    in_blocks(np.copyto, copy, x)
    return copy


def has_nan(x: NDArray[Any]) -> bool:
    return any(in_blocks(lambda block: np.isnan(block.min(initial=0)), x))
