"""The plot of a backtest."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from arimajax._backtest.compare import as_backtest
from arimajax._backtest.result import Backtest
from arimajax._runtime.precision import untraced
from arimajax.plot._axes import ALERT, DATA, MODEL, first_shown, line, panels, time_axis, title

if TYPE_CHECKING:
    from arimajax.frames import TableBacktest

_MOST_PATHS = 12


def backtest(
    backtest: "Backtest | TableBacktest",
    *,
    level: float = 0.95,
    history: int | None = None,
    dates: ArrayLike | None = None,
) -> Figure:
    """The forecasts over the series, and their errors at each step beside the naive ones.

    The band is the one-step interval, and up to twelve origins show their whole path. `history` is
    the number of values to show before the first origin.

    Args:
        backtest: That of one series, or a `TableBacktest`, whose first series is drawn.
        level: That of the interval.
        history: How many values to show before the first origin.
        dates: The time of each column. By default, those that the data came with.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import arimajax as aj
        >>> test = aj.backtest([1.0, 3.0, 2.0, 5.0, 4.0, 8.0], (0, 1, 0), n_origins=3)
        >>> figure = aj.plot.backtest(test)
    """
    _, own, test = backtest.series() if hasattr(backtest, "series") else ("", None, backtest)
    test, dates = untraced(as_backtest(test)), own if dates is None else dates
    if test.shape:
        raise ValueError(f"This plot takes one series, such as backtest[0]; got {test.shape}.")
    times, origins = time_axis(dates, len(test._y)), test.origins
    figure, ((ax, errors),) = panels(1, 2, (12, 4), width_ratios=(3, 1))
    first = first_shown(origins[0], history)
    lower, upper = (bound[:, 0] for bound in test.interval(level))
    shade = {"color": MODEL, "alpha": 0.15, "linewidth": 0}
    ax.fill_between(times[origins], lower, upper, label=f"{100 * level:g}%", **shade)
    line(ax, times[first:], test._y[first:], label="observed")
    line(ax, times[origins], test.forecast[:, 0], MODEL, label="one step ahead")
    for index in range(len(origins))[:: -math.ceil(len(origins) / _MOST_PATHS)]:
        path = test.forecast[index]
        ax.plot(times[origins[index] :][: len(path)], path, color=MODEL, alpha=0.5, linewidth=0.8)
    if not test.ok.all():
        failed = times[origins[~test.ok]]
        marks = {"color": ALERT, "transform": ax.get_xaxis_transform(), "label": "failed"}
        ax.plot(failed, np.full(len(failed), 0.03), "x", **marks)
    title(ax, f"{len(origins):,} origins")
    ax.legend(frameon=False, loc="upper left")

    found = test.metrics(level)
    steps = np.arange(1, len(found.rmse) + 1)
    curves = [(found, "model", MODEL), (found.naive, "naive", DATA)]
    curves += [(found.seasonal_naive, "seasonal naive", ALERT)] * int(test._season > 1)
    for metrics, label, color in curves:
        if metrics is not None:
            errors.plot(steps, metrics.rmse, ".-", color=color, label=label)
    errors.set(xlabel="steps ahead", ylim=(0, errors.get_ylim()[1] * 1.1))
    errors.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    title(errors, "RMSE")
    errors.legend(frameon=False)
    return figure
