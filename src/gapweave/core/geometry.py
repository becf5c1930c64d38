"""Where the gaps are: the observations on either side of each cell, and runs of cells."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel


@dataclass(frozen=True)
class Neighbours:
    """For each (row, column), the nearest observed row of its group at or before it, and at or after it; or -1."""

    before: Indices
    after: Indices

    @classmethod
    def of(cls, panel: Panel) -> Self:
        observed = panel.observed
        row = np.arange(panel.rows, dtype=np.int32)[:, None]
        before = np.maximum.accumulate(np.where(observed, row, -1))
        after = np.minimum.accumulate(np.where(observed, row, panel.rows)[::-1])[::-1]
        before[before < np.repeat(panel.offsets[:-1], panel.sizes)[:, None]] = -1
        after[after >= np.repeat(panel.offsets[1:], panel.sizes)[:, None]] = -1
        return cls(before, after)

    def earlier(self, offsets: Indices) -> Indices:
        """The nearest observed row strictly before each cell, or -1."""
        rows = np.roll(self.before, 1, axis=0)
        rows[offsets[:-1]] = -1
        return rows

    def later(self, offsets: Indices) -> Indices:
        """The nearest observed row strictly after each cell, or -1."""
        rows = np.roll(self.after, -1, axis=0)
        rows[offsets[1:] - 1] = -1
        return rows


def values_at(values: Floats, rows: Indices) -> Floats:
    """``values[rows[t, d], d]`` for every t and d, and NaN where the row is -1."""
    return np.where(rows < 0, np.nan, np.take_along_axis(values, rows, axis=0))


@dataclass(frozen=True)
class Runs:
    """Stretches ``start <= row < stop`` of one column, ordered by column and then by row."""

    column: Indices
    start: Indices
    stop: Indices

    @classmethod
    def of(cls, cells: Mask, offsets: Indices) -> Self:
        """The longest runs of true cells that stay within a group."""
        cells = np.ascontiguousarray(cells.T)
        continues = np.zeros((len(cells), cells.shape[1] + 1), dtype=bool)
        continues[:, 1:-1] = cells[:, 1:] & cells[:, :-1]
        continues[:, offsets[:-1]] = False
        first, last = np.flatnonzero(cells & ~continues[:, :-1]), np.flatnonzero(cells & ~continues[:, 1:])
        column = first // cells.shape[1]
        return cls(column, first - column * cells.shape[1], last + 1 - column * cells.shape[1])

    @property
    def length(self) -> Indices:
        return self.stop - self.start

    def paint(self, amounts: Indices | Mask, shape: tuple[int, ...]) -> Indices:
        """A (row, column) array in which each cell holds the sum of the amounts of the runs that cover it."""
        steps = np.zeros((shape[0] + 1, shape[1]), dtype=np.int32)
        np.add.at(steps, (self.start, self.column), amounts.astype(np.int32))
        np.subtract.at(steps, (self.stop, self.column), amounts.astype(np.int32))
        return np.cumsum(steps[:-1], axis=0, dtype=np.int32)


class Gaps(NamedTuple):
    """The gaps of a panel, with the rows of the readings on either side of each.

    At the edge of a group, ``before`` and ``after`` are both its nearest reading, or -1 if it has none.

    Attributes:
        row: That of each missing cell, gap by gap.
        cell: Its place among the panel's flattened values.
    """

    column: Indices
    length: Indices
    before: Indices
    after: Indices
    row: Indices
    cell: Indices

    @classmethod
    def of(cls, panel: Panel) -> Self:
        gaps = Runs.of(np.isnan(panel.values), panel.offsets)
        is_edge = np.zeros(panel.rows + 1, dtype=bool)
        is_edge[panel.offsets] = True
        leading, trailing, length = is_edge[gaps.start], is_edge[gaps.stop], gaps.length
        before = np.where(leading, np.where(trailing, -1, gaps.stop), gaps.start - 1)
        after = np.where(trailing, before, gaps.stop)
        row = (gaps.stop - np.cumsum(length)).repeat(length)
        row += np.arange(len(row))
        return cls(gaps.column, length, before, after, row, row * panel.columns + gaps.column.repeat(length))


def gap_lengths(panel: Panel) -> Indices:
    """For each cell, the number of rows in the gap that it belongs to; 0 where it is observed."""
    gaps = Runs.of(~panel.observed, panel.offsets)
    return gaps.paint(gaps.length, panel.values.shape)
