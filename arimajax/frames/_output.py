"""Build the tables that go back to the user."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike

import arimajax as aj
from arimajax._calendar.clock import Integers
from arimajax._ensemble.result import EnsembleParams
from arimajax._estimate.caveats import Caveat
from arimajax._evaluate.summary import ENSEMBLE, _name, noise_name
from arimajax._model.mixed import AnyParams, structure_of
from arimajax._runtime.inputs import as_fractions
from arimajax.frames._numbering import number_rows
from arimajax.frames._rows import Floats, Frame, Rows
from arimajax.frames._source import unused
from arimajax.frames._typed_times import write_typed

MAX_ROWS = 500_000_000
# What the status column can say.
OUTCOMES = [member.label for member in (*aj.Status, *Caveat)]


class ResultTable:
    """Makes columns in the library that `rows` came from."""

    def __init__(self, rows: Rows, keys: Frame | None = None) -> None:
        """Its ids are those of the series, or else these `keys`."""
        self.rows, self.backend = rows, rows.keys.implementation
        self.keys = rows.keys if keys is None else keys

    def check_size(self, each: int) -> None:
        if (size := len(self.rows) * each) > MAX_ROWS:
            raise ValueError(f"A result may have {MAX_ROWS:,} rows, not {size:,}. Lower `horizon`.")

    def build(self, each: int | Integers, columns: Mapping[str, Any], time: str = "") -> Any:
        """The ids, `each` times, and then the columns. That without a name is the `time`."""
        return self.of_series(np.repeat(np.arange(len(self.rows)), each), columns, time)

    def of_series(self, series: Integers, columns: Mapping[str, Any], time: str = "") -> Any:
        """The same, with a row for each of these series."""
        return self.frame(series, columns, time).to_native()

    def frame(self, series: Integers, columns: Mapping[str, Any], time: str) -> Frame:
        keys = self.keys
        found = {name: keys.get_column(name)[series] for name in keys.columns}
        for name, x in columns.items():
            if isinstance(x, np.ndarray):
                gaps = x.dtype.kind == "f" and not self.backend.is_pandas() and np.isnan(x).any()
                x = nw.new_series("", x.reshape(-1), backend=self.backend)
                x = x.fill_nan(None) if gaps else x
            found[unused(name, [*keys.columns, time]) if name else time] = x
        return nw.from_dict({k: nw.maybe_reset_index(x) for k, x in found.items()})

    def dates(self, stamps: Integers) -> nw.Series[Any]:
        return write_typed(self.rows.clock, stamps.reshape(-1), self.backend)

    def words(self, words: Sequence[str], index: Integers) -> nw.Series[Any]:
        return nw.new_series("", list(words) or [""], backend=self.backend)[index.reshape(-1)]

    def status(self, codes: Integers) -> nw.Series[Any]:
        return self.words(OUTCOMES, codes)

    def model(self, structures: Floats, times: int | Integers = 1) -> nw.Series[Any]:
        """The name of each model, from the result of `structure`."""
        flat = structures.reshape(-1, structures.shape[-1])
        index, examples = number_rows(flat.T)
        names = [
            (ENSEMBLE if orders[0] < 0 else _name(*map(int, orders)))
            + noise_name(garch > 0, student > 0)
            + ("" if np.isnan(power) else f", Box-Cox lambda {power:g}")
            for *orders, garch, student, power in flat[examples].tolist()
        ]
        return self.words(names, np.repeat(index, times))


def outcomes(status: Integers, caveats: Mapping[Caveat, Integers]) -> Integers:
    """Places in `OUTCOMES`. A caveat takes the place of the status that it qualifies."""
    for caveat, flags in caveats.items():
        status = np.where(flags, OUTCOMES.index(caveat.label), status)
    return status


def structure(params: AnyParams | EnsembleParams) -> Floats:
    """(..., 11): a `Structure` or -1 for an ensemble, flags for GARCH and t, and any lambda."""
    if isinstance(params, EnsembleParams):
        return np.broadcast_to([*[-1] * 10, np.nan], (*params.widening.shape, 11))
    power = np.nan if params.box_cox is None else np.round(params.box_cox, 3)
    fields = *structure_of(params), params.arch is not None, params.degrees is not None, power
    return np.stack(np.broadcast_arrays(*fields, params.sigma2)[:-1], -1)


class Bounds(NamedTuple):
    """The intervals and the quantiles that a table of forecasts shows."""

    levels: list[float]
    quantiles: list[float]

    @classmethod
    def read(cls, level: ArrayLike, quantiles: ArrayLike | None) -> "Bounds":
        levels = as_fractions(level, "`level`", "0.95 for a 95% interval")
        shares = as_fractions(() if quantiles is None else quantiles, "`quantiles`", "[0.5, 0.9]")
        return cls(*(list(dict.fromkeys(np.ravel(x).tolist())) for x in (levels, shares)))

    def columns(self, forecast: aj.Forecast) -> dict[str, Floats]:
        columns = {"forecast": forecast.mean}
        for level in self.levels:
            name = f"{100 * level:.10g}"
            columns[f"lower_{name}"], columns[f"upper_{name}"] = forecast.interval(level)
        return columns | {f"q{100 * q:.10g}": forecast.quantile(q) for q in self.quantiles}


def gather(parts: Sequence[tuple[Integers, dict[str, Any]]]) -> dict[str, Any]:
    """Arrays for groups of series, as arrays for all of them in order."""
    places, results = zip(*parts, strict=True)
    if len(parts) == 1:
        return dict(results[0])
    order = np.argsort(np.concatenate(places), kind="stable")
    return {name: np.concatenate([x[name] for x in results])[order] for name in results[0]}
