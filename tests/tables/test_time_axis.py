"""Time columns, zones and grids. The oracle is a complete table: drop rows, and the same ones must come back."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw

HOURS = pd.date_range("2021-03-01", periods=100, freq="h")
MONTHS = pd.date_range("2019-01-01", periods=30, freq="MS")


def table(**times):
    frame = pd.DataFrame(times)
    return frame.assign(v=np.arange(len(frame)) * -0.5)


def assert_restores(frame, dropped=(5, 23, 24), **options):
    result = gw.reconstruct(frame.drop(frame.index[list(dropped)]), "linear", insert_rows=True, **options)
    pd.testing.assert_frame_equal(result.data, frame, check_freq=False)
    assert np.flatnonzero(result.source_rows < 0).tolist() == sorted(dropped)
    return result


def seconds(numbers):
    return HOURS[0] + pd.to_timedelta(numbers, unit="s")


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.000 -0500",
        "%d-%b-%Y %H.%M.%S",
        "%a, %d %B %Y %H:%M GMT",
        "%Y%m%d%H",
    ],
)
def test_inserted_times_are_written_like_the_others(form):
    assert_restores(table(when=HOURS.strftime(form)))


@pytest.mark.parametrize("form", ["%Y-%m", "%b %Y", "%d/%m/%Y", "%m/%d/%Y"])
def test_months_as_text(form):
    assert_restores(table(when=MONTHS.strftime(form)))


LAYOUTS = {
    "no leading zeros": {"when": [f"{t.month}/{t.day}/{t.year} {t.hour}:00" for t in HOURS]},
    "hour 24": {"when": [f"{t:%Y-%m-%d} {t.hour + 1:02}:00" for t in HOURS]},
    "date and time": {"day": HOURS.strftime("%m/%d/%Y"), "clock": HOURS.strftime("%I:%M %p")},
    "objects": {"day": HOURS.date, "clock": HOURS.time},
    "hour ending": {"date": HOURS.strftime("%Y-%m-%d"), "Hour": HOURS.hour + 1},
    "parts": {"#YY": HOURS.year, "MM": HOURS.month, "DD": HOURS.day, "hh": HOURS.hour, "mm": 50},
    "day of year": {"Year": HOURS.year, "DoY": HOURS.day_of_year, "Hour": HOURS.hour + 0.5},
    "month names": {"Year": MONTHS.year, "Month": MONTHS.strftime("%b")},
    "quarters": {"when": pd.period_range("2015Q1", periods=30, freq="Q").astype(str)},
    "restated": {"when": HOURS, "hour": HOURS.hour, "date": HOURS.date, "until": HOURS + pd.Timedelta("1h")},
    "digits": {"TIMESTAMP_START": HOURS.strftime("%Y%m%d%H%M").astype(int)},
    "unix": {"timestamp": HOURS.as_unit("ms").asi8},
    "time of day": {"time": HOURS.strftime("%H:%M:%S")},
    "numbers": {"time_s": np.arange(50) / 10},
    "a constant date first": {"exported": "2022-01-31", "when": HOURS},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_time_is_found_in_any_layout(layout):
    assert_restores(table(**LAYOUTS[layout]))


def test_unnamed_parts_go_by_their_order():
    assert_restores(table(a=HOURS.year, b=HOURS.day_of_year, c=HOURS.hour * 100), time=["a", "b", "c"])


def test_midnight_may_lack_its_time():
    frame = table(when=[f"{t:%d.%m.%Y %H:%M}".removesuffix(" 00:00") for t in HOURS])
    assert_restores(frame, dropped=[23, 25])


def test_dates_in_order_either_way_need_a_format():
    frame = table(when=MONTHS[:12].strftime("%d/%m/%Y"))
    with pytest.raises(gw.DataError, match=r"01 February 2019 or 02 January 2019.*--time-format"):
        gw.fill(frame)
    assert "every 1 month" in assert_restores(frame, [4], time_format="%d/%m/%Y").time_axis


def test_a_cell_that_is_no_time_is_named():
    with pytest.raises(gw.DataError, match="Row 100 of 'when' holds 'Total'"):
        gw.fill(table(when=[*HOURS[:-1].astype(str), "Total"]))


def test_rows_without_a_time_stay_as_they_are():
    result = gw.reconstruct(pd.DataFrame({"t": [*HOURS[:3], pd.NaT], "v": [1, None, 3, None]}), "linear")
    assert result.data["v"].tolist() == pytest.approx([1, 2, 3, np.nan], nan_ok=True)
    assert result.left == {"in a row with no time": 1}


def test_an_unreadable_time_column_is_noted():
    assert "'date' gave no orderly times" in gw.reconstruct(table(date=list("abc")), "linear").notes[0]


@given(
    st.sampled_from(["10ms", "7min", "h", "6h", "D", "B", "bh", "W", "28D", "MS", "ME", "BME", "QS-FEB", "YE"]),
    st.sampled_from([None, "Europe/Berlin", "America/New_York"]),
    st.sets(st.integers(1, 148), min_size=1, max_size=12),
    st.booleans(),
)
def test_any_frequency_comes_back(step, zone, dropped, newest_first):
    frame = table(t=pd.date_range("2020-03-02", periods=150, freq=step, tz=zone)).set_index("t")
    assert_restores(frame[::-1] if newest_first else frame, dropped)


@pytest.mark.parametrize("index", [pd.period_range("2020", periods=30, freq="M"), HOURS - HOURS[0]])
def test_periods_and_durations(index):
    assert_restores(table(t=index).set_index("t"))


@pytest.mark.parametrize("day", ["2021-03-14", "2021-11-07"])
@pytest.mark.parametrize("named", ["option", "column", "suffix", "nowhere"])
@pytest.mark.parametrize("order", [1, -1])
def test_daylight_saving(day, named, order):
    local = pd.date_range(day, periods=120, freq="15min", tz="America/New_York")
    times = {"when": local.astype(str) if named == "suffix" else local.strftime("%Y-%m-%d %H:%M")}
    frame = table(**times, **({"tz_cd": local.strftime("%Z")} if named == "column" else {}))
    dropped = np.array([30] if named == "nowhere" else [30, 9] if named == "option" else [6, 7, 8])
    options = {"timezone": "America/New_York"} if named == "option" else {}
    assert_restores(frame[::order].reset_index(drop=True), dropped if order > 0 else 119 - dropped, **options)


def test_a_time_that_the_zone_skipped_is_refused():
    with pytest.raises(gw.DataError, match=r"2021-03-28 02:00:00.*skipped"):
        gw.fill(table(t=pd.date_range("2021-03-28", periods=5, freq="h")), timezone="Europe/Berlin")


@given(st.integers(0, 1000), st.sampled_from([10, 900, 3600]), st.sampled_from([0.01, 0.1, 0.25]))
def test_jittered_rows_snap_to_their_grid(seed, step, jitter):
    rng = np.random.default_rng(seed)
    dropped = np.flatnonzero(rng.random(198) < 0.2) + 1
    frame = table(t=seconds(step * (np.arange(200) + rng.uniform(-jitter, jitter, 200))).as_unit("us"))
    frame.loc[dropped, "t"] = seconds(step * dropped)
    assert_restores(frame, dropped)


@pytest.mark.parametrize("elapsed", [np.arange(500) * 60.4, np.arange(500) * 60 + 26 * (np.arange(500) > 250)])
def test_a_clock_may_drift_or_restart(elapsed):
    result = gw.reconstruct(table(t=seconds(elapsed.round())).drop(index=[100, 400]), "linear", insert_rows=True)
    assert np.flatnonzero(result.source_rows < 0).tolist() == [100, 400]


def test_event_rows_are_filled_and_invent_no_others():
    elapsed = np.sort([*range(0, 100_000, 3600), 273, 9000, 9009])
    frame = pd.DataFrame({"t": seconds(elapsed), "v": np.where(elapsed % 3600, np.nan, -elapsed)})
    assert gw.fill(frame, "linear", insert_rows=True)["v"].tolist() == pytest.approx(-elapsed)


@given(st.integers(0, 1000))
def test_irregular_shuffled_rows_are_filled_by_their_distances(seed):
    rng = np.random.default_rng(seed)
    elapsed, values = np.cumsum(rng.integers(1, 900, 60)), rng.normal(size=60)
    seen = rng.random(60) < 0.7
    frame = pd.DataFrame({"t": seconds(elapsed), "v": np.where(seen, values, np.nan)}).sample(frac=1, random_state=seed)
    result = gw.reconstruct(frame, "linear", insert_rows=True)
    assert result.time_axis == "'t', irregular"
    assert result.data["v"].to_numpy() == pytest.approx(np.interp(elapsed, elapsed[seen], values[seen])[frame.index])


def test_a_mistyped_year_is_split_off():
    frame = table(t=seconds([*range(500), 500 + 50 * 365 * 86_400, *range(501, 1000)]))
    result = gw.reconstruct(frame, "linear", insert_rows=True)
    assert len(result.data) == 1001
    assert any("2071" in note for note in result.notes)


def test_too_many_absent_rows_are_refused_only_when_they_are_to_be_inserted():
    frame = table(t=seconds((np.arange(400)[:, None] * 40_000 + np.arange(3)).ravel()))
    frame = frame.join(pd.DataFrame(np.ones((len(frame), 200))))
    frame.loc[1, "v"] = np.nan
    with pytest.raises(gw.DataError, match="--keep-rows"):
        gw.fill(frame, "linear", insert_rows=True)
    assert gw.fill(frame, "linear")["v"][1] == -0.5


def test_duplicate_rows_do_no_harm():
    frame = pd.DataFrame({"t": HOURS[[0, 1, 1, 2, 0]], "v": [0, None, None, 2, 0]})
    assert gw.fill(frame, "linear")["v"].tolist() == [0, 1, 1, 2, 0]


def test_other_repeats_show_a_time_and_name_the_columns_to_group_by():
    frame = table(t=HOURS.repeat(2), site=["a", "b"] * 100)
    with pytest.raises(gw.DataError, match=r"rows 1 and 2 are both at 2021-03-01 .*--by site"):
        gw.fill(frame)
    assert gw.reconstruct(frame, time="none").time_axis == "row order"


@pytest.mark.parametrize(
    ("step", "calendar"),
    [("h", (24, 168, 8766)), ("D", (7, 365.25)), ("B", (5, 5 * 365.25 / 7)), ("MS", (12,)), ("YS", ())],
)
def test_a_method_sees_whole_steps_and_the_calendar(panels_seen, step, calendar):
    series = pd.Series(np.sin(np.arange(60)), pd.date_range("2020-01-01", periods=60, freq=step))
    (panel,) = panels_seen(series.drop(series.index[7]), insert_rows=True)
    assert panel.regular
    assert not (panel.times % 1).any()
    assert np.flatnonzero(~panel.observed).tolist() == [7]
    assert panel.calendar.periods == pytest.approx(calendar)


def test_the_orderly_one_of_several_time_columns_is_the_time():
    frame = table(serviced=np.random.default_rng(0).permutation(HOURS), when=HOURS)
    assert gw.reconstruct(frame, "linear").time_axis == "'when', every 1 hour"
    with pytest.raises(gw.DataError, match="Times repeat"):
        gw.fill(table(when=HOURS[:50].repeat(2), uploaded=HOURS))


def test_sparse_days_and_regular_dropouts_are_not_taken_for_closing_times():
    assert_restores(table(t=pd.date_range("2024-01-01", periods=11)), dropped=range(2, 10))
    assert_restores(table(t=pd.date_range("2024-01-01", periods=240, freq="h")), dropped=range(2, 240, 4))


def test_a_logger_that_was_set_to_another_step_keeps_it():
    assert_restores(table(t=HOURS.append(pd.date_range(HOURS[-1], periods=200, freq="10min")[1:])), [5, 50, 150])


@pytest.mark.parametrize("days", [(1, 15), (1, 16), (15, 31), (1, 11, 21), (10, 20, 31)])
def test_fixed_days_of_the_month_are_inserted_and_continued_exactly(days):
    months = pd.date_range("2023-01-01", periods=15, freq="MS")
    times = pd.DatetimeIndex([month.replace(day=min(day, month.days_in_month)) for month in months for day in days])
    series = pd.Series(np.arange(len(times)) % 5.0, times)
    gappy = series.iloc[:-3].drop(times[[3, 4, 5, 12]])
    assert gw.fill(gappy, "linear", insert_rows=True).index.tolist() == times[:-3].tolist()
    assert gw.forecast(gappy, 3, "seasonal-naive").index.tolist() == times[-3:].tolist()
    imputer = gw.Imputer("locf", causal=True, max_gap=1).fit(gappy)
    assert imputer.transform(pd.Series([1, np.nan, np.nan], times[-3:])).fillna(0).tolist() == [1, 1, 0]
