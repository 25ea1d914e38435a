"""Coefficients that are held at given values while the others are estimated."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from arimajax._model.orders import Orders
from arimajax._model.params import ARMA_LEAVES, Params
from arimajax._runtime.batch import align
from arimajax._runtime.inputs import as_array, check_broadcasts
from arimajax._runtime.precision import AnyArray, namespace, untraced

NAMES = (*ARMA_LEAVES, "beta", "mean")


class Fixed(NamedTuple):
    """Values, with NaN for a coefficient that is free. Inside a job, the lanes are last."""

    arma: AnyArray  # All four polynomials, end to end.
    beta: AnyArray
    mean: AnyArray

    @classmethod
    def of(
        cls, given: dict[str, AnyArray], orders: Orders, regressors: int, batch: tuple[int, ...]
    ) -> "Fixed | None":
        """From what a `Recipe` holds."""
        values = [given[name] for name in NAMES if name in given]
        if all(isinstance(x, np.ndarray) and np.isnan(x).all() for x in values):
            return None
        xp = namespace(*values)

        def block(name: str, size: int) -> AnyArray:
            x = given.get(name, np.zeros(0))[..., :size]
            x = xp.broadcast_to(align(x, 1, batch), batch + x.shape[-1:])
            return xp.concatenate([x, np.full((*batch, size - x.shape[-1]), np.nan)], -1)

        arma = xp.concatenate(list(map(block, ARMA_LEAVES, orders.sizes)), -1)
        return cls(
            arma, block("beta", regressors), given.get("mean", align(np.array(np.nan), 0, batch))
        )

    @property
    def most_free(self) -> int:
        """A bound on the free ARMA coefficients of a series."""
        if isinstance(self.arma, Array):
            return self.arma.shape[-1]
        return max(1, int(np.isnan(self.arma).sum(-1).max(initial=0)))

    def remove_regression(self, y: Array, exog: Array) -> tuple[Array, Array]:
        """`y` less the known effects, and zeros in place of their regressors."""
        held = ~jnp.isnan(self.beta) & jnp.isfinite(exog)
        return y - jnp.sum(jnp.where(held, exog * self.beta, 0), axis=1), jnp.where(held, 0, exog)


def overlay(values: Array, fixed: Array) -> Array:
    return jnp.where(jnp.isnan(fixed), values, fixed)


def fixed_leaves(fixed: Any) -> dict[str, AnyArray]:
    """The arrays of the `fixed` argument, by name."""
    if isinstance(fixed, Params):
        fixed = {name: x for name in NAMES if np.shape(x := getattr(fixed, name))[-1:] != (0,)}
    elif not isinstance(fixed, Mapping | None):
        raise TypeError(
            f"fixed must be a Params or a dict, with NaN for what is free, such as "
            f"{{'ar': [np.nan, 0, np.nan]}}; got {type(fixed).__name__}."
        )
    if unknown := [name for name in fixed or {} if name not in NAMES]:
        raise ValueError(f"fixed can hold {', '.join(NAMES)}; got {unknown[0]!r}.")
    return {k: as_array(x, f"fixed {k}") for k, x in (fixed or {}).items() if x is not None}


def read_fixed(
    leaves: dict[str, AnyArray], orders: Orders, regressors: int, batch: tuple[int, ...]
) -> dict[str, AnyArray]:
    """Checked, and as in a `Recipe`."""
    sizes, given = dict(zip(NAMES, (*orders.sizes, regressors), strict=False)), {}
    for name, x in untraced(leaves).items():
        ndim = Params.LEAVES[name]
        x = x[None] if x.ndim < ndim else x
        if ndim and x.shape[-1] != sizes[name]:
            raise ValueError(
                f"fixed {name} needs {sizes[name]} value(s) for {orders} with {regressors} "
                f"regressor(s), with NaN for those to estimate; got shape {x.shape}."
            )
        if not isinstance(x, jax.Array) and np.isinf(x).any():
            raise ValueError(f"fixed {name} must be finite, or NaN for a coefficient to estimate.")
        check_broadcasts(f"fixed {name}", x.shape[: x.ndim - ndim], batch)
        given[name] = align(x, ndim, batch)
    return given
