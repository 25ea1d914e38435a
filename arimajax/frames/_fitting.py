"""Fit the series of a table."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

import arimajax as aj
from arimajax._calendar.clock import Integers
from arimajax._ensemble.fit import NonNegative
from arimajax._estimate.caveats import Caveat, period_unseen, season_dropped
from arimajax._estimate.result import as_fit
from arimajax._filter.panel import Panel
from arimajax._model.box_cox import LEAST_LAMBDA_WITH_ZEROS
from arimajax._runtime.labels import Labels
from arimajax.frames._columns import Columns
from arimajax.frames._output import OUTCOMES, outcomes
from arimajax.frames._panel import Batch, TablePanel
from arimajax.frames._rows import Floats, find_series, labels, naming
from arimajax.frames._setup import Estimated, ModelSettings, Setup
from arimajax.frames._source import as_source

Parts = list[tuple[Integers, Estimated]]
Work = Callable[[Batch], Estimated]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TableFit:
    """A model for each series of a table, with the table's ids, dates and regressor names.

    `fit["A"]`, or `fit["north", 7]` with two id columns, is that series' `Ensemble` or `Fit`.
    """

    _panel: TablePanel
    _columns: Columns
    _model: ModelSettings
    _estimates: Estimated  # Without data. Series may be too unequal in length to share an array.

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

    def to_fit(self) -> Estimated:
        """All series as one `Ensemble` or `Fit`, with their last periods lined up."""
        return self._with_data(np.arange(len(self)))

    def series(self, *key: object) -> tuple[str, Integers, Estimated]:
        """Of the series with this id, or else the first: its name, its times and its fit."""
        index = find_series(self._panel.rows.keys, key)
        one, (name,) = self._one(index), labels(self._panel.rows.keys, [index])
        return name, self._panel.times(index, len(one._y)), one

    def __len__(self) -> int:
        return len(self._panel.rows)

    def __iter__(self) -> Iterator[Estimated]:
        return map(self._one, range(len(self)))

    def __getitem__(self, key: Any) -> Estimated:
        return self.series(*key if isinstance(key, tuple) else [key])[2]

    def __repr__(self) -> str:
        counts = (f"{n:,} {OUTCOMES[code]}" for code, n in sorted(Counter(self._status()).items()))
        return f"TableFit({', '.join([f'{len(self):,} series', str(self._panel.plan), *counts])})"

    def _one(self, index: int) -> Estimated:
        own = Labels(self.exog_names, tuple(filter(None, labels(self._panel.rows.keys, [index]))))
        return self._with_data(np.array([index]))[0]._with(_labels=own)

    def _with_data(self, index: Integers, width: int | None = None) -> Estimated:
        (_, y, exog), models = self._panel.batch(index, width), self._estimates[index]
        exog = np.zeros((*y.shape, 0)) if exog is None else exog
        y = usable_values(models, y, self._model)
        if isinstance(models, aj.Ensemble) and np.isinf(exog).any():
            exog = np.where(np.isinf(exog), np.nan, exog)
        return models._with(_data=Panel.of(y, exog), _labels=Labels(self.exog_names))

    def _batches(self) -> Iterator[tuple[Integers, Estimated]]:
        return ((index, self._with_data(index)) for index in self._panel.groups())

    def _status(self) -> Integers:
        unseen = np.zeros(len(self), bool)
        if isinstance(self._estimates, aj.Fit) and self._estimates.orders[:, 4].any():
            for index, part in self._batches():
                unseen[index] = period_unseen(as_fit(part))
        caveats = {Caveat.SEASON_DROPPED: season_dropped(self._estimates)}
        return outcomes(self._estimates.status, caveats | {Caveat.PERIOD_UNSEEN: unseen})


def usable_values(fit: Estimated, y: Floats, model: ModelSettings) -> Floats:
    """With NaN for later values that would cost a series its model, as a zero would a logarithm."""
    wrong = np.isinf(y)
    if isinstance(fit, aj.Fit) and (power := fit.params.box_cox) is not None:
        chosen = isinstance(model.options.get("box_cox"), str)
        wrong |= (y <= 0) & (power < LEAST_LAMBDA_WITH_ZEROS if chosen else power <= 0)[:, None]
    return np.where(wrong & fit.ok[:, None], np.nan, y) if wrong.any() else y


def fit(
    df: Any,
    order: Sequence[int] | None = None,
    seasonal_order: Sequence[int] | None = None,
    *,
    model: Literal["ensemble", "search"] | None = None,
    non_negative: NonNegative = "auto",
    id_col: str | Sequence[str] | None = None,
    time_col: str | Sequence[str] | None = None,
    target_col: str | Sequence[str] | None = None,
    exog: str | Sequence[str] | None = None,
    freq: str | int | None = None,
    season_length: int | None = None,
    fill: Literal["missing", "zero"] | None = None,
    end: Any = None,
    rows_as_steps: bool = False,
    blank_exog: Literal["missing", "zero"] | None = None,
    progress: bool = False,
    **options: Any,
) -> TableFit:
    """Fit a model to each series of a table. Without an order, it is `ensemble_fit`'s.

    What was inferred, filled or left out is reported through the logger "arimajax.frames".

    Args:
        df: A pandas, Polars or PyArrow table, a dated pandas series, or a file from `read`.
        order: `(p, d, q)`.
        seasonal_order: `(P, D, Q)`, or with the season length after them.
        model: "ensemble", or "search" for `auto_fit`, which any of its own settings selects too.
        non_negative: Whether forecasts and their bounds are held at zero or above. With "auto",
            they are for each series that has never been negative.
        id_col: The column or columns that tell series apart. By default "unique_id", if it exists.
        time_col: Dates or whole numbers, or several columns such as year and month. By default
            "ds", the only dated column or index, or else the names of the columns.
        target_col: By default "y", or the only numeric column. A list makes each column a series,
            which is also the default for a table of dates and numbers alone.
        exog: The columns of regressors. Last rows without a target give their future values.
        freq: Y, Q, M, W, D, B, h, min or s, with any count in front. By default it is inferred.
        season_length: By default it follows from the frequency.
        fill: What a period without a row holds: a "missing" value, the default, or "zero".
        end: A date, or "last" for the table's, at which all series end. By default, each its own.
        rows_as_steps: Take each row as one step, so that a day without trading is no gap. If the
            times cannot be read or are repeated, the rows count in their order.
        blank_exog: Whether an empty regressor is "zero", or "missing" along with its row's value.
        progress: Show a progress bar.
        **options: Any others of `arimajax.fit`, `auto_fit` or `ensemble_fit`, such as `pooled`.

    Example:
        >>> import arimajax as aj, pandas as pd
        >>> dates = pd.date_range("2024-01-31", periods=4, freq="ME")
        >>> aj.frames.fit(pd.Series([1.0, 3.0, 2.0, 5.0], dates), order=(0, 1, 0))
        TableFit(1 series, monthly, season length 12, 1 converged)
    """
    roles = {"id_col": id_col, "time_col": time_col, "target_col": target_col, "exog": exog}
    layout = {"freq": freq, "season_length": season_length, "fill": fill, "end": end}
    layout |= {"rows_as_steps": rows_as_steps, "blank_exog": blank_exog}
    options |= {"model": model, "non_negative": non_negative}
    setup, source = Setup.read(order, seasonal_order, roles | layout | options), as_source(df)
    columns = setup.columns(source)
    return fit_panel(setup.panel(source, columns), columns, setup.model, progress)


def fit_panel(
    panel: TablePanel, columns: Columns, model: ModelSettings, progress: bool
) -> TableFit:
    work = functools.partial(model.fit, season_length=panel.plan.season_length, progress=progress)
    return TableFit(panel, columns, model, in_order(estimate(panel, None, work)))


def estimate(
    panel: TablePanel, index: Integers | None, work: Work, *, silent: bool = False
) -> Parts:
    """What `work` makes of these series, or of all, without the data."""
    parts = []
    for group in panel.groups(index):
        with naming(panel.rows.keys, group, silent):
            parts.append((group, without_data(work(panel.batch(group)))))
    return parts


def without_data(whole: Estimated) -> Estimated:
    empty = np.zeros((len(whole), 0, whole._data.regressors))
    return whole._with(_data=Panel.of(np.zeros((len(whole), 0)), empty))


def in_order(parts: Parts) -> Estimated:
    places, fits = zip(*([part for part in parts if len(part[0])] or parts[:1]), strict=True)
    return (aj.concat(fits) if fits[1:] else fits[0])[np.argsort(np.concatenate(places))]


def as_table_fit(given: Any) -> TableFit:
    if not isinstance(given, TableFit):
        raise TypeError(f"Pass the result of arimajax.frames.fit; got {type(given).__name__}.")
    return given
