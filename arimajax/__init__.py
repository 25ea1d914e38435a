"""Exact seasonal ARIMA models with regressors, for many series at once."""

from arimajax._estimate.apply import apply
from arimajax._estimate.fit import fit
from arimajax._estimate.result import Fit
from arimajax._estimate.status import SeriesWarning, Status
from arimajax._filter.loglik import loglik
from arimajax._model.params import Params
from arimajax._predict.forecast import forecast
from arimajax._predict.result import Forecast
from arimajax._predict.simulate import simulate

__version__ = "0.1.0"

__all__ = [
    "Fit",
    "Forecast",
    "Params",
    "SeriesWarning",
    "Status",
    "apply",
    "fit",
    "forecast",
    "loglik",
    "simulate",
]
