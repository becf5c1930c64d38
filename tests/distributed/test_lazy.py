"""The oracle is the same call on the whole table in memory. Straight lines must agree with it cell for cell."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal
from partitioned_tables import cut, same_as_in_memory, series, stations

import gapweave as gw


def with_long_gaps():
    table = series(9000)
    table.loc[1200:6700, "a"] = np.nan
    table.loc[:3500, "b"] = table.loc[8000:, "b"] = np.nan
    return table


@pytest.mark.parametrize(
    "keywords", [{}, {"method": "locf"}, {"edges": False}, {"max_gap": 3400}, {"max_gap": "200D"}, {"max_gap": "300D"}]
)
def test_gaps_that_span_many_partitions_and_pieces(keywords):
    same_as_in_memory(with_long_gaps(), 18, **keywords)


@pytest.mark.parametrize("backwards", [False, True])
def test_absent_rows_are_inserted_once_and_in_place(backwards):
    table = series(9000).drop([*range(2000, 5200), *range(7, 9000, 13)]).set_index("time")
    assert len(same_as_in_memory(table[::-1] if backwards else table, insert_rows=True)) == 9000


def test_absent_rows_count_towards_max_gap_without_being_inserted():
    table = series(9000, missing=0)
    table.loc[[1999, 5200], "a"] = np.nan
    filled = same_as_in_memory(table.drop(range(2000, 5200)), max_gap=100)
    assert filled["a"].isna().sum() == 2


@pytest.mark.parametrize("groups", ["pooled", "separate", "linked"])
@pytest.mark.parametrize("order", [["station", "time"], ["time", "station"]])
def test_long_tables_in_either_order_with_an_outage_of_one_group(order, groups):
    table = stations(3, 4000).drop([*range(4300, 7500), *range(5, 12_000, 31)], errors="ignore")
    same_as_in_memory(table.sort_values(order), by="station", groups=groups, insert_rows=True, max_gap=3300)


@pytest.mark.parametrize("years", [[2018, 2007, 2009, 2013, 2008, 2006] * 2, [2005] * 6 + [2011] * 6])
def test_a_typical_year_gains_only_the_rows_of_its_outages(years):
    times = pd.date_range("2001-01-01", periods=8760, freq="h")
    table = series(8760).assign(time=[time.replace(year=years[time.month - 1]) for time in times])
    assert len(same_as_in_memory(table.drop([*range(730, 760), *range(4330, 4350)]), insert_rows=True)) == 8760


def test_many_short_groups_in_no_order_keep_their_rows_and_labels():
    table = stations(60, 100).sample(frac=1, random_state=0).astype({"station": "category"})
    same_as_in_memory(table, 20, by="station", groups="pooled", edges=False)


def test_row_order_counts_on_across_partitions():
    same_as_in_memory(with_long_gaps().drop(columns="time"), 12, max_gap=4000)


def test_irregular_times_with_a_limit_in_rows():
    table = series(7000).assign(time=np.random.default_rng(0).exponential(size=7000).cumsum())
    table.loc[1000:1700, "a"] = table.loc[3000:3702, "a"] = np.nan
    same_as_in_memory(table, time="time", max_gap=702)


def test_times_in_a_zone_and_as_text():
    table = series(9000).drop(range(2100, 2200))
    same_as_in_memory(
        table.assign(time=table["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")), insert_rows=True
    )
    same_as_in_memory(table.assign(time=table["time"].dt.strftime("%d/%m/%Y %H:%M")), 12, insert_rows=True)


def test_empty_partitions_duplicates_and_rows_with_no_time():
    table = series(5000).iloc[np.r_[:3000, 2990:5000]].reset_index(drop=True)
    table.loc[100:109, "time"] = pd.NaT
    same_as_in_memory(table, [0, 0, 100, 110, 3000, 3000, 5010])


@settings(max_examples=5, phases=[Phase.generate])
@given(
    st.lists(st.tuples(st.integers(0, 7000), st.integers(1, 2500), st.sampled_from(["a", "b", None])), max_size=4),
    st.lists(st.integers(0, 2000), max_size=5),
    st.sampled_from([None, 2, 1000]),
    st.booleans(),
    st.booleans(),
)
def test_any_gaps_in_any_partitions(gaps, edges, max_gap, fill_edges, by_time):
    table = stations(2, 3500)
    for start, length, column in gaps:
        hit = (table.index >= start) & (table.index < start + length) & (table.index % 3500 % 3480 >= 10)
        table = table.assign(**{column: table[column].mask(hit)}) if column else table[~hit]
    table = table.sort_values("time", kind="stable") if by_time else table
    keywords = {"by": "station", "groups": "pooled", "max_gap": max_gap, "edges": fill_edges, "insert_rows": True}
    same_as_in_memory(table, sorted(edges), **keywords)


def test_nothing_is_filled_until_it_is_computed_and_divisions_stay(monkeypatch):
    from gapweave.pipeline.fitted import Fitted

    table = series(6000).set_index("time")
    data = dd.from_pandas(table, npartitions=5)
    with monkeypatch.context() as patch:
        patch.delattr(Fitted, "predict")
        lazy = gw.fill(data, "linear")
    assert lazy.divisions == data.divisions
    assert_frame_equal(lazy.loc["2024-03"].compute(), gw.fill(table, "linear").loc["2024-03"], check_freq=False)
    assert_series_equal(gw.fill(data["a"], "linear").compute(), gw.fill(table["a"], "linear"), check_freq=False)


def test_types_are_kept():
    table = series(5000)
    table = table.assign(a=table["a"].astype("float32"), b=table["b"].round().astype("Int16"), note="x", count=7)
    same_as_in_memory(table.drop(range(3000, 3010)), insert_rows=True)


def test_whole_numbers_are_nullable_in_every_partition_if_a_cell_may_stay_empty():
    table = series(5000, missing=0).astype({"a": int}).drop(range(3000, 3010))
    assert same_as_in_memory(table, insert_rows=True, max_gap=3)["a"].dtype == "Int64"


class TestWhatASampleMisses:
    """Rows 2,000 to 2,200 of 20,000 lie between the stretches of the sample."""

    def test_a_rare_code(self):
        table = series(20_000)
        table.loc[2100, "a"] = -9999
        assert same_as_in_memory(table).loc[2100, "a"] > 10

    def test_a_code_of_one_variable_that_is_a_reading_of_another(self):
        table = stations(2, 5000).drop(columns="b")
        table["a"] += np.where(table["station"] == "s00", 0, 978)
        table.loc[[2100, 7100], "a"] = 999
        assert (same_as_in_memory(table, by="station", groups="pooled").loc[[2100, 7100], "a"] == 999).tolist() == [
            0,
            1,
        ]

    def test_a_rare_suspect_value_is_refused_at_once(self):
        table = series(20_000)
        table.loc[2100:2110, "a"] = -200
        with pytest.raises(gw.DataError, match="holds -200"):
            gw.fill(cut(table, 5), "linear")

    def test_a_column_that_is_seldom_negative_or_a_fraction(self):
        table = series(20_000, missing=0).assign(b=np.arange(20_000) // 50 % 2 * 1.0)
        table.loc[2100:2102, "a"], table.loc[2100:2102, "b"] = [-1.5, np.nan, -0.5], [0.25, np.nan, 0.75]
        assert same_as_in_memory(table).loc[2101, ["a", "b"]].tolist() == [-1, 0.5]

    @pytest.mark.parametrize("elsewhere", [np.nan, 0.0])
    def test_a_column_that_is_empty_or_constant_elsewhere(self, elsewhere):
        table = series(20_000)
        table["b"] = table["b"].where((table.index >= 2000) & (table.index < 2200), elsewhere)
        same_as_in_memory(table, na="none")

    def test_groups_that_it_does_not_hold(self):
        table = stations(30, 300).assign(**dict.fromkeys(map(str, range(35)), 1.5))
        table.loc[400:402, "a"] = [-1.5, np.nan, -0.5]
        with dask.config.set({"gapweave.cells-per-task": 100_000}):
            same_as_in_memory(table, by="station", na="none")
            with pytest.raises(gw.OptionError, match="every group in the sample"):
                gw.fill(cut(table, 3), by="station", groups="separate")


def test_a_register_never_falls_where_pieces_meet():
    rng = np.random.default_rng(0)
    table = series(8000)[["time"]].assign(meter=rng.gamma(1, 1, 8000).cumsum())
    table.loc[(table.index % 400 > 30) & (table.index < 7900), "meter"] = np.nan
    filled = gw.fill(cut(table, 4), "gaussian", cumulative="meter").compute()["meter"]
    assert filled.notna().all()
    assert filled.is_monotonic_increasing


def test_weave_is_within_two_percent_of_its_error_in_memory():
    truth, by = stations(2, 1500, missing=0), "station"
    hidden = pd.DataFrame(np.random.default_rng(1).random((1000, 2)).repeat(3, axis=0) < 0.1, columns=["a", "b"])
    table = truth.mask(hidden.reindex(columns=truth.columns, fill_value=False))
    with dask.config.set({"gapweave.cells-per-task": 8000}):
        fills = gw.fill(cut(table, 4), by=by).compute(), gw.fill(table, by=by)
    partitioned, whole = (np.abs(fill[["a", "b"]] - truth[["a", "b"]]).sum().sum() for fill in fills)
    assert whole != partitioned <= 1.02 * whole


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"mask": np.zeros(50, dtype=bool)}, "data.mask"),
        ({"time": np.arange(50)}, "name of a column"),
        ({"horizon": 3}, "cannot be forecast"),
        ({"by": "statoin"}, "no such column"),
    ],
)
def test_what_cannot_be_lazy_is_refused(keywords, message):
    with pytest.raises(gw.OptionError, match=message):
        gw.fill(cut(series(50), 2), **keywords)


def test_tables_that_cannot_be_filled_are_refused():
    with pytest.raises(gw.DataError, match="no rows"):
        gw.fill(cut(series(50)[:0], 2))
    with pytest.raises(gw.DataError, match="which day"):
        gw.fill(cut(series(50).assign(time=lambda table: table["time"].dt.strftime("%H:%M")), 2))
    with pytest.raises(gw.DataError, match="Times repeat"):
        gw.fill(cut(stations(2, 50), 2))
    with pytest.raises(gw.DataError, match=r"Only gw\.fill"):
        gw.reconstruct(cut(series(50), 2))


def test_an_empty_row_in_a_skipped_hour_comes_back_once():
    table = pd.DataFrame({"time": pd.date_range("2021-03-01", periods=1500, freq="h"), "a": np.arange(1500) % 7 + 0.5})
    table.loc[table["time"].isin(pd.to_datetime(["2021-03-28 02:00", "2021-04-02 12:00"])), "a"] = np.nan
    with dask.config.set({"gapweave.cells-per-task": 3000}):
        assert same_as_in_memory(table, 3, timezone="Europe/Berlin")["a"].isna().sum() == 1
