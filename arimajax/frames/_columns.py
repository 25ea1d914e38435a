"""Find the parts of a table, and read its rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from arimajax.frames._clock import Clock, Integers, is_iso, read_times
from arimajax.frames._numbering import factorize, number_series, rank, sort_rows, take
from arimajax.frames._rows import Floats, Frame, Rows

ID, TIME, TARGET = "unique_id", "ds", "y"


class Columns(NamedTuple):
    """The names of a table's parts.

    Attributes:
        ids: The columns that tell series apart.
        time: The column of dates. If the table has none, dates are the names of the targets.
        targets: The columns of values.
        exog: The regressors.
        label: In a wide table, the name of the id that the targets' own names make up.
        ignored: In a wide table, the columns that have no part.
    """

    ids: tuple[str, ...]
    time: str
    targets: tuple[str, ...]
    exog: tuple[str, ...]
    label: str | None = None
    ignored: tuple[str, ...] = ()


def as_frame(table: Any, name: str = "df") -> Frame:
    """With text for column names, and a pandas index as columns if it is named or dated."""
    found = nw.from_native(table, allow_series=True, pass_through=True)
    if isinstance(found, nw.Series) and found.implementation.is_pandas():
        values = table.to_frame(TARGET if table.name is None else table.name)
        found = nw.from_native(values.rename_axis(TIME) if table.index.names == [None] else values)
    if not isinstance(found, nw.DataFrame):
        hint = " Collect it first." if isinstance(found, nw.LazyFrame) else ""
        raise TypeError(
            f"{name} must be a pandas, Polars or PyArrow table; got {type(table).__name__}.{hint}"
        )
    return (
        nw.from_native(plain_pandas(found.to_native()))
        if found.implementation.is_pandas()
        else found
    )


def plain_pandas(table: Any) -> Any:
    index, names = table.index, [str(name) for name in table.columns]
    dated = index.nlevels == 1 and (index.dtype.kind == "M" or hasattr(index, "to_timestamp"))
    if dated and index.name is None and TIME not in names:
        table = table.rename_axis(TIME)
    kept = [level for level in table.index.names if level is not None and str(level) not in names]
    table = table.reset_index(kept) if kept else table
    return table.reset_index(drop=True).set_axis([*map(str, kept), *names], axis=1)


def as_names(names: Any) -> tuple[str, ...]:
    several = hasattr(names, "__iter__") and not isinstance(names, str)
    return () if names is None else tuple(map(str, names if several else [names]))


def find_columns(frame: Frame, id_col: Any, time_col: Any, target_col: Any, exog: Any) -> Columns:
    schema = dict(frame.schema)
    ids = (ID,) if id_col is None and ID in schema else as_names(id_col)
    regressors, targets = as_names(exog), as_names(target_col)
    named = [*ids, *as_names(time_col), *targets, *regressors]
    require(frame, named)
    roles = Counter(named)
    if twice := [name for name, count in roles.items() if count > 1]:
        raise ValueError(f"The column {twice[0]!r} is given two roles.")
    rest = [name for name in schema if name not in roles]

    if time_col is None and TIME not in rest:
        dated = [name for name in rest if _is_dated(frame.get_column(name))]
        if not dated and not targets and (across := list(filter(is_iso, rest))):
            others = tuple(name for name in rest if not is_iso(name))
            return Columns(ids + others if id_col is None else ids, TIME, tuple(across), regressors)
        dated = dated or [name for name in rest if name.lower() in ("year", "t", "time", "step")]
        time_col = _only(dated, schema, "the dates", "`time_col`")
    time = TIME if time_col is None else str(time_col)
    rest = [name for name in rest if name != time]

    wide = target_col is not None and (len(targets) != 1 or targets[0] != str(target_col))
    if target_col is None and TARGET in rest:
        targets = (TARGET,)
    elif target_col is None:
        wide = not ids and len(rest) > 1 and _numeric(schema, rest)
        numbers = [name for name in rest if schema[name].is_numeric()]
        targets = tuple(rest) if wide else (_only(numbers, schema, "the values", "`target_col`"),)
    if not targets:
        raise ValueError("`target_col` names no column.")
    if not wide:
        return Columns(ids, time, targets, regressors)
    ignored = () if target_col is None else tuple(rest)
    return Columns(ids, time, targets, regressors, unused(ID, [*ids, time]), ignored)


def require(frame: Frame, names: Sequence[str], what: str = "The table") -> None:
    present = set(frame.columns)
    if absent := [name for name in names if name not in present]:
        raise ValueError(f"{what} has no column {absent[0]!r}. It has {listed(frame.columns)}.")


def listed(names: Sequence[Any], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def unused(name: str, taken: Sequence[str]) -> str:
    return unused(f"{name}_", taken) if name in taken else name


def _only(candidates: list[str], schema: dict[str, Any], role: str, option: str) -> str:
    if len(candidates) != 1:
        raise ValueError(f"Pass {option} to say which column holds {role}: {listed(list(schema))}.")
    return candidates[0]


def _numeric(schema: dict[str, Any], names: list[str]) -> bool:
    return all(schema[name].is_numeric() for name in names)


def _is_dated(column: nw.Series[Any]) -> bool:
    if column.dtype in (nw.Datetime, nw.Date):
        return True
    if column.dtype.is_numeric() or not len(column):
        return False
    first = column.item(0)
    return is_iso(getattr(first, "start_time", first))


def read_rows(frame: Frame, columns: Columns) -> Rows:
    """Without targets, the values are all missing."""
    size, width = len(frame), len(columns.targets)
    across = columns.time not in frame.columns
    for name in (*columns.ids, *([] if across else [columns.time])):
        if (column := frame.get_column(name)).null_count():
            empty = column.is_null().arg_true()
            raise ValueError(
                f"The column {name!r} is empty in {len(empty):,} row(s), first at position "
                f"{empty.item(0):,}. Every row needs its id and its date."
            )
    series, keys = number_series(frame.select(*columns.ids), size)
    count = len(keys) if columns.ids else min(size, 1)
    values = [_numbers(frame, name) for name in columns.targets] or [np.full(size, np.nan)]
    y = np.concatenate(values) if len(values) > 1 else values[0]
    exog = np.empty((size, len(columns.exog)))
    for index, name in enumerate(columns.exog):
        exog[:, index] = _numbers(frame, name)

    if across:
        names = nw.new_series("", list(columns.targets), backend=frame.implementation)
        clock, dates, date = _read_dates(names, columns.time)
        series, date = np.tile(series, width), np.repeat(date, size)
    else:
        clock, dates, date = _read_dates(frame.get_column(columns.time), columns.time)
    if columns.label is not None:
        series = (series * width + np.arange(width, dtype=np.int32)[:, None]).ravel()
        date, keys = np.tile(date, width), _with_labels(keys, count, columns, frame.implementation)
        count *= width
    exog = np.tile(exog, (len(values), 1)) if len(values) > 1 else exog

    order, starts, date, repeats = sort_rows(series, date, count, len(dates))
    rows = Rows(keys, starts, clock, dates, date, take(y, order), take(exog, order))
    if len(repeats):
        hint = "If another column tells series apart, add it to `id_col`."
        raise ValueError(
            f"There is more than one row for {rows.describe(repeats[0])} ({len(repeats):,} "
            f"repeat(s) in all). Add such rows up or drop them. {hint}"
        )
    return rows


def _with_labels(keys: Frame, count: int, columns: Columns, backend: Any) -> Frame:
    names = nw.new_series(str(columns.label), list(columns.targets), backend=backend)
    width = len(names)
    label = nw.maybe_reset_index(names[np.tile(np.arange(width), count)])
    if not columns.ids:
        return label.to_frame()
    return nw.maybe_reset_index(keys[np.repeat(np.arange(count), width)]).with_columns(label)


def _read_dates(column: nw.Series[Any], name: str) -> tuple[Clock, Integers, Integers]:
    if column.dtype in (nw.Datetime, nw.Date):
        clock, stamps = read_times(column, name)
        return clock, *rank(stamps)
    codes, examples = factorize([column])
    clock, stamps = read_times(column[examples], name)
    dates, places = rank(stamps)
    return clock, dates, take(places, codes)


def _numbers(frame: Frame, name: str) -> Floats:
    column = frame.get_column(name)
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        column = column.cast(nw.Float64) if column.dtype == nw.Decimal else column
        return np.asarray(column.to_numpy(), np.float64)
    items = column.drop_nulls().head(1000).to_list()
    if wrong := [item for item in items if not hasattr(item, "__float__")]:
        raise TypeError(f"The column {name!r} must hold numbers; got {wrong[0]!r}.")
    values = np.full(len(column), np.nan)
    values[~column.is_null().to_numpy()] = column.drop_nulls().to_list()
    return values
