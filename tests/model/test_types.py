"""The arrays that go in, and the pytrees that come out."""

import dataclasses
import pickle
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import arimajax as aj

COUNTS = np.random.default_rng(0).poisson(20, size=(2, 3, 40))


def fit_ar(y, **options):
    return aj.fit(y, (1, 0, 0), **options)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda y: y.astype(np.uint8),
        lambda y: y.astype(np.float32),
        lambda y: pd.Series(y, index=np.arange(len(y))[::-1]),
        lambda y: pd.Series([None, *y], dtype="Int64"),
        lambda y: np.ma.masked_equal([-1, *y], -1),
        lambda y: [None, *y],
    ],
)
def test_forms_of_one_series(convert):
    fit = fit_ar(convert(COUNTS[0, 0]))
    assert fit.loglik == fit_ar(COUNTS[0, 0].astype(float)).loglik
    assert (type(fit.params.ar), fit.params.ar.dtype) == (np.ndarray, np.float64)


def test_a_ragged_list_is_padded_on_the_left_with_its_regressors():
    y = [COUNTS[0, 0], COUNTS[0, 1, :25]]
    exog = [COUNTS[1, 0, :, None], COUNTS[1, 1, :25, None]]
    together = aj.forecast(fit_ar(y, exog=exog), 2, exog=[1, 2]).mean
    for mean, one, x in zip(together, y, exog, strict=True):
        np.testing.assert_allclose(mean, aj.forecast(fit_ar(one, exog=x), 2, exog=[1, 2]).mean)


@pytest.mark.parametrize(
    "key",
    [0, (1, 2), (..., 0), slice(1, None), [1, 0], np.eye(2, 3, dtype=bool), (None, -1)],
    ids=str,
)
def test_indexing_follows_numpy(key):
    fit = fit_ar(COUNTS, exog=COUNTS[0, :, ::-1, None])
    whole, part = (aj.forecast(f, 2, exog=[1, 2]) for f in (fit, fit[key]))
    np.testing.assert_equal(fit[key].aicc, fit.aicc[key])
    np.testing.assert_allclose(part.mean, whole[key].mean)
    assert part.mean.shape == (*fit.aicc[key].shape, 2)


def test_a_fit_owns_its_data_and_cannot_change():
    y = COUNTS[0].astype(float)
    fit = fit_ar(y)
    before = aj.forecast(fit, 2).mean
    y[:] = 0
    np.testing.assert_equal(aj.forecast(pickle.loads(pickle.dumps(fit)), 2).mean, before)
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.loglik = 0
    with pytest.raises(IndexError):
        fit[3]


def test_shared_regressors_are_stored_once():
    fit = fit_ar(COUNTS, exog=np.arange(40))
    assert [x.shape for x in jax.tree.leaves(fit) if 40 in x.shape] == [COUNTS.shape, (40, 1)]


def test_reprs_are_short():
    fit = fit_ar(COUNTS)
    assert repr(fit) == "Fit(ARIMA(1,0,0), shape=(2, 3), 6 converged)"
    assert repr(fit[0, 0]).startswith("Fit(ARIMA(1,0,0), converged, loglik=")
    assert repr(aj.forecast(fit, 4)) == "Forecast(mean=float64[2, 3, 4], std=float64[2, 3, 4])"


def test_quantiles_intervals_and_clipping():
    forecast = aj.Forecast(np.array([-1.0, 2.0]), np.array([1.0, 3.0]))
    normal = stats.norm(forecast.mean, forecast.std)
    np.testing.assert_allclose(forecast.interval(0.8), normal.interval(0.8))
    np.testing.assert_allclose(forecast.quantile([0.1, 0.7]), normal.ppf([[0.1], [0.7]]))
    clipped = forecast.clip(lower=0).clip(upper=5)
    np.testing.assert_equal([clipped.mean, clipped.median], [[0, 2]] * 2)
    np.testing.assert_allclose(clipped.interval(0.8), np.clip(normal.interval(0.8), 0, 5))


def test_status_numbers_never_change():
    names = "CONVERGED STEP_LIMIT EXACT_FIT TOO_SHORT NO_DATA NOT_FINITE LOW_PRECISION"
    assert [aj.Status(number).name for number in range(7)] == names.split()
    assert [status.ok for status in aj.Status] == [True] * 3 + [False] * 4
    assert all(status.message.endswith(".") for status in aj.Status)


def test_importing_changes_no_setting_and_loads_nothing_optional():
    program = """
import sys, jax
before = dict(jax.config.values)
import arimajax
# Loading is lazy, so each export has to be touched.
exports = [getattr(arimajax, name) for name in arimajax.__all__]
arimajax.fit([1.0, 3.0, 2.0], (0, 1, 0))
assert not {"pandas", "matplotlib", "tqdm", "statsmodels"} & set(sys.modules)
exports += [getattr(arimajax, name) for name in dir(arimajax)]
assert {"arimajax.frames", "arimajax.numpyro", "arimajax.plot"} <= set(sys.modules)
assert all(jax.config.values[name] == value for name, value in before.items())
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
