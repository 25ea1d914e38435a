"""Simulated series have the moments that the model implies."""

import jax
import numpy as np
import pytest
from scipy import linalg

import arimajax as aj
from tests import dense

KEY = jax.random.key(0)


def test_draws_are_stationary_from_the_first_step():
    params = aj.Params(ar=[0.7], ma=[0.4], seasonal_ar=[0.6], season_length=4, sigma2=2, mean=3)
    y = aj.simulate(KEY, params, 10, shape=40_000)
    covariance = 2 * linalg.toeplitz(dense.autocovariances(*dense.polynomials(params)[:2], 10))
    np.testing.assert_allclose(y.mean(0), 3, atol=0.07)
    np.testing.assert_allclose(np.cov(y.T), covariance, atol=0.025 * covariance[0, 0])


def test_drift_and_regressors():
    exog = np.arange(8.0) ** 2
    params = aj.Params(d=1, mean=[[0.5], [1.0]], beta=[2.0], sigma2=0)
    y = aj.simulate(KEY, params, 8, shape=(3,), exog=exog)
    assert y.shape == (3, 2, 1, 8)
    np.testing.assert_allclose(y[0, :, 0], np.outer([0.5, 1], np.arange(1, 9)) + 2 * exog)


def test_initial_values_carry_on_the_recursion():
    params = aj.Params(ar=[1.5], d=1, mean=2.0, sigma2=0)
    np.testing.assert_allclose(aj.simulate(KEY, params, 3, initial=[9, 0, 4]), [9, 15.5, 24.25])


def test_a_key_fixes_the_draws_and_series_differ():
    first, again, other = (
        aj.simulate(key, aj.Params(), 20, shape=2)
        for key in (KEY, jax.random.PRNGKey(0), jax.random.key(1))
    )
    np.testing.assert_equal(first, again)
    assert len(np.unique([first, other])) == 80


def test_explosive_coefficients_need_initial_values():
    with pytest.raises(ValueError, match="pass initial="):
        aj.simulate(KEY, aj.Params(ar=[1.1]), 5)
    with pytest.warns(aj.SeriesWarning, match="1 of 2 series"):
        y = aj.simulate(KEY, aj.Params(ar=[[1.1], [0.5]]), 5)
    assert np.isfinite(y).all(-1).tolist() == [False, True]
