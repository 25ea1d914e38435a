"""The dates and regressors of the periods to come."""

from typing import Any

import numpy as np

from arimajax._calendar.clock import COUNTED, Integers
from arimajax.frames._columns import Columns
from arimajax.frames._matching import called_as, read_further, unite
from arimajax.frames._output import ResultTable
from arimajax.frames._panel import TablePanel
from arimajax.frames._rows import Floats, Rows, name_series
from arimajax.frames._setup import settle_blanks
from arimajax.frames._source import Source, say

# The stamps, (series, horizon), and the regressors, (series, horizon, k).
Future = tuple[Integers, Floats]


def find_future(
    panel: TablePanel, columns: Columns, horizon: int, table: Source | None, whole: bool = True
) -> Future:
    """From the rows after each series' history, and from `table`, which has the last word."""
    ResultTable(panel.rows).check_size(horizon)
    rows, steps = panel.rows, np.arange(1, horizon + 1)
    stamps = panel.stamps(steps)
    exog = np.full((*stamps.shape, len(columns.regressors)), np.nan)
    if not columns.exog and table is None:
        return stamps, exog
    if not columns.exog and not panel.plan.rows_as_steps:
        raise ValueError("With no regressors, `future` is of no use. Name them in `exog`.")

    sources = [(rows, np.arange(len(rows)))]
    if table is not None:
        sources = sources[: not panel.plan.rows_as_steps] + _read(panel, columns, table)
    known = np.zeros(stamps.shape, bool)
    for source, series in sources:
        row, found = _find_rows(panel, source, series, steps)
        exog[found], known = source.exog[row[found]], known | found
        if panel.plan.rows_as_steps and rows.clock != COUNTED:
            stamps[found] = source.dates[source.date[row[found]]]

    # A series without any value has no forecast to spoil.
    valued = rows.total(~np.isnan(rows.y) & (panel.step <= 0)) > 0
    lacking = ~known & valued[:, None]
    if lacking.any():
        first, step = np.argwhere(lacking)[0].tolist()
        problem = (
            f"No row gives the future of {name_series(rows.keys, first)} at "
            f"{rows.clock.show(stamps[first, step])} ({lacking.any(1).sum():,} series in all)."
        )
        # A part of a table cannot tell whether the other parts have their plans.
        if whole and lacking[valued].any(1).all():
            raise ValueError(
                f"{problem} Pass the regressors in `future` or in rows without a target, or "
                "shorten `horizon`."
            )
        say(problem + " Those periods get a status, and no forecast." * bool(columns.exog))
    return stamps, exog


def _read(panel: TablePanel, columns: Columns, table: Source) -> list[tuple[Rows, Integers]]:
    """The table's rows, and its series for each of the model's. Ids that it lacks are shared."""
    keys, table = panel.rows.keys, called_as(table, columns, panel.rows.clock)
    ids = tuple(name for name in keys.columns if name in table.frame.columns)
    rows = read_further(table, columns._replace(ids=ids, targets=()), panel.rows, None, ())
    rows = settle_blanks(rows, columns.regressors, panel.plan.blank_exog)
    if not ids or not len(rows):
        return [(rows, np.zeros(len(panel.rows), int))] if len(rows) else []
    wanted, offered, both = unite(keys.select(*ids), rows.keys)
    place = np.full(len(both), -1)
    place[offered] = np.arange(len(offered))
    return [(rows, place[wanted])]


def _find_rows(
    panel: TablePanel, source: Rows, series: Integers, steps: Integers
) -> tuple[Any, Any]:
    """The row of `source` for each series and step, and whether there is one."""
    calendar, size = panel.plan.calendar, len(source.dates) + 1
    keys = source.spread(np.arange(len(source)) * size) + source.date
    stop = np.where(series < 0, 0, source.starts[series + 1])[:, None]

    def first_row(date: Integers) -> Any:
        return np.minimum(np.searchsorted(keys, series[:, None] * size + date), stop)

    if panel.plan.rows_as_steps:
        last = panel.stamps(np.zeros(1, int))
        last *= source.clock != COUNTED or source is panel.rows  # Another table counts from 1.
        row = first_row(np.searchsorted(source.dates, last, "right")) + steps - 1
        return row, row < stop
    # A row on a closed day takes the position of the day before, whose own row comes first.
    positions = np.maximum.accumulate(calendar.locate(source.dates))
    opening = panel.last[:, None] + steps * calendar.every - calendar.every // 2
    ends = opening, opening + calendar.every
    row, after = (first_row(np.searchsorted(positions, x)) for x in ends)
    found = row < after
    open_rows = np.concatenate([[0], np.cumsum(~calendar.is_closed(source.dates)[source.date])])
    count = np.where(found, open_rows[after] - open_rows[row], 0)
    if np.any(count > 1):
        raise ValueError(
            f"The future row for {source.describe(row[count > 1][0])} shares its period with the "
            f"next one. The model is {calendar}, and needs one row for each period."
        )
    return row, count == 1
