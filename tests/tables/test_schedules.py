"""Rows are inserted only where something was to be measured. Rows dropped from a full table, and no others, return."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw

HOURS = pd.date_range("2023-01-02", periods=24 * 7 * 8, freq="h")
DAYS = pd.date_range("2019-01-01", "2022-12-31")
MONTHS = pd.date_range("2019-01-01", periods=48, freq="MS")
YEARS = [2018, 2007, 2009, 2013, 2008, 2006, 2011, 2010, 2020, 2006, 2007, 2016]


def table(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(v=np.arange(len(frame)) % 7 + 0.5)


def assert_restores(frame, dropped=(), **options):
    result = gw.reconstruct(frame.drop(frame.index[list(dropped)]), "linear", insert_rows=True, **options)
    pd.testing.assert_frame_equal(result.data.drop(columns="v"), frame.drop(columns="v"))
    assert result.data["v"].notna().all()
    return result


def tariffs(times):
    return np.where((times.hour >= 7) & (times.hour < 22) & (times.day_of_week < 5), "day", "night")


@pytest.mark.parametrize("dropped", [(), (30, 31, 32, 100), range(200, 250)])
def test_tariffs_that_take_turns_share_an_outage(dropped):
    assert_restores(table(t=HOURS[:336], tariff=tariffs(HOURS[:336])), dropped, by="tariff")


def test_each_meter_has_its_own_turns():
    rng = np.random.default_rng(0)
    meters = [table(meter=name, t=HOURS[:300], rate=rng.choice(["low", "high"], 30).repeat(10)) for name in "ab"]
    assert_restores(pd.concat(meters, ignore_index=True), [14, 15, 414], by=["meter", "rate"])


@pytest.mark.parametrize("order", [1, -1])
def test_a_row_that_opens_a_turn_is_inserted_in_order_of_time(order):
    meters = [table(meter=name, t=HOURS[:336], tariff=tariffs(HOURS[:336]))[::order] for name in "ab"]
    frame = pd.concat(meters, ignore_index=True)
    opens = np.flatnonzero(frame["tariff"] != frame["tariff"].shift())
    assert_restores(frame, [opens[4], opens[7] - 1, opens[-5]], by=["meter", "tariff"])


def test_groups_that_run_together_keep_their_outages():
    frame = table(site=np.repeat(["a", "b"], 200), t=np.tile(HOURS[:200], 2))
    assert_restores(frame, [*range(20, 90), *range(300, 380)], by="site")


def shop_hours(times):
    closes = np.array([18, 18, 18, 21, 18, 13, 0])[times.day_of_week]
    return times[(times.hour >= 9) & (times.hour < closes)]


@pytest.mark.parametrize("dropped", [(), (3, 37, 38), range(100, 170)])
def test_opening_hours_may_differ_by_day(dropped):
    assert_restores(table(t=shop_hours(HOURS)), dropped)


def test_opening_hours_may_differ_by_group():
    shop, bar = shop_hours(HOURS), HOURS[(HOURS.hour >= 17) | (HOURS.hour < 2)]
    frame = pd.concat([table(site="bar", t=bar), table(site="lot", t=HOURS), table(site="shop", t=shop)])
    result = assert_restores(frame.reset_index(drop=True), [50, 51, 900, len(frame) - 30], by="site")
    assert any("regularly have none" in note for note in result.notes)


def test_a_solar_inverter_gains_no_rows_in_the_dark():
    times = pd.date_range("2023-01-01", "2023-07-01", freq="15min")
    half_day = 6 - 2.2 * np.cos(2 * np.pi * (times.day_of_year + 10) / 365)
    cloud = np.random.default_rng(0).uniform(-0.2, 0.2, 366)[times.day_of_year]
    lit = times[np.abs(times.hour + times.minute / 60 - 12) < half_day + cloud]
    noons = np.flatnonzero((lit.hour == 12) & (lit.day == 9))
    added = gw.fill(table(t=lit).drop(noons), "linear", insert_rows=True)["t"]
    assert set(lit) <= set(added)
    assert len(added) - len(lit) <= 0.003 * len(lit)


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.2, 0.5]), st.sampled_from([1, 6, 40]), st.sampled_from("hD"))
def test_random_outages_are_no_schedule(seed, share, length, step):
    lost = (np.random.default_rng(seed).random(1200 // length) < share).repeat(length)
    lost[:length] = lost[-length:] = False
    assert_restores(table(t=pd.date_range("2020-01-01", periods=1200, freq=step)), np.flatnonzero(lost))


SEASONS = {
    "summers": DAYS[DAYS.month.isin([5, 6, 7, 8, 9])],
    "two winters": DAYS[DAYS.month.isin([12, 1, 2, 3]) & (DAYS > "2019-06") & (DAYS < "2021-06")],
    "varying starts": DAYS[
        (DAYS.day_of_year > 100 + 9 * (DAYS.year % 3)) & (DAYS.day_of_year < 290 - 5 * (DAYS.year % 4))
    ],
    "weekly": (lambda weeks: weeks[weeks.month.isin([4, 5, 6, 7, 8])])(DAYS[::7]),
    "monthly": MONTHS[MONTHS.month.isin([5, 6, 7, 8, 9])],
    "fixed holidays": DAYS[~DAYS.strftime("%m-%d").isin(["12-25", "05-01"])],
    "campaigns": HOURS[:300].append([HOURS[:200] + pd.Timedelta("130D"), HOURS[:400] + pd.Timedelta("290D")]),
}


@pytest.mark.parametrize("name", SEASONS)
def test_seasons_gain_only_the_rows_of_their_outages(name):
    assert_restores(table(t=SEASONS[name]), [5, 12])


def test_one_long_outage_is_no_season():
    frame = table(t=DAYS[:515])
    assert_restores(frame, np.flatnonzero(frame["t"].between("2019-06-01", "2019-08-31")))


def test_a_long_pause_is_an_outage_if_the_other_groups_went_on():
    times = pd.date_range("2023-01-01", periods=4000, freq="h")
    assert_restores(table(site=np.repeat(["a", "b"], 4000), t=np.tile(times, 2)), range(300, 3500), by="site")


def test_groups_may_pause_together_or_each_in_its_own_time():
    assert_restores(
        pd.concat([table(site=name, t=SEASONS["campaigns"]) for name in "ab"], ignore_index=True), by="site"
    )
    stays = HOURS[:200].append(HOURS[:150] + pd.Timedelta("100D"))
    patients = [table(patient=number, t=stays + pd.Timedelta(days=3 * number)) for number in range(30)]
    assert_restores(pd.concat(patients, ignore_index=True), [40, 41], by="patient")


def test_a_forecast_keeps_the_opening_hours():
    times = shop_hours(HOURS)
    assert gw.forecast(table(t=times[:-70]), 70, "seasonal-naive")["t"].tolist() == times[-70:].tolist()


def typical_year(step="3h", years=YEARS):
    times = pd.date_range("2001-01-01", "2001-12-31 23:00", freq=step)
    return pd.DatetimeIndex([time.replace(year=years[time.month - 1]) for time in times])


@pytest.mark.parametrize("february", [2007, 2008])
def test_a_typical_year_gains_only_the_rows_of_its_outages(february):
    frame = table(t=typical_year(years=[2018, february, *YEARS[2:]]))
    dropped = [40, *range(244, 252), *range(470, 475)]
    assert "typical year" in assert_restores(frame, dropped).notes[0]
    assert gw.gaps(frame.drop(dropped))["end"].tolist() == frame["t"][[40, 251, 474]].tolist()


def test_typical_years_of_several_stations_and_hours_to_24():
    times = typical_year("6h").append(typical_year("6h", YEARS[::-1]))
    frame = table(site=np.repeat(["a", "b"], 1460), date=times.strftime("%m/%d/%Y"), hour=times.hour + 6)
    assert_restores(frame, [123, 124, 1583, 1584], by="site")


def test_a_gap_in_a_typical_year_is_bridged_to_the_next_month():
    series = pd.Series(np.arange(365.0) * -1.5, typical_year("D"))
    gappy = series.mask(series.index.strftime("%m-%d").isin(["01-31", "02-01"]))
    pd.testing.assert_series_equal(gw.fill(gappy.sort_index(), "linear"), series.sort_index())
    pd.testing.assert_series_equal(gw.Imputer("linear").fit(gappy).transform(gappy), series)
