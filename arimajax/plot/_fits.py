"""Plots of a fit and its forecasts."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure

from arimajax._ensemble.result import Ensemble
from arimajax._estimate.fitted import Fitted, as_fitted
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
    first_shown,
    line,
    one_series,
    panels,
    time_axis,
    title,
    usual_lags,
)

_MAX_PANELS = 100


def fitted(
    fit: Fit | Ensemble, *, dynamic: int | None = None, level: float = 0.95, dates: Any = None
) -> Figure:
    """The series, and its one-step predictions with their interval."""
    fit = _single(fit)
    predicted, times = in_sample.in_sample(fit, dynamic=dynamic), time_axis(dates, len(fit._y))
    figure, ((ax,),) = panels(1, 1, (10, 4))
    _bands(ax, times, predicted, [level])
    line(ax, times, fit._y, label="observed")
    line(ax, times, predicted.median, MODEL, label="fitted")
    title(ax, model_name(fit))
    ax.legend(frameon=False)
    return figure


def forecast(
    fit: Fit | Ensemble,
    forecast: Forecast,
    *,
    actual: Any = None,
    levels: Sequence[float] = (0.5, 0.8, 0.95),
    history: int | None = None,
    dates: Any = None,
) -> Figure:
    """A fan of intervals after the last `history` values, with any `actual` future ones.

    `dates` may cover the future too.
    """
    fit = _single(fit)
    figure, ((ax,),) = panels(1, 1, (10, 4))
    _fan(ax, fit, forecast, actual, levels, history, dates)
    title(ax, model_name(fit))
    ax.legend(frameon=False, loc="upper left")
    return figure


def grid(
    fit: Fit | Ensemble,
    forecast: Forecast | None = None,
    *,
    actual: Any = None,
    names: Sequence[Any] | None = None,
    history: int | None = None,
    dates: Any = None,
) -> Figure:
    """A panel for each of up to 100 series, with its forecast if one is given."""
    count = math.prod(as_fitted(fit).shape)
    if not 0 < count <= _MAX_PANELS:
        raise ValueError(f"A grid takes 1 to {_MAX_PANELS} series, such as fit[:9]; got {count:,}.")
    if forecast is not None and forecast.mean.shape[:-1] != fit.shape:
        raise ValueError(f"The forecast must have the batch shape of the fit, {fit.shape}.")
    labels, columns = read_names(names, count, "names"), min(math.ceil(count**0.5), 4)
    rows, actual = -(-count // columns), None if actual is None else as_series(actual)
    figure, axes = panels(rows, columns, (4 * columns, 2.3 * rows))
    for ax, index, label in zip(axes.flat, np.ndindex(fit.shape), labels, strict=False):
        one = _single(fit[index])
        ahead, later = (None if x is None else x[index] for x in (forecast, actual))
        _fan(ax, one, ahead, later, (0.8, 0.95), history, dates)
        title(ax, f"{label}: {model_name(one)}")
    for ax in axes.flat[count:]:
        ax.remove()
    return figure


def residuals(fit: Fit | Ensemble, *, lags: int | None = None, dates: Any = None) -> Figure:
    """The standardised residuals, their histogram, their normal quantiles and their correlogram."""
    fit = _single(fit)
    z, times = in_sample.residuals(fit, standardised=True), time_axis(dates, len(fit._y))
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


def roots(model: Any) -> Figure:
    """The inverse AR and MA roots of a `Fit` or `Params`. A sound model's lie well inside.

    For an `Ensemble`, they are those of the member with the most weight.
    """
    heading = "Inverse roots"
    if isinstance(model, Ensemble):
        name, model = list(_single(model).members.items())[int(model.weights.argmax())]
        heading += f" of {name}"
    found = implied.roots(_single(model) if isinstance(model, Fit) else model)
    if found.ar.ndim != 1:
        raise ValueError("This plot takes the parameters of one series.")
    figure, ((ax,),) = panels(1, 1, (5.5, 4.5))
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 200))
    ax.plot(circle.real, circle.imag, color=DATA, linewidth=0.8)
    for values, marker, color, label in (
        (found.ar, "x", ALERT, "AR"),
        (found.ma, "o", MODEL, "MA"),
    ):
        inverse = 1 / values[np.isfinite(values)]
        ax.plot(inverse.real, inverse.imag, marker, color=color, fillstyle="none", label=label)
    ax.set(aspect="equal", xticks=(-1, 0, 1), yticks=(-1, 0, 1), xlabel="real", ylabel="imaginary")
    figure.legend(frameon=False, loc="outside right upper")
    title(ax, heading)
    return figure


def _single[Kind: Fitted](fit: Kind) -> Kind:
    if as_fitted(fit).shape:
        raise ValueError(f"This plot takes one series, such as fit[0]; got shape {fit.shape}.")
    return jax.tree.map(np.asarray, fit)


def _bands(ax: Any, times: AnyArray, forecast: Forecast, levels: Sequence[float]) -> None:
    for rank, level in enumerate(sorted(np.ravel(levels), reverse=True)):
        lower, upper = map(np.asarray, forecast.interval(level))
        shade = {"color": MODEL, "alpha": 0.14 + 0.08 * rank, "linewidth": 0}
        ax.fill_between(times, lower, upper, label=f"{100 * level:g}%", **shade)


def _fan(
    ax: Any, fit: Fit | Ensemble, forecast: Any, actual: Any, levels: Any, history: Any, dates: Any
) -> None:
    length, ahead = len(fit._y), 0 if forecast is None else len(one_series(forecast.mean))
    times = time_axis(dates, length, ahead)
    first = first_shown(length, history)
    line(ax, times[first:length], fit._y[first:], label="observed")
    if forecast is not None:
        line(ax, times[length:], one_series(forecast.median), MODEL, label="forecast")
        _bands(ax, times[length:], forecast, levels)
    if actual is not None:
        fit._labels.then(unlabel(actual, None, False, name="actual")[2], "actual", False)
        values = one_series(actual)
        if len(values) > ahead:
            raise ValueError(f"actual has {len(values)} values, but the forecast has {ahead}.")
        ax.plot(times[length : length + len(values)], values, ".", color=ALERT, label="actual")


def _normal_density(x: AnyArray) -> AnyArray:
    return np.exp(-(x**2) / 2) / (2 * np.pi) ** 0.5
