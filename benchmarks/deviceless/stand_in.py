"""Run the package's accelerator path with the CPU standing in for an H100."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np

from arimajax._estimate.estimation import UNFINISHED, Estimates, Estimator
from arimajax._optimize.driver import left_behind
from arimajax._runtime import devices, eager, loops, precision, transfers
from arimajax._runtime.job import Job
from arimajax._runtime.sizes import Target
from benchmarks.deviceless.replay import LANES, ROWS, Replay, play_queue


class Program(NamedTuple):
    job: Job
    target: Target
    tree: Any
    shapes: tuple[jax.ShapeDtypeStruct, ...]

    @property
    def estimator(self) -> Estimator | None:
        parts = self.job.function, *self.job.settings
        return next((x for x in parts if isinstance(x, Estimator)), None)


class Call(NamedTuple):
    program: Program
    rows: int
    rounds: int = 0
    refills: int = 0
    evaluations: int = 0  # Those that led to a result.


class StandIn:
    """Notes each call and transfer. Time spent on the device's behalf is not the host's."""

    def __init__(self, gigabytes: float) -> None:
        self.memory = int(0.75 * gigabytes * 1e9 / 8)  # JAX takes three quarters.
        self.replays: dict[tuple[Any, ...], Replay] = {}
        self.stub = functools.cache(self._stub)
        self.reset()

    def reset(self) -> None:
        self.calls: list[Call] = []
        self.sent = self.fetched = 0
        self.away, self.depth = 0.0, 0
        # The device's arrays are freed on its own time, when the next program runs.
        self.held: list[jax.Array] = []

    def host_seconds(self, function: Callable[[], Any]) -> float:
        """On one thread."""
        self.reset()
        with self.in_place():
            start = time.perf_counter()
            result = function()
            seconds = time.perf_counter() - start - self.away
        del result
        return seconds

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        send, download = transfers.send, transfers.download

        def counted_send(tree: Any, place: Any) -> Any:
            self.sent += _host_bytes(tree)
            return send(tree, place)

        def counted_download(*arguments: Any) -> Any:
            self.fetched += _host_bytes(results := download(*arguments))
            return results

        with (
            mock.patch.object(precision, "platform_of", return_value="gpu"),
            mock.patch.object(devices, "USUAL_MEMORY", self.memory),
            mock.patch.multiple(eager, _compile=self.timed(self.stub), DEVICE_THREADS=1),
            mock.patch.multiple(
                transfers,
                send=self.timed(counted_send),
                download=self.timed(counted_download),
                on_device=self.timed(transfers.on_device),
            ),
        ):
            yield

    def timed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **settings: Any) -> Any:
            start, self.depth = time.perf_counter(), self.depth + 1
            result = jax.block_until_ready(function(*arguments, **settings))
            self.held += [x for x in jax.tree.leaves(result) if isinstance(x, jax.Array)]
            self.depth -= 1
            self.away += 0 if self.depth else time.perf_counter() - start
            return result

        return run

    def _stub(self, job: Job, target: Target, tree: Any, shapes: Any, places: Any) -> Any:
        def with_rows(count: int, arrays: Any) -> Any:
            return jax.tree.map(
                lambda x: jax.ShapeDtypeStruct((count, *x.shape[1:]), x.dtype), arrays
            )

        program, few = Program(job, target, tree, shapes), with_rows(ROWS, shapes)
        real = _compile(job, Target("cpu", LANES), tree, few, places)
        replay, capacity = (
            self.replays.setdefault((job, tree, few), Replay(real)),
            shapes[0].shape[0],
        )

        def run(rows: Any, counts: Any) -> Any:
            self.held.clear()
            results = replay(rows, int(counts[0]))
            self.calls.append(_play(program, int(counts[0]), results))
            return jax.tree.map(
                lambda x: jax.device_put(np.resize(x, (capacity, *x.shape[1:]))), results
            )

        stub = self.timed(run)
        stub.out_info = with_rows(capacity, real.out_info)
        return stub


_compile = eager._compile


def _play(program: Program, rows: int, results: Any) -> Call:
    """Mark the fits that an impatient queue would leave."""
    if (estimator := program.estimator) is None:
        return Call(program, rows)
    found, lanes = results if isinstance(results, Estimates) else results[0], program.target.lanes
    left = left_behind(rows, lanes) if estimator.impatient else 0
    rounds = play_queue(found.evaluations, lanes, left, math.ceil(lanes * loops.REFILLED))
    useful = int(np.maximum(found.evaluations, 1)[rounds.finished].sum())
    found.evaluations[~rounds.finished] = UNFINISHED
    return Call(program, rows, rounds.count, rounds.refills, useful)


def _host_bytes(tree: Any) -> int:
    return sum(x.nbytes for x in jax.tree.leaves(tree) if isinstance(x, np.ndarray))
