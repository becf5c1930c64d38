"""Which absent rows were due, and which fall at times when nothing was to be measured.

A table shows its own schedule. Slots that stay empty day after day, week after week or year after year are closed, and
so are those of a group while it is another's turn. Every other absent row belongs to an outage.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.excerpt import Excerpt
from gapweave.tables.time.grid import Grid
from gapweave.tables.time.ticks import DAY, WEEK, YEAR, month_of, month_start

OTHERS_TURN = "while it is another group's turn"
CLOSED_HOURS = "at hours or on days of the week that regularly have none"
OFF_SEASON = "at times of the year that never have any"
BETWEEN_CAMPAIGNS = "in pauses that are far longer than the measurements on either side"

# Each cycle, and how many of its repetitions on either side of a slot show whether the slot is usually open.
_CYCLES = {DAY: 7, WEEK: 6}
_FEWEST_OTHER_CYCLES = {DAY: 3, WEEK: 2}
_MOST_CHANCE = 1e-3
# Rows that recur less reliably than this come from a faulty feed, not from a schedule.
_LEAST_ATTENDANCE = 0.7
# A schedule closes a fair share of the time, in few pauses a day. A logger that drops every fourth row has none.
_LEAST_CLOSED_SHARE, _MOST_DAILY_PAUSES = 0.1, 3
_FEWEST_TURN_SLOTS, _MOST_SHARED_SLOTS = 10, 0.02
_FEWEST_OFF_SEASON_SLOTS = 5
_FEWEST_STRIDES, _FEWEST_STEADY = 6, 24
_SHORTEST_PAUSE, _FEWEST_PAUSE_SLOTS = 28 * DAY, 100


@dataclass(frozen=True)
class Slots:
    """The slots of a grid within each group's span, sorted by group and time.

    Attributes:
        wall, ticks: The slot's time on the wall clock, and in UTC.
        present: Whether the table has a row for it.
    """

    group: Indices
    wall: Floats
    ticks: Floats
    present: Mask

    def __getitem__(self, chosen: Mask) -> Self:
        return type(self)(*(field[chosen] for field in vars(self).values()))

    @property
    def runs(self) -> Indices:
        """For each slot, the number of its run of absent or of present slots."""
        return np.cumsum((np.diff(self.group, prepend=-1) != 0) | np.diff(self.present, prepend=False))

    def count(self, chosen: Mask) -> Indices:
        """For each slot, count the ``chosen`` slots of its group."""
        return np.bincount(self.group[chosen], minlength=self.group[-1] + 1)[self.group]


def closed_slots(
    slots: Slots, grid: Grid, families: list[Indices], dated: bool, excerpt: Excerpt | None
) -> dict[str, Mask]:
    """Mark the absent slots at which nothing was to be measured, by the reason in words.

    Args:
        dated: Whether the times are dates. Without a calendar, only turns can be told.
        excerpt: Given if the slots are a part of a larger table. Only whole groups show their seasons.
        families: Ways to sort the groups into sets whose members may take turns. Each gives every group its set.
    """
    # Each rule sees only the slots that the earlier ones left open.
    rules = {OTHERS_TURN: lambda open_slots: _others_turn(open_slots, families, dated)}
    whole = excerpt is None or excerpt.whole_groups
    if dated and whole and np.diff(slots.wall[slots.present]).max() > DAY:
        rules[OFF_SEASON] = lambda open_slots: _off_season(open_slots, grid) | _yearly_holidays(open_slots, grid)
        has_all_groups = excerpt is None or slots.group[-1] + 1 >= excerpt.groups
        rules[BETWEEN_CAMPAIGNS] = lambda open_slots: _between_campaigns(open_slots, has_all_groups)
    if dated:
        rules[CLOSED_HOURS] = lambda open_slots: _closed_hours(open_slots, grid)
    reasons, still_open = {}, np.ones(len(slots.group), dtype=bool)
    for reason, rule in rules.items():
        if not slots.present.all() and (closed := rule(slots) & ~slots.present).any():
            reasons[reason] = np.zeros_like(still_open)
            reasons[reason][still_open] = closed
            still_open &= ~reasons[reason]
            slots = slots[~closed]
    return reasons


def _others_turn(slots: Slots, families: list[Indices], dated: bool) -> Mask:
    """Close the slots of groups that all but never have a row at the same time as the others of their set."""
    closed = np.zeros(len(slots.group), dtype=bool)
    if not families:
        return closed
    times, distinct_times = pd.factorize(slots.ticks)
    for family_of_group in families:
        family = family_of_group[slots.group]
        moment = pd.factorize(family * len(distinct_times) + times)[0] if family.any() else times
        rows_at = np.bincount(moment, slots.present)[moment]
        covered, shared = (np.bincount(family, each) for each in (~slots.present & (rows_at > 0), rows_at > 1))
        in_turns = ((covered >= _FEWEST_TURN_SLOTS) & (shared <= _MOST_SHARED_SLOTS * covered))[family]
        if in_turns.any():
            due = _due_in_outage(slots, in_turns & (rows_at == 0), moment, dated)
            closed |= in_turns & ~due
    return closed


def _due_in_outage(slots: Slots, outage: Mask, moment: Indices, dated: bool) -> Mask:
    """Give each ``moment`` of an outage to one group.

    That is the group that usually has this time of the week, or else of the day, or else the last one to report.
    """
    scores = [-pd.Series(slots.ticks).where(slots.present).ffill().to_numpy()[outage]]
    for period in (DAY, WEEK) if dated else ():
        phase = pd.factorize(slots.group + slots.wall % period / period)[0]
        rows, chances = (np.bincount(phase, each)[phase] for each in (slots.present, ~outage))
        if (rows - 1)[slots.present].sum() > _LEAST_ATTENDANCE * (chances - 1)[slots.present].sum():
            scores.append(-(rows / np.maximum(chances, 1))[outage])
    ranked = np.flatnonzero(outage)[np.lexsort(scores)]
    due = np.zeros_like(outage)
    due[ranked[np.unique(moment[ranked], return_index=True)[1]]] = True
    return due


def _closed_hours(slots: Slots, grid: Grid) -> Mask:
    """Close the slots that are empty on all the nearby days, or in all the nearby weeks, where chance would not do so.

    Since only nearby days count, opening hours may change over the year, as the hours of daylight do.
    """
    every = np.ones(len(slots.group), dtype=bool)
    least_closed = 0 if grid.open_slots else _LEAST_CLOSED_SHARE * slots.count(every)
    cycles = [cycle for cycle in _CYCLES if not grid.monthly and grid.step < cycle and not cycle % grid.step]
    if not cycles or not (slots.count(~slots.present) > least_closed).any():
        return ~every
    runs = slots.runs
    # Scattered gaps are ruled out cheaply: so few pauses a day can only close that share if most of it is in long ones.
    long = np.bincount(runs)[runs] >= _LEAST_CLOSED_SHARE / 2 * DAY / grid.duration / _MOST_DAILY_PAUSES
    if not (grid.open_slots or (slots.count(~slots.present & long) > least_closed / 2).any()):
        return ~every
    closed, usually_open, best = ~every, every, np.zeros(len(every))
    for cycle in cycles:
        seen, others = _rows_in_nearby_cycles(slots, grid.step, cycle)
        # How often a row recurs in the nearby cycles. It is never taken for certain.
        totals = [np.bincount(slots.group, count * slots.present) for count in (seen, others)]
        attendance = np.minimum(totals[0] / np.maximum(totals[1], 1), 0.99)[slots.group]
        telling = (others >= _FEWEST_OTHER_CYCLES[cycle]) & ((1 - attendance) ** others < _MOST_CHANCE)
        telling &= attendance >= _LEAST_ATTENDANCE
        closed |= ~slots.present & telling & (seen == 0)
        usually_open = np.where(telling & (attendance >= best), seen >= 0.85 * attendance * others, usually_open)
        best = np.where(telling, attendance, best)
    # The ends of a pause vary from day to day, and there a row is due only if it nearly always comes.
    leaps = np.diff(slots.wall) > 1.5 * grid.step
    beside_pause = closed | ((np.append(leaps, False) | np.append(False, leaps)) & (slots.count(closed) > 0))
    closed |= ~slots.present & (np.bincount(runs, beside_pause)[runs] > 0) & ~usually_open
    pauses = slots.count(closed & ~np.roll(closed, 1))
    days = slots.count(np.diff(slots.wall // DAY, prepend=np.nan) != 0)
    return closed & (slots.count(closed) > least_closed) & (pauses <= _MOST_DAILY_PAUSES * days)


def _rows_in_nearby_cycles(slots: Slots, step: float, cycle: float) -> tuple[Indices, Indices]:
    """For each slot, count the nearby cycles that have a row at its phase, and those that could have one.

    Cycles with no rows at all are passed over, so that within a long outage the cycles around it count.
    """
    starts, ends = (np.flatnonzero(np.diff(slots.group, **edge)) for edge in ({"prepend": -1}, {"append": -1}))
    place = np.cumsum(np.diff(slots.group, prepend=-1) != 0) - 1
    elapsed = np.round((slots.wall - slots.wall[starts][place]) / step).astype(np.int64).clip(0)
    number, phase = np.divmod(elapsed, round(cycle / step))
    number += place * (number.max() + 1)
    active = np.unique(number[slots.present])
    before, after = np.searchsorted(active, [number, number + 1])
    first = np.maximum(before - _CYCLES[cycle], before[starts][place])
    # The group's last cycle says nothing of the phases after its last row.
    stop = np.minimum(after + _CYCLES[cycle], after[ends][place] - (phase > phase[ends][place]))
    keys = phase * len(active)
    rows = np.sort((keys + before)[slots.present])
    seen = np.searchsorted(rows, keys + stop) - np.searchsorted(rows, keys + first) - slots.present
    return seen, stop - first - (after - before)


def _spans_a_year(slots: Slots) -> bool:
    return bool(np.ptp(slots.wall) > YEAR)


def _off_season(slots: Slots, grid: Grid) -> Mask:
    """Close the gaps over a part of the year in which a group never has rows, if its seasons evidently recur."""
    if grid.duration > YEAR / 4 or not _spans_a_year(slots):
        return np.zeros(len(slots.group), dtype=bool)
    year, month = np.divmod(month_of(slots.wall), 12)
    if by_months := grid.monthly and grid.step >= 1:
        parts = round(12 / grid.step)
        part = month * parts // 12
    else:
        parts = int(365 * DAY // max(WEEK, grid.duration + DAY * (grid.duration > WEEK)))
        part = ((slots.wall - month_start(12 * year)) * parts // (366 * DAY)).astype(np.int64)
    cell, cells = slots.group * parts + part, (slots.group[-1] + 1) * parts

    def years_with(chosen: Mask) -> Indices:
        """Count, for each group and part of the year, the years that have such a slot."""
        new = (np.diff(cell[chosen], prepend=-1) != 0) | (np.diff(year[chosen], prepend=year[0] - 1) != 0)
        return np.bincount(cell[chosen][new], minlength=cells).reshape(-1, parts)

    seen, missed = years_with(slots.present), years_with(~slots.present)
    never = seen == 0
    off, share_off = never.ravel()[cell], never.mean(axis=1)
    seen_again = (seen >= 2).sum(axis=1) / np.maximum((seen >= 1).sum(axis=1), 1)
    missed_again = (never & (missed >= 2)).sum(axis=1) >= 0.5 * never.sum(axis=1)
    # With only one gap to go by, the seasons on its two sides must be alike; less so if they are short.
    alike = ((seen_again >= 0.6) & (share_off >= 0.25)) | ((seen_again >= 0.25) & (share_off >= 0.5))
    off_slots = slots.count(off)
    seasonal = (missed_again | alike)[slots.group] & (off_slots >= _FEWEST_OFF_SEASON_SLOTS)
    runs = slots.runs
    closed = np.bincount(runs, off)[runs] > 0
    # Outages also overlap by chance from one year to the next, but then the overlap is a small part of them.
    seasonal &= (off_slots >= 0.6 * slots.count(closed)) & (off_slots >= 0.5 * slots.count(~slots.present))
    if by_months:
        # A season of whole months has sharp ends, so a month that all the other years have is an outage.
        closed &= (seen < np.maximum(seen.max(axis=1, keepdims=True) - 1, 2)).ravel()[cell]
    return closed & seasonal


def _yearly_holidays(slots: Slots, grid: Grid) -> Mask:
    """Close the dates that have no rows in any year, such as 25 December or 29 February, unless chance explains it."""
    if grid.duration > DAY or not _spans_a_year(slots):
        return np.zeros(len(slots.group), dtype=bool)
    new_day = (np.diff(slots.wall // DAY, prepend=np.nan) != 0) | (np.diff(slots.group, prepend=-1) != 0)
    day = np.cumsum(new_day) - 1
    group, wall, has_rows = slots.group[new_day], slots.wall[new_day], np.bincount(day, slots.present) > 0
    month = month_of(wall)
    date = pd.factorize((group * 12 + month % 12) * 31 + (wall - month_start(month)) // DAY)[0]
    years = np.bincount(date)[date]
    share_empty = (np.bincount(group, ~has_rows) / np.maximum(np.bincount(group), 1))[group]
    never = np.bincount(date, has_rows)[date] == 0
    return (never & (years >= 2) & (366 * share_empty**years < 0.05))[day]


def _between_campaigns(slots: Slots, has_all_groups: bool) -> Mask:
    """Close the long gaps that are over twice as long as the stretches of rows on their two sides together.

    Such a gap is an outage all the same if half of the other groups that were measuring went on through it. If none
    was measuring, that shows a pause only where the slots have all the groups of the table.
    """
    runs = slots.runs
    starts = np.flatnonzero(np.diff(runs, prepend=0))
    stops = np.append(starts[1:], len(runs))
    lasts_long = slots.ticks[stops - 1] - slots.ticks[starts] >= _SHORTEST_PAUSE
    long = np.flatnonzero(~slots.present[starts] & lasts_long & (stops - starts >= _FEWEST_PAUSE_SLOTS))
    starts, stops, group = starts[long], stops[long], slots.group[starts[long]]
    opens = np.maximum(np.append(0, stops)[:-1], np.searchsorted(slots.group, group))
    closes = np.minimum(np.append(starts, len(runs))[1:], np.searchsorted(slots.group, group, side="right"))
    if not (is_pause := stops - starts > 2 * (starts - opens + closes - stops)).any():
        return np.zeros(len(runs), dtype=bool)
    stretch = slots.group + np.searchsorted(starts, np.arange(len(runs)), side="right")
    stretches = pd.Series(slots.ticks[slots.present]).groupby(stretch[slots.present])
    firsts, lasts = stretches.min().to_numpy(), stretches.max().to_numpy()
    pauses = []
    for start, stop in zip(starts[is_pause], stops[is_pause], strict=True):
        # The group's own stretch is among those under way at its last row.
        under_way = lasts[(firsts <= slots.ticks[start - 1]) & (slots.ticks[start - 1] <= lasts)]
        others, went_on = len(under_way) - 1, (under_way >= slots.ticks[stop - 1]).sum()
        if went_on < others / 2 if others else has_all_groups:
            pauses.append(start)
    return np.isin(runs, runs[pauses])


def steps_between_rows(jump: Indices, continues: Mask, group: Indices) -> Indices:
    """For each row, work out how many steps apart the rows around it are meant to be.

    That is 24 in a daily series among hourly ones, and 6 while a ten-minute logger was set to hours.
    ``jump`` holds the steps to the next row, and ``continues`` whether that row is of the same group.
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
