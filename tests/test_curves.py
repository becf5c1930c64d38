"""The fitted function, read at the user's own times."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gapweave as gw

START = pd.Timestamp("2024-03-29")


def wave(hours):
    return 10 + 3 * np.sin(np.asarray(hours) / 6)


def stamps(hours, zone=None):
    return START.tz_localize(zone) + pd.to_timedelta(np.round(np.asarray(hours) * 3600), unit="s")


def hourly(zone=None):
    hours = np.arange(120)
    return pd.DataFrame({"level": np.where(hours % 5 == 2, np.nan, wave(hours))}, stamps(hours, zone))


@pytest.mark.parametrize("method", ["mim-rbfnn", "mis-rbfnn"])
def test_irregular_readings_are_resampled(method):
    hours = np.cumsum(np.random.default_rng(0).uniform(0.1, 1.9, 200))
    table = pd.DataFrame({"when": stamps(hours), "a": wave(hours), "b": -wave(hours), "note": "ok"})
    wanted = np.arange(5, 150, 0.25)
    values = gw.continuous(table, method)(stamps(wanted))
    assert values.index.equals(stamps(wanted))
    assert list(values) == ["a", "b"]
    assert np.abs(values.to_numpy() - wave(wanted)[:, None] * [1, -1]).mean() < 0.15


def test_at_the_gaps_it_equals_the_fill():
    table = hourly()
    gaps = table.index[table["level"].isna()]
    np.testing.assert_allclose(gw.continuous(table)(gaps), gw.fill(table, method="mim-rbfnn").loc[gaps])


def test_times_may_be_single_unordered_repeated_text_or_none():
    function = gw.continuous(hourly())
    ordered = function(stamps([10.5, 30, 70]))["level"].to_numpy()
    assert function(stamps([70, 10.5, 70, 30]))["level"].tolist() == ordered[[2, 0, 2, 1]].tolist()
    assert function("2024-03-29 10:30")["level"].item() == ordered[0]
    assert function([]).shape == (0, 1)


def test_zones_are_honoured_across_a_change_of_the_clocks():
    function = gw.continuous(hourly("Europe/Berlin"))
    local = stamps([20.5, 80.5], "Europe/Berlin")
    np.testing.assert_allclose(function(local)["level"], wave([20.5, 80.5]), atol=0.3)
    np.testing.assert_array_equal(function(local.tz_convert("Asia/Tokyo")), function(local))
    np.testing.assert_array_equal(function(local.tz_localize(None)), function(local))


def test_months_of_unequal_length():
    table = pd.Series(wave(np.arange(120)), pd.date_range("2000-01-01", periods=120, freq="MS"), name="level")
    by_date, by_row = gw.continuous(table)("2005-02-15"), gw.continuous(table.to_numpy())(61.5)
    assert by_date.iloc[0, 0] == pytest.approx(by_row.iloc[0, 0], abs=0.1)


def test_every_group_has_its_own_function():
    hours = np.arange(60.0)
    table = pl.DataFrame({"site": ["b"] * 60 + ["a"] * 60, "t": [*hours, *hours], "x": [*wave(hours), *-wave(hours)]})
    values = gw.continuous(table, by="site", time="t")([30.5, 7.5])
    assert values.index.names[0] == "site"
    np.testing.assert_allclose(values.loc["b", "x"], wave([30.5, 7.5]), atol=0.3)
    np.testing.assert_allclose(values.loc["a", "x"], -wave([30.5, 7.5]), atol=0.3)


def test_values_are_possible_ones():
    rows = np.arange(100)
    table = pd.DataFrame({"rain": 5.0 * (rows % 10 == 0), "wind_dir": 3.0 * (rows - 50) % 360, "k": 2.5, "no": np.nan})
    values = gw.continuous(table)(np.arange(0, 99, 0.5))
    assert values["rain"].min() >= 0
    assert abs((values.loc[49.5, "wind_dir"] + 180) % 360 - 180) < 10
    assert (values["k"] == 2.5).all()
    assert values["no"].isna().all()


def test_far_from_the_data_it_is_the_mean():
    assert gw.continuous(hourly())("2030-01-01")["level"].item() == pytest.approx(hourly()["level"].mean())


@pytest.mark.parametrize("times", [[1, 2], ["01/02/2024"], [pd.NaT], "2024-03-29T10:00Z", np.zeros((2, 2))])
def test_times_of_the_wrong_kind_are_refused(times):
    with pytest.raises(gw.OptionError, match="give timestamps"):
        gw.continuous(hourly())(times)


def test_other_methods_are_refused():
    with pytest.raises(gw.OptionError, match="mim-rbfnn"):
        gw.continuous(hourly(), "linear")
