"""Plots of a series, for choosing its model."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from arimajax import stats
from arimajax._estimate.fitted import AnyFit
from arimajax._evaluate.implied import theoretical_acf, theoretical_pacf
from arimajax._model.orders import MAX_DIFFERENCES, MAX_SEASON
from arimajax._runtime.inputs import as_integer
from arimajax.plot._axes import (
    ALERT,
    correlogram,
    dated_series,
    line,
    one_series,
    panels,
    title,
    usual_lags,
)


def differences(
    y: ArrayLike | AnyFit,
    season_length: int = 1,
    *,
    max_d: int = 2,
    lags: int | None = None,
    dates: ArrayLike | None = None,
) -> Figure:
    """The series and its differences, each with its standard deviation and beside its ACF.

    Too much differencing raises the deviation, and drives the first correlation towards -0.5.

    Args:
        y: One series: an array, a pandas Series, or a fit.
        season_length: The steps in a season.
        max_d: The most differences to show.
        lags: The highest lag. By default it is a third of the values, but at most 40.
        dates: The time of each column. By default, those that the data came with.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> y = np.random.default_rng(0).normal(size=60).cumsum()
        >>> figure = aj.plot.differences(y)
    """
    season = as_integer(season_length, "season_length", 1, MAX_SEASON)
    y, times = dated_series(y, dates, season > 1)
    steps = [(d, 0) for d in range(as_integer(max_d, "max_d", 0, MAX_DIFFERENCES) + 1)]
    steps += [(0, 1), (1, 1)] if season > 1 else []
    lags = usual_lags(y, lags)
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


def decomposition(
    y: ArrayLike | AnyFit, season_length: int, *, dates: ArrayLike | None = None, **options: Any
) -> Figure:
    """The series above its trend, season and remainder. The options are those of `stats.stl`.

    Args:
        y: One series: an array, a pandas Series, or a fit.
        season_length: The steps in a season.
        dates: The time of each column. By default, those that the data came with.
        **options: Those of `stats.stl`.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> y = np.random.default_rng(0).normal(size=60).cumsum()
        >>> figure = aj.plot.decomposition(y, 12)
    """
    y, times = dated_series(y, dates, seasonal=True)
    parts = {"series": y, **stats.stl(y, season_length, **options)._asdict()}
    figure, axes = panels(4, 1, (10, 7), sharex=True)
    for ax, (name, values) in zip(axes.flat, parts.items(), strict=True):
        line(ax, times, values)
        title(ax, name.capitalize())
    return figure


def correlations(
    y: ArrayLike | AnyFit, lags: int | None = None, *, level: float = 0.95, model: Any = None
) -> Figure:
    """The ACF and PACF with their bands, and beside them those of a `model`'s ARMA part.

    Args:
        y: One series: an array, a pandas Series, or a fit.
        lags: The highest lag. By default it is a third of the values, but at most 40.
        level: That of the band, as a fraction.
        model: A `Params` or a `Fit`, whose own correlations are marked.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> y = np.random.default_rng(0).normal(size=60).cumsum()
        >>> figure = aj.plot.correlations(y)
    """
    y = dated_series(y, None)[0]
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
