"""Pictures of the first series of a table, each on its own dates."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

import arimajax as aj
from arimajax._evaluate.summary import model_name
from arimajax._runtime.files import replacing
from arimajax.frames._backtest import Tests
from arimajax.frames._clock import Integers
from arimajax.frames._fitting import TableFit
from arimajax.frames._forecast import Outlook
from arimajax.frames._future import Future
from arimajax.frames._naming import naming
from arimajax.frames._panel import Panel
from arimajax.frames._rows import labels
from arimajax.plot._axes import MODEL, line, panels, title
from arimajax.plot._fits import _fan

_SHOWN = 12

log = logging.getLogger("arimajax.cli")
mpl.use("Agg")


def forecasts(path: str, fit: TableFit, job: Outlook, future: Future) -> None:
    for ax, index, name in _grid(path, fit._panel):
        one = fit._with_data(np.array([index]))
        with naming(fit._panel.rows.keys, np.array([index]), silent=True):
            ahead = job.predict(one, future.exog[[index]])[0]
        times = _times(
            fit._panel, np.append(_past(fit._panel, index, one._y.shape[-1]), future.stamps[index])
        )
        _fan(ax, one[0], ahead, None, job.levels, max(8 * job.horizon, 150), times)
        title(ax, name + model_name(one[0]))


def fits(path: str, fit: TableFit) -> None:
    for ax, index, name in _grid(path, fit._panel):
        one = fit._one(index)
        times = _times(fit._panel, _past(fit._panel, index, len(one._y)))
        line(ax, times, one._y)
        line(ax, times, aj.fitted(one), MODEL)
        title(ax, name + model_name(one))


def residuals(path: str, fit: TableFit, index: int) -> None:
    one = fit._one(index)
    _save(
        path,
        aj.plot.residuals(one, dates=_times(fit._panel, _past(fit._panel, index, len(one._y)))),
    )


def backtest(path: str, tests: Tests, index: int, level: float) -> None:
    test = next(part[int(np.argmax(own == index))] for own, part in tests.parts if index in own)
    times = _times(tests.panel, _past(tests.panel, index, len(test._y)))
    figure = aj.plot.backtest(test, level=level, history=150, dates=times)
    figure.suptitle(labels(tests.panel.rows.keys, [index])[0], parse_math=False)
    _save(path, figure)


def _grid(path: str, panel: Panel) -> Iterator[tuple[Any, int, str]]:
    """The axes, number and name of each series. The file is written after the last."""
    count = min(len(panel.rows), _SHOWN)
    if count < len(panel.rows):
        log.info(f"The plot shows the first {count} series.")
    columns = min(math.ceil(count**0.5), 3)
    rows = -(-count // columns)
    figure, axes = panels(rows, columns, (4 + 4 * columns, 1.5 + 2.5 * rows))
    for index, name in enumerate(labels(panel.rows.keys, np.arange(count))):
        yield axes.flat[index], index, name and f"{name}: "
    for ax in axes.flat[count:]:
        ax.remove()
    _save(path, figure)


def _save(path: str, figure: Figure) -> None:
    try:
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower())
    finally:
        plt.close(figure)


def _past(panel: Panel, index: int, length: int) -> Integers:
    return panel.stamps(np.arange(1 - length, 1), [index])[0]


def _times(panel: Panel, stamps: Integers) -> Any:
    clock = panel.rows.clock
    return stamps if clock.kind == "integer" else clock.to_wall(stamps).astype("M8[us]")
