"""Models of a power of the data."""

import jax
import numpy as np
import pytest
from scipy import special, stats

import arimajax as aj

ORDER = (0, 1, 1)


def growth(count=3, length=80):
    return 50 * np.exp(np.random.default_rng(0).normal(0.02, 0.1, (count, length)).cumsum(-1))


def test_it_is_the_fit_of_the_transformed_series_with_the_jacobian():
    y, power = growth(5), np.array([0, 1e-9, 0.5, 1.7, -0.4])
    y[2, [1, 30]] = np.nan
    z = special.boxcox(y, power[:, None])
    fit, plain = aj.fit(y, ORDER, box_cox=power), aj.fit(z, ORDER)
    jacobian = (power - 1) * np.nansum(np.log(y[:, 1:]), axis=-1)
    np.testing.assert_allclose(fit.loglik, plain.loglik + jacobian, rtol=0, atol=1e-7)
    np.testing.assert_allclose(aj.loglik(fit.params, y), fit.loglik, rtol=0, atol=1e-7)
    np.testing.assert_allclose(aj.apply(fit, y).aicc, fit.aicc, rtol=0, atol=1e-7)
    ours, theirs = aj.forecast(fit, 6), aj.forecast(plain, 6)
    np.testing.assert_allclose(ours.median, special.inv_boxcox(theirs.mean, power[:, None]))
    np.testing.assert_allclose(
        ours.quantile([0.1, 0.9]),
        special.inv_boxcox(theirs.quantile([0.1, 0.9]), power[:, None, None]),
    )


def test_the_logarithm_gives_a_lognormal_forecast():
    forecast = aj.forecast(aj.apply(aj.Params(d=1, sigma2=0.04, box_cox=0), [3.0, 5.0]), 9)
    law = stats.lognorm(0.2 * np.sqrt(np.arange(1, 10)), scale=5)
    np.testing.assert_allclose([forecast.mean, forecast.std], [law.mean(), law.std()], rtol=1e-6)
    np.testing.assert_allclose(forecast.interval(0.9), law.interval(0.9))
    np.testing.assert_allclose(forecast.clip(upper=5.5).mean, np.minimum(law.mean(), 5.5))
    np.testing.assert_allclose(forecast.clip(upper=6).quantile(0.9), np.minimum(law.ppf(0.9), 6))


@pytest.mark.parametrize("unit", [1e-4, 1e12])
def test_auto_follows_the_units(unit):
    y = np.log(growth())
    base, scaled = (aj.fit(x, ORDER, box_cox="auto") for x in (y, unit * y))
    assert np.all((base.params.box_cox >= 0) & (base.params.box_cox <= 2))
    assert np.ptp(base.params.box_cox) > 0
    np.testing.assert_allclose(scaled.params.box_cox, base.params.box_cox, atol=1e-5)
    np.testing.assert_allclose(aj.forecast(scaled, 6).mean, unit * aj.forecast(base, 6).mean, 1e-5)


def test_values_too_small_for_their_power():
    y = 1e-14 * growth()
    with pytest.warns(aj.SeriesWarning, match="rescale the data towards 1"):
        assert np.all(aj.fit(y, ORDER, box_cox=2).status == aj.Status.LOW_PRECISION)
    ahead = aj.forecast(aj.fit(y, ORDER, box_cox="auto"), 6).median
    np.testing.assert_allclose(ahead[:, 0], y[:, -1], rtol=0.1)


def test_zeros_and_negative_values():
    counts = np.random.default_rng(0).poisson(1.5, 80).astype(float)
    y = np.stack([counts, counts - 2, counts + 1])
    with pytest.warns(aj.SeriesWarning, match="2 of 3 series.*not positive"):
        assert aj.fit(y, ORDER, box_cox=0).ok.tolist() == [False, False, True]
    for power in (0.5, "auto"):
        fit = aj.fit(y, ORDER, box_cox=power)
        forecast = aj.forecast(fit, 6)
        assert np.isfinite([fit.aicc, forecast.std[:, 0]]).all()
        np.testing.assert_allclose(forecast.mean[:, 0], y.mean(-1), atol=0.6)
        assert (forecast.quantile(0.001)[:, 0] < 0).tolist() == [False, True, False]


def test_simulation_and_gradients():
    key, plain = jax.random.key(0), aj.Params(ar=[0.5])
    logged = aj.Params(ar=[0.5], box_cox=0.0)
    y = aj.simulate(key, logged, 30)
    np.testing.assert_allclose(np.log(y), aj.simulate(key, plain, 30))
    with jax.enable_x64(True):
        by_params, by_y = jax.grad(aj.loglik, (0, 1))(logged, y)
    step = 1e-6 * np.eye(30)
    assert by_params.box_cox.item() == 0
    expected = (aj.loglik(logged, y + step) - aj.loglik(logged, y - step)) / 2e-6
    np.testing.assert_allclose(by_y, expected, rtol=1e-5)
