"""The grid that ``step=`` names, and the grid on which irregular readings are modelled on their way to it."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.options import gap_limit
from gapweave.tables.time.grid import JITTER, Grid
from gapweave.tables.time.grid_finding import CUSTOMARY_STEPS, find_grid
from gapweave.tables.time.ticks import DAY, HOUR, WEEK, Clock, NewTimes, month_of
from gapweave.tables.timeline import MOST_ABSENT_ROWS, Spacing, moments_on_grid
from gapweave.tables.wording import spelled

_MONTHS = {"M|MS|mo|months?": 1, "Q|QS|QS-JAN|quarters?": 3, "Y|YS|YS-JAN|years?": 12}
_MONDAY = 4 * DAY


def grid_of_step(step: Any, clock: Clock) -> Grid:
    """Parse and check ``step``. Slots that divide a day evenly or last whole days follow the wall clock."""
    if clock.kind == "row":
        raise OptionError(f"{spelled('step')} needs times, and none were found. Name them with {spelled('time')}.")
    text = re.sub(r"^(?=[A-Za-z])", "1", str(step).strip())
    for units, months in _MONTHS.items():
        if clock.kind == "date" and (count := re.fullmatch(rf"([1-9]\d*) *({units})", text)):
            return Grid(int(count[1]) * months, monthly=True, on_wall=True)
    try:
        size = gap_limit(re.sub(r"(\d+) *weeks?$", r"\1W", text))
    except OptionError:
        size = None
    is_timed = clock.kind != "number"
    if not size or not 0 < size.size < np.inf or size.is_duration != is_timed or re.search(r"\d *M[SE]?$", text):
        wanted = {"date": "a duration such as 30min, 1D or 1W, or MS, QS or YS", "duration": "a duration such as 30min"}
        raise OptionError(
            f"The data goes by {clock.source}, so {spelled('step')} takes {wanted.get(clock.kind, 'a number')}, "
            f"not {step!r}."
        )
    return _plain_grid(round(size.size) if is_timed else size.size, clock)


def _plain_grid(step: float, clock: Clock) -> Grid:
    return Grid(float(step), on_wall=clock.kind == "date" and step > HOUR and not (DAY % step and step % DAY))


def slots_over(grid: Grid, clock: Clock, first: float, last: float, rows: Indices) -> NewTimes:
    """Return slots from before the tick ``first`` to beyond ``last``, for the group with these rows in order of time.

    They begin at local midnight, on Mondays, or on the first of a month.
    """
    offsets = clock.moments_at_rows(rows).offset
    if (last - first) / grid.duration > MOST_ABSENT_ROWS:
        raise OptionError(f"{spelled('step')} would give more than {MOST_ABSENT_ROWS:,} rows. Give a longer one.")
    ends = np.array([first, last]) + grid.on_wall * offsets[[0, -1]]
    phase = 0.0 if grid.on_wall else -offsets[0] % grid.step
    phase = _MONDAY if grid.on_wall and not grid.monthly and grid.step % WEEK == 0 else phase
    low, high = (month_of(ends) if grid.monthly else ends - phase) // grid.step
    times = grid.times(np.arange(int(low) - 1, int(high) + 3), np.array(phase))
    if clock.kind == "number":
        times = times.round(9 - int(np.log10(grid.step)))
    own = (clock.wall if grid.on_wall else clock.ticks)[rows]
    beside = rows[(np.searchsorted(own, times, "right") - 1).clip(0)]
    moments = moments_on_grid(clock, grid, times, beside)
    # A period whose first hour the clocks skip begins when they do.
    return replace(
        moments, offset=np.where(np.isnan(moments.offset), clock.moments_at_rows(beside).offset, moments.offset)
    )


def working_spacing(clock: Clock, group: Indices, blank: Mask, known: Spacing | None, step: Any) -> Spacing | None:
    """Return the grid to which the rows must be moved for the models, or None if they lie on one already.

    It is that of the fit or else, so that most slots get a reading, the customary step just below the usual distance.
    """
    grid_of_step(step, clock)  # A bad step is refused before anything is fitted.
    rows = np.flatnonzero(np.isfinite(clock.ticks))
    rows = rows[np.lexsort((clock.ticks[rows], group[rows]))]
    rows = rows[(np.diff(clock.ticks[rows], prepend=np.nan) != 0) | (np.diff(group[rows], prepend=-1) != 0)]
    ticks, within = clock.ticks[rows], np.diff(group[rows]) == 0
    if known and (grid := known.grid):
        if grid.monthly or grid.open_slots:
            return None
        in_steps = ((clock.wall[rows] if grid.on_wall else ticks) - known.phase) / grid.step
        fits = np.abs(in_steps - in_steps.round()).max() < JITTER and np.diff(in_steps.round())[within].all()
        return None if fits else known
    wall = ticks if clock.offset is None else clock.wall[rows]
    if find_grid(ticks, wall, group[rows], blank[rows], clock.kind):
        return None
    distances = np.diff(ticks)[within]
    # Readings that come in bursts would otherwise get a grid that is nearly all gaps.
    usual = max(np.median(distances), np.minimum(distances, np.quantile(distances, 0.95)).mean() / 2) * 1.25
    steps = 10 ** np.floor(np.log10(usual)) * np.array([1, 2, 5])
    if clock.kind != "number" and usual >= CUSTOMARY_STEPS[0]:
        steps = np.array([*CUSTOMARY_STEPS, *WEEK * 2.0 ** np.arange(12)])
    grid = _plain_grid(steps[steps <= usual].max(), clock)
    return Spacing(grid, grid.step, 0.0, False)


def snapped(clock: Clock, spacing: Spacing) -> Clock:
    """Move each time to the nearest slot."""
    on_wall = bool(spacing.grid and spacing.grid.on_wall)
    times: Floats = (clock.wall if on_wall else clock.ticks) - spacing.phase
    slots = (times / spacing.step).round() * spacing.step + spacing.phase
    if clock.offset is None:
        return replace(clock, wall=slots)
    if on_wall and clock.zone:
        offset = moments_on_grid(
            clock, Grid(spacing.step, on_wall=True), np.nan_to_num(slots), np.arange(len(slots))
        ).offset
        return replace(clock, wall=slots, offset=np.where(np.isnan(offset), clock.offset, offset))
    return replace(clock, wall=slots if on_wall else slots + clock.offset)
