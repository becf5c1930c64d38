import numpy as np
import pandas as pd
import pytest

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
