"""The terms of an additive model in the calendar and the drivers, with their two-way interactions."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from gapweave.core.filters import Direction
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.seasons import harmonics

YEAR, WEEK = 365.25, 7
_SUNDAY = 6
_FEWEST_WEEKS = 3
_DAILY_WAVES, _YEARLY_WAVES = 10, 8
# Higher harmonics get smaller inputs, so that the ridge penalty makes the curves smooth.
_ROUGHNESS = 0.7
# The drivers' trailing means, as shares of a day and at least so many rows. Buildings and soils respond with a delay.
_DELAYS = ((1 / 12, 2), (1 / 2, 6), (2, 20))
_KNOT_PLACES = np.array([1, 2, 3, 4, 5]) / 6
_COARSE_KNOTS = [1, 3]
# In standard deviations of the fitted times.
_TREND_REACH = 2.5


@dataclass(frozen=True)
class Terms:
    """Turns the times and the drivers of any panel into a design matrix, block by block.

    Attributes:
        day: The steps in a day or, without dates, in the shortest season.
        weekly, yearly: Whether there are terms for the kind of day, and for the time of year.
        trend: The centre and the scale of the time, in steps.
        drivers: The columns that are read.
        knots: (driver, the value and each trailing mean, knot) where each may change its slope.
    """

    day: float
    dated: bool
    weekly: bool
    yearly: bool
    trend: tuple[float, float]
    drivers: Indices
    knots: Floats

    @classmethod
    def of(
        cls, panel: Panel, seasons: tuple[float, ...], drivers: Indices, values: Floats, fewest_years: float
    ) -> Self:
        """Choose the terms that a panel can support. ``values`` holds its columns with their gaps filled."""
        calendar, trend = panel.calendar, (float(panel.times.mean()), float(panel.times.std() or 1))
        day, span = min(seasons, default=1.0), 0.0
        if calendar.dated and (span := float(np.ptp(calendar.days(panel.times)))):
            day = float(np.ptp(panel.times)) / span
        weekly, yearly = day > 0.5 and span >= _FEWEST_WEEKS * WEEK, span > fewest_years * YEAR
        inputs = _with_trailing_means(panel, values[:, drivers], day)
        # Halfway between quantiles and even steps suits a driver that is zero all night, too.
        least, greatest = inputs.min(axis=0), inputs.max(axis=0)
        knots = (
            np.quantile(inputs, _KNOT_PLACES, axis=0) + least + np.multiply.outer(_KNOT_PLACES, greatest - least)
        ) / 2
        return cls(day, bool(span), weekly, yearly, trend, drivers, knots.transpose(1, 2, 0))

    def blocks(self, panel: Panel, values: Floats) -> list[Floats]:
        """Return the blocks of terms as (term, row) arrays. Those of a block share one prior variance."""
        days = panel.calendar.days(panel.times) if self.dated else panel.times / self.day
        daily = np.vstack(
            [np.ones(panel.rows, np.float32), _waves(days, 1, min(_DAILY_WAVES, int(self.day / 2 + 0.01)))]
        )
        time = np.clip((panel.times - self.trend[0]) / self.trend[1], -_TREND_REACH, _TREND_REACH)
        yearly = _waves(days, YEAR, min(_YEARLY_WAVES, int(self.day * YEAR / 2)) * self.yearly)
        blocks, working = [daily, np.vstack([yearly, time.astype(np.float32)])], daily[:0]
        if self.weekly:
            whole_days = np.floor(days).astype(int)
            weekday = np.where(panel.calendar.holiday(whole_days), _SUNDAY, weekdays(whole_days))
            working = (weekday < 5).astype(np.float32)[None] - np.float32(0.5)
            blocks += [daily * working, _products((np.arange(WEEK)[:, None] == weekday).astype(np.float32), daily[:7])]
        blocks.append(_products(yearly[:6], np.vstack([daily[1:11], _products(daily[:5], working)])))
        coarse = []
        back, ahead = Direction.both(panel)
        for own, knots in zip(
            _with_trailing_means(panel, values[:, self.drivers], self.day).T.swapaxes(0, 1), self.knots, strict=True
        ):
            rows = np.arange(panel.rows)
            shifts = [own[0, rows + np.clip(lag, -back.room, ahead.room)] - own[0] for lag in (-2, -1, 1, 2)]
            blocks.append(np.vstack([*map(_spline, own, knots), *shifts]))
            now, delayed = (_spline(own[place], knots[place, _COARSE_KNOTS]) for place in (0, 2))
            by_hour = (
                _products(now, np.vstack([daily[1:7], _products(daily[:5], working)])),
                _products(delayed, np.vstack([daily[1:5], working])),
            )
            blocks += [np.vstack(by_hour), _products(now, yearly[:6])]
            coarse.append(now)
        blocks += [_products(*pair) for pair in combinations(coarse, 2)]
        return [block for block in blocks if len(block)]

    def design(self, panel: Panel, values: Floats) -> Floats:
        """(row, term) in single precision."""
        return np.vstack(self.blocks(panel, values)).T


def weekdays(days: Indices) -> Indices:
    """0 for Monday, from days since 1970."""
    return (days + 3) % WEEK


def _waves(days: Floats, period: float, count: int) -> Floats:
    return (harmonics(days, period, count) / np.arange(1, count + 1).repeat(2) ** _ROUGHNESS).T.astype(np.float32)


def _with_trailing_means(panel: Panel, values: Floats, day: float) -> Floats:
    """(row, driver, 4) each value, and its exponential means over the delays."""
    back, both = Direction.both(panel)[0], np.column_stack([values, np.ones(panel.rows)]).astype(np.float32)
    sums = (back.decaying_sum(both, 1 - 1 / max(share * day, rows)) for share, rows in _DELAYS)
    return np.stack([both[:, :-1], *(each[:, :-1] / each[:, -1:] for each in sums)], axis=2)


def _spline(values: Floats, knots: Floats) -> Floats:
    """A basis of the functions that are straight between the knots. For a standardised input it is about centred."""
    knots = knots[:, None].astype(np.float32)
    return np.vstack([values, 0.7 * (np.abs(values - knots) - np.hypot(knots, 0.8))])


def _products(first: Floats, second: Floats) -> Floats:
    return (first[:, None] * second).reshape(-1, first.shape[1])
