"""Plots of a series, for choosing its model."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from arimajax import stats
from arimajax._evaluate.implied import theoretical_acf, theoretical_pacf
from arimajax._model.orders import MAX_DIFFERENCES, MAX_SEASON
from arimajax._runtime.inputs import as_integer
from arimajax.plot._axes import (
    ALERT,
    correlogram,
    line,
    one_series,
    panels,
    time_axis,
    title,
    usual_lags,
)


def differences(
    y: Any, season_length: int = 1, *, max_d: int = 2, lags: int | None = None, dates: Any = None
) -> Figure:
    """The series and its differences, each with its standard deviation and beside its ACF.

    Too much differencing raises the deviation, and drives the first correlation towards -0.5.
    """
    season = as_integer(season_length, "season_length", 1, MAX_SEASON)
    y = one_series(y, season > 1)
    steps = [(d, 0) for d in range(as_integer(max_d, "max_d", 0, MAX_DIFFERENCES) + 1)]
    steps += [(0, 1), (1, 1)] if season > 1 else []
    times, lags = time_axis(dates, len(y)), usual_lags(y, lags)
    figure, axes = panels(len(steps), 2, (10, 1.9 * len(steps)), width_ratios=(3, 2), sharex="col")
    for (left, right), (d, D) in zip(axes, steps, strict=True):
        w = stats.difference(y, (1,) * d + (season,) * D)
        std = np.nanstd(w, ddof=1) if np.isfinite(w).sum() > 1 else np.nan
        line(left, times, w)
        title(left, f"d = {d}{', D = 1' if D else ''}: standard deviation {std:.4g}")
        correlogram(right, w, lags, 0.95)
        right.set(ylim=(-1.05, 1.05), xlabel="lag" if right is axes[-1, 1] else "")
        title(right, "ACF")
    return figure


def decomposition(y: Any, season_length: int, *, dates: Any = None, **options: Any) -> Figure:
    """The series above its trend, season and remainder. The options are those of `stats.stl`."""
    y = one_series(y, seasonal=True)
    parts = {"series": y, **stats.stl(y, season_length, **options)._asdict()}
    times = time_axis(dates, len(y))
    figure, axes = panels(4, 1, (10, 7), sharex=True)
    for ax, (name, values) in zip(axes.flat, parts.items(), strict=True):
        line(ax, times, values)
        title(ax, name.capitalize())
    return figure


def correlations(
    y: Any, lags: int | None = None, *, level: float = 0.95, model: Any = None
) -> Figure:
    """The ACF and PACF with their bands, and beside them those of a `model`'s ARMA part."""
    y = one_series(y)
    lags = usual_lags(y, lags)
    figure, axes = panels(1, 2, (10, 3), sharey=True)
    for ax, name, implied in zip(
        axes.flat, ("ACF", "PACF"), (theoretical_acf, theoretical_pacf), strict=True
    ):
        correlogram(ax, y, lags, level, partial=name == "PACF")
        title(ax, name)
        if model is not None:
            values = one_series(implied(model, lags))[1:]
            ax.plot(np.arange(1, lags + 1), values, "x", color=ALERT, label="model")
            ax.legend(frameon=False)
    return figure
