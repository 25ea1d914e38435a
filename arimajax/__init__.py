"""Exact seasonal ARIMA models with regressors, for many series at once."""

import importlib
from types import ModuleType

from arimajax import stats
from arimajax._estimate.apply import apply
from arimajax._estimate.candidates import Candidates, Verdict
from arimajax._estimate.fit import fit
from arimajax._estimate.result import Fit
from arimajax._estimate.status import SeriesWarning, Status
from arimajax._evaluate.diagnostics import Diagnostics, diagnose
from arimajax._evaluate.implied import Roots, psi_weights, roots, theoretical_acf, theoretical_pacf
from arimajax._evaluate.inference import covariance, standard_errors
from arimajax._evaluate.report import Summary
from arimajax._evaluate.summary import summary
from arimajax._filter.loglik import loglik
from arimajax._model.mixed import MixedParams
from arimajax._model.params import Params
from arimajax._predict.forecast import forecast
from arimajax._predict.in_sample import fitted, impute, in_sample, residuals, smooth
from arimajax._predict.paths import sample_paths
from arimajax._predict.result import Forecast
from arimajax._predict.simulate import simulate
from arimajax._select.auto import auto_fit, candidates
from arimajax._select.ensemble import ensemble_forecast

__version__ = "0.1.0"

__all__ = [
    "Candidates",
    "Diagnostics",
    "Fit",
    "Forecast",
    "MixedParams",
    "Params",
    "Roots",
    "SeriesWarning",
    "Status",
    "Summary",
    "Verdict",
    "apply",
    "auto_fit",
    "candidates",
    "covariance",
    "diagnose",
    "ensemble_forecast",
    "fit",
    "fitted",
    "forecast",
    "impute",
    "in_sample",
    "loglik",
    "psi_weights",
    "residuals",
    "roots",
    "sample_paths",
    "simulate",
    "smooth",
    "standard_errors",
    "stats",
    "summary",
    "theoretical_acf",
    "theoretical_pacf",
]


def __getattr__(name: str) -> ModuleType:
    """`plot` is loaded on first use, because it needs matplotlib."""
    if name == "plot":
        return importlib.import_module("arimajax.plot")
    raise AttributeError(f"module 'arimajax' has no attribute {name!r}")
