"""What screening finds, and what it leaves alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sensors import sensors, stations

import gapweave as gw

ROWS = 1200
ROW = np.arange(ROWS)


def hourly(values):
    return pd.DataFrame(values, pd.date_range("2024", periods=len(values), freq="h"))


def wandering(rng, rows=ROWS):
    return lfilter([1], [1, -0.95], rng.normal(size=rows))


def found(table, **keywords):
    """Each run's column, first row, length and reason."""
    runs = gw.screen(table, **keywords)
    return list(zip(runs.column, table.index.get_indexer(runs.start), runs.length, runs.reason, strict=True))


@pytest.mark.parametrize(
    ("rows", "fault", "reason"),
    [
        (slice(500, 501), lambda b: b + 4, "spike"),
        (slice(500, 503), lambda b: b - 9, "spike"),
        (slice(500, 512), lambda b: 0 * b, "dropout"),
        (slice(500, 512), lambda b: 0 * b + 70, "dropout"),
        (slice(500, 700), lambda b: b + 5, "step"),
    ],
)
def test_a_fault_is_listed_with_its_reason_and_the_expected_value(rows, fault, reason):
    clean = sensors(ROWS, missing=0)
    table = clean.copy()
    table.iloc[rows, 1] = fault(table.b.iloc[rows])
    assert found(table) == [("b", rows.start, rows.stop - rows.start, reason)]
    run = gw.screen(table).iloc[0]
    assert np.abs(clean.b[table.b == run.value] - run.expected).min() < 1.5


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize(("fill", "reason"), [(pd.Series.ffill, "stuck"), (pd.Series.interpolate, "interpolated")])
def test_an_earlier_fill_is_found(fill, reason, decimals):
    table = sensors(ROWS, missing=0)
    table["b"] = fill(table.b.mask((ROW > 600) & (ROW < 631)))
    ((column, start, length, said),) = found(table.round(decimals))
    assert (column, said) == ("b", reason)
    assert (start, length) == pytest.approx((601, 30), abs=2)


def test_a_sensor_can_stick_just_below_its_record():
    values = wandering(np.random.default_rng(0))
    start = np.argsort(values)[-2]
    values = np.insert(values, start, np.full(20, values[start]))
    assert found(hourly(values)) == [(0, start + 1, 20, "stuck")]


def test_a_drift_is_blamed_on_the_sensor_that_left_the_others():
    table = sensors(ROWS, missing=0)
    table["c"] += np.maximum(ROW - 900, 0) / 60
    ((column, start, length, reason),) = found(table)
    assert (column, reason, start + length) == ("c", "drift", ROWS)
    assert 900 < start < 960


def test_a_spike_beside_a_gap_is_found_but_a_change_that_lasts_is_not():
    values = wandering(np.random.default_rng(0))
    values[[300, 611]] += 15
    values[900:] += 15
    values[301:320] = values[600:611] = values[901:920] = np.nan
    assert found(hourly(values)) == [(0, 300, 1, "spike"), (0, 611, 1, "spike")]


def test_linked_groups_vouch_for_each_other():
    rng = np.random.default_rng(0)
    wide = hourly(wandering(rng)[:, None] + rng.normal(0, 0.1, (ROWS, 3)))
    wide.iloc[300] += 15
    wide.iloc[700, 2] += 6
    runs = gw.screen(wide.melt(var_name="station", ignore_index=False), by="station")
    assert runs[["station", "start"]].to_numpy().tolist() == [[2, wide.index[700]]]


def logistic_map(rng):
    values = [0.3]
    for _ in ROW[1:]:
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return np.array(values)


def holidays(rng):
    weekly = np.where(ROW % 7 < 5, 100, 35) * np.where(ROW % 61 == 2, 0.3, 1) * (ROW % 365 != 100)
    return pd.DataFrame(weekly * rng.normal(1, 0.02, ROWS), pd.date_range("2020", periods=ROWS))


NATURAL = {
    "chaos": logistic_map,
    "sine": lambda rng: np.sin(ROW / 7.3),
    "rounded slow sine": lambda rng: np.round(20 * np.sin(ROW / 150), 1),
    "line": lambda rng: 5 - 0.37 * ROW,
    "triangle": lambda rng: np.abs(ROW % 50 - 25.0),
    "sawtooth": lambda rng: -(ROW % 37.0),
    "nightly job": lambda rng: rng.normal(5, 0.1, ROWS) + 20 * (ROW % 24 == 3),
    "bursts": lambda rng: rng.normal(5, 0.1, ROWS) + (rng.random(ROWS) < 0.015) * rng.exponential(20, ROWS),
    "heavy tails": lambda rng: rng.lognormal(0, 1.5, ROWS),
    "crashes": lambda rng: rng.standard_t(2, ROWS).cumsum(),
    "floods": lambda rng: lfilter([1], [1, -0.7], rng.pareto(1.5, ROWS)),
    "rain": lambda rng: np.round((wandering(rng) > 4) * rng.lognormal(0, 1.5, ROWS), 1),
    "rare counts": lambda rng: rng.poisson(0.3, ROWS).astype(float),
    "setpoints": lambda rng: np.repeat(rng.integers(16, 25, 200), rng.geometric(0.03, 200))[:ROWS].astype(float),
    "noisy setpoints": lambda rng: np.repeat(rng.integers(16, 25, 30), 40) + rng.normal(0, 0.05, ROWS),
    "ramps and holds": lambda rng: np.interp(ROW, np.arange(0, 1201, 40), np.repeat(rng.normal(size=16), 2)[:31]),
    "machine": lambda rng: np.repeat(rng.random(100) < 0.85, 12) * rng.normal(50, 1, ROWS),
    "saturation": lambda rng: np.minimum(90 + 2 * wandering(rng), 100),
    "dry spells": lambda rng: np.maximum(3 + wandering(rng), 0),
    "nights": lambda rng: np.maximum(np.sin(ROW * np.pi / 12), 0) * rng.uniform(0.2, 1, ROWS),
    "direction": lambda rng: pd.DataFrame({"wind_dir": (5 * wandering(rng)) % 360}),
    "register": lambda rng: pd.DataFrame({"meter": ((ROW % 400 > 40) * rng.random(ROWS)).cumsum()}),
    "holidays": holidays,
}


@pytest.mark.parametrize("name", NATURAL)
def test_what_is_natural_is_no_fault(name):
    values = NATURAL[name](np.random.default_rng(0))
    table = values if isinstance(values, pd.DataFrame) else hourly(values)
    assert gw.screen(table).length.sum() <= 0.003 * ROWS


def test_short_series_are_left_alone():
    rng = np.random.default_rng(0)
    tables = [hourly(wandering(rng, rows)) for rows in range(1, 80, 2)]
    assert sum(len(gw.screen(table)) for table in tables) == 0


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([-1e-9, 1e-3, 1e12]), st.sampled_from(["linked", "pooled", "separate"]))
def test_units_do_not_matter(seed, factor, groups):
    table = stations("pq", 150, seed)
    table.loc[[40, 220], "a"], table.loc[60:75, "b"] = 12 + table.a.max(), table.b.median()
    scaled = table.assign(a=table.a * factor, b=table.b * factor)
    runs, alike = (gw.screen(each, by="id", groups=groups).iloc[:, :6] for each in (table, scaled))
    assert len(runs) >= 2
    pd.testing.assert_frame_equal(runs, alike)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 2.5, -40, 1e5, np.nan]), st.integers(1, 25)), min_size=1, max_size=30))
def test_the_runs_and_the_mask_agree_on_any_series(runs):
    values = np.repeat(*zip(*runs, strict=True)).astype(float)
    table = pd.DataFrame({"a": values, "b": np.sin(np.arange(len(values))), "c": values[::-1]})
    result = gw.reconstruct(table, "linear", screen="keep", na="none")
    assert result.suspect_runs.length.sum() == result.suspect.sum().sum()
    assert result.data[table.notna()].equals(table)


def test_a_day_that_is_special_every_year_is_no_spike():
    days = pd.date_range("2020-01-01", "2022-12-31")
    is_last_monday_of_may = (days.month == 5) & (days.day_of_week == 0) & (days.day > 24)
    is_special = is_last_monday_of_may | ((days.month == 10) & (days.day == 3))
    visits = pd.Series(100 - 60 * is_special + np.random.default_rng(0).normal(0, 2, len(days)), days)
    visits["2021-03-10"] = 30
    assert gw.screen(visits)["start"].tolist() == [pd.Timestamp("2021-03-10")]


def test_spikes_are_found_in_columns_long_enough_for_threads_and_for_a_sample_of_the_seasons():
    rng, rows = np.random.default_rng(0), np.arange(70_000)
    values = 5 * np.sin(2 * np.pi * rows[:, None] / 24 + [0, 1]) + rng.normal(0, 0.1, (len(rows), 2))
    values[[18_006, 65_010], [0, 1]] += [-3, 3]
    found = gw.screen(pd.DataFrame(values, columns=["a", "b"]))
    assert sorted(found["column"]) == ["a", "b"]
    assert set(found["start"]) == {18_006, 65_010}
