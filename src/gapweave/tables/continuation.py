"""Absent rows after the last ones of each group: those up to the time ``until``, and those of a forecast."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices, Mask
from gapweave.tables.time import zones
from gapweave.tables.time.grid import JITTER, Grid
from gapweave.tables.time.schedule import CLOSED_HOURS, OTHERS_TURN
from gapweave.tables.time.ticks import HOUR, WEEK, YEAR, Clock, NewTimes, ticks_of
from gapweave.tables.timeline import MOST_ABSENT_ROWS, Timeline, counted_out, moments_on_grid
from gapweave.tables.wording import listed, spelled

_ALWAYS_CARRIED, _MOST_PASTS_AHEAD = 10_000, 10


def continued(
    timeline: Timeline, clock: Clock, rows: Indices, keep: Callable[[Indices, Indices, Mask, NewTimes], Mask]
) -> tuple[Timeline, Indices]:
    """Add absent rows after each group, on its own schedule. Return the timeline, and where they were inserted.

    Args:
        rows: For each group, how many expected rows to lay out at least.
        keep: Chooses among the slots laid out, given their groups, how many expected ones precede each in its group,
            whether they are expected, and their times.
    """
    grid, ends, stride = timeline.grid, timeline.offsets[1:], timeline.last_stride
    assert grid
    is_open = _open_in_coming_week(timeline, grid)
    open_share, slack = is_open.mean(axis=1), stride * is_open.shape[1] * ~is_open.all(axis=1)
    # Slots that the wall clock skips are no rows, so a few more are laid out than are needed.
    years = 1 + rows.max() * stride.max() * grid.duration // YEAR
    spare = int(years * np.ceil(HOUR / grid.duration)) if grid.on_wall and clock.zone else 0
    group, ahead = counted_out(stride * np.ceil((rows + spare) / open_share).astype(np.int64) + slack)
    number = np.floor(timeline.times[ends - 1]).astype(np.int64)[group] + ahead
    times = grid.times(number, timeline.last_phase[group])
    moments = moments_on_grid(clock, grid, times, timeline.last_rows[group])
    expected = (ahead % stride[group] == 0) & is_open[group, (ahead - 1) % is_open.shape[1]]
    expected &= np.isfinite(moments.offset)
    before = np.cumsum(expected) - expected
    kept = keep(group, before - before[ahead == 1][group], expected, moments)
    at = ends[group[kept]]
    among_absent = np.cumsum(timeline.source < 0)[at - 1]
    absent = zip(vars(timeline.absent_times).values(), vars(moments).values(), strict=True)
    longer = replace(
        timeline,
        source=np.insert(timeline.source, at, -1),
        times=np.insert(timeline.times, at, number[kept]),
        offsets=moved(timeline.offsets, at),
        stretches=moved(timeline.stretches, at),
        closed={reason: moved(own, at) for reason, own in timeline.closed.items()},
        on_grid=np.insert(timeline.on_grid, at, True),
        expected=np.insert(timeline.expected, at, expected[kept]),
        absent_times=NewTimes(*(np.insert(own, among_absent, new[kept]) for own, new in absent)),
    )
    return longer, at


def moved(rows: Indices, at: Indices) -> Indices:
    """Return where these rows stand once others are inserted ``at`` those places."""
    return rows + np.searchsorted(at, rows, side="right")


def carried(timeline: Timeline, clock: Clock, until: Any) -> Timeline:
    """Add the absent rows that take each group up to the time ``until``. They are gaps, and no forecast."""
    end, last = _ticks_until(until, clock), clock.ticks[timeline.last_rows]
    if timeline.grid is None or np.diff(timeline.offsets).max() == 1 == timeline.step:
        raise DataError(
            f"The times in {clock.source} show no regular step, so there is no telling which rows lack before "
            f"{spelled('until')}. Put them on a grid with {spelled('step')}."
        )
    # On a grid without nights or weekends this is more than are needed.
    lacking = np.ceil(np.maximum(end - last, 0) / timeline.step / timeline.last_stride * 1.02).astype(np.int64) + 1
    most = max(_ALWAYS_CARRIED, _MOST_PASTS_AHEAD * np.diff(timeline.offsets).max())
    if lacking.min() > most or lacking.sum() > MOST_ABSENT_ROWS:
        raise OptionError(
            f"{spelled('until')} lies about {lacking.max():,} steps after the row at "
            f"{clock.text(timeline.last_rows[lacking.argmax()])}, which is too far to fill. Give an earlier time."
        )
    # The table's own last row may be a little early for its slot.
    end += JITTER * timeline.step * (isinstance(until, str) and until == "end")

    def up_to_end(group: Indices, before: Indices, expected: Mask, times: NewTimes) -> Mask:
        return before < np.bincount(group, expected & (times.wall - times.offset <= end))[group]

    longer = continued(timeline, clock, lacking, up_to_end)[0]
    return replace(longer, carried_to=longer.times[longer.offsets[1:] - 1])


def _ticks_until(until: Any, clock: Clock) -> float:
    """Convert ``until`` to the clock's ticks. A time without a zone is on the table's own wall clock."""
    word = until if isinstance(until, str) else None
    if word == "end":
        return float(np.nanmax(clock.ticks))
    wanted = {"date": "a date or time such as 2024-03-01 12:00, now", "duration": "a duration"}.get(
        clock.kind, "a number"
    )
    try:
        if clock.kind == "date" and not isinstance(until, Real):
            ticks = _date_ticks(word, until, clock)
        elif clock.kind == "duration" and not isinstance(until, Real):
            ticks = float(ticks_of([pd.Timedelta(until).to_numpy()])[0])
        else:
            ticks = float(until) if clock.kind in ("number", "row") else np.nan
    except (ValueError, TypeError):
        ticks = np.nan
    if not np.isfinite(ticks):
        raise OptionError(
            f"The data goes by {clock.source}, so {spelled('until')} takes {wanted} or end, not {until!r}."
        )
    return ticks


def _date_ticks(word: str | None, until: Any, clock: Clock) -> float:
    if word == "now":
        stamp = pd.Timestamp(datetime.now() if clock.offset is None else datetime.now().astimezone())
    else:
        # Only ISO 8601 leaves no doubt of which is the day and which the month.
        stamp = pd.to_datetime(word, format="ISO8601") if word else pd.Timestamp(until)
    if stamp.tz and clock.offset is not None:
        return float(ticks_of([stamp.tz_convert(None).to_numpy()])[0])
    wall = ticks_of([stamp.tz_localize(None).to_numpy()])
    if clock.offset is None:
        return float(wall[0])
    offset = zones.offsets_on_wall(wall, clock.zone)[0] if clock.zone else np.nan
    return float(wall[0] - (offset if np.isfinite(offset) else clock.offset[np.nanargmax(clock.ticks)]))


def stopped_notes(timeline: Timeline, clock: Clock, label: Callable[[int], str]) -> list[str]:
    """Name the groups that should have had another row before the table's last time, the longest silent first."""
    if len(timeline.offsets) < 3 or clock.kind == "row":
        return []
    last = timeline.last_rows
    ticks = clock.ticks[last]
    if timeline.grid and not timeline.closed:
        slots = timeline.times[timeline.offsets[1:] - 1]
        is_stopped = (slots.max() - slots >= timeline.last_stride) & (ticks.max() - ticks > 0.7 * timeline.step)
    else:
        # Without a schedule to go by, a silence must be longer than any that the group had before.
        present = timeline.source >= 0
        pauses = pd.Series(clock.ticks[timeline.source[present]]).groupby(timeline.group[present]).diff()
        is_stopped = ticks.max() - ticks > pauses.groupby(timeline.group[present]).max().fillna(0).to_numpy()
    stopped = np.flatnonzero(is_stopped)[np.argsort(ticks[is_stopped], kind="stable")]
    named = listed((f"{label(last[group])} at {clock.text(last[group])}" for group in stopped), len(stopped))
    note = (
        f"Stopped before the table's last time, {clock.text(last[ticks.argmax()])}: {named}. The rows that they lack "
        f"since then do not count as gaps, unless you give {spelled('until', 'end')}."
    )
    return [note] if named else []


def _open_in_coming_week(timeline: Timeline, grid: Grid) -> Mask:
    """(group, slot): continue each group's opening hours or turns, as most of its last three weeks had them."""
    groups, week = len(timeline.last_stride), len(grid.open_slots) or WEEK / grid.duration
    recurring = [timeline.closed[reason] for reason in (CLOSED_HOURS, OTHERS_TURN) if reason in timeline.closed]
    if not recurring or week % 1 or groups * week > MOST_ABSENT_ROWS:
        return np.ones((groups, 1), dtype=bool)
    votes = np.where(timeline.expected & timeline.on_grid, 1, 0)
    votes[np.concatenate(recurring)] = -1
    group = timeline.group
    back = (np.floor(timeline.times[timeline.offsets[1:] - 1])[group] - timeline.times).astype(np.int64)
    recent, totals = back < 3 * week, np.zeros((groups, int(week)), dtype=np.int64)
    np.add.at(totals, (group[recent], (-back[recent] - 1) % int(week)), votes[recent])
    # A group with a longer step, or with no row in most of those weeks, shows no pattern to continue.
    return (totals >= 0) | ((timeline.last_stride > 1) | (totals < 0).all(axis=1))[:, None]
