"""The future rows: their times, their type and their possible values."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gapweave as gw

_ = np.nan
LAST_VALUE = gw.methods.SeasonalNaive(season=1)


def forecast(data, horizon, **options):
    return gw.forecast(data, horizon, LAST_VALUE, **options)


def zigzag(rows):
    return np.arange(rows) % 3 + 0.5


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-03-30 04:00", periods=30, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-10-26 04:00", periods=30, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-03-08", periods=30, freq="D", tz="Europe/Berlin"),
        pd.date_range("2022-03-31", periods=30, freq="ME"),
        pd.date_range("2010-01-01", periods=30, freq="QS"),
        pd.date_range("1990-01-01", periods=30, freq="YS"),
        pd.date_range("2024-01-01", periods=30, freq="B"),
        pd.date_range("2024-01-01 00:07", periods=30, freq="10min"),
        pd.period_range("2020-01", periods=30, freq="M"),
        pd.timedelta_range(0, periods=30, freq="5s"),
        pd.RangeIndex(30),
        pd.RangeIndex(100, 130),
    ],
    ids=lambda index: str(index[0]),
)
def test_the_index_goes_on(index):
    past = pd.Series(zigzag(20), index[:20], name="x")
    future = forecast(past, 10)
    assert (future.name, future.index.dtype, list(future.index)) == ("x", index.dtype, list(index[20:]))
    assert list(gw.reconstruct(past, LAST_VALUE, horizon=10).data.index) == list(index)
    assert len(forecast(past, 20)) == 20


def test_local_text_times_skip_the_hour_that_the_clock_skips():
    times = pd.date_range("2024-03-30 12:00", "2024-03-31 00:00", freq="h").strftime("%d.%m.%Y %H:%M")
    future = forecast(pd.DataFrame({"time": times, "x": zigzag(13)}), 3, timezone="Europe/Berlin")
    assert future["time"].tolist() == ["31.03.2024 01:00", "31.03.2024 03:00", "31.03.2024 04:00"]


def test_time_in_parts():
    past = pd.DataFrame({"year": 2023, "month": range(1, 12), "site": "north", "x": zigzag(11)})
    assert forecast(past, 2).to_numpy().tolist() == [[2023, 12, "north", 1.5], [2024, 1, "north", 1.5]]


@pytest.mark.parametrize("shape", [(9,), (9, 2), (3, 9, 2)])
def test_arrays_keep_their_shape(shape):
    past, axis = np.random.default_rng(0).random(shape), len(shape) // 3
    expected = past.take([-1] * 4, axis)
    np.testing.assert_array_equal(forecast(past, 4), expected)
    whole = gw.reconstruct(past, LAST_VALUE, horizon=4).data
    np.testing.assert_array_equal(whole, np.concatenate([past, expected], axis))


def test_polars_keeps_its_schema():
    past = pl.DataFrame({"day": pd.date_range("2024-01-01", periods=4).date.tolist(), "n": [4, 2, 7, None]})
    future = forecast(past, 4)
    assert future.schema == past.schema
    assert (str(future["day"][0]), future["n"].to_list()) == ("2024-01-05", [7] * 4)


@pytest.mark.parametrize("groups", [None, "linked", "pooled", "separate"])
def test_each_group_goes_on_from_its_own_end_at_its_own_step(groups):
    hours = {"a": range(60), "b": range(50), "c": range(0, 60, 6)}
    rows = [(name, hour, zigzag(60)[at] + ord(name)) for name in hours for at, hour in enumerate(hours[name])]
    past = pd.DataFrame(rows, columns=["id", "hour", "x"])
    past["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(past.pop("hour"), unit="h")
    future = forecast(past, 2, by="id", groups=groups)
    assert future["id"].tolist() == list("aabbcc")
    assert ((future["time"] - past["time"][0]) / pd.Timedelta("1h")).tolist() == [60, 61, 50, 51, 60, 66]
    assert future["x"].tolist() == pytest.approx(past.groupby("id")["x"].last().repeat(2).tolist())


def test_a_panel_index_goes_on_in_every_group():
    index = pd.MultiIndex.from_product([pd.date_range("2024-01-01", periods=7), ["a", "b"]], names=["day", "id"])
    assert forecast(pd.DataFrame({"x": zigzag(10)}, index[:10]), 2).index.equals(index[10:])


def test_a_table_with_its_newest_row_first():
    days = pd.date_range("2024-01-01", periods=8)
    past = pd.Series(zigzag(6), days[:6])[::-1]
    assert list(forecast(past, 2).index) == list(days[6:])
    assert list(gw.reconstruct(past, LAST_VALUE, horizon=2).data.index) == list(days[::-1])


def test_the_full_result_is_the_fill_and_then_the_forecast():
    past = pd.DataFrame({"x": np.sin(np.arange(40)), "empty": _}, pd.date_range("2024-01-01", periods=40))
    past.iloc[[5, -1]] = _
    past = past.drop(past.index[10])
    result = gw.reconstruct(past, "linear", horizon=3, insert_rows=True)
    pd.testing.assert_frame_equal(result.data[:40], gw.fill(past, "linear", insert_rows=True))
    pd.testing.assert_frame_equal(result.data[result.is_future], gw.forecast(past, 3))
    assert np.flatnonzero(result.was_filled["x"]).tolist() == [5, 10, 39, 40, 41, 42]
    assert (result.by_column["filled"]["x"], len(result.forecast_models)) == (3, 1)
    assert "Not forecast where there are no readings: 'empty'." in result.notes


def test_forecasts_are_possible_values():
    rng, steps = np.random.default_rng(0), np.arange(120)
    past = pd.DataFrame(
        {
            "stock": 120.5 - steps + rng.random(120),
            "count": rng.poisson(20, 120),
            "on": (steps % 6 < 3) * 1.0,
            "wind_direction": rng.normal(0, 8, 120) % 360,
            "meter_total": rng.random(120).cumsum(),
            "share": np.linspace(0, 0.95, 120) + rng.normal(0, 0.01, 120),
        }
    )
    past.loc[115:, "meter_total"] = _
    result = gw.reconstruct(past, horizon=18, bounds={"share": (0, 1)})
    future = result.data[120:]
    assert (future["stock"].min(), future["share"].max(), future["count"].dtype) == (0, 1, past["count"].dtype)
    assert future["on"].tolist() == [1, 1, 1, 0, 0, 0] * 3
    assert (np.abs(future["wind_direction"] - 180) > 160).all()
    assert result.data["meter_total"].is_monotonic_increasing
    assert future["meter_total"].iloc[-1] == pytest.approx(past["meter_total"].max() + 23 * 0.5, abs=5)


@pytest.mark.parametrize("horizon", [0, -1, 2.5, "6h", True, None, 10**12])
def test_an_absurd_horizon(horizon):
    with pytest.raises(gw.OptionError, match="horizon"):
        forecast(zigzag(9), horizon)


def test_times_that_cannot_go_on():
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 13, 47, 59, 151, 208], unit="s")
    with pytest.raises(gw.DataError, match="irregular"):
        forecast(pd.Series(zigzag(6), times), 2)
    with pytest.raises(gw.DataError, match="no step"):
        forecast(pd.Series([1.0], times[:1]), 2)
    with pytest.raises(gw.OptionError, match="past the year 2261"):
        forecast(pd.Series(zigzag(6), pd.date_range("2020", periods=6, freq="YS", unit="ns")), 500)


def test_a_fill_method_does_not_forecast():
    with pytest.raises(gw.OptionError, match="The forecast methods are: weave"):
        gw.forecast(zigzag(9), 2, "linear")


def test_a_method_of_the_wrong_kind_is_told_what_to_use():
    series = np.arange(30.0)
    with pytest.raises(gw.OptionError, match=r"Weave\(...\) is no forecast method.*WeaveForecaster"):
        gw.forecast(series, 2, gw.methods.Weave(without="analogues"))
    with pytest.raises(gw.OptionError, match=r"The class Linear is no method.*an instance"):
        gw.fill(series, gw.methods.Linear)
    with pytest.raises(gw.OptionError, match=r"Imputer\(causal=True\)"):
        gw.fill(series, causal=True)
