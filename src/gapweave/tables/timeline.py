"""The rows of a table in order of group and time, together with the rows that its regular grid lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.excerpt import Excerpt
from gapweave.tables.time import zones
from gapweave.tables.time.grid import Grid, GridPositions, placed_on
from gapweave.tables.time.grid_finding import find_grid
from gapweave.tables.time.holes import find_holes
from gapweave.tables.time.schedule import Slots, closed_slots, steps_between_rows
from gapweave.tables.time.ticks import Clock, NewTimes, duration_text, month_of
from gapweave.tables.wording import counted, listed, spelled

MOST_ABSENT_ROWS = 10_000_000
MOST_ABSENT_CELLS = 50_000_000
_HUGE_SPAN = 50_000
_NO_TIMES = NewTimes.plain(np.empty(0))


@dataclass(frozen=True)
class Timeline:
    """The time axis of a panel. It has an entry for each row, whether the table holds that row or lacks it.

    Attributes:
        source: Each row's position in the table, or -1 if it is absent.
        times: Each row's time in steps since 1970, or since zero.
        offsets: The first row of each group, followed by the number of rows.
        stretches: The same, with further splits at empty spans that are too long to model.
        on_grid: False for a row between the slots of the grid.
        expected: False for an absent row at which nothing was to be measured. It is neither a gap nor inserted.
        absent_times: The time of each absent row.
        grid: None if the rows are irregular.
        step: The distance of the slots in the clock's own units, or the median distance of irregular rows.
        last_phase, last_stride: For each group, the phase of its last row, and how many steps apart its rows then are.
        closed: The absent rows that the table's schedule leaves out, by the reason in words.
        column_steps: In a joined table, the step of each column that has rows of its own, as in ``Joined``.
        carried_to: If ``until`` was given, the time in steps of each group's last row that is no forecast.
    """

    source: Indices
    times: Floats
    offsets: Indices
    stretches: Indices
    on_grid: Mask
    expected: Mask
    absent_times: NewTimes
    grid: Grid | None
    step: float
    last_phase: Floats
    last_stride: Indices
    notes: tuple[str, ...] = ()
    closed: Mapping[str, Indices] = field(default_factory=dict)
    column_steps: tuple[float, ...] = ()
    carried_to: Floats | None = None

    @property
    def group(self) -> Indices:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @property
    def last_rows(self) -> Indices:
        """For each group, the position in the table of its last present row."""
        present = np.flatnonzero(self.source >= 0)
        return self.source[present[np.searchsorted(present, self.offsets[1:]) - 1]]

    @property
    def future(self) -> Mask:
        """The absent rows that a forecast has added."""
        return self.trailing if self.carried_to is None else self.times > self.carried_to[self.group]

    @property
    def trailing(self) -> Mask:
        """The absent rows that follow all the present ones of their group."""
        if not (absent := self.source < 0).any():
            return absent
        present = np.cumsum(~absent)
        return absent & (present == present[self.offsets[1:] - 1][self.group])


@dataclass(frozen=True)
class Spacing:
    """The grid, step and usual phase of a fitted table, by which later tables are laid out.

    Attributes:
        causal: Whether a row's time in steps must not depend on later rows.
        column_steps: As in ``Timeline``.
    """

    grid: Grid | None
    step: float
    phase: float
    causal: bool
    column_steps: tuple[float, ...] = ()


def timeline_of(
    clock: Clock,
    rows: Indices,
    group: Indices,
    blank: Mask,
    columns: int,
    insert: bool,
    known: Spacing | None = None,
    excerpt: Excerpt | None = None,
    labels: Sequence[pd.Series] = (),
    placed: GridPositions | None = None,
) -> Timeline:
    """Lay out the table's ``rows``, which are sorted by group and time.

    Args:
        group, blank: For each of those rows, its group and whether it holds no reading.
        columns: How many columns are to be filled, which limits the number of absent rows.
        insert: Whether the absent rows are to be written.
        known: The spacing of the fitted table, if a model is being applied.
        labels: The table's columns that tell its groups apart.
        placed: The rows' places on a grid, if those are settled already.
    """
    wall = clock.wall[rows]
    ticks = wall if clock.offset is None else clock.ticks[rows]
    starts = np.ones(len(rows), dtype=bool)
    starts[1:] = group[1:] != group[:-1]
    group = starts.cumsum() - 1
    causal = known is not None and known.causal
    if not (placed or causal or (known and not known.grid)):
        placed = find_grid(ticks, wall, group, blank, clock.kind)
    if known and known.grid and not (placed and placed.grid == known.grid):
        placed = placed_on(known.grid, known.phase, ticks, wall, group, blank, causal)
    if placed is not None:
        if not excerpt and placed.on_grid.all() and (starts[1:] | (placed.number[1:] - placed.number[:-1] == 1)).all():
            return _unbroken(rows, starts, placed.number.astype(float), placed.grid.duration, placed)
        timeline = _on_grid(clock, placed, rows, group, columns, insert, causal, excerpt)
        if causal or not timeline.expected[timeline.source < 0].any():
            return timeline
        return _with_schedule(timeline, clock, placed, _families(labels, rows[starts]), excerpt)
    step = known.step if known else float(np.median(np.diff(ticks)[~starts[1:]]))
    usual = f"{step:.4g}" if clock.kind == "number" else duration_text(step)
    note = (
        f"The times are irregular, usually {usual} apart, so the fill uses their real distances"
        f"{' and no rows were inserted' if insert else ''}."
    )
    holes = rows[:0] if causal or excerpt else find_holes(ticks, group)[0]
    if spans := listed(f"{clock.text(rows[at])} to {clock.text(rows[at + 1])}" for at in holes):
        note += f" They have {counted(len(holes), 'hole')} with no rows to fill: {spans}. See {spelled('step')}."
    return replace(_unbroken(rows, starts, ticks / step, step), notes=(note,))


def _unbroken(rows: Indices, starts: Mask, times: Floats, step: float, placed: GridPositions | None = None) -> Timeline:
    """Return a timeline with no absent rows. ``starts`` marks the first row of each group."""
    offsets, every = np.concatenate([starts.nonzero()[0], [len(rows)]]), np.ones(len(rows), dtype=bool)
    ones = np.ones(len(offsets) - 1, dtype=np.int64)
    grid, last_phase = (placed.grid, placed.phase[offsets[1:] - 1]) if placed else (None, 0.0 * ones)
    return Timeline(rows, times, offsets, offsets, every, every, _NO_TIMES, grid, step, last_phase, ones)


def _on_grid(
    clock: Clock,
    placed: GridPositions,
    rows: Indices,
    group: Indices,
    columns: int,
    insert: bool,
    causal: bool,
    excerpt: Excerpt | None,
) -> Timeline:
    """Merge the table's rows with an absent row for each slot between them."""
    grid, on = placed.grid, np.flatnonzero(placed.on_grid)
    continues = np.append(np.diff(group[on]) == 0, False)
    jump = np.where(continues, np.diff(placed.number[on], append=0), 1)
    skipped, lacking = 0 * jump, jump - 1
    if excerpt:
        skipped, lacking = excerpt.absent(rows[on], clock.ticks, jump, len(grid.open_slots))
    split = _too_long_to_fill(lacking + 1, group[on], lacking < jump - 1, columns, insert)
    lacking = np.where(split, 0, lacking)
    gap, ahead = counted_out(lacking)
    ahead += skipped[gap]
    before = on[gap]
    number = placed.number[before] + ahead
    absent_times = moments_on_grid(clock, grid, grid.times(number, placed.phase[before]), rows[before])
    if clock.years_ahead is not None:
        absent_times = _in_year_of_next_month(clock, absent_times, rows[on[gap + 1]])
    strides = steps_between_rows(jump, continues, group[on])
    expected = (ahead % np.repeat(strides, lacking) == 0) & np.isfinite(absent_times.offset)
    last_phase = placed.phase[np.diff(group, append=-1) != 0]
    last_stride, last_step = np.ones(len(last_phase), dtype=np.int64), np.flatnonzero(continues[:-1] & ~continues[1:])
    last_stride[group[on][last_step]] = strides[last_step]

    own_times = placed.number if causal else _times_in_steps(clock, placed, rows, group)
    times = np.concatenate([own_times, number], dtype=float)
    groups = np.concatenate([group, group[before]])
    order = np.lexsort((times, groups)) if len(before) else np.arange(len(rows))
    offsets = np.searchsorted(groups[order], np.arange(group[-1] + 2))
    source = np.concatenate([rows, np.full(len(before), -1)])[order]
    on_grid = np.concatenate([placed.on_grid, np.ones(len(before), dtype=bool)])[order]
    slots = np.flatnonzero(on_grid)
    stretches = np.union1d(offsets, slots[1:][np.diff(times[order[slots]]) > 1])
    expected = np.concatenate([np.ones(len(rows), dtype=bool), expected])[order]

    notes = []
    if split.any():
        ends = zip(rows[on[split]], rows[on[np.flatnonzero(split) + 1]], strict=True)
        spans = listed(f"{clock.text(last)} to {clock.text(first)}" for last, first in ends)
        notes.append(
            f"The data was split at {counted(split.sum(), 'empty span')} too long to fill, and no rows were inserted "
            f"there: {spans}. A mistyped date looks like this."
        )
    if not causal and (off := int((~placed.on_grid).sum())):
        notes.append(
            f"The grid has no slot for {counted(off, 'row')}, the first at {clock.text(rows[placed.on_grid.argmin()])}."
            " Gaps in such rows are interpolated from the filled rows on either side."
        )
    return Timeline(
        source,
        times[order],
        offsets,
        stretches,
        on_grid,
        expected,
        absent_times,
        grid,
        grid.duration,
        last_phase,
        last_stride,
        tuple(notes),
    )


def _in_year_of_next_month(clock: Clock, absent: NewTimes, next_rows: Indices) -> NewTimes:
    """In a typical year, give the absent rows that share their month with the next present row its year."""
    following = clock.moments_at_rows(next_rows)
    same_month = month_of(absent.shown) == month_of(following.shown)
    return replace(absent, years_ahead=np.where(same_month, following.years_ahead, absent.years_ahead))


def _families(labels: Sequence[pd.Series], first_rows: Indices) -> list[Indices]:
    """List the sets of groups that may take turns: all the groups, and those that differ in only one label."""
    if len(first_rows) < 2:
        return []
    codes = np.array([pd.factorize(column.iloc[first_rows])[0] for column in labels])
    others = (np.delete(codes, at, axis=0) for at in range(len(codes) if len(codes) > 1 else 0))
    return [0 * first_rows, *(np.unique(each, axis=1, return_inverse=True)[1].ravel() for each in others)]


def _with_schedule(
    timeline: Timeline, clock: Clock, placed: GridPositions, families: list[Indices], excerpt: Excerpt | None
) -> Timeline:
    """Stop expecting the absent rows at which nothing was to be measured, and say so in a note."""
    grid, present = placed.grid, timeline.source >= 0
    wall, offset = np.empty((2, len(present)))
    offset[present] = clock.moments_at_rows(timeline.source[present]).offset
    wall[present] = grid.times(placed.number, placed.phase) + (0 if grid.on_wall else offset[present])
    wall[~present], offset[~present] = timeline.absent_times.wall, timeline.absent_times.offset
    rows = np.flatnonzero(timeline.on_grid & timeline.expected)
    slots = Slots(timeline.group[rows], wall[rows], (wall - offset)[rows], present[rows])
    found = closed_slots(slots, grid, families, dated=clock.kind == "date", excerpt=excerpt)
    closed, expected, notes = {}, timeline.expected.copy(), []
    for reason, chosen in found.items():
        closed[reason] = rows[chosen]
        expected[closed[reason]] = False
        notes.append(
            f"No rows count as absent {reason}: {counted(chosen.sum(), 'step')} in all. To have such times filled, "
            "give them empty rows."
        )
    return replace(timeline, expected=expected, closed=closed, notes=(*timeline.notes, *notes))


def counted_out(counts: Indices) -> tuple[Indices, Indices]:
    """Repeat each position as often as its count, and number its repetitions from 1."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner] + 1


def _too_long_to_fill(jump: Indices, group: Indices, omits: Mask, columns: int, insert: bool) -> Mask:
    """Mark the jumps, in steps, that are too long to lay out. ``omits`` marks where an excerpt leaves out rows."""
    sizes = np.bincount(group)
    rows_before = np.arange(1, len(group) + 1) - (np.cumsum(sizes) - sizes)[group]
    # A group that is here only in part may be of any size, and its rows at the ends are no strays.
    in_part = np.bincount(group, omits)[group] > 0
    size = np.where(in_part, len(group), sizes[group])
    smaller_side = np.minimum(rows_before, size - rows_before)
    stray = (smaller_side <= 3) & (jump > np.maximum(size, 300)) & (size > 10) & ~in_part
    split = stray | (jump > np.maximum(_HUGE_SPAN, 5 * size))
    absent = np.where(split, 0, jump - 1)
    most = min(MOST_ABSENT_ROWS, MOST_ABSENT_CELLS // columns)
    if absent.sum() <= most:
        return split
    if insert:
        raise DataError(
            f"The time grid lacks {absent.sum():,} rows, and at most {most:,} can be inserted. Check the times, or "
            "keep the rows as they are with insert_rows=False (--keep-rows)."
        )
    lengths = np.sort(absent)
    return split | (absent >= lengths[np.searchsorted(np.cumsum(lengths), most, side="right")])


def _times_in_steps(clock: Clock, placed: GridPositions, rows: Indices, group: Indices) -> Floats:
    """Return each row's slot number. A row off the grid is placed by its distance from the rows on it."""
    times = placed.number.astype(float)
    if placed.on_grid.all():
        return times
    ticks = clock.ticks[rows]
    anchors = pd.DataFrame({"tick": ticks, "time": times}).where(pd.Series(placed.on_grid), axis=0).groupby(group)
    (last_tick, last), (next_tick, following) = anchors.ffill().to_numpy().T, anchors.bfill().to_numpy().T
    off, step = ~placed.on_grid, placed.grid.duration
    guesses = [
        last[off] + (following - last)[off] * (ticks - last_tick)[off] / (next_tick - last_tick)[off],
        (last + (ticks - last_tick) / step)[off],
        (following - (next_tick - ticks) / step)[off],
        ticks[off] / step,
    ]
    times[off] = pd.DataFrame(guesses).bfill().to_numpy()[0]
    return times


def moments_on_grid(clock: Clock, grid: Grid, times: Floats, row_before: Indices) -> NewTimes:
    """Give times on the grid their zone's offset, which is NaN in an hour that the wall clock skipped."""
    if clock.zone is not None:
        offset = zones.offsets_on_wall(times, clock.zone) if grid.on_wall else zones.offsets_at(times, clock.zone)
    else:
        offset = np.zeros_like(times) if clock.offset is None else clock.offset[row_before]
    return clock.moments(times if grid.on_wall else times + offset, offset, row_before)
