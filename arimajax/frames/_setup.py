"""The settings of a call, sorted by what they are for."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

import arimajax as aj
from arimajax._ensemble.fit import (
    SETTINGS,
    NonNegative,
    read_combination,
    read_non_negative,
    refuse_others,
)
from arimajax._estimate.fit import fit_model
from arimajax._estimate.warning import Mask
from arimajax._filter.panel import Panel
from arimajax._runtime.inputs import as_choice
from arimajax._runtime.labels import Labels
from arimajax._runtime.precision import NUMPY
from arimajax.frames._categories import find_categories
from arimajax.frames._columns import Columns, find_columns
from arimajax.frames._frequency import Evidence
from arimajax.frames._occasions import Occasions
from arimajax.frames._panel import LAYOUT, Batch, Plan, TablePanel, lay_out
from arimajax.frames._reading import read_rows
from arimajax.frames._rows import Floats, Rows
from arimajax.frames._source import Source, say

_ROLES = "id_col", "time_col", "target_col", "exog"
# What a backtest takes, whatever its model.
OF_A_BACKTEST = "window", "refit_every", "future_exog", "warm_start", "variance", "min_history"

type Estimated = aj.Fit | aj.Ensemble


class ModelSettings(NamedTuple):
    """What to fit to each series.

    Attributes:
        kind: "ensemble" or "search", or None if there is an order.
    """

    order: Any
    seasonal_order: Any
    options: dict[str, Any]
    kind: Literal["ensemble", "search"] | None
    non_negative: NonNegative

    @classmethod
    def read(cls, order: Any, seasonal_order: Any, options: dict[str, Any]) -> "ModelSettings":
        kind, rule = options.pop("model", None), options.pop("non_negative", "auto")
        as_choice(kind, "`model`", (None, "ensemble", "search"))
        if order is not None and kind is not None:
            raise ValueError("An `order` is a model already, so leave it or `model` out.")
        if order is None and seasonal_order is not None:
            raise ValueError("`seasonal_order` needs an `order`. For a search, pass neither.")
        # A setting that is None asks for nothing, such as no Box-Cox transformation.
        own = [name for name, x in options.items() if name not in OF_A_BACKTEST and x is not None]
        if order is None and kind is None:
            kind = "ensemble" if options.get("pooled") or set(own) <= set(SETTINGS) else "search"
        if kind == "ensemble":
            refuse_others(own)
            options = {name: x for name, x in options.items() if name in (*own, *OF_A_BACKTEST)}
        elif options.pop("pooled", False):
            raise ValueError("`pooled` is for the ensemble, so leave it or the other model out.")
        elif options.pop("shocks", False):
            raise ValueError("`shocks` is for the ensemble. The search has `outliers`.")
        return cls(order, seasonal_order, options, kind, read_non_negative(rule))

    def seasonal(self, season_length: int) -> Any:
        """Seasonal orders without a length get that of the calendar."""
        if np.shape(self.seasonal_order) != (3,):
            return self.seasonal_order
        if season_length == 1 and any(self.seasonal_order):
            raise ValueError("These dates suggest no season. Pass `season_length`.")
        return *self.seasonal_order, season_length

    def fit(
        self, panel: TablePanel, batch: Batch, progress: bool, future: Floats | None = None
    ) -> Estimated:
        options = {"exog": batch.exog, "progress": progress, **self.options}
        season_length = panel.plan.season_length
        if self.kind == "ensemble":
            lengths, dates = (season_length, *panel.plan.longer), panel.dates(batch.series)
            model = read_combination(lengths, self.non_negative, **self.options)
            model = dataclasses.replace(model, almanac=dates.almanac if dates else None)
            data = Panel.of(batch.y, batch.regressors).knowing(given=dates.given if dates else {})
            data = data.knowing(future=None if future is None else future[batch.series])
            return fit_model(model, data, NUMPY, Labels(), progress)
        if self.kind == "search":
            return aj.auto_fit(batch.y, season_length, **options)
        return aj.fit(batch.y, self.order, self.seasonal(season_length), **options)


def is_held(rule: NonNegative, signed: Mask) -> Mask:
    """Where forecasts are held at zero or above, given where there has been a negative value."""
    return ~signed if rule == "auto" else np.full_like(signed, rule)


class Setup(NamedTuple):
    roles: dict[str, Any]
    layout: dict[str, Any]
    model: ModelSettings
    holidays: str | None
    events: Any

    @classmethod
    def read(cls, order: Any, seasonal_order: Any, settings: dict[str, Any]) -> "Setup":
        options = dict(settings)
        roles = {name: options.pop(name, None) for name in _ROLES}
        layout = {name: options.pop(name, None) for name in LAYOUT}
        holidays, events = options.pop("holidays", None), options.pop("events", None)
        if np.shape(seasonal_order) == (4,) and seasonal_order[3] > 1:
            season = layout["season_length"] = layout["season_length"] or seasonal_order[3]
            as_choice(season, "With this `seasonal_order`, `season_length`", [seasonal_order[3]])
        for name, value in options.items():
            if np.ndim(value) and name != "future_exog":
                raise ValueError(f"For a table, {name} must be one value for all series.")
        model = ModelSettings.read(order, seasonal_order, options)
        several = np.size(layout["season_length"]) > 1
        if model.kind != "ensemble" and (several or holidays is not None or events is not None):
            raise ValueError(
                "Holidays, events and several seasons are for the ensemble. Leave them out, or "
                "else the order or the settings of the search."
            )
        return cls(roles, layout, model, holidays, events)

    def columns(self, source: Source) -> Columns:
        found = find_columns(source, **self.roles, steps=self.layout["rows_as_steps"])
        return found._replace(categories=find_categories(source, found.exog))

    def panel(self, source: Source, columns: Columns, plan: Plan | None = None) -> TablePanel:
        """Without a plan, the source is the whole table."""
        rows = read_rows(source, columns, self.layout["rows_as_steps"] and plan is None)
        rows = settle_blanks(rows, columns.regressors, self.layout["blank_exog"])
        panel = lay_out(rows, plan or Plan.make(Evidence.of(rows), self.layout))
        occasions = Occasions.of(self.holidays, source).with_regions(source, columns.ids)
        occasions = occasions.with_events(
            self.events, columns, rows.keys, panel.rows.clock, plan is None
        )
        return panel.keeping(occasions)


def settle_blanks(rows: Rows, names: Sequence[str], meaning: str | None) -> Rows:
    """An empty regressor is zero, or costs its row's value. Ask where zero may be meant."""
    as_choice(meaning, "`blank_exog`", (None, "missing", "zero"))
    if not (blank := np.isnan(rows.exog)).any():
        return rows
    if meaning == "zero":
        say(f"Took {blank.sum():,} empty cell(s) of regressors as zero.")
        return dataclasses.replace(rows, exog=np.where(blank, 0, rows.exog))
    valued = ~np.isnan(rows.y)
    for name, column, empty in zip(names, rows.exog.T, blank.T, strict=True):
        if not (lost := np.count_nonzero(empty & valued)):
            continue
        # A series that never has the regressor fails by itself, and should not stop the others.
        telling, written = valued & rows.spread(rows.total(~empty) > 0), column[~empty]
        share = np.mean(empty[telling]) if telling.any() else 1
        sparse = written.all() and (share > 0.05 or len(np.unique(written)) == 1)
        if meaning is None and (sparse or share > 0.5):
            raise ValueError(
                f"The regressor {name!r} is empty beside {lost:,} of {valued.sum():,} values. If "
                "that means none, pass `blank_exog` zero. If it means unknown, pass `blank_exog` "
                "missing, and those values are left out."
            )
        say(f"Left out {lost:,} value(s), since the regressor {name!r} is empty beside them.")
    return rows
