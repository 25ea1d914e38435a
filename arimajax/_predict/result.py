"""Forecasts and their uncertainty."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from arimajax._model.box_cox import BoxCox, moments, restore
from arimajax._model.params import describe
from arimajax._predict.bounds import Extent
from arimajax._predict.conformal import conformal_quantile
from arimajax._runtime.indexing import batch_length, index_batch
from arimajax._runtime.inputs import as_array, as_fractions, interval_half_width, normal_quantiles
from arimajax._runtime.precision import AnyArray, namespace

# Under Box-Cox a mean stays below the quantile this many deviations up, inside the 95% interval.
# It also stays below the largest value seen, or this many medians if that is more.
_UPPER, _MEAN_OVER_MEDIAN = 1.9, 2


class _Transformed(NamedTuple):
    """The normal distribution of a Box-Cox transform."""

    centre: AnyArray
    spread: AnyArray
    box_cox: BoxCox


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Forecasts. Every array is `(..., horizon)`, and `forecast[i]` indexes the batch.

    They are normal, or normal under a Box-Cox transformation. In that case the median and the
    quantiles are exact, and the mean and standard deviation come from a nine-point quadrature.
    The mean is then held within the 95% interval, and on the scale of the data.
    After `calibrate`, the quantiles come from past errors.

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
    _transformed: _Transformed | None = None
    # After `calibrate`: sorted errors, (..., horizon, n), or (horizon, n) if all series share them.
    _scores: AnyArray | None = None

    @property
    def median(self) -> AnyArray:
        return self.mean if self._transformed is None else self._at(np.zeros(()))

    def quantile(self, q: Any) -> AnyArray:
        """The quantile at a fraction such as 0.9. A sequence gives `(..., len(q), horizon)`."""
        return self._at(normal_quantiles(as_fractions(q, "q", "0.9 for the 90% quantile")))

    def interval(self, level: Any = 0.95) -> tuple[AnyArray, AnyArray]:
        """The bounds of the central interval that covers a fraction, or each of a sequence."""
        z = interval_half_width(level)
        return self._at(-z), self._at(z)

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
        mean = xp.clip(centre, low, high)
        return dataclasses.replace(self, mean=mean, _clipped=(centre, low, high))

    def _known_at(self, known: AnyArray, values: AnyArray) -> "Forecast":
        """With no doubt left at these places."""
        xp = namespace(self.mean, values)
        mean, std = xp.where(known, values, self.mean), xp.where(known, 0, self.std)
        if self._clipped is None:
            return Forecast(mean, std)
        # Bounds that meet hold every quantile at the value itself, with no rounding.
        centre, low, high = (xp.where(known, values, x) for x in self._clipped)
        law = jax.tree.map(lambda x: xp.where(known, 0, x), self._transformed)
        return Forecast(mean, std, (centre, low, high), law)

    def _at(self, z: AnyArray) -> AnyArray:
        mean, *bounds = self._clipped or (self.mean,)
        parts = self._transformed or (mean, self.std, None), bounds
        several = z.ndim > 0
        parts = jax.tree.map(lambda x: x[..., None, :], parts) if several else parts
        if self._scores is None or not z.size:
            z = z[..., None]
        else:
            each = [conformal_quantile(self._scores, one) for one in z.ravel().tolist()]
            z = namespace(*each).stack(each, axis=-2) if several else each[0]
        (centre, spread, box_cox), bounds = parts
        xp = namespace(centre)
        z = z.astype(spread.dtype).reshape((1,) * (spread.ndim - z.ndim) + z.shape)
        # The median does not depend on the spread, even if that is infinite.
        value = restore(centre + z * xp.where(z == 0, 0, spread), box_cox)
        return xp.clip(value, *bounds) if bounds else value

    def __getitem__(self, key: Any) -> "Forecast":
        batch, scores = self.mean.shape[:-1], self._scores
        rest = dataclasses.replace(self, _scores=None)
        if scores is not None and scores.ndim > 2:
            scores = index_batch(scores, 2, batch, key)
        rest = jax.tree.map(lambda x: index_batch(x, 1, batch, key), rest)
        return dataclasses.replace(rest, _scores=scores)

    def __len__(self) -> int:
        return batch_length(self.mean.shape[:-1], "Forecast")

    def __iter__(self) -> Iterator["Forecast"]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Forecast(mean={describe(self.mean)}, std={describe(self.std)})"


def from_transformed(centre: AnyArray, spread: AnyArray, box_cox: BoxCox, data: Extent) -> Forecast:
    """Forecasts on the original scale."""
    xp, centre = namespace(centre), data.raised(centre, box_cox)
    power, scale, floor = (
        xp.broadcast_to(x, centre.shape) for x in (*box_cox, data.floor(box_cox))
    )
    box_cox = BoxCox(power, scale)
    mean, std = moments(centre, spread, box_cox, floor)
    # A wide lognormal owes its mean to a tail that the data say nothing of.
    median, upper = (restore(z, box_cox) for z in (centre, centre + _UPPER * spread))
    with np.errstate(over="ignore"):
        most = xp.minimum(upper, xp.maximum(_MEAN_OVER_MEDIAN * median, data.peak))
    mean = xp.where((floor == 0) & (mean > most), xp.maximum(most, 0), mean)
    bounds = mean, floor, xp.full_like(floor, np.inf)
    return Forecast(mean, std, bounds, _Transformed(centre, spread, box_cox))
