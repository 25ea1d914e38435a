"""Take new rows into a fitted table."""

import dataclasses
from typing import Any

import numpy as np

import arimajax as aj
from arimajax.frames._clock import Integers
from arimajax.frames._columns import Columns, as_frame, find_columns, listed, read_rows
from arimajax.frames._fitting import TableFit, as_table_fit, estimate, in_order
from arimajax.frames._frequency import Evidence
from arimajax.frames._matching import check_clocks, unite
from arimajax.frames._numbering import sort_rows
from arimajax.frames._panel import Batch, lay_out, read_end, say
from arimajax.frames._rows import Frame, Rows


def update(
    fit: TableFit,
    df: Any,
    *,
    refit: bool = False,
    search: bool = False,
    end: Any = None,
    target_col: Any = None,
    progress: bool = False,
) -> TableFit:
    """Add rows to the series with the same ids, and keep their parameters.

    New ids are fitted as the others were, and so are series that have no usable model. Where a
    date is known already, a new value replaces the old one and an empty one does not.

    Args:
        fit: From `frames.fit`.
        df: A table with the same columns. It may hold any of the series, and any dates.
        refit: Estimate all parameters again, with each series' own orders.
        search: Choose the orders anew as well.
        end: As for `frames.fit`. If `fit` has a common end, the default is "last".
        target_col: As for `frames.fit`, if it has changed.
        progress: Show a progress bar.

    Example:
        >>> import arimajax as aj, pandas as pd
        >>> sales = pd.DataFrame({"ds": range(2020, 2025), "y": [1.0, 3.0, 2.0, 5.0, 4.0]})
        >>> fit = aj.frames.update(aj.frames.fit(sales[:4], order=(0, 1, 0)), sales[4:])
        >>> aj.frames.forecast(fit, 1)[["ds", "forecast"]]
             ds  forecast
        0  2025       4.0
    """
    before, frame = as_table_fit(fit)._panel, as_frame(df)
    if not len(fit):
        raise ValueError("This fit has no series, and so no calendar. Fit the new table instead.")
    new = read_rows(frame, _columns(frame, fit._columns, target_col))
    check_clocks(before.rows, new, "the new rows")
    rows, places = (
        _merge(before.rows, new, fit._columns.label is not None)
        if len(new)
        else (before.rows, np.arange(len(fit)))
    )
    stamp = before.plan.end
    if end is not None:
        stamp = read_end(Evidence.of(rows), end)
    elif stamp is not None:
        stamp = max([stamp, *Evidence.of(rows).latest])
    panel = lay_out(rows, before.plan._replace(end=stamp))
    season, source = panel.plan.season_length, np.full(len(rows), -1)
    source[places] = np.arange(len(places))

    def carry_on(batch: Batch) -> aj.Fit:
        kept = aj.apply(fit._estimates[source[batch.series]], batch.y, exog=batch.exog)
        if search:
            return aj.refit(kept, search=True, season_length=season, progress=progress)
        return aj.refit(kept, progress=progress) if refit else kept

    parts = estimate(panel, np.sort(places), carry_on, silent=True)
    usable = [(index, part, part.ok & np.isfinite(part.params.sigma2)) for index, part in parts]
    parts = [(index[kept], part[kept]) for index, part, kept in usable]
    fresh = np.setdiff1d(np.arange(len(rows)), np.concatenate([index for index, _ in parts]))
    if len(fresh):
        added = len(rows) - len(places)
        say(f"Fitting {added:,} new series, and {len(fresh) - added:,} that had no usable model.")
        parts += estimate(panel, fresh, lambda batch: fit._model.fit(batch, season, progress))
    return dataclasses.replace(fit, _panel=panel, _estimates=in_order(parts))


def _columns(frame: Frame, old: Columns, target_col: Any) -> Columns:
    """A wide table may come with other series, and one with dates for columns with other dates."""
    dated = old.time in frame.columns or old.label is not None or len(old.targets) == 1
    if target_col is None and old.label is not None:
        others = {*old.ids, old.time, *old.exog, *old.ignored}
        target_col = [name for name in frame.columns if name not in others]
    elif target_col is None and old.targets[0] in frame.columns and len(old.targets) == 1:
        target_col = old.targets[0]
    found = find_columns(frame, old.ids, old.time if dated else None, target_col, old.exog)
    if found.label != old.label:
        kind = "a list of columns" if old.label else "one column"
        raise ValueError(
            f"As in the fitted table, `target_col` must be {kind} of {listed(frame.columns)}."
        )
    return found


def _merge(old: Rows, new: Rows, keep_order: bool) -> tuple[Rows, Integers]:
    """All rows, and the place of each old series among theirs."""
    first, second, keys = unite(old.keys, new.keys)
    count = max(len(keys), 1)
    if keep_order:
        order = np.concatenate([first, second[~np.isin(second, first)]])
        first, second, keys = np.argsort(order)[first], np.argsort(order)[second], keys[order]
    dates = np.union1d(old.dates, new.dates)
    series = np.concatenate([old.spread(first), new.spread(second)])
    date = np.concatenate(
        [np.searchsorted(dates, x.dates).astype(np.int32)[x.date] for x in (old, new)]
    )
    order, starts, date, repeats = sort_rows(series, date, count, len(dates))
    values = np.concatenate([np.column_stack([x.y, x.exog]) for x in (old, new)])[order]

    was, now = values[repeats - 1], values[repeats]
    values[repeats - 1] = np.where(np.isnan(now), was, now)
    if changed := np.count_nonzero(((was < now) | (was > now)).any(1)):
        say(f"The new rows change the values of {changed:,} earlier row(s).")
    date, values = np.delete(date, repeats), np.delete(values, repeats, 0)
    starts = starts - np.searchsorted(repeats, starts)
    return Rows(keys, starts, old.clock, dates, date, values[:, 0], values[:, 1:]), first
