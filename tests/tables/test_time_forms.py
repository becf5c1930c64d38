"""Periods, weeks, elapsed times and zones. Rows dropped from a complete table must come back as they were."""

import numpy as np
import pandas as pd
import pytest

import gapweave as gw

HOURS = pd.date_range("2021-03-01", periods=100, freq="h")
NEXT_HOURS = HOURS + pd.Timedelta("1h")
MONTHS = pd.date_range("2019-01-01", periods=30, freq="MS")
WEEKS = pd.date_range("2020-07-27", periods=40, freq="7D").isocalendar().astype(int).reset_index(drop=True)
SUNDAY_WEEKS = [(2014, week) for week in range(31, 54)] + [(2015, week) for week in range(1, 20)]
ELAPSED = pd.to_timedelta(np.arange(60) * 3, unit="h")


def table(**times):
    frame = pd.DataFrame(times)
    return frame.assign(v=np.arange(len(frame)) * -0.5)


def assert_restores(frame, dropped=(5, 22, 23), **options):
    result = gw.reconstruct(frame.drop(frame.index[list(dropped)]), "linear", insert_rows=True, **options)
    pd.testing.assert_frame_equal(result.data, frame)
    return result


FORMS = {
    "period": {"when": HOURS.strftime("%d.%m.%Y %H:%M - ") + NEXT_HOURS.strftime("%d.%m.%Y %H:%M")},
    "period to a time of day": {"when": HOURS.strftime("%Y-%m-%d %H:%M-") + NEXT_HOURS.strftime("%H:%M")},
    "period of day": {"date": HOURS.date, "slot": [f"{hour:02}:00-{hour + 1:02}:00" for hour in HOURS.hour]},
    "period of hours": {"date": HOURS.date, "Hours": HOURS.strftime("%H - ") + NEXT_HOURS.strftime("%H")},
    "ISO interval": {"when": HOURS.strftime("%Y-%m-%dT%H:%MZ/") + NEXT_HOURS.strftime("%Y-%m-%dT%H:%MZ")},
    "ISO duration": {"when": HOURS.strftime("%Y-%m-%dT%H:%M:%S+01:00/PT1H")},
    "weeks as periods": {"when": pd.period_range("2020-01-06", periods=30, freq="W").astype(str)},
    "months as periods": {"when": [f"{t:%m/%d/%Y} to {t + pd.offsets.MonthEnd():%m/%d/%Y}" for t in MONTHS]},
    "offset, not a period": {"when": HOURS.strftime("%Y-%m-%d %H:%M-05:00")},
    "year and week": {"year": WEEKS.year, "week": WEEKS.week},
    "year, month and week": {"Year": WEEKS.year, "Month": 1, "Week No": WEEKS.week},
    "week and day": {
        "year": WEEKS.year.repeat(7).array,
        "week": WEEKS.week.repeat(7).array,
        "day": [*range(1, 8)] * 40,
    },
    "weeks from Sunday": dict(zip(["MMWR Year", "MMWR Week"], zip(*SUNDAY_WEEKS, strict=True), strict=True)),
    "marked weeks from Sunday": {"when": [f"{year}-W{week:02}" for year, week in SUNDAY_WEEKS]},
    "52 weeks a year": {"year": np.repeat(range(2008, 2023), 52), "week": [*range(1, 53)] * 15},
    "week in one number": {"epiweek": WEEKS.year * 100 + WEEKS.week},
    "week in one text": {"year_week": [f"{year}-{week:02}" for year, week, _ in WEEKS.to_numpy()]},
    "elapsed": {"time": [f"{hours}:37" for hours in range(0, 180, 3)]},
    "elapsed seconds": {"Elapsed Time": [f"{hours:02}:00:01.50" for hours in range(60)]},
    "elapsed days": {"time": ELAPSED.astype(str)},
}


@pytest.mark.parametrize("form", FORMS)
def test_the_time_is_read_and_written_in_its_own_form(form):
    frame = table(**FORMS[form])
    assert_restores(frame, dropped=(5, 21, 23) if "Sunday" in form else (5, 22, 23))
    gappy = frame.assign(v=frame["v"].mask(frame.index == 28))
    stream = gw.Imputer("locf", causal=True).fit(frame[:26])
    assert [stream.update(gappy[row : row + 1])["v"].item() for row in (27, 28)] == [-13.5, -13.5]


def test_listed_columns_of_weeks_need_no_names():
    assert_restores(table(a=WEEKS.year, b=WEEKS.week), time=["a", "b"])


@pytest.mark.parametrize(
    ("name", "zone"), [("t", "Europe/Berlin"), ("Time (CET/CEST)", None), ("time [Europe/Paris]", None), ("t", None)]
)
def test_an_empty_row_in_the_skipped_hour_stays_empty(name, zone):
    frame = table(**{name: pd.date_range("2021-03-28", periods=24, freq="h")})
    frame.loc[2, "v"] = np.nan
    result = gw.reconstruct(frame, "linear", insert_rows=True, timezone=zone)
    pd.testing.assert_frame_equal(result.data, frame)
    assert result.left == {"in an hour that the clocks skipped": 1}


@pytest.mark.parametrize("name", ["time_utc", "Date Time, GMT+01:00"])
def test_a_fixed_zone_in_the_header_skips_no_hour(name):
    assert_restores(table(**{name: pd.date_range("2021-03-28", periods=100, freq="h")}), [2])


def test_readings_in_the_skipped_hour_overrule_the_header():
    assert_restores(table(**{"Time (CET/CEST)": pd.date_range("2021-03-28", periods=30, freq="h")}))


@pytest.mark.parametrize("step", ["D", "MS", "W"])
@pytest.mark.parametrize(
    ("zone", "given"), [("Europe/Vienna", True), ("Europe/Vienna", False), ("America/Denver", False)]
)
def test_local_midnights_in_utc_keep_their_schedule(step, zone, given):
    times = pd.date_range("2022-02-01", periods=80, freq=step, tz=zone).tz_convert("UTC")
    dropped, options = [1, 2, *range(38, 43), *range(53, 58)], {"timezone": zone} if given else {}
    for cells in times, times.strftime("%Y-%m-%dT%H:%MZ"), times.as_unit("s").asi8:
        assert_restores(table(timestamp=cells), dropped, **options)
    assert gw.forecast(table(t=times[:60]), 20, "seasonal-naive", **options)["t"].tolist() == times[60:].tolist()


@pytest.mark.parametrize(("zone", "day"), [("Europe/Dublin", "2021-10-31"), ("Asia/Jerusalem", "2021-03-26")])
def test_the_rows_settle_an_ambiguous_abbreviation(zone, day):
    times = pd.date_range(day, periods=60, freq="15min", tz=zone)
    assert_restores(table(t=times.strftime("%Y-%m-%d %H:%M %Z")), [2, 7, 8, 30])
    assert_restores(table(t=times.strftime("%Y-%m-%d %H:%M"), tz=times.strftime("%Z")), [2, 7, 8, 30])


def test_an_abbreviation_that_the_rows_do_not_settle_is_asked_for():
    local = HOURS.tz_localize("UTC").tz_convert("Asia/Kolkata")
    frame = table(t=[*HOURS[:50].strftime("%Y-%m-%d %H:%M UTC"), *local[50:].strftime("%Y-%m-%d %H:%M %Z")])
    with pytest.raises(gw.DataError, match=r"'IST'.*Europe/Dublin.*--timezone"):
        gw.fill(frame, "linear")
    assert_restores(frame, [5, 70], timezone="Asia/Kolkata")


@pytest.mark.parametrize("cells", [["3 janv. 2021", "4 janv. 2021"], ["FY2019", "FY2020"], ["Mo 10:15", "Di 10:15"]])
def test_a_column_that_looks_like_a_time_is_named(cells):
    assert "'x' gave no orderly times" in gw.reconstruct(table(x=cells), "linear").notes[0]


def test_other_text_does_not_look_like_a_time():
    assert not gw.reconstruct(table(x=["north 1", "south 2"]), "linear").notes


def test_repeats_name_the_part_of_the_time_that_was_not_read():
    with pytest.raises(gw.DataError, match="differ in 'x', which looks like a time"):
        gw.fill(table(date=MONTHS.repeat(2), x=["ab 06:00 Uhr", "ab 18:00 Uhr"] * 30))


@pytest.mark.parametrize(
    ("labels", "flag"),
    [
        ({"site": list("aaaabbbb"), "gas": list("xxyyxxyy"), "stat": list("pqpqpqpq")}, "--by site,gas,stat"),
        ({"depth": [0.05, 0.1, 0.25, 0.5, 1, 1.5, 2, 3]}, "--by depth"),
        ({"Site name": [None, *"bcdefgh"], "unit": list("mmmmssss")}, "--by 'Site name'"),
    ],
)
def test_repeats_name_the_columns_to_group_by(labels, flag):
    frame = table(t=HOURS.repeat(8), **{name: cells * 100 for name, cells in labels.items()})
    for data in frame, pd.concat([frame, frame[:300]]), pd.concat([frame, frame[:1].assign(v=1.0)]):
        with pytest.raises(gw.DataError, match=rf"Times repeat.*\({flag}\)"):
            gw.fill(data)


def test_age_groups_and_durations_beside_a_date_are_no_times_of_day():
    with pytest.raises(gw.DataError, match="--by age"):
        gw.fill(table(date=MONTHS.repeat(3), age=["10-14", "15-19", "20-24"] * 30))
    runs = table(date=pd.date_range("2021-01-01", periods=30), time=["41:10", "25:30", "33:02"] * 10)
    assert gw.reconstruct(runs, "linear").time_axis == "'date', every 1 day"
