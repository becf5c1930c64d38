"""Finding the regular grid that the rows lie on, if there is one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.time.grid import (
    EXACT,
    JITTER,
    SATURDAY,
    SUNDAY,
    Grid,
    GridPositions,
    nearest_in_month,
    nearest_to_slot,
)
from gapweave.tables.time.ticks import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    SECOND,
    YEAR,
    even_step,
    month_of,
    month_start,
)
from gapweave.tables.time.working_hours import without_closed_slots

_FEWEST_JITTERED = 10
_MOST_OFF_GRID = 0.05
_MOST_IN_A_MONTH = 4
# A first row that is up to this share of a step early for a whole step has that step's number.
_EARLY_START = 0.25
CUSTOMARY_STEPS = (
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 5, 10, 15, 20, 30)),
    *(count * HOUR for count in (1, 2, 3, 4, 6, 8, 12, 24, 168)),
)


def find_grid(ticks: Floats, wall: Floats, group: Indices, blank: Mask, kind: str) -> GridPositions | None:
    """Place rows, sorted by group and time, on a grid. ``blank`` rows hold no reading and may lie off it."""
    within = np.diff(group) == 0
    if kind == "row" or not within.any():
        return GridPositions(Grid(1.0), ticks.round().astype(np.int64), np.ones_like(blank), np.zeros_like(ticks), True)
    timed = kind != "number"
    if timed and ticks is wall and 0 < (step := even_step(ticks, group)) <= DAY and step % 1 == 0:
        even = _without_gaps(ticks, step)
        return without_closed_slots(even, np.zeros_like(ticks), group) if kind == "date" else even
    if kind == "date" and (months := _monthly(wall, group, blank) or _within_months(wall, group)):
        return months
    placed = _fixed_step(ticks, group, blank, timed)
    if ticks is not wall and _may_follow_wall_clock(ticks, wall, within):
        local = _fixed_step(wall, group, blank, timed)
        if local and (placed is None or _quality(local) >= _quality(placed)):
            placed, ticks = replace(local, grid=replace(local.grid, on_wall=True)), wall
    if placed and kind == "date":
        return without_closed_slots(placed, wall - ticks, group)
    return placed


def _without_gaps(ticks: Floats, step: float) -> GridPositions:
    """Place one series whose rows are all a step apart, as ``_fixed_step`` would with many more passes over them."""
    first, rows = int(np.floor(ticks[0] / step + _EARLY_START)), len(ticks)
    phase = np.full(rows, ticks[0] - first * step)
    return GridPositions(Grid(step), np.arange(first, first + rows), np.ones(rows, dtype=bool), phase, True)


def _may_follow_wall_clock(ticks: Floats, wall: Floats, within: Mask) -> bool:
    """Whether the rows are far enough apart to keep their local times of day, or their zone is off the full hour."""
    offset = wall - ticks
    off_the_hour = offset[0] % HOUR > 0 and np.ptp(offset) == 0
    return bool((off_the_hour or np.median(np.diff(ticks)[within]) > 1.5 * HOUR) and (np.diff(wall)[within] > 0).all())


def _quality(placed: GridPositions) -> tuple[float, bool, int]:
    """Rank grids by the length of their step, then by their exactness, then by the number of rows on them."""
    return placed.grid.step, placed.exact, int(placed.on_grid.sum())


def _monthly(wall: Floats, group: Indices, blank: Mask) -> GridPositions | None:
    """Place rows that are a whole number of months apart, near the same day of each or near its end."""
    within = np.diff(group) == 0
    steps = np.diff(wall)[within]
    if steps.min() < 25 * DAY:
        return None
    months = month_of(wall)
    from_start, from_end = wall - month_start(months), wall - month_start(months + 1)
    spreads = [np.abs(np.diff(day)[within]).max() for day in (from_start, from_end)]
    # Every 28 or 30 days also creeps through the month only slowly.
    if min(spreads) > 4 * DAY or (min(spreads) > 0 and np.ptp(steps) == 0):
        return None
    placed = _fixed_step(months.astype(float), group, blank, timed=False, jitter=EXACT)
    if placed is None or not placed.on_grid.all() or not np.diff(months)[within].all():
        return None
    if min(spreads) > 0 and (np.diff(placed.number)[within] == 1).mean() < 0.6:
        return None
    # The phase holds the month within the step, in years, and the time within that month.
    counts_forward = spreads[0] <= spreads[1]
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    days = np.minimum.reduceat(from_start, starts) if counts_forward else np.maximum.reduceat(from_end + YEAR, starts)
    day = np.repeat(days, np.diff(starts, append=len(group)))
    weekdays_only = min(spreads) > 0 and not np.isin(wall // DAY % 7, (SATURDAY, SUNDAY)).any()
    grid = Grid(placed.grid.step, monthly=True, on_wall=True, weekdays_only=bool(weekdays_only))
    return replace(placed, grid=grid, phase=placed.phase * YEAR + day)


def _within_months(wall: Floats, group: Indices) -> GridPositions | None:
    """Place rows on the same few days of each month, such as the 15th and the last, or the 1st, 11th and 21st."""
    within = np.diff(group) == 0
    if np.diff(wall)[within].min() < 5 * DAY or len(np.unique(months := month_of(wall))) < 3:
        return None
    from_start, from_end = wall - month_start(months), wall - month_start(months + 1)
    slots, counts = np.unique(np.where(from_end >= -DAY, from_end, from_start), return_counts=True)
    if not 2 <= len(slots) <= _MOST_IN_A_MONTH or counts.min() < 2:
        return None
    slots = slots[np.argsort(slots % MONTH)]
    grid = Grid(1 / len(slots), monthly=True, on_wall=True, month_slots=tuple(slots.tolist()))
    number = nearest_in_month(grid, wall)[0]
    if (np.diff(number)[within] == 1).mean() < 0.6:
        return None
    return GridPositions(grid, number, np.ones(len(wall), dtype=bool), np.zeros(len(wall)), True)


def _fixed_step(
    times: Floats, group: Indices, blank: Mask, timed: bool, jitter: float = JITTER
) -> GridPositions | None:
    """Place the rows on the first of the likely steps that holds nearly all of them, often in neighbouring slots."""
    steps = np.diff(times)[np.diff(group) == 0]
    # A few rows may lie near a grid by chance.
    if len(steps) < _FEWEST_JITTERED:
        jitter = JITTER / 10 if timed and len(steps) >= 3 else EXACT
    for step in _likely_steps(steps, timed):
        for placed in _placements(times, group, step, jitter):
            on = placed.on_grid
            apart = np.diff(placed.number[on])[np.diff(group[on]) == 0]
            # Any times at all lie on the grid of the unit that they are rounded to, so that grid needs more proof.
            rounding = step in (1e3, SECOND, MINUTE, DAY) or step <= 1 or not placed.exact
            if (
                on.mean() >= 0.5
                and (~on & ~blank).mean() <= _MOST_OFF_GRID
                and len(apart)
                and (apart == 1).mean() >= (0.3 if rounding else 0.05)
            ):
                return placed
    return None


def _likely_steps(steps: Floats, timed: bool) -> list[float]:
    """List the commonest step, round numbers near the densest cluster of steps, and the shortest common step."""
    sample = steps[:2] if np.ptp(steps) == 0 else np.sort(steps[:: len(steps) // 50_000 + 1])

    def commonest(width: float) -> tuple[Floats, Indices]:
        stop = np.searchsorted(sample, sample * (1 + width), side="right")
        counts = stop - np.arange(len(sample))
        return sample[counts.argmax() : stop[counts.argmax()]], counts

    equal, counts = commonest(EXACT)
    exact = float(f"{equal.mean():.9g}") if not timed else float(np.median(equal).round())
    centre = float(np.mean(commonest(2 * JITTER)[0]))
    unit = next((unit for unit in (DAY, HOUR, MINUTE) if timed and centre > 0.9 * unit), 1.0)
    rounded = [unit * float(f"{centre / unit:.{digits}g}") for digits in (1, 2, 3)]
    customary = [step for step in CUSTOMARY_STEPS if timed and abs(step / centre - 1) < 0.15]
    near = customary + [step for step in rounded if abs(step / centre - 1) < 0.05]
    shortest = sample[counts >= max(len(sample) / 50, 2)][:1].tolist()
    return list(dict.fromkeys([exact, *near, *shortest] if 4 * len(equal) > len(sample) else [*near, exact, *shortest]))


def _placements(times: Floats, group: Indices, step: float, jitter: float) -> Iterator[GridPositions]:
    """Try slots with one phase a group. Then, for a clock that drifts or restarts, count steps from row to row."""
    grid, starts = Grid(step), np.flatnonzero(np.diff(group, prepend=-1))
    in_steps = times / step
    first = in_steps[starts][group]
    whole = np.round(elapsed := in_steps - first)
    if np.abs(elapsed - whole).max() < EXACT * 100:
        number = np.floor(first + _EARLY_START) + whole
        if (np.diff(number) + np.diff(group) * 1e18 > 0).all():
            phase = (times[starts] - number[starts] * step)[group]
            yield GridPositions(grid, number.astype(np.int64), np.ones(len(times), dtype=bool), phase, True)
            return

    phase = _phases(times, group, step)
    number = np.round((times - phase) / step)
    miss = np.abs((times - phase) / step - number)
    on_grid = nearest_to_slot(number, miss, group) & (miss < jitter)
    yield GridPositions(grid, number.astype(np.int64), on_grid, phase, bool(miss[on_grid].max(initial=0) < EXACT))

    apart = np.diff(in_steps, prepend=in_steps[0])
    apart[starts] = 1
    if jitter == JITTER and (np.abs(apart - apart.round()) < jitter / 2).mean() >= 0.9:
        count = np.cumsum(apart.round())
        number = count - count[starts][group] + np.floor(first + _EARLY_START)
        yield GridPositions(grid, number.astype(np.int64), apart.round() > 0, times - number * step, False)


def _phases(times: Floats, group: Indices, step: float) -> Floats:
    """For each row, return the circular median of its group's times within a step."""
    angle = 2 * np.pi * (times % step) / step
    mean = np.arctan2(np.bincount(group, np.sin(angle)), np.bincount(group, np.cos(angle))) / (2 * np.pi)
    centre = ((mean + 0.25) % 1 - 0.25)[group] * step
    around = pd.Series((times - centre + step / 2) % step - step / 2 + centre)
    phase = around.groupby(group).quantile(0.5, interpolation="lower").to_numpy()[group]
    scatter = (around - phase).abs().groupby(group).transform("median").to_numpy()
    # A logger that aims at the full hour and is a little late still has its slots on the full hour.
    return np.where(np.abs(phase) <= np.minimum(3 * scatter, step / 10), 0.0, phase)
