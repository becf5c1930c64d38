"""What the columns mean: codes, words, roles and kinds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw

_ = np.nan
RNG = np.random.default_rng(0)
TEMPERATURE = RNG.normal(10, 8, 500).round(1)
PRESSURE = RNG.normal(1005, 5, 500).round()
TRAFFIC = RNG.lognormal(5, 0.8, 500).round()


def holding(values, code, count):
    return np.where(np.arange(len(values)) < count, code, values)


def linear(data, **options):
    return gw.reconstruct(data, "linear", **options)


@pytest.mark.parametrize(
    ("values", "code", "count"),
    [(TEMPERATURE, -9999, 1), (TEMPERATURE, 999.9, 3), (TEMPERATURE, -99, 400), (TRAFFIC * 100, -999, 2)],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_standard_code_is_missing_and_noted(values, code, count, dtype):
    data = holding(values, code, count).astype(dtype)
    result = linear(data)
    assert result.was_filled.sum() == count
    assert f"The code {code} was read as missing" in result.notes[0]
    assert not linear(data, na="none").was_filled.any()


@pytest.mark.parametrize(
    ("values", "code", "count"),
    [(TEMPERATURE, -200, 2), (TEMPERATURE, -200, 450), (TEMPERATURE, 99, 30), (TRAFFIC, -200, 9), (PRESSURE, -1, 3)],
)
def test_another_value_that_stands_apart_stops_the_run(values, code, count):
    data = holding(values, code, count)
    with pytest.raises(gw.DataError, match=f"holds {code} in {count} cells.*--na"):
        linear(data)
    assert linear(data, na=code).was_filled.sum() == count
    assert linear(data, na={0: str(code)}).was_filled.sum() == count
    assert not linear(data, na="none").was_filled.any()


@pytest.mark.parametrize(
    "values",
    [
        holding(PRESSURE, 999, 9),
        holding(PRESSURE, 0, 200),
        (holding(PRESSURE, 0, 200) - 600) / 491.7,
        holding(TEMPERATURE, 735, 1),
        np.full(9, 999.0),
        np.tile([0, 50, 1500.0], 30),
    ],
)
def test_readings_are_not_codes(values):
    assert not linear(values).was_filled.any()


@given(st.integers(0, 10_000), st.sampled_from([8, 40, 400]))
def test_ordinary_series_raise_no_alarm(seed, rows):
    rng = np.random.default_rng(seed)
    showers = rng.exponential(3, rows) * (rng.random(rows) < 0.1)
    columns = [rng.poisson(0.3, rows), rng.lognormal(2, 1.5, rows), showers, rng.standard_t(2, rows)]
    values = np.column_stack([*columns, rng.normal(size=rows).cumsum(), rng.uniform(0, 360, rows)]).round(1)
    values[rows // 2] = _
    assert all("rounded to 0 or 1" in note for note in linear(values).notes)


def test_codes_are_judged_within_each_variable_of_a_long_table():
    frame = pd.DataFrame({"kind": ["t"] * 500 + ["p"] * 500, "v": [*holding(TEMPERATURE, 999, 2), *PRESSURE]})
    assert np.flatnonzero(linear(frame, by="kind").was_filled["v"]).tolist() == [0, 1]


def test_a_code_that_is_not_filled_comes_back_empty():
    assert linear(pd.Series([-9999, 3, 4]), edges=False).data.isna().tolist() == [True, False, False]


def test_infinities_can_be_declared_missing():
    assert linear(np.array([1, np.inf, 3]), na=np.inf).data.tolist() == [1, 2, 3]


def test_masks_by_cell_by_row_and_by_column():
    frame = pd.DataFrame({"a": [1.0, 9, 3], "b": [2.0, 9, 4]})
    bad = frame["a"] > 5
    for mask in (frame > 5, (frame > 5).to_numpy(), bad, bad[::-1]):
        assert linear(frame, mask=mask).data.iloc[1].tolist() == [2, 3]
    assert linear(frame, mask={"b": bad}).data.iloc[1].tolist() == [9, 3]


def test_words_among_numbers_are_gaps_and_limits_of_detection_are_kept():
    result = linear(pd.DataFrame({"flow": ["1,5", "Ice", "2,5", "<0,5", None, "3,25"], "site": ["007"] * 5 + [None]}))
    assert result.data["flow"].tolist() == ["1,5", "2,00", "2,5", "<0,5", "3,00", "3,25"]
    assert not result.was_filled["site"].any()
    assert all(text in " ".join(result.notes) for text in ("'Ice'", "'<0,5'"))


def test_numbers_with_units_are_not_skipped_silently():
    assert "'rh'" in linear(pd.DataFrame({"rh": ["55%", None, "57%"], "v": [1, 2, 3]})).notes[0]


def test_an_inserted_row_copies_labels_and_leaves_flags_and_record_numbers_empty(panels_seen):
    frame = pd.DataFrame({"RECORD": [7, 8, 9], "t": pd.to_datetime([0, 1, 3], unit="h"), "NO": [1.0, 2, 4]})
    frame = frame.assign(NO_cd="P", NO_qc=0, agency_cd="USGS", site_no=3401385, event=[None, "Logged", None])
    row = linear(frame, insert_rows=True).data.iloc[2]
    assert row[["NO", "agency_cd", "site_no"]].tolist() == [3, "USGS", 3401385]
    assert row[["RECORD", "NO_cd", "NO_qc", "event"]].isna().all()
    assert panels_seen(frame, insert_rows=True)[0].columns == 1


def test_a_flag_with_gaps_is_skipped_aloud_and_can_be_asked_for():
    frame = pd.DataFrame({"v": [1, _, 3], "v_qc": [2, _, 2], "flag": [0, _, 0]})
    result = linear(frame)
    assert result.was_filled.iloc[1].tolist() == [True, False, True]
    assert "'v_qc'" in result.notes[0]
    assert linear(frame, columns="v_qc").data["v_qc"][1] == 2


def test_other_columns_inform_the_fill_unless_ignored(panels_seen):
    frame = pd.DataFrame({"a": [1, _, 3], "b": [1, _, 2], "c": [4, 3, 5]})
    assert linear(frame, columns="a").data.iloc[1].isna().tolist() == [False, True, False]
    assert panels_seen(frame, columns="a", ignore="c")[0].columns == 2


def test_a_direction_is_known_by_its_name_or_by_its_wrapping():
    degrees = (RNG.normal(0, 25, 300)).round() % 360
    degrees[99:102] = 350, _, 20
    for data in (pd.Series(degrees), pd.Series(degrees[99:102], name="WindDir_Avg")):
        result = linear(data)
        assert result.data[result.was_filled].tolist() == pytest.approx([5])
        assert "direction" in result.notes[0]
        assert linear(data, circular="none").data[result.was_filled].tolist() == [185]


def test_other_periods_and_signed_angles():
    assert linear(np.array([23, _, 3]), circular={0: 24}).data[1] == pytest.approx(1)
    assert linear(np.array([170, _, -150]), circular=0).data[1] == pytest.approx(-170)


@given(st.integers(0, 1000), st.sampled_from(["mean", "locf", "linear"]))
def test_a_register_never_falls_even_if_nobody_says_so(seed, method):
    rng = np.random.default_rng(seed)
    register = np.cumsum(rng.exponential(size=100) * (rng.random(100) < 0.7))
    register[rng.random(100) < 0.3] = _
    assert (np.diff(gw.fill(register, method)) >= 0).all()


def test_a_register_runs_through_a_reset():
    result = linear(np.array([100, 110, 120, _, _, _, 15, 25]), cumulative=0)
    assert result.data.tolist() == pytest.approx([100, 110, 120, 130, 140, 5, 15, 25])


def test_a_daily_total_resets_on_schedule_inside_a_gap():
    total = np.tile(np.arange(24.0), 10)
    total[44:76] = _
    filled = linear(total).data
    assert (np.flatnonzero(np.diff(filled) < 0) % 24 == 23).all()
    assert filled[47] >= total[43] > total[76] >= filled[72]


def test_a_monotone_trend_keeps_its_straight_line():
    values = np.arange(60.0) ** 2
    values[20:23] = _
    assert linear(values).data[19:24] == pytest.approx(np.linspace(19**2, 23**2, 5))


class Overshooting(gw.methods.Linear):
    def fit(self, panel, rng):
        class Model(type(super().fit(panel, rng))):
            def fill(self, panel):
                return np.where(np.arange(panel.rows)[:, None] % 2, 1e6 + 0.4, -1e6) + np.zeros(panel.columns)

        return Model(None)


@pytest.mark.parametrize(
    ("column", "bounds", "expected"),
    [
        (pd.Series([_, _, 1, 3, 2, 4, 2]), None, [0, 1e6 + 0.4]),
        (pd.Series([_, _, 1, 3]), (None, 2), [-1e6, 2]),
        (pd.Series([_, _, *[1, 0] * 5]), (-5, 5), [0, 1]),
        (pd.Series([_, _, -1, 3], dtype="Int8"), None, [-128, 127]),
        (pd.Series([_, _, -1, 3], dtype="Int64"), (-2.5, 3.5), [-2, 3]),
        (pd.Series([_, _, *np.minimum(TEMPERATURE + 85, 100)]), None, [0, 100]),
    ],
)
def test_fills_are_brought_within_what_is_possible(column, bounds, expected):
    assert gw.fill(column, Overshooting(), bounds=bounds)[:2].tolist() == expected


def test_a_switch_is_guessed_only_from_evidence():
    times = pd.to_datetime([0, 15, 21, 40], unit="h")
    assert linear(pd.Series([0, _, 1, 1], times)).data.iloc[1] == pytest.approx(15 / 21)
    assert linear(pd.Series([0, _, 1, 0], times)).data.iloc[1] == 1
    assert linear(pd.Series([False, None, True, True], times)).data.iloc[1] is True


def test_two_positive_readings_set_no_bound():
    assert gw.fill(pd.Series([_, _, 1, 3]), Overshooting())[0] < 0


@pytest.mark.parametrize("blank", [_, -9999])
def test_a_mark_of_presence_is_not_filled(blank):
    frame = pd.DataFrame({"t": TEMPERATURE, "thunder": np.where(np.arange(500) % 90, blank, 1)})
    result = linear(frame.assign(rate=holding(np.ones(500), _, 9)))
    assert result.data[["t", "thunder"]].equals(frame)
    assert (result.data["rate"] == 1).all()
    assert any("marks of presence" in note and "'thunder'" in note for note in result.notes)
    assert (linear(frame, columns="thunder").data["thunder"] == 1).all()


def test_a_constant_one_is_filled_through_an_outage():
    frame = pd.DataFrame({"air": holding(TEMPERATURE, _, 200), "on": holding(np.ones(500), _, 200)})
    assert (linear(frame).data["on"] == 1).all()


def test_counters_and_clocks_are_not_measurements():
    rows = np.arange(500.0)
    times = pd.date_range("2024-01-01", periods=500, freq="h")
    others = {"packet_counter": rows % 256, "uptime_ms": (rows % 300) * 3.6e6 + PRESSURE, "hour": (rows + 2) % 24}
    measured = {"response_time": TRAFFIC, "num_cars": TRAFFIC[::-1], "runtime_minutes": TRAFFIC % 60}
    frame = pd.DataFrame(others | measured, times)
    frame.iloc[[23, 255]] = _
    result = linear(frame.drop(times[100]), insert_rows=True)
    assert result.was_filled.sum().tolist() == [0, 0, 0, 3, 3, 3]
    assert all(repr(name) in " ".join(result.notes) for name in others)


def test_an_integer_too_long_for_a_float_passes_through():
    frame = pd.DataFrame({"t": pd.to_datetime([0, 1, 3], unit="h"), "v": [1.0, 2, 4], "card": 8944500102198304823})
    assert linear(frame, insert_rows=True).data["card"].tolist() == [8944500102198304823] * 4


def test_labels_that_differ_only_in_case_or_spaces_are_noted():
    frame = pd.DataFrame({"site": ["North", "north ", "South"] * 3, "v": np.arange(9.0) % 4})
    assert any("'North' and 'north '" in note for note in linear(frame, by="site").notes)


def test_a_guess_is_noted_only_where_it_changes_a_fill():
    frame = pd.DataFrame({"rain": [_, _, 0, 2, 0, 5, 1], "on": [_, _, 0, 1, 0, 1, 1], "air": [_, _, -1, 2, 0, 5, 1]})
    switch, bound = gw.reconstruct(frame, Overshooting()).notes
    assert "rounded to 0 or 1, as all the readings are: 'on'." in switch
    assert ": 'rain' (at least 0)." in bound
    assert linear(frame).notes == []
    assert gw.reconstruct(frame[["rain"]], Overshooting(), bounds=(0, 9)).notes == []
