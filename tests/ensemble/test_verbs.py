"""Every verb takes an ensemble."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arimajax as aj
from tests.ensemble.series import noise, sales, variety

DATA = Path(__file__).parents[1] / "data"


def bounds(ensemble):
    return np.array(aj.forecast(ensemble, 6).interval(0.9))


@pytest.fixture(scope="module")
def ensemble():
    return aj.ensemble_fit(variety(), 12)


def test_updating_equals_filtering_all_the_data_again():
    y = variety(67)
    first = aj.ensemble_fit(y[:, :60], 12)
    stepped = aj.update(aj.update(first, y[:, 60]), y[:, 61:])
    assert_allclose(bounds(stepped), bounds(aj.apply(first, y)))
    assert_array_equal(stepped.weights, first.weights)
    assert_array_equal(stepped.nobs, [67, 67, 67, 30])
    assert_allclose(bounds(aj.refit(stepped)), bounds(aj.ensemble_fit(y, 12)))
    assert_allclose(bounds(aj.refit(stepped, window=40)), bounds(aj.ensemble_fit(y[:, -40:], 12)))
    assert bounds(aj.update(first, -np.ones(4)))[0, 2].min() < 0 == bounds(first)[0, 2].min()


def test_it_is_indexed_and_joined_like_a_fit(ensemble):
    assert (ensemble.shape, ensemble.weights.shape, len(list(ensemble))) == ((4,), (4, 5), 4)
    assert_allclose(bounds(ensemble[1]), bounds(ensemble)[:, 1])
    assert_allclose(
        bounds(aj.ensemble_fit(variety().reshape(2, 2, 60), 12)[1]), bounds(ensemble[2:])
    )
    yearly = aj.ensemble_fit(noise(20).cumsum(), non_negative=True)
    both = aj.concat([ensemble[:2], yearly])
    assert_allclose(bounds(both), np.concatenate([bounds(ensemble[:2]), bounds(yearly[None])], 1))
    assert_allclose(bounds(aj.refit(both)), bounds(both))
    assert_array_equal(both.members["seasonal_arma"].ok, [True, True, False])
    assert_array_equal(both.weights[:, 3] > 0, [False, False, True])
    with pytest.raises(ValueError, match="agree in their kind"):
        aj.concat([yearly, yearly.members["trend"]])


def test_a_season_can_be_detected():
    y = np.stack([sales(96), noise(96).cumsum()])
    expected = [bounds(aj.ensemble_fit(x, season)) for x, season in zip(y, (12, 1), strict=True)]
    assert_allclose(bounds(aj.ensemble_fit(y, "auto")), np.stack(expected, 1))


def test_fitted_values_are_one_step_forecasts():
    y = 50 + noise(40).cumsum()
    whole = aj.ensemble_fit(y)
    fitted, residuals = aj.fitted(whole), aj.residuals(whole)
    assert_allclose(fitted[30], aj.forecast(aj.apply(whole, y[:30]), 1).mean[0])
    assert_allclose(fitted + residuals, y)
    assert_allclose(
        aj.fitted(whole, dynamic=30)[30:], aj.forecast(aj.apply(whole, y[:30]), 10).mean
    )
    assert 0.8 < aj.residuals(whole, standardised=True).std() < 1.1


@pytest.mark.slow
def test_gaps_are_filled_with_their_season():
    y = sales()
    holed = np.where(np.isin(np.arange(60), [23, 40]), np.nan, y)
    assert_allclose(aj.impute(aj.ensemble_fit(holed, 12)), y, rtol=0.04)


def test_a_file_holds_it_whole(ensemble, tmp_path):
    aj.save(tmp_path / "model.npz", ensemble)
    for path in (tmp_path / "model.npz", DATA / "format_4.npz"):
        opened = aj.load(path)
        assert_allclose(opened.weights, ensemble.weights, atol=1e-4)
        assert_allclose(
            bounds(aj.update(opened, np.ones(4))),
            bounds(aj.update(ensemble, np.ones(4))),
            1e-4,
            1e-4,
        )


@pytest.mark.parametrize("options", [{}, {"pooled": True}])
def test_a_backtest_sees_only_the_past(options):
    y = variety()[:2]
    test = aj.backtest(y, model="ensemble", season_length=12, horizon=6, n_origins=2, **options)
    for place, origin in enumerate(test.origins):
        expected = bounds(aj.ensemble_fit(y[:, :origin], 12, **options))
        assert_allclose(np.array(test.interval(0.9))[:, :, place], expected)
    assert test.params.weights.shape == (2, 2, 6)


def test_a_backtest_updates_between_refits_and_calibrates(ensemble):
    y = variety()
    test = aj.backtest(y, model="ensemble", season_length=12, n_origins=9, refit_every=None)
    first = aj.ensemble_fit(y[:, :51], 12)
    assert_allclose(test.forecast[:, 8], aj.forecast(aj.update(first, y[:, 51:59]), 1).mean)
    scores = test.metrics(by="series")
    assert scores.mase[0] < scores.seasonal_naive.mase[0]
    lower, upper = aj.calibrate(aj.forecast(ensemble, 1), test, pooled=True).interval(0.8)
    assert lower[2] == 0 < upper[2] < 3


def test_the_summary_and_the_plots_show_it(ensemble):
    text, rows = (
        str(aj.summary(ensemble[0])),
        zip(ensemble.members, ensemble.weights[0], strict=True),
    )
    assert all(f"{name} {weight:.4f} ARIMA" in " ".join(text.split()) for name, weight in rows)
    assert "seasonal factors" in text
    assert "mean weight" in str(aj.summary(ensemble))
    one, forecast = ensemble[0], aj.forecast(ensemble, 6)
    figures = (
        aj.plot.forecast(one, forecast[0]),
        aj.plot.fitted(one),
        aj.plot.grid(ensemble, forecast),
    )
    assert all("Ensemble" in x.axes[0].get_title("left") for x in figures)
    assert len(aj.plot.residuals(one).axes) == 4
    assert "roots of" in aj.plot.roots(one).axes[0].get_title("left")
    plt.close("all")


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("Pass one of them", aj.standard_errors),
        ("Pass one of them", aj.roots),
        ("keeps its settings", lambda x: aj.refit(x, search=True, max_p=2)),
        ("at most 20,000 steps", lambda x: aj.forecast(x, 20_001, cumulative=True)),
        ("non_negative` must be one of", lambda _: aj.ensemble_fit([1.0], non_negative="yes")),
        ("no setting `box_cox`", lambda _: aj.backtest(sales(), model="ensemble", box_cox=0)),
        ("a model already", lambda _: aj.backtest(sales(), (0, 1, 0), model="ensemble")),
    ],
)
def test_a_mistake_is_named(ensemble, message, call):
    with pytest.raises((TypeError, ValueError), match=message):
        call(ensemble)
