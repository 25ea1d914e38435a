"""The plot of a table's series, each on its own dates."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from arimajax._evaluate.summary import model_name
from arimajax._predict.in_sample import fitted
from arimajax.plot._axes import MODEL, first_shown, line, panels, time_axis, title

if TYPE_CHECKING:
    from narwhals.stable.v2.typing import IntoDataFrame

    from arimajax.frames import TableFit

_SHOWN = 12


def table(fit: "TableFit", forecasts: "IntoDataFrame | None" = None) -> Figure:
    """The first twelve series of a table, with their forecasts or else their fitted values.

    Args:
        fit: From `frames.fit`.
        forecasts: What `frames.forecast` made of that fit.
    """
    import narwhals.stable.v2 as nw  # noqa: PLC0415 (only tables need it)

    ids = nw.from_native(fit.ids, eager_only=True)
    keys = ids.head(_SHOWN).rows() if ids.columns else [()]
    columns = min(math.ceil(len(keys) ** 0.5), 3)
    rows = -(-len(keys) // columns)
    figure, axes = panels(rows, columns, (4 + 4 * columns, 1.5 + 2.5 * rows))
    if len(keys) < len(fit):
        figure.suptitle(f"The first {len(keys)} of {len(fit):,} series")
    ahead = None if forecasts is None else nw.from_native(forecasts, eager_only=True)
    horizon = 0 if ahead is None else len(ahead) // len(fit)
    for index, (ax, key) in enumerate(zip(axes.flat, keys, strict=False)):
        name, times, one = fit.series(*key)
        first = first_shown(len(times), max(8 * horizon, 150) if horizon else None)
        line(ax, times[first:], one._y[first:])
        title(ax, f"{name}: {model_name(one)}" if name else model_name(one))
        if ahead is None:
            line(ax, times, fitted(one), MODEL)
            continue
        # After the ids come the time, the forecast and the bounds, and last the model and status.
        own = ahead[index * horizon : (index + 1) * horizon, len(ids.columns) : -2]
        dates, mean, *bounds = (np.array(column.to_list()) for column in own.iter_columns())
        later = time_axis(dates, horizon)
        line(ax, later, mean.astype(float), MODEL)
        for lower, upper in zip(bounds[::2], bounds[1::2], strict=True):
            limits = lower.astype(float), upper.astype(float)
            ax.fill_between(later, *limits, color=MODEL, alpha=0.16, linewidth=0)
    for ax in axes.flat[len(keys) :]:
        ax.remove()
    return figure
