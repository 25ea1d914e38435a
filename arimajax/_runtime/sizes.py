"""How long, wide and deep the compiled programs are.

A chunk is the rows that one call of a program takes. A tile is the rows of a chunk that move
through a filter together, one to a lane.
"""

from typing import NamedTuple

import jax

# Lengths are rounded up to this times a power of two, so that tomorrow's data finds its program.
SHORTEST = 160
# All in float64 numbers. A CPU tile's state should stay in cache; a device's only has to fit.
_CPU_CHUNK_DATA, _CPU_ROWS = 2**21, 2048
# Lanes, and the most state and data of one row that they suit. A larger state fills the vector
# registers by itself, and long series come in small batches.
_CPU_LANES = (16 if jax.__version_info__ >= (0, 12) else 32, 32, 2**12), (16, 1500, 2**18)
DEVICE_TILE = 2**26
DEVICE_LANES = (2**10, 2**14, 2**17)
_DEVICE_TILES_PER_CHUNK = 4


class Target(NamedTuple):
    """What a program is compiled for."""

    platform: str
    lanes: int = 1
    traced: bool = False  # Whether it is part of a caller's program, and so may get no rows.
    reversible: bool = False  # Whether reverse-mode derivatives may be asked for.
    forward: bool = False  # Whether forward-mode ones are taken of the whole program.
    fused: bool = False  # Whether the optimiser's time loop is a Pallas kernel.
    paired: bool = False  # Whether it may take two steps in a turn, which is slower to compile.


def round_up(size: int, smallest: int, doublings: int = 1) -> int:
    """The bucket of a length: `smallest` times a power of two, in steps of so many doublings."""
    needed = max(0, (size - 1) // smallest).bit_length()
    return smallest << -(-needed // doublings) * doublings


def tile_and_chunk(platform: str, state: int, data: int, rows: int) -> tuple[int, int]:
    """The rows of a tile and of a chunk, given the numbers of state and of data in each row.

    On a CPU neither depends on the number of rows, so a new batch size does not compile. A device
    gets one of a few sizes, because a tile that fills it would waste it on a small batch.
    """
    if platform == "cpu":
        lanes = next((n for n, *most in _CPU_LANES if state <= most[0] and data <= most[1]), 1)
        return lanes, max(2 * lanes, min(_CPU_ROWS, _power_of_two(_CPU_CHUNK_DATA // data)))
    wanted = next((lanes for lanes in DEVICE_LANES if rows <= lanes), DEVICE_LANES[-1])
    lanes = min(wanted, _power_of_two(DEVICE_TILE // (state + data)))
    return lanes, lanes * (_DEVICE_TILES_PER_CHUNK if rows > lanes else 1)


def stand_in_sizes(lanes: int, chunk: int, draft: bool) -> tuple[int, int]:
    """The tile and the chunk of a program for small batches. A single row compiles quickest."""
    return (1, 1) if draft else (lanes, min(chunk, 8 * lanes))


def one_by_one(platform: str, data: int, rows: int) -> bool:
    """Whether a batch would leave so much of a tile idle that a narrow program is worth having."""
    return platform == "cpu" and 0 < rows <= (4 if data > 2**12 else 1)


def _power_of_two(limit: int) -> int:
    return 1 << max(0, limit.bit_length() - 1)
