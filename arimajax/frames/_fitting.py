"""Fit the series of a table."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import arimajax as aj
from arimajax._backtest.backtest import MODEL_OPTIONS
from arimajax._calendar.clock import Integers
from arimajax._effects.report import without_shocks
from arimajax._ensemble.fit import NonNegative
from arimajax._ensemble.model import with_dates
from arimajax._estimate.caveats import Caveat, period_unseen, season_dropped
from arimajax._estimate.result import as_fit
from arimajax._filter.panel import Panel
from arimajax._model.box_cox import LEAST_LAMBDA_WITH_ZEROS
from arimajax._runtime.habits import keywords_of, known_keywords, missing_attribute
from arimajax._runtime.labels import Labels
from arimajax._runtime.precision import NUMPY
from arimajax.frames._columns import Columns
from arimajax.frames._numbering import number_rows
from arimajax.frames._output import OUTCOMES, outcomes
from arimajax.frames._panel import Batch, TablePanel
from arimajax.frames._rows import Floats, find_series, labels, naming
from arimajax.frames._setup import Estimated, ModelSettings, Setup
from arimajax.frames._source import as_source

Parts = list[tuple[Integers, Estimated]]
Work = Callable[[Batch], Estimated]
_SMALL_BATCH = 2**21  # In values.
_OPTIONS = *MODEL_OPTIONS, *keywords_of(aj.fit)[1:]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TableFit:
    """A model for each series of a table, with the table's ids, dates and regressor names.

    `fit["A"]`, or `fit["north", 7]` with two id columns, is that series' `Ensemble` or `Fit`.
    The functions that read a fit, such as `summary`, `diagnose` and the plots, take this too.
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
        return self._columns.regressors

    def to_fit(self) -> Estimated:
        """All series as one `Ensemble` or `Fit`, with their last periods lined up."""
        return self._with_data(np.arange(len(self)))

    @property
    def dates(self) -> Integers | None:
        """The local time of each column of `to_fit()`, if all series end together."""
        return self._as_fitted().dates

    def summary(self, *key: object) -> aj.Summary:
        """The same as `frames.summary(fit, *key)`."""
        return aj.frames.summary(self, *key)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise missing_attribute(self, name, "frames.")

    def _as_fitted(self) -> Estimated:
        """With names and dates. A table of one series has no batch axis."""
        if len(self) == 1:
            return self._one(0)
        whole, rows, panel = self.to_fit(), np.arange(len(self)), self._panel
        if panel.plan.rows_as_steps:
            kind = examples = rows
        else:
            kind, examples = number_rows([panel.last, panel.day, panel.time])
        own = [panel.timeline(row, whole._data.length) for row in examples.tolist()]
        names = tuple(labels(panel.rows.keys, rows))
        return whole._with(_labels=Labels(self.exog_names, names, tuple(own[x] for x in kind)))

    def series(self, *key: object) -> tuple[str, Integers, Estimated]:
        """Of the series with this id, or else the first: its name, its times and its fit."""
        index = self._index_of(key)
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

    def _index_of(self, key: Sequence[object]) -> int:
        return find_series(self._panel.rows.keys, key)

    def _with_events(self, events: Any) -> "TableFit":
        if events is not None and not isinstance(self._estimates, aj.Ensemble):
            raise ValueError("`events` are for the ensemble, and this is another model.")
        panel, rows = self._panel, self._panel.rows
        occasions = panel.occasions.with_events(events, self._columns, rows.keys, rows.clock)
        return dataclasses.replace(self, _panel=panel.keeping(occasions))

    def _one(self, index: int) -> Estimated:
        one, names = self._with_data(np.array([index]))[0], labels(self._panel.rows.keys, [index])
        timeline = self._panel.timeline(index, one._data.length)
        return one._with(_labels=Labels(self.exog_names, tuple(filter(None, names)), (timeline,)))

    def _with_data(self, index: Integers, width: int | None = None) -> Estimated:
        models = with_data(
            self._estimates[index], self._panel, self._panel.batch(index, width), self._model
        )
        return models._with(_labels=Labels(self.exog_names))

    def _batches(self, *, small: bool = False) -> Iterator[tuple[Integers, Estimated]]:
        """They are `small` for work that makes many arrays as large as their data."""
        for group in self._panel.groups():
            count = -(-self._panel.length[group].sum() // _SMALL_BATCH) * small
            for index in np.array_split(group, max(min(count, len(group)), 1)):
                yield index, self._with_data(index)

    def _status(self) -> Integers:
        unseen = np.zeros(len(self), bool)
        if isinstance(self._estimates, aj.Fit) and self._estimates.orders[:, 4].any():
            for index, part in self._batches():
                unseen[index] = period_unseen(as_fit(part))
        caveats = {Caveat.SEASON_DROPPED: season_dropped(self._estimates)}
        return outcomes(self._estimates.status, caveats | {Caveat.PERIOD_UNSEEN: unseen})


def with_data(
    models: Estimated, panel: TablePanel, batch: Batch, model: ModelSettings
) -> Estimated:
    """The models of a batch's series, with the data and the dates that they are to see."""
    y, exog = usable_values(models, batch.y, model), batch.regressors
    if isinstance(models, aj.Ensemble):
        exog = np.where(np.isinf(exog), np.nan, exog) if np.isinf(exog).any() else exog
        return with_dates(models, panel.dates(batch.series))._with(_data=Panel.of(y, exog))
    data = Panel.of(y, exog)
    if model.options.get("outliers"):
        data = without_shocks(data, np.int32(panel.plan.season_length), NUMPY)
    return models._with(_data=data)


def usable_values(fit: Estimated, y: Floats, model: ModelSettings) -> Floats:
    """With NaN for later values that would cost a series its model, as a zero would a logarithm."""
    wrong = np.isinf(y)
    if isinstance(fit, aj.Fit) and (power := fit.params.box_cox) is not None:
        chosen = isinstance(model.options.get("box_cox"), str)
        wrong |= (y <= 0) & (power < LEAST_LAMBDA_WITH_ZEROS if chosen else power <= 0)[:, None]
    return np.where(wrong & fit.ok[:, None], np.nan, y) if wrong.any() else y


@known_keywords(_OPTIONS)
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
    holidays: str | None = None,
    events: Any = None,
    freq: str | int | None = None,
    season_length: int | Sequence[int] | None = None,
    fill: Literal["missing", "zero"] | None = None,
    end: Any = None,
    rows_as_steps: bool = False,
    exchange: str | None = None,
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
        exog: The columns of regressors, which may hold text. Last rows without a target give their
            future values.
        holidays: A country such as "US", a region such as "DE-BY", or a column of such codes.
        events: A table of past and future events, with the time column, `event` and any ids.
        freq: Y, Q, M, W, D, B, h, min or s, with any count in front. By default it is inferred.
        season_length: One, or several for an ensemble. By default seasons follow the calendar.
        fill: What a period without a row holds: a "missing" value, the default, or "zero".
        end: A date, or "last" for the table's, at which all series end. By default, each its own.
        rows_as_steps: Take each row as one step, so that a day without trading is no gap. If the
            times cannot be read or are repeated, the rows count in their order.
        exchange: A code such as "NYSE" or "XLON". Its holidays are no gaps, and get no forecast.
        blank_exog: Whether an empty regressor is "zero", or "missing" along with its row's value.
        progress: Show a progress bar.
        **options: Any others of `arimajax.fit`, `auto_fit` or `ensemble_fit`, such as `pooled`.

    Returns:
        A `TableFit`, with a model for each series.

    Examples:
        >>> import arimajax as aj, pandas as pd
        >>> dates = pd.date_range("2024-01-31", periods=4, freq="ME")
        >>> aj.frames.fit(pd.Series([1.0, 3.0, 2.0, 5.0], dates), order=(0, 1, 0))
        TableFit(1 series, monthly, season length 12, 1 converged)
    """
    roles = {"id_col": id_col, "time_col": time_col, "target_col": target_col, "exog": exog}
    layout = {"freq": freq, "season_length": season_length, "fill": fill, "end": end}
    layout |= {"rows_as_steps": rows_as_steps, "blank_exog": blank_exog, "exchange": exchange}
    options |= {
        "model": model,
        "non_negative": non_negative,
        "holidays": holidays,
        "events": events,
    }
    setup, source = Setup.read(order, seasonal_order, roles | layout | options), as_source(df)
    columns = setup.columns(source)
    return fit_panel(setup.panel(source, columns), columns, setup.model, progress)


# What the functions that fit a table take.
SETTINGS = *keywords_of(fit)[1:], *_OPTIONS


def fit_panel(
    panel: TablePanel,
    columns: Columns,
    model: ModelSettings,
    progress: bool,
    future: Floats | None = None,
) -> TableFit:
    """`future` is as in `Facts`, for all series."""
    work = functools.partial(model.fit, panel, progress=progress, future=future)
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
    whole = with_dates(whole, None) if isinstance(whole, aj.Ensemble) else whole
    empty = np.zeros((len(whole), 0, whole._data.regressors))
    return whole._with(_data=Panel.of(np.zeros((len(whole), 0)), empty))


def in_order(parts: Parts) -> Estimated:
    places, fits = zip(*([part for part in parts if len(part[0])] or parts[:1]), strict=True)
    return (aj.concat(fits) if fits[1:] else fits[0])[np.argsort(np.concatenate(places))]


def as_table_fit(given: Any) -> TableFit:
    if not isinstance(given, TableFit):
        raise TypeError(f"Pass the result of arimajax.frames.fit; got {type(given).__name__}.")
    return given
