"""Typical years, as used for weather: each month is taken from another year, and together they make one."""

from dataclasses import replace

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.tables.time.ticks import DAY, Clock, NewTimes, in_other_years, month_of, month_start

_COMMON_YEAR, _LEAP_YEAR = 2001, 2000
# Twelve months, each of which may reach a few hours into its two neighbours.
_MOST_MONTHS = 36
_FEWEST_ROWS = 28
_NOTE = "The months come from different years and follow each other, so they were read as one typical year."


def as_typical_year(clock: Clock, group: Indices) -> Clock:
    """Move the rows into one year if they make a typical year. Any other clock is returned as it is."""
    rows = np.flatnonzero(np.isfinite(clock.ticks))
    sample = rows[:: len(rows) // 2000 + 1]
    first_series = clock.wall[sample[group[sample] == group[sample[:1]]]]
    if len(rows) < _FEWEST_ROWS or np.ptp(first_series) <= 366 * DAY:
        return clock
    if len(np.unique(month_of(first_series))) > _MOST_MONTHS:
        return clock
    own = clock.moments_at_rows()
    for year in _COMMON_YEAR, _LEAP_YEAR:
        years_ahead = month_of(np.nan_to_num(own.shown)) // 12 + 1970 - year
        wall = in_other_years(own, -years_ahead)
        if _months_join_up((wall - own.offset)[rows], years_ahead[rows], group[rows]):
            moved = clock.writing_through(_in_own_years)
            # The dates on which the clocks change are not those of the one year.
            zone = clock.zone if np.ptp(own.offset[rows]) == 0 else None
            return replace(moved, wall=wall, zone=zone, years_ahead=years_ahead, notes=(*clock.notes, _NOTE))
    return clock


def _in_own_years(new: NewTimes) -> NewTimes:
    return replace(new, wall=in_other_years(new, new.years_ahead))


def _months_join_up(ticks: Floats, year: Indices, group: Indices) -> bool:
    """Whether no two rows fall on the same time, and the year changes only between one month and the next."""
    order = np.lexsort((ticks, group))
    ticks, within = ticks[order], np.diff(group[order]) == 0
    steps, joints = np.diff(ticks), np.flatnonzero(within & (np.diff(year[order]) != 0))
    if not len(joints) or steps[within].min() == 0 or np.median(steps[within]) > DAY:
        return False
    at_month_end = month_start(month_of(ticks[joints + 1] + DAY)) >= ticks[joints] - DAY
    few = np.bincount(group[order][joints]).max() <= 13
    return bool(few and at_month_end.all() and np.median(steps[joints]) <= 2 * DAY)
