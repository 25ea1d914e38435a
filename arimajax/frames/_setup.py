"""The settings of a call, sorted by what they are for."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

import arimajax as aj
from arimajax._runtime.inputs import as_choice
from arimajax.frames._columns import Columns, find_columns, read_rows
from arimajax.frames._frequency import Evidence
from arimajax.frames._panel import Batch, Layout, Panel, Plan, lay_out
from arimajax.frames._rows import Frame

_ROLES = "id_col", "time_col", "target_col", "exog"


class Model(NamedTuple):
    """What to fit to each series."""

    order: Any
    seasonal_order: Any
    options: dict[str, Any]

    def seasonal(self, season_length: int) -> Any:
        """Seasonal orders without a length get that of the calendar."""
        if np.shape(self.seasonal_order) != (3,):
            return self.seasonal_order
        if season_length == 1 and any(self.seasonal_order):
            raise ValueError("These dates suggest no season. Pass `season_length`.")
        return *self.seasonal_order, season_length

    def fit(self, batch: Batch, season_length: int, progress: bool) -> aj.Fit:
        options = {"exog": batch.exog, "progress": progress, **self.options}
        if self.order is None:
            return aj.auto_fit(batch.y, season_length, **options)
        return aj.fit(batch.y, self.order, self.seasonal(season_length), **options)


class Setup(NamedTuple):
    roles: dict[str, Any]
    layout: Layout
    model: Model

    @classmethod
    def read(cls, order: Any, seasonal_order: Any, settings: dict[str, Any]) -> "Setup":
        options = dict(settings)
        roles = {name: options.pop(name, None) for name in _ROLES}
        names = [field.name for field in dataclasses.fields(Layout)]
        layout = {name: options.pop(name) for name in names if name in options}
        if order is None and seasonal_order is not None:
            raise ValueError("`seasonal_order` needs an `order`. For a search, pass neither.")
        if np.shape(seasonal_order) == (4,) and seasonal_order[3] > 1:
            season = layout["season_length"] = layout.get("season_length") or seasonal_order[3]
            as_choice(season, "With this `seasonal_order`, `season_length`", [seasonal_order[3]])
        for name, value in options.items():
            if np.ndim(value) and name != "future_exog":
                raise ValueError(f"For a table, {name} must be one value for all series.")
        return cls(roles, Layout(**layout), Model(order, seasonal_order, options))

    def columns(self, frame: Frame) -> Columns:
        return find_columns(frame, **self.roles)

    def panel(self, frame: Frame, columns: Columns, plan: Plan | None = None) -> Panel:
        """Without a plan, the frame is the whole table."""
        rows = read_rows(frame, columns)
        return lay_out(rows, plan or Plan.make(Evidence.of(rows), self.layout))
