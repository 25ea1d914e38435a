"""Run jobs on arrays that have values: in chunks of one shape, on all cores."""

import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from arimajax._runtime.cache import from_disk_or
from arimajax._runtime.devices import devices_of, exchange, on_each, own_rows
from arimajax._runtime.indexing import Index, Key, broadcast
from arimajax._runtime.job import Job, Routes, Rows
from arimajax._runtime.precision import Caller, float64, is_float
from arimajax._runtime.progress import Advance, compiling, progress_bar
from arimajax._runtime.sizes import Target, one_by_one, stand_in_sizes, tile_and_chunk
from arimajax._runtime.xla import aligned_zeros, cpu_options

# A running program cannot be interrupted. So on a CPU one call gets no more than this many numbers
# of state times time steps, which take under a second to fit, unless a single tile has more.
_CPU_CALL_WORK = 2**28

# The process that first ran a program. A fork inherits this, but not the threads that XLA runs on.
_first_process: int | None = None


@progress_bar()
def run_eager(
    jobs: Sequence[Job],
    rows: Rows,
    routes: Routes,
    batch: tuple[int, ...],
    caller: Caller,
    advance: Advance,
    crop: Callable[[Any], Any],
) -> Any:
    refuse_fork()
    size = math.prod(batch)
    layout = batch or (1,)

    def spread_out(x: NDArray[Any]) -> NDArray[Any]:
        return broadcast(x if batch else x[None], layout + x.shape[len(batch) :])

    key, history = rows.key, rows.history if rows.key else tuple(map(spread_out, rows.history))
    rows = Rows(history, jax.tree.map(spread_out, rows.other))
    route, work = (np.broadcast_to(x, batch).reshape(size) for x in routes)
    # On a device, a second thread prepares the next chunk while one runs.
    workers = _cores() if caller.platform == "cpu" else 2
    devices, mine = devices_of(caller), np.arange(size)[own_rows(caller)]
    spread = len(devices)

    plans = []
    for index in np.unique(route[mine]).tolist() or [0]:
        members = mine[route[mine] == index]
        members = members[np.argsort(-work[members], kind="stable")]
        job, ndims = jobs[index], (len(key or layout), len(layout))
        state, data = job.row_size(_chunk_shapes(rows, ndims, 1, job))
        lanes, capacity = tile_and_chunk(caller.platform, state, data, -(-len(members) // spread))
        if job.build == "own" and one_by_one(caller.platform, data, size):
            lanes = capacity = 1
        if job.build in ("draft", "general") and caller.platform == "cpu":
            lanes, capacity = stand_in_sizes(lanes, capacity, job.build == "draft")
        shapes = _chunk_shapes(rows, ndims, capacity * spread, job)
        if caller.platform == "cpu":
            steps = max((x.shape[1] for x in jax.tree.leaves(shapes.history)), default=1)
            capacity = min(capacity, lanes * max(1, _CPU_CALL_WORK // (lanes * state * steps)))
        chunks = _split(members, capacity, lanes, workers, spread)
        plans.append((job, Target(caller.platform, lanes), shapes, chunks))

    def prepare(plan: tuple[Any, Target, Rows, list[Index]]) -> Any:
        leaves, tree = jax.tree.flatten(plan[2])
        return _compile(*plan[:2], tree, tuple(leaves), devices)

    tasks: list[tuple[Any, Rows, list[Index]]] = []
    for program, (*_, shapes, chunks) in zip(_map(prepare, plans, workers), plans, strict=True):
        tasks += [(program, shapes, chunks[i : i + spread]) for i in range(0, len(chunks), spread)]

    empty, tree = jax.tree.flatten(crop(_no_results(program)))
    results = [np.empty((size, *x.shape[1:]), x.dtype) for x in empty]

    def run(task: tuple[Any, Rows, list[Index]]) -> int:
        program, shapes, chunks = task
        places = [np.unravel_index(chunk, layout) for chunk in chunks]
        sources = [tuple(axis[chunk] for axis in key) for chunk in chunks] if key else places
        inputs = Rows(
            jax.tree.map(functools.partial(_gather, sources), rows.history, shapes.history),
            jax.tree.map(functools.partial(_gather, places), rows.other, shapes.other),
        )
        counts = np.array(list(map(len, chunks)), np.int32)
        with float64():
            outputs = jax.tree.leaves(crop(jax.tree.map(np.asarray, program(inputs, counts))))
        for result, output in zip(results, outputs, strict=True):
            for chunk, part in zip(chunks, _shares(output, spread), strict=True):
                result[chunk] = part[: len(chunk)]
        return sum(map(len, chunks))

    for done in _map(run, tasks, workers):
        advance(done)
    exchange(results, caller)
    advance(size - len(mine))
    return jax.tree.unflatten(tree, [x.reshape(batch + x.shape[1:]) for x in results])


def refuse_fork() -> None:
    """Raise in a forked process, where a program would wait for ever."""
    global _first_process
    _first_process = _first_process or os.getpid()
    if _first_process != os.getpid():
        raise RuntimeError(
            "This process was forked after arimajax had run, and JAX would hang in it. Start "
            'workers with multiprocessing.get_context("spawn"), or pass all series in one call, '
            "which uses every core."
        )


def _map(function: Callable[[Any], Any], items: list[Any], workers: int) -> Iterator[Any]:
    if min(workers, len(items)) < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # An interruption waits for no call.


@functools.lru_cache(maxsize=128)
def _compile(
    job: Job, target: Target, tree: Any, shapes: tuple[Any, ...], devices: tuple[Any, ...]
) -> Any:
    def build(name: str) -> Any:
        def run(rows: Rows, counts: jax.Array) -> Any:
            return job(rows, counts[0], target)

        run.__name__ = name
        program = jax.jit(on_each(run, devices))
        counts = jax.ShapeDtypeStruct((len(devices),), np.int32)
        options = cpu_options(job.build != "draft", _cores()) if target.platform == "cpu" else None
        with compiling():
            return program.lower(tree.unflatten(shapes), counts).compile(options)

    with float64(), jax.default_device(devices[0]):
        types = [(x.shape, str(x.dtype)) for x in shapes]
        return from_disk_or(build, (job, target, str(tree), types), devices)


@functools.lru_cache(maxsize=128)
def _no_results(program: Any) -> Any:
    return jax.tree.map(lambda x: np.empty((0, *x.shape[1:]), x.dtype), program.out_info)


def _chunk_shapes(rows: Rows, batch_ndims: tuple[int, int], capacity: int, job: Job) -> Rows:
    def shape(x: NDArray[Any], timed: bool) -> jax.ShapeDtypeStruct:
        core = x.shape[batch_ndims[not timed] :]
        if timed:
            core = (job.padded_length(core[0]), *core[1:])
        return _buffer_type((capacity, *core), x.dtype)

    return Rows(
        jax.tree.map(lambda x: shape(x, True), rows.history),
        jax.tree.map(lambda x: shape(x, False), rows.other),
    )


@functools.lru_cache(maxsize=1024)
def _buffer_type(shape: tuple[int, ...], dtype: np.dtype[Any]) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.float64 if is_float(np.empty(0, dtype)) else dtype)


def _split(members: Index, capacity: int, lanes: int, workers: int, devices: int) -> list[Index]:
    """Deal the members out like cards, so that every worker gets its share of the long ones.

    Each call takes one chunk for every device.
    """
    calls = -(-len(members) // (capacity * devices))
    calls = max(calls, min(-(-calls // workers) * workers, len(members) // (lanes * devices)))
    return [members[first :: calls * devices] for first in range(calls * devices)]


def _gather(keys: list[Key], x: NDArray[Any], shape: jax.ShapeDtypeStruct) -> NDArray[Any]:
    """The rows of each chunk in its part of a buffer, with NaN before a history that is shorter."""
    buffer = aligned_zeros(shape)
    for key, part in zip(keys, _shares(buffer, len(keys)), strict=True):
        rows, part = x[key], part[: len(key[0])]
        if rows.shape != part.shape:
            start = part.shape[1] - rows.shape[1]
            part[:, :start], part = np.nan, part[:, start:]
        part[...] = rows
    return buffer


def _shares(x: NDArray[Any], devices: int) -> NDArray[Any]:
    return x.reshape(devices, len(x) // devices, *x.shape[1:])


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
