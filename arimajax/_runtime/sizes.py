"""How long, wide and deep the compiled programs are.

A chunk is the rows that one call of a program takes. A tile is the rows of a chunk that move
through a filter together, one to a lane.
"""

import functools
import math
from typing import NamedTuple

import jax
import numpy as np

# Lengths are rounded up to this times a power of two, so that tomorrow's data finds its program.
SHORTEST = 160
# Beyond the first of these lengths, padding costs too much for that, and a doubling has four.
_COARSE, _FINER = 4 * SHORTEST, (144, SHORTEST, 192, 224)
# All in float64 numbers. A CPU tile's state should stay in cache.
_CPU_CHUNK_DATA, _CPU_ROWS = 2**21, 2048
# Lanes, and the most state and data of one row that they suit. A larger state fills the vector
# registers by itself, and long series come in small batches.
_CPU_LANES = (16 if jax.__version_info__ >= (0, 12) else 32, 32, 2**12), (16, 1500, 2**18)
# The same for the program of a large batch on a core with AVX-512, whose vectors are twice as wide.
_WIDE_LANES = 32, 400, 2**12
# The lanes of an accelerator, and the most rows that each width is for. A narrow tile spends its
# time on launching kernels. A wide queue ends on a few slow rows, while most of its lanes are idle.
DEVICE_LANES = {2**10: 2**10, 2**14: 2**14, 2**17: math.inf}
QUEUE_LANES = {2**10: 2**10, 2**13: 2**18, 2**15: math.inf}
_TILES, _QUEUED_TILES, _DEVICE_ROWS = 4, 32, 2**19
# The shares of an accelerator's memory for the numbers of a tile and of a chunk. A program holds
# each several times, and two chunks are under way.
_TILE_SHARE, _CHUNK_SHARE = 1 / 64, 1 / 32
# In numbers, for a device that does not tell: what JAX takes of a card with 16 GB.
USUAL_MEMORY = 12 * 10**9 // 8


class Target(NamedTuple):
    """What a program is compiled for."""

    platform: str
    lanes: int = 1
    traced: bool = False  # Whether it is part of a caller's program, and so may get no rows.
    reversible: bool = False  # Whether reverse-mode derivatives may be asked for.
    forward: bool = False  # Whether forward-mode ones are taken of the whole program.
    paired: bool = False  # Whether it may take two steps in a turn, which is slower to compile.


def round_up(size: int, smallest: int, doublings: int = 1) -> int:
    """The bucket of a length: `smallest` times a power of two, in steps of so many doublings."""
    needed = max(0, (size - 1) // smallest).bit_length()
    return smallest << -(-needed // doublings) * doublings


def padded_length(length: int, shortest: int = SHORTEST) -> int:
    """That of the program for a history of this length."""
    return min(round_up(length, x) for x in (_FINER if length > _COARSE else [shortest]))


def cpu_sizes(state: int, data: int, large: bool = False) -> tuple[int, int]:
    """The rows of a tile and of a chunk, given the numbers of state and of data in each row.

    Neither depends on the number of rows, so a new batch size does not compile.
    """
    choices = (_WIDE_LANES, *_CPU_LANES) if large and _has_wide_vectors() else _CPU_LANES
    lanes = next((n for n, *most in choices if state <= most[0] and data <= most[1]), 1)
    return lanes, max(2 * lanes, min(_CPU_ROWS, _power_of_two(_CPU_CHUNK_DATA // data)))


def device_sizes(
    state: int, data: int, rows: int, queued: bool, memory: int = USUAL_MEMORY, wanted: int = 0
) -> tuple[int, int]:
    """The same for an accelerator, where a tile that fills it would waste it on a small batch.

    With the lanes that are `wanted`, neither depends on the number of rows.
    """
    rows = _DEVICE_ROWS if wanted else rows
    widths = QUEUE_LANES if queued else DEVICE_LANES
    wanted = wanted or next(lanes for lanes, most in widths.items() if rows <= most)
    lanes = min(wanted, _power_of_two(int(_TILE_SHARE * memory) // (state + data)))
    room = min(_DEVICE_ROWS, _power_of_two(int(_CHUNK_SHARE * memory) // data))
    tiles = 1 if rows <= lanes else _QUEUED_TILES if queued else _TILES
    return lanes, max(lanes, min(tiles * lanes, room))


def search_lanes(series: int) -> int:
    """The lanes of a search's programs, whatever each call brings."""
    narrow, wide, *_ = QUEUE_LANES
    return narrow if 4 * series <= narrow else wide


def stand_in_sizes(lanes: int, chunk: int, draft: bool) -> tuple[int, int]:
    """The tile and the chunk of a program for small batches. A single row compiles quickest."""
    return (1, 1) if draft else (lanes, min(chunk, 8 * lanes))


def one_by_one(data: int, rows: int) -> bool:
    """Whether a batch would leave so much of a tile idle that a narrow program is worth having."""
    return 0 < rows <= (4 if data > 2**12 else 1)


@functools.cache
def _has_wide_vectors() -> bool:
    extensions = np.show_config("dicts")["SIMD Extensions"]
    names = (*extensions.get("baseline", ()), *extensions.get("found", ()))
    return any(name.startswith(("AVX512", "X86_V4")) for name in names)


def _power_of_two(limit: int) -> int:
    return 1 << max(0, limit.bit_length() - 1)
