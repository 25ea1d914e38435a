"""Forecasts as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import arimajax as aj
from arimajax._calendar.clock import Integers
from arimajax._ensemble.fit import NonNegative, read_non_negative
from arimajax._ensemble.model import with_settings
from arimajax._estimate.caveats import Caveat, lacks_regressor, missing_forecasts, season_dropped
from arimajax._predict.forecast import read_variance
from arimajax._runtime.inputs import MAX_LENGTH, as_integer
from arimajax.frames import _dask
from arimajax.frames._fitting import TableFit, fit_panel
from arimajax.frames._future import find_future
from arimajax.frames._output import ResultTable, gather, outcomes, points, read_levels, structure
from arimajax.frames._panel import Plan
from arimajax.frames._rows import Floats, naming
from arimajax.frames._setup import Estimated, Setup, is_held
from arimajax.frames._source import Source, as_source


def forecast(
    df: Any,
    horizon: int,
    order: Sequence[int] | None = None,
    seasonal_order: Sequence[int] | None = None,
    *,
    level: float | Sequence[float] = 0.95,
    future: Any = None,
    non_negative: NonNegative | None = None,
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
        order, seasonal_order, progress, **settings: As for `fit`. A fit takes only further
            `events`.
        level: That of the interval, or several.
        future: A table of the regressors' future values, matched by id, date and name. Without an
            id column, all series share them.
        non_negative: As for `fit`, whose choice is the default. The running total of a series that
            is held at zero or above never falls.
        cumulative, variance: As for `arimajax.forecast`.

    Example:
        >>> import arimajax as aj, pandas as pd
        >>> dates = pd.date_range("2024-01-31", periods=4, freq="ME")
        >>> sales = pd.DataFrame({"unique_id": "A", "ds": dates, "y": [1.0, 3.0, 2.0, 5.0]})
        >>> aj.frames.forecast(sales, 2, order=(0, 1, 0)).round({"lower_95": 1, "upper_95": 1})
          unique_id         ds  forecast  lower_95  upper_95         model     status
        0         A 2024-05-31       5.0       0.8       9.2  ARIMA(0,1,0)  converged
        1         A 2024-06-30       5.0       0.0      11.0  ARIMA(0,1,0)  converged
    """
    horizon, levels = as_integer(horizon, "`horizon`", 1, MAX_LENGTH), read_levels(level)
    read_variance(variance)
    chosen = None if non_negative is None else read_non_negative(non_negative)

    def predict(models: Estimated, exog: Floats, rule: NonNegative) -> dict[str, Floats]:
        options: dict[str, Any] = {"cumulative": cumulative, "variance": variance}
        models = (
            with_settings(models, non_negative=rule) if isinstance(models, aj.Ensemble) else models
        )
        found = aj.forecast(models, horizon, exog=exog if exog.shape[-1] else None, **options)
        absent = missing_forecasts(models.ok, found.mean, lacks_regressor(models._effects, exog))
        caveats = {Caveat.SEASON_DROPPED: season_dropped(models)[:, None]} | absent
        held = is_held(rule, np.any(models._y < 0, axis=-1, keepdims=True))
        if cumulative and isinstance(models, aj.Fit):
            rising = np.maximum(np.diff(found.mean, prepend=0), 0).cumsum(-1)
            found = aj.Forecast(np.where(held, rising, found.mean), found.std)
        columns = {
            name: np.where(held, np.maximum.accumulate(x, axis=-1), x) if cumulative else x
            for name, x in points(found, levels).items()
        }
        columns = {name: np.maximum(x, np.where(held, 0, -np.inf)) for name, x in columns.items()}
        return columns | {"status": outcomes(models.status[:, None].repeat(horizon, 1), caveats)}

    def tabulate(fit: TableFit, stamps: Integers, exog: Floats) -> Any:
        parts, table = [], ResultTable(fit._panel.rows)
        rule = fit._model.non_negative if chosen is None else chosen
        for index, models in fit._batches():
            with naming(fit._panel.rows.keys, index):
                parts.append((index, predict(models, exog[index], rule)))
        found = {"": table.dates(stamps), **gather(parts)}
        found["model"] = table.model(structure(fit._estimates.params), horizon)
        found["status"] = table.status(found.pop("status"))
        return table.build(horizon, found, fit._columns.time)

    ahead = None if future is None or _dask.is_dask(df) else as_source(future, "future")
    if isinstance(df, TableFit):
        df = df._with_events(settings.pop("events", None))
        if given := [*settings, *(["order"] if (order, seasonal_order) != (None, None) else [])]:
            raise TypeError(f"The models are fitted already, so leave `{given[0]}` out.")
        return tabulate(df, *find_future(df._panel, df._columns, horizon, ahead))

    setup, head = (
        Setup.read(
            order, seasonal_order, settings | {"non_negative": "auto" if chosen is None else chosen}
        ),
        _dask.head(df),
    )
    columns = _dask.with_categories(df, setup.columns(head))

    def run(source: Source, plan: Plan | None, ahead: Source | None) -> Any:
        panel = setup.panel(source, columns, plan)
        # A fault here should not cost a fit.
        known = find_future(panel, columns, horizon, ahead, plan is None)
        return tabulate(fit_panel(panel, columns, setup.model, progress and plan is None), *known)

    if _dask.is_dask(df):
        return _dask.by_partition(df, future, columns, setup, run)
    return run(head, None, ahead)
