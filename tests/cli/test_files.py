"""Files as people save them give the result of a clean one, or a message with the cause."""

import csv
import datetime
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arimajax.frames._numbers import TEXT, read_numbers
from tests.tables import table

FORECAST = "forecast --horizon 1 --order 0,1,0"
DAYS = pd.date_range("2024-01-05", periods=12)
CLEAN = table(**{"007": DAYS, "Café": DAYS, "NA": DAYS}).set_axis(["shop", "date", "sales"], axis=1)
CLEAN["sales"] = (12 * CLEAN.sales).round(2)


def text(df=CLEAN, dates="%Y-%m-%d", numbers=None, **settings):
    df = df.assign(sales=df.sales.map(numbers)) if numbers else df
    return df.to_csv(index=False, date_format=dates, **{"lineterminator": "\n"} | settings)


def grouped(thousands, decimal):
    return lambda x: f"{x:,.2f}".translate({ord(","): thousands, ord("."): decimal})


def with_row(number, row):
    lines = text().splitlines()
    return "\n".join([*lines[: number - 1], row, *lines[number - 1 :]])


def forecast(run, content, *more, name="sales.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return run(FORECAST, *more, name)


def assert_clean(outcome):
    """A random walk's forecast is its last value, and its variance the mean squared step."""
    result, values = outcome.table(), CLEAN.sales.values.reshape(3, -1)
    assert [name.lower() for name in result][:3] == ["shop", "date", "forecast"]
    assert result.iloc[:, :2].values.tolist() == [[x, "2024-01-17"] for x in ("007", "Café", "NA")]
    upper = values[:, -1] + 1.959963984540054 * np.sqrt(np.mean(np.diff(values) ** 2, axis=1))
    np.testing.assert_allclose(result.forecast.astype(float), values[:, -1], rtol=1e-12)
    np.testing.assert_allclose(result.upper_95.astype(float), upper, rtol=1e-12)


SAME = {
    "clean": text(),
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "tabs": text(sep="\t"),
    "byte-order mark": "\ufeff" + text(),
    "CRLF": text(lineterminator="\r\n"),
    "CR": text(lineterminator="\r"),
    "quotes": text(quoting=csv.QUOTE_ALL),
    "spaces": text(quoting=csv.QUOTE_ALL).replace(",", ", ").replace('Café"', 'Café "'),
    "title": "Sales, by shop (2024)\n\n" + text(),
    "title and semicolons": "Sales, by shop, 2024\n\n" + text(sep=";", decimal=","),
    "details": "Report,Sales,\nDate,2024-02-01,\n,,\n" + text(),
    "separator line": "sep=;\n" + text(sep=";"),
    "two header rows": "Key,Key,Measure\n" + text(),
    "units": with_row(2, ",,EUR"),
    "no units": with_row(2, ",,-"),
    "empty rows": with_row(5, "\n,,\n  ") + "\n\n,,\n",
    "total and source": text() + "Total,,43000.5\nSource: till 2024\n",
    "header case and spaces": text().replace("shop,date,sales", " SHOP , Date,Sales "),
    "column order": text(CLEAN.iloc[::-1, ::-1]),
    "more columns": text(
        CLEAN.assign(name=CLEAN.shop + " Ltd", note="", year=2024, day=CLEAN.date.dt.day_name())
    ),
    "row numbers": CLEAN.to_csv(),
    "separate accents": text().replace("é", "e\u0301", 3),
    "thousands commas": text(numbers=grouped(",", ".")),
    "thousands points": text(numbers=grouped(".", ","), sep=";"),
    "thousands spaces": text(numbers=grouped("\u202f", ","), sep=";"),
    "thousands apostrophes": text(numbers=grouped("'", ".")),
    "quoted decimal commas": text(numbers=grouped("", ",")),
    "currency": text(numbers="${:,.2f}".format),
    "exponents": text(numbers="{:.6E}".format),
    "serial dates": text(CLEAN.assign(date=(CLEAN.date - pd.Timestamp("1899-12-30")).dt.days)),
    "date parts": text(
        CLEAN.drop(columns="date").assign(Day=CLEAN.date.dt.day, Month="Jan", Year=2024)
    ),
    "dates in the header": CLEAN.pivot(index="shop", columns="date", values="sales")
    .rename(columns=lambda x: f"{x:%d.%m.%Y}")
    .to_csv(),
    **{
        form: text(dates=form)
        for form in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y"),
            *("%d %B %Y", "%A, %b %d, %Y", "%Y-%m-%dT00:00:00", "%m/%d/%Y 12:00:00 AM"),
        )
    },
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_result(run, form):
    assert_clean(forecast(run, SAME[form]))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (text().encode("cp1252"), "--encoding cp1252"),
        (text(sep="\t").encode("utf-16"), "--encoding utf-16"),
        (text(sep="~"), "--separator ~"),
        (text(dates="%d%m%Y"), "--date-format %d%m%Y"),
        (text(CLEAN.assign(cost=1.5)), "--value SALES"),
        ("one,two,three,four\n" + text(), "--header-row 2"),
    ],
    ids=lambda x: x if len(x) < 30 else "",
)
def test_the_option_that_a_message_names(run, content, options):
    if "--header-row" not in options:
        refused = forecast(run, content)
        assert refused.code == 1
        assert options.split()[0] in refused.err
    assert_clean(forecast(run, content, *options.split()))


def test_other_kinds_of_file(run):
    assert_clean(forecast(run, gzip.compress(text().encode()), name="sales.csv.gz"))
    for df in (CLEAN, CLEAN.assign(date=CLEAN.date.dt.date).set_index("shop"), CLEAN.astype(str)):
        assert_clean(forecast(run, df.to_parquet(), name="sales.PARQUET"))
    with pd.ExcelWriter("sales.xlsx") as book:
        pd.DataFrame({"Notes": ["From the till"]}).to_excel(book, sheet_name="About")
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"].write(0, 0, "Sales in 2024")
    assert_clean(run(FORECAST, "sales.xlsx"))
    CLEAN.set_index(["shop", "date"]).to_excel("merged.xlsx")
    assert_clean(run(FORECAST, "merged.xlsx"))
    with pd.ExcelWriter("two.xlsx") as book:
        pd.DataFrame({"date": DAYS, "rate": 1.001 + np.arange(12)}).to_excel(
            book, sheet_name="Rates", index=False
        )
        CLEAN.to_excel(book, sheet_name="Data", index=False)
    assert "--sheet with one of 'Rates', 'Data'" in run(FORECAST, "two.xlsx").err
    assert float(
        run(FORECAST, "--sheet", "rates", "two.xlsx").table().forecast[0]
    ) == pytest.approx(12.001)
    for name in ("cut.xlsx", "cut.parquet", "cut.csv.gz"):
        assert "not a whole" in forecast(run, Path("two.xlsx").read_bytes()[:300], name=name).err


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "NaN", "null", "-", "#N/A", "#DIV/0!"])
def test_markers_of_a_missing_value(run, marker):
    Path("sales.csv").write_text(f"date,sales\n2024-01,1\n2024-02,{marker}\n2024-03,4\n2024-04,2\n")
    outcome = run("summary sales.csv --order 0,1,0 --table fitted")
    assert list(outcome.table().actual) == ["1.0", "", "4.0", "2.0"]
    assert not marker or f"1 cell(s) such as {marker!r}" in outcome.err


@pytest.mark.parametrize(
    ("dates", "following"),
    [
        ("Jan-49 Feb-49 Mar-49", "1949-04-01"),
        ("11/2023 12/2023 1/2024", "2024-02-01"),
        ("2023M11 2023M12 2024M01", "2024-02-01"),
        ("2023-Q3 2023-Q4 2024-Q1", "2024-04-01"),
        ("2020-W52 2020-W53 2021-W01", "2021-01-11"),
        ("2021 2022 2023", "2024"),
        ("2024-03-08T00:00-05:00 2024-03-09T00:00-05:00 2024-03-11T00:00-04:00", "2024-03-12"),
        (
            "2024-03-31T00:00+01:00 2024-03-31T01:00+01:00 2024-03-31T03:00+02:00",
            "2024-03-31 02:00:00+00:00",
        ),
    ],
)
def test_other_spellings_of_time(run, dates, following):
    rows = "".join(
        f"{date},{value}\n" for date, value in zip(dates.split(), (1, 4, 2), strict=True)
    )
    assert list(forecast(run, "when,sales\n" + rows).table().when) == [following]


def test_day_or_month_first_is_never_guessed(run):
    content = "date,sales\n01/01/2024,1\n01/02/2024,4\n01/03/2024,2\n"
    refused = forecast(run, content)
    assert (refused.code, refused.out) == (1, "")
    assert "Row 3 has '01/02/2024'" in refused.err
    assert "1 February 2024 or 2 January 2024. Pass --day-first, --month-first" in refused.err
    assert list(forecast(run, content, "--day-first").table().date) == ["2024-04-01"]
    assert list(forecast(run, content, "--month-first").table().date) == ["2024-01-04"]


def test_a_mark_that_may_be_decimal_or_not(run):
    content = "date;sales\n2024-01;1.250\n2024-02;980\n2024-03;1.100\n"
    assert "Row 2 has '1.250'" in forecast(run, content).err
    for more, expected in ((["--decimal", ","], 1100), (["--decimal", "."], 1.1)):
        assert float(forecast(run, content, *more).table().forecast[0]) == pytest.approx(expected)
    assert "--decimal" in forecast(run, content.replace(";", ",")).err
    rates = content.replace(";", ",").replace("980", "1.980")
    assert float(forecast(run, rates).table().forecast[0]) == pytest.approx(1.1)


@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    marks=st.sampled_from([",.", ".,", " ,", " .", "'.", "\xa0,"]),
)
def test_any_amount_is_read_back(cents, marks):
    cells = pd.Series([grouped(*marks)(x / 100) for x in cents], dtype=TEXT)
    assert list(read_numbers(cells, 1, None, None, {})) == [x / 100 for x in cents]


def test_local_hours_across_a_clock_change(run):
    hours = pd.date_range("2024-10-26 20:00", periods=10, freq="h", tz="Europe/Paris")
    df = pd.DataFrame(
        {"Date": hours.date, "Time": hours.strftime("%H:%M"), "load": np.arange(10) ** 2}
    )
    assert "more than one row for the series at 2024-10-27 02:00" in forecast(run, text(df)).err
    Path("load.csv").write_text(text(df[::-1]))
    result = run("summary load.csv --order 0,1,0 --table fitted --time-zone Europe/Paris").table()
    assert (list(result.Date), list(result.actual.astype(float))) == (
        list(map(str, hours)),
        list(df.load),
    )


def test_ids_that_are_numbers_or_several(run):
    df = CLEAN.assign(shop=CLEAN.shop.map({"007": 3, "Café": 1, "NA": 2})).rename(
        columns={"shop": "n"}
    )
    assert list(forecast(run, text(df)).table().n) == ["1", "2", "3"]
    both = pd.concat([CLEAN.assign(product="tea"), CLEAN.assign(product="jam")])
    assert list(forecast(run, text(both)).table())[:3] == ["shop", "product", "date"]
    assert list(forecast(run, text(CLEAN[:12])).table().shop) == ["007"]


def test_years_as_rows_and_weeks_as_a_column(run):
    head = "Year," + ",".join(pd.date_range("2020", periods=12, freq="MS").month_name())
    content = f"{head},Total\n2023,{'1,2,' * 6}18\n2024,3,4{',' * 11}7\n"
    assert forecast(run, content).table().values[0, :2].tolist() == ["2024-03-01", "4.0"]
    weeks = "year,week,sales\n2020,52,1\n2020,53,4\n2021,1,2\n"
    assert list(forecast(run, weeks).table().date) == ["2021-01-11"]


def test_yes_and_no_as_a_regressor(run):
    df = CLEAN.assign(promo=CLEAN.index % 3 == 0, sales=CLEAN.sales.mask(CLEAN.date == DAYS[-1]))
    expected = forecast(run, text(df.astype({"promo": int})), "--exog", "promo").table()
    assert forecast(run, text(df), "--exog", "promo").table().equals(expected)


def test_a_wide_file(run):
    content = CLEAN.pivot(index="date", columns="shop", values="sales").to_csv()
    assert "'007', 'Café', 'NA', or --wide" in forecast(run, content).err
    outcome = forecast(run, content, "--wide")
    assert_clean(outcome._replace(out=outcome.out.replace("unique_id", "shop")))
    assert list(forecast(run, content, "--value", "NA,007").table().unique_id) == ["NA", "007"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "The file is empty"),
        ("shop,date,sales\n", "no rows under the header"),
        ("2020,5\n2021,7\n2022,6\n2023,9\n", "first row has the date '2020'"),
        (text(header=False), "first row has the date '2024-01-05'"),
        (with_row(9, "007,2024-01-20,about 12"), "Row 9 has 'about 12' in the column 'sales'"),
        (with_row(2, "007,2024-01-20,lots"), "Row 2 has 'lots' in the column 'sales'"),
        (with_row(9, "007,2024-02-30,12"), "Row 9 has '2024-02-30' in the column 'date'"),
        (with_row(9, "007,,12"), "Row 9 has nothing in the column 'date'"),
        (text() + "007,,12", "Row 38 has nothing in the column 'date'"),
        (with_row(9, ",2024-01-20,12"), "Row 9 has nothing in the column 'shop'"),
        (with_row(9, "007,2024-01-20,1,234"), "Row 9 has more cells than the header"),
        (with_row(9, '007,2024-01-20,"12,5"'), "Row 9 has '12,5'"),
        (with_row(9, '"007,2024-01-20,12').replace("NA", 'NA"', 1), "quote in row 9 is not closed"),
        (with_row(9, "007,2024-01-05,12"), "more than one row for series '007' at 2024-01-05"),
        (text(CLEAN.assign(paid=CLEAN.date + datetime.timedelta(9))), "Pass --time to say"),
        (text(CLEAN.drop(columns="sales")), "Pass --value. The columns are 'shop', 'date'"),
    ],
    ids=lambda x: x[:40] if "\n" not in x else "",
)
def test_no_row_is_dropped_or_misread(run, content, message):
    outcome = forecast(run, content)
    assert (outcome.code, outcome.out) == (1, "")
    assert message in outcome.err
