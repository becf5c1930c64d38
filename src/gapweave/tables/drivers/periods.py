"""The stretch of real time that each row of a table stands for."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.tables.time.ticks import DAY, month_of, month_start
from gapweave.tables.time.zones import offsets_on_wall

if TYPE_CHECKING:
    from gapweave.tables.parsing import ParsedTable

_LATE_IN_MONTH = 24 * DAY
# A day is an hour longer or shorter when the clocks change.
_STRETCH = 1.05


@dataclass(frozen=True)
class Periods:
    """The rows of a timeline in ticks: in UTC, or else on the wall clock.

    Attributes:
        stamps: The time of each row.
        starts, stops: Its day, week, month or year if the rows are ``whole_days``, and else the step from its time on.
        step: The usual distance of the rows.
        whole_days: Whether the rows are dates, a day or more apart.
    """

    stamps: Floats
    starts: Floats
    stops: Floats
    step: float
    regular: bool
    whole_days: bool

    @classmethod
    def of(cls, parsed: "ParsedTable", in_utc: bool) -> Self:
        timeline, grid = parsed.timeline, parsed.timeline.grid
        moments, absent = parsed.clock.moments_at_rows(timeline.source), timeline.source < 0
        wall, offset = moments.wall, moments.offset
        wall[absent], offset[absent] = timeline.absent_times.wall, timeline.absent_times.offset
        offset = np.nan_to_num(offset) * in_utc
        whole_days = has_whole_days(parsed)
        starts = wall // DAY * DAY if whole_days else wall
        stops = starts + timeline.step
        if grid and grid.monthly and not grid.month_slots:
            # A quarter or a year is stamped with its first month, or with the end of its last one.
            month, months = month_of(wall), int(grid.step)
            month -= (months - 1) * (wall - month_start(month) >= _LATE_IN_MONTH)
            starts, stops = month_start(month), month_start(month + months)
        ends = np.array([starts, stops]) - offset
        if whole_days and in_utc and (zone := parsed.clock.zone):
            # The clocks may change within a period.
            exact = np.array([each - offsets_on_wall(each, zone) for each in (starts, stops)])
            ends = np.where(np.isnan(exact), ends, exact)
        return cls(wall - offset, ends[0], ends[1], timeline.step, grid is not None, whole_days)

    def __getitem__(self, rows: slice | Indices) -> Self:
        return replace(self, stamps=self.stamps[rows], starts=self.starts[rows], stops=self.stops[rows])

    def spans(self, most_steps: float = 1) -> Floats:
        """(2, row): the periods, each lasting until the next one starts if that is at most so many steps later."""
        following = np.append(self.starts[1:], np.nan)
        adjoins = (following >= self.starts) & (following - self.starts <= _STRETCH * most_steps * self.step)
        return np.array([self.starts, np.where(adjoins, following, self.stops)])


def has_whole_days(parsed: "ParsedTable") -> bool:
    """Whether the rows stand for days or longer periods. Irregular ones do if they have no time of day."""
    clock, timeline = parsed.clock, parsed.timeline
    if clock.kind != "date":
        return False
    return timeline.step >= DAY if timeline.grid else not np.nansum(clock.wall % DAY)
