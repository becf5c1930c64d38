"""Lay the periods of a new step over a group's rows, and choose the way there for each of its columns."""

from typing import Any

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.pipeline.resampling.series import Knots, Level, Resampler, SplitAmount, SummedAmount
from gapweave.pipeline.screening.listing import SuspectCells
from gapweave.tables.kinds import Kind
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.steps import slots_over
from gapweave.tables.time.grid import Grid
from gapweave.tables.time.ticks import DAY, YEAR, NewTimes, month_of, month_start

# A level is averaged if a period usually holds so many readings. Irregular ones cover it less evenly.
_READINGS_TO_AVERAGE, _IRREGULAR_READINGS_TO_AVERAGE = 1.8, 4
_FEWEST_FOR_A_STRIDE = 6


class WorkingTimes:
    """The times of the working timeline's rows, in ticks.

    Attributes:
        exact: The table with its rows at their true times.
        readings: The working panel's values, with the suspect readings that are kept.
        slots: The time of each row's slot, where the row itself may be a little early or late.
        breaks: How many times at which nothing was to be measured lie before each row.
    """

    def __init__(self, parsed: ParsedTable) -> None:
        self.parsed, self.exact, timeline = parsed, parsed.unsnapped or parsed, parsed.timeline
        assert timeline.grid
        self.readings = SuspectCells.of(parsed).restored(parsed.panel.values)
        self.grid, present = timeline.grid, timeline.source >= 0
        own, offset = parsed.clock.moments_at_rows(timeline.source), timeline.absent_times.offset
        own.wall[~present], own.offset[~present] = timeline.absent_times.wall, offset
        self.ticks, self.offset = own.wall - own.offset, own.offset
        phases = timeline.last_phase[timeline.group]
        slots = self.grid.times(timeline.times.astype(np.int64), phases) - self.grid.on_wall * own.offset
        is_near = timeline.on_grid & (np.abs(slots - self.ticks) < timeline.step / 2)
        self.slots = np.where(is_near, slots, self.ticks)
        self.is_closed = np.isnan(self.ticks)
        for rows in timeline.closed.values():
            self.is_closed[rows] = True
        leaps = np.diff(self.slots, prepend=np.nan) > 1.5 * timeline.step
        self.breaks = np.cumsum((self.is_closed & ~np.isnan(self.ticks)) | leaps)


class GroupPeriods:
    """One group's rows, and the periods of the new step over them."""

    def __init__(self, layout: WorkingTimes, number: int, grid: Grid, sums: list[bool]) -> None:
        self.layout, self.grid, parsed = layout, grid, layout.parsed
        timeline, exact = parsed.timeline, layout.exact
        self.span = np.arange(*timeline.offsets[number : number + 2])
        self.rows = self.span[timeline.expected[self.span]]
        self.exact_span = np.arange(*exact.timeline.offsets[number : number + 2])
        self.exact_span = self.exact_span[exact.timeline.source[self.exact_span] >= 0]
        self.source = exact.timeline.source[self.exact_span]
        self.stride, self.is_snapped = int(timeline.last_stride[number]), parsed.unsnapped is not None
        # Rows that count hours 1 to 24 are labelled by the ends of their periods.
        self.labels_end = parsed.clock.closes_day and not self.is_snapped
        self.lag = timeline.step * self.labels_end
        starts, ends = self._spans(self.rows, 1)
        if self.is_snapped:
            first, last = exact.clock.ticks[self.source[[0, -1]]]
            last = max(starts[-1], last) if timeline.source[self.rows[-1]] < 0 else last
            starts = starts.clip(first, last)
            starts[[0, -1]], ends[-1] = (first, last), last + timeline.step
            ends[:-1] = np.where(np.diff(layout.breaks[self.rows]) == 0, starts[1:], ends[:-1])
        # An amount lasts for the whole of its row, whereas a level is not carried beyond the last row's time.
        spans = [(starts, np.append(ends[:-1], starts[-1]))]
        if not self.is_snapped:
            spans += [self._spans(*self._own_rows(column)) for column in np.flatnonzero(sums).tolist()]
        elif any(sums):
            spans.append((starts[:1], starts[-1:] if self._sums_irregular_rows else ends[-1:]))
        slots = slots_over(grid, exact.clock, starts[0], max(own[-1] for _, own in spans), self.source)
        distinct = np.diff(slots.wall - slots.offset, append=np.inf) > 0
        self.slots = NewTimes(*(part[distinct] for part in vars(slots).values()))
        self.edges = self.slots.wall - self.slots.offset
        self.kept = np.any([self._overlapping(*each) for each in spans], axis=0)
        slack = timeline.step / 2
        self.is_whole = (self.edges[:-1] > starts[0] - slack) & (self.edges[1:] < ends[-1] + slack)

    @property
    def labels(self) -> list[Any]:
        """The parts of the times of the new rows."""
        periods = np.flatnonzero(self.kept) + (self.labels_end and self.grid.duration < DAY)
        slots = self.slots
        return [slots.wall[periods], slots.offset[periods], slots.late[periods], slots.years_ahead[periods]]

    @property
    def is_partial(self) -> Mask:
        return ~self.is_whole[self.kept]

    @property
    def twins(self) -> Indices:
        """For each new row, the table's row if that is the only one in its period, and otherwise -1."""
        own = self.layout.exact.clock.ticks[self.source] if self.is_snapped else self.layout.slots[self.exact_span]
        first = np.searchsorted(own - self.lag, self.edges)
        return np.where(np.diff(first) == 1, self.source[first[:-1].clip(0, len(own) - 1)], -1)[self.kept]

    def resampler(self, column: int, kind: Kind, is_amount: bool, fill: Floats) -> Resampler:
        layout, timeline = self.layout, self.layout.parsed.timeline
        rows, stride = self._own_rows(column)
        readings = layout.readings[rows, column]
        knots = self._true_knots(column, rows[np.isnan(readings)], is_amount) if self.is_snapped else None
        times = knots.times[~knots.is_gap] if knots else layout.slots[rows[~np.isnan(readings)]]
        usual = np.median(np.diff(times)) if len(times) > 1 else timeline.step
        if not is_amount:
            fewest = _IRREGULAR_READINGS_TO_AVERAGE if self.is_snapped else _READINGS_TO_AVERAGE
            is_averaged = self.grid.duration >= fewest * usual and not kind.cumulative
            has_states = kind.states is not None or layout.parsed.value_columns[column].boolean
            slots = self.span[timeline.on_grid[self.span] & ~layout.is_closed[self.span] & is_averaged]
            # A sample is taken at the time of its label, also where that is the end of its period.
            lag = self.lag if is_averaged else self.grid.duration * (self.labels_end and self.grid.duration < DAY)
            knots = knots or Knots(layout.ticks[rows] - lag, readings, rows)
            return Level(
                knots, self.edges, kind, fill, layout.slots[slots] - lag, layout.ticks[slots] - lag, has_states
            )
        if knots:
            if self._sums_irregular_rows:
                return SummedAmount(knots, self.edges, kind, fill)
            return SplitAmount(
                knots, self.edges, kind, fill, np.append(knots.times[1:], knots.times[-1] + timeline.step)
            )
        starts, ends = self._spans(rows, stride)
        knots, step = Knots(starts, readings, rows), layout.grid
        divides = (step.monthly or step.step <= DAY) if self.grid.monthly else self.grid.step % step.duration == 0
        if divides and np.max(ends - starts) <= 1.1 * self.grid.duration:
            return SummedAmount(knots, self.edges, kind, fill)
        return SplitAmount(knots, self.edges, kind, fill, ends)

    @property
    def _sums_irregular_rows(self) -> bool:
        return self.grid.duration >= _READINGS_TO_AVERAGE * self.layout.grid.duration

    def _overlapping(self, starts: Floats, ends: Floats) -> Mask:
        """Mark the periods in which one of these spans begins, or into which one reaches."""
        last_begun = np.searchsorted(starts, self.edges[1:]) - 1
        reached = np.maximum.accumulate(ends)[last_begun] > self.edges[:-1] + 1e-9 * self.grid.duration
        return (last_begun >= 0) & (reached | (starts[last_begun] >= self.edges[:-1]))

    def _own_rows(self, column: int) -> tuple[Indices, int]:
        """Return the rows in which a column was to be measured, and how many of the table's rows they are apart."""
        parsed, rows = self.layout.parsed, self.rows
        is_read = ~np.isnan(self.layout.readings[rows, column])
        read, stride, is_due = np.flatnonzero(is_read), 1, parsed.timeline.on_grid[rows]
        if len(read) >= _FEWEST_FOR_A_STRIDE and not self.is_snapped:
            stride = int(np.gcd.reduce(np.diff(read)))
            is_due = is_due & ((np.arange(len(rows)) - read[0]) % stride == 0)
        if (kept := parsed.value_columns[column].kept) is not None and len(read):
            is_due = is_due & ~np.append(kept, False)[parsed.timeline.source[rows]]
        return rows[is_due | is_read], stride

    def _true_knots(self, column: int, gaps: Indices, is_amount: bool) -> Knots:
        """Return the readings at their true times, with the working grid's gaps or, for amounts, the empty cells."""
        parsed, exact = self.layout.parsed, self.layout.exact
        times, rows = exact.clock.ticks[self.source], parsed.place[self.source]
        readings = np.where(
            np.isnan(self.layout.readings[rows, column]), np.nan, exact.panel.values[self.exact_span, column]
        )
        # A column that is empty in most rows has rows of its own, and the others are no gaps of it.
        counts = ~np.isnan(readings) | (is_amount and not 0 < np.isfinite(readings).mean() < 0.5)
        gaps = gaps[gaps > rows[-1]] if is_amount else gaps
        times = np.append(times[counts], self.layout.ticks[gaps])
        times, order = np.unique(times, return_index=True)
        return Knots(
            times, np.append(readings[counts], np.full(len(gaps), np.nan))[order], np.append(rows[counts], gaps)[order]
        )

    def _spans(self, rows: Indices, stride: int) -> tuple[Floats, Floats]:
        """Return when the period of each of these rows begins and ends. It lasts until the next, or until a break."""
        layout, step = self.layout, self.layout.grid
        starts, steps = layout.slots[rows] - self.lag, self.stride * stride
        ends = starts + steps * step.duration
        if step.monthly and not step.month_slots:
            # A row that is dated late in a month closes its month, quarter or year.
            closes = layout.parsed.timeline.last_phase[0] % YEAR > YEAR / 2
            months = month_of(layout.slots[rows] + layout.offset[rows]) - int(closes * (step.step - 1))
            starts, ends = (month_start(months + ahead) - layout.offset[rows] for ahead in (0, int(steps * step.step)))
        runs_on = np.append(np.diff(layout.breaks[rows]) == 0, False)
        following = np.append(starts[1:], np.inf)
        return starts, np.where(runs_on, following, np.minimum(ends, following))
