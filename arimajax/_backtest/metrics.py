"""How far forecasts were from what happened."""

import dataclasses
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from arimajax._backtest.baselines import KINDS
from arimajax._evaluate.report import Summary, Table
from arimajax._predict.result import Forecast
from arimajax._runtime.inputs import as_choice, as_fractions
from arimajax._runtime.precision import AnyArray

By = Literal["both", "series", "horizon", "all"]
LOSSES = "rmse", "mae", "mase", "smape", "pinball", "msis"
_SHOWN = "rmse", "mae", "mase", "smape", "bias", "coverage", "pinball", "msis"


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Metrics:
    """Means over the forecasts that were made and have an actual value. They are NaN if none do.

    Attributes:
        rmse, mae: The root mean squared error and the mean absolute error.
        mase: The absolute error over the mean absolute seasonal change in the origin's window.
            Like `msis`, it leaves out a window without any change.
        smape: 200 |error| / (|actual| + |forecast|), from 0 to 200.
        bias: The forecast less the actual value.
        coverage: The share of actual values within the interval.
        pinball: The quantile loss.
        msis: The interval score of Gneiting and Raftery (2007), scaled like `mase`.
        count: The forecasts in each mean.
        failed: The actual values that have no forecast, and so are in none of the means.
        naive, seasonal_naive, mean, zero: The same for those forecasts, wherever the model made
            one. The last two are those to beat for returns, and for anything else without memory.
    """

    rmse: AnyArray
    mae: AnyArray
    mase: AnyArray
    smape: AnyArray
    bias: AnyArray
    coverage: AnyArray
    pinball: AnyArray
    msis: AnyArray
    count: AnyArray
    failed: AnyArray
    naive: "Metrics | None" = None
    seasonal_naive: "Metrics | None" = None
    mean: "Metrics | None" = None
    zero: "Metrics | None" = None

    def _summary(self) -> Summary:
        named = {"model": self} | {kind.replace("_", " "): getattr(self, kind) for kind in KINDS}
        rows = [
            [name, *(float(mean_of(np.asarray(getattr(x, field)), None)) for field in _SHOWN)]
            for name, x in named.items()
            if x is not None
        ]
        shape = np.shape(self.count)
        note = f"{np.sum(self.count):,} forecasts; {np.sum(self.failed):,} more failed."
        means = f" The table has the means of arrays of shape {shape}." if shape else ""
        return Summary((Table(["", *_SHOWN], rows), note + means))

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()


class Scorer(NamedTuple):
    """Arrays are `(..., n_origins, horizon)`, or broadcast to that."""

    actual: AnyArray
    scale: AnyArray
    level: float
    quantiles: AnyArray
    axes: tuple[int, ...]

    @classmethod
    def read(
        cls, actual: AnyArray, scale: AnyArray, level: float, quantiles: ArrayLike, by: By
    ) -> "Scorer":
        as_choice(by, "by", ("both", "series", "horizon", "all"))
        if as_fractions(level, "level", "0.95 for a 95% interval").ndim:
            raise ValueError(f"level must be a single fraction, such as 0.95; got {level!r}.")
        quantiles = np.ravel(as_fractions(quantiles, "quantiles", "(0.1, 0.5, 0.9)"))
        series = tuple(range(actual.ndim - 2)) if by in ("horizon", "all") else ()
        axes = (*series, -2, *([-1] if by in ("series", "all") else []))
        return cls(actual, np.where(scale > 0, scale, np.nan), float(level), quantiles, axes)

    def beside(self, forecast: Forecast, baselines: dict[str, Forecast]) -> Metrics:
        made = ~np.isnan(forecast.mean)
        return dataclasses.replace(
            self(forecast), **{k: self(x, made) for k, x in baselines.items()}
        )

    def __call__(self, forecast: Forecast, where: AnyArray = True) -> Metrics:
        """The metrics of the forecasts that are in `where`."""
        wanted = np.isfinite(self.actual) & where
        used = wanted & ~np.isnan(forecast.mean)
        actual = np.where(used, self.actual, np.nan)
        lower, upper = forecast.interval(self.level)

        def mean(x: AnyArray) -> AnyArray:
            return mean_of(x, self.axes)

        def pinball(q: float) -> AnyArray:
            gap = actual - forecast.quantile(q)
            return np.maximum(q * gap, (q - 1) * gap)

        with np.errstate(all="ignore"):
            error = forecast.mean - actual
            size, sizes = np.abs(error), np.abs(actual) + np.abs(forecast.mean)
            outside = np.maximum(np.maximum(lower - actual, actual - upper), 0)
            # Rounding in an exact fit should not put a value outside an interval of no width.
            covered = np.where(np.isnan(outside), np.nan, outside <= 1e-12 * np.abs(actual))
            return Metrics(
                rmse=np.sqrt(mean(error**2)),
                mae=mean(size),
                mase=mean(size / self.scale),
                smape=mean(200 * size / np.where(sizes > 0, sizes, 1)),
                bias=mean(error),
                coverage=mean(covered),
                pinball=mean(sum(map(pinball, self.quantiles)) / np.float64(len(self.quantiles))),
                msis=mean((upper - lower + 2 / (1 - self.level) * outside) / self.scale),
                count=np.sum(used, self.axes, np.int32),
                failed=np.sum(wanted & ~used, self.axes, np.int32),
            )


def mean_of(x: AnyArray, axes: Any) -> AnyArray:
    """Leaving out NaN, and NaN if nothing is left."""
    known = ~np.isnan(x)
    with np.errstate(all="ignore"):
        return np.sum(x, axes, where=known) / np.sum(known, axes)
