"""DataFrames whose times run across the header."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import gapweave as gw

NAN = np.nan
VALUES = [[1.5, NAN, 2.5, 3.5, 3.0], [NAN] * 5, [100.0, 90.0, NAN, NAN, 120.0]]
FILLED = [[1.5, 2.0, 2.5, 3.5, 3.0], [NAN] * 5, [100.0, 90.0, 100.0, 110.0, 120.0]]
YEARS = ["2016", "2017", "2018", "2019", "2020"]
# Each header, and the name that follows it.
HEADERS = [
    (YEARS, "2021"),
    (list(range(1995, 2000)), 2000),
    ([f"Y{year}" for year in YEARS], "Y2021"),
    ([f"{year} [YR{year}]" for year in YEARS], "2021 [YR2021]"),
    ([*YEARS[:3], "2019 (p)", "2020*"], "2021"),
    (["1994/95", "1995/96", "1996/97", "1997/98", "1998/99"], "1999/00"),
    (["2019Q3", "2019Q4", "2020Q1", "2020Q2", "2020Q3"], "2020Q4"),
    (["2019M10", "2019M11", "2019M12", "2020M01", "2020M02"], "2020M03"),
    (["2010-11", "2010-12", "2011-01", "2011-02", "2011-03"], "2011-04"),
    (["Nov-19", "Dec-19", "Jan-20", "Feb-20", "Mar-20"], "Apr-20"),
    (["Oct", "Nov", "Dec", "Jan", "Feb"], "Mar"),
    (["Januar", "Februar", "März", "April", "Mai"], "Mai+1"),
    (["Okt 2023", "Nov 2023", "Dez 2023", "Jan 2024", "Feb 2024"], "Feb 2024+1"),
    (["Nov 23", "Dec 23", "Jan 24", "Feb 24", "Mar 24"], "Mar 24+1"),
    ([f"Week {week}" for week in range(5, 10)], "Week 10"),
    (["1/29/20", "1/30/20", "1/31/20", "2/1/20", "2/2/20"], "2/3/20"),
    (list(pd.date_range("2020-01-01", periods=5)), pd.Timestamp("2020-01-06")),
    ([dt.date(2020, 1, day) for day in range(1, 6)], dt.date(2020, 1, 6)),
    (list(pd.period_range("2020Q1", periods=5, freq="Q")), pd.Period("2021Q2")),
]


def wide(header=YEARS, values=VALUES):
    return pd.DataFrame(values, pd.Index(["c", "a", "b"], name="place"), header)


@pytest.mark.parametrize(("header", "following"), HEADERS, ids=str)
def test_each_row_is_a_series(header, following):
    pd.testing.assert_frame_equal(gw.fill(wide(header), "linear"), wide(header, FILLED))
    expected = wide([following], [[3.0], [NAN], [120.0]])
    pd.testing.assert_frame_equal(gw.forecast(wide(header), 1, "seasonal-naive"), expected, check_column_type=False)


@settings(max_examples=15)
@given(arrays(float, (4, 6), elements=st.just(NAN) | st.floats(1, 2)), st.booleans())
def test_straight_lines_are_those_of_pandas(values, newest_first):
    values[0] = [1, 1.5, NAN, 1.25, 2, 1.75]
    years = [1990, 2000, 2004, 2005, 2006, 2007]
    table = pd.DataFrame(values, columns=years)
    expected = table.interpolate("index", axis=1, limit_direction="both")
    order = years[::-1] if newest_first else years
    filled = gw.fill(table[order], "linear", insert_rows=True, na="none")
    pd.testing.assert_frame_equal(filled, expected[order])


def test_the_default_gives_what_it_gives_for_the_long_table():
    values = np.random.default_rng(0).normal(size=(3, 20)).cumsum(axis=1)
    values[[0, 1, 1], [4, 9, 10]] = NAN
    table = wide(pd.Index(range(2000, 2020), name="year"), values)
    long = table.stack(future_stack=True).rename("value").reset_index()
    np.testing.assert_allclose(gw.fill(table).to_numpy().ravel(), gw.fill(long, by="place")["value"])


def test_the_result_has_the_layout_of_the_input():
    table = wide().reset_index().assign(Total=[10.5, NAN, 310.0])
    result = gw.reconstruct(table, "linear")
    assert result.was_filled.equals(table.isna() & result.data.notna())
    assert (result.source_rows.tolist(), result.time_columns) == ([0, 1, 2], YEARS)
    assert result.left == {"in a row with no readings": 5}
    assert "not filled: 'Total'" in " ".join(result.notes)
    lower, upper = (end[YEARS].dropna() for end in result.interval())
    assert (lower <= result.data[YEARS].dropna()).all(axis=None)
    assert (lower < upper).equals(result.was_filled[YEARS].drop(1))
    assert "place" in result.to_html()


@pytest.mark.parametrize("step", [1, -1])
def test_forecasts_are_new_columns_beside_the_latest(step):
    table = wide()[YEARS[::step]].reset_index().assign(note="x")
    result = gw.reconstruct(table, "seasonal-naive", horizon=2)
    assert list(result.data) == ["place", *[*YEARS, "2021", "2022"][::step], "note"]
    assert result.was_filled.equals(result.data.notna() & table.reindex(columns=result.data.columns).isna())
    assert sorted(result.data.columns[result.is_future]) == ["2021", "2022"]
    assert list(gw.forecast(table, 2, "seasonal-naive")) == ["place", *["2021", "2022"][::step]]


def test_labels_after_the_times_go_with_the_forecasts():
    assert list(gw.forecast(wide().reset_index()[[*YEARS, "place"]], 1, "seasonal-naive")) == ["2021", "place"]


def test_a_forecast_does_not_take_the_name_of_an_ignored_column():
    with pytest.raises(gw.DataError, match="named like the column '2020'"):
        gw.forecast(wide(), 1, "seasonal-naive", ignore="2020")


def test_gaps_are_listed_by_row():
    found = gw.gaps(wide())
    assert found[["place", "start", "end"]].to_numpy().tolist() == [
        ["a", 2016, 2020],
        ["b", 2018, 2019],
        ["c", 2017, 2017],
    ]


def test_methods_are_compared_along_the_rows():
    table = wide(range(1990, 2020), np.arange(30) * np.array([[1.0], [-2.0], [3.0]]) + 100.5)
    scores = gw.compare(table, ["locf", "linear"], pattern="points")
    assert scores.index.tolist() == ["linear", "locf"]
    assert scores["mae"]["linear"] < 0.5


@pytest.mark.parametrize("container", [pl.from_pandas, lambda frame: pa.table(frame.to_dict("series"))])
def test_a_column_of_whole_numbers_takes_a_fraction(container):
    table = pd.DataFrame({"item": ["a", "b"], "Jan": [1.0, 7.0], "Feb": pd.array([None, 8]), "Mar": [2.0, 9.5]})
    assert gw.fill(table, "linear")["Feb"].tolist() == [1.5, 8]
    assert gw.fill(container(table), "linear").to_pandas()["Feb"].tolist() == [1.5, 8]
    assert gw.forecast(container(table), 1, "seasonal-naive").to_pandas().to_dict("list") == {
        "item": ["a", "b"],
        "Apr": [2, 9.5],
    }


def test_types_and_text_are_kept():
    table = pd.DataFrame(
        {"Jan": [1, 7], "Feb": pd.array([None, 8]), "Mar": [3, 9], "Apr": ["<2", "n/a"], "May": [1, 13]}
    )
    expected = table.assign(Feb=pd.array([2, 8]), Apr=["<2", "11"])
    pd.testing.assert_frame_equal(gw.fill(table, "linear"), expected)
    assert (gw.fill(wide().astype("float32"), "linear").dtypes == "float32").all()


def test_rows_with_the_same_label_stay_apart():
    table = wide().set_axis(["x"] * 3)
    np.testing.assert_array_equal(gw.fill(table, "linear"), FILLED)


def test_keywords_apply_along_the_rows():
    assert gw.fill(wide(), "linear", max_gap=1).loc["b"].isna().sum() == 2
    assert gw.fill(wide(), "linear", mask=wide() == 3.5).loc["c", "2019"] == 2.75
    assert gw.fill(wide().fillna(-5), "linear", na=-5).equals(wide(values=FILLED))
    assert gw.fill(wide(), "linear", ignore="2018").loc["b", "2018":"2019"].fillna(0).tolist() == [0, 110]


@pytest.mark.parametrize(
    ("table", "keywords"),
    [
        (wide(), {"across": False}),
        (wide(), {"time": "none"}),
        (wide().set_axis(pd.date_range("2024-01-01", periods=3)), {}),
        (wide().assign(date=["2024-01-13", "2024-01-14", "2024-01-15"]), {}),
        (wide(["Jan", "Feb", "Mar", "Apr", "May"]).assign(Year=[2001, 2002, 2003]), {}),
        (wide(["2003", "2001", "2007", "2004", "2002"]), {}),
        (wide(["a", "b", "c", "d", "e"]), {}),
    ],
)
def test_other_tables_are_filled_down(table, keywords):
    assert gw.fill(table, "linear", **keywords).iloc[1, 0] == 50.75


def test_dummy_variables_are_not_times():
    table = pd.DataFrame(np.eye(3), columns=["Jan", "Feb", "Mar"]).assign(sales=[1.0, NAN, 2.0])
    assert gw.fill(table, "linear")["sales"][1] == 1.5


def test_the_layout_can_be_stated():
    header = ["first", "second", "third", "fourth", "May"]
    table = wide(header).assign(code=[7, 8, 9])
    np.testing.assert_array_equal(gw.fill(table, "linear", across=True, by="code")[header], FILLED)


@pytest.mark.parametrize(
    ("data", "keywords", "message"),
    [
        (wide(), {"columns": "2017"}, "cannot choose"),
        (wide(), {"across": True, "time": "2017"}, "Leave out time"),
        (wide(), {"across": "yes"}, "True, False or None"),
        (np.array(VALUES), {"across": True}, "Transpose"),
    ],
)
def test_what_has_no_meaning_is_refused(data, keywords, message):
    with pytest.raises(gw.OptionError, match=message):
        gw.fill(data, "linear", **keywords)


def test_a_saved_model_fills_the_next_release(tmp_path):
    gw.Imputer("linear").fit(wide()).save(tmp_path / "model")
    imputer = gw.Imputer.load(tmp_path / "model")
    assert imputer.get_feature_names_out().tolist() == YEARS
    later = [str(year) for year in range(2017, 2022)]
    pd.testing.assert_frame_equal(imputer.transform(wide(later)), wide(later, FILLED))


def test_a_stream_takes_one_column_at_a_time():
    imputer = gw.Imputer("locf", causal=True).fit(wide())
    imputer.update(wide())
    assert imputer.update(wide(["2021"], [[NAN], [4.0], [NAN]]))["2021"].tolist() == [3, 4, 120]


def test_dask_is_refused():
    import dask.dataframe as dd

    with pytest.raises(gw.DataError, match="across the header"):
        gw.fill(dd.from_pandas(wide().reset_index()), "linear").compute()
