"""Build the tables that go back to the user."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

import arimajax as aj
from arimajax._calendar.clock import Integers
from arimajax._ensemble.result import EnsembleParams
from arimajax._estimate.caveats import Caveat
from arimajax._evaluate.summary import ENSEMBLE, _name
from arimajax._model.mixed import AnyParams, structure_of
from arimajax._runtime.inputs import as_fractions
from arimajax.frames._numbering import number_rows
from arimajax.frames._rows import Floats, Rows
from arimajax.frames._source import unused
from arimajax.frames._typed_times import write_typed

MAX_ROWS = 500_000_000
# What the status column can say.
OUTCOMES = [member.label for member in (*aj.Status, *Caveat)]


class ResultTable:
    """Makes columns in the library that `rows` came from."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.backend = rows, rows.keys.implementation

    def check_size(self, each: int) -> None:
        if (size := len(self.rows) * each) > MAX_ROWS:
            raise ValueError(f"A result may have {MAX_ROWS:,} rows, not {size:,}. Lower `horizon`.")

    def build(self, each: int | Integers, columns: Mapping[str, Any], time: str = "") -> Any:
        """The ids, `each` times, and then the columns. That without a name is the `time`."""
        return self.of_series(np.repeat(np.arange(len(self.rows)), each), columns, time)

    def of_series(self, series: Integers, columns: Mapping[str, Any], time: str = "") -> Any:
        """The same, with a row for each of these series."""
        keys = self.rows.keys
        found = {name: keys.get_column(name)[series] for name in keys.columns}
        for name, x in columns.items():
            if isinstance(x, np.ndarray):
                gaps = x.dtype.kind == "f" and not self.backend.is_pandas() and np.isnan(x).any()
                x = nw.new_series("", x.reshape(-1), backend=self.backend)
                x = x.fill_nan(None) if gaps else x
            found[unused(name, [*keys.columns, time]) if name else time] = x
        return nw.from_dict({k: nw.maybe_reset_index(x) for k, x in found.items()}).to_native()

    def dates(self, stamps: Integers) -> nw.Series[Any]:
        return write_typed(self.rows.clock, stamps.reshape(-1), self.backend)

    def words(self, words: Sequence[str], index: Integers) -> nw.Series[Any]:
        return nw.new_series("", list(words) or [""], backend=self.backend)[index.reshape(-1)]

    def status(self, codes: Integers) -> nw.Series[Any]:
        return self.words(OUTCOMES, codes)

    def model(self, structures: Floats, times: int = 1) -> nw.Series[Any]:
        """The name of each model, from the result of `structure`."""
        flat = structures.reshape(-1, structures.shape[-1])
        index, examples = number_rows(flat.T)
        names = [
            (ENSEMBLE if orders[0] < 0 else _name(*map(int, orders)))
            + ("" if np.isnan(power) else f", Box-Cox lambda {power:g}")
            for *orders, power in flat[examples].tolist()
        ]
        return self.words(names, np.repeat(index, times))


def outcomes(status: Integers, caveats: Mapping[Caveat, Integers]) -> Integers:
    """Places in `OUTCOMES`. A caveat takes the place of the status that it qualifies."""
    for caveat, flags in caveats.items():
        status = np.where(flags, OUTCOMES.index(caveat.label), status)
    return status


def structure(params: AnyParams | EnsembleParams) -> Floats:
    """(..., 9): the fields of a `Structure`, -1 for an ensemble, and any Box-Cox lambda."""
    if isinstance(params, EnsembleParams):
        return np.broadcast_to([*[-1] * 8, np.nan], (*params.widening.shape, 9))
    power = np.nan if params.box_cox is None else np.round(params.box_cox, 3)
    return np.stack(np.broadcast_arrays(*structure_of(params), power, params.sigma2)[:-1], -1)


def read_levels(level: Any) -> list[float]:
    levels = as_fractions(level, "`level`", "0.95 for a 95% interval")
    return list(dict.fromkeys(np.ravel(levels).tolist()))


def points(forecast: aj.Forecast, levels: list[float]) -> dict[str, Floats]:
    """The forecasts and the bounds of their intervals, by the names of their columns."""
    columns = {"forecast": forecast.mean}
    for level in levels:
        name = f"{100 * level:.10g}"
        columns[f"lower_{name}"], columns[f"upper_{name}"] = forecast.interval(level)
    return columns


def gather(parts: Sequence[tuple[Integers, dict[str, Any]]]) -> dict[str, Any]:
    """Arrays for groups of series, as arrays for all of them in order."""
    places, results = zip(*parts, strict=True)
    if len(parts) == 1:
        return dict(results[0])
    order = np.argsort(np.concatenate(places), kind="stable")
    return {name: np.concatenate([x[name] for x in results])[order] for name in results[0]}
