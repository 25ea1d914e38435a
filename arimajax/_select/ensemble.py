"""Average the forecasts of several good models."""

from typing import Any, Literal

import numpy as np

from arimajax._estimate.warning import count_lost_values, warn_of_failures
from arimajax._filter.panel import Panel
from arimajax._model.mixed import structure_of
from arimajax._predict.forecast import (
    predict,
    read_regressors_after,
    warn_of_missing_forecasts,
    warn_of_unknown_effects,
)
from arimajax._predict.result import Forecast
from arimajax._runtime.batch import align
from arimajax._runtime.inputs import as_integer, as_sample
from arimajax._runtime.precision import AnyArray
from arimajax._runtime.progress import progress_bar
from arimajax._select.auto import read_caller, read_search

# Logarithms suit a season that grows with the level. Without one, they mostly bend the trend up.
_LOG_WITHOUT_SEASON = 1 / 3


def ensemble_forecast(
    y: Any,
    horizon: int,
    season_length: int | Literal["auto"] = 1,
    *,
    exog: Any = None,
    future_exog: Any = None,
    n_models: int = 8,
    log: bool = True,
    progress: bool = False,
    **options: Any,
) -> Forecast:
    """Forecast each series with a weighted average of its best candidates.

    One search runs on the data and, where they are all positive, another on their logarithms. The
    logarithms count for a half, or a quarter without a season, and within each search the models
    have Akaike weights. The forecast is the average of their medians. Its variance is their average
    variance plus their disagreement.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        horizon: The number of steps.
        season_length: As for `auto_fit`.
        exog: Regressors, `(..., T, k)`.
        future_exog: Their future values, `(..., horizon, k)`.
        n_models: The most models to take from each search.
        log: Whether to search on the logarithms too.
        progress: Show a progress bar for each search.
        **options: Any setting of the search in `auto_fit`.

    Example:
        >>> import arimajax as aj, numpy as np
        >>> aj.ensemble_forecast(2.0 ** np.arange(10), 2).mean.round(6)
        array([1024., 2048.])
    """
    keep = as_integer(n_models, "n_models", 1, 100)
    caller = read_caller(y, exog, future_exog)
    y, exog, batch, labels = as_sample(y, exog, season_length != 1)
    count_lost_values(y, exog)
    if exog.shape[-1] and future_exog is None:
        raise ValueError(f"With exog, pass future_exog of shape (..., horizon, {exog.shape[-1]}).")
    past = exog.shape[-1], batch, labels, season_length != 1
    future = np.asarray(read_regressors_after(future_exog, horizon, *past))
    host = caller.host

    positive = np.where((y <= 0).any(-1, keepdims=True), np.nan, y)
    scales = [(y, None), *([(positive, 0.0)] if log and not np.isnan(positive).all() else [])]
    criteria, shares, forecasts = [], [], []
    for values, power in scales:
        model, given = read_search(season_length, options, batch)
        panel = Panel.of(values, exog).knowing(given=given)
        with progress_bar(panel.size, progress) as advance:
            if power is not None:
                seasons = align(np.asarray(model.seasons(panel, host)), 0, batch)
                panel = panel.knowing(power=align(np.asarray(power), 0, batch), season=seasons)
            found = model.ranked(panel, keep, host, advance)
        for fit, _ in found:
            forecast = predict(fit, future, True, host)
            forecasts.append((forecast.median, _spread(forecast)))
            if len(forecasts) == 1:
                warn_of_failures(fit.status)
                warn_of_unknown_effects(fit, future, host)
                warn_of_missing_forecasts(fit, forecast.mean, future)
        criteria.append([criterion for _, criterion in found])
        seasonal = structure_of(fit.params).season > 1
        shares.append(np.where(seasonal | (power is None), 1, _LOG_WITHOUT_SEASON))

    weights = _weights(np.stack(criteria)) * np.stack(shares)[:, None]
    weights = weights.reshape(len(forecasts), *batch)
    medians, spreads = map(np.stack, zip(*forecasts, strict=True))
    weights = np.expand_dims(weights, (*range(1, medians.ndim - weights.ndim), -1))
    # A model that overflows, far out on the logarithmic scale, is left out there.
    weights = np.where(np.isfinite(medians), weights, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        weights /= weights.sum(0)
        mean = np.sum(weights * np.where(weights > 0, medians, 0), axis=0)
        squares = np.where(weights > 0, spreads**2 + (medians - mean) ** 2, 0)
        return caller.deliver(Forecast(mean, np.sqrt(np.sum(weights * squares, axis=0))))


def _spread(forecast: Forecast) -> AnyArray:
    """Half the width of the central 68%, which a long tail does not inflate as it does `std`."""
    lower, upper = forecast.interval(0.682689492137086)
    with np.errstate(invalid="ignore"):
        return (upper - lower) / 2


def _weights(criteria: AnyArray) -> AnyArray:
    """From criteria of shape (scale, rank, ...), with NaN where there is no model."""
    best = criteria[:, :1]
    with np.errstate(invalid="ignore"):
        weights = np.nan_to_num(np.exp((best - criteria) / 2))
    weights[:, :1] = ~np.isnan(best)
    # An exact fit on one scale leaves no room for the other.
    exact = best == -np.inf
    return weights / np.maximum(weights.sum(1, keepdims=True), 1) * (exact | ~exact.any(0))
