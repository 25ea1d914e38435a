"""Forecasts and their uncertainty."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from arimajax._model.box_cox import BoxCox, moments, restore
from arimajax._model.params import describe
from arimajax._predict.bounds import Extent
from arimajax._predict.distributions import BackTransformed, Censored, Distribution, Normal, Student
from arimajax._runtime.indexing import batch_length, index_batch
from arimajax._runtime.inputs import as_array, as_fractions, interval_half_width, normal_quantiles
from arimajax._runtime.precision import AnyArray, namespace

# Under Box-Cox a mean stays below the quantile this many deviations up, inside the 95% interval.
# It also stays below the largest value seen, or this many medians if that is more.
_UPPER, _MEAN_OVER_MEDIAN = 1.9, 2


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Forecasts. Every array is `(..., horizon)`, and `forecast[i]` indexes the batch.

    They are normal, or normal under a Box-Cox transformation. In that case the median and the
    quantiles are exact, and the mean and standard deviation come from a nine-point quadrature.
    The mean is then held within the 95% interval, and on the scale of the data.
    An ensemble's have the tails of Student's t, as do those of a model with such shocks.
    After `calibrate`, the quantiles come from past errors.

    Attributes:
        mean: The point forecast.
        std: The standard deviation of its error.

    Examples:
        >>> import arimajax as aj
        >>> forecast = aj.forecast(aj.apply(aj.Params(d=1), [0.0, 1.0]), 1)
        >>> [bound.round(2).item() for bound in forecast.interval(0.95)]
        [-0.96, 2.96]
        >>> forecast.clip(lower=0).quantile(0.025)
        array([0.])
    """

    mean: AnyArray
    std: AnyArray
    _distribution: Distribution | None = None  # By default, the normal one with those moments.

    @property
    def _law(self) -> Distribution:
        return self._distribution or Normal(self.mean, self.std)

    @property
    def median(self) -> AnyArray:
        return self.mean if self._distribution is None else self._distribution.at(0)

    def quantile(self, q: ArrayLike) -> AnyArray:
        """The quantile at a fraction such as 0.9. A sequence gives `(..., len(q), horizon)`."""
        return self._at(normal_quantiles(as_fractions(q, "q", "0.9 for the 90% quantile")))

    def interval(self, level: ArrayLike = 0.95) -> tuple[AnyArray, AnyArray]:
        """The bounds of the central interval that covers a fraction, or each of a sequence."""
        z = interval_half_width(level)
        return self._at(-z), self._at(z)

    def clip(self, lower: ArrayLike | None = None, upper: ArrayLike | None = None) -> "Forecast":
        """Hold the mean, the median and all quantiles within bounds. `std` stays as it is."""
        lower = as_array(-np.inf if lower is None else lower, "lower")
        upper = as_array(np.inf if upper is None else upper, "upper")
        if namespace(lower, upper) is np and not np.all(lower <= upper):
            raise ValueError("clip needs lower <= upper, and neither may be NaN.")
        xp = namespace(self.mean, lower, upper)
        lower, upper = (
            xp.broadcast_to(xp.asarray(x, self.mean.dtype), self.mean.shape) for x in (lower, upper)
        )
        return Forecast(
            xp.clip(self.mean, lower, upper), self.std, Censored(self._law, lower, upper)
        )

    def _known_at(self, known: AnyArray, values: AnyArray) -> "Forecast":
        """With no doubt left at these places."""
        xp = namespace(self.mean, values)
        mean, std = xp.where(known, values, self.mean), xp.where(known, 0, self.std)
        if self._distribution is None:
            return Forecast(mean, std)
        # Bounds that meet hold every quantile at the value itself, with no rounding.
        bounds = (xp.where(known, mean, limit) for limit in (-np.inf, np.inf))
        law = jax.tree.map(lambda x: xp.where(known, 0, x), self._distribution)
        return Forecast(mean, std, Censored(law, *bounds))

    def _at(self, z: AnyArray) -> AnyArray:
        if not z.ndim:
            return self._law.at(z.item())
        each = [self._law.at(one) for one in z.tolist() or [0]]
        return namespace(*each).stack(each, axis=-2)[..., : len(z), :]

    def __getitem__(self, key: Any) -> "Forecast":
        batch = self.mean.shape[:-1]

        def take(path: Any, x: AnyArray) -> AnyArray:
            if getattr(path[-1], "name", None) != "scores":
                return index_batch(x, 1, batch, key)
            return x if x.ndim == 2 else index_batch(x, 2, batch, key)

        return jax.tree.map_with_path(take, self)

    def __len__(self) -> int:
        return batch_length(self.mean.shape[:-1], "Forecast")

    def __iter__(self) -> Iterator["Forecast"]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Forecast(mean={describe(self.mean)}, std={describe(self.std)})"


def from_transformed(core: Normal | Student, box_cox: BoxCox, data: Extent) -> Forecast:
    """Forecasts on the original scale. Their moments are those under normal errors."""
    xp, centre, spread = namespace(core.centre), data.raised(core.centre, box_cox), core.spread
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
    law = Censored(
        BackTransformed(core._replace(centre=centre), box_cox), floor, xp.full_like(floor, np.inf)
    )
    return Forecast(mean, std, law)
