"""Fits and forecasts against R's `stats::arima`."""

import json
from pathlib import Path

import numpy as np
import pytest

import arimajax as aj

CASES = json.loads((Path(__file__).parents[1] / "data" / "r_fits.json").read_text())["cases"]
NAMES = {"ar": "ar", "ma": "ma", "sar": "seasonal_ar", "sma": "seasonal_ma", "exog": "beta"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_matches_r(case):
    seasonal = case["seasonal_order"]
    fit = aj.fit(
        case["y"], case["order"], seasonal, exog=case["exog"], constant=case["constant"] != "none"
    )
    assert fit.status == aj.Status.CONVERGED
    assert fit.nobs == case["nobs_used"]
    assert fit.loglik == pytest.approx(case["loglik"], abs=0.01)
    assert fit.aicc == pytest.approx(case["aicc"], abs=0.02)
    if case["loglik_exact"] is not None:
        assert fit.loglik >= case["loglik_exact"] - 1e-6

    errors = aj.standard_errors(fit)
    for theirs, ours in NAMES.items():
        np.testing.assert_allclose(getattr(errors, ours), case["se"][theirs], rtol=0.02)
        error = np.abs(getattr(fit.params, ours) - case["coef"][theirs])
        assert np.all(error <= 0.02 * np.array(case["se"][theirs])), ours
    if case["constant"] != "none":
        steps = seasonal[3] if seasonal[1] else 1
        per_step = fit.params.mean / steps
        assert errors.mean / steps == pytest.approx(case["se"]["constant"], rel=0.02)
        assert per_step == pytest.approx(
            case["coef"]["constant"], abs=0.02 * case["se"]["constant"]
        )

    forecast = aj.forecast(fit, 12, exog=case["future_exog"], variance="ml")
    assert np.all(
        np.abs(forecast.mean - case["forecast_mean"]) <= 0.02 * np.array(case["forecast_se"])
    )
    np.testing.assert_allclose(forecast.std, case["forecast_se"], rtol=0.005)
