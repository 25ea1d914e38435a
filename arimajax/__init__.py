"""Exact seasonal ARIMA models with regressors, for many series at once."""

from arimajax import stats
from arimajax._estimate.apply import apply
from arimajax._estimate.candidates import Candidates, Verdict
from arimajax._estimate.fit import fit
from arimajax._estimate.result import Fit
from arimajax._estimate.status import SeriesWarning, Status
from arimajax._filter.loglik import loglik
from arimajax._model.mixed import MixedParams
from arimajax._model.params import Params
from arimajax._predict.forecast import forecast
from arimajax._predict.result import Forecast
from arimajax._predict.simulate import simulate
from arimajax._select.auto import auto_fit, candidates
from arimajax._select.ensemble import ensemble_forecast

__version__ = "0.1.0"

__all__ = [
    "Candidates",
    "Fit",
    "Forecast",
    "MixedParams",
    "Params",
    "SeriesWarning",
    "Status",
    "Verdict",
    "apply",
    "auto_fit",
    "candidates",
    "ensemble_forecast",
    "fit",
    "forecast",
    "loglik",
    "simulate",
    "stats",
]
