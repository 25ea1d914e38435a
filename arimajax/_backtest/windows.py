"""What is known at each origin."""

import dataclasses
from typing import Any

import numpy as np

from arimajax._runtime.inputs import MAX_LENGTH, as_choice, as_integer
from arimajax._runtime.precision import AnyArray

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
