"""The daily loop: update, refit, concat, save and load."""

import json
import os
import shutil
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arimajax as aj
from arimajax._runtime import eager
from tests import dense
from tests.select.test_search import variety

pytestmark = pytest.mark.filterwarnings("ignore::arimajax.SeriesWarning")
FIXTURE = Path(__file__).parents[1] / "data" / "format_1.npz"
AR = 1, 0, 0


def walks(count=3, length=70, seed=0):
    return 50 + np.random.default_rng(seed).normal(size=(count, length)).cumsum(-1)


def assert_identical(one, other):
    assert jax.tree.structure(one) == jax.tree.structure(other)
    for a, b in zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


@settings(max_examples=10)
@given(
    st.lists(st.sampled_from([0.3, -1.0, np.nan, np.inf]), min_size=1, max_size=4), st.booleans()
)
def test_one_at_a_time_equals_all_at_once_equals_apply(changes, searched):
    y = walks()
    y[0, -len(changes) :] += changes
    y[1, :-2] = 4.0
    known = y[:, : -len(changes)]
    fit = stepped = aj.auto_fit(known) if searched else aj.fit(known, (0, 1, 1))
    for column in y[:, -len(changes) :].T:
        stepped = aj.update(stepped, column)
    assert_identical(stepped, aj.update(fit, y[:, -len(changes) :]))
    assert_identical(stepped, aj.apply(fit, y))


def test_a_drift_and_shared_regressors_carry_on():
    x = np.random.default_rng(1).normal(size=(70, 1))
    y = walks() + 0.5 * np.arange(70) + 2 * x[:, 0]
    fit = aj.fit(y[:, :60], (0, 1, 0), exog=x[:60], constant=True)
    later = aj.update(fit, y[:, 60:], exog=x[60:])
    assert later._exog.shape == (70, 1)
    ahead = aj.forecast(later, 2, exog=x[:2], variance="ml")
    loglik, _, mean, _ = dense.solve(fit[0].params, y[0], x, x[:2], 2)
    np.testing.assert_allclose([later.loglik[0], *ahead.mean[0]], [loglik, *mean])


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (np.ones(5), r"shape \(3, n\), or \(3,\)"),
        (np.ones((1, 3)), r"shape \(3, n\)"),
        ([[1.0], [1.0, 2.0], [3.0]], "Fill the shorter ones with NaN"),
    ],
)
def test_new_values_are_never_spread_over_the_batch(new, message):
    with pytest.raises(ValueError, match=message):
        aj.update(aj.fit(walks(), AR), new)


def test_a_daily_loop_compiles_on_its_first_day_only(tmp_path):
    y, path, misses = walks(5), tmp_path / "fit", []
    aj.save(path, aj.fit(y[:, :60], (0, 1, 1)))
    for day in range(60, 66):
        fit = aj.update(aj.load(path), y[:, day])
        aj.save(path, aj.refit(fit, window=50 + day % 2))
        aj.forecast(fit, day - 59)
        misses.append(eager._compile.cache_info().misses)
    assert len(set(misses)) == 1
    assert os.listdir(tmp_path) == ["fit"]


@pytest.mark.parametrize(
    "options", [{}, {"method": "css"}, {"box_cox": "auto"}, {"box_cox": [0, 1, 0.5]}]
)
def test_refit_equals_fit_with_the_same_settings_even_after_a_failure(options):
    y = walks()
    y[1, :59] = np.nan
    fit = aj.fit(y[:, :60], AR, **options)
    assert not fit.ok[1]
    assert_identical(
        aj.refit(aj.update(fit, y[:, 60:]), window=40), aj.fit(y[:, -40:], AR, **options)
    )


def test_refit_keeps_each_order_and_searches_only_where_asked():
    y = variety()
    old = aj.update(aj.auto_fit(y[:, :45], criterion="bic"), y[:, 45:])
    mask, fresh = np.arange(len(y)) % 2 == 0, aj.auto_fit(y, criterion="bic")
    new = aj.refit(old, search=mask)
    assert np.any(fresh.orders[mask] != old.orders[mask])
    np.testing.assert_equal(new.orders, np.where(mask[:, None], fresh.orders, old.orders))
    np.testing.assert_allclose(new.loglik[mask], fresh.loglik[mask], atol=1e-6)
    assert np.all(new.loglik[~mask] > old.loglik[~mask])
    for one, row in zip(new, y, strict=True):
        assert one.loglik == pytest.approx(dense.solve(one.params, row)[0], abs=1e-6)
    np.testing.assert_equal(aj.candidates(new).count[mask], aj.candidates(fresh).count[mask])
    assert aj.refit(old[3]).loglik == pytest.approx(new.loglik[3], abs=1e-6)
    assert not aj.refit(old, search=True, d=0, max_q=0).orders[:, 1:3].any()


def test_own_orders_get_the_optimum_that_fit_finds():
    y = np.diff(walks(40, 61))
    mixed = aj.select_by_backtest(y, [(1, 0, 1)], n_origins=1).fit
    np.testing.assert_allclose(mixed.loglik, aj.fit(y, (1, 0, 1)).loglik, atol=5e-3)


def test_a_series_that_had_no_model_is_searched_once_it_has_data():
    y = walks()
    y[2, :50] = np.nan
    fit = aj.refit(aj.update(aj.auto_fit(y[:, :50]), y[:, 50:]))
    np.testing.assert_equal(fit.orders[2], aj.auto_fit(y[2]).orders)
    assert aj.refit(fit, window=2).ok.all()


def unlike_fits():
    y = walks(7)
    return [
        aj.fit(y[:2], (0, 1, 1)),
        aj.fit(y[2, 30:], AR, method="css"),
        aj.auto_fit(y[3:, 10:], d=1),
    ]


def test_concat_keeps_every_series_as_it_was():
    parts = unlike_fits()
    whole = aj.concat(parts)
    for function in (
        lambda fit: aj.forecast(fit, 3).interval()[1],
        lambda fit: fit.aicc[..., None],
        lambda fit: aj.standard_errors(fit).sigma2[..., None],
        lambda fit: aj.refit(aj.update(fit, np.full(fit.shape, 50.0))).loglik[..., None],
    ):
        np.testing.assert_allclose(function(whole), np.vstack(list(map(function, parts))), 1e-7)
    assert aj.candidates(whole).count[:3].tolist() == [0, 0, 0]
    assert_identical(aj.concat([parts[0][0], parts[0][1:]]), parts[0])


def test_concat_shares_regressors_only_if_they_are_the_same():
    y, x = walks(), np.random.default_rng(1).normal(size=(70, 1))
    first = aj.fit(y, AR, exog=x)
    for rows, shape in (slice(30, None), (70, 1)), (slice(40), (6, 70, 1)):
        second = aj.fit(y[:, rows], AR, exog=x[rows])
        whole = aj.concat([first, second])
        assert whole._exog.shape == shape
        np.testing.assert_allclose(aj.residuals(whole)[3:, 30:], aj.residuals(second), atol=1e-9)
    with pytest.raises(ValueError, match="number of regressors"):
        aj.concat([first, aj.fit(y, AR)])
    with pytest.raises(ValueError, match="box_cox"):
        aj.concat([aj.fit(y, AR, box_cox=0), aj.fit(y, AR)])


def test_a_saved_fit_comes_back_exactly(tmp_path):
    y, path = walks(4), tmp_path / "fit.npz"
    y[1] = np.nan
    for fit in (
        aj.concat(unlike_fits()),
        aj.auto_fit(y[0]),
        aj.fit(y.reshape(2, 2, -1), AR, exog=np.arange(70), box_cox=0.5),
        aj.fit(y[:0], AR),
        aj.apply(aj.Params(ar=[0.5]), jnp.asarray(y)),
    ):
        aj.save(path, fit)
        assert_identical(aj.load(path), jax.tree.map(np.asarray, fit))


def test_a_file_of_format_1_opens():
    fit = aj.load(FIXTURE)
    assert fit.orders[:, :3].tolist() == [[0, 1, 1], [0, 1, 1], [1, 0, 0], [0, 1, 0]]
    assert fit.ok.tolist() == [True, False, True, True]
    for one in fit[fit.ok]:
        assert one.loglik == pytest.approx(dense.solve(one.params, one._y)[0])
    chex.assert_trees_all_close(aj.refit(fit).loglik[fit.ok], fit.loglik[fit.ok], atol=1e-4)
    assert aj.candidates(fit).count[3] > 1


def test_a_file_of_format_2_opens_with_its_labels_and_scale():
    fit = aj.load(FIXTURE.with_name("format_2.npz"))
    assert fit.params.box_cox_scale.tolist() == [1, 1e-9]
    assert fit.loglik == pytest.approx(aj.loglik(fit.params, fit._y, exog=fit._exog))
    assert all(name in str(aj.summary(fit[1])) for name in ("south", "price"))
    with pytest.raises(ValueError, match="holds everything up to 2023-12-01"):
        aj.forecast(fit, 1, exog=pd.DataFrame({"price": 1}, pd.to_datetime(["2023-12-01"])))


@pytest.mark.parametrize(
    ("name", "medians"),
    [
        ("format_1_own_orders", [16.372169, 68.278136, 20.325]),
        ("format_3", [16.372687, 68.588997, 20.325]),
    ],
)
def test_each_kind_of_model_opens_and_gives_the_forecasts_that_it_gave(name, medians):
    fit = aj.load(FIXTURE.with_name(f"{name}.npz"))
    assert (fit._state is not None) == fit.evaluations.any() == (name == "format_3")
    np.testing.assert_allclose(aj.forecast(fit, 1).median[:, 0], medians, atol=1e-6)
    np.testing.assert_allclose(aj.refit(fit).loglik, fit.loglik, atol=1e-4)
    later = aj.update(fit, [16.0, 70.0, 20.0])
    np.testing.assert_allclose(later.loglik, aj.loglik(fit.params, later._y), rtol=1e-10)
    assert aj.refit(later).params.box_cox[2] == 0


def test_box_cox_of_format_1_keeps_its_meaning():
    fit = aj.load(FIXTURE.with_name("format_1_box_cox.npz"))
    expected = fit._y[:, -1] ** fit.params.ar[:, 0]  # With no constant, the logarithm reverts to 0.
    np.testing.assert_allclose(aj.forecast(fit, 1).median[:, 0], expected)


def test_save_replaces_no_file_of_another_kind(tmp_path):
    fit = aj.fit(walks(), AR)
    (tmp_path / "sales.csv").write_text("date,sales\n")
    np.savez(tmp_path / "arrays.npz", x=1)
    shutil.copy(FIXTURE.with_name("table_format_1.npz"), tmp_path)
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(ValueError, match="would be lost"):
            aj.save(path, fit)
        assert path.read_bytes() == before


def test_bad_files_are_refused_by_name(tmp_path):
    path, whole = tmp_path / "bad.npz", FIXTURE.read_bytes()
    for contents, message in [
        *((whole[:size], "cut short or damaged") for size in (0, 1, 900, len(whole) - 5)),
        (whole[:3000] + bytes(200) + whole[3200:], "cut short or damaged"),
        (b"id,y\n1,2\n", "not a file that arimajax.save wrote"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            aj.load(path)
    with np.load(FIXTURE) as archive:
        arrays = dict(archive)
    newer = json.dumps(json.loads(arrays["arimajax"].item()) | {"format": 99})
    for changed, message in [
        ({"x": np.ones(3)}, "not one that arimajax.save wrote"),
        (arrays | {"arimajax": newer}, "format 99, from a newer arimajax"),
        (arrays | {"status": np.full(4, 99)}, "do not belong together"),
        (arrays | {"y": np.array([{}])}, "allow_pickle=False"),
    ]:
        np.savez(path, **changed)
        with pytest.raises(ValueError, match=message):
            aj.load(path)


def test_an_interrupted_save_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupted(file, **_):
        file.write(b"PK")
        raise KeyboardInterrupt

    path, fit = tmp_path / "fit.npz", aj.load(FIXTURE)
    aj.save(path, fit)
    with pytest.raises(FileNotFoundError, match="nowhere/fit"):
        aj.save(tmp_path / "nowhere" / "fit", fit)
    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        aj.save(path, fit[0])
    assert list(tmp_path.iterdir()) == [path]
    assert_identical(aj.load(path), fit)
