"""Orders as data, so that one program can serve series whose models differ."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from arimajax._model.orders import Orders
from arimajax._model.polynomials import Arma, divide, shift
from arimajax._runtime.precision import AnyArray, namespace


class Structure(NamedTuple):
    """Each series' own orders. A program's static `Orders` are then only upper bounds."""

    p: AnyArray
    d: AnyArray
    q: AnyArray
    P: AnyArray
    D: AnyArray
    Q: AnyArray
    season: AnyArray
    constant: AnyArray

    @property
    def sizes(self) -> tuple[AnyArray, AnyArray, AnyArray, AnyArray]:
        return self.p, self.q, self.P, self.Q

    @property
    def levelless(self) -> AnyArray:
        """Whether the model has neither a constant nor differences, and so reverts to zero."""
        return self.constant + self.d + self.D == 0

    @property
    def longest_lag(self) -> AnyArray:
        ar, ma = self.p + self.d + self.season * (self.P + self.D), self.q + self.season * self.Q
        return namespace(ar).maximum(ar, ma)

    def stacked(self) -> AnyArray:
        """`(..., 8)`, with the fields in order."""
        return namespace(self.p).stack(self, axis=-1)

    def active(self, bounds: Orders) -> Array:
        """Which of the ARMA coefficients that `bounds` allows are in the model, (n, *lanes)."""
        return jnp.concatenate(list(map(leading, self.sizes, bounds.sizes)))


def leading(count: Array, size: int) -> Array:
    """A mask, (size, *lanes), of the first `count` places."""
    return jax.lax.broadcasted_iota(count.dtype, (size, *count.shape), 0) < count


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Differences:
    """The product of 1 - B^lag over the lags."""

    lags: tuple[int, ...] = dataclasses.field(metadata={"static": True})
    used: Array | None = None  # (lag, *lanes), if lanes differ in which of them they take.

    @classmethod
    def of(cls, orders: Orders, structure: Structure | None = None) -> "Differences":
        if structure is None:
            return cls(orders.lags)
        used = leading(structure.d, orders.d), leading(structure.D, orders.D)
        return cls(orders.lags, jnp.concatenate(used))

    def __call__(self, x: Array) -> Array:
        for index, lag in enumerate(self.lags):
            earlier = shift(x, lag)
            x = x - (earlier if self.used is None else jnp.where(self.used[index], earlier, 0))
        return x

    def ar_polynomial(self, arma: Arma, spare: int = 0) -> Array:
        """The product with the AR part, and room for so many further powers."""
        return self(arma.ar_polynomial(arma.ar_degree + self.max_degree + spare))

    def response(self, arma: Arma, steps: int) -> Array:
        """The effect of a unit shock on its own value and on each later one."""
        return divide(arma.ma_polynomial(steps - 1), self.ar_polynomial(arma))

    @property
    def max_degree(self) -> int:
        return sum(self.lags)

    @property
    def degree(self) -> AnyArray:
        if self.used is None:
            return self.max_degree
        return sum(lag * self.used[i].astype(jnp.int32) for i, lag in enumerate(self.lags))

    @property
    def count(self) -> AnyArray:
        return len(self.lags) if self.used is None else jnp.sum(self.used, axis=0)
