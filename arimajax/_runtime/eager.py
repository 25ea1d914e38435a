"""Run jobs on arrays that have values: in chunks of one shape, on all cores."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from arimajax._runtime.job import Job, Routes, Rows, row_size
from arimajax._runtime.precision import Caller, float64, is_float
from arimajax._runtime.progress import Advance
from arimajax._runtime.sizes import Target, round_up, tile_and_chunk

# Lengths are rounded up to this times a power of two, so that tomorrow's data finds its program.
_SHORTEST = 160
Index = NDArray[np.intp]


def run_eager(
    jobs: Sequence[Job],
    rows: Rows,
    routes: Routes,
    batch: tuple[int, ...],
    caller: Caller,
    advance: Advance,
    crop: Callable[[Any], Any],
) -> Any:
    size = math.prod(batch)
    layout = batch or (1,)
    rows = jax.tree.map(lambda x: np.broadcast_to(x, layout + x.shape[len(batch) :]), rows)
    route, work = (np.broadcast_to(x, batch).reshape(size) for x in routes)
    # On a device, a second thread prepares the next chunk while one runs.
    workers = _cores() if caller.platform == "cpu" else 2

    tasks: list[tuple[Any, Rows, Index]] = []
    for index in np.unique(route).tolist() or [0]:
        members = np.flatnonzero(route == index)
        members = members[np.argsort(-work[members], kind="stable")]
        one_row = _chunk_shapes(rows, len(layout), 1)
        lanes, capacity = tile_and_chunk(
            caller.platform, *row_size(jobs[index], one_row), len(members)
        )
        shapes = _chunk_shapes(rows, len(layout), capacity)
        leaves, tree = jax.tree.flatten(shapes)
        program = _compile(
            jobs[index], Target(caller.platform, lanes), tree, tuple(leaves), caller.place
        )
        tasks += [(program, shapes, chunk) for chunk in _split(members, capacity, lanes, workers)]

    empty = crop(jax.tree.map(lambda x: np.empty((0, *x.shape[1:]), x.dtype), program.out_info))
    results = jax.tree.map(lambda x: np.empty((size, *x.shape[1:]), x.dtype), empty)

    def run(task: tuple[Any, Rows, Index]) -> int:
        program, shapes, chunk = task
        where = np.unravel_index(chunk, layout)
        inputs = jax.tree.map(lambda x, shape: _pad(x[where], shape), rows, shapes)
        with float64():
            outputs = crop(jax.tree.map(np.asarray, program(inputs, np.int32(len(chunk)))))
        for result, output in zip(jax.tree.leaves(results), jax.tree.leaves(outputs), strict=True):
            result[chunk] = output[: len(chunk)]
        return len(chunk)

    with ThreadPoolExecutor(workers) as pool:
        for done in (pool.map if min(workers, len(tasks)) > 1 else map)(run, tasks):
            advance(done)
    return jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), results)


@functools.lru_cache(maxsize=128)
def _compile(job: Job, target: Target, tree: Any, shapes: tuple[Any, ...], device: Any) -> Any:
    with float64(), jax.default_device(device):
        program = jax.jit(lambda rows, count: job(rows, count, target))
        lowered = program.lower(tree.unflatten(shapes), jax.ShapeDtypeStruct((), np.int32))
        return lowered.compile(_cpu_options(job) if target.platform == "cpu" else None)


def _cpu_options(job: Job) -> dict[str, Any]:
    """Settings that shorten compilation and leave the code as fast."""
    options: dict[str, Any] = {"xla_cpu_parallel_codegen_split_count": min(_cores(), 32)}
    if jax.__version_info__ < (0, 11):
        options["xla_cpu_use_fusion_emitters"] = False
    if not getattr(job, "fully_optimised", False):
        options["xla_backend_optimization_level"] = 2
    return options


def _chunk_shapes(rows: Rows, batch_ndim: int, capacity: int) -> Rows:
    def shape(x: NDArray[Any], timed: bool) -> jax.ShapeDtypeStruct:
        core = x.shape[batch_ndim:]
        if timed:
            core = (round_up(core[0], _SHORTEST), *core[1:])
        return jax.ShapeDtypeStruct((capacity, *core), np.float64 if is_float(x) else x.dtype)

    return Rows(
        jax.tree.map(lambda x: shape(x, True), rows.history),
        jax.tree.map(lambda x: shape(x, False), rows.other),
    )


def _split(members: Index, capacity: int, lanes: int, workers: int) -> list[Index]:
    """Deal the members out like cards, so that every worker gets its share of the long ones."""
    count = -(-len(members) // capacity)
    count = max(count, min(-(-count // workers) * workers, len(members) // lanes))
    return [members[first::count] for first in range(count)]


def _pad(x: NDArray[Any], shape: jax.ShapeDtypeStruct) -> NDArray[Any]:
    padded = np.zeros(shape.shape, shape.dtype)
    if x.shape[1:] == shape.shape[1:]:
        padded[: len(x)] = x
    else:
        start = shape.shape[1] - x.shape[1]
        padded[: len(x), :start] = np.nan
        padded[: len(x), start:] = x
    return padded


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
