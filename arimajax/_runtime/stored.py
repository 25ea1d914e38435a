"""A hint that a value is worth its own array."""

from typing import Any

from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

_primitive = Primitive("arimajax_stored")


def stored(x: Any) -> Array:
    """Finite `x`, computed only once, as are its derivatives.

    On a CPU, XLA repeats cheap operations for each element that uses them, and passes over
    optimisation barriers. It does not repeat a division, so this divides by one.
    """
    return _primitive.bind(x)


_primitive.def_impl(lambda x: x)
_primitive.def_abstract_eval(lambda x: x)
ad.deflinear2(_primitive, lambda cotangent, _: [stored(cotangent)])
batching.defvectorized(_primitive)
mlir.register_lowering(_primitive, lambda _, x: [x])
mlir.register_lowering(_primitive, mlir.lower_fun(lambda x: x / (1 + 0 * x), False), "cpu")
