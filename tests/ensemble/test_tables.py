"""The ensemble is the default of tables and of the command."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import arimajax as aj
from arimajax import frames
from arimajax._ensemble import preparation
from tests.cli.conftest import run  # noqa: F401
from tests.ensemble.series import variety
from tests.tables import WALK, months

DATA = Path(__file__).parents[1] / "data"


def shop(y=None):
    y = variety() if y is None else y
    wide = pd.DataFrame(y.T, months("2019-01", y.shape[1]).rename("ds"), list("abcd")[: len(y)])
    return (
        wide.melt(ignore_index=False, var_name="unique_id", value_name="y").dropna().reset_index()
    )


def test_a_table_gets_the_ensemble():
    table, expected = frames.forecast(shop(), 6), aj.ensemble_forecast(variety(), 6, 12)
    assert set(table.model) == {"Ensemble"}
    assert_allclose(table.forecast, expected.mean.ravel())
    assert_allclose(table.upper_95, expected.interval()[1].ravel())
    totals = frames.forecast(shop(), 6, cumulative=True)
    assert_allclose(totals.forecast, expected.mean.cumsum(-1).ravel())
    lazy = frames.forecast(dd.from_pandas(shop(), 2), 6).compute(scheduler="synchronous")
    assert_allclose(lazy.sort_values(["unique_id", "ds"]).forecast, table.forecast)


def test_a_forecast_that_follows_its_fit_finds_the_effects_once(monkeypatch):
    expected, calls = aj.forecast(aj.ensemble_fit(variety(), 12), 6), []
    find = preparation.decomposition_of
    monkeypatch.setattr(
        preparation, "decomposition_of", lambda *x, **more: calls.append(x) or find(*x, **more)
    )
    table, arrays = frames.forecast(shop(), 6), aj.ensemble_forecast(variety(), 6, 12)
    assert len(calls) == 2
    assert_allclose(arrays.interval(), expected.interval())
    assert_allclose(table.lower_95, expected.interval()[0].ravel())
    plain = aj.forecast(aj.ensemble_fit(variety(), 12), 6, variance="ml").interval()[1]
    assert_allclose(frames.forecast(shop(), 6, variance="ml").upper_95, plain.ravel())


def test_a_setting_of_the_search_selects_it():
    def kind(**settings):
        return frames._setup.Setup.read(None, None, settings).model.kind

    assert {kind(model="search"), kind(criterion="bic"), kind(box_cox=0)} == {"search"}
    assert {kind(), kind(pooled=True), kind(box_cox=None), kind(window=9)} == {"ensemble"}
    with pytest.raises(TypeError, match="no setting `max_p`"):
        kind(model="ensemble", max_p=2)
    with pytest.raises(ValueError, match="`pooled` is for the ensemble"):
        kind(model="search", pooled=True)


def test_a_search_that_was_saved_by_the_first_release_stays_one():
    fit = frames.load(DATA / "table_format_1_search.npz")
    new = pd.DataFrame({"unique_id": "b", "ds": range(40), "y": variety()[2, :40]})
    table = frames.forecast(frames.update(fit, new), 1)
    assert_allclose(table.iloc[0, 2:5].astype(float), [97.58, 96.01365982, 99.14634018])
    assert table.model.str.startswith("ARIMA").all()


@pytest.mark.parametrize("order", [None, WALK])
def test_only_a_series_that_was_never_negative_is_held_at_zero(order):
    df = shop(variety()[1:3])
    fit = frames.fit(df, order)

    def least(table):
        return np.sign(table.groupby("unique_id").lower_95.min()).tolist()

    assert (
        least(frames.forecast(fit, 6))
        == least(frames.backtest(df, 6, order, n_origins=2))
        == [-1, 0]
    )
    assert least(frames.forecast(fit, 6, non_negative=False)) == [-1, -1]
    assert least(frames.forecast(frames.fit(df, order, non_negative=True), 6)) == [0, 0]


def test_the_reports_show_the_members_and_their_weights():
    fit = frames.fit(shop(), season_length=1)
    ensemble, models, rows = fit.to_fit(), frames.models(fit), frames.coefficients(fit)
    assert_allclose(models[[f"{name}_weight" for name in ensemble.members]], ensemble.weights)
    drift = rows.query("member == 'random_walk' and term == 'mean'")
    steps = np.diff(variety())
    assert_allclose(drift.weight, models.random_walk_weight)
    assert_allclose(drift.estimate, np.nanmean(steps, -1), atol=1e-9)
    assert_allclose(drift.std_error, np.nanstd(steps, -1) / np.sqrt(ensemble.nobs - 1))
    assert rows.unique_id.is_monotonic_increasing
    assert "damped_trend" in str(frames.summary(fit, "b"))
    assert (
        frames.diagnostics(fit, lags=12).ljung_box_p[0] < 0.01
    )  # It was told that there is no season.
    assert_allclose(frames.fitted(fit).fitted[:60], aj.fitted(fit["a"]))


def test_a_saved_table_is_updated(tmp_path):
    df = shop(variety(64))
    old, new = df[df.ds < "2024"], df[df.ds >= "2024"]
    frames.save(tmp_path / "shop.npz", frames.fit(old))
    expected = aj.update(aj.ensemble_fit(variety(64)[:, :60], 12), variety(64)[:, 60:])
    for path in (tmp_path / "shop.npz", DATA / "table_format_3.npz"):
        found = frames.forecast(frames.update(frames.load(path), new), 6)
        assert_allclose(found.forecast, aj.forecast(expected, 6).mean.ravel(), rtol=1e-4)
    whole = frames.forecast(df, 6)
    assert_frame_equal(frames.forecast(frames.update(frames.fit(old), new, search=True), 6), whole)
    # Three values were too few to estimate anything from, so the series are fitted again.
    assert_frame_equal(frames.forecast(frames.update(frames.fit(df[:3]), df[3:]), 6), whole)


def test_the_command_finds_a_season_in_two_years_and_keeps_counts_positive(run):  # noqa: F811
    year = run("forecast -H 12", DATA / "faults" / "two_years.csv").table().forecast.astype(float)
    assert 90 < year[0] < 105
    assert 230 < year[11] < 270
    counts = DATA / "faults" / "positive_counts.csv"
    held, free = (run(f"forecast -H 6 {x}", counts).table() for x in ("", "--no-non-negative"))
    assert held.forecast.astype(float).min() > held.lower_95.astype(float).min() == 0
    assert free.lower_95.astype(float).min() < 0
