"""Tables at another step."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import fill, filled
from hypothesis import given, settings
from hypothesis import strategies as st

import gapweave as gw

HOURS = pd.date_range("2024-03-20", periods=24 * 20, freq="h")


def wave(times):
    return 10 + 3 * np.sin(2 * np.pi * np.asarray((times - times[0].normalize()) / pd.Timedelta("1D")))


def station(times=HOURS):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"temp": wave(times) + rng.normal(0, 0.2, len(times)), "kwh": rng.gamma(2, 1, len(times))}, times
    )


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "Asia/Kolkata"])
@pytest.mark.parametrize(("step", "rule"), [("6h", "6h"), ("1D", "1D"), ("1W", "W-MON"), ("MS", "MS")])
def test_a_coarser_step_is_pandas_resampling_of_the_fill(zone, step, rule):
    table = station(pd.date_range("2024-03-20", periods=480, freq="h", tz=None if step == "6h" else zone))
    table.iloc[30:35] = np.nan
    result = gw.reconstruct(table.drop(table.index[50]), "linear", step=step, sums="kwh")
    whole = gw.fill(table.drop(table.index[50]), "linear", insert_rows=True)
    expected = whole.resample(rule, closed="left", label="left").agg({"temp": "mean", "kwh": "sum"})
    pd.testing.assert_frame_equal(result.data, expected, check_freq=False)
    assert 1 <= result.was_filled.kwh.sum() <= 2


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(["10min", "25min", "1h", "150min", "1D"]), st.booleans(), st.integers(0, 99))
def test_amounts_keep_their_total(step, irregular, seed):
    rng = np.random.default_rng(seed)
    times = HOURS[0] + pd.to_timedelta(np.cumsum(rng.integers(60, 7000, 60)), "s") if irregular else HOURS[:60]
    rain = pd.Series(rng.gamma(1, 2, 60) * (rng.random(60) < 0.5), times, name="rain")
    result = gw.reconstruct(rain, "linear", step=step, sums="rain")
    assert (np.diff(result.data.index) == pd.Timedelta(step)).all()
    for table in result.data, *result.draws(1):
        assert table.min() >= 0
        assert table.sum() == pytest.approx(rain.sum())


def test_a_finer_step_keeps_the_readings_and_beats_a_straight_line():
    times = pd.date_range("2024-03-20", periods=2001, freq="15min")
    truth = pd.Series(wave(times) + np.cumsum(np.random.default_rng(0).normal(0, 0.01, len(times))), times)
    result = gw.reconstruct(truth[::8], "linear", step="15min")
    new, (lower, upper) = result.was_filled, result.interval(0.9)
    assert result.data[~new].equals(truth[::8])
    assert (result.data - truth).abs().mean() < 0.7 * (truth[::8].reindex(times).interpolate() - truth).abs().mean()
    assert truth.between(lower, upper)[new].mean() > 0.8
    assert (upper - lower)[new].mean() < 0.5


def irregular():
    times = HOURS[0] + pd.to_timedelta(np.cumsum(np.random.default_rng(1).integers(300, 5000, 600)), "s")
    return pd.Series(wave(times), times, name="temp").drop(times[300:330])


def test_irregular_readings_get_the_daily_cycle_in_their_gaps():
    result = gw.reconstruct(irregular(), "gaussian", step="1h")
    times = result.data.index
    assert (times.minute == 0).all()
    line = np.interp(times.astype("M8[s]").asi8, irregular().index.astype("M8[s]").asi8, irregular())
    assert np.abs(result.data - wave(times)).mean() < 0.5 * np.abs(line - wave(times)).mean()


def test_irregular_readings_are_forecast_also_by_a_saved_model(tmp_path):
    readings = irregular()
    future = gw.forecast(readings, 24, "seasonal-naive", step="1h")
    assert future.index[0] == readings.index[-1].ceil("h")
    assert np.abs(future - wave(future.index)).max() < 0.5
    whole = gw.reconstruct(readings, "seasonal-naive", horizon=24, step="1h")
    assert whole.data[whole.is_future].equals(future)
    assert all(len(each) == len(whole.data) for each in (*whole.interval(), *whole.draws(1)))
    gw.Imputer("seasonal-naive", horizon=24, step="1h").fit(readings).save(tmp_path / "model")
    imputer = gw.Imputer.load(tmp_path / "model")
    assert np.allclose(imputer.forecast(readings), future)
    assert len(imputer.transform(readings[:50])) == len(readings[:50].resample("h"))


def test_columns_at_different_rates():
    table = station(pd.date_range("2024-03-20", periods=288, freq="10min"))
    table["kwh"] = table.kwh[::6]
    for step in "30min", "1D":
        assert gw.fill(table, "linear", step=step, sums="kwh").kwh.sum() == pytest.approx(table.kwh.sum())


def test_a_long_table_s_amounts_are_named_by_their_variable():
    long = station().rename_axis("time").reset_index().melt("time", var_name="parameter")
    daily = gw.fill(long, "linear", variable="parameter", step="1D", sums="kwh")
    expected = station().resample("1D").agg({"temp": "mean", "kwh": "sum"})
    assert np.allclose(daily.pivot(index="time", columns="parameter", values="value")[["temp", "kwh"]], expected)


@pytest.mark.parametrize("step", ["6h", "30min"])
def test_a_long_table_goes_to_a_step_as_its_wide_form_does(step):
    wide = station()[:192].assign(wind_dir=np.tile([350.0, 20, 340, 30], 48), mode=np.tile([1.0, 7, 7, 3], 48))
    wide.iloc[50:55], wide.iloc[100, 0] = np.nan, 70
    wide = wide[sorted(wide)].rename_axis("time").reset_index()
    options = {"step": step, "sums": "kwh", "categorical": "mode", "valid": {"temp": (0, 50)}}
    found, expected = (gw.reconstruct(each, "linear", **options) for each in (wide.melt("time"), wide))
    both = found.data.merge(expected.data.melt("time"), on=["time", "variable"])
    assert len(both) == len(found.data)
    assert both["value_x"].to_numpy() == pytest.approx(both["value_y"].to_numpy(float))
    assert found.data["variable"][found.suspect["value"]].tolist() == ["temp"] * expected.suspect["temp"].sum()
    found, expected = (
        gw.reconstruct(each, "seasonal-naive", horizon=2, **options).data for each in (wide.melt("time"), wide)
    )
    ahead = found.pivot(index="time", columns="variable", values="value")[-2:]
    assert ahead.to_numpy() == pytest.approx(expected.set_index("time")[-2:].to_numpy(), rel=0.05)


def test_a_direction_in_a_long_file_is_averaged_the_short_way(tmp_path):
    wide = pd.DataFrame({"time": HOURS[:48], "wind_dir": [350, 30] * 24, "temp": [1, 2] * 24})
    wide.melt("time").to_csv(tmp_path / "long.csv", index=False)
    gw.fill_file(tmp_path / "long.csv", tmp_path / "daily.csv", method="linear", step="1D", flags=True)
    assert pd.read_csv(tmp_path / "daily.csv")["value"].tolist() == [1.5, 1.5, 10, 10]


def test_groups_kinds_and_text_in_polars():
    own = {"wind_dir": [350.0, 10] * 6, "on": [True] * 6 + [False] * 6, "remark": list("abcdefghijkl")}
    table = pl.concat(pl.DataFrame({"time": HOURS[:12], "site": site, **own}) for site in "ab")
    finer = gw.fill(table, "linear", by="site", step="30min").filter(site="b")
    assert np.allclose((finer["wind_dir"][:3] + 180) % 360, [170, 180, 190])
    assert finer["on"].to_list() == [True] * 12 + [False] * 11
    assert finer["remark"][:3].to_list() == ["a", None, "b"]


def test_no_rows_are_made_for_closed_hours_or_for_gaps_that_are_too_long():
    table = station()[(HOURS.hour >= 8) & (HOURS.hour < 18)].copy()
    table.iloc[12:17, 0] = np.nan
    finer = gw.fill(table, "linear", step="30min", sums="kwh", max_gap="2h")
    assert len(finer) == 2 * len(table)
    assert finer.temp.isna().sum() == 11


def test_month_end_totals_are_split_over_their_own_months():
    sales = pd.Series([31.0, 58, 93, 120], pd.date_range("2024-01-01", periods=4, freq="ME"), name="sales")
    assert np.allclose(gw.fill(sales, "linear", step="1D", sums="sales").resample("ME").sum(), sales)


def test_the_command_line_keeps_the_style_and_the_total(tmp_path):
    text = b"Tag;mm\n13.01.2024;1\n14.01.2024;\n15.01.2024;3\n16.01.2024;4\n"
    assert filled(text, "--step", "2D", "--sums", "mm", "--flags").splitlines()[0] == b"Tag;mm;mm_filled"
    (tmp_path / "in.csv").write_bytes(text)
    for name in "out.csv", "out.parquet":
        fill(tmp_path / "in.csv", tmp_path / name, "--step", "8h", "--sums", "mm", "--interval", 0.9)
        table = gw.read(tmp_path / name)
        assert table.Tag.tolist() == pd.date_range("2024-01-13", periods=12, freq="8h").tolist()
        assert table.mm.sum() == pytest.approx(10)


def test_gaps_and_comparisons_are_those_at_the_step():
    table = station().drop(HOURS[48:96])
    assert gw.gaps(table, step="1D").length.tolist() == [2, 2]
    assert gw.compare(table, "linear", step="6h", pattern="points", rounds=1).cells.item() < 30


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"step": "often"}, "takes a duration"),
        ({"step": 5}, "takes a duration"),
        ({"step": "ME"}, "takes a duration"),
        ({"step": "1us"}, "more than"),
        ({"step": "1h", "time": "none"}, "needs times"),
        ({"sums": "kwh"}, "needs step"),
        ({"step": "1D", "sums": "kWh"}, "Did you mean"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(gw.OptionError, match=message):
        gw.fill(station(), "linear", **keywords)


def test_a_coarser_step_takes_the_commonest_state():
    modes = ["off", "run", "run", "run", "run", "off", "off", "run", "idle", None, "idle", "off"]
    table = pd.DataFrame({"mode": modes}, pd.date_range("2024-01-01", periods=12, freq="15min"))
    result = gw.reconstruct(table.assign(on=table["mode"] == "run"), "linear", categorical="mode", step="1h")
    assert result.data.to_dict("list") == {"mode": ["run", "run", "idle"], "on": [True, True, False]}
    assert result.was_filled["mode"].tolist() == [False, False, True]
    assert {end["mode"].iloc[-1] for end in result.interval()} <= {"idle", "off", "run"}
