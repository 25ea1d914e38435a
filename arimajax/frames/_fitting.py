"""Fit the series of a table."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

import arimajax as aj
from arimajax.frames._clock import Integers
from arimajax.frames._columns import Columns, as_frame
from arimajax.frames._naming import naming
from arimajax.frames._panel import Batch, Panel
from arimajax.frames._rows import find_series
from arimajax.frames._setup import Model, Setup


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TableFit:
    """A model for each series of a table, with the table's ids, dates and regressor names.

    `fit["A"]`, or `fit["north", 7]` with two id columns, is the `Fit` of that series.
    """

    _panel: Panel
    _columns: Columns
    _model: Model
    _estimates: aj.Fit  # Without data. Series may be too unequal in length to share an array.

    @property
    def ids(self) -> Any:
        """A table with a row for each series, in the order of all results."""
        return self._panel.rows.keys.clone().to_native()

    @property
    def frequency(self) -> str:
        """In words, such as "monthly"."""
        return str(self._panel.plan.calendar)

    @property
    def season_length(self) -> int:
        return self._panel.plan.season_length

    @property
    def exog_names(self) -> tuple[str, ...]:
        return self._columns.exog

    def to_fit(self) -> aj.Fit:
        """All series as one `Fit`, with their last periods lined up."""
        return self._with_data(np.arange(len(self)))

    def __len__(self) -> int:
        return len(self._panel.rows)

    def __iter__(self) -> Iterator[aj.Fit]:
        return map(self._one, range(len(self)))

    def __getitem__(self, key: Any) -> aj.Fit:
        return self._one(
            find_series(self._panel.rows.keys, key if isinstance(key, tuple) else [key])
        )

    def __repr__(self) -> str:
        parts = f"{len(self):,} series", str(self._panel.plan), tally(self._estimates.status)
        return f"TableFit({', '.join(filter(None, parts))})"

    def _one(self, index: int) -> aj.Fit:
        return self._with_data(np.array([index]))[0]

    def _with_data(self, index: Integers, width: int | None = None) -> aj.Fit:
        _, y, exog = self._panel.batch(index, width)
        exog = np.zeros((*y.shape, 0)) if exog is None else exog
        return dataclasses.replace(self._estimates[index], _y=y, _exog=exog)

    def _batches(self) -> Iterator[tuple[Integers, aj.Fit]]:
        return ((index, self._with_data(index)) for index in self._panel.groups())


def fit(
    df: Any,
    order: Sequence[int] | None = None,
    seasonal_order: Sequence[int] | None = None,
    *,
    id_col: str | Sequence[str] | None = None,
    time_col: str | None = None,
    target_col: str | Sequence[str] | None = None,
    exog: str | Sequence[str] | None = None,
    freq: str | int | None = None,
    season_length: int | None = None,
    fill: Literal["missing", "zero"] | None = None,
    end: Any = None,
    rows_as_steps: bool = False,
    progress: bool = False,
    **options: Any,
) -> TableFit:
    """Fit a model to each series of a table. Without an order, `auto_fit` chooses one for each.

    What was inferred, filled or left out is reported through the logger "arimajax.frames".

    Args:
        df: A pandas, Polars or PyArrow table, or a dated pandas series. Rows may be in any order.
        order: `(p, d, q)`.
        seasonal_order: `(P, D, Q)`, or with the season length after them.
        id_col: The column or columns that tell series apart. By default "unique_id", if it exists.
        time_col: Dates, whole numbers or ISO text. By default "ds", or the only dated column or
            index. Without any, the columns that are named like dates hold the values.
        target_col: By default "y", or the only numeric column. A list makes each column a series,
            which is also the default for a table of dates and numbers alone.
        exog: The columns of regressors. Last rows without a target give their future values.
        freq: Y, Q, M, W, D, B, h, min or s, with any count in front. By default it is inferred.
        season_length: By default it follows from the frequency.
        fill: What a period without a row holds: a "missing" value, the default, or "zero".
        end: A date, or "last" for the table's, at which all series end. By default, each its own.
        rows_as_steps: Take each row as one step, so that a day without trading is no gap.
        progress: Show a progress bar.
        **options: Any others of `arimajax.fit` or `arimajax.auto_fit`, such as `box_cox`.

    Example:
        >>> import arimajax as aj, pandas as pd
        >>> dates = pd.date_range("2024-01-31", periods=4, freq="ME")
        >>> aj.frames.fit(pd.Series([1.0, 3.0, 2.0, 5.0], dates), order=(0, 1, 0))
        TableFit(1 series, monthly, season length 12, 1 converged)
    """
    roles = {"id_col": id_col, "time_col": time_col, "target_col": target_col, "exog": exog}
    layout = {"freq": freq, "season_length": season_length, "fill": fill, "end": end}
    setup = Setup.read(
        order, seasonal_order, roles | layout | options | {"rows_as_steps": rows_as_steps}
    )
    frame = as_frame(df)
    columns = setup.columns(frame)
    return fit_panel(setup.panel(frame, columns), columns, setup.model, progress)


def fit_panel(panel: Panel, columns: Columns, model: Model, progress: bool) -> TableFit:
    parts = estimate(
        panel, None, lambda batch: model.fit(batch, panel.plan.season_length, progress)
    )
    return TableFit(panel, columns, model, in_order(parts))


Parts = list[tuple[Integers, aj.Fit]]


def estimate(
    panel: Panel, index: Integers | None, work: Callable[[Batch], aj.Fit], *, silent: bool = False
) -> Parts:
    """What `work` makes of these series, or of all, without the data."""
    parts = []
    for group in panel.groups(index):
        with naming(panel.rows.keys, group, silent=silent):
            parts.append((group, without_data(work(panel.batch(group)))))
    return parts


def without_data(whole: aj.Fit) -> aj.Fit:
    size, regressors = len(whole), whole._exog.shape[-1]
    return dataclasses.replace(whole, _y=np.zeros((size, 0)), _exog=np.zeros((size, 0, regressors)))


def in_order(parts: Parts) -> aj.Fit:
    places, fits = zip(*([part for part in parts if len(part[0])] or parts[:1]), strict=True)
    return (aj.concat(fits) if fits[1:] else fits[0])[np.argsort(np.concatenate(places))]


def as_table_fit(given: Any) -> TableFit:
    if not isinstance(given, TableFit):
        raise TypeError(f"Pass the result of arimajax.frames.fit; got {type(given).__name__}.")
    return given


def tally(status: Integers) -> str:
    counts = zip(*np.unique(status, return_counts=True), strict=True)
    return ", ".join(f"{count:,} {aj.Status(code).label}" for code, count in counts)
