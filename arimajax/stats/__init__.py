"""Tools for identifying a model. Each takes a batch `(..., T)`, with NaN for a missing value."""

from arimajax.stats._correlation import acf, acf_band, ljung_box, pacf, pacf_band
from arimajax.stats._differencing import ndiffs, nsdiffs
from arimajax.stats._guerrero import box_cox_lambda
from arimajax.stats._p_values import Significance
from arimajax.stats._season import fourier, season_length
from arimajax.stats._stl import Decomposition, seasonal_strength, stl
from arimajax.stats._transforms import (
    difference,
    log_returns,
    percent_change,
    undo_difference,
    undo_log_returns,
    undo_percent_change,
)
from arimajax.stats._unit_root import adf, kpss, pp

__all__ = [
    "Decomposition",
    "Significance",
    "acf",
    "acf_band",
    "adf",
    "box_cox_lambda",
    "difference",
    "fourier",
    "kpss",
    "ljung_box",
    "log_returns",
    "ndiffs",
    "nsdiffs",
    "pacf",
    "pacf_band",
    "percent_change",
    "pp",
    "season_length",
    "seasonal_strength",
    "stl",
    "undo_difference",
    "undo_log_returns",
    "undo_percent_change",
]
