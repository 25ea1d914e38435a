"""The names and times that came with pandas data, so that later data can be matched to them."""

import dataclasses
import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from arimajax._runtime.precision import AnyArray
from arimajax._runtime.timeline import Timeline, refuse_dropped_rows

if TYPE_CHECKING:
    import pandas as pd

Names = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Labels:
    """Each field is empty where the data had no such labels.

    Attributes:
        regressors: The name of each.
        series: The name of each, in the order of the flattened batch.
        timelines: The times of each series in that order, or one for them all.
    """

    regressors: Names = ()
    series: Names = ()
    timelines: tuple[Timeline | None, ...] = ()

    def __post_init__(self) -> None:
        if len(set(self.timelines)) == 1:
            object.__setattr__(self, "timelines", tuple(filter(None, self.timelines[:1])))

    def fitting(self, batch: tuple[int, ...]) -> "Labels":
        """Without those that a pytree operation, by changing the batch, has made meaningless."""
        size = math.prod(batch)
        return Labels(
            self.regressors,
            self.series if len(self.series) == size else (),
            self.timelines if len(self.timelines) in (1, size) else (),
        )

    def take(self, batch: tuple[int, ...], key: object) -> "Labels":
        """Those of the series that `key` picks out of the batch."""
        own = self.fitting(batch)
        if not own.series and len(own.timelines) < 2:
            return own
        try:
            places = np.ravel(np.arange(math.prod(batch)).reshape(batch)[key])  # type: ignore[call-overload]
        except TypeError:  # The key is traced.
            return Labels(own.regressors)
        series = tuple(own.series[i] for i in places) if own.series else ()
        return Labels(own.regressors, series, tuple(own.timeline(i) for i in places))

    def timeline(self, place: int) -> Timeline | None:
        return self.timelines[place % len(self.timelines)] if self.timelines else None

    def last(self, count: int) -> "Labels":
        """Those of the last `count` columns."""
        return dataclasses.replace(
            self, timelines=tuple(x and x.last(count) for x in self.timelines)
        )

    def then(self, later: "Labels", name: str, seasonal: bool) -> "Labels":
        """With the times of further columns, which must go on where these end."""
        joined = []
        for place in range(max(len(self.timelines), len(later.timelines))):
            old, new = self.timeline(place), later.timeline(place)
            joined.append(old and new and old.then(new, name))
        for timeline in set(filter(None, joined)):
            timeline.check_steps(name, seasonal)
        return dataclasses.replace(self, timelines=tuple(joined))


def join_labels(parts: Sequence[tuple[Labels, tuple[int, ...]]]) -> Labels:
    """Those of several batches, one after the other."""
    own = [(labels.fitting(batch), math.prod(batch)) for labels, batch in parts]
    named = list(dict.fromkeys(labels.regressors for labels, _ in own if labels.regressors))
    if len(named) > 1:
        raise ValueError(f"The fits must agree in their regressors; got {named[0]} and {named[1]}.")
    series = tuple(name for labels, _ in own for name in labels.series)
    dated = any(labels.timelines for labels, _ in own)
    return Labels(
        named[0] if named else (),
        series if len(series) == sum(size for _, size in own) else (),
        tuple(labels.timeline(i) for labels, size in own for i in range(size * dated)),
    )


def is_pandas(value: object) -> TypeGuard["pd.Series | pd.DataFrame"]:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def unlabel(
    y: object, exog: object, seasonal: bool, like: Labels | None = None, name: str = "y"
) -> tuple[AnyArray, AnyArray, Labels]:
    """`y` and `exog` without their labels, and the labels, once these are known to agree.

    Regressors come in the order of the names in `like`, or else of those of the first series.
    """
    known = like.regressors if like else ()
    series: Names = ()
    if is_pandas(y) and y.ndim == 1 and y.dtype == object and len(y) and np.ndim(y.iloc[0]):
        series, y = tuple(map(str, y.index)), list(y)  # Each cell holds a series.
    values, tables = _items(y), _items(exog)
    if not (values or tables or series):
        return y, exog, Labels(known)
    if any(hasattr(x, "columns") for x in values):
        raise TypeError(
            f"{name} is a data frame, whose time runs down the rows, but time must be the last "
            "axis. Pass one column, df.to_numpy().T for one series per column, or the table to "
            "arimajax.frames."
        )
    names = series or tuple(str(x.name) for x in values if is_pandas(x) and x.name is not None)
    regressors = known or next(filter(None, map(_column_names, tables)), ())
    tables = [_in_order(x, regressors) for x in tables]

    for one in filter(is_pandas, values if seasonal else ()):
        refuse_dropped_rows(one.index, name)
    timelines = []
    for place in range(max(len(values), len(tables))):
        own, table = (x[place % len(x)] if x else None for x in (values, tables))
        timelines.append(_shared_timeline(own, table, name, len(values) > len(tables)))
    for timeline in set(filter(None, timelines)):
        timeline.check_steps(name if values else "exog", seasonal)
    named = isinstance(y, list | tuple) and len(set(names)) == len(y)
    labels = Labels(regressors, names if named else (), tuple(timelines))
    return _plain(y, values), _plain(exog, tables), labels


def by_series[Item](values: Sequence[Item], names: Names, wanted: Names, name: str) -> list[Item]:
    """An item for each of the wanted series."""
    if sorted(names) != sorted(wanted):
        odd = sorted(set(names) ^ set(wanted)) or names
        raise ValueError(
            f"{name} must name each series of the fit once, but they differ in {odd[0]!r}. Pass "
            "NaN for a series that has no new value, or plain arrays to go by position."
        )
    return list(map(dict(zip(names, values, strict=True)).__getitem__, wanted))


def _items(value: object) -> list[object]:
    """The value, or the items of a list, if there are labels among them."""
    items = list(value) if isinstance(value, list | tuple) else [value]
    examples = dict(zip(map(type, items), items, strict=True)).values()
    return items if any(is_pandas(x) or hasattr(x, "columns") for x in examples) else []


def _plain(value: object, items: list[object]) -> object:
    plain = [x.to_numpy(na_value=np.nan, dtype=_type(x)) if is_pandas(x) else x for x in items]
    return value if not items else plain if isinstance(value, list | tuple) else plain[0]


def _type(x: "pd.Series | pd.DataFrame") -> type | None:
    """Whole numbers with gaps have to become floats. Floats keep their precision."""
    kinds = {dtype.kind for dtype in (x.dtypes if x.ndim > 1 else [x.dtype])}
    return float if kinds <= set("biuf") and kinds != {"f"} else None


def _column_names(table: object) -> Names:
    if is_pandas(table) and table.ndim == 1:
        return () if table.name is None else (str(table.name),)
    return tuple(map(str, getattr(table, "column_names", getattr(table, "columns", ()))))


def _in_order(table: object, wanted: Names) -> object:
    if (
        is_pandas(table)
        and table.ndim == 1
        and wanted
        and set(wanted) <= set(map(str, table.index))
    ):
        table = table.to_frame().T.infer_objects()  # One row, such as df.iloc[-1].
    names = _column_names(table)
    if not names or names == wanted:
        return table
    if unclear := [name for name in wanted if names.count(name) != 1]:
        raise ValueError(
            f"The model's regressors are {list(wanted)}, so exog needs one column {unclear[0]!r}; "
            f"got {list(names)}. Rename them, or pass exog.to_numpy() to go by position."
        )
    places = list(map(names.index, wanted))
    return table.iloc[:, places] if is_pandas(table) else np.asarray(table)[:, places]


def _shared_timeline(y: object, exog: object, name: str, shared: bool) -> Timeline | None:
    """The times of one series. Regressors that all series share may begin before it does."""
    if not is_pandas(y):
        return Timeline.of(exog.index, "exog") if is_pandas(exog) else None
    timeline = Timeline.of(y.index, name)
    if is_pandas(exog):
        index = exog.index[max(len(exog) - len(y), 0) :] if shared else exog.index
        if len(index) == len(y) and not index.equals(y.index):
            raise ValueError(
                f"The indexes of {name} and exog differ, so their rows may not belong together. "
                f"Pass exog.reindex({name}.index), or exog.to_numpy() to go by position."
            )
    return timeline
