"""The forecasts that a model has to beat."""

import jax
import numpy as np

from arimajax._backtest.windows import Schedule, latest
from arimajax._predict.result import Forecast
from arimajax._runtime.precision import AnyArray


def naive_forecast(y: AnyArray, lags: AnyArray, schedule: Schedule) -> tuple[Forecast, AnyArray]:
    """Repeat the last value seen a multiple of each series' lag before.

    The spread is that of a random walk. Also returns the mean absolute change over a lag within
    each window, `(..., n_origins)`, which scales the MASE.
    """
    flat, lags = y.reshape(lags.size, y.shape[-1]), lags.ravel()
    mean, std = np.empty((2, len(flat), schedule.count, schedule.horizon))
    scale, steps = np.empty(mean.shape[:2]), np.arange(schedule.horizon)
    for lag in np.unique(lags).tolist():
        own = lags == lag
        x = np.where(np.isfinite(flat[own]), flat[own], np.nan)
        source = schedule.origins[:, None] - lag + steps % lag
        mean[own] = np.where(source >= 0, latest(x, lag)[:, np.maximum(source, 0)], np.nan)
        change = np.full_like(x, np.nan)
        with np.errstate(all="ignore"):
            change[:, lag:] = np.abs(x[:, lag:] - x[:, :-lag])
            count, change = schedule.total(~np.isnan(change), lag), np.nan_to_num(change)
            scale[own] = schedule.total(change, lag) / count
            variance = schedule.total(change**2, lag) / count
            std[own] = np.sqrt(variance[..., None] * (steps // lag + 1))
    results = Forecast(mean, std), scale
    return jax.tree.map(lambda x: x.reshape(y.shape[:-1] + x.shape[1:]), results)
