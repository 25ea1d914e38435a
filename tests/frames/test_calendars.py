"""Frequencies, skipped periods and future dates, against the date ranges of pandas."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arimajax as aj
from tests.tables import KINDS, WALK, as_pandas, months, shuffled, table

CALENDARS = {
    "YS": ("yearly", 1),
    "YE-JUN": ("yearly", 1),
    "QS-FEB": ("quarterly", 4),
    "QE": ("quarterly", 4),
    "6MS": ("every 6 months", 2),
    "MS": ("monthly", 12),
    "ME": ("monthly", 12),
    "BMS": ("monthly", 12),
    "BME": ("monthly", 12),
    "4W-SAT": ("every 28 days", 13),
    "W-WED": ("weekly", 52),
    "3D": ("every 3 days", 1),
    "D": ("daily", 7),
    "B": ("daily, without Sat and Sun", 5),
    "6h": ("every 6 hours", 4),
    "h": ("hourly", 24),
    "bh": ("hourly, without Sat and Sun, from 09:00 to 17:00", 8),
    "15min": ("every 15 minutes", 96),
    "min": ("every minute", 60),
}


def fit(df, **settings):
    return aj.frames.fit(df, WALK, **settings)


def future(fitted, horizon, **settings):
    return list(as_pandas(aj.frames.forecast(fitted, horizon, **settings)).ds)


def values(fitted):
    return fitted.to_fit()._y


def dates(*days):
    return list(pd.to_datetime(list(days)))


@pytest.mark.parametrize("freq", CALENDARS)
@settings(max_examples=4)
@given(
    start=st.dates(datetime.date(1930, 1, 1), datetime.date(2030, 1, 1)),
    skipped=st.sets(st.integers(1, 58), max_size=6),
    kind=st.sampled_from(list(KINDS)),
)
def test_any_regular_dates_go_on_as_pandas_says(freq, start, skipped, kind):
    whole = pd.date_range(start, periods=75, freq=freq, unit="us")
    df = table(a=whole[:60], b=whole[20:50])
    fitted = fit(KINDS[kind](shuffled(df.drop(list(skipped)))))
    assert (fitted.frequency, fitted.season_length) == CALENDARS[freq]
    assert future(fitted, 15) == [*whole[60:], *whole[50:65]]
    np.testing.assert_equal(values(fitted)[0], df.y[:60].mask(df.index[:60].isin(skipped)).values)


@pytest.mark.parametrize("freq", ["YS", "QE", "ME", "W-WED", "3D", "B", "h", "15min"])
def test_a_named_frequency_needs_no_evidence(freq):
    whole = pd.date_range("2021-03-01", periods=8, freq=freq)
    assert future(fit(table(a=whole[[0, 2, 4]]), freq=freq), 3) == list(whole[5:])


def test_what_was_inferred_and_filled_is_said(caplog):
    fit(table(a=pd.date_range("2024-01-07", periods=20, freq="W").delete(4)))
    assert "weekly, season length 52" in caplog.text
    assert "Filled 1 skipped period(s) with missing values" in caplog.text
    caplog.clear()
    assert fit(table(a=months("2024-01", 9)), freq="M", season_length=3).season_length == 3
    assert not caplog.text


def test_each_series_keeps_its_own_day():
    ends, mondays = (
        pd.date_range("2023-01", periods=9, freq="ME"),
        pd.date_range("2024-01-01", periods=9, freq="7D"),
    )
    thirtieths = dates("2022-12-30", "2023-01-30", "2023-02-28")
    assert future(fit(table(a=ends, b=months("2023-01", 9), c=thirtieths)), 1) == dates(
        "2023-10-31", "2023-10-01", "2023-03-30"
    )
    fridays = mondays + pd.Timedelta(days=4, hours=17)
    assert future(fit(table(a=mondays, b=fridays)), 1) == [
        pd.Timestamp("2024-03-04"),
        pd.Timestamp("2024-03-08 17:00"),
    ]


def test_a_date_that_a_holiday_moved_stays_in_its_period(caplog):
    fridays = [*pd.date_range("2024-01-05", periods=12, freq="7D"), pd.Timestamp("2024-03-28")]
    weekly = fit(table(a=fridays))
    assert (values(weekly).shape, future(weekly, 1)) == ((1, 13), dates("2024-04-05"))
    assert "1 row(s) off their usual day" in caplog.text
    readings = months("2023-01", 9) + pd.to_timedelta([14, 12, 15, 14, 17, 13, 14, 11, 16], "D")
    assert future(fit(table(a=readings)), 1) == dates("2023-10-15")


def test_holidays_are_gaps_unless_rows_are_steps():
    days = pd.bdate_range("2024-06-17", "2024-07-12").drop(dates("2024-06-19", "2024-07-04"))
    df = table(a=days)
    assert np.flatnonzero(np.isnan(values(fit(df)))).tolist() == [2, 13]
    steps = fit(df, rows_as_steps=True)
    np.testing.assert_equal(values(steps)[0], df.y.values)
    assert (steps.season_length, future(steps, 2)) == (1, dates("2024-07-15", "2024-07-16"))
    open_days = pd.DataFrame({"ds": dates("2024-07-16", "2024-07-17", "2024-07-18")})
    assert future(steps, 2, future=open_days) == dates("2024-07-16", "2024-07-17")
    test = aj.frames.backtest(df, 1, WALK, n_origins=7, rows_as_steps=True)
    assert (list(test.origin), list(test.ds)) == (list(days[-8:-1]), list(days[-7:]))


def test_rows_as_steps_honour_a_common_end():
    days = pd.bdate_range("2024-06-03", periods=12)
    fitted = fit(table(a=days, b=days[:8]), rows_as_steps=True, end="last")
    assert future(fitted, 1) == dates("2024-06-19", "2024-06-19")
    assert np.isnan(values(fitted)[1]).tolist() == [False] * 8 + [True] * 4


def test_rows_without_clear_times_are_steps_only_within_their_own_series():
    df = table(a=["x", "y", "x"], b=["x", "y", "z", "x"])
    assert future(fit(df, rows_as_steps=True), 1) == [4, 5]
    with pytest.raises(ValueError, match="add it to `id_col`"):
        fit(table(a=MONTHS, b=MONTHS).rename(columns={"unique_id": "shop"}), rows_as_steps=True)


def test_a_shop_that_is_closed_on_sundays():
    days = pd.bdate_range("2024-01-01", periods=40, freq="C", weekmask="1111110")
    fitted = fit(table(a=days[:33]))
    assert (fitted.season_length, future(fitted, 7)) == (6, list(days[33:]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("freq", ["h", "D"])
@pytest.mark.parametrize("change", ["2024-03-31", "2024-10-27"])
def test_a_clock_change_is_neither_a_gap_nor_a_repeat(change, freq, kind):
    before = pd.date_range(end=change, periods=30, freq=freq, tz="Europe/Paris", unit="us")
    whole = pd.date_range(before[0], periods=60, freq=freq, unit="us")
    for known in (29, 50):
        fitted = fit(KINDS[kind](table(a=whole[:known])))
        assert values(fitted).shape == (1, known)
        assert future(fitted, 8) == list(whole[known : known + 8])
        assert str(future(fitted, 1)[0].tz) == "Europe/Paris"


def test_periods_of_the_local_clock_and_days_of_utc():
    local = pd.date_range("2024-03-25", periods=40, freq="6h").tz_localize("Europe/Paris")
    utc = pd.date_range("2024-03-15 22:30", periods=40, tz="UTC").tz_convert("Europe/Paris")
    for whole in (local, utc):
        fitted = fit(table(a=whole[:35]))
        assert (values(fitted).shape, future(fitted, 5)) == ((1, 35), list(whole[35:]))


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ([1, 2, 4], 5),
        ([1990.0, 1995.0, 2000.0], 2005),
        ([202311, 202312, 202401], pd.Timestamp("2024-02-01")),
        ([20240227, 20240228, 20240229], pd.Timestamp("2024-03-01")),
        (["2023-11", "2023-12", "2024-01"], pd.Timestamp("2024-02-01")),
        ([datetime.date(2024, 1, day) for day in (1, 2, 3)], datetime.date(2024, 1, 4)),
        (pd.period_range("2023Q2", periods=3, freq="Q-MAR"), pd.Period("2024Q1", "Q-MAR")),
    ],
)
def test_kinds_of_time(times, following):
    assert future(fit(table(a=times)), 1) == [following]


def test_zeros_fill_only_what_was_skipped(caplog):
    df = pd.DataFrame(
        {"unique_id": list("aaaabb"), "ds": [1, 2, 3, 6, 3, 4], "y": [5, np.nan, 7, 8, 1, 2]}
    )
    fitted = fit(df, fill="zero", end="last")
    np.testing.assert_equal(values(fitted), [[5, np.nan, 7, 0, 0, 8], [np.nan, np.nan, 1, 2, 0, 0]])
    assert "Filled 4 skipped period(s) in 2 series" in caplog.text
    assert list(aj.frames.models(fitted).skipped) == [2, 2]


def test_a_dormant_item_is_forecast_from_the_common_end(caplog):
    df = table(a=months("2023-01", 12), b=months("2023-01", 7))
    assert future(fit(df), 1) == dates("2024-01-01", "2023-08-01")
    assert "1 series end earlier" in caplog.text
    assert future(fit(df, end="last"), 1) == dates("2024-01-01", "2024-01-01")
    assert "Filled 5 skipped" in caplog.text
    assert future(fit(df, end=datetime.date(2023, 9, 30)), 1) == dates("2023-10-01", "2023-10-01")
    assert "Left out 3 value(s)" in caplog.text
    weekend = fit(table(a=pd.bdate_range("2024-01-01", periods=12)), end="2024-01-21")
    assert future(weekend, 1) == dates("2024-01-22")


def test_a_few_sales_on_weekdays_close_no_weekend():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 3, 4, 9, 15, 16, 22, 30], "D")
    assert fit(table(a=days)).frequency == "daily"


def test_a_series_of_another_frequency_is_not_misread():
    df = table(
        a=pd.date_range("2020-01-01", periods=100),
        b=pd.date_range("2020-01-01", periods=9, freq="7D"),
    )
    with pytest.raises(ValueError, match="daily, but series 'b' has a row only every 7 periods"):
        fit(df)
    assert fit(df, fill="zero").frequency == "daily"


MONTHS = list(months("2020-01", 24))


@pytest.mark.parametrize(
    ("times", "settings", "message"),
    [
        ([*MONTHS, MONTHS[3]], {}, r"more than one row for series 'a' at 2020-04-01"),
        ([*MONTHS, pd.Timestamp("2020-04-17")], {}, "'a' at 2020-04-01 and at 2020-04-17 fall in"),
        ([*MONTHS, pd.Timestamp("2201-01-01")], {}, "'a' at 2201-01-01 lies far from all others"),
        ([pd.Timestamp("1921-01-01"), *MONTHS], {}, "'a' at 1921-01-01 lies far from all others"),
        (MONTHS, {"freq": "s"}, "skips 60,479,977 periods"),
        (MONTHS, {"freq": "B"}, "'a' at 2020-02-01 is not on the calendar"),
        (MONTHS, {"freq": "fortnight"}, "must be Y, Q, M"),
        (MONTHS, {"end": "31/12/2021"}, "such as 2024-12-31"),
        (MONTHS[:1], {}, "frequency is unknown"),
        (pd.date_range("2024-01-01", periods=9, freq="SMS"), {}, "no regular frequency"),
        (["01/02/2024", "01/03/2024"], {}, "holds '01/02/2024'"),
        ([202351, 202352, 202401], {}, "neither a count nor"),
        ([1.0, 1.5], {}, "whole numbers; got 1.5"),
        ([*MONTHS, pd.NaT], {}, "'ds' is empty in 1 row"),
    ],
)
def test_refusals_name_the_cause(times, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(table(a=times), **settings)
