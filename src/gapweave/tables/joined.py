"""Tables that were joined from sources with clocks of their own, so that each column has its own rows.

A meter on the half hour and weather stamped at 53 minutes past share no row. Such a table is modelled on the grid of
one of its sources, and the columns of the others are carried over to that grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.tables.selection import Selection
from gapweave.tables.time import resampling
from gapweave.tables.time.grid import EXACT, JITTER, Grid, GridPositions, nearest_to_slot, placed_on
from gapweave.tables.time.grid_finding import find_grid
from gapweave.tables.time.resampling import LONGEST_REGULAR
from gapweave.tables.time.ticks import Clock, even_step
from gapweave.tables.timeline import Spacing
from gapweave.tables.wording import listed

_FEWEST_READINGS = 10
# A column keeps a step of its own if this share of its readings come a whole number of steps after the one before.
_LEAST_STEADY_SHARE, _STEADY = 0.65, 0.1
_LEAST_SHARE_BETWEEN, _LEAST_SHARE_APART = 0.01, 0.3


@dataclass(frozen=True)
class Joined:
    """How a joined table is laid out.

    Attributes:
        placed: Its rows on the grid of the leading source.
        column_steps: The step of each column of the other sources, in steps of that grid; 0 for the leading one's.
    """

    placed: GridPositions
    column_steps: tuple[float, ...]

    def note(self, labels: Sequence[str]) -> str:
        others = listed(label for label, step in zip(labels, self.column_steps, strict=True) if step)
        return (
            f"The table seems joined from sources with times of their own, so it is modelled every "
            f"{self.placed.grid.text(True)}, with {others} aligned to those times. A column's cells in the rows of "
            "another source are interpolated, and the expected errors are those of its real gaps."
        )


def find_joined(
    clock: Clock, rows: Indices, group: Indices, selection: Selection, known: Spacing | None
) -> Joined | None:
    """Lay out the ``rows``, which are sorted by ``group`` and time, if the table or the fitted one was joined."""
    columns = selection.value_columns
    if clock.kind not in ("date", "duration") or len(columns) < 2 or (known and not known.column_steps):
        return None
    wall = clock.wall[rows]
    ticks = wall if clock.offset is None else clock.ticks[rows]
    if not known and even_step(ticks, group) and any(_is_dense(~each.missing[rows]) for each in columns):
        return None
    sorted_rows = _SortedRows(ticks, wall, group, ~np.array([each.missing[rows] for each in columns]).T)
    if not (known and known.grid):
        return sorted_rows.found(selection.asked, clock.kind)
    own = np.any(sorted_rows.read[:, np.array(known.column_steps) == 0], axis=1)
    return Joined(sorted_rows.placed_on(known.grid, known.phase, own), known.column_steps)


def _is_dense(read: Mask) -> bool:
    """Whether most readings follow one in the row before. Among even rows, such a column leaves none to others."""
    count = np.count_nonzero(read)
    return bool(count > _FEWEST_READINGS and 2 * np.count_nonzero(read[1:] & read[:-1]) > count)


@dataclass(frozen=True)
class _SortedRows:
    """A table's rows, sorted by group and time.

    Attributes:
        read: (row, column) whether there is a reading.
    """

    ticks: Floats
    wall: Floats
    group: Indices
    read: Mask

    def found(self, asked: Mask, kind: str) -> Joined | None:
        """Place the rows on the grid of one source, or return None if the table was not joined in this way."""
        steps = self._column_steps()
        if steps is None or not (asked := asked & (steps > 0)).any():
            return None
        # The finest source that has gaps to fill loses no detail.
        gappy = asked & [(self._distances(at) > LONGEST_REGULAR * step).any() for at, step in enumerate(steps)]
        leading = int(np.where(gappy if gappy.any() else asked, steps, np.inf).argmin())
        own = self.read[:, leading]
        ticks = self.ticks[own]
        placed = find_grid(
            ticks, ticks if self.wall is self.ticks else self.wall[own], self.group[own], ~own[own], kind
        )
        if placed is None or placed.grid.monthly:
            return None
        # Each row takes the phase of the source's latest reading in its group, or else of the next one.
        latest = (np.cumsum(own) - 1).clip(min=0)
        latest = (latest + (self.group[own][latest] < self.group)).clip(max=len(ticks) - 1)
        placed = self.placed_on(placed.grid, placed.phase[latest], own)
        apart = self.read[~placed.on_grid].sum(axis=0) > _LEAST_SHARE_APART * self.read.sum(axis=0)
        # A finer column that has a reading in each of the source's rows merely has more rows.
        if not (apart & (self.read[own].mean(axis=0) < 1 - _LEAST_SHARE_APART)).any():
            return None
        return Joined(placed, tuple(np.where(apart, steps / placed.grid.step, 0.0).tolist()))

    def placed_on(self, grid: Grid, phase: Floats | float, own: Mask) -> GridPositions:
        """Place the rows on the grid of the source that has readings in the ``own`` rows."""
        placed = placed_on(grid, phase, self.ticks, self.wall, self.group, np.ones_like(own), causal=False)
        phases = np.full(len(own), phase)
        miss = np.abs((self.wall if grid.on_wall else self.ticks) - grid.times(placed.number, phases)) / grid.step
        fits = miss < np.where(own | ~self.read.any(axis=1), JITTER, 100 * EXACT)
        # Where another source begins earlier or ends later, the grid reaches as far.
        first, last = (np.flatnonzero(np.diff(self.group, **edge)) for edge in ({"prepend": -1}, {"append": -1}))
        earliest = np.minimum.reduceat(np.where(fits, placed.number, np.inf), first)
        latest = np.maximum.reduceat(np.where(fits, placed.number, -np.inf), first)
        fits[first] |= placed.number[first] < earliest - 1
        fits[last] |= placed.number[last] > latest + 1
        on_grid = fits & nearest_to_slot(placed.number, np.where(fits, miss + ~own, np.inf), self.group)
        return replace(placed, on_grid=on_grid, phase=phases, exact=False)

    def _distances(self, column: int) -> Floats:
        read = self.read[:, column]
        return np.diff(self.ticks[read])[np.diff(self.group[read]) == 0]

    def _column_steps(self) -> Floats | None:
        """Return each column's own step, or None unless all keep one and have rows of the others in between."""
        steps, between = np.zeros(self.read.shape[1]), np.diff(self.ticks)[np.diff(self.group) == 0]
        for column in range(len(steps)):
            if len(distances := self._distances(column)) < _FEWEST_READINGS:
                continue
            # Many gaps move the median, and many extra reports move the lower quartile.
            steady = [step for step in np.quantile(distances, [0.5, 0.25], method="lower") if _keep(distances, step)]
            if not steady or (between < (1 - _STEADY) * steady[-1]).mean() < _LEAST_SHARE_BETWEEN:
                return None
            steps[column] = steady[-1]
        return steps


def _keep(distances: Floats, step: float) -> bool:
    """Whether the distances between readings keep to this step."""
    in_steps = distances / step
    return bool((np.abs(in_steps - np.maximum(in_steps.round(), 1)) < _STEADY).mean() >= _LEAST_STEADY_SHARE)


def real_gaps(panel: Panel, column_steps: Sequence[float]) -> Mask:
    """Mark the missing cells, but for those of a joined table that merely lie between a column's regular readings."""
    if not column_steps:
        return ~panel.observed
    steps = np.pad(column_steps, (0, panel.columns - len(column_steps)))
    return ~carried_to_grid(panel, np.ones(panel.rows, dtype=bool), np.where(steps > 0, steps, 1)).observed


def carried_to_grid(panel: Panel, on_grid: Mask, steps: Floats) -> Panel:
    """Give the rows on the grid a value of each column that has ``steps`` of its own, where that has no real gap."""
    values = panel.values.copy()
    for span in panel.spans():
        for column in np.flatnonzero(steps):
            cells, step = values[span, column], steps[column]
            empty = np.isnan(cells)
            if empty.all():
                continue
            times, readings, at = panel.times[span][~empty], cells[~empty], panel.times[span][empty & on_grid[span]]
            if step * LONGEST_REGULAR <= 1:
                spans = resampling.spans_from(times - step / 2, step, LONGEST_REGULAR * step)
                found = resampling.averaged(spans, readings, np.array([at - 0.5, at + 0.5]))
            else:
                found = resampling.interpolated(times, readings, at, LONGEST_REGULAR * step, min(step, 1) / 2)
            cells[empty & on_grid[span]] = found
    return panel.with_values(values)
