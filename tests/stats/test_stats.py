"""The identification tools, against R and statsmodels."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa import stattools
from statsmodels.tsa.adfvalues import mackinnonp
from statsmodels.tsa.seasonal import STL

from arimajax import stats

CASES = json.loads((Path(__file__).parents[1] / "data" / "r_tests.json").read_text())["cases"]
SERIES = [np.array(case["y"], float) for case in CASES]
PERIODS = sorted({case["period"] for case in CASES})
quiet = pytest.mark.filterwarnings("ignore")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def holed(y, share=0.1):
    return np.where(np.random.default_rng(1).random(y.shape) < share, np.nan, y)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


def test_correlations_equal_r():
    for name in ("acf", "pacf"):
        assert_close(getattr(stats, name)(SERIES, 10), [[1, *case[name]] for case in CASES])
    for name in ("statistic", "p_value"):
        expected = [case["ljung_box"][name] for case in CASES]
        assert_close(getattr(stats.ljung_box(SERIES), name), expected)


@pytest.mark.parametrize("name", ["adf", "kpss", "pp"])
def test_unit_root_statistics_equal_r(name):
    result = getattr(stats, name)(SERIES)
    assert result.lags.tolist() == [case[name]["lag"] for case in CASES]
    assert_close(result.statistic, [case[name]["statistic"] for case in CASES])


def test_ndiffs_equals_r():
    assert stats.ndiffs(SERIES).tolist() == [case["ndiffs"] for case in CASES]


@pytest.mark.parametrize("period", PERIODS)
def test_seasonal_measures_and_lambda_equal_r(period):
    cases = [case for case in CASES if case["period"] == period]
    y = [np.array(case["y"], float) for case in cases]
    assert stats.nsdiffs(y, period).tolist() == [case["nsdiffs"] or 0 for case in cases]
    strength = [case["seasonal_strength"] or 0 for case in cases]
    assert_close(stats.seasonal_strength(y, period), strength)
    positive = [min(case["y"]) > 0 for case in cases]
    expected = np.array([case["guerrero_lambda"] for case in cases])[positive]
    np.testing.assert_allclose(
        stats.box_cox_lambda(y, period, lower=-1)[positive], expected, atol=2e-4
    )


@quiet
@pytest.mark.parametrize(("trend", "lags"), [("n", 3), ("c", "aic"), ("ct", "bic")])
def test_adf_equals_statsmodels(trend, lags):
    options = {"autolag": lags} if isinstance(lags, str) else {"autolag": None, "maxlag": lags}
    expected = [tuple(stattools.adfuller(y, regression=trend, **options))[:3] for y in SERIES]
    assert_close(np.transpose(stats.adf(SERIES, trend=trend, lags=lags)), expected)


@quiet
@pytest.mark.parametrize("trend", ["c", "ct"])
def test_kpss_equals_statsmodels(trend):
    expected = [tuple(stattools.kpss(y, trend, nlags=6))[:3] for y in SERIES]
    assert_close(np.transpose(stats.kpss(SERIES, trend=trend, lags=6)), expected)


def test_pp_tau_is_dickey_fuller_without_lags_and_near_it_with_them():
    y = noise(5, 150).cumsum(-1)
    plain = [stattools.adfuller(x, 0, "c", None, result_object=False)[0] for x in y]
    assert_close(stats.pp(y, trend="c", lags=0, statistic="tau").statistic, plain)
    result = stats.pp(y, trend="c", statistic="tau")
    np.testing.assert_allclose(result.statistic, plain, atol=0.4)
    assert_close(result.p_value, [mackinnonp(value, "c") for value in result.statistic])


@pytest.mark.parametrize("trend", ["n", "c", "ct"])
def test_pp_p_values_are_uniform_under_the_null(trend):
    p_values = stats.pp(noise(4000, 600).cumsum(-1), trend=trend, lags=0).p_value
    levels = np.array([0.01, 0.05, 0.25, 0.5, 0.9])
    np.testing.assert_allclose((p_values[:, None] < levels).mean(0), levels, atol=0.02)


@quiet
def test_bands_and_ljung_box_equal_statsmodels():
    y = SERIES[0]
    values, bounds = tuple(stattools.acf(y, nlags=10, alpha=0.1))[:2]
    assert_close(stats.acf_band(y, 10, 0.9), bounds[:, 1] - values)
    values, bounds = tuple(stattools.pacf(y, 10, "ldb", alpha=0.1))[:2]
    assert_close(stats.pacf_band(y, 10, 0.9), bounds[:, 1] - values)
    assert_close(stats.ljung_box(y, fitted=2)[:2], acorr_ljungbox(y, [10], model_df=2).iloc[0])


@pytest.mark.parametrize("robust", [False, True])
def test_stl_equals_statsmodels(robust):
    y = np.sin(np.arange(101) * 2 * np.pi / 7) + noise(101).cumsum() + 9 * (np.arange(101) == 40)
    jumps = {"seasonal_jump": 2, "trend_jump": 2, "low_pass_jump": 1}
    # statsmodels wants a low-pass window above the period, which an odd period does not get in R.
    model = STL(y, 6, seasonal=11, trend=15, low_pass=7, seasonal_deg=0, robust=robust, **jumps)
    theirs = model.fit(1, 15) if robust else model.fit(2, 0)
    ours = stats.stl(np.append([np.nan] * 3, y), 6, trend_window=15, robust=robust)
    assert_close(np.array(ours)[:, 3:], [theirs.trend, theirs.seasonal, theirs.resid])
    assert np.isnan(np.array(ours)[:, :3]).all()


def test_the_tools_work_through_gaps():
    t = np.arange(600)
    season = 3 * np.sin(2 * np.pi * t / 12)
    y = holed(t + season + 0.3 * noise(600), 0.2)
    inside = slice(12, -12)
    np.testing.assert_allclose(stats.stl(y, 12).seasonal[inside], season[inside], atol=0.6)
    assert (stats.nsdiffs(y, 12), stats.season_length(y)) == (1, 12)

    both = np.stack([noise(600), noise(600).cumsum()])
    for gappy in (holed(both), np.where(t % 2, both, np.nan)):
        assert stats.ndiffs(gappy).tolist() == [0, 1]
        for test in (stats.adf, stats.pp):
            assert (test(gappy).p_value < 0.01).tolist() == [True, False]
    assert np.isnan(stats.acf(gappy, 10)[0]).tolist() == [lag % 2 == 1 for lag in range(11)]

    shocks = noise(2000, 601)
    moving = stats.acf(holed(shocks[:, 1:] + shocks[:, :-1], 0.3), 10)
    np.testing.assert_allclose(moving.mean(0)[:3], [1, 0.5, 0], atol=0.01)
    rejected = stats.ljung_box(holed(shocks, 0.3)).p_value < 0.05
    assert rejected.mean() == pytest.approx(0.05, abs=0.015)


TOOLS = [
    lambda y: stats.acf(y, 10),
    lambda y: stats.adf(y).statistic,
    lambda y: stats.kpss(y).statistic,
    lambda y: stats.pp(y).statistic,
    lambda y: stats.seasonal_strength(y, 12),
    stats.ndiffs,
    stats.season_length,
]


@given(st.integers(0, 2**32), st.integers(0, 100), st.integers(-200, 200), st.floats(-1e4, 1e4))
def test_padding_units_and_level_change_nothing(seed, padding, exponent, level):
    y = holed(noise(500, seed=seed).cumsum(), seed % 2 / 10)
    moved = np.append([np.nan] * padding, 10.0**exponent * (y + level))
    for tool in TOOLS:
        assert_close(tool(moved), tool(y))


def test_bad_series_give_nan_and_leave_the_others_alone():
    good = noise(500)
    batch = [good, np.full(50, 3.5), [], [1.0], np.append(good, np.inf)]
    for tool in TOOLS:
        result = tool(batch)
        np.testing.assert_equal(result[0], tool(good))
        assert np.isnan(result[1:]).all() or np.all(result[1:] == result[1])


@pytest.mark.parametrize("test", ["adf", "pp", "std"])
def test_ndiffs_by_other_tests(test):
    e = noise(150)
    y = [e, e.cumsum(), e.cumsum().cumsum(), np.ones(150), 5 + 2 * np.arange(150.0)]
    assert stats.ndiffs(y, test=test).tolist() == [0, 1, 2, 0, 1]


def test_season_length():
    t, e = np.arange(600), noise(600)
    seasonal = [e + 2 * noise(s, seed=s)[t % s] + t / 9 for s in (2, 4, 7, 24, 52, 168)]
    assert stats.season_length(seasonal).tolist() == [2, 4, 7, 24, 52, 168]
    for plain in (noise(300, 600), noise(300, 600).cumsum(-1)):
        assert np.mean(stats.season_length(plain) > 1) <= 0.05


def test_lambda_recovers_the_power_and_respects_zeros_and_signs():
    level = np.repeat(np.linspace(5, 100, 50), 12)
    y = [level + 0.02 * level**power * noise(600) for power in (0, 0.5, 1)]
    np.testing.assert_allclose(stats.box_cox_lambda(y, 12), [1, 0.5, 0], atol=0.1)
    odd = [np.append(0, y[2]), np.append(-1, y[2]), np.full(600, 7.0), y[2][:24]]
    np.testing.assert_allclose(stats.box_cox_lambda(odd, 12), [0.25, 1, 1, 1])


@pytest.mark.parametrize(
    ("name", "lag", "expected"),
    [
        ("difference", (1, 4), lambda y: np.diff(y)[4:] - np.diff(y)[:-4]),
        ("percent_change", 2, lambda y: y[2:] / y[:-2] - 1),
        ("log_returns", 1, lambda y: np.diff(np.log(y))),
    ],
)
def test_changes_and_their_inverses(name, lag, expected):
    forward, undo = getattr(stats, name), getattr(stats, f"undo_{name}")
    y = np.exp(noise(2, 40))
    y[1, [0, 1, 17]] = np.nan
    changes, lost = forward(y, lag), np.sum(lag)
    assert_close(changes[0], [*[np.nan] * lost, *expected(y[0])])
    assert_close(undo(changes, y, lag), y)
    assert_close(undo(changes[0], y[0, :lost], lag), y[0])
    assert_close(undo(changes[:, 30:], y[:, :30], lag, future=True), y[:, 30:])


def test_fourier_terms_have_full_rank_and_carry_on():
    terms = stats.fourier(400, (24, 168), (12, 8))
    assert terms.shape[1] == np.linalg.matrix_rank(terms) == 23 + 14
    assert_close(stats.fourier(10, (24, 168), (12, 8), start=390), terms[390:])
    angle = 2 * np.pi * np.arange(9) / 365.25
    assert_close(stats.fourier(9, 365.25, 1).T, [np.sin(angle), np.cos(angle)])


def test_statistics_run_under_jit():
    y = noise(3, 50).astype(np.float32)
    assert_close(jax.jit(lambda y: stats.acf(y, 10))(y), stats.acf(y, 10))
