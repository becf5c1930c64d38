"""The rows of a table in order of group and time, with the rows that a regular grid lacks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.frames.excerpt import Excerpt
from gapweave.frames.time import zones
from gapweave.frames.time.grid import Grid, Placement, find_grid, placed_on
from gapweave.frames.time.ticks import Clock, Moments, duration_text
from gapweave.frames.wording import counted, listed

MOST_ABSENT_ROWS = 10_000_000
MOST_ABSENT_CELLS = 50_000_000
_HUGE_SPAN = 50_000
_FEWEST_STRIDES, _FEWEST_STEADY = 6, 24


@dataclass(frozen=True)
class Timeline:
    """One entry a row, whether the table has it or not.

    Attributes:
        source: Its position in the table, or -1 if it is absent.
        times: In steps since 1970, or since zero.
        offsets: The first row of each group, then the number of rows.
        stretches: The same, also split at empty spans too long to model.
        on_grid: False for a row between the slots of the grid.
        expected: False for an absent row that only groups or periods with a shorter step have.
        absent_times: The time of each absent row.
        grid: None if the rows are irregular.
        step: In the clock's own units; the usual one if the rows are irregular.
        last_phase, last_stride: For each group, the phase of its last row, and how many steps apart its rows then are.
    """

    source: Indices
    times: Floats
    offsets: Indices
    stretches: Indices
    on_grid: Mask
    expected: Mask
    absent_times: Moments
    grid: Grid | None
    step: float
    last_phase: Floats
    last_stride: Indices
    notes: tuple[str, ...] = ()

    @property
    def group(self) -> Indices:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @property
    def future(self) -> Mask:
        """The absent rows that follow all the present ones of their group."""
        present = np.cumsum(self.source >= 0)
        return (self.source < 0) & (present == present[self.offsets[1:] - 1][self.group])


@dataclass(frozen=True)
class Spacing:
    """How far apart the rows of a fitted table were: its ``Timeline``'s grid, step and usual phase.

    Attributes:
        causal: Whether a row's time in steps must not depend on later rows.
    """

    grid: Grid | None
    step: float
    phase: float
    causal: bool


def timeline_of(
    clock: Clock,
    rows: Indices,
    group: Indices,
    blank: Mask,
    columns: int,
    insert: bool,
    known: Spacing | None = None,
    excerpt: Excerpt | None = None,
) -> Timeline:
    """Lay out ``rows``, which are sorted by group and time. ``group`` and ``blank`` are in that order too."""
    wall = clock.wall[rows]
    ticks = wall if clock.offset is None else clock.ticks[rows]
    starts = np.diff(group, prepend=-1) != 0
    group = np.cumsum(starts) - 1
    causal = known is not None and known.causal
    placed = None if causal or (known and not known.grid) else find_grid(ticks, wall, group, blank, clock.kind)
    if known and known.grid and not (placed and placed.grid == known.grid):
        placed = placed_on(known.grid, known.phase, ticks, wall, group, blank, causal)
    if placed is not None:
        times = placed.number.astype(float) if causal else _times_in_steps(clock, placed, rows, group)
        return _on_grid(clock, placed, rows, group, times, columns, insert, causal, excerpt)
    step = known.step if known else float(np.median(np.diff(ticks)[~starts[1:]]))
    usual = f"{step:.4g}" if clock.kind == "number" else duration_text(step)
    note = (
        f"The times are irregular, usually {usual} apart, so the fill uses their real distances"
        f"{' and no rows were inserted' if insert else ''}."
    )
    offsets, every = np.append(np.flatnonzero(starts), len(rows)), np.ones(len(rows), dtype=bool)
    none = clock.moments(np.empty(0), np.empty(0))
    ones = np.ones(len(offsets) - 1, dtype=np.int64)
    return Timeline(rows, ticks / step, offsets, offsets, every, every, none, None, step, 0.0 * ones, ones, (note,))


def _on_grid(
    clock: Clock,
    placed: Placement,
    rows: Indices,
    group: Indices,
    times: Floats,
    columns: int,
    insert: bool,
    causal: bool,
    excerpt: Excerpt | None,
) -> Timeline:
    grid, on = placed.grid, np.flatnonzero(placed.on_grid)
    continues = np.append(np.diff(group[on]) == 0, False)
    jump = np.where(continues, np.diff(placed.number[on], append=0), 1)
    skipped, lacking = 0 * jump, jump - 1
    if excerpt:
        skipped, lacking = excerpt.absent(rows[on], clock.ticks, jump, len(grid.open_slots))
    split = _split_spans(lacking + 1, group[on], lacking < jump - 1, columns, insert)
    lacking = np.where(split, 0, lacking)
    gap, ahead = counted_out(lacking)
    ahead += skipped[gap]
    before = on[gap]
    number = placed.number[before] + ahead
    absent_times = moments_on_grid(clock, grid, grid.times(number, placed.phase[before]), rows[before])
    strides = _strides(jump, continues, group[on])
    expected = (ahead % np.repeat(strides, lacking) == 0) & np.isfinite(absent_times.offset)
    last_phase = placed.phase[np.diff(group, append=-1) != 0]
    last_stride, last_step = np.ones(len(last_phase), dtype=np.int64), np.flatnonzero(continues[:-1] & ~continues[1:])
    last_stride[group[on][last_step]] = strides[last_step]

    times = np.concatenate([times, number], dtype=float)
    groups = np.concatenate([group, group[before]])
    order = np.lexsort((times, groups)) if len(before) else np.arange(len(rows))
    offsets = np.searchsorted(groups[order], np.arange(group[-1] + 2))
    source = np.concatenate([rows, np.full(len(before), -1)])[order]
    resumes = on[np.flatnonzero(split) + 1]
    on_grid = np.concatenate([placed.on_grid, np.ones(len(before), dtype=bool)])[order]
    slots = np.flatnonzero(on_grid)
    stretches = np.union1d(offsets, slots[1:][np.diff(times[order[slots]]) > 1])
    expected = np.concatenate([np.ones(len(rows), dtype=bool), expected])[order]

    notes = []
    if split.any():
        ends = zip(rows[on[split]], rows[resumes], strict=True)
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


def counted_out(counts: Indices) -> tuple[Indices, Indices]:
    """Each position as often as its count, and beside it 1, 2, 3..."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner] + 1


def _split_spans(jump: Indices, group: Indices, omits: Mask, columns: int, insert: bool) -> Mask:
    """The jumps, in steps, that are too long to lay out as absent rows. ``omits`` marks where an excerpt skips rows."""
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


def _strides(jump: Indices, continues: Mask, group: Indices) -> Indices:
    """For each row, how many steps apart the rows around it are meant to be.

    That is 24 in a daily series among hourly ones, and 6 while a ten-minute logger was set to hours.
    """
    _, starts, sizes = np.unique(group, return_index=True, return_counts=True)
    common = np.gcd.reduceat(np.where(continues, jump, 0), starts)
    strides = np.repeat(np.where(sizes > _FEWEST_STRIDES, common, 1), sizes)
    run = np.cumsum((np.diff(jump, prepend=0) != 0) | ~continues)
    steady = np.bincount(run)[run] >= _FEWEST_STEADY
    if not (jump[steady] > strides[steady]).any():
        return strides
    settings = pd.Series(jump).where(steady).groupby(group)
    before, after = settings.ffill(), settings.bfill()
    local = np.gcd(before.fillna(after).fillna(1).astype(int), after.fillna(before).fillna(1).astype(int)).to_numpy()
    return np.where(jump % local == 0, np.maximum(local, strides), strides)


def _times_in_steps(clock: Clock, placed: Placement, rows: Indices, group: Indices) -> Floats:
    """Whole numbers on the grid. A row off it is placed by its distance from the grid's rows around it."""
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


def moments_on_grid(clock: Clock, grid: Grid, times: Floats, row_before: Indices) -> Moments:
    """Times on the grid, with their zone's offset, which is NaN in an hour that the wall clock skipped."""
    if clock.zone is not None:
        offset = zones.offsets_on_wall(times, clock.zone) if grid.on_wall else zones.offsets_at(times, clock.zone)
    else:
        offset = np.zeros_like(times) if clock.offset is None else clock.offset[row_before]
    return clock.moments(times if grid.on_wall else times + offset, offset)
