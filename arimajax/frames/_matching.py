"""Match the columns, ids and dates of a further table with those of a model."""

import dataclasses
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from arimajax._calendar.clock import COUNTED, Clock, Integers
from arimajax.frames._columns import Columns, Names, find_columns
from arimajax.frames._numbering import number_series
from arimajax.frames._reading import read_rows
from arimajax.frames._rows import Frame, Rows
from arimajax.frames._source import Source, key, listed

_TIMES = "whole numbers", "dates without a time zone", "dates with a time zone"


def unite(first: Frame, second: Frame) -> tuple[Integers, Integers, Frame]:
    """The place of each row of both in the sorted table of all their ids, and that table.

    It is of the second's kind. Ids of unlike types are compared as text, so that 7 finds "7".
    """
    if not first.columns:
        return np.zeros(1, np.int32), np.zeros(1, np.int32), second
    alike = first.implementation == second.implementation and first.schema == second.schema
    if alike and not any(dtype == nw.Categorical for dtype in first.schema.values()):
        both = nw.maybe_reset_index(nw.concat([first, second]))
    else:
        values = {x: _one_type(first[x].to_list() + second[x].to_list()) for x in first.columns}
        both = nw.from_dict(values, backend=second.implementation)
    places, keys = number_series(both, len(both))
    return places[: len(first)], places[len(first) :], keys


def _one_type(values: list[Any]) -> list[Any]:
    kinds = set(map(type, values))
    if len(kinds) == 1:
        return values
    values = [int(x) if isinstance(x, float) and x.is_integer() else x for x in values]
    return values if kinds == {int, float} else list(map(str, values))


def read_further(table: Source, like: Columns, old: Rows, time: Names, targets: Names) -> Rows:
    """Rows with a model's own ids and regressors, and by default its own time."""
    if time is None and old.clock == COUNTED:
        time = ()
    elif time is None and not like.across and set(like.parts) <= set(table.frame.columns):
        time = like.parts or None
    columns = find_columns(table, like.ids, time, targets, like.exog, False)
    if like.targets and (not columns.targets or bool(columns.label) != bool(like.label)):
        raise table.question(
            f"The model forecasts {listed(like.targets, 3)}, which the new rows lack. If they hold "
            f"the same quantity, pass the column{'s' * bool(like.label)} to `target_col`."
        )
    new = read_rows(
        table, columns._replace(label=columns.label and like.label, categories=like.categories)
    )
    known, given = (_TIMES[(x.clock.kind != "integer") + bool(x.clock.zone)] for x in (old, new))
    if len(new) and len(old) and known != given:
        raise ValueError(f"The model's times are {known}, but the new ones are {given}.")
    return new


def called_as(table: Source, like: Columns, clock: Clock) -> Source:
    """A file takes a model's time zone, and its spelling of each name that it knows."""
    if not table.is_file:
        return table
    wanted = {*like.ids, *like.parts, *like.targets, *like.exog, *like.ignored}
    free = {key(name): name for name in wanted - set(table.frame.columns)}
    names = {x: free.pop(key(x)) for x in table.frame.columns if key(x) in free and x not in wanted}
    zone = table.time_zone or clock.zone
    return dataclasses.replace(table, frame=table.frame.rename(names), time_zone=zone)
