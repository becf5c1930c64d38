"""Recognise meter registers and accumulators, their faulty readings, and the schedule of their resets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.calendar import Calendar
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.tables.time.ticks import DAY, month_of, month_start

_REGISTER_WORDS = {"total", "tot", "cum", "cumul", "cumulative", "accum", "accumulated", "acc", "meter", "register"}
_REGISTER_WORDS |= {"counter", "odometer", "mileage", "kwh", "mwh", "wh", "totaliser", "totalizer"}
MOST_SLIPS = 0.1
"""The share of its steps in which a column may fall without starting again, and still pass for a register."""

_CALENDAR_CYCLES = (("day", 1), ("day", 7), ("month", 1), ("month", 3), ("month", 12))
_LONGEST_SLIP = 2
# A step this many times a high one is no consumption, but the return of a meter that was offline.
_LEAP = 3
_LEAST_SHARE_OF_INCREMENTS = 0.25


@dataclass(frozen=True)
class ResetSchedule:
    """Resets that come ``every`` so many steps, local days or local months, the first at ``phase`` since 1970."""

    every: float
    phase: float
    unit: str = "step"

    def cycles(self, times: Floats, calendar: Calendar) -> Floats:
        """Return the cycles that have passed by each time. The whole part rises by one at each reset."""
        # The margin keeps rounding from putting the row of a reset in the cycle before.
        return (_clock(times, calendar, self.unit) - self.phase + 1e-7) / self.every


def _clock(times: Floats, calendar: Calendar, unit: str) -> Floats:
    if unit == "step":
        return times
    days = calendar.days(times)
    if unit == "day":
        return days
    # Every day counts as a 31st of a month, so that the 15th has the same phase in all months.
    months = month_of(np.nan_to_num(days) * DAY)
    return months + (days - month_start(months) / DAY) / 31


def successive_rows(panel: Panel, column: int) -> tuple[Indices, Indices]:
    """Return the earlier and the later row of each pair of successive readings within a group."""
    rows = np.flatnonzero(~np.isnan(panel.values[:, column]))
    within = np.diff(np.searchsorted(panel.offsets, rows, side="right")) == 0
    return rows[:-1][within], rows[1:][within]


def is_reset(earlier: Floats, later: Floats) -> Mask:
    """Return where a register fell so far that it must have started again from zero."""
    return (later < earlier) & (later <= 0.25 * earlier)


def is_refuted(panel: Panel, column: int) -> bool:
    """Whether a column that was taken for a register falls too often to be one."""
    earlier, later = (panel.values[rows, column] for rows in successive_rows(panel, column))
    return bool(((later < earlier) & ~is_reset(earlier, later)).sum() > MOST_SLIPS * len(later))


def has_register_name(name: Sequence[str]) -> bool:
    return bool(_REGISTER_WORDS & set(name))


def is_register(panel: Panel, column: int, name: Sequence[str]) -> bool:
    """Whether the column rises too steadily for chance, and falls only by starting again or by a rare fault."""
    values = panel.values[:, column]
    # Nearly every other column falls often within its first rows, which saves a look at the rest.
    head = values[:1000]
    if (head[1:] < head[:-1]).sum() - panel.offsets.searchsorted(len(head)) > min(200, panel.rows / 4):
        return False
    earlier, later = successive_rows(panel, column)
    change = values[later] - values[earlier]
    rises, falls, named = (change > 0).sum(), change < 0, has_register_name(name)
    if rises < (4 if named else 5 if len(change) >= 30 else 10) or rises < (3 if named else 5) * falls.sum():
        return False
    reset = is_reset(values[earlier], values[later])
    # Now and then a last digit slips back, a reading is stale, or a meter is replaced. A level falls step after step.
    deep = change < -np.median(change[change > 0])
    if (falls & ~reset).sum() <= rises / (20 if named else 100) and not (deep[1:] & deep[:-1] & ~reset[1:]).any():
        falls = reset
    if falls.any():
        # Across a gap, a register may have come a long way since its reset.
        reset, seen = reset[falls], later[falls] - earlier[falls] == 1
        enough = falls.mean() <= 0.1 and (named or rises >= 30)
        return bool(enough and np.nanmin(values) >= 0 and (reset | ~seen).mean() >= 0.8 and reset.mean() >= 0.5)
    return named or not _companion_turns_back(panel, earlier, later, change)


def _companion_turns_back(panel: Panel, earlier: Indices, later: Indices, change: Floats) -> bool:
    """Whether a column that moves with this one wherever both are read turns back inside one of this one's gaps."""
    sample = slice(None, None, len(change) // 2000 + 1)
    moves = panel.values[later[sample]] - panel.values[earlier[sample]]
    known = np.isfinite(moves).mean(axis=0) > 0.5
    for direction in (1, -1):
        follows = known & ~(direction * moves < 0).any(axis=0) & ((direction * moves > 0).sum(axis=0) >= 5)
        for other in np.flatnonzero(
            follows & ~np.isnan(panel.values[later[later - earlier > 1] - 1]).all(axis=0)
        ).tolist():
            before, after = successive_rows(panel, other)
            if (direction * (panel.values[after, other] - panel.values[before, other]) < 0).any():
                return True
    return False


def is_seldom_read(panel: Panel, column: int) -> bool:
    """Whether too few of a register's readings are in neighbouring rows to show what its increments are like."""
    earlier, later = successive_rows(panel, column)
    return bool((later - earlier == 1).sum() <= _LEAST_SHARE_OF_INCREMENTS * len(later))


def high_rate(panel: Panel, column: int) -> float:
    """Return a rise per step that the register seldom exceeds. The first rise after a fall may be a fault's end."""
    earlier, later = successive_rows(panel, column)
    rates = (panel.values[later, column] - panel.values[earlier, column]) / (panel.times[later] - panel.times[earlier])
    rates = rates[rates != 0]
    rises = rates[(rates > 0) & np.append(True, rates[:-1] > 0)[: len(rates)]]
    return float(np.quantile(rises, 0.95, method="lower")) if len(rises) else np.inf


def sound_readings(panel: Panel, column: int, schedule: ResetSchedule | None) -> Panel:
    """Return the register alone, with a new group at each scheduled reset, and without its faulty readings.

    A fault is a lone spike, or a dip from which the register returns at once or in one leap. A stale reading is such a
    dip, and so are the zeros of a meter that is offline.
    """
    sound = _in_cycles(panel.with_values(panel.values[:, [column]]), schedule)
    rows = np.flatnonzero(sound.observed)
    level, times, cycle = sound.values[rows, 0], sound.times[rows], sound.group_of_row[rows]
    opens_cycle = np.diff(cycle, prepend=-1) != 0
    fell = (np.diff(level, prepend=np.nan) < 0) & ~opens_cycle
    if not fell.any():
        return sound
    stops = np.append(np.flatnonzero(fell | opens_cycle), len(rows))
    leap, faulty = _LEAP * high_rate(sound, 0), np.zeros(len(rows), dtype=bool)
    for low, stop in zip(np.flatnonzero(fell), stops[1:][fell[stops[:-1]]], strict=True):
        back = low + np.searchsorted(level[low:stop], level[low - 1])
        leaps_back = back < stop and level[back] - level[back - 1] > leap * (times[back] - times[back - 1])
        is_spike = not (opens_cycle[low - 1] or faulty[low - 2]) and level[low] >= level[low - 2]
        if leaps_back or (back < stop and back - low <= (1 if is_spike else _LONGEST_SLIP)):
            faulty[low:back] = True
        elif is_spike:
            faulty[low - 1] = True
    sound.values[rows[faulty]] = np.nan
    return sound


def _in_cycles(panel: Panel, schedule: ResetSchedule | None) -> Panel:
    if schedule is None:
        return panel
    starts = np.flatnonzero(np.diff(np.floor(schedule.cycles(panel.times, panel.calendar)))) + 1
    return replace(panel, offsets=np.union1d(panel.offsets, starts))


def reset_schedule(panel: Panel, column: int) -> ResetSchedule | None:
    """Return the schedule on which nearly all resets fall, if the register does fall at most of its times."""
    panel = sound_readings(panel, column, None)
    earlier, later = successive_rows(panel, 0)
    later = later[later - earlier == 1]
    before, after = panel.values[later - 1, 0], panel.values[later, 0]
    resets = is_reset(before, after)
    if not len(times := np.unique(panel.times[later[resets]])):
        return None
    candidates: list[tuple[str, float]] = [*_CALENDAR_CYCLES] if panel.calendar.dated else []
    candidates += [("step", _commonest(np.diff(times)))] if len(times) >= 3 else []
    for unit, every in candidates:
        schedule = ResetSchedule(float(every), _commonest(_clock(times, panel.calendar, unit) % every), unit)
        cycle = np.floor(schedule.cycles(panel.times, panel.calendar))
        due = cycle[later] != cycle[later - 1]
        # One reset may fall anywhere by chance, but hardly on the very first row of a month.
        shown = len(times) > 1 or (unit == "month" and schedule.phase == 0)
        if (
            shown
            and due.mean() < 0.4
            and due[resets].mean() >= 0.9
            and (after < before)[due & (before > 0)].mean() > 0.7
        ):
            return schedule
    return None


def _commonest(values: Floats) -> float:
    distinct, counts = np.unique(values.round(8), return_counts=True)
    return float(distinct[counts.argmax()])
