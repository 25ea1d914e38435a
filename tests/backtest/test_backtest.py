"""Walk-forward tests, against separate fits on each window."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arimajax as aj
from arimajax._backtest import walk, windows

pytestmark = pytest.mark.filterwarnings("ignore::arimajax.SeriesWarning")
AR = 1, 0, 0


def walks(count=3, length=70, seed=0):
    return 50 + np.random.default_rng(seed).normal(size=(count, length)).cumsum(-1)


def by_hand(test, y, fit, window=None, exog=None, future=None):
    """A loop over the origins, compared with the backtest as it goes."""
    horizon = test.forecast.shape[-1]
    for index, (origin, refit) in enumerate(zip(test.origins, test.refitted, strict=True)):
        known = slice(max(0, origin - (window or origin)), origin)
        x = {} if exog is None else {"exog": exog[..., known, :]}
        if refit:
            model = fit(y[..., known], **x)
        now = aj.apply(model, y[..., known], **x)
        ahead = aj.forecast(now, horizon, exog=None if exog is None else future(origin))
        np.testing.assert_equal(test.status[..., index], now.status)
        np.testing.assert_equal(test.orders[..., index, :], now.orders)
        np.testing.assert_equal(test.actual[..., index, :], y[..., origin : origin + horizon])
        np.testing.assert_allclose(test.params.sigma2[..., index], now.params.sigma2, 1e-8)
        np.testing.assert_allclose(test.forecast[..., index, :], ahead.mean, 1e-8, 1e-8)
        np.testing.assert_allclose(
            test.interval(0.9)[0][..., index, :], ahead.interval(0.9)[0], 1e-8, 1e-8
        )


def troubled():
    y = walks(8)
    y[1, :55] = np.nan  # It starts among the origins.
    y[2, [20, 52, 53, 66]] = np.nan
    y[3, 58] = np.inf
    y[4, :56] = 3.0  # An exact fit, until it moves.
    y[5, 60] = 1e300
    y[6, 57:] = np.nan
    return y


@pytest.mark.parametrize("window", [None, 30])
@pytest.mark.parametrize("refit_every", [1, 2, 5, None])
def test_each_origin_equals_a_separate_fit(window, refit_every):
    y, plan = troubled(), {"horizon": 3, "n_origins": 12, "step": 2}
    test = aj.backtest(y, (0, 1, 1), window=window, refit_every=refit_every, **plan)
    assert test.origins.tolist() == list(range(45, 68, 2))
    by_hand(test, y, lambda y: aj.fit(y, (0, 1, 1)), window)


@pytest.mark.slow
def test_a_season_that_is_first_seen_late_is_unknown_until_then():
    y = walks(2)
    y[0, 1:58:4] = np.nan
    model = (0, 0, 0), (0, 1, 0, 4)
    test = aj.backtest(y, *model, horizon=6, n_origins=15, refit_every=None)
    by_hand(test, y, lambda y: aj.fit(y, *model))
    assert test.ok.all()
    assert test.metrics(by="series").failed[0] > 0


@pytest.mark.parametrize("refit_every", [1, None])
@pytest.mark.parametrize("kind", ["known", "held"])
def test_regressors_are_known_or_held(kind, refit_every):
    x = np.random.default_rng(1).normal(size=(3, 70, 1))
    y = walks() + 2 * x[..., 0]
    test = aj.backtest(y, AR, horizon=2, exog=x, future_exog=kind, refit_every=refit_every)
    rows = {"known": np.arange(2), "held": np.array([-1, -1])}[kind]
    by_hand(test, y, lambda y, exog: aj.fit(y, AR, exog=exog), None, x, lambda at: x[:, at + rows])


def test_each_regressor_has_its_own_kind_and_a_missing_one_is_held_from_before():
    x = np.arange(12.0).reshape(1, 6, 2)
    x[0, 3, 1] = np.nan
    schedule = windows.Schedule.read(6, 2, 1, 1, None, 1)
    future = windows.future_regressors(x, windows.read_future_exog(["known", "held"], 2), schedule)
    assert future.tolist() == [[[[8, 5], [10, 5]]]]


def test_the_search_and_lambda_are_chosen_anew_at_each_refit():
    y = np.exp(walks(4) / 10)
    test = aj.backtest(
        y, horizon=2, n_origins=6, step=7, refit_every=2, box_cox="auto", max_p=1, max_q=1
    )
    by_hand(test, y, lambda y: aj.auto_fit(y, box_cox="auto", max_p=1, max_q=1))
    assert len(np.unique(test.params.box_cox[:, ::2])) > 4


@settings(max_examples=12)
@given(
    cut=st.integers(45, 68),
    later=st.sampled_from([np.nan, np.inf, -1e6, 0.0]),
    refit_every=st.sampled_from([1, 4]),
    options=st.sampled_from([{"order": AR, "warm_start": True}, {"order": AR, "box_cox": "auto"}]),
)
def test_changing_the_future_changes_no_forecast(cut, later, refit_every, options):
    y, x = walks(), np.random.default_rng(1).normal(size=(70, 1))
    plan = {"horizon": 2, "n_origins": 24, "refit_every": refit_every, "future_exog": "held"}
    before = aj.backtest(y, exog=x, **plan, **options)
    y[:, cut:], x[cut:] = later, 7
    after = aj.backtest(y, exog=x, **plan, **options)
    early = before.origins <= cut
    for one, other in zip(before.interval(), after.interval(), strict=True):
        np.testing.assert_allclose(one[:, early], other[:, early], 1e-9)


def test_warm_starts_reach_the_same_optimum():
    y = walks()
    cold, warm = (aj.backtest(y, AR, warm_start=flag) for flag in (False, True))
    np.testing.assert_allclose(warm.forecast, cold.forecast, atol=1e-3)


def test_blocks_batch_shapes_and_array_kinds_change_nothing(monkeypatch, capsys):
    y = walks(6).astype(np.float32)
    whole = aj.backtest(y, AR, horizon=2)
    monkeypatch.setitem(walk.BLOCK, "cpu", 7 * 160)
    test = aj.backtest(jnp.asarray(y).reshape(2, 3, -1), AR, horizon=2, progress=True)
    assert "60/60" in capsys.readouterr().err
    assert isinstance(test.metrics().rmse, jax.Array)
    assert test.params.ar.shape == (2, 3, 10, 1)
    np.testing.assert_allclose(test[1, 2].forecast, whole[5].forecast, 1e-6)
    assert aj.backtest(y[:0], AR, refit_every=None).metrics().mae.shape == (0, 1)


def test_metrics_follow_their_definitions():
    y = walks(2)
    y[0, 64] = np.nan
    test = aj.backtest(y, AR, horizon=5, n_origins=8, window=40, season_length=4)
    found, actual = test.metrics(0.8, [0.3]), test.actual
    error, (lower, upper), gap = (
        test.forecast - actual,
        test.interval(0.8),
        actual - test.distribution.quantile(0.3),
    )
    scale = [
        [np.nanmean(np.abs(s[o - 36 : o] - s[o - 40 : o - 4])) for o in test.origins] for s in y
    ]
    score = upper - lower + 10 * (np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0))
    terms = {
        "mae": np.abs(error),
        "bias": error,
        "mase": np.abs(error) / np.array(scale)[..., None],
        "smape": 200 * np.abs(error) / (np.abs(actual) + np.abs(test.forecast)),
        "coverage": ((lower <= actual) & (actual <= upper)) + 0 * actual,
        "pinball": np.where(gap > 0, 0.3 * gap, -0.7 * gap),
        "msis": score / np.array(scale)[..., None],
    }
    for name, values in terms.items():
        np.testing.assert_allclose(getattr(found, name), np.nanmean(values, 1), err_msg=name)
    np.testing.assert_allclose(test.metrics(by="all").rmse, np.nanmean(error**2) ** 0.5)
    np.testing.assert_allclose(test.metrics(by="horizon").mae, np.nanmean(np.abs(error), (0, 1)))
    assert found.count.tolist() == [[7] * 5, [8] * 5]

    np.testing.assert_equal(test.baseline().forecast[0, -1], y[0, 63])
    np.testing.assert_equal(
        test.baseline(seasonal=True).forecast[0, -1], y[0, [61, 62, 63, 60, 61]]
    )
    walk = aj.backtest(y[1], (0, 1, 0), horizon=5, n_origins=8, window=40, season_length=4)
    np.testing.assert_allclose(found.naive.msis[1], walk.metrics(0.8).msis)


def test_failed_fits_are_counted_and_named():
    y = walks(2)
    y[1, :62] = np.nan
    with pytest.warns(aj.SeriesWarning, match=r"too short: 2 of 20 origins \(index \(1, 3\)"):
        test = aj.backtest(y, AR)
    assert "5 of 20 failed" in repr(test)
    found = test.metrics(by="series")
    assert (found.count.tolist(), found.failed.tolist()) == ([10, 5], [0, 3])
    assert found.naive.count.tolist() == [10, 5]
    assert "3 more failed" in repr(found)


def with_errors(test, errors):
    return dataclasses.replace(test, distribution=aj.Forecast(test.actual + errors, test.actual))


def test_diebold_mariano_equals_that_of_r():
    """From `forecast::dm.test(a, b, h = 1:3, power = 1:2)`."""
    t, test = np.arange(1, 41)[:, None], aj.backtest(walks()[0], AR, horizon=3, n_origins=40)
    a = with_errors(test, 1.5 * np.sin(t) + np.cos(t**2))
    b = with_errors(test, 1.3 * np.cos(0.7 * t) + np.sin(t**2))
    expected = {
        "absolute": [
            [1.2280920838, 1.7655448399, 2.3196247468],
            [0.2267727193, 0.0853010056, 0.0256874301],
        ],
        "squared": [
            [1.348832598, 2.169772005, 3.3136088557],
            [0.1851710764, 0.0361787809, 0.0019954373],
        ],
    }
    for loss, figures in expected.items():
        np.testing.assert_allclose(aj.diebold_mariano(a, b, loss=loss)[:2], figures, atol=1e-9)
    less, both = aj.diebold_mariano(b, a, alternative="less"), aj.diebold_mariano(a, b)
    np.testing.assert_allclose(np.minimum(less.p_value, 1 - less.p_value), both.p_value / 2)
    assert np.isnan(aj.diebold_mariano(a, a).p_value).all()
    with pytest.raises(ValueError, match="same series"):
        aj.diebold_mariano(a, aj.backtest(walks()[1], AR, horizon=3, n_origins=40))


def test_selection_scores_are_those_of_each_backtest():
    y = np.concatenate([walks(3), np.diff(walks(3, 71))])
    orders = [(0, 1, 1), AR, (1, 0, 1), (0, 1, 0)]
    fit, scores = aj.select_by_backtest(y, orders, metric="mae", horizon=2)
    each = [aj.backtest(y, order, horizon=2).metrics(by="series").mae for order in orders]
    np.testing.assert_allclose(scores.score.T, each, 2e-3)
    np.testing.assert_equal(scores.best, scores.score.argmin(-1))
    for one, row, best in zip(fit, y, scores.best, strict=True):
        assert one.orders[:3].tolist() == list(orders[best])
        assert one.loglik == pytest.approx(aj.fit(row, orders[best]).loglik, abs=1e-3)


def test_an_order_cannot_win_by_failing_at_the_hard_origins():
    y = np.array([0, 50, -40, 60, 1, 1.1, 0.9, 1, 1.1, 0.9])
    fit, scores = aj.select_by_backtest(y, [(1, 0, 1), (0, 1, 0)], n_origins=8)
    skipping = aj.backtest(y, (1, 0, 1), n_origins=8).metrics().rmse
    assert skipping < scores.score[1] < scores.score[0] == np.inf
    assert scores.failed.tolist() == [2, 0]
    assert fit.params.d == 1


@pytest.mark.parametrize("pooled", [False, True])
def test_calibrated_intervals_cover_where_the_model_is_wrong(pooled):
    shocks = np.random.default_rng(0).normal(size=(3000, 153))
    y = (shocks[:, 1:] + 0.9 * shocks[:, :-1]).cumsum(-1)
    ahead = aj.forecast(aj.fit(y[:, :-2], (0, 1, 0)), 2)
    test = aj.backtest(y[:, :-2], (0, 1, 0), horizon=2, n_origins=39, step=2)
    calibrated = aj.calibrate(ahead, test, pooled=pooled)

    def coverage(forecast):
        lower, upper = forecast.interval(0.8)
        return np.mean((lower < y[:, -2:]) & (y[:, -2:] < upper), axis=0)

    assert coverage(ahead)[1] < 0.74
    np.testing.assert_allclose(coverage(calibrated), 0.8, atol=0.04)
    ranked = np.sort(np.abs(test.forecast - test.actual)[..., 1] / test.distribution.std[..., 1])
    score = np.sort(ranked, axis=None)[93_600] if pooled else ranked[7, 31]
    expected = ahead.mean[7, 1] + score * ahead.std[7, 1]
    assert calibrated[7].interval(0.8)[1][1] == pytest.approx(expected)
    quantiles = jax.jit(lambda x: x.quantile(np.linspace(0.001, 0.999, 9)))(calibrated[:9])
    assert np.all(np.diff(quantiles, axis=1) > 0)
    np.testing.assert_allclose(quantiles[:, 4], ahead.mean[:9], 1e-6)


@pytest.mark.parametrize("place", [-1, -3, -20])
def test_one_shock_leaves_calibrated_bounds_smooth_and_in_scale(place):
    y = 100 + 5 * np.random.default_rng(0).normal(size=120)
    y[place] = 1000
    ahead = aj.forecast(aj.fit(y, (0, 0, 0)), 12)
    test = aj.backtest(y, (0, 0, 0), horizon=12, n_origins=24)
    width = aj.calibrate(ahead, test).interval(0.95)[1] - ahead.mean
    assert np.all(np.abs(np.diff(np.log(width))) < np.log(1.5) + 1e-9)
    assert width.max() < 2000


def test_a_price_that_stood_still_keeps_a_width():
    y = np.repeat([8.0, 9, 10, 11, 12], [5, 5, 5, 5, 60])
    ahead = aj.forecast(aj.fit(y, (0, 1, 0)), 3)
    lower, upper = aj.calibrate(
        ahead, aj.backtest(y, (0, 1, 0), horizon=3, n_origins=24)
    ).interval()
    np.testing.assert_allclose(upper - lower, np.subtract(*ahead.interval()[::-1]) / 4)


def test_calibration_keeps_box_cox_and_bounds_and_says_where_it_has_nothing():
    y = np.exp(walks(2) - 50)
    y[1, :-3] = np.nan
    test = aj.backtest(y, (0, 1, 0), box_cox=0, horizon=2)
    with pytest.warns(aj.SeriesWarning, match=r"index 1\)"):
        found = aj.calibrate(aj.forecast(aj.fit(y, (0, 1, 0), box_cox=0), 2), test)
    logs = aj.forecast(aj.fit(np.log(y), (0, 1, 0)), 2)
    on_logs = aj.calibrate(logs, aj.backtest(np.log(y), (0, 1, 0), horizon=2))
    np.testing.assert_allclose(np.log(found.interval()), on_logs.interval())
    np.testing.assert_allclose(on_logs[1].interval(), logs[1].interval())
    assert on_logs.clip(upper=-99).quantile(0.9).max() == -99
    with pytest.raises(ValueError, match="horizon=3"):
        aj.calibrate(aj.forecast(aj.fit(y, (0, 1, 0)), 3), test)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_origins": 70}, ValueError, "need more than 70 columns"),
        ({"exog": np.ones(70)}, ValueError, 'future_exog="known"'),
        ({"exog": np.ones(70), "future_exog": np.ones(3)}, ValueError, "'known', 'held'"),
        ({"refit_every": 0}, ValueError, "None for never"),
        ({"max_p": 2}, TypeError, "Unknown option 'max_p'"),
        ({"order": None, "warm_start": True}, ValueError, "needs an order"),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        aj.backtest(walks(), **{"order": AR} | options)


def test_a_backtest_cannot_be_traced():
    with pytest.raises(TypeError, match="cannot run under jit"):
        jax.jit(lambda y: aj.backtest(y, AR).forecast)(walks())
