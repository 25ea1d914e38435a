"""Plots of a fit and its forecasts."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from arimajax._ensemble.result import Ensemble
from arimajax._estimate.fitted import AnyFit, viewed
from arimajax._estimate.result import Fit
from arimajax._evaluate import implied
from arimajax._evaluate.diagnostics import diagnose
from arimajax._evaluate.summary import model_name
from arimajax._predict import in_sample
from arimajax._predict.result import Forecast
from arimajax._runtime.inputs import as_series, normal_quantiles, read_names
from arimajax._runtime.labels import unlabel
from arimajax._runtime.precision import AnyArray
from arimajax.plot._axes import (
    ALERT,
    DATA,
    MODEL,
    correlogram,
    dated_series,
    first_shown,
    line,
    one_panel,
    one_series,
    panels,
    time_axis,
    title,
    usual_lags,
)
from arimajax.plot._fan import Fan

if TYPE_CHECKING:
    from narwhals.stable.v2.typing import IntoDataFrame

_MAX_PANELS = 100


def fitted(
    fit: AnyFit,
    *,
    dynamic: in_sample.Start = None,
    level: float = 0.95,
    dates: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The series, and its one-step predictions with their interval.

    Args:
        fit: That of one series: a `Fit`, an `Ensemble`, or the fit of a table.
        dynamic: As for `in_sample`.
        level: That of the interval.
        dates: The time of each column. By default, those that the data came with.
        ax: Axes to draw into. By default, a new figure is made.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import arimajax as aj
        >>> fit = aj.fit([1.0, 3.0, 2.0, 5.0, 4.0, 8.0], (0, 1, 0))
        >>> figure = aj.plot.fitted(fit)
    """
    fit = _single(fit)
    predicted, times = in_sample.in_sample(fit, dynamic=dynamic), dated_series(fit, dates)[1]
    figure, ax = one_panel(ax, (10, 4))
    Fan.of(predicted, [level]).shade(ax, times)
    line(ax, times, fit._y, label="observed")
    line(ax, times, predicted.median, MODEL, label="fitted")
    title(ax, model_name(fit))
    ax.legend(frameon=False)
    return figure


def forecast(
    fit: AnyFit,
    forecast: "Forecast | IntoDataFrame",
    *,
    actual: ArrayLike | None = None,
    levels: Sequence[float] = (0.5, 0.8, 0.95),
    history: int | None = None,
    dates: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A fan of intervals after the last `history` values, with any `actual` future ones.

    `dates` may cover the future too.

    Args:
        fit: That of one series: a `Fit`, an `Ensemble`, or the fit of a table.
        forecast: A `Forecast` of that series, or its rows from `frames.forecast`.
        actual: The values that followed, `(..., n)`, to show beside the forecast.
        levels: Those of the intervals. A table brings its own.
        history: How many of the last values to show. By default, all of them.
        dates: The time of each column. By default, those that the data came with.
        ax: Axes to draw into. By default, a new figure is made.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import arimajax as aj
        >>> fit = aj.fit([1.0, 3.0, 2.0, 5.0, 4.0, 8.0], (0, 1, 0))
        >>> figure = aj.plot.forecast(fit, aj.forecast(fit, 3), actual=[7.0])
    """
    fit = _single(fit)
    figure, ax = one_panel(ax, (10, 4))
    _fan(ax, fit, forecast, actual, levels, history, dates)
    title(ax, model_name(fit))
    ax.legend(frameon=False, loc="upper left")
    return figure


def grid(
    fit: AnyFit,
    forecast: Forecast | None = None,
    *,
    actual: ArrayLike | None = None,
    names: Sequence[Any] | None = None,
    history: int | None = None,
    dates: ArrayLike | None = None,
) -> Figure:
    """A panel for each of up to 100 series, with its forecast if one is given.

    Args:
        fit: A `Fit`, an `Ensemble`, or the fit of a table.
        forecast: A `Forecast` with the same batch shape.
        actual: The values that followed, `(..., n)`, to show beside the forecast.
        names: One for each series. By default, those that the data came with.
        history: How many of the last values to show. By default, all of them.
        dates: The time of each column. By default, those that the data came with.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import arimajax as aj
        >>> fit = aj.apply(aj.Params(d=1), [[1.0, 2.0], [5.0, 3.0]])
        >>> figure = aj.plot.grid(fit, aj.forecast(fit, 3), names=["north", "south"])
    """
    fit = viewed(fit)
    count = math.prod(fit.shape)
    names = (fit._labels.fitting(fit.shape).series or None) if names is None else names
    if not 0 < count <= _MAX_PANELS:
        raise ValueError(f"A grid takes 1 to {_MAX_PANELS} series, such as fit[:9]; got {count:,}.")
    if forecast is not None and forecast.mean.shape[:-1] != fit.shape:
        raise ValueError(f"The forecast must have the batch shape of the fit, {fit.shape}.")
    labels, columns = read_names(names, count, "names"), min(math.ceil(count**0.5), 4)
    rows, actual = -(-count // columns), None if actual is None else as_series(actual)
    figure, axes = panels(rows, columns, (4 * columns, 2.3 * rows))
    for ax, index, label in zip(axes.flat, np.ndindex(fit.shape), labels, strict=False):
        one = _single(fit[index])
        ahead = None if forecast is None else forecast[index]
        later = None if actual is None else np.asarray(actual)[index]
        _fan(ax, one, ahead, later, (0.8, 0.95), history, dates)
        title(ax, f"{label}: {model_name(one)}")
    for ax in axes.flat[count:]:
        ax.remove()
    return figure


def residuals(fit: AnyFit, *, lags: int | None = None, dates: ArrayLike | None = None) -> Figure:
    """The standardised residuals, their histogram, their normal quantiles and their correlogram.

    Args:
        fit: That of one series: a `Fit`, an `Ensemble`, or the fit of a table.
        lags: The highest lag. By default it is a third of the values, but at most 40.
        dates: The time of each column. By default, those that the data came with.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import arimajax as aj
        >>> fit = aj.fit([1.0, 3.0, 2.0, 5.0, 4.0, 8.0], (0, 1, 0))
        >>> figure = aj.plot.residuals(fit)
    """
    fit = _single(fit)
    z, times = in_sample.residuals(fit, standardised=True), dated_series(fit, dates)[1]
    ordered = np.sort(z[np.isfinite(z)])
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        raise ValueError(f"There are no residuals that vary, so nothing to plot: {fit}.")
    figure, ((over_time, histogram), (quantiles, lagged)) = panels(2, 2, (10, 6.5))
    outliers = diagnose(fit).outliers
    line(over_time, times, z)
    over_time.plot(times[outliers], z[outliers], "o", color=ALERT)
    over_time.axhline(0, color=MODEL, linewidth=0.8)
    title(over_time, "Standardised residuals")

    x = np.linspace(min(ordered[0], -3.5), max(ordered[-1], 3.5), 200)
    width = 1.06 * ordered.std() * len(ordered) ** -0.2
    histogram.hist(ordered, min(len(ordered) // 6 + 3, 50), density=True, color=MODEL, alpha=0.25)
    estimate = [_normal_density((point - ordered) / width).mean() / width for point in x]
    histogram.plot(x, estimate, color=DATA, label="estimated")
    histogram.plot(x, _normal_density(x), color=MODEL, label="normal")
    histogram.legend(frameon=False)
    title(histogram, "Density")

    expected = normal_quantiles((np.arange(len(ordered)) + 0.5) / len(ordered))
    quantiles.plot(expected, ordered, ".", color=DATA)
    quantiles.axline((0, 0), slope=1, color=MODEL, linewidth=0.8)
    quantiles.set(xlabel="normal quantile", ylabel="residual")
    title(quantiles, "Q-Q")
    correlogram(lagged, z, usual_lags(z, lags), 0.95)
    title(lagged, "Correlogram")
    return figure


def roots(model: Any, *, ax: Axes | None = None) -> Figure:
    """The inverse AR and MA roots of a `Fit` or `Params`. A sound model's lie well inside.

    For an `Ensemble`, they are those of the member with the most weight.

    Args:
        model: A `Params` or the fit of one series.
        ax: Axes to draw into. By default, a new figure is made.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import arimajax as aj
        >>> figure = aj.plot.roots(aj.Params(ar=[0.5, -0.3], ma=[0.4]))
    """
    heading, model = "Inverse roots", viewed(model) if hasattr(model, "_as_fitted") else model
    if isinstance(model, Ensemble):
        name, model = list(cast(Ensemble, _single(model)).members.items())[
            int(model.weights.argmax())
        ]
        heading += f" of {name}"
    found = implied.roots(cast(Fit, _single(model)) if isinstance(model, Fit) else model)
    if found.ar.ndim != 1:
        raise ValueError("This plot takes the parameters of one series.")
    figure, ax = one_panel(ax, (5.5, 4.5))
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 200))
    ax.plot(circle.real, circle.imag, color=DATA, linewidth=0.8)
    for values, marker, color, label in (
        (found.ar, "x", ALERT, "AR"),
        (found.ma, "o", MODEL, "MA"),
    ):
        inverse = 1 / values[np.isfinite(values)]
        ax.plot(inverse.real, inverse.imag, marker, color=color, fillstyle="none", label=label)
    ax.set(aspect="equal", xticks=(-1, 0, 1), yticks=(-1, 0, 1), xlabel="real", ylabel="imaginary")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    title(ax, heading)
    return figure


def _single(given: AnyFit) -> Fit | Ensemble:
    if (fit := viewed(given)).shape:
        raise ValueError(
            f"This plot takes one series, such as fit[0] or fit[id]; got shape {fit.shape}."
        )
    return jax.tree.map(np.asarray, fit)


def _fan(
    ax: Axes,
    fit: Fit | Ensemble,
    forecast: Any,
    actual: ArrayLike | None,
    levels: Any,
    history: Any,
    dates: ArrayLike | None,
) -> None:
    fan = None if forecast is None else Fan.of(forecast, levels)
    length, ahead = len(fit._y), 0 if fan is None else len(fan.centre)
    times = time_axis(fit.dates if dates is None else dates, length, ahead)
    if fan is not None and fan.times is not None and dates is None and fit.dates is not None:
        times = np.concatenate([times[:length], fan.times])
    first = first_shown(length, history)
    line(ax, times[first:length], fit._y[first:], label="observed")
    if fan is not None:
        line(ax, times[length:], fan.centre, MODEL, label="forecast")
        fan.shade(ax, times[length:])
    if actual is not None:
        fit._labels.then(unlabel(actual, None, False, name="actual")[2], "actual", False)
        values = one_series(actual)
        if len(values) > ahead:
            raise ValueError(f"actual has {len(values)} values, but the forecast has {ahead}.")
        ax.plot(times[length : length + len(values)], values, ".", color=ALERT, label="actual")


def _normal_density(x: AnyArray) -> AnyArray:
    return np.exp(-(x**2) / 2) / (2 * np.pi) ** 0.5
