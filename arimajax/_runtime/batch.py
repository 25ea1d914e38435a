"""The one way to map a function over series, for eager and traced calls alike."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from arimajax._runtime.eager import run_eager
from arimajax._runtime.job import Job, Routes, Rows
from arimajax._runtime.ledger import needs_own
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.progress import Advance, silent
from arimajax._runtime.traced import run_traced

# Cuts the results of some rows down to what is wanted of them.
Crop = Callable[[Any], Any]


def map_series(
    jobs: Sequence[Job],
    rows: Rows,
    batch: tuple[int, ...],
    caller: Caller,
    routes: Routes | None = None,
    *,
    crop: Crop | None = None,
    advance: Advance = silent,
    stay: bool = False,
) -> Any:
    """Each series' results from the job that it is routed to, with the batch shape in front.

    An eager call gives NumPy arrays. With `stay`, a caller of JAX's gets an accelerator's own.
    """
    routes, crop = routes or Routes(), crop or (lambda results: results)
    if caller.traced:
        return crop(run_traced(jobs, rows, routes, batch, caller))
    if jobs[0].build is None:
        drafts = [job._replace(build="draft") for job in jobs]
        steps = max((x.shape[len(rows.key or batch)] for x in rows.history), default=1)
        own = needs_own(jobs, drafts, routes, batch, steps, caller)
        jobs = [job._replace(build="own") for job in jobs] if own else drafts
    return run_eager(jobs, rows, routes, batch, caller, advance, crop, stay)


def first_steps(count: int) -> Crop:
    return functools.partial(jax.tree.map, lambda x: x[..., :count])


def last_steps(count: int) -> Crop:
    return functools.partial(jax.tree.map, lambda x: x[..., x.shape[-1] - count :])


def align(x: AnyArray, core_ndim: int, batch: tuple[int, ...]) -> AnyArray:
    """Give `x` as many batch axes as `batch` has, before its last `core_ndim` axes."""
    return x.reshape((1,) * (len(batch) + core_ndim - x.ndim) + x.shape)
