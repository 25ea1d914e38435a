"""Give a program's results for millions of rows, of which only a few thousand differ."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

# So few rows go to the real program at a time that it leaves none of them unfinished.
LANES, ROWS = 16, 32


class Replay:
    """Runs the real program on the CPU, once for each row that it has not seen before."""

    def __init__(self, program: Callable[..., Any]) -> None:
        self.program, self.places, self.parts = program, dict[int, int](), list[Any]()

    def __call__(self, rows: Any, count: int) -> Any:
        rows = jax.tree.map(np.asarray, rows)
        marks, first, index = np.unique(_marks(rows, count), return_index=True, return_inverse=True)
        new = first[[mark not in self.places for mark in marks.tolist()]]
        for mark in marks.tolist():
            self.places.setdefault(mark, len(self.places))
        self.parts += [self._run(rows, new[i : i + ROWS]) for i in range(0, len(new), ROWS)]
        self.parts = [jax.tree.map(lambda *x: np.concatenate(x), *self.parts)]
        places = np.array([self.places[mark] for mark in marks.tolist()])[index]
        return jax.tree.map(lambda x: x[places], self.parts[0])

    def _run(self, rows: Any, chosen: NDArray[np.intp]) -> Any:
        padded = jax.tree.map(lambda x: x[np.resize(chosen, ROWS)], rows)
        results = self.program(padded, np.int32([len(chosen)]))
        return jax.tree.map(lambda x: np.asarray(x)[: len(chosen)], results)


def _marks(rows: Any, count: int) -> NDArray[np.uint64]:
    rng, marks = np.random.default_rng(0), np.zeros(count, np.uint64)
    for x in jax.tree.leaves(rows):
        bits = x[:count].reshape(count, -1).view(f"u{x.itemsize}")
        weights = rng.integers(0, 2**63, bits.shape[1], np.uint64) * 2 + 1
        marks = (marks ^ marks >> 29) * 0x9E3779B97F4A7C15 + np.einsum("ij,j", bits, weights)
    return marks


class Rounds(NamedTuple):
    """How an optimiser's queue goes."""

    count: int
    refills: int
    finished: NDArray[np.bool_]


def play_queue(evaluations: NDArray[np.int32], lanes: int, left_behind: int, group: int) -> Rounds:
    """The rounds that problems take, if each lane takes the next one as soon as it is free."""
    needs = np.maximum(evaluations, 1)
    ends, ending = np.zeros(len(needs), int), np.zeros(needs.sum() + needs.max() + 2, np.int32)
    taken, busy, free, now, refills = 0, 0, lanes, 0, 0
    while True:
        new = needs[taken : taken + free]
        ends[taken : taken + len(new)] = now + new
        counts = np.bincount(new)
        ending[now : now + len(counts)] += counts
        taken, busy = taken + len(new), busy + len(new)
        if busy <= left_behind:
            return Rounds(now, refills, ends <= now)
        now += 1
        free = int(ending[now])
        busy, refills = busy - free, refills + -(-free // group)
