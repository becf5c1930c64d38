import zlib

import numpy as np
import pandas as pd
import pytest
from command_line import run

import gapweave as gw
from gapweave.tables.future import with_future
from gapweave.tables.options import Options
from gapweave.tables.parsing import read

HOURS = pd.date_range("2021-03-01", periods=6000, freq="h", tz="Europe/Berlin")
TIMES = {
    "hours": HOURS.tz_localize(None)[:500],
    "daylight saving": HOURS,
    "half past": pd.date_range("2021-03-20 00:10", periods=999, freq="30min", tz="Australia/Adelaide"),
    "local days": pd.date_range("2021-01-01", periods=400, tz="America/Chicago"),
    "working days": pd.bdate_range("2021-01-01", periods=200),
    "working hours": pd.date_range("2021-01-04 09:00", periods=400, freq="bh"),
    "month ends": pd.date_range("1961-01-31", periods=200, freq="ME"),
    "years": pd.date_range("1900", periods=100, freq="YS"),
}


def days_of(times):
    return ((times.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta("1D")).to_numpy()


def parsed_at(times, **options):
    return read(pd.Series(np.sin(np.arange(len(times))), times), Options(**options))


@pytest.mark.parametrize("name", TIMES)
def test_days_are_the_local_clock_in_absent_rows_in_the_future_and_beyond(name):
    times = TIMES[name]
    panel = with_future(parsed_at(times[:-40].delete([7, 8, 30])), 20).panel
    days = panel.calendar.days(np.append(panel.times, panel.times[-1] + np.arange(1, 21)))
    np.testing.assert_allclose(days, days_of(times), rtol=0, atol=1e-8)
    np.testing.assert_array_equal(np.floor(days), np.floor(days_of(times)))


def test_days_of_irregular_times_and_of_a_drifting_clock():
    irregular = HOURS[:2000] + pd.to_timedelta(np.random.default_rng(0).integers(0, 3600, 2000), unit="s")
    for times in (irregular[np.random.default_rng(1).random(2000) < 0.3], HOURS[0] + (HOURS - HOURS[0]) * 1.0021):
        panel = parsed_at(times).panel
        np.testing.assert_allclose(panel.calendar.days(panel.times), days_of(times), rtol=0, atol=1e-6)


def test_only_dates_are_dated():
    assert parsed_at(HOURS[:50]).panel.calendar.dated
    assert not parsed_at(HOURS[:50] - HOURS[0]).panel.calendar.dated
    assert not parsed_at(pd.RangeIndex(50)).panel.calendar.dated


def holidays_on(dates, holidays, times=TIMES["local days"]):
    calendar = with_future(parsed_at(times, holidays=holidays), 800).panel.calendar
    return calendar.holiday(days_of(pd.to_datetime(dates)).astype(int)).tolist()


def test_a_holiday_has_one_code_in_all_years_and_on_the_day_observed():
    dates = ["2021-07-04", "2021-07-05", "2024-07-04", "2021-11-25", "2022-11-24", "2021-07-06"]
    independence, *same, thanksgiving, again, ordinary = holidays_on(dates, "us")
    assert same == [independence] * 2 == [2 + zlib.crc32(b"Independence Day") % 2**23] * 2
    assert independence != thanksgiving == again != ordinary == 0


def test_regions_and_plain_dates():
    cup_day = ["2021-11-02"]
    assert holidays_on(cup_day, "AU") == [0] != holidays_on(cup_day, "AU-VIC")
    dates = ["2021-02-03", "2021-05-06", "2021-05-07"]
    for given in (dates[:2], pd.to_datetime(dates[:2]), np.array(dates[:2], "M8[ns]"), ["DE", *dates[:2]]):
        assert holidays_on(dates, given) == [1, 1, 0]


@pytest.mark.parametrize(
    ("holidays", "words"), [("XX", "no known country"), ("AU-XYZ", "Its regions are"), (["3/4/2021"], "such as 2024")]
)
def test_unknown_holidays_are_refused(holidays, words):
    with pytest.raises(gw.OptionError, match=words):
        parsed_at(HOURS[:50], holidays=holidays)


def test_holidays_need_dates():
    with pytest.raises(gw.OptionError, match="needs dates"):
        gw.fill(np.arange(9.0), holidays="US")


@pytest.mark.parametrize("text", ["2021-03-02\n2021-12-24\n", "name;date\nfair;02.03.2021\neve;24.12.2021\n"])
def test_a_saved_model_keeps_the_holidays_of_the_command_line(tmp_path, text):
    (tmp_path / "closed.txt").write_text(text)
    pd.Series(np.arange(50.0), HOURS[:50], name="load").to_csv(tmp_path / "in.csv")
    words = "--method", "linear", "--holidays", f"FR,{tmp_path / 'closed.txt'}", "--save-model", tmp_path / "model"
    assert run("fill", tmp_path / "in.csv", *words).exit_code == 0
    assert gw.Imputer.load(tmp_path / "model").holidays == ["2021-03-02", "2021-12-24", "FR"]
