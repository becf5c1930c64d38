"""Time that is spread over columns of years, months, days, hours and so on."""

import calendar
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats
from gapweave.tables.table import Table, floats, is_number, is_text
from gapweave.tables.time.ticks import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Clock,
    NewTimes,
    TimeField,
    Writer,
    datetimes,
    month_start,
)
from gapweave.tables.time.weeks import WEEK_WORDS, WeekCalendar, calendar_in_name, is_week_name
from gapweave.tables.time.zone_labels import words_besides_zone

# Each part's names and range, from the coarsest to the finest.
_PARTS = {
    "year": ("year epiyear isoyear yr yyyy yy jahr annee année ano año anno jaar", 0, 9999),
    "quarter": ("quarter qtr", 1, 4),
    "month": ("month mon mo mm mnth monat mois mes mese maand", 1, 12),
    "week": (WEEK_WORDS, 0, 53),
    "weekday": ("weekday dayofweek dow day", 1, 7),
    "doy": ("doy dayofyear jday julianday julian yday jd day", 0, 367),
    "day": ("day dy dd da dom dayofmonth tag jour dia día giorno dag", 1, 31),
    "hour": ("hour hr hh hourofday hourending he stunde heure hora ora uur time", 0, 24),
    "hhmm": ("hhmm hourminute hrmn hrmin hour time", 0, 2400),
    "minute": ("minute minutes min mn mi mm minuto", 0, 59),
    "second": ("second seconds sec ss", 0, 60),
}
_PART_NAMES = {name for names, _, _ in _PARTS.values() for name in names.split()}
# Which parts may come after each one.
_FINER_PARTS = {
    "": ("year", "month", "doy"),
    "year": ("month", "doy", "quarter", "week"),
    "week": ("weekday",),
    "weekday": ("hour", "hhmm"),
    "month": ("day",),
    "doy": ("hour", "hhmm"),
    "day": ("hour", "hhmm"),
    "hour": ("minute",),
    "hhmm": ("second",),
    "minute": ("second",),
}
# These names are also those of measurements, and count only next to the part before.
_AMBIGUOUS_NAMES = {"min", "mm", "mn", "mi", "ss", "sec", "dd", "he", "time", "tag", "kw"}
_QUALIFIERS = {"#", "local", "lst", "iso", "epi", "mmwr", "calendar", "number", "no", "nr"}
_DAYS_IN = {"year": 365, "quarter": 91, "month": 30, "week": 7}
_FRACTIONAL = ("doy", "hour", "second")
_LEAP_YEAR, _COMMON_YEAR = 2000, 2001
_MONTH_NAMES = (list(calendar.month_abbr), list(calendar.month_name))


def _bare_name(table: Table, position: int) -> str:
    return "".join(word for word in words_besides_zone(table.name(position)) if word not in _QUALIFIERS)


def is_part_name(table: Table, position: int) -> bool:
    return _bare_name(table, position) in _PART_NAMES - {"kw"}


def _numbers(column: pd.Series) -> Floats:
    """Return the cells as numbers, with the names of months as 1 to 12."""
    if is_number(column):
        return floats(column)
    codes, distinct = pd.factorize(column)
    months = {name.lower(): number for names in _MONTH_NAMES for number, name in enumerate(names) if name}
    cells = pd.Series([months.get(str(cell).lower(), str(cell)) for cell in distinct], dtype=object)
    return np.append(floats(pd.to_numeric(cells, errors="coerce")), np.nan)[codes]


def _fits(values: Floats, part: str) -> bool:
    """Whether nearly all the values are present, and all are possible for this part."""
    _, lowest, highest = _PARTS[part]
    present = values[np.isfinite(values)]
    if len(present) <= 0.9 * len(values) or present.min() < lowest or present.max() > highest:
        return False
    if part == "hhmm" and (present % 100 >= 60).any():
        return False
    return part in _FRACTIONAL or bool((present % 1 == 0).all())


def named_parts(table: Table, positions: Sequence[int], after: str = "", beside: int | None = None) -> dict[str, int]:
    """Find the columns whose names and values make a chain of ever finer parts. The finest chain wins."""
    chains = []
    for part in _FINER_PARTS.get(after, ()):
        for at in positions:
            placed = _bare_name(table, at) not in _AMBIGUOUS_NAMES or (
                at - 1 == beside and not table.columns[at].hasnans
            )
            if _is_named(table, at, part) and placed and holds_part(table, at, part):
                chains.append({part: at, **named_parts(table, [other for other in positions if other != at], part, at)})
                break
    if after != "year":
        return chains[0] if chains else {}
    return min(chains, key=lambda chain: (min(_DAYS_IN.get(part, 1) for part in chain), -len(chain)), default={})


def _is_named(table: Table, position: int, part: str) -> bool:
    return _bare_name(table, position) in _PARTS[part][0].split()


def ordered_parts(table: Table, positions: Sequence[int], after: str = "") -> dict[str, int]:
    """Assign a part to each column that the user listed: by their names, or else from the coarsest to the finest."""
    if len(parts := named_parts(table, positions, after)) == len(positions):
        return parts
    parts = {}
    for at in positions:
        possible = [part for part in _FINER_PARTS.get(after, ()) if holds_part(table, at, part)]
        # Numbers that start again each year after 52 or 53 are weeks, whatever their name.
        weekly = "week" in possible and (is_week_name(table.name(at)) or _restarts_like_weeks(table.columns[at]))
        after = "week" if weekly else next(iter(possible), "")
        if not after:
            raise DataError(
                f"{table.label(at)} does not hold the next part of a time. List a date and a time of day, or numbers "
                "in the order year, month, day (or week, or day of the year), hour, minute, second."
            )
        parts[after] = at
    return parts


def _restarts_like_weeks(column: pd.Series) -> bool:
    return bool((np.abs(np.diff(_numbers(column))) >= 48).any())


def parts_clock(table: Table, parts: Mapping[str, int], dates: Clock | None = None, known_weeks: str = "") -> Clock:
    """Assemble the clock that the parts make, alone or as the time of day on the given dates.

    ``known_weeks`` names the calendar that numbered the weeks of an earlier table.
    """
    value = {part: _numbers(table.columns[at]) for part, at in parts.items()}
    if "year" in value and np.nanmax(value["year"]) < 100:
        value["year"] = value["year"] + np.where(value["year"] < 69, 2000, 1900)
    weeks = None
    if "week" in parts:
        weeks = WeekCalendar.fitting(
            value["year"], value["week"], known_weeks or calendar_in_name(table.name(parts["week"]))
        )
        days = weeks.ticks(value["year"], value["week"]) + (value.get("weekday", 1) - 1) * DAY
    else:
        days = dates.wall if dates else _days(table, parts, value)
    hhmm = value.get("hhmm", np.zeros(1))
    hours = value.get("hour", hhmm // 100) * HOUR + value.get("minute", hhmm % 100) * MINUTE
    time_of_day = hours + value.get("second", 0) * SECOND
    # Decimal hours and days are rounded when they are written: 0.17 stands for ten past.
    resolution = MINUTE if "second" not in value else 1.0
    wall = np.round((days + time_of_day) / resolution) * resolution
    writers: dict[int, Writer] = {
        at: partial(_write, table.columns[at], part, set(parts), weeks) for part, at in parts.items()
    }
    closes_day = bool(np.nanmax(time_of_day) == DAY and np.nanmin(time_of_day) > 0)
    source = table.labels(list(parts.values())) + (f" ({weeks.name})" if weeks else "")
    time_fields = tuple(
        TimeField(at, part, weeks.name if weeks and part == "week" else "") for part, at in parts.items()
    )
    if dates:
        writers = {**dates.writers, **writers}
        source = f"{dates.source}, {source}"
        time_fields = dates.time_fields + time_fields
    clock = dates or Clock(wall, "date", "")
    return replace(clock, wall=wall, source=source, writers=writers, closes_day=closes_day, time_fields=time_fields)


def holds_part(table: Table, position: int, part: str) -> bool:
    return _fits(_numbers(table.columns[position]), part)


def _days(table: Table, parts: Mapping[str, int], value: Mapping[str, Floats]) -> Floats:
    """Return the ticks of each row's date."""
    month = value.get("month", 3 * value.get("quarter", np.ones(table.rows)) - 2)
    day = value.get("day", value.get("doy", np.ones(table.rows)))
    if "year" in value:
        year = value["year"]
    else:
        # Without a column of years, a new year begins wherever the date falls back by ten months or more.
        turns = np.cumsum(np.diff(month * 30.5 + day, prepend=np.nan) < -300)
        year = turns + float(_LEAP_YEAR if ((month == 2) & (day == 29)).any() else _COMMON_YEAR)
    months = 12 * (year - 1970) + month - 1
    whole = np.nan_to_num(months).astype(np.int64)
    days = np.where(np.isnan(months), np.nan, month_start(whole) + (day - 1) * DAY)
    if "day" in parts and (beyond := days >= month_start(whole + 1)).any():
        row = int(beyond.argmax())
        raise DataError(f"Row {row + 1:,} has day {day[row]:g} of month {month[row]:g}, which is no date. Correct it.")
    return days


def part_values(part: str, new: NewTimes, whole: bool = True) -> Floats:
    """Take one part of each time. Unless ``whole``, hours and days of the year keep their fractions."""
    shown = datetimes(new.shown)
    time_of_day = new.shown % DAY + DAY * new.late
    if part == "hhmm":
        return time_of_day // HOUR * 100 + time_of_day % HOUR // MINUTE
    if part == "hour":
        return time_of_day // HOUR if whole else (time_of_day / HOUR).round(4)
    if part == "second":
        return time_of_day % MINUTE / SECOND
    if part == "doy":
        return shown.day_of_year.to_numpy(float) + (0 if whole else (time_of_day / DAY).round(5))
    if part in ("week", "weekday"):
        return shown.isocalendar()["week" if part == "week" else "day"].to_numpy(float, na_value=np.nan)
    return getattr(shown, part).to_numpy(float)


def _write(column: pd.Series, part: str, together: set[str], weeks: WeekCalendar | None, new: NewTimes) -> pd.Series:
    """Write one part of new times like the ``column``. ``together`` holds all the parts that the table has."""
    known = _numbers(column)
    values = part_values(part, new, whole=bool(together & set(_FINER_PARTS.get(part, ()))) or np.nanmax(known % 1) == 0)
    values = weeks.parts(new.shown).get(part, values) if weeks else values
    values = values % 100 if part == "year" and np.nanmax(known) < 100 else values
    if is_number(column):
        return pd.Series(values)
    cells = [str(cell) for cell in column.dropna().unique()]
    for names in _MONTH_NAMES:
        if set(map(str.title, cells)) <= set(names):
            return pd.Series(np.take(names, values.astype(int)))
    return pd.Series(values).map("{:g}".format).str.zfill(min(map(len, cells)))


def restated_part(table: Table, position: int, clock: Clock) -> Clock:
    """Add a writer for this column if it only repeats a part of the time, as an hour beside a timestamp does."""
    column = table.columns[position]
    if is_part_name(table, position) and (is_number(column) or is_text(column)):
        now = clock.moments_at_rows()
        for part in _PARTS:
            if _is_named(table, position, part) and np.array_equal(_numbers(column) // 1, part_values(part, now) // 1):
                return replace(clock, writers={**clock.writers, position: partial(_write, column, part, set(), None)})
    return clock
