"""The accuracy of one forecast of held-out values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from arimajax._backtest.baselines import baselines, error_scale
from arimajax._backtest.metrics import By, Metrics, Scorer
from arimajax._backtest.windows import Schedule
from arimajax._model.orders import MAX_SEASON
from arimajax._predict.result import Forecast
from arimajax._runtime.inputs import as_integer, as_series, check_broadcasts
from arimajax._runtime.precision import Caller, untraced


def accuracy(
    forecast: Forecast | Any,
    actual: ArrayLike,
    y: ArrayLike | None = None,
    season_length: int = 1,
    *,
    level: float = 0.95,
    quantiles: ArrayLike = (0.1, 0.5, 0.9),
    by: By = "series",
) -> Metrics:
    """Score a forecast against the values that were held out.

    Args:
        forecast: A `Forecast`, or point forecasts `(..., horizon)`, which have no intervals.
        actual: `(..., horizon)`, with NaN for a value that is not known.
        y: `(..., T)`, the history. Without it there is no `mase`, no `msis` and no baseline.
        season_length: For the scale of those two, and for the seasonal naive forecast.
        level, quantiles, by: As for `Backtest.metrics`.

    Returns:
        The `Metrics`, by default with the batch shape.

    Examples:
        >>> import arimajax as aj
        >>> y = [1.0, 3.0, 2.0, 5.0]
        >>> scores = aj.accuracy(aj.forecast(aj.fit(y, (0, 1, 0)), 2), [4.0, 8.0], y)
        >>> scores.mae.item(), scores.mase.item(), scores.zero.mae.item()
        (2.0, 1.0, 6.0)
    """
    caller = Caller.of(forecast, actual, y).eager("accuracy works on the host")
    season = as_integer(season_length, "season_length", 1, MAX_SEASON)
    if not isinstance(forecast, Forecast):
        points = np.asarray(as_series(forecast, False), float)
        forecast = Forecast(points, np.full_like(points, np.nan))
    own, values = untraced(forecast), np.asarray(as_series(actual, False), float)
    *batch, horizon = own.mean.shape
    if values.shape != own.mean.shape:
        raise ValueError(
            f"actual must have the forecast's shape {own.mean.shape}; got {values.shape}."
        )
    own = own[..., None]
    if y is None:
        scorer = Scorer.read(values[..., None, :], np.nan, level, quantiles, by)
        return caller.deliver(scorer(own))

    past = np.asarray(as_series(y, season > 1), float)
    check_broadcasts("y", past.shape[:-1], tuple(batch))
    whole = np.concatenate([np.broadcast_to(past, (*batch, past.shape[-1])), values], axis=-1)
    schedule, seasons = (
        Schedule.read(whole.shape[-1], horizon, 1, 1, None, 1),
        np.full(batch, season),
    )
    scale = error_scale(whole, seasons, schedule)
    scorer = Scorer.read(values[..., None, :], scale, level, quantiles, by)
    return caller.deliver(scorer.beside(own, baselines(whole, seasons, schedule)))
