"""Estimation: the optimum, the methods and the options."""

import dataclasses

import jax
import numpy as np
import optax
import pytest
from scipy import optimize, signal
from statsmodels.tsa.statespace.sarimax import SARIMAX

import arimajax as aj
from tests import dense

ARMA = aj.Params(ar=[0.6], ma=[0.3])


def arma_batch(count=8, seed=0):
    return dense.draw(np.random.default_rng(seed), ARMA, 120, (count,))


def fit_arma(y, **options):
    return aj.fit(y, (1, 0, 1), constant=False, **options)


@pytest.mark.parametrize("d", [1, 2])
def test_differencing_equals_fitting_the_differences(d):
    y = dense.draw(np.random.default_rng(d), dataclasses.replace(ARMA, d=d), 120, (20,))
    whole, parts = aj.fit(y, (1, d, 1)), fit_arma(np.diff(y, d))
    np.testing.assert_allclose(whole.loglik, parts.loglik, rtol=0, atol=1e-8)
    np.testing.assert_equal(whole.nobs, parts.nobs)
    for name in ("ar", "ma", "sigma2"):
        np.testing.assert_allclose(
            getattr(whole.params, name), getattr(parts.params, name), atol=1e-6
        )


def test_white_noise_is_the_sample_mean_and_variance():
    y = np.random.default_rng(0).normal(3, 2, size=(4, 50))
    fit = aj.fit(y, (0, 0, 0))
    np.testing.assert_allclose(fit.params.mean, y.mean(-1))
    np.testing.assert_allclose(fit.params.sigma2, y.var(-1))
    np.testing.assert_allclose(aj.forecast(fit, 1).std[:, 0], y.std(-1, ddof=1))
    np.testing.assert_allclose(aj.forecast(fit, 1, variance="ml").std[:, 0], y.std(-1))


def test_random_walk():
    y = np.random.default_rng(0).normal(size=50).cumsum()
    fit = aj.fit(y, (0, 1, 0))
    forecast = aj.forecast(fit, 40)
    assert fit.params.mean is None
    assert (fit.n_params, fit.nobs, fit.constant) == (1, 49, False)
    np.testing.assert_allclose(forecast.mean, y[-1])
    np.testing.assert_allclose(forecast.std**2, np.mean(np.diff(y) ** 2) * np.arange(1, 41))


@pytest.mark.filterwarnings("ignore")
def test_criteria_equal_statsmodels():
    y = arma_batch(1)[0]
    ours, theirs = fit_arma(y), SARIMAX(y, order=(1, 0, 1)).fit(disp=False)
    for name in ("aic", "aicc", "bic", "hqic"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), abs=1e-4)
    assert ours.orders.tolist() == [1, 0, 1, 0, 0, 0]
    assert fit_arma(y[:4]).aicc == np.inf


@pytest.mark.parametrize("gaps", [False, True])
def test_the_estimate_is_a_maximum_of_the_dense_likelihood(gaps):
    rng = np.random.default_rng(3)
    truth = aj.Params(
        ar=[0.5], seasonal_ma=[-0.5], beta=[2.0, -1.0], mean=0.4, d=1, D=1, season_length=4
    )
    exog = rng.normal(size=(70, 2))
    y = dense.draw(rng, truth, 70, exog=exog)
    if gaps:
        y[[1, 3, 20, 21, 40, 69]] = exog[50, 1] = np.nan
    fit = aj.fit(y, (1, 1, 0), (0, 1, 1, 4), exog=exog, constant=True)
    assert dense.solve(fit.params, y, exog)[0] == pytest.approx(fit.loglik, abs=1e-8)
    leaves, tree = jax.tree.flatten(fit.params)
    for _ in range(20):
        nearby = tree.unflatten([x + 1e-3 * rng.normal(size=x.shape) for x in leaves])
        assert dense.solve(nearby, y, exog)[0] < fit.loglik


def test_no_point_of_a_grid_beats_the_fit():
    """Short series near a cancelling ridge, where there are several optima."""
    y = dense.draw(np.random.default_rng(4), aj.Params(ar=[0.5], ma=[-0.4]), 60, (40,))
    ar, ma = (
        x.reshape(-1, 1, 1)
        for x in np.meshgrid(np.linspace(-0.97, 0.97, 31), np.linspace(-1, 1, 31))
    )
    at_one, at_two = (aj.loglik(aj.Params(ar=ar, ma=ma, sigma2=v), y) for v in (1, 2))
    squares = 4 * (at_two - at_one + 30 * np.log(2))
    profile = at_one + squares / 2 - 30 * (np.log(squares / 60) + 1)
    assert np.all(fit_arma(y).loglik >= profile.max(0) - 0.01)


def test_estimates_are_stationary_and_invertible():
    rng = np.random.default_rng(5)
    noise = rng.normal(size=(15, 60))
    y = np.vstack(
        [
            noise,
            noise.cumsum(-1),
            noise.cumsum(-1).cumsum(-1),
            np.diff(noise, 2, prepend=noise[:, :2]),
        ]
    )
    fit = aj.fit(y, (2, 0, 2))
    assert fit.ok.all()
    for one in fit:
        assert dense.smallest_root(-one.params.ar) > 1
        assert dense.smallest_root(one.params.ma) > 1 - 1e-7
    np.testing.assert_allclose(aj.loglik(fit.params, y), fit.loglik, rtol=0, atol=1e-4)


def test_css_minimises_the_conditional_sum_of_squares():
    y = dense.draw(np.random.default_rng(6), aj.Params(ar=[0.6], ma=[0.3], mean=0.5, d=1), 150)

    def squares(x):
        w = np.diff(y) - x[2]
        return np.sum(signal.lfilter([1], [1, x[1]], w[1:] - x[0] * w[:-1]) ** 2)

    fit = aj.fit(y, (1, 1, 1), constant=True, method="css")
    found = [*fit.params.ar, *fit.params.ma, fit.params.mean]
    np.testing.assert_allclose(found, optimize.minimize(squares, np.zeros(3)).x, atol=1e-4)
    assert fit.loglik == pytest.approx(dense.solve(fit.params, y)[0], abs=1e-8)


def test_css_takes_a_gap_to_be_its_prediction():
    y = dense.draw(np.random.default_rng(7), dataclasses.replace(ARMA, d=1), 150)
    y[[30, 31, 90]] = np.nan

    def squares(x):
        filled, shock, total = y.copy(), 0, 0
        for t in range(2, len(y)):
            predicted = filled[t - 1] + x[0] * (filled[t - 1] - filled[t - 2]) + x[1] * shock
            filled[t] = predicted if np.isnan(y[t]) else y[t]
            shock = filled[t] - predicted
            total += shock**2
        return total

    fit = aj.fit(y, (1, 1, 1), method="css")
    expected = optimize.minimize(squares, np.zeros(2)).x
    np.testing.assert_allclose([*fit.params.ar, *fit.params.ma], expected, atol=1e-4)
    assert fit.loglik == pytest.approx(dense.solve(fit.params, y)[0], abs=1e-8)


@pytest.mark.parametrize("optimizer", [optax.adam(0.05), optax.lbfgs()], ids=["adam", "lbfgs"])
@pytest.mark.slow
def test_any_optax_optimiser_finds_the_optimum_for_each_series_apart(optimizer):
    y = arma_batch()
    fit = fit_arma(y, optimizer=optimizer)
    np.testing.assert_allclose(fit.loglik, fit_arma(y).loglik, rtol=0, atol=1e-5)
    np.testing.assert_allclose(
        fit_arma(y[3], optimizer=optimizer).params.ar, fit.params.ar[3], atol=1e-9
    )


def test_a_warm_start_is_used_and_a_step_limit_is_reported():
    y = arma_batch()
    best = fit_arma(y)
    warm = fit_arma(y, init=best, max_steps=3)
    assert np.all(warm.status == aj.Status.CONVERGED)
    assert np.all(warm.loglik >= best.loglik - 1e-9)
    with pytest.warns(aj.SeriesWarning, match="step limit: 8 of 8 series"):
        cut = fit_arma(y, init=aj.Params(ar=[0.0], ma=[0.0]), max_steps=3)
    assert cut.ok.all()
    assert np.all(cut.loglik < best.loglik)
    np.testing.assert_allclose(aj.loglik(cut.params, y), cut.loglik)


def test_unusable_warm_starts_still_reach_the_optimum():
    y = arma_batch(5)
    init = aj.Params(
        ar=[[np.nan], [1.0], [3.0], [0.5], [np.inf]], ma=[[0.0], [0.0], [0.0], [7.0], [1.0]]
    )
    np.testing.assert_allclose(fit_arma(y, init=init).loglik, fit_arma(y).loglik, rtol=0, atol=1e-5)


def test_progress_bar(capsys):
    fit_arma(arma_batch(), progress=True)
    assert "8/8" in capsys.readouterr().err
    fit_arma(arma_batch())
    assert not capsys.readouterr().err


def test_a_fit_reports_its_evaluations_and_the_gain_that_it_left():
    y = dense.draw(np.random.default_rng(0), aj.Params(ar=[0.7, -0.3]), 150, (6,))
    full, loose = (aj.fit(y, (2, 0, 0), tolerance=x) for x in (1e-7, 0.5))
    assert np.all((full.evaluations > loose.evaluations) & (full.remaining_gain <= 1e-7))
    np.testing.assert_allclose(loose.remaining_gain, full.loglik - loose.loglik, 0.5, 1e-3)
    with pytest.warns(aj.SeriesWarning, match="step limit"):
        assert aj.fit(y, (2, 0, 0), max_steps=2).evaluations.tolist() == [2] * 6
    assert aj.fit(y, (0, 0, 0)).evaluations.tolist() == [0] * 6
    searched = aj.auto_fit(y)
    assert np.all(searched.evaluations >= aj.candidates(searched).count)
    np.testing.assert_equal(aj.update(full, y[:, 0]).evaluations, full.evaluations)
