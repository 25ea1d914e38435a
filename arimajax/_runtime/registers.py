"""Run a function of small arrays on separate numbers, each of which can live in a register.

A GPU kernel cannot shift or slice the arrays that its threads hold. So the function is traced for
one series, and its operations are replayed on NumPy arrays of objects. Each object is a vector with
a lane for each thread, and whatever only moves numbers about costs nothing.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal
from numpy.typing import NDArray

Registers = NDArray[Any]

_MOVES = {"broadcast_in_dim", "concatenate", "pad", "reshape", "slice", "squeeze", "transpose"}
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": jnp.add,
    "add_any": jnp.add,
    "and": jnp.logical_and,
    "div": jnp.divide,
    "eq": jnp.equal,
    "gt": jnp.greater,
    "le": jnp.less_equal,
    "lt": jnp.less,
    "mul": jnp.multiply,
    "ne": jnp.not_equal,
    "neg": jnp.negative,
    "select_n": lambda which, no, yes: jnp.where(which, yes, no),
    "sub": jnp.subtract,
}


def registers(values: Sequence[Any], shape: tuple[int, ...]) -> Registers:
    return np.fromiter(values, object, len(values)).reshape(shape)


def replay(program: Any, *inputs: Registers) -> list[Registers]:
    """The results of a program, which may hold only moves and plain arithmetic."""
    jaxpr = program.jaxpr
    known = dict(zip(jaxpr.invars, inputs, strict=True))

    def read(name: Any) -> Registers:
        if isinstance(name, Literal):
            return registers([np.asarray(name.val, cast(Any, name.aval).dtype)[()]], ())
        return known[name]

    for equation in jaxpr.eqns:
        results = _apply(equation, list(map(read, equation.invars)))
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _apply(equation: Any, inputs: list[Registers]) -> list[Registers]:
    name, result = equation.primitive.name, equation.outvars[0].aval
    if name in _CALLS:
        return replay(equation.params[_CALLS[name]], *inputs)
    if name == "reshard":  # Inside `shard_map`, which has already given each device its numbers.
        return inputs
    if name in ("dynamic_slice", "gather") and inputs[0].size == 1:
        return [inputs[0].reshape(result.shape)]
    if name in _MOVES:
        # Moving the numbers' places shows where each of them goes.
        pool = np.concatenate([x.ravel() for x in inputs])
        ends = np.cumsum([x.size for x in inputs])
        places = [
            np.arange(end - x.size, end, dtype=np.int32).reshape(x.shape)
            for x, end in zip(inputs, ends, strict=True)
        ]
        with jax.ensure_compile_time_eval():
            moved = np.asarray(equation.primitive.bind(*places, **equation.params))
        return [pool[moved.ravel()].reshape(result.shape)]
    function = _ARITHMETIC.get(name)
    if name == "convert_element_type":
        function = functools.partial(_convert, result.dtype)
    if function is None:
        raise NotImplementedError(f"A kernel has no rule for {name}.")
    items = zip(*(np.broadcast_to(x, result.shape).flat for x in inputs), strict=True)
    return [registers([function(*item) for item in items], result.shape)]


def _convert(dtype: np.dtype[Any], x: Any) -> Any:
    return jnp.where(x, dtype.type(1), dtype.type(0)) if x.dtype == bool else x.astype(dtype)
