"""The calendar, special days and drivers."""

import numpy as np
import pandas as pd
from panels import linked_series

import gapweave as gw
from gapweave.experts.calendar.ridge import Ridge


def test_forgetting_rows_equals_solving_without_them():
    rng = np.random.default_rng(0)
    design = rng.standard_normal((300, 6), dtype=np.float32)
    values = np.where(rng.random(300) < 0.1, np.nan, design @ np.arange(6) + rng.standard_t(2, 300))
    ridge = Ridge.fit(design, (design.T @ design).astype(float), np.array([0, 0, 0, 1, 1, 1]), values, 4)
    without = rng.random(300) < 0.3
    penalty = np.diag(ridge.system) - ridge.weights @ design**2
    root = np.sqrt(ridge.weights * ~without)
    stacked = np.vstack([design * root[:, None], np.diag(np.sqrt(penalty))])
    expected = np.linalg.lstsq(stacked, np.append(root * np.nan_to_num(values), np.zeros(6)), rcond=None)[0]
    np.testing.assert_allclose(ridge.coefficients(without), expected, atol=1e-3)
    np.testing.assert_allclose(ridge.coefficients(), np.arange(6), atol=0.3)


def office(days):
    """An hourly load that follows working hours, and both heat and cold."""
    times = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    weather = 16 + 2 * linked_series(len(times), 1)[:, 0]
    is_open = (times.day_of_week < 5) & (times.hour >= 8) & (times.hour < 18)
    load = 20 + is_open * (30 + 3 * np.abs(weather - 16)) + np.random.default_rng(1).normal(0, 0.5, len(times))
    return pd.DataFrame({"load": load, "weather": weather}, times)


def test_an_outage_of_a_week_follows_the_kind_of_day_and_the_weather():
    table = office(56)
    hidden = (table.index >= "2024-01-24") & (table.index < "2024-02-01")
    gappy = table.assign(load=table["load"].mask(hidden))
    error, without = (
        (gw.fill(gappy, gw.methods.Weave(without=names)) - table)["load"][hidden].abs().mean()
        for names in ([], "calendar")
    )
    assert error < 0.6 * without


def test_days_that_recur_are_learned_from_other_years():
    days = pd.date_range("2020-01-01", "2023-12-31")
    is_fixed, is_moving = (
        (days.month == 10) & (days.day == 3),
        (days.month == 5) & (days.day_of_week == 0) & (days.day > 24),
    )
    visits = pd.Series(np.where(days.day_of_week < 5, 100, 80) - 60 * (is_fixed | is_moving), days)
    visits = visits + np.random.default_rng(0).normal(0, 2, len(days))
    hidden = (days.year == 2022) & (is_fixed | is_moving | (days.day_of_year % 30 == 0))
    np.testing.assert_allclose(gw.fill(visits.mask(hidden))[hidden], visits[hidden], atol=15)


def test_floods_on_random_dates_make_no_special_days():
    days = pd.date_range("2000-01-01", "2011-12-31")
    level = pd.Series(np.random.default_rng(0).standard_t(2, len(days)), days).ewm(alpha=0.4).mean()
    method = gw.methods.Weave(experts="special-days")
    model = gw.Imputer(method).fit(level.to_frame()).fitted_.fills.models[0]
    assert model.ensemble.experts == ({},)
