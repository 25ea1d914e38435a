"""A float64 function of rows, as one operation of a caller's JAX program.

JAX applies `vmap`, derivatives and lowering long after a function has returned, and so outside any
float64 scope that it opened. This primitive's rules each open the scope again. Because every row
is computed by itself, a mapped axis simply becomes more rows.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

from arimajax._runtime.precision import NUMPY, Caller, float64, is_float
from arimajax._runtime.sizes import Target

# Hashable. Takes a `Target` and arrays, and returns arrays. All have the rows on their first axis,
# and there may be any number of rows.
Function = Callable[..., Sequence[Array]]

_primitive = Primitive("arimajax_rowwise")
_primitive.multiple_results = True


def rowwise(function: Function, rows: Sequence[Array]) -> list[Array]:
    # Inside `shard_map`, the results differ between devices if any argument does.
    own = [jax.typeof(x).manual_axis_type.varying for x in rows]
    missing = [tuple(frozenset().union(*own) - axes) for axes in own]
    rows = [
        lax.pcast(x, axes, to="varying") if axes else x
        for x, axes in zip(rows, missing, strict=True)
    ]
    return list(_primitive.bind(*rows, function=function))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _call(function: Function, platform: str, *rows: Array) -> list[Array]:
    return list(function(Target(platform), *rows))


def _substitute(chosen: Sequence[bool], new: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    """Interleave two lists, taking from `new` where `chosen`."""
    sources = iter(others), iter(new)
    return [next(sources[flag]) for flag in chosen]


def _holding(
    function: Function, target: Target, varied: Sequence[bool], held: Sequence[Array]
) -> Callable[..., list[Array]]:
    """The float results, as a function of the varied arguments alone that can be differentiated."""
    whole = functools.partial(function, target._replace(reversible=True))
    return lambda *args: [x for x in whole(*_substitute(varied, args, held)) if is_float(x)]


@dataclasses.dataclass(frozen=True)
class _Tangent:
    """Takes the arguments, then the tangents of the varied ones."""

    function: Function
    varied: tuple[bool, ...]

    def __call__(self, target: Target, *rows: Array) -> Sequence[Array]:
        args, tangents = rows[: len(self.varied)], rows[len(self.varied) :]
        point = tuple(x for x, flag in zip(args, self.varied, strict=True) if flag)
        held = [x for x, flag in zip(args, self.varied, strict=True) if not flag]
        return list(jax.jvp(_holding(self.function, target, self.varied, held), point, tangents)[1])


@dataclasses.dataclass(frozen=True)
class _Transposed:
    """Takes the arguments in which the function is not linear, then the cotangents."""

    function: Function
    linear: tuple[bool, ...]
    row_types: tuple[tuple[tuple[int, ...], Any], ...]  # Shape and type of each linear argument.

    def __call__(self, target: Target, *rows: Array) -> Sequence[Array]:
        held, cotangents = rows[: self.linear.count(False)], rows[self.linear.count(False) :]
        zeros = [jnp.zeros((len(rows[0]), *shape), dtype) for shape, dtype in self.row_types]
        _, pull_back = jax.vjp(_holding(self.function, target, self.linear, held), *zeros)
        return list(pull_back(list(cotangents)))


def _run(*rows: Array, function: Function, platform: str | None = None) -> list[Array]:
    with float64():
        return list(_call(function, platform or Caller.of(rows).platform, *rows))


def _abstract(*rows: Any, function: Function) -> list[Any]:
    shapes = (jax.ShapeDtypeStruct(x.shape, x.dtype) for x in rows)
    with float64():
        results = _call.eval_shape(function, NUMPY.platform, *shapes)
    whole = rows[0].sharding.update(spec=PartitionSpec())
    return [
        rows[0].update(shape=x.shape, dtype=x.dtype, weak_type=False, sharding=whole)
        for x in results
    ]


def _lower(context: Any, *rows: Any, function: Function) -> Any:
    """Only now is it certain which platform the program is for."""
    platforms = context.platforms or context.module_context.platforms
    platform = next((name for name in platforms if name != "cpu"), "cpu")
    run = functools.partial(_run, function=function, platform=platform)

    def local(types: Sequence[Any]) -> list[Any]:
        """The inside has no need to know what `shard_map` does around it."""
        return [x.update(manual_axis_type=jax.core.ShapedArray((), bool).mat) for x in types]

    context = context.replace(avals_in=local(context.avals_in), avals_out=local(context.avals_out))
    with float64():
        return mlir.lower_fun(run, multiple_results=True)(context, *rows)


def _batch(
    rows: Sequence[Array], axes: Sequence[int | None], *, function: Function
) -> tuple[list[Array], list[int]]:
    pairs = list(zip(rows, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    stacked = [
        jnp.broadcast_to(x, (size, *x.shape)) if axis is None else jnp.moveaxis(x, axis, 0)
        for x, axis in pairs
    ]
    count = stacked[0].shape[1]
    results = rowwise(function, [x.reshape(size * count, *x.shape[2:]) for x in stacked])
    return [x.reshape(size, count, *x.shape[1:]) for x in results], [0] * len(results)


def _jvp(
    rows: Sequence[Array], tangents: Sequence[Any], *, function: Function
) -> tuple[list[Array], list[Any]]:
    results = rowwise(function, rows)
    varied = tuple(type(t) is not ad.Zero for t in tangents)
    given = [t for t in tangents if type(t) is not ad.Zero]
    moved = rowwise(_Tangent(function, varied), [*rows, *given])
    zeros = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results if not is_float(x)]
    return results, _substitute([is_float(x) for x in results], moved, zeros)


def _transpose(cotangents: Sequence[Any], *rows: Any, function: Function) -> list[Any]:
    linear = tuple(ad.is_undefined_primal(x) for x in rows)
    types = tuple((x.aval.shape[1:], x.aval.dtype) for x in rows if ad.is_undefined_primal(x))
    held = [x for x in rows if not ad.is_undefined_primal(x)]
    given = [ad.instantiate_zeros(x) for x in cotangents]
    pulled = rowwise(_Transposed(function, linear, types), [*held, *given])
    return _substitute(linear, pulled, [None] * len(held))


_primitive.def_impl(_run)
_primitive.def_abstract_eval(_abstract)
mlir.register_lowering(_primitive, _lower)
batching.primitive_batchers[_primitive] = _batch
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
