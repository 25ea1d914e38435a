"""A table in any supported form comes back equal or is refused, and damage gets a clear error."""

import gzip
import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, event, given, settings
from hypothesis import strategies as st

import arimajax as aj
from arimajax import frames

pytestmark = pytest.mark.filterwarnings("ignore::arimajax.SeriesWarning")

DAYS = "%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%Y%m%d", "%d %B %Y", "%b %d, %Y"
SPELLINGS = {
    "YS": DAYS,
    "QS": (*DAYS, "%Y-Q%q", "Q%q %Y"),
    "MS": (*DAYS, "%Y-%m", "%Y%m", "%b %Y", "%b-%y", "%YM%m", "%m/%Y"),
    "W-MON": (*DAYS, "%G-W%V"),
    "D": DAYS,
    "h": ("%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"),
}
MARKS = ("", "."), ("", ","), (",", "."), (".", ","), ("\xa0", ","), ("'", ".")


@st.composite
def files(draw):
    """The text of a file, the options that settle any doubt, and the table that it holds."""
    freq, size = draw(st.sampled_from(list(SPELLINGS))), draw(st.integers(4, 30))
    start = pd.Timestamp(1980, 1, 1) + pd.Timedelta(draw(st.integers(0, 7000)), "D")
    dates = pd.date_range(start, periods=size, freq=freq)
    ids = draw(
        st.lists(st.sampled_from(["007", "a b", "Café", "x;y", "NA"]), min_size=1, unique=True)
    )
    rng, places = np.random.default_rng(draw(st.integers(0, 99))), draw(st.integers(0, 4))
    values = rng.normal(1, 1, (len(ids), size)) * 10.0 ** draw(st.integers(1, 7))
    values[:, 1:-1][rng.random((len(ids), size - 2)) < draw(st.sampled_from([0, 0.2]))] = np.nan
    truth = pd.DataFrame(values.round(places), sorted(ids), dates)

    spelling, (group, mark) = draw(st.sampled_from(SPELLINGS[freq])), draw(st.sampled_from(MARKS))
    unit, absent = (
        draw(st.sampled_from(["{}", "${}", "{} €"])),
        draw(st.sampled_from(["", "NA", ".."])),
    )
    marks = {ord(","): group, ord("."): mark}
    cells = truth.map(
        lambda x: unit.format(f"{x:,.{places}f}".translate(marks)) if x == x else absent
    )
    cells.columns = [x.strftime(spelling.replace("%q", str(x.quarter))) for x in dates]
    cells = cells.rename_axis(index="shop", columns="date")
    layout = draw(st.sampled_from(["long", "newest first", "wide", "across"]))
    table = {"wide": cells.T, "across": cells}.get(layout, cells.stack().rename("sales"))
    table = table[::-1] if layout == "newest first" else table
    separator, end = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(["\n", "\r\n"]))
    # With commas between its cells, a file of 1,234 or 1.234 is byte for byte an English one.
    english = cells.stack().str.fullmatch(r"\D*(\d{1,3}([.,]\d{3})?\D*)?").all()
    assume(not (english and separator == mark == ","))
    text = table.to_csv(sep=separator, lineterminator=end)
    text = draw(st.sampled_from(["", "\ufeff", "Sales by shop\n\n"])) + text
    text += draw(st.sampled_from(["", "\n\n", "\nSource: the till\n"]))
    return (
        text,
        {"wide": layout == "wide"},
        {"decimal": mark, "date_format": spelling, "separator": separator},
        truth,
    )


def values_in(path, **options):
    found = frames.fitted(frames.fit(frames.read(path, **options), (0, 0, 0)))
    return found.pivot(index=found.columns[0], columns="date", values="actual")


@settings(max_examples=150)
@given(files())
def test_a_table_comes_back_equal_or_the_options_that_are_asked_for_make_it(tmp_path, case):
    text, options, answers, truth = case
    (path := tmp_path / "table.csv").write_bytes(text.encode())
    try:
        found = values_in(path, **options)
    except ValueError as error:
        event("asked")
        asked = [name for name in answers if f"`{name}`" in str(error)]
        found = values_in(path, **options, **answers) if asked else pytest.fail(str(error))
    assert (list(found.index), list(found.columns)) == (list(truth.index), list(truth.columns))
    np.testing.assert_allclose(found, truth, rtol=1e-12)


def damaged(data, draw):
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 6))):
        place, size = draw(st.integers(0, len(data))), draw(st.sampled_from([0, 1, 1, 5, 60]))
        marks = [bytes([x]) for x in b'",;\n\r\0-:/.%e9 ']
        data[place : place + size] = draw(st.binary(max_size=2) | st.sampled_from(marks))
    return bytes(data)


def assert_result_or_clear_error(path, **options):
    try:
        assert len(frames.forecast(frames.read(path), 1, (0, 0, 0), **options))
    except ValueError as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if not last.filename.startswith(aj.__path__[0]) or not last.line.startswith("raise"):
            raise


@settings(max_examples=150)
@given(files(), st.data(), st.booleans())
def test_damaged_text_gives_a_result_or_a_clear_error(tmp_path, case, data, steps):
    (path := tmp_path / "table.csv").write_bytes(damaged(case[0].encode(), data.draw))
    assert_result_or_clear_error(path, rows_as_steps=steps)


@settings(max_examples=40)
@given(st.data())
@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "csv.gz"])
def test_a_damaged_binary_file_gives_a_result_or_a_clear_error(tmp_path, suffix, data):
    table = pd.DataFrame({"date": pd.date_range("2024", periods=9), "sales": np.arange(9.0) ** 2})
    whole = {
        "parquet": table.to_parquet(),
        "xlsx": (Path(__file__).parents[1] / "data" / "faults" / "error_cells.xlsx").read_bytes(),
        "csv.gz": gzip.compress(table.to_csv().encode(), mtime=0),
    }[suffix]
    (path := tmp_path / f"table.{suffix}").write_bytes(damaged(whole, data.draw))
    assert_result_or_clear_error(path)


@pytest.mark.parametrize(
    "text",
    [
        "year,sales\n2001,2043\n2002,2410\n2003,2500\n",
        "shop,month,sales\na,202401,2043\na,202402,2410\na,202403,2500\n",
        "shop,date,sales\na,2024-01-01,2043\na,2024-02-01,2410\na,2024-03-01,2500\n",
        "Sales\nshop,2001,2002,2003\na,2043,2410,2500\n",
        "shop,2001,2002,2003,2004\na,2043,2410,2500,-8.6960\n",
        ",Year,Year,Year\nshop,2001,2002,2003\na,2043,2410,2500\nb,20,21,22\n",
    ],
)
def test_a_first_value_that_looks_like_a_year_is_data(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text)
    found = frames.fitted(frames.fit(frames.read(path), (0, 0, 0)))
    assert list(found.actual[:3]) == [2043, 2410, 2500]


def test_a_comma_after_spaces_between_thousands_is_decimal(tmp_path):
    (path := tmp_path / "table.csv").write_text('year,y\n2001,"1 125,730"\n2002,"867,895"\n')
    assert list(frames.read(path).numbers(["y"])[0]) == [1125.73, 867.895]


def test_a_separator_that_was_guessed_wrongly_is_asked_for(tmp_path):
    rows = "".join(f"x;y\tJan 01, {year}\t{year % 7} €\n" for year in range(1980, 1986))
    (path := tmp_path / "table.csv").write_text("shop\tdate\tsales\n" + rows, "utf-8")
    with pytest.raises(ValueError, match="pass `separator`"):
        frames.fit(frames.read(path), (0, 0, 0))
