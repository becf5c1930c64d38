"""Reduce a column to lines and spans with a limited number of points.

A long line keeps the lowest and the highest value of every so many rows, so each point is a real one and no peak is
lost. Gaps that lie close together are merged into one span, so no gap is lost either. Readings, fills and gaps are
thinned separately, each only as far as it must be.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.report.record import Record, State

_SHARE_FOR_FILLS = 0.4


@dataclass(frozen=True)
class Line:
    """The points of one column that are readings, fills or forecasts.

    Attributes:
        starts: The points that are not joined to the one before.
        anchors: The points that are there only to join a line of fills or forecasts to the value beside it.
        lower, upper: The ends of the intervals. They are None for readings, and if no interval was asked for.
    """

    rows: Indices
    values: Floats
    starts: Mask
    anchors: Mask
    lower: Floats | None = None
    upper: Floats | None = None

    @property
    def alone(self) -> Mask:
        """The points that are joined to no other."""
        return self.starts & np.append(self.starts[1:], True)


@dataclass(frozen=True)
class GapSpans:
    """The first and last row of each gap, or of several merged gaps, and the number of missing ``cells`` in it."""

    first: Indices
    last: Indices
    cells: Indices

    @property
    def between(self) -> Indices:
        """How many of the rows are not missing."""
        return self.last - self.first + 1 - self.cells


@dataclass(frozen=True)
class Trace:
    """All that is drawn of one column.

    Attributes:
        stride: The most rows that two points stand for, or 1 if every value has its own point.
    """

    lines: dict[State, Line]
    spans: dict[State, GapSpans]
    stride: int

    @classmethod
    def of(cls, record: Record, column: int, rows: Indices, most: int) -> Self:
        """Thin these rows of the record, which must be in rising order, to no more than about ``most`` points."""
        state, values, stretch = record.state[rows, column], record.values[rows, column], record.stretch[rows]
        period = record.kinds[column].period if record.kinds else 0
        observed, share = state == State.OBSERVED, int(_SHARE_FOR_FILLS * most)

        def line(cells: Mask, own: State, stride: int, kept: Mask | None = None) -> Line:
            at = _extremes(values, cells, stretch, stride, kept)
            anchors, slices = state[at] != own, at // stride + 2 * stretch[at]
            apart = (np.diff(slices) > 1) | (anchors[1:] & anchors[:-1])
            if stride > 1 and own != State.OBSERVED:
                apart |= np.diff(np.cumsum(observed, dtype=np.int32)[at]) > 0
            if period:
                apart |= np.abs(np.diff(values[at])) > period / 2
            starts = np.append(True, apart)[: len(at)]
            if own == State.OBSERVED or record.band is None:
                return Line(rows[at], values[at], starts, anchors)
            ends = (end[rows[at], column] for end in (record.band.lower, record.band.upper))
            lower, upper = (np.where(anchors | ~np.isfinite(end), values[at], end) for end in ends)
            return Line(rows[at], values[at], starts, anchors, lower, upper)

        lines, strides, edges = {}, [], np.zeros(len(rows), dtype=bool)
        for own in State.FILLED, State.FORECAST:
            cells = state == own
            anchors = _beside(cells, stretch) & (observed | (state == State.FILLED)) & ~cells
            exact = (cells | anchors).sum() <= share
            strides.append(1 if exact else _stride(cells, share, 2))
            lines[own] = line(cells | (anchors & exact), own, strides[-1])
            edges |= anchors & exact
        strides.append(_stride(observed, max(most - sum(len(each.rows) for each in lines.values()), share), 2))
        lines[State.OBSERVED] = line(observed, State.OBSERVED, strides[-1], edges)
        spans = {own: _spans(state == own, stretch, rows, share) for own in (State.FILLED, State.EMPTY)}
        return cls(lines, spans, max(strides))


def suspects_to_draw(record: Record, column: int, rows: Indices, most: int) -> Indices:
    """Return the places in ``record.suspects`` of those in this column and these rows, thinned as readings are."""
    own = np.flatnonzero(record.suspects.column == column)
    if not len(own := own[np.isin(record.suspects.row[own], rows)]):
        return own
    at, readings = record.suspects.row[own], np.full(len(record.times), np.nan)
    readings[at] = record.suspects.reading[own]
    cells = ~np.isnan(readings)
    return own[np.isin(at, _extremes(readings, cells, record.stretch, _stride(cells, most, 2), None))]


def _beside(cells: Mask, stretch: Indices) -> Mask:
    """Mark the rows just before and just after these cells, within the same stretch."""
    joined = np.diff(stretch) == 0
    return np.append(cells[1:] & joined, False) | np.append(False, cells[:-1] & joined)


def _stride(cells: Mask, most: int, each: int) -> int:
    """Return the least stride, a power of two, at which keeping ``each`` cells a stride keeps no more than ``most``."""
    counts, stride = cells.astype(np.uint8), 1
    while counts.sum() > most and len(counts) > 1:
        counts = np.append(counts, np.zeros(len(counts) % 2, np.uint8))
        counts, stride = np.minimum(counts[::2] + counts[1::2], each), 2 * stride
    return stride


def _slice_starts(at: Indices, stretch: Indices, stride: int) -> Indices:
    return np.flatnonzero(np.diff(at // stride + stretch[at], prepend=-1))


def _extremes(values: Floats, cells: Mask, stretch: Indices, stride: int, kept: Mask | None) -> Indices:
    """Return the rows of the lowest and highest of the cells in every ``stride`` rows, and of those to be ``kept``."""
    at = np.flatnonzero(cells)
    if stride == 1:
        return at
    own, starts = values[at], _slice_starts(at, stretch, stride)
    chosen = np.zeros(len(at), dtype=bool) if kept is None else kept[at]
    for extreme in np.minimum, np.maximum:
        ties = np.flatnonzero(own == np.repeat(extreme.reduceat(own, starts), np.diff(starts, append=len(at))))
        chosen[ties[np.searchsorted(ties, starts)]] = True
    return at[chosen]


def _spans(cells: Mask, stretch: Indices, rows: Indices, most: int) -> GapSpans:
    if not cells.any():
        return GapSpans(rows[:0], rows[:0], rows[:0])
    gaps = Runs.of(cells[:, None], np.flatnonzero(np.diff(stretch, prepend=-1, append=-1)))
    opening = np.zeros(len(cells), dtype=bool)
    opening[gaps.start] = True
    stride = _stride(opening, most, 1)
    # A long gap is not merged, so that it keeps its exact ends.
    apart = gaps.length >= stride
    apart[_slice_starts(gaps.start, stretch, stride)] = True
    merged = np.flatnonzero(apart)
    last = np.maximum.reduceat(gaps.stop, merged) - 1
    return GapSpans(rows[gaps.start[merged]], rows[last], np.add.reduceat(gaps.length, merged))
