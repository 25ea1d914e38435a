"""Forecasts as a table."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import narwhals.stable.v2 as nw

from arimajax._ensemble.fit import NonNegative, read_non_negative
from arimajax._ensemble.result import Ensemble
from arimajax._estimate.result import Fit
from arimajax._predict.forecast import read_variance
from arimajax._runtime.habits import known_keywords
from arimajax._runtime.inputs import MAX_LENGTH, as_integer
from arimajax.frames import _dask
from arimajax.frames._columns import Columns
from arimajax.frames._fitting import SETTINGS, TableFit, fit_panel
from arimajax.frames._from_fit import table_fit_of
from arimajax.frames._future import find_future
from arimajax.frames._groups import ending_together, ids_named, with_group_columns
from arimajax.frames._outlook import Request
from arimajax.frames._output import Bounds, ResultTable
from arimajax.frames._panel import Plan, TablePanel
from arimajax.frames._periods import read_per
from arimajax.frames._rows import Floats
from arimajax.frames._scenarios import scenarios_of
from arimajax.frames._setup import Setup
from arimajax.frames._source import Source, as_source

# The origins of the backtest that calibrates intervals, by default.
_ORIGINS = 40


@known_keywords(SETTINGS)
def forecast(
    df: Any,
    horizon: int,
    order: Sequence[int] | None = None,
    seasonal_order: Sequence[int] | None = None,
    *,
    level: float | Sequence[float] = 0.95,
    quantiles: Sequence[float] | None = None,
    future: Any = None,
    non_negative: NonNegative | None = None,
    cumulative: bool = False,
    per: str | int | None = None,
    by: str | Sequence[str] | None = None,
    calibrate: bool | int = False,
    variance: str = "corrected",
    progress: bool = False,
    **settings: Any,
) -> Any:
    """Dated forecasts for each series of a table or of a `TableFit`.

    The result has the id and time columns, `forecast`, `lower_95`, `upper_95`, `model` and
    `status`. It is of the kind that came in. For a Dask frame it is lazy.

    Args:
        df: A table as for `fit`, a Dask frame, the result of `fit`, or what `arimajax.fit` and
            its like made of one dated pandas Series.
        horizon: The number of periods.
        order, seasonal_order, progress, **settings: As for `fit`. A fit takes only further
            `events`.
        level: That of the interval, or several.
        quantiles: Service levels, such as `[0.5, 0.9]` for the columns `q50` and `q90`.
        future: A table of the regressors' future values, matched by id, date and name. Without an
            id column, all series share them. With a column `scenario`, each gets its own forecasts.
        non_negative: As for `fit`, whose choice is the default. The running total of a series that
            is held at zero or above never falls.
        cumulative, variance: As for `arimajax.forecast`.
        per: Give totals per coarser period, such as "W", "M" or "Q", or per so many steps. The
            column `steps` counts the forecasts in each, so it shows a period that is cut short.
        by: Give totals for the groups that these columns make, or with `[]` for all series. The
            column `series` counts those in each total, and takes the place of `model`.
        calibrate: Set the intervals by a backtest from the last 40 origins, or from so many, in
            which recent errors count more.

    Returns:
        A table with a row for each series and period, in the order of the ids.

    Examples:
        >>> import arimajax as aj, pandas as pd
        >>> dates = pd.date_range("2024-01-31", periods=4, freq="ME")
        >>> sales = pd.DataFrame({"unique_id": "A", "ds": dates, "y": [1.0, 3.0, 2.0, 5.0]})
        >>> aj.frames.forecast(sales, 2, order=(0, 1, 0)).round({"lower_95": 1, "upper_95": 1})
          unique_id         ds  forecast  lower_95  upper_95         model     status
        0         A 2024-05-31       5.0       0.8       9.2  ARIMA(0,1,0)  converged
        1         A 2024-06-30       5.0       0.0      11.0  ARIMA(0,1,0)  converged
    """
    horizon = as_integer(horizon, "`horizon`", 1, MAX_LENGTH)
    chosen = None if non_negative is None else read_non_negative(non_negative)
    origins = _ORIGINS * calibrate if isinstance(calibrate, bool) else calibrate
    origins = as_integer(origins, "`calibrate`, if not True or False,", 0, MAX_LENGTH)
    if origins and (cumulative or per is not None or by is not None):
        raise ValueError("A backtest has errors of single steps, so `calibrate` takes no totals.")
    bounds, corrected = Bounds.read(level, quantiles), read_variance(variance)
    request = Request(bounds, chosen, bool(cumulative), per, None, corrected, origins)

    ahead = None if future is None or _dask.is_dask(df) else as_source(future, "future")
    if isinstance(df, Fit | Ensemble):
        if origins:
            raise ValueError("For `calibrate`, pass the Series itself, or use arimajax.calibrate.")
        df = table_fit_of(df)
    if isinstance(df, TableFit):
        fit = df._with_events(settings.pop("events", None))
        if given := [*settings, *(["order"] if (order, seasonal_order) != (None, None) else [])]:
            raise TypeError(f"The models are fitted already, so leave `{given[0]}` out.")
        request = request._replace(by=None if by is None else ids_named(fit, by))
        return _table(request, fit._panel, fit._columns, horizon, ahead, lambda _: fit)

    rule = {"non_negative": "auto" if chosen is None else chosen}
    setup, head = Setup.read(order, seasonal_order, settings | rule), _dask.head(df)
    columns = _dask.with_categories(df, setup.columns(head))
    if by is not None:
        columns, names = with_group_columns(head, columns, by)
        request = request._replace(by=names)

    def run(source: Source, plan: Plan | None, ahead: Source | None) -> Any:
        panel, whole = setup.panel(source, columns, plan), plan is None
        fit = functools.partial(fit_panel, panel, columns, setup.model, progress and whole)
        return _table(request, panel, columns, horizon, ahead, fit, whole)

    if _dask.is_dask(df):
        return _dask.by_partition(df, future, columns, setup, run, request.by)
    return run(head, None, ahead)


def _table(
    request: Request,
    panel: TablePanel,
    columns: Columns,
    horizon: int,
    future: Source | None,
    fitted: Callable[[Floats | None], TableFit],
    whole: bool = True,
) -> Any:
    """The request and the future are checked first, since a fault there should not cost a fit."""
    panel, scenarios = (
        panel if request.by is None else ending_together(panel),
        scenarios_of(future, columns),
    )
    ResultTable(panel.rows).check_size(horizon * len(scenarios))
    if request.per is not None:
        read_per(request.per, panel.plan.calendar, not len(panel.rows))
    futures = {
        name: find_future(panel, columns, horizon, x, whole) for name, x in scenarios.items()
    }
    # A fit can prepare one forecast of each series while it is at work.
    (_, exog), *others = futures.values()
    plain = not others and request.by is None and request.corrected
    fit = dataclasses.replace(fitted(exog if plain else None), _panel=panel)
    tables = [request.tabulate(fit, own, name) for name, own in futures.items()]
    return nw.maybe_reset_index(nw.concat(tables) if tables[1:] else tables[0]).to_native()
