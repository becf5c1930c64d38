"""Spikes: one to three readings that leap away from what both their past and their future predict.

This is a test for additive outliers. A real change surprises the prediction from one side only, and a spike surprises
both in the same direction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from gapweave.core import blocks
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.seasons import find_seasons
from gapweave.pipeline.screening.innovations import explained_by, own_innovations
from gapweave.pipeline.screening.readings import FEWEST_READINGS, LONGEST_SPIKE, Readings, each_column, quantile, rolled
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
# Up to this size, what was worked out about each column is kept from the first pass to the second.
_MOST_CELLS_KEPT = 500_000
_WEEK = 7
# The days to the same date, or to the nearest same weekdays, one, two and three years later.
_YEARLY_LAGS = 364, 365, 366, 371, 728, 730, 731, 735, 1092, 1095, 1096, 1099


def spikes(panel: Panel, by_the_day: bool) -> Mask:
    """Mark the spikes of every column. Data that goes ``by_the_day``, or more slowly, may have holidays."""
    found = np.zeros(panel.values.shape, dtype=bool)
    sample = blocks.sample(panel, _ROWS_FOR_SEASONS)
    columns = [column for column in range(panel.columns) if _is_testable(Readings.of(sample, column))]
    if not columns:
        return found
    tested = sample.values[:, columns]
    seasons = find_seasons(sample.with_values(tested / np.nanmax(np.abs(tested), axis=0)))
    own = np.full((2, len(columns), panel.rows), np.nan, dtype=np.float32)
    kept: dict[int, Readings] = {}

    def predict(at: int) -> None:
        readings = Readings.of(panel, columns[at])
        own[:, at, readings.rows] = own_innovations(readings, seasons)
        if panel.values.size <= _MOST_CELLS_KEPT:
            kept[at] = readings

    each_column(predict, len(columns), panel.rows)
    relatives = most_correlated(own[0].T, _LEAST_CORRELATION)

    def test(at: int) -> None:
        readings, related = kept.pop(at, None) or Readings.of(panel, columns[at]), relatives[at]
        past, future = (_Errors.of(side[[at, *related]].take(readings.rows, axis=1)) for side in own)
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
    def of(cls, innovations: Floats) -> Self:
        """Take the (column, reading) innovations of the column itself, and then of the related ones."""
        own, others = innovations[0], innovations[1:]
        if not len(others):
            return cls(own, own, np.zeros_like(own))
        errors, roots = own - explained_by(own, others), np.sqrt(np.fmax(np.abs(others), 0))
        usual = np.maximum(roots.sum(axis=1) / np.maximum(np.count_nonzero(roots, axis=1), 1), 1e-6, dtype=np.float32)
        echo = (1 / usual) @ roots / np.maximum((~np.isnan(others)).sum(axis=0, dtype=np.float32), 1)
        return cls(errors, _agreed(errors, 2 * own), echo**2 + 0 * own)


@dataclass(frozen=True)
class _SpikeTest:
    """The test of one column. Errors, heights and scales are in the readings' ``unit``."""

    readings: Readings
    past: _Errors
    future: _Errors
    seasons: Sequence[float]

    def spikes(self) -> Mask:
        readings = self.readings
        scale = self._scale(np.ones(len(readings), dtype=bool))
        # Likely spikes upset the errors around them, and must not raise the bar for each other.
        undisturbed = ~self._near(self._starts(1, _LEAST_THRESHOLD * scale))
        scale = scale if undisturbed.all() else self._scale(undisturbed)
        limit, found = scale * self._threshold(scale, undisturbed), np.zeros(len(readings), dtype=bool)
        found[self._starts(1, limit)] = True
        for length in range(2, LONGEST_SPIKE + 1):
            start = self._starts(length, _FOR_LONGER * limit)
            found[start[~found[start] & ~found[start + length - 1], None] + np.arange(length)] = True
        beside_gaps = self._beside_gaps(_FOR_ONE_SIDE * limit)
        found[beside_gaps[~self._near(np.flatnonzero(found))[beside_gaps]]] = True
        return found

    def _starts(self, length: int, limit: Floats) -> Indices:
        """Return the readings at which a spike of this length begins that is higher than the limit."""
        readings, rise, fall = self.readings, self.past.blamed, rolled(self.future.blamed, 1 - length)
        height = _agreed((rise + fall) / 2, 1.2 * _agreed(rise, fall))
        if not len(start := np.flatnonzero(np.abs(height[:-length]) > limit[:-length])):
            return start
        # It must stand out from the line between its neighbours too. A sharp turn, or a peak that is absent, does not.
        offsets, before, after = np.arange(length)[:, None], readings.values[start - 1], readings.values[start + length]
        excess = readings.values[start + offsets] - before - (after - before) * (offsets + 1) / (length + 1)
        stands_out = 2 * excess * np.sign(height[start]) > limit[start] * readings.unit[start]
        return start[(stands_out & readings.follows[start + offsets]).all(axis=0)]

    def _beside_gaps(self, limit: Floats) -> Indices:
        """Beside a gap, a spike must also exceed the reading across it. At a series' end, it must leave the range."""
        readings, found = self.readings, [np.empty(0, np.intp)]
        for known, lacking, step, sign in (self.past, self.future, 1, -1), (self.future, self.past, 0, 1):
            if len(at := np.flatnonzero((np.abs(known.blamed) > limit) & np.isnan(lacking.errors))):
                values, across = readings.values[at], sign * readings.steps.take(at + step, mode="wrap")
                outside = values - values.clip(quantile(readings.values, 0.01), quantile(readings.values, 0.99))
                height = np.where(np.isnan(across), outside / 2, 2 * across) / readings.unit[at]
                found.append(at[height * np.sign(known.blamed[at]) > limit[at]])
        return np.concatenate(found)

    def _near(self, positions: Indices) -> Mask:
        near = np.zeros(len(self.readings), dtype=bool)
        near.put(positions[:, None] + np.arange(-LONGEST_SPIKE, LONGEST_SPIKE + 1), True, mode="clip")
        return near

    def _scale(self, accepted: Mask) -> Floats:
        """Estimate the size of error to expect at each reading, from ``accepted`` errors in which it has no part.

        Those are the errors from the past before it, and from the future after it. Their square roots are averaged,
        so that a few large ones count for little.
        """
        readings, errors = self.readings, np.stack([self.past.errors, self.future.errors])
        usable = accepted & ~np.isnan(errors)
        roots = np.sqrt(np.fmax(np.abs(errors), 0)) * usable
        overall = float(roots.sum()) / max(int(usable.sum()), 1)
        totals, counts = (readings.window_sums(terms[0], terms[1], (_AROUND, _NEARBY)) for terms in (roots, usable))
        seasonal = around = (totals[0] + 2 * overall) / (counts[0] + 2)
        if self.seasons:
            both = (usable[0] & usable[1]).astype(np.float32)
            total, count = (
                readings.same_phase(terms, self.seasons[0]).sum(axis=0) for terms in (both * roots.mean(axis=0), both)
            )
            seasonal = (total + around) / (count + 1)
        sizes: tuple[Floats | float, ...] = (totals[1] + 2 * around) / (counts[1] + 2), around, seasonal, overall
        scale = sum(weight * size**2 for weight, size in zip(_SCALE_WEIGHTS, sizes, strict=True))
        # An event that shakes the related columns too is real, and an error within the last digit is none.
        shaken = 0.8 * overall**2 * np.fmin(self.past.echo, self.future.echo)
        last_digit = np.maximum(0.3 * readings.resolution / readings.unit, 0.01)
        return np.fmax(np.fmax(scale, shaken), last_digit).astype(np.float32)

    def _threshold(self, scale: Floats, undisturbed: Mask) -> float:
        """Return how many scales high a spike must be: well out in the tail of the errors, and above most real jumps.

        The tail is extrapolated as a power law from two quantiles that spikes do not reach.
        """
        sizes = np.abs([self.past.blamed, self.future.blamed, self.past.errors]) / np.where(undisturbed, scale, np.nan)
        middling, large = quantile(sizes[2], 0.7), quantile(sizes[2], 0.95)
        tail = large * (large / max(middling, 0.5)) ** _TAIL_EXTRAPOLATION
        return float(np.nanmax([_LEAST_THRESHOLD, tail, quantile(sizes[:2].max(axis=0), _JUMP_QUANTILE)]))


def _agreed(first: Floats, second: Floats) -> Floats:
    """Return the one that is nearer to zero, or 0 where their signs differ."""
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), 0))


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
    inner = marks & readings.follows & rolled(readings.follows, -1)
    upward = np.count_nonzero(readings.steps[inner] > 0)
    all_upward = upward >= max(_FEWEST_BURSTS, 0.85 * inner.sum(), 0.002 * len(marks)) and not related
    return all_upward or marks.sum() > max(_LARGEST_SHARE * len(marks), LONGEST_SPIKE)
