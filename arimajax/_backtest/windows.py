"""What is known at each origin."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from arimajax._runtime.inputs import MAX_LENGTH, as_choice, as_integer
from arimajax._runtime.precision import AnyArray
from arimajax._select.identify import Data

# The numbers that are copied out of the series at a time.
_BLOCK = {"cpu": 2**23}
_DEVICE_BLOCK = 2**28
MAX_FORECASTS = 2**31


@dataclasses.dataclass(frozen=True)
class Schedule:
    horizon: int
    first: int
    count: int
    step: int
    window: int | None
    refit_every: int

    @classmethod
    def read(
        cls, length: int, horizon: Any, count: Any, step: Any, window: Any, refit_every: Any
    ) -> "Schedule":
        horizon = as_integer(horizon, "horizon", 1, MAX_LENGTH)
        count = as_integer(count, "n_origins", 1, MAX_LENGTH)
        step = as_integer(step, "step", 1, MAX_LENGTH)
        window = None if window is None else as_integer(window, "window", 1, MAX_LENGTH)
        every = count if refit_every is None else refit_every
        every = as_integer(every, "refit_every, if not None for never,", 1, MAX_LENGTH)
        first = length - horizon - (count - 1) * step
        if first < 1:
            raise ValueError(
                f"{count:,} origin(s), {step:,} apart, with a horizon of {horizon:,} need more "
                f"than {length - first:,} columns; y has {length:,}. Lower one of the three."
            )
        return cls(horizon, first, count, step, window, min(every, count))

    @property
    def origins(self) -> AnyArray:
        return self.first + self.step * np.arange(self.count)

    @property
    def refits(self) -> AnyArray:
        return self.origins[:: self.refit_every]

    @property
    def ahead(self) -> AnyArray:
        """The columns that are forecast, (origin, horizon)."""
        return self.origins[:, None] + np.arange(self.horizon)

    def total(self, x: AnyArray, lag: int = 0) -> AnyArray:
        """The sum of `x` (series, time) over each window, less its first `lag` columns."""
        sums = np.pad(np.cumsum(x, axis=1), ((0, 0), (1, 0)))
        start = np.clip(self.origins - (self.window or MAX_LENGTH), 0, None) + lag
        return sums[:, self.origins] - sums[:, np.minimum(start, self.origins)]

    def peak(self, y: AnyArray) -> AnyArray:
        """The largest finite value of `y` (series, time) in each window, and at least 0."""
        y = np.where(np.isfinite(y), np.maximum(y, 0), 0)
        size = min(self.window or MAX_LENGTH, y.shape[1])
        running = scipy.ndimage.maximum_filter1d(y, size, mode="constant", origin=(size - 1) // 2)
        return running[:, self.origins - 1]


class Windows:
    """The columns before any origin, padded on the left to one width and copied only on demand."""

    def __init__(self, data: Data, schedule: Schedule, platform: str) -> None:
        last = int(schedule.origins[-1])
        self.width = min(schedule.window or last, last)
        self.padding = max(0, self.width - schedule.first)
        self.views = [
            sliding_window_view(self._padded(x[:, :last]), self.width, axis=1) for x in data
        ]
        numbers = max(self.width, 160) * (1 + data.exog.shape[-1])
        self.block = max(1, _BLOCK.get(platform, _DEVICE_BLOCK) // numbers)

    def _padded(self, x: AnyArray) -> AnyArray:
        widths = [(0, 0), (self.padding, 0), (0, 0)][: x.ndim]
        return np.pad(x, widths, constant_values=np.nan) if self.padding else x

    def blocks(self, series: AnyArray, origins: AnyArray) -> Iterator[tuple[slice, Data]]:
        """The windows of (series, origin) pairs, a block at a time. There is at least one."""
        y, exog = self.views
        count = max(1, -(-len(series) // self.block))
        for index in range(count):
            rows = slice(index * len(series) // count, (index + 1) * len(series) // count)
            start = origins[rows] + self.padding - self.width
            regressors = exog[series[rows] if len(exog) > 1 else 0, start]
            yield rows, Data(y[series[rows], start], regressors.swapaxes(1, 2))


def pairs(size: int, origins: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Every series with every origin."""
    return np.arange(size).repeat(len(origins)), np.tile(origins, size)


def read_future_exog(future_exog: Any, regressors: int) -> AnyArray:
    """Which regressors are known in advance."""
    if future_exog is None and regressors:
        raise ValueError(
            'With exog, say what a forecaster would know: future_exog="known" for values that are '
            'set in advance, such as a promotion, or "held" to keep each at its last value, such '
            "as a market index. A list gives one of the two for each regressor."
        )
    listed = isinstance(future_exog, list | tuple)
    kinds = future_exog if listed else [future_exog] * (future_exog is not None)
    for kind in kinds:
        as_choice(kind, "future_exog", ("known", "held"))
    if listed and len(kinds) != regressors:
        raise ValueError(f"As a list, future_exog needs {regressors} item(s); got {len(kinds)}.")
    return np.array([kind == "known" for kind in kinds or ["known"]])


def future_regressors(exog: AnyArray, known: AnyArray, schedule: Schedule) -> AnyArray:
    """As a forecaster would have them, (series, origin, horizon, k)."""
    held = np.moveaxis(latest(np.moveaxis(exog, 1, -1)), -1, 1)[:, schedule.origins - 1, None]
    return np.where(known, exog[:, schedule.ahead], held)


def latest(x: AnyArray, lag: int = 1) -> AnyArray:
    """With each NaN replaced by the last value a multiple of `lag` before it, on the last axis."""
    if not np.isnan(x).any():
        return x
    length = x.shape[-1]
    source = np.where(np.isnan(x), 0, np.arange(length))
    source = np.pad(source, [(0, 0)] * (x.ndim - 1) + [(0, -length % lag)])
    source = source.reshape(*x.shape[:-1], -1, lag)
    source = np.maximum(np.maximum.accumulate(source, axis=-2), np.arange(lag))
    return np.take_along_axis(x, source.reshape(*x.shape[:-1], -1)[..., :length], axis=-1)
