"""What must hold for any series. The models are few, so that the tests share their compilations."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import arimajax as aj
from arimajax._runtime import sizes
from tests import dense

AIRLINE = (0, 1, 1), (0, 1, 1, 12)
MIXED = (1, 0, 1), (0, 0, 0, 1)
seeds = st.integers(0, 2**32)
models = st.sampled_from([AIRLINE, MIXED])


def batch(seed, model, count=6, length=70):
    """Ragged series, of which every third has gaps."""
    rng = np.random.default_rng(seed)
    y = np.array([dense.draw(rng, dense.random_params(rng, *model), length) for _ in range(count)])
    y[np.arange(length) < rng.integers(0, 20, (count, 1))] = np.nan
    y[::3][rng.random(y[::3].shape) < 0.08] = np.nan
    return y


def assert_same(one, other):
    np.testing.assert_equal(one.status, other.status)
    np.testing.assert_equal(one.nobs, other.nobs)
    np.testing.assert_allclose(one.loglik, other.loglik, rtol=0, atol=1e-6)


@given(seeds, models, st.integers(1, 80))
def test_batch_mates_and_position_change_nothing(seed, model, count):
    y = batch(seed, model, 80)
    chosen = np.random.default_rng(seed).permutation(80)[:count]
    assert_same(aj.fit(y[chosen], *model), aj.fit(y, *model)[chosen])


@pytest.mark.slow
def test_the_chunk_and_tile_sizes_change_nothing(monkeypatch):
    y = batch(0, MIXED, 90)[1::3]
    usual = aj.fit(y, *MIXED)
    monkeypatch.setattr(sizes, "_CPU_ROWS", 8)
    monkeypatch.setattr(sizes, "_CPU_LANES", ((4, 2**20, 2**20),))
    monkeypatch.setattr(sizes, "_WIDE_LANES", (4, 2**20, 2**20))
    assert_same(aj.fit(y, *MIXED), usual)


@given(seeds, models, st.integers(1, 90))
def test_leading_padding_changes_nothing(seed, model, padding):
    y = batch(seed, model)
    plain = aj.fit(y, *model)
    padded = aj.fit(np.pad(y, ((0, 0), (padding, 0)), constant_values=np.nan), *model)
    assert_same(plain, padded)
    np.testing.assert_allclose(aj.forecast(plain, 5).mean, aj.forecast(padded, 5).mean, atol=1e-8)


@given(seeds, models, st.integers(-100, 100), st.floats(-1e4, 1e4))
def test_results_follow_units_and_level(seed, model, exponent, level):
    y, unit = batch(seed, model), 10.0**exponent
    base, moved = aj.fit(y, *model), aj.fit(unit * (y + level), *model)
    np.testing.assert_allclose(moved.loglik + base.nobs * np.log(unit), base.loglik, atol=1e-6)
    ours, theirs = aj.forecast(moved, 5), aj.forecast(base, 5)
    np.testing.assert_allclose(ours.mean / unit - level, theirs.mean, atol=1e-5)
    np.testing.assert_allclose(ours.std / unit, theirs.std, rtol=1e-5)


@given(seeds, models)
def test_one_more_value_adds_its_forecast_density_to_the_likelihood(seed, model):
    y = batch(seed, model)
    y[:, -1] = np.nan_to_num(y[:, -1])
    before = aj.fit(y[:, :-1], *model)
    ahead = aj.forecast(before, 1, variance="ml")
    error, std = y[:, -1] - ahead.mean[:, 0], ahead.std[:, 0]
    density = -np.log(2 * np.pi * std**2) / 2 - (error / std) ** 2 / 2
    np.testing.assert_allclose(aj.apply(before, y).loglik, before.loglik + density, atol=1e-6)


@given(seeds, st.floats(-5, 5), st.floats(-5, 5))
def test_a_redundant_regressor_changes_no_forecast(seed, weight, offset):
    y = batch(seed, MIXED)[1:3]
    x = np.random.default_rng(seed).normal(size=(75, 1))
    forecasts = [
        aj.forecast(aj.fit(y, *MIXED, exog=exog[:70]), 5, exog=exog[70:])
        for exog in (x, np.hstack([x, weight * x + offset]))
    ]
    np.testing.assert_allclose(forecasts[0].mean, forecasts[1].mean, atol=1e-6)
    np.testing.assert_allclose(forecasts[0].std, forecasts[1].std, atol=1e-6)


@pytest.mark.parametrize(
    "values", [st.floats(), st.sampled_from([0.0, 1.0, 2.0, np.nan]), st.floats(-1e3, 1e3)]
)
@given(data=st.data(), length=st.integers(2, 40))
def test_every_series_ends_with_finite_results_or_a_reason(values, data, length):
    y = data.draw(arrays(float, (8, length), elements=values))
    with warnings.catch_warnings(action="ignore", category=aj.SeriesWarning):
        fit = aj.fit(y, *MIXED)
    forecast = aj.forecast(fit, 4)
    for result in (forecast.mean, forecast.std, fit.params.ar, fit.params.sigma2):
        assert np.isfinite(result[fit.ok]).all()
        assert np.isnan(result[~fit.ok]).all()
    assert np.isfinite(fit.loglik[fit.status < aj.Status.EXACT_FIT]).all()
