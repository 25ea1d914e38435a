"""Forecasts as a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import arimajax as aj
from arimajax._predict.forecast import read_variance
from arimajax._runtime.inputs import MAX_LENGTH, as_integer
from arimajax.frames import _dask
from arimajax.frames._columns import Columns, as_frame
from arimajax.frames._fitting import TableFit, fit_panel
from arimajax.frames._future import Future, find_future
from arimajax.frames._naming import naming
from arimajax.frames._output import Table, gather, model_names, points, read_levels, structure
from arimajax.frames._panel import Panel, Plan
from arimajax.frames._rows import Floats, Frame
from arimajax.frames._setup import Setup

MAX_ROWS = 500_000_000


def forecast(
    df: Any,
    horizon: int,
    order: Sequence[int] | None = None,
    seasonal_order: Sequence[int] | None = None,
    *,
    level: float | Sequence[float] = 0.95,
    future: Any = None,
    non_negative: bool = False,
    cumulative: bool = False,
    variance: str = "corrected",
    progress: bool = False,
    **settings: Any,
) -> Any:
    """Dated forecasts for each series of a table or of a `TableFit`.

    The result has the id and time columns, `forecast`, `lower_95`, `upper_95`, `model` and
    `status`. It is of the kind that came in. For a Dask frame it is lazy.

    Args:
        df: A table as for `fit`, a Dask frame, or the result of `fit`.
        horizon: The number of periods.
        order, seasonal_order, progress, **settings: As for `fit`.
        level: That of the interval, or several.
        future: A table of the regressors' future values, matched by id, date and name. Without an
            id column, all series share them.
        non_negative: Hold the forecasts and their bounds at zero or above.
        cumulative, variance: As for `arimajax.forecast`.

    Example:
        >>> import arimajax as aj, pandas as pd
        >>> dates = pd.date_range("2024-01-31", periods=4, freq="ME")
        >>> sales = pd.DataFrame({"unique_id": "A", "ds": dates, "y": [1.0, 3.0, 2.0, 5.0]})
        >>> aj.frames.forecast(sales, 2, order=(0, 1, 0)).round({"lower_95": 1, "upper_95": 1})
          unique_id         ds  forecast  lower_95  upper_95         model     status
        0         A 2024-05-31       5.0       0.8       9.2  ARIMA(0,1,0)  converged
        1         A 2024-06-30       5.0      -1.0      11.0  ARIMA(0,1,0)  converged
    """
    job = Outlook.read(horizon, level, non_negative, cumulative, variance)
    if isinstance(df, TableFit):
        if given := [*settings, *(["order"] if (order, seasonal_order) != (None, None) else [])]:
            raise TypeError(f"The models are fitted already, so {given[0]} has no place here.")
        table = None if future is None else as_frame(future, "future")
        return job.table(df, job.future(df._panel, df._columns, table))

    setup = Setup.read(order, seasonal_order, settings)
    head = _dask.head(df)
    columns = setup.columns(head)

    def run(frame: Frame, plan: Plan | None, ahead: Frame | None) -> Any:
        panel = setup.panel(frame, columns, plan)
        known = job.future(panel, columns, ahead)  # A fault here should not cost a fit.
        return job.table(fit_panel(panel, columns, setup.model, progress and plan is None), known)

    if _dask.is_dask(df):
        return _dask.by_partition(df, future, columns, setup.layout, run)
    return run(head, None, None if future is None else as_frame(future, "future"))


class Outlook(NamedTuple):
    """What to forecast."""

    horizon: int
    levels: list[float]
    non_negative: bool
    options: dict[str, Any]

    @classmethod
    def read(
        cls,
        horizon: Any,
        level: Any,
        non_negative: bool,
        cumulative: bool,
        variance: str = "corrected",
    ) -> "Outlook":
        read_variance(variance)
        options = {"cumulative": cumulative, "variance": variance}
        return cls(
            as_integer(horizon, "`horizon`", 1, MAX_LENGTH),
            read_levels(level),
            non_negative,
            options,
        )

    def future(self, panel: Panel, columns: Columns, table: Frame | None) -> Future:
        check_size(len(panel.rows) * self.horizon)
        return find_future(panel, columns, self.horizon, table)

    def predict(self, models: aj.Fit, exog: Floats) -> aj.Forecast:
        result = aj.forecast(
            models, self.horizon, exog=exog if exog.shape[-1] else None, **self.options
        )
        return result.clip(lower=0) if self.non_negative else result

    def table(self, fit: TableFit, future: Future) -> Any:
        parts = []
        for index, models in fit._batches():
            with naming(fit._panel.rows.keys, index, fit.exog_names):
                parts.append((index, points(self.predict(models, future.exog[index]), self.levels)))
        table, estimates = Table(fit._panel.rows), fit._estimates
        columns = [
            ("", table.dates(future.stamps)),
            *gather(parts).items(),
            ("model", table.model(model_names(structure(estimates.params)), self.horizon)),
            ("status", table.status(estimates.status, self.horizon)),
        ]
        return table.build(np.repeat(np.arange(len(fit)), self.horizon), columns, fit._columns.time)


def check_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(
            f"The result may have at most {MAX_ROWS:,} rows, not {rows:,}. Shorten `horizon`."
        )
