"""Grids without nights or weekends, on which Monday follows Friday."""

from dataclasses import replace

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.time.grid import SATURDAY, SUNDAY, GridPositions
from gapweave.tables.time.ticks import (
    DAY,
    SECOND,
)


def without_closed_slots(placed: GridPositions, offset: Floats, group: Indices) -> GridPositions:
    """Leave out the days of the week and the times of day at which there never are rows."""
    step = placed.grid.step
    # Nothing is closed if the rows run on without a break for two weeks.
    if placed.exact and len(group) * step > 14 * DAY and placed.on_grid.all() and (np.diff(placed.number) == 1).all():
        return placed
    if DAY % step or step < SECOND or (offset % step).any():
        return placed
    per_day = round(DAY / step)
    # The date must be the row's own, also for a slot late in the day.
    carry = np.floor(placed.phase / step + 0.01).astype(np.int64) if per_day == 1 else 0
    slots = placed.number + carry + (offset // step).astype(np.int64)
    day, time_of_day = np.divmod(slots[placed.on_grid], per_day)
    new_day = (np.diff(day, prepend=day[0] - 1) != 0) | (np.diff(group[placed.on_grid], prepend=-1) != 0)
    seen = np.bincount(time_of_day, minlength=per_day)
    habitual = np.ptp(day) >= 3 and new_day.sum() >= 4 and seen[seen > 0].mean() >= max(0.6 * new_day.sum(), 4)
    pauses = ((seen == 0) & (np.roll(seen, 1) > 0)).sum()
    hours = seen > 0 if habitual and (seen == 0).mean() > 0.1 and pauses <= 2 else np.ones(per_day, dtype=bool)
    weekdays = _open_weekdays(day[new_day], all_day=per_day > 1 and bool(hours.all()))
    if weekdays.all() and hours.all():
        return placed
    grid = replace(placed.grid, on_wall=True, open_slots=tuple(np.flatnonzero(np.outer(weekdays, hours)).tolist()))
    number, is_open = grid.open_numbers(slots)
    on_grid = placed.on_grid & is_open
    if (np.diff(number[on_grid])[np.diff(group[on_grid]) == 0] <= 0).any():
        return placed
    return GridPositions(grid, number, on_grid, placed.phase - carry * step, placed.exact)


def _open_weekdays(days: Indices, all_day: bool) -> Mask:
    """Mark the open days of the week, from Thursday on. Closing any but the weekend takes four weeks of rows."""
    days = np.unique(days)
    counts = np.bincount(days % 7, minlength=7)
    is_open = counts > 0.05 * counts.max()
    # Sparse rows may miss a day of the week by chance.
    weekdays = np.maximum(is_open.sum(), 5 * (np.ptp(days) < 27))
    if len(days) < max(4, min(0.6 * weekdays * (np.ptp(days) + 1) / 7, 15 * weekdays)):
        return np.ones(7, dtype=bool)
    if np.ptp(days) >= 27 and counts[is_open].mean() >= 4:
        return is_open
    weekend = np.isin(np.arange(7), (SATURDAY, SUNDAY))
    # A logger that runs day and night and misses one weekend was more likely down than closed.
    passed = (days.max() - SATURDAY) // 7 - (days.min() - SATURDAY) // 7
    closed = not counts[weekend].any() and passed >= (2 if all_day else 1) and is_open.sum() >= 3
    return ~weekend if closed else np.ones(7, dtype=bool)
