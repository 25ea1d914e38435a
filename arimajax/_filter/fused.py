"""A filter's whole time loop as one Pallas kernel, with a GPU thread for each series."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from arimajax._filter.series import Series
from arimajax._runtime.registers import registers, replay
from arimajax._runtime.sizes import Target

_THREADS = 128  # A warpgroup.


def fused_loop(
    step: Callable[[Series, Array, Any], Any],
    carry: Any,
    series: Series,
    span: tuple[Array, Array],
    target: Target,
) -> Any:
    """Like `time_loop`, for one column without gaps. Away from a GPU, Pallas interprets it."""
    leaves, tree = jax.tree.flatten(carry)
    (lanes,), dtype = series.start.shape, series.values.dtype
    shapes = [x.shape[:-1] for x in leaves]
    cuts = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1]

    def one_step(value: Array, start: Array, stop: Array, t: Array, *state: Array) -> list[Array]:
        # Every time reads the only row that there is.
        window = Series(value, start, stop, None)
        return jax.tree.leaves(step(window, t, jax.tree.unflatten(tree, state)))

    clock = [jax.ShapeDtypeStruct((), np.int32)] * 3
    value, *types = (jax.ShapeDtypeStruct(shape, dtype) for shape in ((1, 1), *shapes))
    program = jax.make_jaxpr(one_step)(value, *clock, *types)

    def kernel(block: Array, times: Any, values: Any, ends: Any, first: Any, last: Any) -> None:
        own = pl.ds(block * _THREADS, _THREADS)
        bounds = [registers([ends[side, own]], ()) for side in range(2)]

        def advance(t: Array, state: list[Array]) -> list[Array]:
            parts = map(np.reshape, np.split(registers(state, (-1,)), cuts), shapes)
            now = registers([values[t, own]], (1, 1)), *bounds, registers([t], ())
            return [x for part in replay(program, *now, *parts) for x in part.flat]

        state = [first[row, own] for row in range(first.shape[0])]
        for row, x in enumerate(lax.fori_loop(times[0], times[1], advance, state)):
            last[row, own] = x

    flat = jnp.concatenate([x.reshape(x.size // lanes, lanes) for x in leaves])
    ends = jnp.stack([series.start, series.stop]).astype(np.int32)
    inputs = [
        jnp.pad(x, ((0, 0), (0, -lanes % _THREADS))) for x in (series.values[:, 0], ends, flat)
    ]
    result, grid = jax.ShapeDtypeStruct(inputs[-1].shape, dtype), (-(-lanes // _THREADS),)
    if target.platform in ("gpu", "cuda"):
        call = plgpu.kernel(
            lambda *refs: kernel(lax.axis_index("block"), *refs),
            out_type=result,
            grid=grid,
            grid_names=("block",),
        )
    else:
        call = pl.pallas_call(
            lambda *refs: kernel(pl.program_id(0), *refs), result, grid=grid, interpret=True
        )
    parts = jnp.split(call(jnp.stack(span).astype(np.int32), *inputs)[:, :lanes], cuts)
    return jax.tree.unflatten(tree, map(jnp.reshape, parts, map(jnp.shape, leaves)))
