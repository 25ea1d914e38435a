"""Every workaround for how XLA compiles and runs programs. None of them changes a result.

`tests/runtime/test_xla.py` shows whether they still hold, and whether they are still needed.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.interpreters import ad, batching, mlir
from numpy.typing import NDArray

from arimajax._runtime.sizes import Target

# This is `jax.extend.core.Primitive`. Importing that module adds to the key of every `jit`, so a
# function in which this package is first loaded would be compiled again on its second call.
Primitive = type(lax.add_p)

# At a caller's optimisation level, LLVM unrolls a shorter loop in place of vectorising it.
FEWEST_TRACED_LANES = 32
# Each operation of a reversible loop is dispatched by itself, so it needs more work to do.
REVERSIBLE_LANES = 256


def cpu_options(optimised: bool, cores: int) -> dict[str, bool | int | str]:
    """The compiler's options for the programs of eager calls.

    Region analysis spares a loop copies of its state. LLVM's first level compiles in half the time
    of its third and runs as fast. Without any level, a program runs ten times slower. Such a
    draft compiles a tenth sooner with narrow vectors, and with one kernel for each sum. Unless it
    is asked for more, XLA uses only half of each register of a core with AVX-512.
    """
    options: dict[str, bool | int | str] = {
        "xla_cpu_copy_insertion_use_region_analysis": optimised,
        "xla_backend_optimization_level": int(optimised),
        "xla_cpu_parallel_codegen_split_count": min(cores, 32),
        "xla_cpu_prefer_vector_width": 512 if optimised else 64,
    }
    if not optimised:
        options["xla_disable_hlo_passes"] = "tree_reduction_rewriter"
    if jax.__version_info__ < (0, 11):
        options["xla_cpu_use_fusion_emitters"] = False
    return options


def stored(x: Array) -> Array:
    """`x`, computed only once, as are its derivatives.

    On a CPU, XLA repeats cheap operations for each element that uses them, and passes over
    optimisation barriers. It does not repeat a division, so this divides by one, in a way that
    XLA does not see through. LLVM does, and leaves the division out.
    """
    return _stored.bind(x)


def _divided_by_one(x: Array) -> Array:
    return x / ((x == x) | (x != x)).astype(x.dtype)


_stored = Primitive("arimajax_stored")
_stored.def_impl(lambda x: x)
_stored.def_abstract_eval(lambda x: x)
ad.deflinear2(_stored, lambda cotangent, _: [stored(cotangent)])
batching.defvectorized(_stored)
mlir.register_lowering(_stored, lambda _, x: [x])
mlir.register_lowering(_stored, mlir.lower_fun(_divided_by_one, False), "cpu")


def choose_once(mask: Array, chosen: Array, other: Array | float) -> Array:
    """`jnp.where`, for a result that is used in several places."""
    return stored(jnp.where(mask, chosen, other))


def outer(x: Array, y: Array) -> Array:
    """x y', without computing either vector again for each element."""
    return stored(x)[:, None] * stored(y)


@jax.custom_jvp
def reciprocal(x: Array, wanted: Array) -> Array:
    """1 / x where it is wanted, and otherwise 0. It ends in the division, and so is stored."""
    return wanted.astype(x.dtype) / x


@reciprocal.defjvp
def _(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    result = reciprocal(*primals)
    return result, -tangents[0] * (result * result)


@jax.custom_jvp
def sine(x: Array) -> Array:
    """sin(x), with one cosine for all of its derivatives. XLA takes both for cheap operations."""
    return jnp.sin(x)


@sine.defjvp
def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return sine(*primals), stored(jnp.cos(*primals)) * tangents[0]


def in_pairs[Result](
    step: Callable[[Array, Result], Result], carry: Result, span: tuple[Array, Array]
) -> Result:
    """A loop over `span`, which takes in the time after it if its length is odd.

    A step cannot shift an array in place, so a plain loop copies the result back each time. Two
    steps in a turn write to each other's arrays instead. Before JAX 0.12 the two are fused, which
    takes twice as long.
    """
    if jax.__version_info__ < (0, 12):
        return lax.fori_loop(*span, step, carry)
    turns = (span[1] - span[0] + 1) // 2

    def turn(index: Array, carry: Result) -> Result:
        t = span[0] + 2 * index
        return step(t + 1, lax.optimization_barrier(step(t, carry)))

    return lax.fori_loop(0, turns, turn, carry)


def one_kernel[Result](function: Callable[..., Result], target: Target) -> Callable[..., Result]:
    """Have XLA compile `function` to a single CPU kernel, loops included.

    Before JAX 0.12 each operation of a loop body is otherwise dispatched by itself, which costs
    more than the arithmetic. The function must hold no reduction or matrix product: XLA may hand
    those to a library, which such a kernel cannot call.
    """
    if (
        target.platform != "cpu"
        or target.reversible
        or target.forward
        or jax.__version_info__ >= (0, 12)
    ):
        return function

    # XLA aborts on a kernel with an argument that it finds no use for, so one number of each is
    # handed back. A constant would be folded in, and leave such an argument; the barrier hides it.
    def tag(inner: Callable[[list[Array]], Result], arrays: list[Array]) -> Result:
        kernel = jax.jit(lambda arrays: (inner(arrays), [x[(0,) * x.ndim] for x in arrays]))
        arrays = lax.optimization_barrier(arrays)
        outputs = set_xla_metadata(kernel(arrays), xla_cpu_small_call="true", inlineable="false")
        return lax.optimization_barrier(outputs)[0]

    return without_empty_arrays(tag, function)


def without_empty_arrays[Result](
    call: Callable[[Callable[[list[Array]], Any], list[Array]], Any],
    function: Callable[..., Result],
    shares: int = 1,
) -> Callable[..., Result]:
    """Run `function` as `call(inner, arrays)`, with its empty arguments made anew inside.

    XLA aborts on an empty array that enters a single kernel or, in JAX 0.11, a `shard_map`. That
    one cuts the first axis into `shares`.
    """

    def run(*args: Any) -> Result:
        leaves, tree = jax.tree.flatten(args)

        def inner(arrays: list[Array]) -> Result:
            source = iter(arrays)
            whole = (
                next(source) if x.size else jnp.zeros((len(x) // shares, *x.shape[1:]), x.dtype)
                for x in leaves
            )
            return function(*jax.tree.unflatten(tree, whole))

        return call(inner, [x for x in leaves if x.size])

    return run


def aligned_zeros(shape: jax.ShapeDtypeStruct) -> NDArray[Any]:
    """A buffer that starts on a cache line. XLA copies any other before it runs a program."""
    size = math.prod(shape.shape) * shape.dtype.itemsize
    if size < 2**14:
        return np.zeros(shape.shape, shape.dtype)
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(shape.dtype).reshape(shape.shape)
