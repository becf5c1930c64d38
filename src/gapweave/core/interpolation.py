"""Interpolation of each column in real time."""

import numpy as np

from gapweave.core.geometry import Gaps, Neighbours, values_at
from gapweave.core.panel import Floats, Indices, Panel

_LONGEST_CURVE = 100


def linear(panel: Panel, default: Floats | float = 0.0) -> Floats:
    """Straight lines across gaps, the nearest value at the edges, and ``default`` where a group has no value."""
    column, length, before, after, row, cell = Gaps.of(panel)
    start, filled = panel.times[before], panel.values.copy()
    span, is_read = panel.times[after] - start, before >= 0
    first = np.where(is_read, filled[before, column], np.broadcast_to(default, panel.columns)[column])
    line = panel.times[row] - start.repeat(length)
    line /= np.where(span > 0, span, np.inf).repeat(length)
    line *= np.where(is_read, filled[after, column] - first, 0).repeat(length)
    line += first.repeat(length)
    filled.reshape(-1)[cell] = line
    return filled


def carried_forward(panel: Panel, default: Floats | float = 0.0) -> Floats:
    """Each column's latest reading, and ``default`` before the first of its group."""
    before = Neighbours.of(panel).before
    return np.where(before < 0, default, values_at(panel.values, before))


def curvature(panel: Panel, near: Neighbours, row: Indices, column: Indices) -> Floats:
    """What a local cubic adds to the straight line at these missing cells.

    The slope at each end of a gap is that of the parabola through the two ends and the next observation out.
    """
    times, values = panel.times, panel.values
    before, after = near.before[row, column], near.after[row, column]
    inside = (before >= 0) & (after >= 0)
    span = np.where(inside, times[after] - times[before], 1.0)
    chord = (values[after, column] - values[before, column]) / span

    def excess_slope(end: Indices, outer: Indices) -> Floats:
        usable = inside & (outer >= 0)
        step = np.where(usable, times[end] - times[outer], 1.0)
        slope = (values[end, column] - values[outer, column]) / step
        return np.where(usable, (slope - chord) * span / (span + np.abs(step)), 0)

    left = excess_slope(before, near.earlier(panel.offsets)[before, column])
    right = excess_slope(after, near.later(panel.offsets)[after, column])
    share = (times[row] - times[before]) / span
    # The slopes at the ends say nothing of the middle of a very long gap, and would carry the curve far away.
    fading = np.minimum(_LONGEST_CURVE / span, 1) ** 2
    return fading * span * share * (1 - share) * ((1 - share) * left - share * right)


class Bridge:
    """Carries a panel's residuals into its gaps from both ends, fading as fast as their own autocorrelation does."""

    def __init__(self, panel: Panel, near: Neighbours) -> None:
        self.values, observed, times = panel.values, panel.observed, panel.times
        columns, earlier = panel.columns, near.earlier(panel.offsets)
        paired = observed & (earlier >= 0)
        # A few thousand pairs a column are plenty to tell the autocorrelation. The odd stride suits any pattern.
        stride = panel.rows // 4000 * 2 + 1
        row, self.pair_column = np.nonzero(paired[::stride])
        row *= stride
        previous = earlier[row, self.pair_column]
        self.pairs = np.stack([row, previous]) * columns + self.pair_column
        count = np.bincount(self.pair_column, minlength=columns)
        self.spacing = (np.bincount(self.pair_column, times[row] - times[previous], columns) + 1e-6) / (count + 1e-6)

        self.cells = np.flatnonzero(~observed)
        row, self.column = np.divmod(self.cells, columns)
        ends = np.stack([near.before.ravel()[self.cells], near.after.ravel()[self.cells]])
        self.unbounded, self.ends = ends < 0, ends * columns + self.column
        self.distance = np.where(self.unbounded, np.inf, np.abs(times[ends] - times[row]))

    def complete(self, explained: Floats) -> Floats:
        """The values, with each gap holding the explained part plus the bridged residual."""
        values, columns = self.values.ravel(), len(self.spacing)
        residuals = values - explained.ravel()
        first, second = residuals.take(self.pairs)
        products, squares = (
            np.bincount(self.pair_column, part, columns) for part in (2 * first * second, first**2 + second**2)
        )
        rate = np.log(np.clip(products / (squares + 1e-30), 0.01, 0.999)) / self.spacing
        left, right = np.exp(rate[self.column] * self.distance)
        before, after = np.where(self.unbounded, 0, residuals.take(self.ends))
        pull = left * (1 - right**2) * before + right * (1 - left**2) * after
        completed = values.copy()
        completed[self.cells] = explained.ravel()[self.cells] + pull / np.maximum(1 - (left * right) ** 2, 1e-15)
        return completed.reshape(self.values.shape)
