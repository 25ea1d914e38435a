"""Walk-forward tests as a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import arimajax as aj
from arimajax._backtest.windows import Schedule
from arimajax._runtime.inputs import MAX_LENGTH
from arimajax.frames import _dask
from arimajax.frames._clock import Integers
from arimajax.frames._forecast import check_size
from arimajax.frames._naming import naming
from arimajax.frames._output import Table, gather, model_names, points, read_levels, structure
from arimajax.frames._panel import Panel, Plan
from arimajax.frames._rows import Frame
from arimajax.frames._setup import Model, Setup

_METRICS = "rmse", "mae", "mase", "smape", "bias", "coverage", "pinball", "msis", "count", "failed"


def backtest(
    df: Any,
    horizon: int = 1,
    order: Sequence[int] | None = None,
    seasonal_order: Sequence[int] | None = None,
    *,
    n_origins: int = 10,
    step: int = 1,
    level: float | Sequence[float] = 0.95,
    metrics: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Any:
    """Forecast each series from its own past origins, with only the data up to each.

    The result has the id columns, `origin` (the last period that was known), the time column,
    `step`, `actual` and the columns of `forecast`. It is of the kind that came in.

    Args:
        df: A table as for `fit`, or a Dask frame.
        horizon, n_origins, step: As for `arimajax.backtest`.
        order, seasonal_order, progress: As for `fit`.
        level: That of the interval, or several. Metrics use the first.
        metrics: Give a row of metrics for each series instead, with the naive forecasts' beside.
        **settings: Any of `fit`'s, and `arimajax.backtest`'s `window`, `refit_every`,
            `future_exog` and `warm_start`.

    Example:
        >>> import arimajax as aj, pandas as pd
        >>> sales = pd.DataFrame({"ds": range(2020, 2026), "y": [1.0, 3.0, 2.0, 5.0, 4.0, 8.0]})
        >>> aj.frames.backtest(sales, 1, order=(0, 1, 0), n_origins=2).iloc[:, :5]
           origin    ds  step  actual  forecast
        0    2023  2024     1     4.0       5.0
        1    2024  2025     1     8.0       4.0
    """
    setup, levels = Setup.read(order, seasonal_order, settings), read_levels(level)
    head = _dask.head(df)
    columns = setup.columns(head)

    def run(frame: Frame, plan: Plan | None, _: None = None) -> Any:
        panel = setup.panel(frame, columns, plan)
        shown, whole = progress and plan is None, plan is None
        tests = Tests.run(panel, setup.model, horizon, n_origins, step, shown, whole)
        return tests.metrics(levels[0]) if metrics else tests.forecasts(levels, columns.time)

    if _dask.is_dask(df):
        return _dask.by_partition(df, None, columns, setup.layout, run)
    return run(head, None)


class Tests(NamedTuple):
    """The backtests of each group of series. `origins` are steps of the panel."""

    panel: Panel
    origins: Integers
    horizon: int
    parts: list[tuple[Integers, aj.Backtest]]

    @classmethod
    def run(
        cls,
        panel: Panel,
        model: Model,
        horizon: int,
        count: int,
        step: int,
        progress: bool,
        whole: bool = True,
    ) -> "Tests":
        """Only the `whole` table can be too short. In a part of it, such series get a status."""
        schedule = Schedule.read(MAX_LENGTH, horizon, count, step, None, 1)
        needed, season = MAX_LENGTH - schedule.first + 1, panel.plan.season_length
        check_size(len(panel.rows) * count * horizon)
        if whole and len(panel.rows) and (longest := panel.length.max()) < needed:
            raise ValueError(
                f"This backtest needs {needed:,} periods or more, but the longest series has "
                f"{longest:,}. Lower `n_origins`, `step` or `horizon`."
            )
        options = {"horizon": horizon, "n_origins": count, "step": step, **model.options}
        parts = []
        for index in panel.groups():
            _, y, exog = panel.batch(index, max(needed, panel.length[index].max(initial=0)))
            with naming(panel.rows.keys, index):
                test = aj.backtest(
                    y,
                    model.order,
                    model.seasonal(season),
                    exog=exog,
                    season_length=season,
                    progress=progress,
                    **options,
                )
            parts.append((index, test))
        return cls(panel, schedule.origins - MAX_LENGTH, horizon, parts)

    def forecasts(self, levels: list[float], time: str) -> Any:
        panel, horizon = self.panel, self.horizon
        found = gather(
            [
                (
                    index,
                    {
                        "actual": test.actual,
                        **points(test.distribution, levels),
                        "status": test.status,
                        "model": structure(test.params),
                    },
                )
                for index, test in self.parts
            ]
        )
        table, steps = Table(panel.rows), np.arange(1, horizon + 1)
        status, models = found.pop("status"), found.pop("model")
        columns = [
            ("origin", table.dates(np.repeat(panel.stamps(self.origins), horizon))),
            ("", table.dates(panel.stamps((self.origins[:, None] + steps).ravel()))),
            ("step", np.tile(steps, status.size)),
            *found.items(),
            ("model", table.model(model_names(models), horizon)),
            ("status", table.status(status, horizon)),
        ]
        series = np.repeat(np.arange(len(panel.rows)), len(self.origins) * horizon)
        return table.build(series, columns, time)

    def metrics(self, level: float) -> Any:
        def columns(scores: Any) -> dict[str, Any]:
            return {name: getattr(scores, name) for name in _METRICS} | {
                f"{baseline}_{name}": getattr(getattr(scores, baseline), name)
                for baseline in ("naive", "seasonal_naive")
                for name in ("rmse", "mae", "mase")
            }

        found = gather([(index, columns(x.metrics(level, by="series"))) for index, x in self.parts])
        return Table(self.panel.rows).build(np.arange(len(self.panel.rows)), found.items())
