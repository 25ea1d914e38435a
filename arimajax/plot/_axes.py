"""What the plots share."""

from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from arimajax import stats
from arimajax._estimate.fitted import AnyFit, Fitted, viewed
from arimajax._runtime.inputs import as_integer, as_series
from arimajax._runtime.labels import unlabel
from arimajax._runtime.precision import AnyArray

DATA, MODEL, ALERT = "#30343b", "#1f6fb4", "#d1495b"


def panels(
    rows: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, Any]:
    figure, axes = plt.subplots(
        rows, columns, figsize=size, squeeze=False, layout="constrained", **options
    )
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def one_panel(ax: Axes | None, size: tuple[float, float]) -> tuple[Figure, Axes]:
    """These axes and their figure, or new ones."""
    if ax is None:
        figure, ((ax,),) = panels(1, 1, size)
        return figure, ax
    return cast(Figure, ax.get_figure(root=True)), ax


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", fontsize=10, parse_math=False)


def one_series(y: ArrayLike, seasonal: bool = False) -> AnyArray:
    x = np.asarray(as_series(y, seasonal), float)
    if x.ndim != 1:
        raise ValueError(f"This plot takes one series, such as y[0]; got shape {x.shape}.")
    return x


def dated_series(
    y: ArrayLike | AnyFit, dates: ArrayLike | None, seasonal: bool = False
) -> tuple[AnyArray, AnyArray]:
    """The values and the time axis of an array, a pandas Series, or the fit of one series."""
    if isinstance(y, Fitted) or hasattr(y, "_as_fitted"):
        fit = viewed(y)
        values, own = one_series(fit._y), fit.dates
    else:
        values, timeline = one_series(y, seasonal), unlabel(y, None, seasonal)[2].timeline(0)
        own = timeline and timeline.local
    return values, time_axis(own if dates is None else dates, len(values))


def time_axis(dates: ArrayLike | None, length: int, ahead: int = 0) -> AnyArray:
    """The times of the data and of the future, which goes on at their mean spacing if not given."""
    if dates is None:
        return np.arange(length + ahead)
    times = np.asarray(dates)
    if times.dtype.kind == "m":
        times = times / np.timedelta64(1, "s")
    if times.dtype.kind not in "iuf":
        # A period is shown at its start, and a time in its own zone.
        moments = (getattr(x, "start_time", x) for x in times.flat)
        local = [x.replace(tzinfo=None) if getattr(x, "tzinfo", None) else x for x in moments]
        times = np.array(local, "datetime64[ms]")
    if times.shape == (length + ahead,):
        return times
    if times.shape != (length,) or length < 2:
        also = f", or {length + ahead} with the future" if ahead else ""
        raise ValueError(f"dates needs {length} values{also}; got shape {times.shape}.")
    future = times[-1] + (times[-1] - times[0]) / (length - 1) * np.arange(1, ahead + 1)
    return np.concatenate([times, future])


def first_shown(length: int, history: Any) -> int:
    return 0 if history is None else max(length - as_integer(history, "history", 0, 2**62), 0)


def line(ax: Axes, times: AnyArray, y: AnyArray, color: str = DATA, **options: Any) -> None:
    """With a dot for each value that has no neighbour, which a line would not show."""
    seen = np.pad(np.isfinite(y), 1)
    isolated = seen[1:-1] & ~seen[:-2] & ~seen[2:]
    marks: dict[str, Any] = {"marker": ".", "markevery": isolated} if isolated.any() else {}
    ax.plot(times, y, color=color, linewidth=1.1, **marks, **options)
    if times.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=8)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def correlogram(ax: Axes, y: AnyArray, lags: int, level: float, partial: bool = False) -> None:
    values = (stats.pacf if partial else stats.acf)(y, lags)[1:]
    band = (stats.pacf_band if partial else stats.acf_band)(y, lags, level)[1:]
    steps = np.arange(1, lags + 1)
    ax.fill_between(steps, -band, band, color=MODEL, alpha=0.15, linewidth=0)
    ax.vlines(steps, 0, values, color=DATA)
    ax.plot(steps, values, ".", color=DATA)
    ax.axhline(0, color=DATA, linewidth=0.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel("lag")


def usual_lags(y: AnyArray, lags: int | None) -> int:
    return max(1, min(40, np.isfinite(y).sum().item() // 3)) if lags is None else lags
