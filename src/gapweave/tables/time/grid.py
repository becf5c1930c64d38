"""Regular grids of time, and the placing of rows on a known one."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.time.ticks import (
    DAY,
    MONTH,
    WEEK,
    YEAR,
    duration_text,
    month_of,
    month_start,
)
from gapweave.tables.wording import counted

JITTER = 0.3
"""How far a row may lie from its slot, in steps."""
EXACT = 1e-5
"""The distance, in steps, that counts as none."""
SATURDAY, SUNDAY = 2, 3
"""Days since 1970, modulo 7. The first of them was a Thursday."""

# A row this share of a step early still has its slot. It is not a half, where rows at half past would waver.
_EARLY = 0.35
_MOST_SHARING_SLOTS, _FEWEST_TO_REFUSE = 0.3, 5


@dataclass(frozen=True)
class Grid:
    """Evenly spaced slots of time, numbered from 1970.

    Attributes:
        step: The distance between slots: in months if ``monthly``, else in the clock's own units.
        on_wall: Whether the slots follow the wall clock when it changes, as days do.
        open_slots: Which slots of a week exist, from Thursday on, if weekends or nights do not.
        weekdays_only: Whether a monthly slot moves off a weekend, into its month.
        month_slots: If a month has several slots, their times from its start, or from its end if negative.
    """

    step: float
    monthly: bool = False
    on_wall: bool = False
    open_slots: tuple[int, ...] = ()
    weekdays_only: bool = False
    month_slots: tuple[float, ...] = ()

    @property
    def duration(self) -> float:
        return self.step * MONTH if self.monthly else self.step

    @property
    def calendar(self) -> tuple[float, ...]:
        """The lengths of the day, the week and the year in steps, as far as they hold at least two."""
        day, week = DAY / self.duration, WEEK / self.duration
        if self.open_slots:
            week = len(self.open_slots)
            day = week / len({slot * self.step // DAY for slot in self.open_slots})
        return tuple(float(steps) for steps in (day, week, round(week * YEAR / WEEK, 9)) if steps >= 2)

    def text(self, timed: bool) -> str:
        """Describe the step in words. Unless ``timed``, it is a plain number."""
        if self.month_slots:
            return f"month on {len(self.month_slots)} fixed days"
        if self.monthly:
            return counted(self.step / 12, "year") if self.step % 12 == 0 else counted(self.step, "month")
        closed = " on working days" if self.step == DAY else " in working hours"
        return duration_text(self.step) + (closed if self.open_slots else "") if timed else f"{self.step:g}"

    def open_numbers(self, slots: Indices) -> tuple[Indices, Mask]:
        """Renumber slots so that only the open ones count. Return the new numbers, and which slots are open."""
        if not self.open_slots:
            return slots, np.ones(len(slots), dtype=bool)
        week, within = np.divmod(slots, round(WEEK / self.step))
        return week * len(self.open_slots) + np.searchsorted(self.open_slots, within), np.isin(within, self.open_slots)

    def times(self, numbers: Indices, phase: Floats) -> Floats:
        """Return the times of open slots.

        On a monthly grid, the whole years of ``phase`` give the month within the step. The rest is the time from that
        month's start, or from its end if it is just under a year.
        """
        if self.month_slots:
            months, slot = np.divmod(numbers.astype(np.int64), len(self.month_slots))
            within = np.array(self.month_slots)[slot]
            return month_start(months + (within < 0)) + within
        if self.monthly:
            months = (numbers * self.step + phase // YEAR).astype(np.int64)
            within, end = phase % YEAR, month_start(months + 1)
            from_start = np.minimum(month_start(months) + within, end - DAY + within % DAY)
            times = np.where(within > YEAR / 2, end + within - YEAR, from_start)
            into_weekend = (times // DAY - SATURDAY) % 7
            moved = np.where(within > YEAR / 2, -1 - into_weekend, 2 - into_weekend)
            return times + DAY * moved * (self.weekdays_only & (into_weekend < 2))
        if self.open_slots:
            week, within = np.divmod(numbers, len(self.open_slots))
            numbers = week * round(WEEK / self.step) + np.array(self.open_slots)[within.astype(int)]
        return numbers * self.step + phase


@dataclass(frozen=True)
class GridPositions:
    """Where each row of a table lies on a grid.

    Attributes:
        number: Each row's slot.
        on_grid: False for a row between slots.
        phase: For each row, how far the slots around it lie from whole steps.
        exact: Whether the rows on the grid are exactly on it.
    """

    grid: Grid
    number: Indices
    on_grid: Mask
    phase: Floats
    exact: bool


def placed_on(
    grid: Grid, phase: Floats | float, ticks: Floats, wall: Floats, group: Indices, blank: Mask, causal: bool
) -> GridPositions:
    """Place rows on a grid that is already known. Each row's slot follows from its own time, so one row is enough.

    Of the rows that share a slot the nearest is on the grid, or if ``causal`` the first.
    """
    times, phases = wall if grid.on_wall else ticks, np.full(len(ticks), phase)
    if grid.month_slots:
        number, miss = nearest_in_month(grid, wall)
        is_open = np.ones(len(ticks), dtype=bool)
    elif grid.monthly:
        in_steps = (month_of(wall) - phase // YEAR) / grid.step
        number, is_open = grid.open_numbers(np.floor(in_steps + _EARLY).astype(np.int64))
        miss = np.abs(in_steps - number)
    else:
        in_steps = (times - phase) / grid.step
        slots = np.floor(in_steps + _EARLY)
        number, is_open = grid.open_numbers(slots.astype(np.int64))
        miss = np.abs(in_steps - slots)
        phases = np.where(miss < JITTER, phase, times - slots * grid.step)
    nearest = nearest_to_slot(number, 0 * miss if causal else miss + ~is_open, group)
    crowded = ~nearest & ~blank & is_open
    if crowded.sum() >= max(_MOST_SHARING_SLOTS * len(ticks), _FEWEST_TO_REFUSE):
        raise DataError(
            f"The rows are closer together than those that the model was fitted to: {crowded.sum():,} of "
            f"{len(ticks):,} share their step with another. Resample them to the model's step, or fit a model to them."
        )
    return GridPositions(grid, number, nearest, phases, bool(miss.max() < EXACT))


def nearest_in_month(grid: Grid, wall: Floats) -> tuple[Indices, Floats]:
    """Return the number of the nearest of the ``month_slots``, and its distance in steps."""
    count = len(grid.month_slots)
    around = month_of(wall)[:, None] * count + np.arange(-1, count + 1)
    distance = np.abs(grid.times(around, np.zeros(1)) - wall[:, None]) / grid.duration
    return around[:, 0] + distance.argmin(axis=1), distance.min(axis=1)


def nearest_to_slot(number: Floats | Indices, miss: Floats, group: Indices) -> Mask:
    """Among the rows that share a slot ``number``, mark the one that misses it by the least."""
    opens = np.ones(len(number), dtype=bool)
    opens[1:] = (number[1:] != number[:-1]) | (group[1:] != group[:-1])
    if opens.all():
        return opens
    nearest = np.zeros(len(number), dtype=bool)
    nearest[np.lexsort((miss, np.cumsum(opens)))[opens]] = True
    return nearest
