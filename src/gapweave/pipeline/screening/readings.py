"""One column's readings in order of time, without its gaps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.threads import in_threads

# Readings are neighbours if they are at most so many times the column's usual interval apart.
_FARTHEST_NEIGHBOUR = 2.5
_FEWEST_STEPS_FOR_A_UNIT = 12
_FEWEST_ROWS_FOR_THREADS = 5_000
_CYCLES = np.array([-2, -1, 1, 2])
_VALUES_FOR_A_QUANTILE = 30_000
_MOST_STEPS_PER_READING = 16
FEWEST_READINGS = 30
LONGEST_SPIKE = 3


@dataclass(frozen=True)
class Readings:
    """The observed cells of a column of a panel.

    Attributes:
        rows: Where they stand in the panel.
        first, stop: For each reading, the position of the first reading of its group, and the one after its last.
    """

    values: Floats
    times: Floats
    rows: Indices
    first: Indices
    stop: Indices
    _phases: dict[float, Indices] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, panel: Panel, column: int) -> Self:
        cells = panel.values[:, column]
        rows = np.flatnonzero(~np.isnan(cells))
        offsets = rows.searchsorted(panel.offsets)
        sizes = np.diff(offsets)
        return cls(cells[rows], panel.times[rows], rows, np.repeat(offsets[:-1], sizes), np.repeat(offsets[1:], sizes))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def position(self) -> Indices:
        return np.arange(len(self))

    @cached_property
    def starts(self) -> Indices:
        """The position of the first reading of each group that has one."""
        return np.flatnonzero(self.position == self.first)

    def repeated(self, by_group: np.ndarray) -> np.ndarray:
        """Give each reading the entry of its group, from the last axis of an array with one for each of ``starts``."""
        return by_group.repeat(self.stop[self.starts] - self.starts, axis=-1)

    @cached_property
    def steps(self) -> Floats:
        """The change from the previous reading of the group, however long ago that was. NaN for its first."""
        return np.where(self.position > self.first, self.values - rolled(self.values, 1), np.nan)

    @cached_property
    def intervals(self) -> Floats:
        """The time since the previous reading of the group. NaN for its first."""
        return np.where(self.position > self.first, self.times - rolled(self.times, 1), np.nan)

    @cached_property
    def usual_interval(self) -> float:
        return quantile(self.intervals, 0.5)

    @cached_property
    def follows(self) -> Mask:
        """Whether a reading has a neighbour just before it, and no gap."""
        return self.intervals <= _FARTHEST_NEIGHBOUR * self.usual_interval

    @cached_property
    def unit(self) -> Floats:
        """A typical step of each reading's group, by which groups of any scale can be pooled; NaN if it has too few."""
        roots = np.sqrt(np.fmax(np.abs(self.steps), 0))
        total, count = (np.add.reduceat(each, self.starts, dtype=float) for each in (roots, roots > 0))
        return self.repeated(np.where(count >= _FEWEST_STEPS_FOR_A_UNIT, (total / np.maximum(count, 1)) ** 2, np.nan))

    @cached_property
    def resolution(self) -> float:
        """About the smallest step that the readings take, which for rounded readings is their last digit."""
        sizes = np.abs(self.steps)
        return quantile(sizes[sizes > 1e-12 * np.abs(self.values)], 0.05)

    def sums(self, terms: Floats | Mask, start: Indices, stop: Indices, of: Indices) -> Floats:
        """Sum the terms from each ``start`` up to its ``stop``, within the groups ``of`` these readings."""
        totals, first, last = np.append(0, np.cumsum(terms)), self.first[of], self.stop[of]
        return totals[np.minimum(np.maximum(stop, first), last)] - totals[np.minimum(np.maximum(start, first), last)]

    def window_sums(self, before: Floats | Mask, after: Floats | Mask, reaches: tuple[int, ...]) -> list[Floats]:
        """For each reach, sum so many terms ``before`` each reading and so many ``after`` it, within its group."""
        # With zeros between the groups, every window is the difference of two slices of the running totals.
        pad = max(reaches) + 1
        place = self.position + pad * self.repeated(np.arange(len(self.starts)))
        size = int(place[-1]) + 1
        earlier, later = totals = np.zeros((2, size + 2 * pad))
        earlier[pad + 1 :][place], later[pad:][place] = before, after
        np.cumsum(totals, axis=1, out=totals)
        own = earlier[pad:][:size] - later[pad:][:size]
        sums = (own - earlier[pad - reach :][:size] + later[pad + reach :][:size] for reach in reaches)
        return [each.astype(np.float32).take(place) for each in sums]

    def same_phase(self, values: Floats, period: float) -> Floats:
        """Return the (cycle, reading) values in the nearest cycles of a season, or 0 where none was read."""
        if period not in self._phases:
            lags = np.rint(period * _CYCLES).astype(np.intp)[:, None]
            # Steps are counted from the start, and a gap that no lag spans is shortened.
            beyond = int(lags.max()) + 1
            steps = np.rint(np.cumsum(np.fmin(self.intervals, beyond))).astype(np.intp)
            if steps[-1] <= _MOST_STEPS_PER_READING * len(self):
                position = np.full(steps[-1] + beyond, -1)
                position[steps] = self.position
                self._phases[period] = position.take(steps + lags)
            else:
                nearest = steps.searchsorted(steps + lags)
                self._phases[period] = np.where(steps.take(nearest, mode="clip") == steps + lags, nearest, -1)
        return np.append(values, values.dtype.type(0)).take(self._phases[period])

    def covered(self, start: Indices, stop: Indices) -> Mask:
        """Mark the readings from each ``start`` up to its ``stop``."""
        size = len(self) + 1
        return np.cumsum(np.bincount(start, minlength=size) - np.bincount(stop, minlength=size))[:-1] > 0


def quantile(values: Floats, share: float) -> float:
    """Return the order statistic at or above that share of the values that are not NaN, or NaN if there are none.

    Of very many values, it takes an evenly spread sample.
    """
    values = values[~np.isnan(values)]
    values = values[:: len(values) // _VALUES_FOR_A_QUANTILE | 1]
    rank = int(np.ceil(share * (len(values) - 1)))
    return float(np.partition(values, rank)[rank]) if len(values) else np.nan


def rolled(values: np.ndarray, places: int) -> np.ndarray:
    """Do what ``np.roll`` does to a vector, whose overhead would dominate the screening of a wide table."""
    return np.concatenate([values[-places:], values[:-places]])


def runs_of(marks: Mask) -> tuple[Indices, Indices]:
    """Return the starts and the stops of the runs of true values."""
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False))
    return edges[::2], edges[1::2]


def each_column(work: Callable[[int], None], columns: int, rows: int) -> None:
    """Do the work for each column's number, on several threads if the columns are long enough to gain by that."""
    if rows >= _FEWEST_ROWS_FOR_THREADS:
        in_threads("Screening", work, range(columns))
    else:
        for column in range(columns):
            work(column)
