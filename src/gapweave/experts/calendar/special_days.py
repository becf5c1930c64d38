"""Holidays and other days that recur each year. Their effects are taken out for the other experts, and put back."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from dateutil.easter import easter

from gapweave.core.geometry import values_at
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.ensemble.query import Query
from gapweave.experts.calendar.terms import WEEK, YEAR, weekdays

_WEEKS_AROUND = (-3, -2, -1, 1, 2, 3)
_HOURS = 24 * WEEK
_MOST_LEARNED = 40
# In squared standard deviations of an ordinary day: how well a date's other years must predict it.
_LEAST_GAIN = 20
# A few floods that fell on one date by chance leave most of that date's departures unexplained.
_MOST_UNEXPLAINED = 0.5
# How many days of its own a holiday's kinship with the others is worth.
_PRIOR_DAYS = 0.5
_DAYS_BEFORE_EASTER, _DAYS_AFTER_EASTER = 50, 61


@dataclass(frozen=True)
class SpecialDays(Expert):
    """A special day's effect is a multiple of the usual activity at that hour of the week.

    Attributes:
        rules: (rule, 2) a family of ``_keys`` and a key in it. A day takes the first rule that it matches.
        effects: (rule, column) the multiples.
        activity: (hour of the week, column) how far the column usually stands above its idle level.
    """

    rules: Indices
    effects: Floats
    activity: Floats

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        panel, calendar = training.panel, training.panel.calendar
        if not calendar.dated:
            return None
        days = calendar.days(panel.times)
        is_daily = np.median(np.abs(np.diff(days))) < 1.01
        if not is_daily or not (calendar.holidays.size or np.ptp(days) > 1.1 * YEAR):
            return None
        activity = _activity(panel, days)
        dates, departures, sizes = _daily_departures(panel, activity)
        keys = _keys(panel, dates)
        named = [(0, code) for code in np.unique(keys[0]).tolist() if code] + [(1, 1)] * bool(calendar.holidays.size)
        rules = np.array([*named, *_learned_rules(keys, departures, sizes)], dtype=np.int64).reshape(-1, 2)
        model = cls(rules, np.zeros(0), activity)._estimated(panel)
        return model if model.effects.any() else None

    def known_effect(self, panel: Panel) -> Floats:
        """(row, column) the effect in each row."""
        if not panel.calendar.dated:
            return np.zeros(panel.values.shape)
        days = panel.calendar.days(panel.times)
        dates, date_of_row = np.unique(np.floor(days).astype(int), return_inverse=True)
        effects = np.vstack([self.effects, np.zeros(panel.columns)])[self._rule_of(_keys(panel, dates))]
        return effects[date_of_row] * self.activity[_hour_of_week(days)]

    def fill(self, query: FillQuery | ForecastQuery) -> None:
        query.take_out(self.known_effect(query.panel))

    forecast = fill

    def validate(self, query: Query, rng: np.random.Generator) -> Self:
        """A hidden holiday must not tell its own effect."""
        hides_a_part = isinstance(query, FillQuery) and not query.in_trial
        (self._estimated(query.panel) if hides_a_part else self).predict(query)
        return self

    def _rule_of(self, keys: Indices) -> Indices:
        """For each date, the first rule that it matches, or one more than the last."""
        matches = keys[self.rules[:, 0]] == self.rules[:, 1:]
        return np.vstack([matches, np.ones(keys.shape[1], bool)]).argmax(axis=0)

    def _estimated(self, panel: Panel) -> Self:
        """Estimate the effects of the rules. A holiday leans on all holidays, and any other day on no effect."""
        dates, departures, sizes = _daily_departures(panel, self.activity)
        days_of = self._rule_of(_keys(panel, dates)) == np.arange(len(self.rules))[:, None]
        products, squares = days_of @ (sizes * departures), days_of @ sizes**2
        usual, is_holiday = (sizes**2).sum(axis=0) / np.maximum((sizes > 0).sum(axis=0), 1), self.rules[:, 0] < 2
        common = products[is_holiday].sum(axis=0) / (squares[is_holiday].sum(axis=0) + 1e-12)
        prior = np.outer(is_holiday, common)
        effects = (products + _PRIOR_DAYS * usual * prior) / (squares + _PRIOR_DAYS * usual + 1e-12)
        # A column on which the special days together have no clear effect, such as the weather, is left alone.
        f_statistic = (products**2 / (squares + 1e-12)).sum(axis=0) / np.maximum((squares > 0).sum(axis=0), 1)
        return replace(self, effects=effects * (f_statistic > 4))


def _hour_of_week(days: Floats) -> Indices:
    return np.floor((days + 3) * 24 + 1e-6).astype(int) % _HOURS


def _activity(panel: Panel, days: Floats) -> Floats:
    hour, values = _hour_of_week(days), np.nan_to_num(panel.values)
    total, count = (
        np.stack([np.bincount(hour, each, _HOURS) for each in part.T], 1) for part in (values, panel.observed)
    )
    profile = np.where(count > 0, total / np.maximum(count, 1), np.nan)
    # Without a weekly pattern, the effect is the same at all hours.
    return np.nan_to_num(profile - np.fmin.reduce(profile)) + 0.5


def _daily_departures(panel: Panel, activity: Floats) -> tuple[Indices, Floats, Floats]:
    """Return the dates, and for each column their departures from the nearby weeks and their activity.

    Both are in standard deviations of an ordinary day's departure, and 0 where the day was not read.
    """
    days = panel.calendar.days(panel.times)
    place = panel.group_of_row * (np.ptp(days) + 100) + days
    around = []
    for weeks in _WEEKS_AROUND:
        row = np.searchsorted(place, place + WEEK * weeks - 1e-4).clip(max=panel.rows - 1)
        row = np.where(np.abs(place[row] - place - WEEK * weeks) < 0.03, row, -1)
        around.append(values_at(panel.values, row[:, None]).astype(np.float32))
    ranked = np.sort(around, axis=0)
    count = (~np.isnan(ranked)).sum(axis=0, keepdims=True)
    median = np.mean(
        [np.take_along_axis(ranked, middle, 0)[0] for middle in ((count - 1) // 2, count // 2 % 6)], axis=0
    )
    seen = panel.observed & (count[0] >= 2)
    dates, date = np.unique(np.floor(days).astype(int), return_inverse=True)
    parts = np.where(seen, panel.values - median, 0), seen * activity[_hour_of_week(days)], seen
    departure, size, readings = (
        np.stack([np.bincount(date, each) for each in part.T], axis=1, dtype=float) for part in parts
    )
    # What the days around it share, such as a spell of weather, does not make a day special.
    means = np.where(readings > 0, departure / np.maximum(readings, 1), np.nan)
    departure -= readings * np.nan_to_num(pd.DataFrame(means).rolling(2 * WEEK + 1, 3, center=True).median().to_numpy())
    # A day that was partly read counts for less.
    divisor = np.sqrt(np.maximum(readings, 1))
    departure, size = departure / divisor, size / divisor
    deviation = [
        1.48 * np.median(np.abs(own[read])) if read.any() else 1
        for own, read in zip(departure.T, readings.T > 0, strict=True)
    ]
    deviation = np.maximum(deviation, 0.3 * departure.std(axis=0) + 1e-6)
    return dates, departure / deviation, size / deviation


def _keys(panel: Panel, days: Indices) -> Indices:
    """(family, date) the ways in which a date recurs. A key of 0 means none.

    The families are the holiday's name; any holiday; a weekday beside a holiday; the day of the month; the nth and
    the last weekday of a month; the day after an nth weekday; and the distance from Easter.
    """

    def in_month(days: Indices) -> tuple[Indices, Indices]:
        months = days.astype("M8[D]").astype("M8[M]")
        return months.astype(int) % 12, days - months.astype("M8[D]").astype(int)

    def nth_weekday(days: Indices) -> Indices:
        month, day = in_month(days)
        return 1 + (month * 5 + day // WEEK) * WEEK + weekdays(days)

    holiday, (month, day) = panel.calendar.holiday(days), in_month(days)
    beside = (panel.calendar.holiday(days - 1) > 0) + 2 * (panel.calendar.holiday(days + 1) > 0)
    is_last = in_month(days + WEEK)[0] != month
    years, year = np.unique(days.astype("M8[D]").astype("M8[Y]").astype(int) + 1970, return_inverse=True)
    since_easter = (
        days - np.array([easter(each) for each in years.clip(1583, 4099).tolist()], "M8[D]").astype(int)[year]
    )
    near_easter = (since_easter > -_DAYS_BEFORE_EASTER) & (since_easter < _DAYS_AFTER_EASTER)
    return np.array(
        [
            holiday,
            holiday > 0,
            beside * (weekdays(days) < 5),
            1 + 31 * month + day,
            nth_weekday(days),
            is_last * (1 + month * WEEK + weekdays(days)),
            nth_weekday(days - 1),
            near_easter * (since_easter + _DAYS_BEFORE_EASTER),
        ]
    )


def _learned_rules(keys: Indices, departures: Floats, sizes: Floats) -> list[tuple[int, int]]:
    """Select, the clearest first, the keys whose days are well predicted by the other days of the same key."""
    rules, free = [], keys[0] == 0
    for _ in range(_MOST_LEARNED):
        gains = {}
        for family in range(2, len(keys)):
            key, gain = keys[family] * free, np.zeros(keys[family].max() + 1)
            for departure, size in zip(departures.T, sizes.T, strict=True):
                products, squares = (np.bincount(key, part)[key] - part for part in (size * departure, size**2))
                predicted = size * products / (squares + _PRIOR_DAYS * np.mean(size**2) + 1e-12)
                before, after = (np.bincount(key, part**2, len(gain)) for part in (departure, departure - predicted))
                gain = np.maximum(gain, np.where(after < _MOST_UNEXPLAINED * before, before - after, 0))
            gain[0] = 0
            gains[family, int(gain.argmax())] = gain.max()
        if gains[rule := max(gains, key=gains.__getitem__)] < _LEAST_GAIN:
            break
        rules.append(rule)
        free &= keys[rule[0]] != rule[1]
    return rules
