"""The regular grid that the rows lie on, if there is one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.frames.time.ticks import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    SECOND,
    WEEK,
    YEAR,
    duration_text,
    month_of,
    month_start,
)
from gapweave.frames.wording import counted

_JITTER = 0.3
_EXACT = 1e-5
_FEWEST_JITTERED = 10
_MOST_OFF_GRID = 0.05
_MOST_IN_A_MONTH = 4
# A row this share of a step early still has its slot. It is not a half, where rows at half past would waver.
_EARLY = 0.35
_MOST_SHARING_SLOTS, _FEWEST_TO_REFUSE = 0.3, 5
_CUSTOMARY_STEPS = (
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 5, 10, 15, 20, 30)),
    *(count * HOUR for count in (1, 2, 3, 4, 6, 8, 12, 24, 168)),
)
# 1 January 1970 was a Thursday.
_SATURDAY, _SUNDAY = 2, 3


@dataclass(frozen=True)
class Grid:
    """Numbered slots of time, counted from 1970.

    Attributes:
        step: Their distance: in months if ``monthly``, else in the clock's own units.
        on_wall: Whether they follow the wall clock when it changes, as days do.
        open_slots: Which slots of a week exist, from Thursday on, if weekends or nights do not.
        weekdays_only: Whether a monthly slot moves off a weekend, into its month.
        month_slots: If a month has several, their times from its start, or if negative from its end.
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
        """The day, the week and the year, in steps."""
        day, week = DAY / self.duration, WEEK / self.duration
        if self.open_slots:
            week = len(self.open_slots)
            day = week / len({slot * self.step // DAY for slot in self.open_slots})
        return tuple(float(steps) for steps in (day, week, round(week * YEAR / WEEK, 9)) if steps >= 2)

    def text(self, timed: bool) -> str:
        if self.month_slots:
            return f"month on {len(self.month_slots)} fixed days"
        if self.monthly:
            return counted(self.step / 12, "year") if self.step % 12 == 0 else counted(self.step, "month")
        closed = " on working days" if self.step == DAY else " in working hours"
        return duration_text(self.step) + (closed if self.open_slots else "") if timed else f"{self.step:g}"

    def numbered(self, slots: Indices) -> tuple[Indices, Mask]:
        """Count only the open slots: the new number of each slot, and whether it is open."""
        if not self.open_slots:
            return slots, np.ones(len(slots), dtype=bool)
        week, within = np.divmod(slots, round(WEEK / self.step))
        return week * len(self.open_slots) + np.searchsorted(self.open_slots, within), np.isin(within, self.open_slots)

    def times(self, numbers: Indices, phase: Floats) -> Floats:
        """The times of open slots. A month's phase counts from its start, or if negative from its end."""
        if self.month_slots:
            months, slot = np.divmod(numbers.astype(np.int64), len(self.month_slots))
            within = np.array(self.month_slots)[slot]
            return month_start(months + (within < 0)) + within
        if self.monthly:
            months = (numbers * self.step + phase // YEAR).astype(np.int64)
            within, end = phase % YEAR, month_start(months + 1)
            from_start = np.minimum(month_start(months) + within, end - DAY + within % DAY)
            times = np.where(within > YEAR / 2, end + within - YEAR, from_start)
            into_weekend = (times // DAY - _SATURDAY) % 7
            moved = np.where(within > YEAR / 2, -1 - into_weekend, 2 - into_weekend)
            return times + DAY * moved * (self.weekdays_only & (into_weekend < 2))
        if self.open_slots:
            week, within = np.divmod(numbers, len(self.open_slots))
            numbers = week * round(WEEK / self.step) + np.array(self.open_slots)[within.astype(int)]
        return numbers * self.step + phase


@dataclass(frozen=True)
class Placement:
    """Rows on a grid.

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


def find_grid(ticks: Floats, wall: Floats, group: Indices, blank: Mask, kind: str) -> Placement | None:
    """The grid of rows that are sorted by group and time. ``blank`` rows hold no reading, and may lie off it."""
    within = np.diff(group) == 0
    if kind == "row" or not within.any():
        return Placement(Grid(1.0), ticks.round().astype(np.int64), np.ones_like(blank), np.zeros_like(ticks), True)
    timed = kind != "number"
    if kind == "date" and (months := _monthly(wall, group, blank) or _within_months(wall, group)):
        return months
    placed = _fixed(ticks, group, blank, timed)
    if ticks is not wall and np.median(np.diff(ticks)[within]) > HOUR * 1.5 and (np.diff(wall)[within] > 0).all():
        local = _fixed(wall, group, blank, timed)
        if local and (placed is None or _quality(local) >= _quality(placed)):
            placed, ticks = replace(local, grid=replace(local.grid, on_wall=True)), wall
    if placed and kind == "date":
        return _without_closed_slots(placed, wall - ticks, group)
    return placed


def placed_on(
    grid: Grid, phase: float, ticks: Floats, wall: Floats, group: Indices, blank: Mask, causal: bool
) -> Placement:
    """Rows on a grid that is already known. Each row's slot follows from its own time, so one row is enough.

    Of the rows that share a slot the nearest is on the grid, or if ``causal`` the first.
    """
    times, phases = wall if grid.on_wall else ticks, np.full(len(ticks), phase)
    if grid.month_slots:
        number, miss = _nearest_in_month(grid, wall)
        is_open = np.ones(len(ticks), dtype=bool)
    elif grid.monthly:
        turns = (month_of(wall) - phase // YEAR) / grid.step
        number, is_open = grid.numbered(np.floor(turns + _EARLY).astype(np.int64))
        miss = np.abs(turns - number)
    else:
        turns = (times - phase) / grid.step
        slots = np.floor(turns + _EARLY)
        number, is_open = grid.numbered(slots.astype(np.int64))
        miss = np.abs(turns - slots)
        phases = np.where(miss < _JITTER, phase, times - slots * grid.step)
    nearest = _nearest(number, 0 * miss if causal else miss + ~is_open, group)
    crowded = ~nearest & ~blank & is_open
    if crowded.sum() >= max(_MOST_SHARING_SLOTS * len(ticks), _FEWEST_TO_REFUSE):
        raise DataError(
            f"The rows are closer together than those that the model was fitted to: {crowded.sum():,} of "
            f"{len(ticks):,} share their step with another. Resample them to the model's step, or fit a model to them."
        )
    return Placement(grid, number, nearest, phases, bool(miss.max() < _EXACT))


def _quality(placed: Placement) -> tuple[float, bool, int]:
    return placed.grid.step, placed.exact, int(placed.on_grid.sum())


def _monthly(wall: Floats, group: Indices, blank: Mask) -> Placement | None:
    """Rows a whole number of months apart, near the same day of each or near its end."""
    within = np.diff(group) == 0
    steps = np.diff(wall)[within]
    if steps.min() < 25 * DAY:
        return None
    months = month_of(wall)
    from_start, from_end = wall - month_start(months), wall - month_start(months + 1)
    spreads = [pd.Series(day).groupby(group).diff().abs().max() for day in (from_start, from_end)]
    # Every 28 or 30 days also creeps through the month only slowly.
    if min(spreads) > 4 * DAY or (min(spreads) > 0 and np.ptp(steps) == 0):
        return None
    placed = _fixed(months.astype(float), group, blank, timed=False, jitter=_EXACT)
    if placed is None or not placed.on_grid.all() or not np.diff(months)[within].all():
        return None
    if min(spreads) > 0 and (np.diff(placed.number)[within] == 1).mean() < 0.6:
        return None
    # The phase holds the month within the step, in years, and the time within that month.
    counts_forward = spreads[0] <= spreads[1]
    days = pd.Series(from_start if counts_forward else from_end + YEAR).groupby(group)
    day = days.transform("min" if counts_forward else "max").to_numpy()
    weekdays_only = min(spreads) > 0 and not np.isin(wall // DAY % 7, (_SATURDAY, _SUNDAY)).any()
    grid = Grid(placed.grid.step, monthly=True, on_wall=True, weekdays_only=bool(weekdays_only))
    return replace(placed, grid=grid, phase=placed.phase * YEAR + day)


def _within_months(wall: Floats, group: Indices) -> Placement | None:
    """Rows on the same few days of each month, such as the 15th and the last, or the 1st, 11th and 21st."""
    within = np.diff(group) == 0
    if np.diff(wall)[within].min() < 5 * DAY or len(np.unique(months := month_of(wall))) < 3:
        return None
    from_start, from_end = wall - month_start(months), wall - month_start(months + 1)
    slots, counts = np.unique(np.where(from_end >= -DAY, from_end, from_start), return_counts=True)
    if not 2 <= len(slots) <= _MOST_IN_A_MONTH or counts.min() < 2:
        return None
    slots = slots[np.argsort(slots % MONTH)]
    grid = Grid(1 / len(slots), monthly=True, on_wall=True, month_slots=tuple(slots.tolist()))
    number = _nearest_in_month(grid, wall)[0]
    if (np.diff(number)[within] == 1).mean() < 0.6:
        return None
    return Placement(grid, number, np.ones(len(wall), dtype=bool), np.zeros(len(wall)), True)


def _nearest_in_month(grid: Grid, wall: Floats) -> tuple[Indices, Floats]:
    """The number of the nearest of the ``month_slots``, and its distance in steps."""
    count = len(grid.month_slots)
    around = month_of(wall)[:, None] * count + np.arange(-1, count + 1)
    distance = np.abs(grid.times(around, np.zeros(1)) - wall[:, None]) / grid.duration
    return around[:, 0] + distance.argmin(axis=1), distance.min(axis=1)


def _fixed(times: Floats, group: Indices, blank: Mask, timed: bool, jitter: float = _JITTER) -> Placement | None:
    steps = np.diff(times)[np.diff(group) == 0]
    # A few rows may lie near a grid by chance.
    if len(steps) < _FEWEST_JITTERED:
        jitter = _JITTER / 10 if timed and len(steps) >= 3 else _EXACT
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
    """The commonest step, round numbers near the thickest cluster of steps, and the shortest common step."""
    sample = np.sort(steps[:: len(steps) // 50_000 + 1])

    def commonest(width: float) -> tuple[Floats, Indices]:
        stop = np.searchsorted(sample, sample * (1 + width), side="right")
        counts = stop - np.arange(len(sample))
        return sample[counts.argmax() : stop[counts.argmax()]], counts

    equal, counts = commonest(_EXACT)
    exact = float(f"{equal.mean():.9g}") if not timed else float(np.median(equal).round())
    centre = float(np.mean(commonest(2 * _JITTER)[0]))
    unit = next((unit for unit in (DAY, HOUR, MINUTE) if timed and centre > 0.9 * unit), 1.0)
    rounded = [unit * float(f"{centre / unit:.{digits}g}") for digits in (1, 2, 3)]
    customary = [step for step in _CUSTOMARY_STEPS if timed and abs(step / centre - 1) < 0.15]
    near = customary + [step for step in rounded if abs(step / centre - 1) < 0.05]
    shortest = sample[counts >= max(len(sample) / 50, 2)][:1].tolist()
    return list(dict.fromkeys([exact, *near, *shortest] if 4 * len(equal) > len(sample) else [*near, exact, *shortest]))


def _placements(times: Floats, group: Indices, step: float, jitter: float) -> Iterator[Placement]:
    """The rows on slots with one phase a group; then, for a clock that drifts or restarts, a step from the last."""
    grid, starts = Grid(step), np.flatnonzero(np.diff(group, prepend=-1))
    turns = times / step
    first = turns[starts][group]
    if np.abs(turns - first - np.round(turns - first)).max() < _EXACT * 100:
        number = np.floor(first + 0.25) + np.round(turns - first)
        if (np.diff(number) + np.diff(group) * 1e18 > 0).all():
            phase = (times - number * step)[starts][group]
            yield Placement(grid, number.astype(np.int64), np.ones(len(times), dtype=bool), phase, True)
            return

    phase = _phases(times, group, step)
    number = np.round((times - phase) / step)
    miss = np.abs((times - phase) / step - number)
    on_grid = _nearest(number, miss, group) & (miss < jitter)
    yield Placement(grid, number.astype(np.int64), on_grid, phase, bool(miss[on_grid].max(initial=0) < _EXACT))

    apart = np.diff(turns, prepend=turns[0])
    apart[starts] = 1
    if jitter == _JITTER and (np.abs(apart - apart.round()) < jitter / 2).mean() >= 0.9:
        count = np.cumsum(apart.round())
        number = count - count[starts][group] + np.floor(first + 0.25)
        yield Placement(grid, number.astype(np.int64), apart.round() > 0, times - number * step, False)


def _phases(times: Floats, group: Indices, step: float) -> Floats:
    """For each row, where within a step the rows of its group gather."""
    angle = 2 * np.pi * (times % step) / step
    mean = np.arctan2(np.bincount(group, np.sin(angle)), np.bincount(group, np.cos(angle))) / (2 * np.pi)
    centre = ((mean + 0.25) % 1 - 0.25)[group] * step
    around = pd.Series((times - centre + step / 2) % step - step / 2 + centre)
    phase = around.groupby(group).quantile(0.5, interpolation="lower").to_numpy()[group]
    scatter = (around - phase).abs().groupby(group).transform("median").to_numpy()
    # A logger that aims at the full hour and is a little late still has its slots on the full hour.
    return np.where(np.abs(phase) <= np.minimum(3 * scatter, step / 10), 0.0, phase)


def _nearest(number: Floats | Indices, miss: Floats, group: Indices) -> Mask:
    """Of the rows around each slot, the one that is nearest to it."""
    opens = (np.diff(number, prepend=np.nan) != 0) | (np.diff(group, prepend=-1) != 0)
    nearest = np.zeros(len(number), dtype=bool)
    nearest[np.lexsort((miss, np.cumsum(opens)))[opens]] = True
    return nearest


def _without_closed_slots(placed: Placement, offset: Floats, group: Indices) -> Placement:
    """Leave out the days of the week and the times of day at which there never are rows."""
    step = placed.grid.step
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
    number, is_open = grid.numbered(slots)
    on_grid = placed.on_grid & is_open
    if (np.diff(number[on_grid])[np.diff(group[on_grid]) == 0] <= 0).any():
        return placed
    return Placement(grid, number, on_grid, placed.phase - carry * step, placed.exact)


def _open_weekdays(days: Indices, all_day: bool) -> Mask:
    """Which days of the week have rows, from Thursday on. Other days than the weekend need weeks of proof."""
    days = np.unique(days)
    counts = np.bincount(days % 7, minlength=7)
    is_open = counts > 0.05 * counts.max()
    # Sparse rows may miss a day of the week by chance.
    weekdays = np.maximum(is_open.sum(), 5 * (np.ptp(days) < 27))
    if len(days) < max(4, min(0.6 * weekdays * (np.ptp(days) + 1) / 7, 15 * weekdays)):
        return np.ones(7, dtype=bool)
    if np.ptp(days) >= 27 and counts[is_open].mean() >= 4:
        return is_open
    weekend = np.isin(np.arange(7), (_SATURDAY, _SUNDAY))
    # A logger that runs day and night and misses one weekend was more likely down than closed.
    passed = (days.max() - _SATURDAY) // 7 - (days.min() - _SATURDAY) // 7
    closed = not counts[weekend].any() and passed >= (2 if all_day else 1) and is_open.sum() >= 3
    return ~weekend if closed else np.ones(7, dtype=bool)
