"""The parameters of a model."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from arimajax._model.orders import Orders
from arimajax._model.polynomials import Arma
from arimajax._runtime.batch import align
from arimajax._runtime.inputs import as_array, broadcast_batches
from arimajax._runtime.precision import AnyArray

# Each leaf, with the number of axes that it has after the batch.
_LEAVES = {"ar": 1, "ma": 1, "seasonal_ar": 1, "seasonal_ma": 1, "beta": 1, "sigma2": 0, "mean": 0}
_STATIC = ("d", "D", "season_length")


@jax.tree_util.register_pytree_with_keys_class
@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Params:
    """The parameters of a regression with seasonal ARIMA errors, for one series or a batch.

        phi(B) Phi(B^s) [(1-B)^d (1-B^s)^D (y_t - x_t' beta) - mean] = theta(B) Theta(B^s) e_t

    Leading axes of the leaves are batch axes, and broadcast against each other.

    Attributes:
        ar: `(..., p)`, with phi(B) = 1 - ar_1 B - ...
        ma: `(..., q)`, with theta(B) = 1 + ma_1 B + ...
        seasonal_ar: `(..., P)`, signed like `ar`.
        seasonal_ma: `(..., Q)`, signed like `ma`.
        beta: `(..., k)`, the coefficients of the regressors.
        sigma2: `(...)`, the variance of e.
        mean: `(...)`, the mean of the differenced series, or None for no constant.
        d: The number of differences. Static, like `D` and `season_length`.
        D: The number of seasonal differences.
        season_length: s, the steps in a season.

    Example:
        >>> import arimajax as aj
        >>> aj.Params(ar=[0.5], d=1)
        Params(ar=[0.5], sigma2=1., d=1)
    """

    ar: AnyArray = ()
    ma: AnyArray = ()
    seasonal_ar: AnyArray = ()
    seasonal_ma: AnyArray = ()
    beta: AnyArray = ()
    sigma2: AnyArray = 1.0
    mean: AnyArray | None = None
    d: int = 0
    D: int = 0
    season_length: int = 1

    def __post_init__(self) -> None:
        for name, ndim in _LEAVES.items():
            value = getattr(self, name)
            if name != "mean" or value is not None:
                x = as_array(value, name)
                x = x.copy() if isinstance(x, np.ndarray) else x
                object.__setattr__(self, name, x[None] if x.ndim < ndim else x)
        orders = orders_of(self)
        for name, number in zip(_STATIC, (orders.d, orders.D, orders.season), strict=True):
            object.__setattr__(self, name, number)
        batch_shape(self)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], tuple[int, ...]]:
        leaves = [(jax.tree_util.GetAttrKey(name), getattr(self, name)) for name in _LEAVES]
        return leaves, tuple(getattr(self, name) for name in _STATIC)

    @classmethod
    def tree_unflatten(cls, static: tuple[int, ...], leaves: Iterable[Any]) -> "Params":
        # JAX fills pytrees with masks, axes and placeholders, so this must skip the checks.
        params = object.__new__(cls)
        vars(params).update(zip((*_LEAVES, *_STATIC), (*leaves, *static), strict=True))
        return params

    def __repr__(self) -> str:
        shown = [
            f"{name}={describe(value)}"
            for name in _LEAVES
            if (value := getattr(self, name)) is not None
            and getattr(value, "shape", ())[-1:] != (0,)
        ]
        defaults = zip(_STATIC, (0, 0, 1), strict=True)
        shown += [
            f"{name}={getattr(self, name)}"
            for name, usual in defaults
            if getattr(self, name) != usual
        ]
        return f"Params({', '.join(shown)})"


def build_params(orders: Orders, arma: Arma | Params, beta: Any, sigma2: Any, mean: Any) -> Params:
    """`Params` with any leaves, such as flags, or arrays with the lanes last."""
    leaves = arma.ar, arma.ma, arma.seasonal_ar, arma.seasonal_ma, beta, sigma2, mean
    return Params.tree_unflatten((orders.d, orders.D, orders.season), leaves)


def map_leaves(function: Callable[[AnyArray, int], Any], params: Params) -> Params:
    """Apply a function of each leaf and its number of axes after the batch."""
    return jax.tree.map_with_path(lambda path, x: function(x, _LEAVES[path[0].name]), params)


def as_params(params: Any, expected: str = "params must be an arimajax.Params") -> Params:
    """Checked again, because a pytree operation may have put anything in the leaves."""
    if not isinstance(params, Params):
        hint = " Pass fit.params." if hasattr(params, "params") else ""
        raise TypeError(f"{expected}; got {type(params).__name__}.{hint}")
    return dataclasses.replace(params)


def orders_of(params: Params) -> Orders:
    p, q, P, Q = (
        x.shape[-1] for x in (params.ar, params.ma, params.seasonal_ar, params.seasonal_ma)
    )
    return Orders.checked(p, params.d, q, P, params.D, Q, params.season_length)


def arma_of(params: Params) -> Arma:
    return Arma(params.ar, params.ma, params.seasonal_ar, params.seasonal_ma, params.season_length)


def batch_shape(params: Params) -> tuple[int, ...]:
    leaves = {name: x for name in _LEAVES if (x := getattr(params, name)) is not None}
    return broadcast_batches(
        **{name: x.shape[: x.ndim - _LEAVES[name]] for name, x in leaves.items()}
    )


def align_params(params: Params, batch: tuple[int, ...]) -> Params:
    return map_leaves(lambda x, ndim: align(x, ndim, batch), params)


def describe(x: Any) -> str:
    """A few numbers in full, and more by their type and shape."""
    if not isinstance(x, np.ndarray | np.generic | jax.Array):
        return repr(x)
    if isinstance(x, jax.core.Tracer) or x.ndim > 1 or x.size > 6:
        return f"{x.dtype}{list(x.shape)}"
    return np.array2string(np.asarray(x), precision=4, separator=", ", max_line_width=200)
