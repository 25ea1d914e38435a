"""Pictures of the first series of a table, each on its own dates."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

import arimajax as aj
from arimajax._evaluate.summary import model_name
from arimajax._runtime.files import replacing
from arimajax.frames import TableFit
from arimajax.plot._axes import MODEL, line, panels, title

Times = NDArray[np.datetime64 | np.int64]
_SHOWN = 12

log = logging.getLogger("arimajax.cli")
mpl.use("Agg")


def forecasts(path: str, fit: TableFit, table: pd.DataFrame, horizon: int, levels: int) -> None:
    for index, (ax, _, _) in enumerate(_grid(path, fit, max(8 * horizon, 150))):
        rows = table.iloc[index * horizon : (index + 1) * horizon, -4 - 2 * levels : -2]
        times, mean, *bounds = (rows[name] for name in rows)
        times = (times.dt.tz_localize(None) if times.dtype.kind == "M" else times).to_numpy()
        line(ax, times, mean.to_numpy(), MODEL)
        for lower, upper in zip(bounds[::2], bounds[1::2], strict=True):
            ax.fill_between(times, lower, upper, color=MODEL, alpha=0.16, linewidth=0)


def fits(path: str, fit: TableFit) -> None:
    for ax, times, one in _grid(path, fit, 0):
        line(ax, times, aj.fitted(one), MODEL)


def residuals(path: str, series: tuple[str, Times, aj.Fit]) -> None:
    _save(path, aj.plot.residuals(series[2], dates=series[1]))


def backtest(path: str, name: str, times: Times, test: aj.Backtest, level: float) -> None:
    figure = aj.plot.backtest(test, level=level, history=150, dates=times)
    figure.suptitle(name, parse_math=False)
    _save(path, figure)


def _grid(path: str, fit: TableFit, history: int) -> Iterator[tuple[Axes, Times, aj.Fit]]:
    """A panel with the last values of each series. The file is written after the last."""
    keys = fit.ids[:_SHOWN].to_numpy(object).tolist() if len(fit) > 1 else [()]
    if len(keys) < len(fit):
        log.info(f"The plot shows the first {len(keys)} series.")
    columns = min(math.ceil(len(keys) ** 0.5), 3)
    rows = -(-len(keys) // columns)
    figure, axes = panels(rows, columns, (4 + 4 * columns, 1.5 + 2.5 * rows))
    for ax, key in zip(axes.flat, keys, strict=False):
        name, times, one = fit.series(*key)
        line(ax, times[-history:], one._y[-history:])
        title(ax, f"{name}: " * bool(name) + model_name(one))
        yield ax, times, one
    for ax in axes.flat[len(keys) :]:
        ax.remove()
    _save(path, figure)


def _save(path: str, figure: Figure) -> None:
    try:
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower())
    finally:
        plt.close(figure)
