"""Long tables, in which each variable has its own kind, bounds, scale and error."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import gapweave as gw

BY = ["site", "parameter"]


def wide(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    walk = rng.normal(size=(2 * rows, 4)).cumsum(axis=0)
    values = {
        "flag": 1.0 * (np.sin(np.arange(2 * rows) / 3) > 0),
        "ph": (7 + walk[:, 0] / 50).round(2),
        "pressure": (101_300 + 30 * walk[:, 1]).round(),
        "wind_dir": (350 + 9 * walk[:, 2]).round() % 360,
    }
    keys = {"site": np.repeat(["a", "b"], rows), "time": np.tile(pd.date_range("2024", periods=rows, freq="h"), 2)}
    return pd.concat([pd.DataFrame(keys), pd.DataFrame(values).mask(rng.random((2 * rows, 4)) < 0.15)], axis=1)


def melted(table):
    return table.melt(["site", "time"], var_name="parameter")


@pytest.mark.parametrize("keywords", [{"by": BY}, {"by": "site"}, {"by": "site", "variable": "parameter"}])
def test_the_result_is_that_of_the_wide_form(keywords):
    long = melted(wide()).sample(frac=1, random_state=0)
    result, expected = gw.reconstruct(long, "knn", **keywords), gw.reconstruct(wide(), "knn", by="site")
    assert_frame_equal(result.data.sort_index(), melted(expected.data))
    assert_frame_equal(result.interval()[0].sort_index(), melted(expected.interval()[0]))
    assert_frame_equal(result.by_column, expected.by_column)
    assert result.was_filled["value"].equals(long["value"].isna())
    assert result.kinds == expected.kinds


@settings(max_examples=12)
@given(st.integers(0, 1000), st.booleans(), st.sampled_from([None, 2]), st.booleans())
def test_each_series_keeps_its_own_span_step_and_rows(seed, insert_rows, max_gap, edges):
    long = melted(wide(seed=seed).drop(columns=["flag", "wind_dir"]))
    hour = long.index % 60
    long = long[np.where(long["parameter"] == "ph", hour % 3 == 0, hour >= 10) & (hour % 17 != 13) & (hour != 30)]
    keywords = {"by": BY, "insert_rows": insert_rows, "max_gap": max_gap, "edges": edges}
    result, apart = (gw.reconstruct(long, "linear", variable=name, **keywords) for name in ("parameter", "none"))
    assert_frame_equal(result.data, apart.data)
    assert_frame_equal(result.was_filled, apart.was_filled)
    assert (result.left, result.source_rows.tolist()) == (apart.left, apart.source_rows.tolist())


def test_each_variable_is_forecast_at_its_own_step_after_its_group_s_last_row():
    long = melted(wide().drop(columns=["flag", "wind_dir"]))
    long = long[(long["parameter"] != "ph") | ((long.index % 6 == 0) & (long.index % 60 < 50))]
    ahead = gw.forecast(long, 2, "seasonal-naive", by=BY)
    hours = (ahead["time"] - pd.Timestamp("2024")) // pd.Timedelta("1h")
    assert hours.groupby(ahead["parameter"]).unique().map(list).to_dict() == {"ph": [60, 66], "pressure": [60, 61]}
    assert ahead["value"].between(6, 8).tolist() == (ahead["parameter"] == "ph").tolist()
    both = gw.reconstruct(long, "seasonal-naive", by=BY, horizon=2)
    assert_frame_equal(both.data[both.is_future].reset_index(drop=True), ahead.reset_index(drop=True))


def test_options_may_name_a_variable_or_the_whole_column():
    long = melted(wide())
    is_ph = long["parameter"] == "ph"
    result = gw.reconstruct(long, "linear", by=BY, bounds={"ph": (1, 2), "value": (0, 1e6)}, columns=["ph", "pressure"])
    assert (result.data["value"][is_ph & long["value"].isna()] == 2).all()
    assert (result.kinds["pressure"].upper, list(result.by_column.index)) == (1e6, ["ph", "pressure"])
    filled = gw.fill(long, "linear", by=BY, na={"ph": 7}, columns=["ph", "pressure", "wind_dir"])["value"]
    assert (filled[is_ph & (long["value"] == 7)] != 7).any()
    assert filled.isna().equals(long["value"].isna() & (long["parameter"] == "flag"))
    with pytest.raises(gw.OptionError, match="no such column"):
        gw.fill(long, "linear", by=BY, circular="wind")


def test_variables_are_found_by_their_units_and_not_by_chance():
    long = melted(wide()).rename(columns={"parameter": "what"})
    assert list(gw.reconstruct(long, "linear", by=["site", "what"]).kinds) == ["value"]
    long = long.assign(unit=long["what"].str[:2], height=1.5 + (long["site"] == "a"))
    assert len(gw.reconstruct(long, "linear", by=["site", "what"]).kinds) == 4


def test_other_containers_and_types_come_back_as_they_were():
    long = melted(wide())
    expected = gw.fill(long, "linear", by=BY)
    assert gw.fill(pl.from_pandas(long), "linear", by=BY)["value"].to_list() == expected["value"].tolist()
    assert gw.fill(long.set_index([*BY, "time"])["value"], "linear").tolist() == expected["value"].tolist()
    whole = long.dropna().assign(value=lambda table: table["value"].astype(int))
    assert gw.fill(whole, "linear", by=BY, insert_rows=True)["value"].dtype == int


def test_a_saved_model_fills_its_variables_and_names_a_new_one(tmp_path):
    gw.Imputer("knn", by=BY).fit(melted(wide())).save(tmp_path / "model")
    later = wide(seed=1).assign(flag=np.nan)
    long = melted(later).replace({"parameter": {"flag": "ozone"}})
    result = gw.Imputer.load(tmp_path / "model").reconstruct(long)
    expected = melted(gw.Imputer("knn", by="site").fit(wide()).transform(later))["value"]
    pd.testing.assert_series_equal(result.data["value"], expected.mask(long["parameter"] == "ozone"))
    assert "New to the model, and so not filled: 'ozone'." in result.notes


def test_a_stream_takes_the_variables_of_each_time_together():
    long = melted(wide()).sort_values("time", kind="stable")
    imputer = gw.Imputer("gaussian", causal=True, by="site", variable="parameter").fit(long)
    assert_frame_equal(pd.concat([imputer.update(long[:160]), imputer.update(long[160:])]), imputer.transform(long))


def test_drivers_and_totals_by_period_serve_each_variable():
    table = wide().drop(columns=["flag", "wind_dir"])
    weather = pd.DataFrame({"time": table["time"][:60], "sun": np.cos(np.arange(60))})
    long, keywords = melted(table), {"by": "site", "using": weather, "max_gap": 30}
    assert_frame_equal(gw.Imputer("knn", **keywords).fit_transform(long), melted(gw.fill(table, "knn", **keywords)))
    assert len(gw.forecast(long, 2, "seasonal-naive", **keywords)) == 8
    inner = long[long["value"].notna() | (long.index % 60).isin([0, 59])]
    totals = (gw.reconstruct(each, "linear", by="site").aggregate("day") for each in (inner, table))
    assert_frame_equal(*totals)


def test_a_file_keeps_the_decimals_of_each_variable(tmp_path):
    melted(wide()).to_csv(tmp_path / "in.csv", index=False)
    gw.fill_file(tmp_path / "in.csv", tmp_path / "out.csv", method="linear", by="site", interval=0.9)
    filled = pd.read_csv(tmp_path / "out.csv").set_index("parameter")
    assert (filled.loc["pressure", ["value", "value_lower"]].dropna() % 1 == 0).all(axis=None)
    assert (filled.loc["ph", "value"] % 0.1 > 0.005).any()
