"""Columns whose type is one of dates, to stamps and back."""

from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np

from arimajax._calendar.clock import Clock, Integers, as_stamps, find_zone


def read_typed(values: nw.Series[Any]) -> tuple[Clock, Integers] | None:
    """The clock and the stamps of a column whose type is one of dates."""
    dtype, native = values.dtype, values.to_native()
    if str(getattr(native, "dtype", "")).startswith("period["):
        return Clock("period", native.array.freqstr), as_stamps(native.array.to_timestamp())
    if isinstance(dtype, nw.Datetime):
        if dtype.time_zone is not None:
            find_zone(dtype.time_zone)
            values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Clock("datetime", dtype.time_unit, dtype.time_zone), as_stamps(values.to_numpy())
    if dtype == nw.Date:
        return Clock("date"), as_stamps(values.cast(nw.Datetime("us")).to_numpy())
    return None


def write_typed(clock: Clock, stamps: Integers, backend: Any) -> nw.Series[Any]:
    """The stamps, in the type that the clock stands for."""
    if clock.kind == "integer":
        return nw.new_series("", stamps, backend=backend)
    times = nw.new_series("", stamps.astype("M8[us]"), backend=backend)
    if clock.kind != "datetime" and times.implementation.is_pandas():
        own = times.to_native().dt
        native = own.date if clock.kind == "date" else own.to_period(clock.unit)
        return nw.from_native(native, series_only=True)
    if clock.kind != "datetime":
        return times.dt.date() if clock.kind == "date" else times
    # Polars has no seconds, and the future of a table in seconds may have come from pandas.
    unit = "ms" if clock.unit == "s" and times.implementation.is_polars() else clock.unit
    if unit == "ns" and np.abs(stamps).max(initial=0) >= 2**63 // 1000:
        unit = "us"
    times = times.cast(nw.Datetime(cast(Any, unit)))
    if clock.zone is None:
        return times
    return times.dt.replace_time_zone("UTC").dt.convert_time_zone(clock.zone)
