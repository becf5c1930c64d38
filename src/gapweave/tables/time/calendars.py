"""Work out the calendar of a timeline: the local date and time of day at each of its steps, and a little beyond."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import MAXYEAR, MINYEAR, tzinfo
from functools import lru_cache

import numpy as np

from gapweave.core.calendar import Calendar
from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.time.grid import Grid
from gapweave.tables.time.holidays import holiday_table
from gapweave.tables.time.ticks import DAY, MINUTE, WEEK, YEAR, Clock, month_of
from gapweave.tables.time.zones import offsets_at
from gapweave.tables.timeline import Spacing, Timeline
from gapweave.tables.wording import spelled

_SLOTS_BEYOND = 400
# No zone changes its clocks twice in a week, or at other times than a quarter of an hour.
_QUARTERS_OF_A_WEEK = np.arange(0, WEEK + 1, 15 * MINUTE)
_ZONES_KNOWN = (-100 * YEAR, 290 * YEAR)


def calendar_of(clock: Clock, timeline: Timeline, holidays: Sequence[str], spacing: Spacing | None = None) -> Calendar:
    """Return the calendar of a timeline, with these holidays in its years and in the year on either side."""
    calendar = _without_holidays(clock, timeline, spacing)
    if not holidays:
        return calendar
    if not calendar.dated:
        raise OptionError(
            f"{spelled('holidays')} needs dates, but the data goes by {clock.source}. Name a column of dates with "
            f"{spelled('time')}, or leave it out."
        )
    years = np.unique(1970 + month_of(np.unique(calendar.days(timeline.times) // 1) * DAY) // 12)
    nearby = np.unique(years[:, None] + [-1, 0, 1]).clip(MINYEAR + 1, MAXYEAR - 1)
    return replace(calendar, holidays=holiday_table(holidays, nearby.tolist()))


def _without_holidays(clock: Clock, timeline: Timeline, spacing: Spacing | None) -> Calendar:
    """Where groups keep different clocks, the calendar is that of the longest group."""
    grid = timeline.grid or Grid(timeline.step)
    if clock.kind != "date":
        return Calendar(grid.calendar if clock.kind == "duration" else ())
    group = (timeline.offsets[1:] - timeline.offsets[:-1]).argmax()
    span = slice(*timeline.offsets[group : group + 2])
    rows, times = timeline.source[span], timeline.times[span]
    if not (present := rows >= 0).all():
        rows, times = rows[present], times[present]

    # A causal fill must not depend on how the rows of a stream are cut into batches.
    causal = spacing is not None and spacing.causal
    phase = spacing.phase if spacing and causal else timeline.last_phase[group]
    slots = _slots(grid, timeline.times)
    knots = np.array([slots, grid.times(slots, np.array(phase))])
    own_ticks = (clock.wall if grid.on_wall else clock.ticks)[rows]
    if not causal and len(rows) > 1 and np.abs(np.interp(times, *knots) - own_ticks).max() > grid.duration / 2:
        # A logger whose clock drifts has left the grid, so its own rows are the knots.
        knots = np.array([times, own_ticks])
    in_days = knots / np.array([[1], [DAY]])
    if grid.on_wall or clock.offset is None:
        return Calendar(grid.calendar, in_days)
    changes = _zone_changes(clock.zone, knots[1]) if clock.zone else _changes(own_ticks, clock.offset[rows])
    return Calendar(grid.calendar, in_days, changes / DAY)


def _slots(grid: Grid, times: Floats) -> Indices:
    """Return slots between which time runs evenly, from some way before these times to some way after them."""
    reach = max(_SLOTS_BEYOND, 2 * len(grid.open_slots))
    first, last = int(times.min()), int(times.max())
    if not (grid.monthly or grid.open_slots):
        return np.array([first - reach, last + reach])
    beyond = np.arange(reach + 1)
    return np.unique(np.concatenate([first - beyond, times.astype(np.int64), last + beyond]))


def _zone_changes(zone: tzinfo, ticks: Floats) -> Floats:
    """Find the changes of a zone's offset from a year before these times until a year after them."""
    first, last = np.clip([ticks[0] - YEAR, ticks[-1] + YEAR], *_ZONES_KNOWN) // WEEK
    return _changes_in_weeks(zone, first, last)


@lru_cache(maxsize=16)
def _changes_in_weeks(zone: tzinfo, first: float, last: float) -> Floats:
    """Each row of a stream asks for the same weeks as the row before."""
    weeks = WEEK * np.arange(first, last + 1)
    changing = weeks[:-1][np.diff(offsets_at(weeks, zone)) != 0]
    probes = np.append(weeks[0], changing[:, None] + _QUARTERS_OF_A_WEEK)
    return _changes(probes, offsets_at(probes, zone))


def _changes(ticks: Floats, offsets: Floats) -> Floats:
    """(2, change): the times from which each new offset holds, and those offsets. The first has always held."""
    new = np.flatnonzero(np.diff(offsets)) + 1
    return np.array([np.append(-np.inf, ticks[new]), np.append(offsets[0], offsets[new])])
