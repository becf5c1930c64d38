"""The inputs of the networks, built from each column's readings so that their cost does not depend on the gaps."""

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.threads import in_threads
from gapweave.ensemble.network import NetworkInputs

# How many of each column's summaries every other column's network reads.
_SHARED = 4


class RowSummaries:
    """For every row and column: the interpolated value, the departure from it, the nearness, and the group's mean."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.group = panel, panel.group_of_row
        self.age = np.log1p(panel.times - panel.times[panel.offsets[self.group]]).astype(np.float32)
        self.by_column = np.stack(in_threads("Describing", self._summarise, range(panel.columns)))
        self.summaries = self.by_column[:, :_SHARED].reshape(-1, panel.rows).T.copy()

    def _summarise(self, column: int) -> Floats:
        readings = ColumnReadings(self, column)
        gaps = readings.around(np.arange(self.panel.rows))
        line = gaps.line
        own = np.arange(len(readings.row))
        surprise = np.zeros_like(line)
        surprise[readings.row] = 2 * (
            readings.value[:-1] - CellsBetweenReadings(readings, readings.row, own - 1, own + 1).line
        )
        return np.clip([line, surprise, gaps.nearness, gaps.mean(self.panel.rows), line - gaps.mean(3)], -8, 8)


class ColumnReadings:
    """One column's observations, in order. A spare last one stands for "none", at the place -1."""

    def __init__(self, rows: RowSummaries, column: int) -> None:
        self.rows, self.column = rows, column
        values = rows.panel.values[:, column].astype(np.float32)
        self.row = np.flatnonzero(~np.isnan(values))
        self.value = np.append(values[self.row], np.float32(0))
        self.time = np.append(rows.panel.times[self.row], np.inf)
        self.total = np.append(0, np.cumsum(self.value, dtype=float))
        self.bounds = np.searchsorted(self.row, rows.panel.offsets)

    def around(self, row: Indices) -> "CellsBetweenReadings":
        following = np.searchsorted(self.row, row)
        return CellsBetweenReadings(self, row, following - 1, following)


class CellsBetweenReadings:
    """Cells of one column, each with the places of the nearest readings that it may use on its left and its right."""

    def __init__(self, readings: ColumnReadings, row: Indices, left: Indices, right: Indices) -> None:
        self.readings, self.row, self.time = readings, row, readings.rows.panel.times[row]
        group = readings.rows.group[row]
        self.first, self.last = readings.bounds[group], readings.bounds[group + 1]
        self.left, self.right = np.maximum(left, self.first - 1), np.minimum(right, self.last)
        self.ends = (before, near_before), (after, near_after) = self.reading(self.left), self.reading(self.right)
        self.line = (before * near_before + after * near_after) / (near_before + near_after + 1e-20)
        nearest = np.maximum(near_before, near_after)
        self.nearness = 2 * nearest / (1 + nearest)

    def reading(self, place: Indices) -> tuple[Floats, Floats]:
        """The value at that place and the inverse of its distance in time; 0 if the group has none there."""
        place = np.where((place >= self.first) & (place < self.last), place, -1)
        distance = np.abs(self.readings.time[place] - self.time).astype(np.float32)
        return self.readings.value[place], 1 / (distance + 1e-6)

    def mean(self, each_side: int) -> Floats:
        start, stop = np.maximum(self.left + 1 - each_side, self.first), np.minimum(self.right + each_side, self.last)
        total = self.readings.total
        within = total[self.left + 1] - total[start] + total[stop] - total[self.right]
        return (within / np.maximum(self.left + 1 - start + stop - self.right, 1)).astype(np.float32)

    def inputs(self, partners: Indices) -> NetworkInputs:
        rows, row, line = self.readings.rows, self.row, self.line
        mean, count = self.mean(rows.panel.rows), self.left + 1 - self.first + self.last - self.right
        own = [self.mean(3) - line, self.mean(8) - line, mean - line]
        context = [line, mean, self.nearness, np.log1p(count) - 1, rows.age[row] - 2]
        for value, near in (*self.ends, self.reading(self.left - 1), self.reading(self.right + 1)):
            own.append((value - line) * (near > 0))
            context += [near > 0, 3 * near / (1 + near)]
        moves = []
        ends = [
            np.where(near > 0, self.readings.row.take(place, mode="clip"), row)
            for place, (_, near) in zip((self.left, self.right), self.ends, strict=True)
        ]
        for partner_line, *_, above_recent in (rows.by_column[partner] for partner in partners):
            here = partner_line[row]
            moves += [here - partner_line[ends[0]], here - partner_line[ends[1]], above_recent[row]]
        candidates = np.stack([*own, *moves, line, np.ones_like(line)])
        squashed = candidates[:-2] / np.sqrt(np.abs(candidates[:-2]) + 0.05)
        particular = np.concatenate([squashed, np.abs(squashed[:5]), context], dtype=np.float32)
        shared = rows.summaries.take(row, axis=0)
        shared[:, self.readings.column * _SHARED : (self.readings.column + 1) * _SHARED] = 0
        inputs = np.concatenate([shared, particular.T], axis=1)
        return NetworkInputs(inputs, np.ascontiguousarray(candidates.T), np.zeros(len(row), np.intp))
