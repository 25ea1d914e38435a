"""A float64 function of rows, as one operation of a caller's JAX program.

JAX applies `vmap`, derivatives and lowering long after a function has returned, and so outside any
float64 scope that it opened. This primitive's rules each open the scope again. Because every row
is computed by itself, a mapped axis simply becomes more rows.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

from arimajax._runtime.precision import NUMPY, Caller, broadcasting, float64, is_float
from arimajax._runtime.sizes import Target
from arimajax._runtime.xla import Primitive

# Hashable. Takes a `Target` and arrays, and returns arrays. All have the rows on their first axis,
# and there may be any number of rows.
Function = Callable[..., Sequence[Array]]
RowTypes = tuple[tuple[tuple[int, ...], np.dtype[Any]], ...]  # For each array, those of one row.

# Up to this many varied numbers in a row, a derivative is a whole Jacobian, found in forward mode
# along with the results. That compiles once where reverse mode would compile three times.
_FEW_INPUTS, _FEW_RESULTS = 8, 64

_primitive = Primitive("arimajax_rowwise")
_primitive.multiple_results = True


def rowwise(
    function: Function, rows: Sequence[Array], types: RowTypes | None = None
) -> list[Array]:
    """The `types` of the results spare the tracing that would find them."""
    # Inside `shard_map`, the results differ between devices if any argument does.
    own = [jax.typeof(x).manual_axis_type.varying for x in rows]
    missing = [tuple(frozenset().union(*own) - axes) for axes in own]
    rows = [
        lax.pcast(x, axes, to="varying") if axes else x
        for x, axes in zip(rows, missing, strict=True)
    ]
    return list(_primitive.bind(*rows, function=function, types=types or _trace(function, rows)))


def row_types(arrays: Sequence[Any]) -> RowTypes:
    return tuple((tuple(x.shape[1:]), np.dtype(x.dtype)) for x in arrays)


def _trace(function: Function, rows: Sequence[Array]) -> RowTypes:
    shapes = (jax.ShapeDtypeStruct(x.shape, x.dtype) for x in rows)
    with float64():
        return row_types(_call.eval_shape(function, NUMPY.platform, *shapes))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _call(function: Function, platform: str, *rows: Array) -> list[Array]:
    return list(function(Target(platform), *rows))


def _substitute(chosen: Sequence[bool], new: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    """Interleave two lists, taking from `new` where `chosen`."""
    sources = iter(others), iter(new)
    return [next(sources[flag]) for flag in chosen]


def _separate(chosen: Sequence[bool], items: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The inverse of `_substitute`."""
    pairs = list(zip(items, chosen, strict=True))
    return [x for x, flag in pairs if flag], [x for x, flag in pairs if not flag]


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
        point, held = _separate(self.varied, rows[: len(self.varied)])
        tangents = list(rows[len(self.varied) :])
        return list(jax.jvp(_holding(self.function, target, self.varied, held), point, tangents)[1])


@dataclasses.dataclass(frozen=True)
class _WithJacobian:
    """Gives the results, then each float one's derivatives in the varied numbers of its row."""

    function: Function
    varied: tuple[bool, ...]

    def __call__(self, target: Target, *rows: Array) -> Sequence[Array]:
        point, held = _separate(self.varied, rows)
        sizes = [math.prod(x.shape[1:]) for x in point]

        def floats(*point: Array) -> tuple[list[Array], Sequence[Array]]:
            results = self.function(
                target._replace(forward=True), *_substitute(self.varied, point, held)
            )
            return [x for x in results if is_float(x)], results

        def along(unit: Array) -> tuple[list[Array], Sequence[Array]]:
            parts = zip(jnp.split(unit, np.cumsum(sizes)[:-1]), point, strict=True)
            moves = [
                jnp.broadcast_to(u.reshape(x.shape[1:]), x.shape).astype(x.dtype) for u, x in parts
            ]
            return jax.jvp(floats, point, moves, has_aux=True)[1:]

        slopes, results = jax.vmap(along, 0, (-1, None))(jnp.eye(sum(sizes)))
        return [*results, *slopes]


@dataclasses.dataclass(frozen=True)
class _Transposed:
    """Takes the arguments in which the function is not linear, then the cotangents."""

    function: Function
    linear: tuple[bool, ...]
    types: RowTypes  # Of the linear arguments.

    def __call__(self, target: Target, *rows: Array) -> Sequence[Array]:
        held, cotangents = rows[: self.linear.count(False)], rows[self.linear.count(False) :]
        if isinstance(inner := self.function, _Tangent) and not any(
            self.linear[: len(inner.varied)]
        ):
            # The transpose of a tangent is the pull-back of the function itself.
            point, rest = _separate(inner.varied, held[: len(inner.varied)])
            _, pull_back = jax.vjp(_holding(inner.function, target, inner.varied, rest), *point)
            return _separate(self.linear[len(inner.varied) :], pull_back(list(cotangents)))[0]
        zeros = [jnp.zeros((len(rows[0]), *shape), dtype) for shape, dtype in self.types]
        _, pull_back = jax.vjp(_holding(self.function, target, self.linear, held), *zeros)
        return list(pull_back(list(cotangents)))


def _run(
    *rows: Array, function: Function, types: RowTypes, platform: str | None = None
) -> list[Array]:
    with float64():
        return list(_call(function, platform or Caller.of(rows).platform, *rows))


def _abstract(*rows: Any, function: Function, types: RowTypes) -> list[Any]:
    first, whole = rows[0], rows[0].sharding.update(spec=PartitionSpec())
    return [
        first.update(shape=(first.shape[0], *shape), dtype=dtype, weak_type=False, sharding=whole)
        for shape, dtype in types
    ]


def _lower(context: Any, *rows: Any, function: Function, types: RowTypes) -> Any:
    """Only now is it certain which platform the program is for."""
    platforms = context.platforms or context.module_context.platforms
    platform = next((name for name in platforms if name != "cpu"), "cpu")
    run = functools.partial(_run, function=function, types=types, platform=platform)

    def local(types: Sequence[Any]) -> list[Any]:
        """The inside has no need to know what `shard_map` does around it."""
        return [x.update(manual_axis_type=jax.core.ShapedArray((), bool).mat) for x in types]

    context = context.replace(avals_in=local(context.avals_in), avals_out=local(context.avals_out))
    with float64():
        return mlir.lower_fun(run, multiple_results=True)(context, *rows)


def _batch(
    rows: Sequence[Array], axes: Sequence[int | None], *, function: Function, types: RowTypes
) -> tuple[list[Array], list[int]]:
    pairs = list(zip(rows, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    stacked = [
        jnp.broadcast_to(x, (size, *x.shape)) if axis is None else jnp.moveaxis(x, axis, 0)
        for x, axis in pairs
    ]
    count = stacked[0].shape[1]
    results = rowwise(function, [x.reshape(size * count, *x.shape[2:]) for x in stacked], types)
    return [x.reshape(size, count, *x.shape[1:]) for x in results], [0] * len(results)


def _jvp(
    rows: Sequence[Array], tangents: Sequence[Any], *, function: Function, types: RowTypes
) -> tuple[list[Array], list[Any]]:
    varied = tuple(type(t) is not ad.Zero for t in tangents)
    given = _separate(varied, tangents)[0]
    floats = tuple(x for x in types if jnp.issubdtype(x[1], jnp.floating))
    inputs, outputs = (sum(math.prod(shape) for shape, _ in x) for x in (row_types(given), floats))
    if 0 < inputs <= _FEW_INPUTS and outputs <= _FEW_RESULTS:
        jacobians = tuple(((*shape, inputs), dtype) for shape, dtype in floats)
        found = rowwise(_WithJacobian(function, varied), rows, types + jacobians)
        results, slopes = found[: len(types)], found[len(types) :]
        with broadcasting():
            move = jnp.concatenate(
                [t.reshape(len(t), math.prod(t.shape[1:])) for t in given], axis=1
            )
            moved = [
                jnp.sum(
                    x.T * move.T.reshape(inputs, *[1] * (x.ndim - 2), len(x)).astype(x.dtype),
                    axis=0,
                ).T
                for x in slopes
            ]
    else:
        results = rowwise(function, rows, types)
        moved = rowwise(_Tangent(function, varied), [*rows, *given], floats)
    zeros = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results if not is_float(x)]
    return results, _substitute([is_float(x) for x in results], moved, zeros)


def _transpose(
    cotangents: Sequence[Any], *rows: Any, function: Function, types: RowTypes
) -> list[Any]:
    linear = tuple(ad.is_undefined_primal(x) for x in rows)
    unknown, held = _separate(linear, rows)
    types = row_types([x.aval for x in unknown])
    given = [ad.instantiate_zeros(x) for x in cotangents]
    pulled = rowwise(_Transposed(function, linear, types), [*held, *given], types)
    return _substitute(linear, pulled, [None] * len(held))


_primitive.def_impl(_run)
_primitive.def_abstract_eval(_abstract)
mlir.register_lowering(_primitive, _lower)
batching.primitive_batchers[_primitive] = _batch
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
