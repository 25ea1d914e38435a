"""Match the ids and dates of a second table with those of the first."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from arimajax.frames._clock import COUNTED, Integers
from arimajax.frames._columns import Columns
from arimajax.frames._numbering import number_series
from arimajax.frames._rows import Frame, Rows
from arimajax.frames._source import Source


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
        values = {name: first[name].to_list() + second[name].to_list() for name in first.columns}
        both = nw.from_dict(
            {name: _one_type(x) for name, x in values.items()}, backend=second.implementation
        )
    places, keys = number_series(both, len(both))
    return places[: len(first)], places[len(first) :], keys


def _one_type(values: list[Any]) -> list[Any]:
    kinds = set(map(type, values))
    if len(kinds) == 1:
        return values
    values = [int(x) if isinstance(x, float) and x.is_integer() else x for x in values]
    return values if kinds == {int, float} else list(map(str, values))


def time_of(source: Source, like: Columns, rows: Rows) -> tuple[str, ...] | None:
    """The `time_col` of a further table: none if rows are counted, or else by name if it can be."""
    if rows.clock == COUNTED:
        return ()
    known = like.parts and not like.across and set(like.parts) <= set(source.frame.columns)
    return like.parts if known else None


def check_clocks(first: Rows, second: Rows, what: str) -> None:
    kinds = [
        "whole numbers"
        if clock.kind == "integer"
        else f"dates with{'' if clock.zone else 'out'} a time zone"
        for clock in (first.clock, second.clock)
    ]
    if len(first) and len(second) and kinds[0] != kinds[1]:
        raise ValueError(f"The model's times are {kinds[0]}, but those of {what} are {kinds[1]}.")
