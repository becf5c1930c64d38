"""Numbered weeks of the year. Which years have a week 53 depends on the calendar that numbers them."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats
from gapweave.tables.table import floats, is_number, spread_sample
from gapweave.tables.time.text import stripped
from gapweave.tables.time.ticks import DAY, WEEK, Clock, NewTimes, TimeField, month_start
from gapweave.tables.wording import words

WEEK_WORDS = "week wk weekofyear woy epiweek isoweek woche kw kalenderwoche semaine semana settimana"
ISO, FROM_SUNDAY, AS_NUMBERED = "ISO weeks", "weeks from Sunday", "weeks as numbered"
CALENDARS = (ISO, FROM_SUNDAY, AS_NUMBERED)

# In both standard calendars, week 1 is the one that holds 4 January. Days are counted from a Thursday.
_FIRST_WEEKDAY = {ISO: 4, FROM_SUNDAY: 3}
_YEAR_AND_WEEK = r"^(?P<year>[12]\d{3})(?P<between>[-/_ ]?[Ww]?)(?P<week>[0-5]?\d)$"


@dataclass(frozen=True)
class WeekCalendar:
    """When the weeks of each year begin.

    Attributes:
        name: One of ``CALENDARS``. Under ``AS_NUMBERED``, a year has a week 0 or 53 only if the table shows one.
        first_year: The year that the arrays begin with.
        starts: For each year, the ticks at which its first week begins.
        first_weeks: For each year, the number of its first week.
    """

    name: str
    first_year: int
    starts: Floats
    first_weeks: Floats

    @classmethod
    def fitting(cls, year: Floats, week: Floats, known: str = "") -> Self:
        """Choose the ``known`` calendar if it has all these weeks, or else the one that leaves the fewest out."""
        year, week = np.unique(np.stack([year, week])[:, np.isfinite(year + week)].astype(np.int64), axis=1)
        years, place = np.arange(year[0], 10_001), year - year[0]
        fourth = month_start(12 * (years - 1970)) // DAY + 3
        starts = {name: (fourth - (fourth - day) % 7) * DAY for name, day in _FIRST_WEEKDAY.items()}
        first, last = np.ones(len(years)), np.full(len(years), 52.0)
        np.minimum.at(first, place, week)
        np.maximum.at(last, place, week)
        left_out = {}
        for name, start in starts.items():
            surplus = (np.diff(start) / WEEK - last[:-1])[: place[-1] + 1]
            if surplus.min() >= 0 and first.min() == 1:
                left_out[name] = surplus[:-1].sum()
        name = known if known in left_out else min(left_out, key=left_out.__getitem__, default=AS_NUMBERED)
        # One absent week 53 is a gap. A table that never has one, in several long years, counts 52 weeks a year.
        if name != known and left_out.get(name, 0) > 1 and last.max() == 52:
            name = AS_NUMBERED
        counts = last - first + 1
        starts[AS_NUMBERED] = starts[ISO][0] + WEEK * (np.cumsum(counts) - counts + first[0] - 1)
        return cls(name, int(year[0]), starts[name], first)

    def ticks(self, year: Floats, week: Floats) -> Floats:
        """Return the start of each week."""
        place = np.nan_to_num(year - self.first_year).astype(np.int64)
        return np.where(np.isnan(year), np.nan, self.starts[place] + (week - self.first_weeks[place]) * WEEK)

    def parts(self, ticks: Floats) -> dict[str, Floats]:
        """Return the year, the week and the day of the week, from 1, in which each time falls."""
        place = np.searchsorted(self.starts, ticks, side="right") - 1
        week, day = np.divmod((ticks - self.starts[place]) // DAY, 7)
        return {"year": place + float(self.first_year), "week": week + self.first_weeks[place], "weekday": day + 1}


def calendar_in_name(name: object) -> str:
    """Return the calendar that the name of a column of weeks states, or an empty string."""
    named = set(words(name))
    return ISO if named & {"iso", "isoweek"} else FROM_SUNDAY if "mmwr" in named else ""


def is_week_name(name: object) -> bool:
    """Whether a column's name speaks of weeks. "kW" does not, except as a part beside a column of years."""
    return bool({*WEEK_WORDS.split(), "yearweek", "yyyyww"} - {"kw"} & set(words(name)))


def may_hold_weeks(column: pd.Series) -> bool:
    """Whether the column's name speaks of weeks, or its first cell is marked as one, as ``2020-W53`` is."""
    if is_week_name(column.name):
        return True
    return not is_number(column) and any(re.match(r"\d{4}-?W\d", str(cell)) for cell in column.iloc[:1])


def week_clock(column: pd.Series, position: int, label: str, known: str = "") -> Clock | None:
    """Read a column that holds both the year and the week, as ``202053``, ``2020-53`` and ``2020-W53`` do."""
    numeric = is_number(column)

    def fields_of(cells: pd.Series) -> pd.DataFrame | None:
        text = pd.Series(floats(cells)).map("{:.9g}".format, na_action="ignore") if numeric else cells
        fields = (text := stripped(text)).str.extract(_YEAR_AND_WEEK)
        return fields if 0 < fields["year"].count() == text.count() else None

    if fields_of(spread_sample(column, 20)) is None or (fields := fields_of(column)) is None:
        return None
    year, week = (fields[name].to_numpy(float, na_value=np.nan) for name in ("year", "week"))
    between, digits = fields["between"].dropna().iloc[0], int(fields["week"].str.len().min())
    if np.nanmax(week) > 53 or np.nanmin(year) < 1800 or np.nanmax(year) > 2200 or (digits < 2 and not between):
        return None
    calendar = WeekCalendar.fitting(
        year, week, known or calendar_in_name(column.name) or (ISO if "W" in between else "")
    )
    write = partial(_year_and_week, calendar, between, digits, numeric)
    time_fields = (TimeField(position, "date", calendar.name),)
    return Clock(
        calendar.ticks(year, week), "date", f"{label} ({calendar.name})", {position: write}, time_fields=time_fields
    )


def _year_and_week(calendar: WeekCalendar, between: str, digits: int, numeric: bool, new: NewTimes) -> pd.Series:
    parts = calendar.parts(new.wall)
    pairs = zip(parts["year"], parts["week"], strict=True)
    text = pd.Series([f"{year:.0f}{between}{week:0{digits}.0f}" for year, week in pairs])
    return text.astype("int64") if numeric else text
