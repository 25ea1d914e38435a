"""A whole evaluation of the likelihood as one Pallas kernel, with a GPU thread for each series.

A thread finds the stationary start and the regression, and then goes over its series once for each
derivative. One derivative at a time fits its registers, where all of them together would not.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from arimajax._estimate.regression import best_coefficients, subtract
from arimajax._filter.filters import Chandrasekhar
from arimajax._filter.likelihood import Slopes, Sums, step_with_slope, step_with_sums
from arimajax._filter.series import Series
from arimajax._model.polynomials import Arma
from arimajax._runtime.registers import Registers, Threads, registers
from arimajax._runtime.sizes import Target

_THREADS = 128  # A warpgroup.


def fused_evaluation(
    arma: Arma, tangents: Arma, series: Series, target: Target
) -> tuple[Array, Sums, Slopes]:
    """The regression's coefficients, the sums of its residuals, and their slopes.

    The series has no gaps. Away from a GPU, Pallas interprets the kernel.
    """
    (length, columns, lanes), n = series.values.shape, len(tangents.ar)
    ends = jnp.stack([series.start, series.stop]).astype(np.int32)
    inputs = [series.values, ends, arma.joined(), jax.vmap(Arma.joined)(tangents)]
    inputs = [jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -lanes % _THREADS)]) for x in inputs]
    width = inputs[0].shape[-1]
    outputs = [
        jax.ShapeDtypeStruct((*shape, width), series.values.dtype)
        for shape in ((columns + 2,), (n, n + 2), (length, max(n - 1, 1)))
    ]
    split = functools.partial(
        Arma.split, sizes=list(map(len, jax.tree.leaves(arma))), season=arma.season
    )
    call = _launcher(functools.partial(_evaluate, split), outputs, width // _THREADS, target)
    totals, slopes, _ = call(jnp.stack(series.span).astype(np.int32), *inputs)
    totals, slopes = totals[:, :lanes], slopes[..., :lanes]

    below = jnp.pad(slopes[:, 3:], ((0, 0), (0, 1), (0, 0)))
    products = (
        below + below.swapaxes(0, 1) + jnp.where(np.eye(n, dtype=bool)[..., None], slopes[:, 2], 0)
    )
    sums = Sums(totals[None, :1], totals[1], totals[2])
    return totals[3:], sums, Slopes(slopes[:, 0], slopes[:, 1], products)


def _launcher(
    kernel: Callable[..., None], outputs: list[jax.ShapeDtypeStruct], blocks: int, target: Target
) -> Callable[..., Any]:
    if target.platform not in ("gpu", "cuda"):
        return pl.pallas_call(
            lambda *refs: kernel(pl.program_id(0), *refs), outputs, grid=(blocks,), interpret=True
        )

    def evaluate(*refs: Any) -> None:
        kernel(lax.axis_index("block"), *refs)

    # The other semantics solve for the layout of every operation, which takes ten times as long.
    options = plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane)
    return plgpu.kernel(
        evaluate, out_type=outputs, grid=(blocks,), grid_names=("block",), compiler_params=options
    )


def _evaluate(
    split: Callable[[Array], Arma],
    block: Array,
    times: Any,
    values: Any,
    ends: Any,
    coefficients: Any,
    tangents: Any,
    totals: Any,
    slopes: Any,
    kept: Any,
) -> None:
    """The arguments from `times` on are arrays in memory, and the last three are written.

    Row j of `slopes` gets the derivatives of the squares and of the log-determinant, and the sums
    of dv dv / F with itself and with each earlier direction. Their dv are `kept` for that.
    """
    own, span, n = pl.ds(block * _THREADS, _THREADS), (times[0], times[1]), tangents.shape[0]
    threads = Threads(ends[0, own])
    call, zero = threads.call, values.dtype.type(0)
    start, stop = (registers([ends[side, own]], ()) for side in range(2))

    def load(array: Any, *index: Array) -> Registers:
        return registers([array[(*index, row, own)] for row in range(array.shape[-2])])

    def store(array: Any, numbers: Any, *index: Array) -> None:
        for row, x in enumerate(x for leaf in jax.tree.leaves(numbers) for x in leaf.flat):
            array[(*index, row, own)] = threads.vector(x)

    def at(t: Array) -> tuple[Series, Registers]:
        """A series of one row, which the filter reads at any time."""
        return Series(load(values, t)[None], start, stop, None), registers([t], ())  # type: ignore[arg-type]

    def stationary(x: Array, columns: int = 1) -> Chandrasekhar:
        return Chandrasekhar.stationary(split(x), columns)

    beta, columns = registers([]), values.shape[1]
    if columns > 1:
        carry = call(lambda x: (stationary(x, columns), Sums.empty(columns)), load(coefficients))
        carry = threads.loop(lambda t, old: call(step_with_sums, old, *at(t)), carry, *span)
        beta = call(best_coefficients, carry[1].products)

    def step(carry: Any, earlier: Array, beta: Array, series: Series, t: Array) -> Any:
        state, tangent, sums, row = carry
        (state, v), (tangent, square, dF, dv) = step_with_slope(
            state, tangent, subtract(series, beta), t
        )
        added = square, dF * v.weight, dv * (dv * v.weight), earlier * (dv * v.weight)
        return (state, tangent, sums.add(v), tuple(map(jnp.add, row, added))), dv

    def begin(x: Array, direction: Array) -> Any:
        row = *[jnp.zeros(())] * 3, jnp.zeros(n - 1)
        return *jax.jvp(stationary, (x,), (direction,)), Sums.empty(1), row

    def along(j: Array, _: None) -> None:
        def advance(t: Array, carry: Any) -> Any:
            earlier = [
                lax.cond(i < j, lambda i=i: kept[t, i, own], lambda: threads.vector(zero))
                for i in range(n - 1)
            ]
            carry, dv = call(step, carry, registers(earlier), beta, *at(t))

            @pl.when(j < n - 1)
            def _() -> None:
                kept[t, j, own] = threads.vector(dv.flat[0])

            return carry

        carry = threads.loop(advance, call(begin, load(coefficients), load(tangents, j)), *span)
        store(totals, (carry[2], beta))
        store(slopes, carry[3], j)

    lax.fori_loop(jnp.int32(0), jnp.int32(n), along, None)
