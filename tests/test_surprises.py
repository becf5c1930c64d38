"""Data that is unlike what practice or the fit has seen gets wider intervals, an adapted model, and a word on it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import gapweave as gw
from gapweave.methods import Gaussian

ROWS, FITTED = 1500, 700
ROW = np.arange(ROWS)
HOURS = pd.date_range("2024-01-01", periods=ROWS, freq="h")
DAILY = np.sin(2 * np.pi * ROW / 24)
OUTAGES = (ROW % 70 >= 40) & (ROW % 70 < 52)


def wander(seed, memory=0.9, size=0.3):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(0, size, ROWS))


def station():
    shared = wander(0, 0.95)
    return pd.DataFrame({"a": 15 + 5 * DAILY + shared, "b": 40 - 2 * shared + wander(1, 0.5, 0.2)}, HOURS)


def gappy(truth, hidden=OUTAGES):
    return truth.assign(a=truth["a"].mask(hidden[-len(truth) :]))


def error(filled, truth, hidden=OUTAGES):
    return (filled["a"] - truth["a"]).abs()[hidden[-len(truth) :]].mean()


def coverage(result, truth, hidden=OUTAGES):
    lower, upper = result.interval(0.9)
    return truth["a"].between(lower["a"], upper["a"])[hidden[-len(truth) :]].mean()


def width(result, cells):
    lower, upper = result.interval(0.9)
    return (upper["a"] - lower["a"])[cells].mean()


def said(result, words):
    return [each for each in [*result.notes, *result.cautions] if words in each]


@pytest.mark.parametrize(("jump", "moment"), [(4, 882), (-4, 890)])
def test_the_interval_and_the_error_span_a_jump_smaller_than_the_season(jump, moment):
    truth, gap = station(), (ROW >= 880) & (ROW < 892)
    truth["a"] += jump * (moment <= ROW)
    result, calm = (gw.reconstruct(gappy(each), Gaussian(rounds=0)) for each in (truth, station()))
    assert coverage(result, truth, gap) > 0.9
    assert result.expected_mae == pytest.approx(error(result.data, truth), rel=0.3)
    assert width(result, OUTAGES & ~gap) < 0.3 * width(result, gap)
    assert np.std([draw["a"][gap].mean() for draw in result.draws(20)]) > 0.5
    assert said(result, "'a' jumps")
    assert not said(calm, "gap")


def test_a_jump_whose_moment_another_column_shows_is_no_surprise():
    truth = station() + np.outer(ROW >= 885, [4, -8])
    assert not said(gw.reconstruct(gappy(truth), "linear"), "jumps")


def test_a_gauge_that_fails_in_a_flood():
    flow = np.exp(wander(2, 0.95, 0.1)) + 12 * np.exp(-(((ROW - 886) / 5) ** 2))
    truth, gap = pd.DataFrame({"a": flow}, HOURS), (ROW >= 882) & (ROW < 897)
    result = gw.reconstruct(gappy(truth, gap | OUTAGES & (abs(ROW - 886) > 20)), "linear", screen="off")
    assert coverage(result, truth, gap) > 0.75
    assert said(result, "record's extreme")


def test_gaps_that_a_driver_seems_to_cause():
    wind = wander(3, 0.9, 0.45)
    truth = pd.DataFrame({"a": np.maximum(wind, -1) + wander(4, 0.3, 0.2), "wind": wind}, HOURS)
    result, usual = (gw.reconstruct(gappy(truth, hidden), Gaussian(rounds=0)) for hidden in (wind < -1, OUTAGES))
    assert "'wind'" in said(result, "outside the range")[0]
    assert width(result, wind < -2) > 1.3 * width(usual, OUTAGES)
    assert not said(usual, "outside the range")


@pytest.fixture(scope="module", params=["weave", "gaussian"])
def model(request):
    return gw.Imputer(request.param).fit(station()[:FITTED])


CHANGES = {
    "moved clock": (lambda table: table.shift(9, freq="h"), "'a' runs 9 steps later"),
    "W to kW": (lambda table: table.assign(a=table["a"] / 1000), "'a' are about 0.001 times"),
    "another column's unit": (lambda table: table.assign(b=table["b"] * 1000), "'b' are about 1000 times"),
    "Celsius to Fahrenheit": (lambda table: table.assign(a=table["a"] * 1.8 + 32), "'a'"),
    "reversed relation": (lambda table: table.assign(b=80 - table["b"]), "'a'"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_fitted_model_adapts_and_names_the_column(model, name):
    change, words = CHANGES[name]
    usual, later = station()[FITTED:], change(station()[FITTED:])
    result = model.reconstruct(gappy(later))
    assert (
        error(result.data, later) / later["a"].std()
        < 2 * error(model.transform(gappy(usual)), usual) / usual["a"].std()
    )
    assert coverage(result, later) > 0.75
    assert 0.6 < result.expected_mae / error(result.data, later) < 2
    assert said(result, words)


def test_more_of_the_same_is_left_alone(model):
    for rows in slice(FITTED, None), slice(1000, 1048):
        assert not said(model.reconstruct(gappy(station())[rows]), "fit")


def test_two_days_are_enough_to_show_another_unit(model, tmp_path):
    model.save(tmp_path / "model")
    batch = gappy(station())[1000:1048]
    assert np.allclose(gw.Imputer.load(tmp_path / "model").transform(batch / 1000) * 1000, model.transform(batch))


def test_a_fitted_forecast_follows_another_unit():
    model = gw.Imputer("mlp", horizon=12).fit(station()[["a"]][:300])
    assert np.allclose(model.forecast(station()[["a"]][:600] * 1000) / 1000, model.forecast(station()[["a"]][:600]))


@pytest.fixture(scope="module")
def live():
    return gw.Imputer(causal=True).fit(station()[["a"]][:FITTED])


@pytest.mark.parametrize(
    "values", [station()["a"] / 1000, 15 + wander(5, 0.99, 0.05), 500 + np.cumsum(wander(6, 0, 2))]
)
def test_far_from_its_fit_a_stream_is_no_worse_than_the_last_reading(live, values):
    later = pd.DataFrame({"a": values}, HOURS)[FITTED:]
    result = live.reconstruct(gappy(later))
    assert error(result.data, later) <= 1.03 * error(gappy(later).ffill(), later)
    assert coverage(result, later) > 0.75
    assert said(result, "'a'")
    batches = [live.update(gappy(later)[start : start + 95]) for start in range(0, len(later), 95)]
    live.reset()
    assert np.allclose(pd.concat(batches), result.data)


def test_a_stream_keeps_a_model_that_still_does_well_at_another_level(live):
    later = station()[["a"]][FITTED:] + 100
    assert error(live.transform(gappy(later)), later) < 0.4 * error(gappy(later).ffill(), later)


def test_a_stream_keeps_its_model_when_the_moves_have_only_grown():
    # A rare storm at the fit keeps the later level within the fitted range.
    fitted = pd.DataFrame({"a": wander(7, 0.5, 1) + 14 * (ROW == 100) - 14 * (ROW == 400)}, HOURS)[:FITTED]
    later = pd.DataFrame({"a": wander(8, 0.5, 4)}, HOURS)[FITTED:]
    result = gw.Imputer("gaussian", causal=True, screen="off").fit(fitted).reconstruct(gappy(later))
    assert not said(result, "carried forward")
    assert error(result.data, later) < 0.85 * error(gappy(later).ffill(), later)
    assert coverage(result, later) > 0.75


def irregular(waits):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.cumsum(waits).round(), "s")
    return pd.DataFrame({"a": np.sin(np.arange(len(waits)) / 30)}, times)


def test_a_hole_in_irregular_times_is_a_gap():
    table = irregular(np.random.default_rng(0).uniform(60, 1200, ROWS) + 7 * 86400 * (ROW == 600))
    table.iloc[900] = np.nan
    gaps = gw.gaps(table)
    assert table.index[599] < gaps["start"][0] < gaps["end"][0] < table.index[600]
    assert gaps["length"].tolist() == [pytest.approx(7 * 86400 / 630, rel=0.05), 1]
    assert gaps["absent_rows"].tolist() == [gaps["length"][0], 0]
    assert said(gw.reconstruct(table, "linear"), "1 hole")


def test_random_waits_and_nights_are_no_gaps():
    waits = 1 + np.random.default_rng(0).exponential(200, ROWS)
    assert gw.gaps(irregular(waits)).empty
    assert gw.gaps(irregular(waits + 16 * 3600 * (ROW % 150 == 149))).empty


def test_means_stay_means_where_a_fitted_model_is_replaced():
    rng, rows = np.random.default_rng(0), np.arange(2000)
    x, skewed, hidden = rng.normal(size=len(rows)), rng.lognormal(0, 1, len(rows)), rows % 50 < 10
    fitted = pd.DataFrame({"x": x, "y": 8 + 2 * x}) + rng.normal(0, 0.05, (len(rows), 2))
    model = gw.Imputer("gaussian", estimate="mean", screen="off").fit(fitted)
    result = model.reconstruct(fitted.assign(y=np.where(hidden, np.nan, skewed)))
    assert any("'y', so gaussian was fitted" in note for note in result.notes)
    assert result.data["y"][hidden].sum() == pytest.approx(skewed[hidden].sum(), rel=0.15)
