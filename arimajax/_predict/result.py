"""Forecasts and their uncertainty."""

import dataclasses
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import jax
import numpy as np

from arimajax._model.params import describe
from arimajax._runtime.indexing import batch_length, index_batch
from arimajax._runtime.inputs import as_array
from arimajax._runtime.precision import AnyArray, namespace


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Gaussian forecasts. Every array is `(..., horizon)`, and `forecast[i]` indexes the batch.

    Attributes:
        mean: The point forecast.
        std: The standard deviation of its error.

    Example:
        >>> import arimajax as aj
        >>> forecast = aj.forecast(aj.apply(aj.Params(d=1), [0.0, 1.0]), 1)
        >>> [bound.round(2).item() for bound in forecast.interval(0.95)]
        [-0.96, 2.96]
        >>> forecast.clip(lower=0).quantile(0.025)
        array([0.])
    """

    mean: AnyArray
    std: AnyArray
    # After `clip`: the mean as it was before, and the lower and upper bounds.
    _clipped: tuple[AnyArray, AnyArray, AnyArray] | None = None

    @property
    def median(self) -> AnyArray:
        return self.mean

    def quantile(self, q: Any) -> AnyArray:
        """The quantile at a fraction such as 0.9. A sequence gives `(..., len(q), horizon)`."""
        return self._at(_normal_quantiles(_fractions(q, "q", "0.9 for the 90% quantile")))

    def interval(self, level: Any = 0.95) -> tuple[AnyArray, AnyArray]:
        """The bounds of the central interval that covers a fraction, or each of a sequence."""
        z = _normal_quantiles((1 - _fractions(level, "level", "0.95 for a 95% interval")) / 2)
        return self._at(z), self._at(-z)

    def clip(self, lower: Any = None, upper: Any = None) -> "Forecast":
        """Hold the mean, the median and all quantiles within bounds. `std` stays as it is."""
        lower = as_array(-np.inf if lower is None else lower, "lower")
        upper = as_array(np.inf if upper is None else upper, "upper")
        if namespace(lower, upper) is np and not np.all(lower <= upper):
            raise ValueError("clip needs lower <= upper, and neither may be NaN.")
        xp = namespace(self.mean, lower, upper)
        lower, upper = (
            xp.broadcast_to(xp.asarray(x, self.mean.dtype), self.mean.shape) for x in (lower, upper)
        )
        centre, *bounds = self._clipped or (self.mean, lower, upper)
        low, high = (xp.clip(bound, lower, upper) for bound in bounds)
        return Forecast(xp.clip(centre, low, high), self.std, (centre, low, high))

    def _at(self, z: np.ndarray[Any, Any]) -> AnyArray:
        parts = (self.std, *(self._clipped or (self.mean,)))
        std, centre, *bounds = (x[..., None, :] for x in parts) if z.ndim else parts
        value = centre + (z[:, None] if z.ndim else z).astype(std.dtype) * std
        return namespace(value).clip(value, *bounds) if bounds else value

    def __getitem__(self, key: Any) -> "Forecast":
        return jax.tree.map(lambda x: index_batch(x, 1, self.mean.shape[:-1], key), self)

    def __len__(self) -> int:
        return batch_length(self.mean.shape[:-1], "Forecast")

    def __iter__(self) -> Iterator["Forecast"]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Forecast(mean={describe(self.mean)}, std={describe(self.std)})"


def _fractions(value: Any, name: str, example: str) -> np.ndarray[Any, Any]:
    fractions = np.asarray(as_array(value, name), np.float64)
    if fractions.ndim > 1 or not np.all((fractions > 0) & (fractions < 1)):
        raise ValueError(
            f"{name} must be a fraction strictly between 0 and 1, such as {example}; got {value!r}."
        )
    return fractions


def _normal_quantiles(fractions: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return np.asarray(np.vectorize(NormalDist().inv_cdf, otypes=[float])(fractions))
