"""Run jobs inside a caller's JAX program."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from arimajax._runtime.emulated import from_words
from arimajax._runtime.job import Job, Routes, Rows
from arimajax._runtime.precision import AnyArray, Caller, float64, is_float
from arimajax._runtime.rowwise import row_types, rowwise
from arimajax._runtime.sizes import Target, cpu_sizes, device_sizes
from arimajax._runtime.xla import FEWEST_TRACED_LANES, REVERSIBLE_LANES


def run_traced(
    jobs: Sequence[Job], rows: Rows, routes: Routes, batch: tuple[int, ...], caller: Caller
) -> Any:
    size = math.prod(batch)
    # Where the data are constants, only the jobs that they need are compiled.
    used = range(len(jobs)) if isinstance(routes.job, Array) else np.unique(routes.job).tolist()
    routes = Routes(*(jnp.broadcast_to(jnp.asarray(x, jnp.int32), batch) for x in routes))
    leaves, tree = jax.tree.flatten((rows, routes))
    packed = tuple(isinstance(x, np.ndarray) and x.dtype == np.float64 for x in leaves)

    def flatten(x: AnyArray, pack: bool) -> Array:
        if pack:  # As pairs of 32-bit words, a float64 constant passes through JAX unrounded.
            x = np.ascontiguousarray(x[..., None]).view(np.uint32)
        core = x.shape[len(batch) :]
        return jnp.broadcast_to(x, batch + core).reshape(size, *core)

    # Rows without numbers are made inside, or a gradient would carry them into a `shard_map`.
    cores = [x.shape[len(batch) :] for x in leaves]
    empty = tuple(
        (core, x.dtype) if 0 in core else None for x, core in zip(leaves, cores, strict=True)
    )
    packed = tuple(pack for pack, blank in zip(packed, empty, strict=True) if not blank)
    flat = list(
        map(flatten, (x for x, blank in zip(leaves, empty, strict=True) if not blank), packed)
    )
    chosen = tuple((index, jobs[index]) for index in used or [0])
    program = _Program(chosen, tree, empty, packed, caller.dtype)
    with float64():
        types = (jax.ShapeDtypeStruct(x.shape, x.dtype) for x in flat)
        shapes = _nested.eval_shape(program, Target(caller.platform), *types)
    results = rowwise(program, flat, row_types(jax.tree.leaves(shapes)))
    results = [x.reshape(batch + x.shape[1:]) for x in results]
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


@dataclasses.dataclass(frozen=True)
class _Program:
    """Each job takes its own rows to the front, and skips the tiles behind them."""

    jobs: tuple[tuple[int, Job], ...]
    tree: Any
    empty: tuple[Any, ...]  # For each leaf, None or the shape and type of its empty rows.
    packed: tuple[bool, ...]
    dtype: np.dtype[Any]

    def __call__(self, target: Target, *flat: Array) -> list[Array]:
        return jax.tree.leaves(_nested(self, target, *flat))

    def run(self, target: Target, *flat: Array) -> Any:
        size = len(flat[0])
        # An empty batch still needs the shapes of its results.
        filled = [x if size else jnp.zeros((1, *x.shape[1:]), x.dtype) for x in flat]
        wide = (
            from_words(x, target) if pack else _widen(x)
            for x, pack in zip(filled, self.packed, strict=True)
        )
        rows, routes = self.tree.unflatten(
            _widen(jnp.zeros((max(size, 1), *x[0]), x[1])) if x else next(wide) for x in self.empty
        )
        merged = None
        for index, job in self.jobs:
            mine = routes.job == index
            results = _run_job(job, rows, mine, routes.work, target)
            merged = results if merged is None else _choose(mine, results, merged)
        return jax.tree.map(
            lambda x: x[:size].astype(self.dtype if is_float(x) else x.dtype), merged
        )


def _run_job(job: Job, rows: Rows, mine: Array, work: Array, target: Target) -> Any:
    size = len(mine)
    if target.platform != "cpu":
        lanes = device_sizes(*job.row_size(rows), size, job.queued)[0]
    elif (lanes := cpu_sizes(*job.row_size(rows))[0]) > 1:
        differentiated = target.reversible or target.forward
        lanes = REVERSIBLE_LANES if differentiated else max(lanes, FEWEST_TRACED_LANES)
    lanes = min(size, lanes)
    order = jnp.argsort(jnp.where(mine, -work, 1))
    padded = jnp.pad(order, (0, -size % lanes), mode="edge")
    rows = jax.tree.map(lambda x: x[padded], rows)
    results = job(rows, jnp.sum(mine), target._replace(lanes=lanes, traced=True))
    back = jnp.zeros_like(order).at[order].set(jnp.arange(size, dtype=order.dtype))
    return jax.tree.map(lambda x: x[back], results)


_nested = jax.jit(_Program.run, static_argnums=(0, 1))


def _widen(x: Array) -> Array:
    return x.astype(jnp.float64) if is_float(x) else x


def _choose(mask: Array, chosen: Any, other: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(mask, a.T, b.T).T, chosen, other)
