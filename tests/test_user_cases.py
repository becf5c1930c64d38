"""What users of other tools ran into, each with its right result under the default method."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gapweave as gw

_ = np.nan


def filled(*values, **options):
    return gw.fill(np.array(values, dtype=float), **options).tolist()


def hours(*numbers):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(numbers, unit="h")


def test_my_table_back():
    frame = pd.DataFrame({"z": np.arange(10.0) % 3, "a": np.arange(10.0) % 4}, index=list("jihgfedcba"))
    frame.iloc[4] = _
    result = gw.fill(frame)
    assert result.index.equals(frame.index)
    assert list(result) == ["z", "a"]
    assert result.notna().all(axis=None)
    series = gw.fill(frame["a"])
    assert (series.name, list(series.index)) == ("a", list(frame.index))
    assert gw.fill(frame["a"].to_numpy()).shape == (10,)


def test_my_units_back():
    assert filled(1000, _, 1002) == [1000, pytest.approx(1001, abs=0.1), 1002]


def test_ragged_groups():
    frame = pd.DataFrame({"id": [1] * 3 + [2] * 7, "v": [1, _, 3, 10, 11, _, 13, 12, _, 10]})
    assert gw.fill(frame, by="id")["v"].tolist() == pytest.approx([1, 2, 3, 10, 11, 12, 13, 12, 11, 10], abs=0.7)


def test_each_group_keeps_its_level():
    frame = pd.DataFrame({"id": list("AABB"), "v": [1, _, 100, 101]})
    assert gw.fill(frame, by="id")["v"][1] == pytest.approx(1, abs=1)


def test_empty_column():
    result = gw.reconstruct(pd.DataFrame({"dead": [_, _, _], "good": [1, _, 3]}))
    assert result.data["dead"].isna().all()
    assert result.data["good"][1] == pytest.approx(2, abs=0.1)
    assert "Left empty, in a column with no readings: 3 cells of 'dead'." in result.notes


def test_constant_or_tiny():
    assert filled(5, 5, _, 5) == [5] * 4
    assert filled(5, _) == [5, 5]


def test_one_bad_group():
    good = np.sin(np.arange(200) / 5)
    frame = pd.DataFrame({"id": ["good"] * 200 + ["bad"] * 3, "v": [*good, 7, _, 9]})
    frame.loc[100, "v"] = _
    result = gw.fill(frame, by="id")["v"]
    assert result[100] == pytest.approx(good[100], abs=0.05)
    assert 7 <= result[201] <= 9


def test_zeros_are_data():
    assert filled(0, 1, _, 0) in ([0, 1, 0, 0], [0, 1, 1, 0])
    hour = np.arange(24 * 30)
    cloud = np.random.default_rng(0).uniform(0.4, 1, len(hour))
    sunshine = np.where((hour % 24 > 6) & (hour % 24 < 18), -800 * np.cos(2 * np.pi * hour / 24) * cloud, 0)
    night = slice(24 * 10 - 2, 24 * 10 + 3)
    sunshine[night] = _
    assert gw.fill(pd.Series(sunshine, hours(*hour))).iloc[night].tolist() == [0] * 5


def test_a_gap_whole_or_not_at_all():
    assert filled(0, _, _, 3, _, _, _, 7, max_gap=2) == pytest.approx([0, 1, 2, 3, _, _, _, 7], abs=0.2, nan_ok=True)


def test_limit_as_a_duration():
    series = pd.Series([0, _, _, _, 4, _, _, _, _, 9], hours(*range(10)))
    assert gw.fill(series, max_gap="3h").isna().tolist() == [False] * 5 + [True] * 4 + [False]


def test_edges():
    assert filled(_, 100, 101)[0] == pytest.approx(100, abs=1.5)
    assert np.isnan(filled(_, 100, 101, edges=False)[0])


@pytest.mark.parametrize("times", [[0, 1, 10], hours(0, 1, 10), hours(0, 24, 240)])
def test_real_time(times):
    assert gw.fill(pd.DataFrame({"at": times, "v": [0, _, 10]}), "linear", time="at")["v"][1] == pytest.approx(1)


def test_no_invented_weekends():
    days = pd.bdate_range("2024-04-22", periods=10)
    prices = pd.Series(np.arange(10.0) % 4, days).drop(pd.Timestamp("2024-05-01"))
    assert gw.fill(prices, insert_rows=True).index.tolist() == days.tolist()


def test_absent_rows():
    series = pd.Series([1.0, 2, 5], hours(0, 1, 4))
    assert gw.gaps(series)[["start", "end", "length", "absent_rows"]].to_numpy().tolist() == [[*hours(2, 3), 2, 2]]
    assert any("2 absent rows" in note for note in gw.reconstruct(series).notes)


@pytest.mark.parametrize("hidden", [slice(200, None), slice(100)])
def test_a_trend_at_the_edge(hidden):
    line = np.arange(300.0)
    noisy = line + np.random.default_rng(0).normal(0, 2, 300)
    noisy[hidden] = _
    assert np.abs(gw.fill(noisy) - line)[hidden].max() < 15


def test_wind_direction():
    assert abs((filled(350, _, 10, circular=0)[1] + 180) % 360 - 180) < 3


def test_a_meter_register():
    assert filled(100, _, _, 130, cumulative=0) == pytest.approx([100, 110, 120, 130], abs=2)


def test_use_the_other_columns():
    x = np.cumsum(np.random.default_rng(0).normal(size=400))
    frame = pd.DataFrame({"x": x, "y": 2 * x})
    frame.loc[150:229, "y"] = _
    assert np.abs(gw.fill(frame)["y"] - 2 * x).max() < 0.2


def test_a_peak_that_another_column_shows_is_not_clipped():
    x = np.arange(300.0) + np.random.default_rng(0).uniform(0, 0.9, 300)
    x[140:160] += 400 * np.hanning(20)
    frame = pd.DataFrame({"x": x, "y": 2 * x})
    frame.loc[135:165, "y"] = _
    assert gw.fill(frame)["y"].max() > 1.5 * frame["y"].max()


def test_find_the_season():
    values = np.tile([1.0, 5, 9, 5], 6)
    values[14] = _
    assert gw.fill(values)[14] == pytest.approx(9, abs=0.5)


def test_long_seasons():
    rng = np.random.default_rng(0)
    season = 10 * np.sin(2 * np.pi * np.arange(3000) / 365.25)
    series = pd.Series(season + rng.normal(size=3000), pd.date_range("2010-01-01", periods=3000))
    hidden = rng.random(3000) < 0.3
    assert np.abs(gw.fill(series.mask(hidden)) - season)[hidden].mean() < 0.5


def test_same_answer_twice():
    values = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=0)
    values[values % 1 < 0.1] = _
    assert np.array_equal(gw.fill(values), gw.fill(values))


def test_bounded_memory():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((20_000, 8)) < 0.01, _, rng.normal(size=(20_000, 8)))
    gw.fill(values[:200], "knn")
    tracemalloc.start()
    gw.fill(values, "knn")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(values) ** 2 / 2


def test_quiet_and_light_import():
    code = "import sys, gapweave; gapweave.DataError; gapweave.methods; sys.exit('numpy' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"", b"")


def test_new_groups():
    def table(ids):
        wave = np.sin(np.arange(60) / 3)
        return pd.concat([pd.DataFrame({"id": id, "v": 10 * id + wave}) for id in ids], ignore_index=True)

    truth = table(range(5))
    gappy = truth.assign(v=truth["v"].mask(truth.index % 60 == 30))
    assert (gw.Imputer(by="id").fit(table(range(3))).transform(gappy) - truth).abs().max(axis=None) < 0.2


@pytest.mark.parametrize("x", [np.random.default_rng(0).uniform(0, 50, 200), np.arange(100.0)])
def test_a_column_complete_at_fit(x):
    imputer = gw.Imputer().fit(np.column_stack([x, 2 * x]))
    assert imputer.transform([[33, _]])[0, 1] == pytest.approx(66, abs=2)


def random_walk_with_a_gap():
    walk = np.random.default_rng(0).normal(size=600).cumsum()
    walk[300:309] = _
    return walk


def test_intervals():
    lower, upper = gw.reconstruct(random_walk_with_a_gap()).interval(0.9)
    width = (upper - lower)[300:309]
    assert 3 <= width.argmax() <= 5
    assert width[4] > 1.2 * max(width[0], width[8])


def test_several_draws():
    walk = random_walk_with_a_gap()
    draws = np.array(gw.reconstruct(walk).draws(7))
    assert len(draws) == 7
    assert np.array_equal(np.ptp(draws, axis=0) > 0, np.isnan(walk))


def test_no_look_ahead():
    walk = random_walk_with_a_gap()
    imputer = gw.Imputer(causal=True).fit(walk[:250])
    assert imputer.transform(walk[250:305]) == pytest.approx(imputer.transform(walk[250:])[:55])


@pytest.mark.parametrize(("gap", "seed"), [(slice(250, None), 3), (slice(250, None), 8), (slice(100, 220), 3)])
def test_a_shower_at_the_edge_of_a_long_gap_is_not_carried_through_it(gap, seed):
    rng = np.random.default_rng(seed)
    rain = np.convolve(rng.exponential(3, 300) * (rng.random(300) < 0.06), [1, 0.5], "same").round(1)
    rain[gap.start - 2 : gap.start] = 3, 14
    table = pd.DataFrame({"rain": rain, "level": rng.normal(size=300).cumsum()})
    table.iloc[gap] = np.nan
    assert gw.fill(table)["rain"][gap][10:].max() < 2
