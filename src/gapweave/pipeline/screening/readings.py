"""One column's readings in order of time, without its gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.threads import in_threads

# Readings are neighbours if they are at most so many times the column's usual interval apart.
_FARTHEST_NEIGHBOUR = 2.5
_FEWEST_STEPS_FOR_A_UNIT = 12
_FEWEST_ROWS_FOR_THREADS = 20_000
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

    @classmethod
    def of(cls, panel: Panel, column: int) -> Self:
        cells = panel.values[:, column]
        rows = np.flatnonzero(~np.isnan(cells))
        offsets = rows.searchsorted(panel.offsets)
        sizes = np.diff(offsets)
        return cls(cells[rows], panel.times[rows], rows, np.repeat(offsets[:-1], sizes), np.repeat(offsets[1:], sizes))

    def __len__(self) -> int:
        return len(self.values)

    def reversed(self) -> "Readings":
        """Return the readings with time running backwards, so that code that looks back serves to look ahead."""
        first, stop = len(self) - self.stop[::-1], len(self) - self.first[::-1]
        return Readings(self.values[::-1], -self.times[::-1], self.rows[::-1], first, stop)

    @cached_property
    def position(self) -> Indices:
        return np.arange(len(self))

    @cached_property
    def steps(self) -> Floats:
        """The change from the previous reading of the group, however long ago that was. NaN for its first."""
        return np.where(self.position > self.first, self.values - np.roll(self.values, 1), np.nan)

    @cached_property
    def intervals(self) -> Floats:
        """The time since the previous reading of the group. NaN for its first."""
        return np.where(self.position > self.first, self.times - np.roll(self.times, 1), np.nan)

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
        roots = np.sqrt(np.abs(np.nan_to_num(self.steps)))
        total, count = (self.sums(each, self.first, self.stop) for each in (roots, roots > 0))
        return np.where(count >= _FEWEST_STEPS_FOR_A_UNIT, (total / np.maximum(count, 1)) ** 2, np.nan)

    @cached_property
    def resolution(self) -> float:
        """About the smallest step that the readings take, which for rounded readings is their last digit."""
        sizes = np.abs(self.steps)
        return quantile(sizes[sizes > 1e-12 * np.abs(self.values)], 0.05)

    def sums(self, terms: Floats | Mask, start: Indices, stop: Indices, of: Indices | slice = slice(None)) -> Floats:
        """Sum the terms from each ``start`` up to its ``stop``, within the groups ``of`` these readings."""
        totals, first, last = np.append(0, np.cumsum(terms)), self.first[of], self.stop[of]
        return totals[np.minimum(np.maximum(stop, first), last)] - totals[np.minimum(np.maximum(start, first), last)]

    def covered(self, start: Indices, stop: Indices) -> Mask:
        """Mark the readings from each ``start`` up to its ``stop``."""
        size = len(self) + 1
        return np.cumsum(np.bincount(start, minlength=size) - np.bincount(stop, minlength=size))[:-1] > 0


def quantile(values: Floats, share: float) -> float:
    """Return the order statistic at or above that share of the values that are not NaN, or NaN if there are none."""
    values = values[~np.isnan(values)]
    rank = int(np.ceil(share * (len(values) - 1)))
    return float(np.partition(values, rank)[rank]) if len(values) else np.nan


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
