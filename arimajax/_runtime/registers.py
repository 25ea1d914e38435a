"""Run functions of small arrays on separate numbers, each of which can live in a register.

A GPU kernel cannot shift or slice the arrays that its threads hold. So a function is traced for one
series, and its operations are replayed on NumPy arrays of objects. Each object is a constant, or a
vector with a lane for each thread. Whatever only moves numbers about then costs nothing, and
neither do the zeros of a seasonal polynomial.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Literal
from numpy.typing import NDArray

Registers = NDArray[np.object_]
Number = Array | np.generic


def registers(values: Sequence[Number], shape: tuple[int, ...] = (-1,)) -> Registers:
    return np.fromiter(values, object, len(values)).reshape(shape)


class Threads(NamedTuple):
    """The threads of a kernel, known by any vector of integers that they have loaded."""

    loaded: Array

    def vector(self, x: Number) -> Array:
        """`x` in each thread. A loop cannot start from a constant, which is laid out otherwise."""
        if np.shape(x):
            return cast(Array, x)
        return (self.loaded * np.int32(0)).astype(x.dtype) + cast(Array, x)

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """`function` of pytrees of registers, and of constants."""
        leaves, tree = jax.tree.flatten(args)
        leaves = [x if x.dtype == object else _constants(x) for x in leaves]
        types = [
            jax.ShapeDtypeStruct(x.shape, x.flat[0].dtype if x.size else _float()) for x in leaves
        ]
        program, results = jax.make_jaxpr(function, return_shape=True)(
            *jax.tree.unflatten(tree, types)
        )
        return jax.tree.unflatten(jax.tree.structure(results), self._replay(program, *leaves))

    def loop[Carry](self, step: Callable[[Array, Carry], Carry], carry: Carry, *span: Any) -> Carry:
        """A `fori_loop` over a pytree of registers. Those that no step changes stay outside it."""
        leaves, tree = jax.tree.flatten(carry)
        numbers, moving = _flat(leaves), np.ones(sum(x.size for x in leaves), bool)

        def whole(state: list[Array]) -> Carry:
            filled = numbers.copy()
            filled[moving] = registers(state)
            parts = np.split(filled, np.cumsum([x.size for x in leaves])[:-1])
            return jax.tree.unflatten(tree, map(np.reshape, parts, map(np.shape, leaves)))

        def advance(t: Array, state: list[Array]) -> list[Array]:
            return list(map(self.vector, _flat(jax.tree.leaves(step(t, whole(state))))[moving]))

        def find_moving(t: Array, state: list[Array]) -> None:
            moving[:] = list(map(operator.is_not, advance(t, state), state))

        types = [jax.ShapeDtypeStruct(self.loaded.shape, x.dtype) for x in numbers]
        jax.make_jaxpr(find_moving)(np.int32(0), types)
        first, stop = (jnp.asarray(x, np.int32) for x in span)
        return whole(lax.fori_loop(first, stop, advance, list(map(self.vector, numbers[moving]))))

    def _replay(self, program: Any, *inputs: Registers) -> list[Registers]:
        jaxpr = program.jaxpr
        names, values = (
            (*jaxpr.constvars, *jaxpr.invars),
            (*map(_constants, program.consts), *inputs),
        )
        known = dict(zip(names, values, strict=True))

        def read(name: Any) -> Registers:
            if isinstance(name, Literal):
                return _constants(np.asarray(name.val, cast(Any, name.aval).dtype))
            return known[name]

        for equation in jaxpr.eqns:
            results = self._apply(equation, *map(read, equation.invars))
            known.update(zip(equation.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    def _apply(self, equation: Any, *inputs: Registers) -> list[Registers]:
        if not equation.outvars:
            return []
        name, params, result = equation.primitive.name, equation.params, equation.outvars[0].aval
        if name in ("jit", "custom_jvp_call"):
            return self._replay(params["jaxpr" if name == "jit" else "call_jaxpr"], *inputs)
        if name == "scan":
            return self._scan(params, inputs, [x.aval for x in equation.outvars])
        if name in _MOVES:
            moved = _MOVES[name](*inputs, **params)
            return moved if isinstance(moved, list) else [moved.reshape(result.shape)]
        if name == "reduce_sum":
            terms = np.moveaxis(inputs[0], params["axes"], range(len(params["axes"])))
            terms = terms.reshape(-1, 1, result.size)
            total = functools.reduce(
                np.frompyfunc(_add, 2, 1),
                terms,
                _constants(np.zeros((1, result.size), result.dtype)),
            )
            return [total.reshape(result.shape)]
        if name not in _ARITHMETIC:
            raise NotImplementedError(f"A kernel has no rule for {name}.")
        extras = [params[x] for x in ("y", "new_dtype") if x in params]
        return [_each(lambda *x: _ARITHMETIC[name](*x, *extras), result.shape, *inputs)]

    def _scan(self, params: Any, inputs: Sequence[Registers], types: list[Any]) -> list[Registers]:
        """Its rows are queues that move up by one place at each turn, and so need no index."""
        body, length, order = params["jaxpr"], params["length"], -1 if params["reverse"] else 1
        ranks = [x.aval.ndim for x in (*body.jaxpr.invars, *body.jaxpr.outvars)]
        stacked = [x.ndim > rank for x, rank in zip((*inputs, *types), ranks, strict=True)]
        rows, carried = sum(stacked[: len(inputs)]), stacked[len(inputs) :].count(False)
        fixed = len(inputs) - rows - carried

        def turn(_: Any, state: tuple[list[Registers], ...]) -> tuple[list[Registers], ...]:
            carry, waiting, done = state
            results = self._replay(body, *inputs[:fixed], *carry, *(x[0, ...] for x in waiting))
            done = [
                np.concatenate([x[1:], y[None]])
                for x, y in zip(done, results[carried:], strict=True)
            ]
            return results[:carried], [np.roll(x, -1, axis=0) for x in waiting], done

        state: tuple[list[Registers], ...] = (
            list(inputs[fixed : fixed + carried]),
            [x[::order] for x in inputs[fixed + carried :]],
            [_constants(np.zeros(x.shape, x.dtype)) for x in types[carried:]],
        )
        carry, _, done = turn(0, state) if length == 1 else self.loop(turn, state, 0, length)
        return [*carry, *(x[::order] for x in done)]


def _float() -> np.dtype[Any]:
    return np.dtype(jnp.result_type(float))


def _constants(x: Any) -> Registers:
    return registers(list(np.asarray(x).flat), np.shape(x))


def _flat(arrays: Sequence[Registers]) -> Registers:
    return np.concatenate([x.ravel() for x in arrays])


def _each(function: Callable[..., Number], shape: tuple[int, ...], *inputs: Registers) -> Registers:
    return registers(list(map(function, *(np.broadcast_to(x, shape).flat for x in inputs))), shape)


def _is(x: Number, value: float) -> bool:
    return isinstance(x, np.generic) and bool(x == value)


def _add(x: Number, y: Number) -> Number:
    return y if _is(x, 0) else x if _is(y, 0) else _plain(operator.add, lax.add)(x, y)


def _multiply(x: Number, y: Number) -> Number:
    if _is(x, 0) or _is(y, 1):
        return x
    return y if _is(y, 0) or _is(x, 1) else _plain(operator.mul, lax.mul)(x, y)


def _select(which: Number, no: Number, yes: Number) -> Number:
    if isinstance(which, np.generic):
        return yes if which else no
    if no is yes or (_is(no, 0) and _is(yes, 0)):
        return no
    return lax.select(*jnp.broadcast_arrays(which, cast(Array, yes), cast(Array, no)))


def _convert(x: Number, dtype: np.dtype[Any]) -> Number:
    if x.dtype.kind == "b" and dtype.kind != "b":
        return _select(x, dtype.type(0), dtype.type(1))
    return x.astype(dtype)


def _power(x: Number, exponent: int) -> Number:
    product = functools.reduce(_multiply, [x] * abs(exponent), x.dtype.type(1))
    return product if exponent >= 0 else _ARITHMETIC["div"](x.dtype.type(1), product)


def _plain(
    on_constants: Callable[..., Any], on_vectors: Callable[..., Array]
) -> Callable[..., Number]:
    return lambda *x: (on_constants if all(isinstance(y, np.generic) for y in x) else on_vectors)(
        *x
    )


def _pad(x: Registers, value: Registers, padding_config: Any) -> Registers:
    """A negative width cuts."""
    for axis, (before, after, _) in enumerate(padding_config):
        places = np.arange(-before, x.shape[axis] + after)
        extra = np.broadcast_to(value, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
        inside = (places >= 0) & (places < x.shape[axis])
        x = np.concatenate([x, extra], axis).take(np.where(inside, places, -1), axis)
    return x


def _dynamic_slice(x: Registers, *starts: Registers, slice_sizes: tuple[int, ...]) -> Registers:
    """Each place that the slice could start at is tried in turn."""
    for axis, (start, size) in enumerate(zip(starts, slice_sizes, strict=True)):
        index, places = start.flat[0], range(x.shape[axis] - size + 1)
        chosen, *others = (x.take(range(place, place + size), axis) for place in places)
        for place, other in enumerate(others, 1):
            reached = _ARITHMETIC["ge"](index, index.dtype.type(place))
            chosen = _each(functools.partial(_select, reached), other.shape, chosen, other)
        x = chosen
    return x


def _broadcast(
    x: Registers, shape: tuple[int, ...], broadcast_dimensions: Any, **_: Any
) -> Registers:
    added = tuple(axis for axis in range(len(shape)) if axis not in broadcast_dimensions)
    return np.broadcast_to(np.expand_dims(x, added), shape)


def _slice(x: Registers, start_indices: Any, limit_indices: Any, strides: Any) -> Registers:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))]


# Each takes the inputs and the parameters of a primitive. The result is then given its shape.
_MOVES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("arimajax_stored", "reshape", "reshard", "squeeze"), lambda x, **_: x),
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *x, dimension: np.concatenate(x, dimension),
    "dynamic_slice": _dynamic_slice,
    "iota": lambda dtype, shape, dimension, **_: _constants(np.indices(shape, dtype)[dimension]),
    "pad": _pad,
    "rev": lambda x, dimensions: np.flip(x, dimensions),
    "slice": _slice,
    "split": lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "stack": lambda *x, axis: np.stack(x, axis),
    "transpose": lambda x, permutation: x.transpose(permutation),
    "unstack": lambda x, axis: [row[0, ...] for row in np.moveaxis(x, axis, 0)[:, None]],
}
_ARITHMETIC: dict[str, Callable[..., Number]] = {
    **{
        name: _plain(getattr(operator, name), getattr(lax, name))
        for name in ("abs", "eq", "ge", "gt", "le", "lt", "ne", "neg")
    },
    "add": _add,
    "add_any": _add,
    "and": _plain(operator.and_, lax.bitwise_and),
    "convert_element_type": _convert,
    "div": lambda x, y: x if _is(x, 0) else _plain(operator.truediv, lax.div)(x, y),
    "integer_pow": _power,
    "mul": _multiply,
    "select_n": _select,
    "sub": lambda x, y: x if _is(y, 0) else _plain(operator.sub, lax.sub)(x, y),
}
