"""Other tables in ``using=``: how they are aligned, and that they serve every task without being returned."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import run
from hypothesis import given, settings
from hypothesis import strategies as st

import gapweave as gw
from gapweave.pipeline.fitting import fit
from gapweave.tables.future import with_future
from gapweave.tables.options import Options
from gapweave.tables.parsing import read

HOURS = pd.date_range("2021-03-20", periods=480, freq="h", name="time")
GAP = slice(200, 260)


def weather(times):
    """A smooth curve that the calendar does not explain."""
    hours = (times.tz_convert(None) if times.tz else times).to_numpy("M8[s]").astype(float) / 3600
    return pd.Series(np.sin(hours / 5.3) + np.sin(hours / 11.9 + np.sin(hours / 23)), times, name="temperature")


def meter(times=HOURS, seed=0):
    load = 10 + 3 * weather(times) + np.random.default_rng(seed).normal(0, 0.05, len(times))
    return load.rename("load")


def with_gap(series):
    return series.mask(np.isin(np.arange(len(series)), np.arange(len(series))[GAP]))


def aligned(data, using, causal=False, **options):
    return read(data, Options(using=using, **options), causal).panel.values[:, -1]


def sites(names="abc"):
    frames = [meter(seed=seed).reset_index().assign(site=name) for seed, name in enumerate(names)]
    return pd.concat(frames, ignore_index=True)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from([60, 90, 120]), st.integers(0, 59), st.sampled_from(["UTC", "Asia/Kolkata", "America/Denver"]))
def test_a_driver_at_any_step_offset_and_zone_is_interpolated_to_the_real_times(minutes, offset, zone):
    times = HOURS.tz_localize("UTC").tz_convert("Europe/Berlin")
    own = pd.date_range("2021-03-19", "2021-04-10", freq=f"{minutes}min", tz="UTC") + pd.Timedelta(minutes=offset)
    np.testing.assert_allclose(aligned(meter(times), weather(own).tz_convert(zone)), weather(times), atol=0.03)


@pytest.mark.parametrize("label", ["left", "right"])
def test_a_finer_driver_is_averaged_over_the_step_that_the_rows_stand_for(label):
    fine = pd.Series(np.random.default_rng(0).normal(size=2880), pd.date_range(HOURS[0], periods=2880, freq="10min"))
    means = fine.resample("h", label=label).mean()
    np.testing.assert_allclose(aligned(2 * means, fine.rename("sun")), means)


@pytest.mark.parametrize("step", ["D", "MS", "ME", "QE"])
def test_days_and_months_average_their_own_hours_across_daylight_saving(step):
    fine = weather(pd.date_range("2020-01-01", "2021-12-31 23:00", freq="h", tz="Europe/Paris"))
    means = fine.resample(step).mean()
    np.testing.assert_allclose(aligned(means.rename("load"), fine), means, atol=1e-9)


@pytest.mark.parametrize(("step", "period"), [("D", "D"), ("MS", "M"), ("ME", "M")])
def test_a_plan_holds_through_its_period_also_on_a_clock_with_a_zone(step, period):
    dates = pd.date_range("2021-01-01", "2021-06-30", freq=step)
    plan = pd.Series(np.sqrt(np.arange(len(dates))), dates, name="price")
    times = pd.date_range("2021-03-20", periods=480, freq="h", tz="Europe/Berlin")
    expected = plan.to_period(period)[times.tz_localize(None).to_period(period)]
    np.testing.assert_array_equal(aligned(meter(times), plan), expected)


def test_a_price_holds_until_it_changes_and_over_a_weekend():
    days = pd.date_range("2021-01-04", periods=117)
    for dates in (days[[0, 9, 40, 47, 88, 116]], pd.bdate_range(days[0], days[-1])):
        prices = pd.Series(np.cos(np.arange(len(dates))), dates, name="price")
        np.testing.assert_array_equal(aligned(meter(days), prices), prices.reindex(days).ffill())


@pytest.mark.parametrize("step", ["10min", "h", "2h"])
def test_a_real_gap_in_a_driver_stays_a_gap(step):
    driver = weather(pd.date_range(HOURS[0], HOURS[-1] + pd.Timedelta("2h"), freq=step))
    in_gap = (driver.index >= HOURS[100]) & (driver.index < HOURS[120])
    for gappy in (driver.mask(in_gap), driver[~in_gap]):
        unknown = np.flatnonzero(np.isnan(aligned(meter(), gappy)))
        assert set(range(101, 119)) <= set(unknown) <= set(range(99, 121))


def test_a_direction_is_interpolated_the_short_way_round():
    direction = pd.Series(np.arange(240) * 14.0 % 360, HOURS[::2], name="wind_direction")
    found = aligned(meter()[:-1], direction)
    assert np.abs((found - np.arange(479) * 7 + 180) % 360 - 180).max() < 0.5


def test_a_state_is_carried_forward():
    sky = pd.Series(list("abcdefgh") * 20, HOURS[::3], name="sky")
    np.testing.assert_array_equal(aligned(meter(), sky, categorical="sky"), np.arange(480) // 3 % 8)


def test_a_rare_promotion_is_not_screened():
    promotion = weather(HOURS).where(HOURS[9] != HOURS, 1234.5)
    assert gw.reconstruct(meter(), "linear", using=promotion, screen="keep").suspect_runs.empty


def test_drivers_inform_the_fill_and_are_never_returned_or_counted():
    truth, driver = meter(), weather(HOURS.shift(-7, "min")[::2])
    table = with_gap(truth).drop(HOURS[300:303]).reset_index()
    result = gw.reconstruct(table, "gaussian", using=pl.from_pandas(driver.reset_index()), insert_rows=True)
    alone = gw.fill(table, "gaussian", insert_rows=True)
    errors = [np.abs(each.load.to_numpy() - truth)[GAP].mean() for each in (result.data, alone)]
    assert errors[0] < min(0.2, errors[1] / 4)
    assert list(result.data) == list(result.was_filled) == list(result.interval()[0]) == ["time", "load"]
    assert result.by_column["filled"].to_dict() == {"load": 63}
    assert set(result.practice["column"]) == set(result.kinds) == {"load"}
    assert any("'temperature' (readings 2 hours apart, interpolated" in note for note in result.notes)
    assert "load" in result.to_html()


def test_tables_are_matched_by_group_or_shared_and_a_shared_driver_enters_a_linked_model_once():
    prices = pd.DataFrame({"site": list("ccaa"), "day": HOURS[[0, 24, 0, 24]], "price": [1.5, 2.5, 3.5, 4.5]})
    options = Options(by="site", using=[prices, weather(HOURS)], groups="linked")
    parsed = read(sites().iloc[5:], options)
    np.testing.assert_array_equal(parsed.panel.values[[0, 19, 475, 955, 979], 1], [3.5, 4.5, np.nan, 1.5, 2.5])
    assert any("no rows for b" in note for note in parsed.notes)
    linked = next(iter(fit(parsed, options, "linear").fills.parts.values()))
    assert linked.varying.reshape(3, 3).sum(axis=0).tolist() == [3, 2, 1]


def test_options_that_name_columns_reach_the_other_table():
    driver = weather(HOURS).to_frame().assign(pressure=1.0)
    driver.iloc[7, 0] = 77
    found = aligned(meter(), driver, ignore="pressure", na={"temperature": 77})
    np.testing.assert_array_equal(found, driver.temperature.mask(driver.temperature == 77))


@pytest.mark.parametrize(
    ("using", "words"),
    [
        (weather(HOURS).shift(400, "D"), "do not overlap"),
        (weather(HOURS).rename("load"), "a name of its own"),
        (weather(HOURS).tz_localize("UTC"), "timezone="),
        (weather(HOURS[:1]), "shows no step"),
        (weather(HOURS).to_numpy(), "aligned by time"),
        ([weather(HOURS), "weather.csv"], "Table 2 in using="),
        (pd.concat({"x": weather(HOURS), "y": weather(HOURS)}, names=["station"]), "told apart by 'station'"),
    ],
)
def test_a_table_that_cannot_be_aligned_is_refused(using, words):
    with pytest.raises(gw.DataError, match=words):
        gw.fill(with_gap(meter()), "linear", using=using)


def test_the_future_rows_hold_the_drivers_as_far_as_they_go():
    driver = weather(HOURS[:410])
    future = with_future(read(meter()[:400], Options(using=driver)), 24).panel.values[400:]
    np.testing.assert_array_equal(future[:, 1], driver.reindex(HOURS[400:424]))
    assert np.isnan(future[:, 0]).all()


@pytest.mark.parametrize("method", ["seasonal-naive", "structural", "weave"])
def test_a_forecast_takes_a_plan_that_has_not_varied_yet(method):
    plan = weather(HOURS).to_frame().assign(promotion=(np.arange(480) > 105) * 1.0)
    rows = gw.forecast(meter()[:100], 12, method, using=plan)
    assert rows.index.equals(HOURS[100:112])
    assert rows.notna().all()


def test_a_saved_model_needs_the_tables_again(tmp_path):
    driver, table = weather(HOURS[::2]), with_gap(meter()).to_frame()
    imputer = gw.Imputer("gaussian", using=driver, add_indicator=True).fit(table)
    imputer.save(tmp_path / "model")
    loaded = gw.Imputer.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.transform(table, using=driver), imputer.transform(table))
    assert list(imputer.transform(table)) == ["load", "missingindicator_load"]
    with pytest.raises(gw.OptionError, match="'temperature', and is now given none"):
        loaded.transform(table)
    with pytest.raises(gw.OptionError, match="fitted without using="):
        gw.Imputer("linear").fit(table).transform(table, using=driver)


@pytest.mark.parametrize("step", ["10min", "3h", "D"])
def test_a_causal_fill_sees_only_earlier_rows_of_a_driver(step):
    driver, table = weather(pd.date_range("2021-03-18 23:53", "2021-04-10", freq=step)), with_gap(meter())
    imputer = gw.Imputer("gaussian", causal=True).fit(table, using=driver)
    whole = imputer.transform(table, using=driver)
    batches = [table[start : start + 115] for start in range(0, 480, 115)]
    streamed = pd.concat([imputer.update(rows, using=driver[: rows.index[-1]]) for rows in batches])
    np.testing.assert_allclose(streamed, whole)


def test_compare_hides_no_driver_in_an_outage():
    driver = pd.Series(np.random.default_rng(1).normal(size=480), HOURS, name="sun")
    load = meter() - 3 * weather(HOURS) + driver
    scores = gw.compare(load, "gaussian", pattern="outages", gap_length=40, rounds=1, using=driver)
    assert scores["mae"].item() < 0.2


def test_the_command_line_reads_other_files_and_does_not_overwrite_them(tmp_path):
    table, other, out = (tmp_path / name for name in ("meter.csv", "weather.csv", "out.csv"))
    with_gap(meter()).to_csv(table)
    weather(HOURS[::2]).to_csv(other, sep=";", decimal=",")
    assert run("fill", table, "--using", other, "--method", "gaussian", "-o", out).exit_code == 0
    filled = pd.read_csv(out, index_col=0)
    assert list(filled) == ["load"]
    assert np.abs(filled.load.to_numpy() - meter())[GAP].mean() < 0.2
    assert run("fill", table, "--using", other, "-o", other).exit_code != 0
    assert gw.fill_file(table, out, "gaussian", using=other).settings["using"] == ["given"]


def joined_table(minutes=53, step="h"):
    truth = meter(pd.date_range(HOURS[0], periods=700, freq="30min"))
    driver = weather(pd.date_range(HOURS[0] - pd.Timedelta("1h"), truth.index[-1], freq=step).shift(minutes, "min"))
    return truth, pd.concat([with_gap(truth), driver], axis=1, sort=True)


@pytest.mark.parametrize(("minutes", "step"), [(53, "h"), (20, "h"), (15, "30min"), (3, "10min")])
def test_a_joined_table_is_filled_from_its_other_source_and_does_not_understate_the_error(minutes, step):
    truth, table = joined_table(minutes, step)
    result = gw.reconstruct(table, "gaussian")
    assert result.data.notna().all(axis=None)
    pd.testing.assert_frame_equal(result.data.where(table.notna()), table)
    error = np.abs(result.data.load[truth.index] - truth)[GAP].mean()
    assert error < 0.2
    assert np.abs(result.data.temperature - weather(table.index))[3:-3].max() < 0.02
    assert min(result.by_column.expected_mae["load"], result.expected_mae) > error / 2


def test_compare_hides_gaps_like_the_real_ones_of_a_joined_table():
    assert gw.compare(joined_table()[1], "linear", columns="load", rounds=1)["mae"].item() > 0.5


def test_a_joined_register_states_the_error_of_its_real_gap():
    truth, table = joined_table()
    result = gw.reconstruct(table.assign(load=with_gap(truth.cumsum())), "gaussian", columns="load")
    assert result.data.load.is_monotonic_increasing
    assert 60 <= result.accuracy["cells"].sum() <= 95


def test_a_model_of_a_joined_table_serves_later_ones(tmp_path):
    truth, table = joined_table()
    gw.Imputer("gaussian").fit(table).save(tmp_path / "model")
    filled = gw.Imputer.load(tmp_path / "model").transform(table[200:].dropna(how="all"))
    assert np.abs(filled.load - meter(filled.index))[truth.index[GAP][0] : truth.index[GAP][-1]].mean() < 0.2


def test_columns_that_share_a_grid_are_not_taken_for_joined():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(480, 2)), HOURS)
    for kept in (np.random.default_rng(1).random((480, 2)) < 0.3, np.arange(480)[:, None] % [1, 6] == 0):
        assert not read(table.where(kept), Options()).timeline.column_steps
