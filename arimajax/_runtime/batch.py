"""The one door to batched work, for eager and traced calls alike."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from arimajax._runtime.eager import run_eager
from arimajax._runtime.job import Job, Routes, Rows
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.progress import Advance, silent
from arimajax._runtime.traced import run_traced


def run_batch(
    jobs: Sequence[Job],
    rows: Rows,
    routes: Routes | None,
    batch: tuple[int, ...],
    caller: Caller,
    *,
    advance: Advance = silent,
    steps: int | None = None,
) -> Any:
    """Each series' results from its job, with the batch shape in front.

    `steps` keeps that much of the last axis of every result: from its end, if negative.
    """
    routes = routes or Routes(np.int32(0), np.int32(0))

    def crop(results: Any) -> Any:
        if steps is None:
            return results
        return jax.tree.map(lambda x: x[..., steps:] if steps < 0 else x[..., :steps], results)

    if caller.traced:
        return crop(run_traced(jobs, rows, routes, batch, caller))
    return run_eager(jobs, rows, routes, batch, caller, advance, crop)


def align(x: AnyArray, core_ndim: int, batch: tuple[int, ...]) -> AnyArray:
    """Give `x` as many batch axes as `batch` has, before its last `core_ndim` axes."""
    return x.reshape((1,) * (len(batch) + core_ndim - x.ndim) + x.shape)
