"""Causal mode, on tables: no fill depends on a later row, or on how the rows come in batches."""

import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sensors import reloaded, sensors, stations

import gapweave as gw
from gapweave.api import reconstruct_with

_ = np.nan
ROWS = 90
SETUPS = {
    "locf": {"method": "locf", "max_gap": "3h", "edges": False},
    "gaussian, pooled": {"method": "gaussian", "groups": "pooled", "estimate": "mean", "max_gap": 4},
    "gaussian, separate": {"method": "gaussian", "groups": "separate"},
    "weave": {"method": "weave", "groups": "pooled"},
}


def network(names, rows, seed, start="2024-05-01"):
    """A long table in order of time, with every kind of column, some absent rows, and times as text."""
    rng = np.random.default_rng(seed)
    data = stations(names, rows, seed % 1000, missing=0, start=start)
    use = rng.gamma(2, size=len(data))
    measured = data[["a", "b"]].assign(
        wind_dir=(340 + 20 * data["a"]) % 360,
        meter=pd.Series(use).groupby(data["id"]).cumsum(),
        count=pd.array(rng.poisson(3, len(data)), dtype="Int64"),
        height=data["id"].map(ord).astype(float),
        rain=0.0,
    )
    data = data[["time", "id"]].join(measured.mask(rng.random(measured.shape) < 0.25))
    data = data[rng.random(len(data)) < 0.9].sort_values("time", kind="stable", ignore_index=True)
    return data.assign(time=data["time"].dt.strftime("%m/%d/%Y %H:%M"))


def troubled(seed):
    """Later data with what the fit never saw: a new group, a code, rain, a negative level, a reset, a long silence."""
    rng, data = np.random.default_rng(seed), network("pqr", 40, seed, "2024-06-01").iloc[:ROWS]
    for column, value in {"a": -9999, "b": -3, "rain": 2.5, "meter": 0.1, "height": 7}.items():
        data.loc[rng.integers(ROWS), column] = value
    data["b"] += 60 * (data["id"] == "q")
    times = pd.to_datetime(data["time"]) + pd.to_timedelta(9 * (data.index > rng.integers(ROWS)), "D")
    times += pd.to_timedelta(rng.choice([0, 2, 38], ROWS, p=[0.7, 0.2, 0.1]), "min")
    return data.assign(time=times.dt.strftime("%m/%d/%Y %H:%M"))


@cache
def fitted(setup):
    return gw.Imputer(causal=True, by="id", **SETUPS[setup]).fit(network("pq", 330, 0))


def streamed(imputer, data, cuts=None):
    edges = range(len(data) + 1) if cuts is None else [0, *sorted(cuts), len(data)]
    imputer.reset()
    return pd.concat([imputer.update(data.iloc[start:stop]) for start, stop in pairwise(edges)])


def locf(values, **options):
    return gw.Imputer("locf", causal=True, **options).fit(values).transform(values)


@pytest.mark.parametrize("setup", SETUPS)
@given(seed=st.integers(0, 10_000), rows=st.integers(1, ROWS))
@settings(max_examples=10, derandomize=True, deadline=None)
def test_appending_rows_changes_no_earlier_fill(setup, seed, rows):
    data = troubled(seed)
    whole = fitted(setup).transform(data)
    assert_frame_equal(fitted(setup).transform(data.iloc[:rows]), whole.iloc[:rows], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("setup", SETUPS)
@given(seed=st.integers(0, 10_000), cuts=st.lists(st.integers(0, ROWS), max_size=5))
@settings(max_examples=6, derandomize=True, deadline=None)
def test_batches_get_the_values_of_one_transform(setup, seed, cuts):
    data = troubled(seed)
    assert_frame_equal(streamed(fitted(setup), data, cuts), fitted(setup).transform(data), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("setup", SETUPS)
def test_a_stream_survives_saving(setup, tmp_path):
    data, imputer = troubled(1), fitted(setup).reset()
    imputer.update(data.iloc[:40])
    loaded = reloaded(imputer, tmp_path)
    assert_frame_equal(loaded.update(data.iloc[40:]), imputer.update(data.iloc[40:]), check_exact=True)


def test_what_is_remembered_does_not_grow():
    imputer, sizes = fitted("weave").reset(), set()
    for start in ("2025-01-01", "2025-01-10", "2025-03-01"):
        imputer.update(network("pq", 100, 1, start))
        sizes.add(len(pickle.dumps(imputer._state)))
    assert len(sizes) == 1


def test_locf_is_the_forward_fill_of_pandas():
    data = stations("pqr", 50, missing=0.4).assign(meter=lambda data: data["b"].cumsum()).sample(frac=1, random_state=0)
    expected = data.sort_values("time").groupby("id").ffill(limit=2).loc[data.index]
    assert_frame_equal(locf(data, by="id", max_gap=2, edges=False).drop(columns="id"), expected)


def test_max_gap_fills_a_gap_s_first_rows_and_edges_concerns_the_start():
    values = np.array([_, _, _, 1, _, _, _, 5, _])
    np.testing.assert_array_equal(locf(values, max_gap=2, edges=False), [_, _, _, 1, 1, 1, _, 5, 5])
    np.testing.assert_array_equal(locf(values, max_gap=2), [3, 3, _, 1, 1, 1, _, 5, 5])


@pytest.mark.parametrize("limit", [3, "3h"])
def test_absent_rows_count_towards_max_gap(limit):
    series = pd.Series([1, 2, 3, _, _, 4], pd.Timestamp("2024") + pd.to_timedelta([0, 1, 2, 5, 6, 7], "h"))
    np.testing.assert_array_equal(locf(series, max_gap=limit), [1, 2, 3, 3, _, 4])


def test_a_register_counts_on_far_beyond_its_fitted_range():
    total = pd.Series(np.cumsum(np.random.default_rng(0).uniform(9, 11, 900)))
    imputer = gw.Imputer("gaussian", causal=True).fit(total[:300])
    filled = imputer.transform(total[800:].mask(total.index.to_series().between(850, 859)))
    # Ten steps add 100.
    assert (filled - total[800:]).abs().max() < 10


def test_a_daily_total_starts_again_at_midnight():
    index = pd.date_range("2024-01-01", periods=24 * 12, freq="h")
    total = pd.Series(np.random.default_rng(0).uniform(0.9, 1.1, len(index)), index).groupby(index.date).cumsum()
    gappy = total.mask((np.arange(len(index)) - 260) // 8 == 0)
    assert (gw.Imputer("gaussian", causal=True).fit(total[:240]).transform(gappy) - total).abs().max() < 0.5


def test_a_direction_goes_the_short_way():
    angle = np.random.default_rng(0).normal(0, 10, 200) % 360
    filled = gw.Imputer("gaussian", causal=True, circular=0).fit(angle).transform(np.array([350, 10, _]))
    assert abs((filled[2] + 180) % 360 - 180) < 10


@pytest.mark.parametrize(
    "times",
    [
        lambda index: {},
        lambda index: {"time": index.strftime("%H:%M")},
        lambda index: {"time": index.tz_localize("UTC").tz_convert("Europe/Berlin").tz_localize(None)},
        lambda index: {"timestamp": (index - pd.Timestamp("1970")) // pd.Timedelta("1s")},
        lambda index: {"date": index.strftime("%d.%m.%Y"), "time": index.strftime("%H:%M")},
        lambda index: {"year": index.year, "month": index.month, "day": index.day, "hour": index.hour},
        lambda index: {"time": pd.bdate_range(index[0], periods=len(index))},
        lambda index: {"time": pd.date_range(index[0], periods=len(index), freq="ME")},
        lambda index: {"time": np.random.default_rng(0).exponential(size=len(index)).cumsum()},
    ],
    ids=["rows", "hours", "local", "unix", "two columns", "parts", "working days", "months", "irregular"],
)
def test_every_kind_of_time_runs_on_one_row_at_a_time(times, request):
    data = sensors(60, missing=0.4, start="2024-10-26 17:00")
    data = data.assign(**times(data.index)).reset_index(drop=True)
    zone = "Europe/Berlin" if "local" in request.node.name else None
    imputer = gw.Imputer("locf", causal=True, max_gap=1, edges=False, timezone=zone).fit(data)
    assert_frame_equal(streamed(imputer, data[:12]), data[:12].ffill(limit=1))


def test_linked_groups_and_3d_arrays_come_a_step_at_a_time():
    array = np.stack([sensors(120, seed).to_numpy() for seed in (0, 1)])
    imputer = gw.Imputer("gaussian", causal=True, groups="linked").fit(array)
    batches = [imputer.update(array[:, start : start + 50]) for start in (0, 50, 100)]
    np.testing.assert_allclose(np.concatenate(batches, axis=1), imputer.transform(array))

    data = stations("pq", 30).sort_values("time")
    imputer = gw.Imputer("locf", causal=True, by="id", groups="linked").fit(data)
    imputer.update(data[:3])
    with pytest.raises(gw.DataError, match="must come in one batch"):
        imputer.update(data[3:])


def test_an_old_row_is_refused_and_changes_nothing():
    data, imputer = troubled(2), fitted("gaussian, pooled").reset()
    imputer.update(data.iloc[:40])
    with pytest.raises(gw.DataError, match="not later than"):
        imputer.update(data.iloc[39:])
    assert_frame_equal(imputer.update(data.iloc[40:]), imputer.transform(data).iloc[40:])


def test_intervals_and_inserted_rows():
    truth = sensors(300, seed=1, missing=0)
    data = sensors(300, seed=1).drop(truth.index[100:103])
    model = gw.Imputer(causal=True).fit(sensors(400)).fitted_
    result = reconstruct_with(model.changed(insert_rows=True), data)
    assert_frame_equal(result.data.loc[data.index], reconstruct_with(model, data).data, rtol=1e-6)
    lower, upper = result.interval(0.9)
    assert 0.75 < ((lower <= truth) & (truth <= upper)).to_numpy()[result.was_filled].mean() < 1


def test_a_register_gets_an_interval_but_no_error_in_other_units():
    result = fitted("gaussian, pooled").reconstruct(troubled(3))
    lower, upper = (side["meter"][result.was_filled["meter"]] for side in result.interval(0.9))
    assert (upper > lower).mean() > 0.8
    assert result.by_column["expected_mae"].notna()[["a", "meter"]].tolist() == [True, False]


def test_other_methods_refuse():
    with pytest.raises(gw.OptionError, match="weave, gaussian or locf"):
        gw.Imputer("linear", causal=True).fit(sensors())
    with pytest.raises(gw.OptionError, match="causal=True"):
        gw.Imputer("locf").fit(sensors()).update(sensors())


def readings_at(times, **columns):
    return pd.DataFrame({"time": times, "x": np.arange(len(times)) + 0.5, **columns})


@pytest.mark.parametrize("step", ["min", "h", "D", "MS", "YS"])
@pytest.mark.parametrize("before", [0, 3], ids=["alone", "after right rows"])
def test_a_row_ten_years_ahead_is_refused_and_the_stream_goes_on(step, before):
    data = readings_at(pd.date_range("1990-01-01", periods=50, freq=step))
    live = gw.Imputer("locf", causal=True).fit(data[:40])
    live.update(data[:40])
    batch = data[40 : 41 + before].copy()
    batch.loc[40 + before, "time"] += pd.DateOffset(years=10)
    state, last = pickle.dumps(live._state), str(data["time"][39 + before]).removesuffix(" 00:00:00")
    with pytest.raises(gw.DataError, match=f"far ahead.* {last}\\. .*allow_jump=True"):
        live.update(batch)
    assert pickle.dumps(live._state) == state
    assert live.update(data[40:].assign(x=_))["x"].eq(39.5).all()


def test_a_jump_in_plain_numbers_is_refused_until_it_is_allowed():
    live = gw.Imputer("locf", causal=True, time="time").fit(readings_at(np.arange(20)))
    live.update(readings_at(np.arange(20)))
    with pytest.raises(gw.DataError, match="far ahead"):
        live.update(readings_at([20_000]))
    assert live.update(readings_at([20_000], x=_), allow_jump=True)["x"].tolist() == [19.5]


def test_real_silences_and_new_groups_are_not_taken_for_wrong_times():
    def days(start, count, group):
        return readings_at(pd.date_range(start, periods=count), id=group)

    live = gw.Imputer("locf", causal=True, by="id").fit(days("2020-01-01", 30, "p"))
    history = pd.concat([days("2015-01-01", 9, "p"), days("2020-01-01", 9, "p"), days("2020-01-01", 9, "q")])
    back_after_years = pd.concat([days("2020-06-01", 900, "p"), days("2022-11-01", 1, "q")])
    for batch in (history, days("2020-05-01", 1, "p"), back_after_years, days("2140-01-01", 2, "r")):
        assert len(live.update(batch)) == len(batch)


@pytest.mark.parametrize("level", [0, 300], ids=["as at the fit", "far from the fit"])
def test_an_exact_sum_holds_in_a_stream(level):
    def with_total(table):
        return table[["a", "b"]].assign(total=table["a"] + table["b"])

    live = gw.Imputer("gaussian", causal=True).fit(with_total(sensors(200, missing=0)))
    truth = with_total(sensors(150, seed=1, missing=0, start="2024-09-01") + np.array([level, 0, 0]))
    hidden = np.random.default_rng(0).integers(9, size=(150, 1)) == np.arange(3)
    assert_frame_equal(streamed(live, truth.mask(hidden), [1, 50, 51]), truth, rtol=1e-4)
