"""Times as numbers, and the types that hold a table's times.

A tick is a microsecond, counted from 1970 in float64, with NaN for no time. Wall time is what a local clock shows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.wording import counted

SECOND = 1e6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365.25 * DAY
MONTH = YEAR / 12
UNIX = "unix"

# The count by which NumPy knows NaT.
_NO_TIME = -(2.0**63)
_UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND, "millisecond": 1e3}


def ticks_of(times: Any) -> Floats:
    """Convert date-times without a zone, or durations, to ticks."""
    array = times.to_numpy() if isinstance(times, pd.Series) else np.asarray(times)
    array = array.astype("m8[us]" if array.dtype.kind == "m" else "M8[us]", copy=False)
    return np.where(np.isnat(array), np.nan, array.view(np.int64))


def datetimes(ticks: Floats) -> pd.DatetimeIndex:
    whole = np.where(np.isfinite(ticks), np.rint(ticks), _NO_TIME).astype(np.int64)
    return pd.DatetimeIndex(whole.view("M8[us]"), copy=False)


def even_step(ticks: Floats, group: Indices) -> float:
    """Return the distance of the rows if they are one series at exactly even, rising times, and otherwise 0."""
    steps = ticks[1:] - ticks[:-1]
    is_even = len(steps) and steps[0] > 0 and (steps == steps[0]).all() and (group == group[0]).all()
    return float(steps[0]) if is_even else 0.0


def month_of(ticks: Floats) -> Indices:
    """Return the number of each time's month, counted from January 1970."""
    return ticks.astype(np.int64).view("M8[us]").astype("M8[M]").astype(np.int64)


def month_start(months: Indices) -> Floats:
    return ticks_of(months.astype("M8[M]"))


def duration_text(ticks: float) -> str:
    """Describe a duration in the largest unit that divides it, or else in the largest that fits."""
    fitting = [unit for unit, size in _UNITS.items() if size <= ticks] or ["millisecond"]
    unit = next((unit for unit in fitting if ticks % _UNITS[unit] == 0 and ticks < 1000 * _UNITS[unit]), fitting[0])
    return counted(float(f"{ticks / _UNITS[unit]:.4g}"), unit)


@dataclass(frozen=True)
class NewTimes:
    """Times to write into new rows.

    Attributes:
        wall: Their wall times, in ticks.
        offset: How far each wall time is ahead of UTC.
        late: Marks the midnights that the table writes as hour 24 of the day before.
        years_ahead: In a typical year, how many years later than ``wall`` each time is written.
    """

    wall: Floats
    offset: Floats
    late: Mask
    years_ahead: Indices

    @classmethod
    def plain(cls, wall: Floats) -> Self:
        """Return times that are written just as they are, with no zone."""
        return cls(wall, np.zeros_like(wall), np.zeros(len(wall), dtype=bool), np.zeros(len(wall), dtype=np.int64))

    @property
    def shown(self) -> Floats:
        """The wall times, with late midnights moved to the day that they are written under."""
        return self.wall - DAY * self.late


def in_other_years(times: NewTimes, years: Indices) -> Floats:
    """Return the wall times on the same day of the same month, so many ``years`` later."""
    months = month_of(np.nan_to_num(times.shown))
    return times.wall + month_start(months + 12 * years) - month_start(months)


Writer = Callable[[NewTimes], Any]
"""Gives the cells of a time column for new times. Results are pickled with it, so it is never a closure or a lambda."""


def _write_converted(write: Writer, convert: Callable[[NewTimes], NewTimes], new: NewTimes) -> Any:
    return write(convert(new))


@dataclass(frozen=True)
class TimeField:
    """A column that holds the time or a part of it, and how it was read.

    Attributes:
        shows: "date", "hours" (a time of day or a duration), "number", "zone", or a part of a date such as "month".
        form: The format of its text, ``UNIX`` for a count since 1970, or empty.
        local_zone: For times that are written in UTC but keep a local schedule, the zone of that schedule.
    """

    position: int
    shows: str
    form: str = ""
    local_zone: str = field(default="", compare=False)


@dataclass(frozen=True)
class Clock:
    """The time of each row, and how to write other times in the same way.

    Attributes:
        wall: Each row's wall time in ticks, or its plain number.
        kind: What those values are. Only dates have a calendar.
        source: The columns and the format, as a phrase.
        writers: For the position of each column that holds the time or a part of it, a function that writes new cells.
        offset: How far each row's clock is ahead of UTC, where that is known.
        zone: The rules that give those offsets, where they are known.
        closes_day: Whether midnight is written as hour 24.
        time_fields: The columns that were read and their formats, so that other tables can be read alike.
        zone_labels: Each row's zone as the table writes it, if it does.
        years_ahead: In a typical year, how many years later than ``wall`` each row is written.
        zone_is_guess: Whether the zone was only inferred from the hours that the times skip or repeat.
    """

    wall: Floats
    kind: Literal["date", "duration", "number", "row"]
    source: str
    writers: Mapping[int, Writer] = field(default_factory=dict)
    offset: Floats | None = None
    zone: tzinfo | None = None
    closes_day: bool = False
    notes: tuple[str, ...] = ()
    time_fields: tuple[TimeField, ...] = ()
    zone_labels: pd.Categorical | None = None
    years_ahead: Indices | None = None
    zone_is_guess: bool = False

    @property
    def ticks(self) -> Floats:
        """The times in UTC where the offsets are known, which run on evenly when the clocks change."""
        return self.wall if self.offset is None else self.wall - self.offset

    @property
    def skipped(self) -> Mask:
        """The rows whose time never came, because the clocks went forward over it."""
        return np.isfinite(self.wall) & np.isnan(self.ticks)

    def moments(self, wall: Floats, offset: Floats, beside: Indices | slice | None = None) -> NewTimes:
        """Prepare times for this clock's writers. In a typical year, they take the years of the rows ``beside``."""
        moments = replace(NewTimes.plain(wall), offset=offset, late=(wall % DAY == 0) & self.closes_day)
        if self.years_ahead is None or beside is None:
            return moments
        return replace(moments, years_ahead=self.years_ahead[beside])

    def moments_at_rows(self, rows: Indices | slice = slice(None)) -> NewTimes:
        """Return the times of the table's own rows."""
        wall = self.wall[rows]
        return self.moments(wall, np.zeros_like(wall) if self.offset is None else self.offset[rows], rows)

    def writing_through(self, convert: Callable[[NewTimes], NewTimes]) -> Self:
        """Return the clock with writers that ``convert`` new times before they write them."""
        writers = {at: partial(_write_converted, write, convert) for at, write in self.writers.items()}
        return replace(self, writers=writers)

    def text(self, row: int) -> str:
        """Format a row's time for a message."""
        own = self.moments_at_rows(np.array([row]))
        wall = own.wall if self.years_ahead is None else in_other_years(own, own.years_ahead)
        if self.kind == "date":
            return str(datetimes(wall)[0]).removesuffix(" 00:00:00")
        return str(pd.Timedelta(microseconds=wall[0])) if self.kind == "duration" else f"{wall[0]:.15g}"
