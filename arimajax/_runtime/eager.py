"""Run jobs on arrays that have values: in chunks of one shape, on all cores."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from arimajax._runtime import transfers
from arimajax._runtime.cache import from_disk_or
from arimajax._runtime.cores import cores, in_threads
from arimajax._runtime.devices import devices_of, exchange, memory_of, on_each, own_rows
from arimajax._runtime.indexing import Index, Lookup, as_slice, broadcast, unflatten
from arimajax._runtime.job import Job, Routes, Rows
from arimajax._runtime.precision import AnyArray, Caller, float64, is_float
from arimajax._runtime.progress import Advance, compiling, progress_bar
from arimajax._runtime.sizes import Target, cpu_sizes, device_sizes, one_by_one, stand_in_sizes
from arimajax._runtime.xla import cpu_options

# A running program cannot be interrupted. So on a CPU one call gets no more than this many numbers
# of state times time steps, which take under a second to fit, unless a single tile has more.
_CPU_CALL_WORK = 2**28
# On an accelerator, a second thread moves the next chunk while one runs.
DEVICE_THREADS = 2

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
    stay: bool,
) -> Any:
    refuse_fork()
    size = math.prod(batch)
    layout, on_cpu = batch or (1,), caller.platform == "cpu"
    devices = devices_of(caller)
    if size == len(devices) == 1 and on_cpu and not caller.collective:
        job = jobs[np.asarray(routes.job).item()]
        if job.build in ("own", "draft"):
            results = crop(_run_alone(job, rows, len(batch), devices))
            advance(1)
            return unflatten(results, batch)
    stay = stay and caller.uses_jax and not (on_cpu or caller.collective) and size > 0

    def spread_out(x: AnyArray) -> AnyArray:
        return broadcast(x if batch else x[None], layout + x.shape[len(batch) :])

    history = tuple(map(np.asarray, rows.history)) if on_cpu else rows.history
    history = history if rows.key else tuple(map(spread_out, history))
    rows = Rows(history, jax.tree.map(spread_out, rows.other), rows.key)
    workers = cores() if on_cpu else DEVICE_THREADS
    mine = np.arange(size)[own_rows(caller)]
    spread, ndims = len(devices), (len(rows.key or layout), len(layout))

    plans = []
    for job, members in _members(jobs, routes, batch, mine):
        state, data = job.row_size(_chunk_shapes(rows, ndims, 1, job))
        if on_cpu:
            lanes, capacity = cpu_sizes(state, data, large=job.build == "own")
            if job.build == "own" and one_by_one(data, size):
                lanes = capacity = 1
            if job.build in ("draft", "general"):
                lanes, capacity = stand_in_sizes(lanes, capacity, job.build == "draft")
            shapes = _chunk_shapes(rows, ndims, capacity * spread, job)
            steps = max((x.shape[1] for x in jax.tree.leaves(shapes.history)), default=1)
            capacity = min(capacity, lanes * max(1, _CPU_CALL_WORK // (lanes * state * steps)))
            chunks = _deal(members, capacity, lanes, workers, spread)
        else:
            count, memory = -(-len(members) // spread), memory_of(devices)
            lanes, capacity = device_sizes(state, data, count, job.queued, memory, job.lanes)
            shapes = _chunk_shapes(rows, ndims, capacity * spread, job)
            calls = -(-len(members) // (capacity * spread))
            chunks = np.array_split(members, calls * spread) if calls else []
        plans.append((job, Target(caller.platform, lanes), shapes, chunks))

    def prepare(plan: tuple[Any, Target, Rows, list[Index]]) -> Any:
        leaves, tree = jax.tree.flatten(plan[2])
        return _compile(*plan[:2], tree, tuple(leaves), devices)

    tasks: list[tuple[Any, Rows, list[Index]]] = []
    for program, (*_, shapes, chunks) in zip(
        in_threads(prepare, plans, workers), plans, strict=True
    ):
        tasks += [(program, shapes, chunks[i : i + spread]) for i in range(0, len(chunks), spread)]

    empty, tree = jax.tree.flatten(crop(_no_results(program)))
    results = [np.empty((0 if stay else size, *x.shape[1:]), x.dtype) for x in empty]
    staying: list[tuple[list[Index], Any]] = []

    def run(task: tuple[Any, Rows, list[Index]]) -> int:
        program, shapes, chunks = task
        counts = np.array(list(map(len, chunks)), np.int32)
        with float64():
            if on_cpu:
                outputs = program(transfers.in_buffers(rows, chunks, layout, shapes), counts)
                outputs = crop(jax.tree.map(np.asarray, outputs))
            else:
                outputs = program(transfers.upload(rows, chunks, shapes, devices), counts)
                outputs = transfers.download(outputs, int(counts.max()), crop, devices, stay)
        if stay:
            staying.append((chunks, outputs))
        else:
            places = chunks if on_cpu else list(map(as_slice, chunks))
            for result, output in zip(results, jax.tree.leaves(outputs), strict=True):
                for place, count, part in zip(
                    places, counts, transfers.shares(output, spread), strict=True
                ):
                    result[place] = part[:count]
        return int(counts.sum())

    for done in in_threads(run, tasks, workers):
        advance(done)
    exchange(results, caller)
    advance(size - len(mine))
    with float64() if stay else contextlib.nullcontext():
        return unflatten(
            transfers.in_order(staying) if stay else jax.tree.unflatten(tree, results), batch
        )


def _run_alone(job: Job, rows: Rows, batch_ndim: int, devices: tuple[Any, ...]) -> Any:
    """One series on a CPU. To plan its chunks would take longer than to run it."""
    history = (np.asarray(x)[rows.key] if rows.key else x for x in rows.history)
    leaves, tree = jax.tree.flatten(Rows(tuple(history), rows.other))
    arrays, shapes = [], []
    for place, x in enumerate(leaves):
        timed = place < len(rows.history)
        core = x.shape[1 if timed and rows.key else batch_ndim :]
        row = np.asarray(x[np.zeros(1, int),] if isinstance(x, Lookup) else x).reshape(1, *core)
        shape = (1, job.padded_length(core[0]), *core[1:]) if timed else row.shape
        shapes.append(_buffer_type(shape, row.dtype))
        arrays.append(transfers.padded_rows(row, shapes[-1]))
    program = _compile(job, Target("cpu"), tree, tuple(shapes), devices)
    with float64():
        results = program(jax.tree.unflatten(tree, arrays), np.ones(1, np.int32))
    return jax.tree.map(np.array, results)


def _members(
    jobs: Sequence[Job], routes: Routes, batch: tuple[int, ...], rows: Index
) -> Iterator[tuple[Job, Index]]:
    """Each job that is needed and its rows, longest first. Even no rows need a job."""
    route, work = (np.broadcast_to(x, batch).reshape(-1) for x in routes[:2])
    route = route[as_slice(rows)]
    used = np.flatnonzero(np.bincount(route)).tolist() or [0]
    uneven = np.size(routes.work) > 1 and np.ptp(routes.work) > 0
    for index in used:
        members = rows[route == index] if used[1:] else rows
        yield jobs[index], members[np.argsort(-work[members], kind="stable")] if uneven else members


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
        options = cpu_options(job.build != "draft", cores()) if target.platform == "cpu" else None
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
    """Narrow numbers are quicker to send, and need no program of their own."""
    wide = np.promote_types(dtype, np.int32) if dtype.kind == "i" else dtype
    return jax.ShapeDtypeStruct(shape, np.float64 if is_float(np.empty(0, dtype)) else wide)


def _deal(members: Index, capacity: int, lanes: int, workers: int, devices: int) -> list[Index]:
    """Deal the members out like cards, so that every worker gets its share of the long ones.

    Each call takes one chunk for every device.
    """
    calls = -(-len(members) // (capacity * devices))
    calls = max(calls, min(-(-calls // workers) * workers, len(members) // (lanes * devices)))
    return [members[first :: calls * devices] for first in range(calls * devices)]
