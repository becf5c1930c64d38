"""Spikes: one to three readings that leap away from what both their past and their future predict.

This is a test for additive outliers. A real change surprises the prediction from one side only, and a spike surprises
both in the same direction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from gapweave.core import blocks
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.seasons import find_seasons
from gapweave.pipeline.screening.innovations import explained_by, own_innovations, same_phase
from gapweave.pipeline.screening.readings import FEWEST_READINGS, LONGEST_SPIKE, Readings, each_column, quantile
from gapweave.pipeline.screening.relations import most_correlated

_LEAST_MOVING_SHARE, _LEAST_CORRELATION = 0.25, 0.15
# The scale of the errors is a weighted sum of their typical sizes: nearby, around, in other cycles, and overall.
_NEARBY, _AROUND = 3, 24
_SCALE_WEIGHTS = 0.3, 0.3, 0.3, 0.1
_LEAST_THRESHOLD, _TAIL_EXTRAPOLATION, _JUMP_QUANTILE = 6.0, 1.25, 0.995
# Real events of two or three rows are commoner than those of one, and beside a gap half of the evidence is missing.
_FOR_LONGER, _FOR_ONE_SIDE = 2.0, 1.4
_LARGEST_SHARE, _FEWEST_BURSTS = 0.04, 8
_ROWS_FOR_SEASONS = 60_000
_WEEK = 7
# The days to the same date, or to the nearest same weekdays, one, two and three years later.
_YEARLY_LAGS = 364, 365, 366, 371, 728, 730, 731, 735, 1092, 1095, 1096, 1099


def spikes(panel: Panel, by_the_day: bool) -> Mask:
    """Mark the spikes of every column. Data that goes ``by_the_day``, or more slowly, may have holidays."""
    found = np.zeros(panel.values.shape, dtype=bool)
    columns = [column for column in range(panel.columns) if _is_testable(Readings.of(panel, column))]
    if not columns:
        return found
    tested = panel.values[:, columns]
    scaled = panel.with_values(tested / np.nanmax(np.abs(tested), axis=0))
    seasons = find_seasons(blocks.sample(scaled, _ROWS_FOR_SEASONS))
    del tested, scaled
    own = np.full((2, len(columns), panel.rows), np.nan, dtype=np.float32)

    def predict(at: int) -> None:
        readings = Readings.of(panel, columns[at])
        own[0, at, readings.rows] = own_innovations(readings, seasons)
        own[1, at, readings.rows] = own_innovations(readings.reversed(), seasons)[::-1]

    each_column(predict, len(columns), panel.rows)
    relatives = most_correlated(own[0].T, _LEAST_CORRELATION)

    def test(at: int) -> None:
        readings, related = Readings.of(panel, columns[at]), relatives[at]
        past, future = (_Errors.of(side[at, readings.rows], side[related][:, readings.rows].T) for side in own)
        marks = _SpikeTest(readings, past, future, seasons).spikes()
        if by_the_day:
            marks[marks] = ~(_recurs_yearly(readings, marks) | (_WEEK in seasons and _may_be_holiday(readings, marks)))
        found[readings.rows, columns[at]] = marks & (not _is_bursty(readings, marks, len(related)))

    each_column(test, len(columns), panel.rows)
    return found


def _is_testable(readings: Readings) -> bool:
    """A column that mostly stands still, as rain does, has no usual step against which to judge a large one."""
    moves = int(np.count_nonzero(readings.steps[readings.follows]))
    return moves >= max(FEWEST_READINGS, _LEAST_MOVING_SHARE * readings.follows.sum())


@dataclass(frozen=True)
class _Errors:
    """The errors of predicting each reading of a column from one side in time; NaN where a gap lies on that side.

    Attributes:
        errors: Those of the prediction that also knows the related columns in the same row.
        blamed: The part of each that the column shows by itself too, and that is no fault of a related column.
        echo: How large the related columns' own errors are in that row, as a multiple of their usual size.
    """

    errors: Floats
    blamed: Floats
    echo: Floats

    @classmethod
    def of(cls, own: Floats, others: Floats) -> Self:
        if not others.shape[1]:
            return cls(own, own, np.zeros(len(own)))
        errors, roots = own - explained_by(own, others), np.sqrt(np.nan_to_num(np.abs(others)))
        roots /= np.maximum(roots.sum(axis=0) / np.maximum(np.count_nonzero(roots, axis=0), 1), 1e-6)
        echo = roots.sum(axis=1) / np.maximum(np.count_nonzero(~np.isnan(others), axis=1), 1)
        return cls(errors, _agreed(errors, 2 * own), np.where(np.isnan(own), np.nan, echo**2))


@dataclass(frozen=True)
class _SpikeTest:
    """The test of one column. Errors, heights and scales are in the readings' ``unit``."""

    readings: Readings
    past: _Errors
    future: _Errors
    seasons: Sequence[float]

    def spikes(self) -> Mask:
        readings, single = self.readings, self._heights(1)
        scale = self._scale(np.ones(len(readings), dtype=bool))
        # Likely spikes upset the errors around them, and must not raise the bar for each other.
        undisturbed = ~_near(np.abs(single) > _LEAST_THRESHOLD * scale)
        scale = scale if undisturbed.all() else self._scale(undisturbed)
        limit = scale * self._threshold(scale, undisturbed)
        found = np.abs(single) > limit
        for length in range(2, LONGEST_SPIKE + 1):
            start = np.flatnonzero(np.abs(self._heights(length)) > _FOR_LONGER * limit)
            start = start[~found[start] & ~found[start + length - 1]]
            found |= readings.covered(start, start + length)
        return found | ((self._heights_beside_gaps > _FOR_ONE_SIDE * limit) & ~_near(found))

    def _heights(self, length: int) -> Floats:
        """Return the signed height of the spike of this length that would begin at each reading."""
        readings, rise, fall = self.readings, self.past.blamed, np.roll(self.future.blamed, 1 - length)
        height = _agreed((rise + fall) / 2, 1.2 * _agreed(rise, fall))
        before, after = np.roll(readings.values, 1), np.roll(readings.values, -length)
        # It must stand out from the line between its neighbours too. A sharp turn, or a peak that is absent, does not.
        for offset in range(length):
            line = before + (after - before) * (offset + 1) / (length + 1)
            height = _agreed(height, 2 * (np.roll(readings.values, -offset) - line) / readings.unit)
            height[~np.roll(readings.follows, -offset)] = np.nan
        return height

    @cached_property
    def _heights_beside_gaps(self) -> Floats:
        """Beside a gap, a spike must also exceed the reading across it. At a series' end, it must leave the range."""
        readings, heights = self.readings, np.zeros(len(self.readings))
        outside = readings.values - readings.values.clip(
            quantile(readings.values, 0.01), quantile(readings.values, 0.99)
        )
        sides = (self.past, self.future, -np.roll(readings.steps, -1)), (self.future, self.past, readings.steps)
        for known, lacking, across in sides:
            height = _agreed(known.blamed, np.where(np.isnan(across), outside / 2, 2 * across) / readings.unit)
            heights = np.fmax(heights, np.abs(height) * np.isnan(lacking.errors))
        return heights

    def _scale(self, accepted: Mask) -> Floats:
        """Estimate the size of error to expect at each reading, from ``accepted`` errors in which it has no part.

        Those are the errors from the past before it, and from the future after it. Their square roots are averaged,
        so that a few large ones count for little.
        """
        readings, at = self.readings, self.readings.position
        usable = [accepted & ~np.isnan(side.errors) for side in (self.past, self.future)]
        roots = np.where(usable, np.sqrt(np.abs([self.past.errors, self.future.errors])), 0)
        overall = roots.sum() / max(np.sum(usable), 1)

        def mean_within(reach: int, prior: Floats) -> Floats:
            total, count = (
                readings.sums(before, at - reach, at) + readings.sums(after, at + 1, at + 1 + reach)
                for before, after in (roots, usable)
            )
            return (total + 2 * prior) / (count + 2)

        seasonal = around = mean_within(_AROUND, overall)
        if self.seasons:
            cycles = same_phase(readings, np.where(usable[0] & usable[1], roots.mean(axis=0), np.nan), self.seasons[0])
            seasonal = (np.nansum(cycles, axis=0) + around) / (np.count_nonzero(~np.isnan(cycles), axis=0) + 1)
        sizes = mean_within(_NEARBY, around), around, seasonal, overall
        scale = sum(weight * size**2 for weight, size in zip(_SCALE_WEIGHTS, sizes, strict=True))
        # An event that shakes the related columns too is real, and an error within the last digit is none.
        shaken = 0.8 * np.fmin(self.past.echo, self.future.echo) * overall**2
        return np.fmax(np.fmax(scale, shaken), np.maximum(0.3 * readings.resolution / readings.unit, 0.01))

    def _threshold(self, scale: Floats, undisturbed: Mask) -> float:
        """Return how many scales high a spike must be: well out in the tail of the errors, and above most real jumps.

        The tail is extrapolated as a power law from two quantiles that spikes do not reach.
        """
        sizes = np.abs([self.past.blamed, self.future.blamed, self.past.errors])[:, undisturbed] / scale[undisturbed]
        middling, large = quantile(sizes[2], 0.7), quantile(sizes[2], 0.95)
        tail = large * (large / max(middling, 0.5)) ** _TAIL_EXTRAPOLATION
        return float(np.nanmax([_LEAST_THRESHOLD, tail, quantile(sizes[:2].max(axis=0), _JUMP_QUANTILE)]))


def _agreed(first: Floats, second: Floats) -> Floats:
    """Return the one that is nearer to zero, or 0 where their signs differ."""
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), 0))


def _near(marks: Mask) -> Mask:
    return np.convolve(marks, np.ones(2 * LONGEST_SPIKE + 1), "same") > 0


def _may_be_holiday(readings: Readings, marks: Mask) -> Mask:
    """For each marked day, say whether it is zero, or much like some other day of the weeks around it."""
    at, days = np.flatnonzero(marks)[:, None], np.r_[-_WEEK:-1, 2 : _WEEK + 1]
    weeks = readings.values[np.clip(at + days, readings.first[at], readings.stop[at] - 1)]
    low, high, value = weeks.min(axis=1), weeks.max(axis=1), readings.values[marks]
    return (np.abs(value - value.clip(low, high)) <= 0.35 * (high - low)) | (value == 0)


def _recurs_yearly(readings: Readings, marks: Mask) -> Mask:
    """For each marked day, say whether that day of another year has a spike of the same sign and a similar height."""
    at, recurs = np.flatnonzero(marks), np.zeros(marks.sum(), dtype=bool)
    around = np.clip(at[:, None] + np.arange(-_WEEK, _WEEK + 1), readings.first[at, None], readings.stop[at, None] - 1)
    heights = readings.values[at] - np.median(readings.values[around], axis=1)
    days = list(zip(readings.first[at].tolist(), np.rint(readings.times[at]).tolist(), strict=True))
    place = {day: number for number, day in enumerate(days)}
    for (earlier, (group, day)), lag in product(enumerate(days), _YEARLY_LAGS):
        later = place.get((group, day + lag))
        if later is not None and abs(heights[earlier] - heights[later]) < abs(heights[earlier] + heights[later]) / 3:
            recurs[[earlier, later]] = True
    return recurs


def _is_bursty(readings: Readings, marks: Mask, related: int) -> bool:
    """Whether spikes are the column's nature: they are common, or many and all upward, as bursts of demand are.

    The second is no excuse if they keep to the edges of gaps, or if there are ``related`` columns, which lack them.
    """
    inner = marks & readings.follows & np.roll(readings.follows, -1)
    upward = np.count_nonzero(readings.steps[inner] > 0)
    all_upward = upward >= max(_FEWEST_BURSTS, 0.85 * inner.sum(), 0.002 * len(marks)) and not related
    return all_upward or marks.sum() > max(_LARGEST_SHARE * len(marks), LONGEST_SPIKE)
