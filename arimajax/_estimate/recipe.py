"""How each series of a fit was estimated, so that it can be estimated again in the same way."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from arimajax._model.orders import Orders
from arimajax._runtime.precision import AnyArray, namespace


class GivenOrders(NamedTuple):
    """The settings of `fit`."""

    orders: Orders
    constant: bool
    method: str = "ml"
    max_steps: int = 1000
    tolerance: float = 1e-7
    precision: str = "float64"
    auto_box_cox: bool = False


class OwnOrders(NamedTuple):
    """The settings for series that each have their own orders."""

    season_length: int | str | None = None  # That of the search, or None if there was none.
    options: tuple[tuple[str, Any], ...] = ()  # Those of the search's that are not the default.
    auto_box_cox: bool = False


Method = GivenOrders | OwnOrders


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """Every array has the batch shape in front."""

    methods: tuple[Method, ...] = dataclasses.field(metadata={"static": True})
    index: AnyArray  # Each series' place in `methods`.
    # What the user set for each series, or NaN: `box_cox`, `d`, `D` and fixed coefficients.
    given: dict[str, AnyArray]

    @classmethod
    def of(cls, method: Method, batch: tuple[int, ...], **given: AnyArray | None) -> "Recipe":
        """The arrays must have as many batch axes as `batch` has."""
        spread = {
            name: namespace(x).broadcast_to(x * 1.0, batch + x.shape[len(batch) :])
            for name, x in given.items()
            if x is not None
        }
        return cls((method,), np.broadcast_to(np.int32(0), batch), spread)
