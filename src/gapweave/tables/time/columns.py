"""Reading times from one column, whatever its type."""

import re
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices
from gapweave.tables.table import Table, floats, is_number, is_text, spread_sample
from gapweave.tables.time import typed_writing, weeks
from gapweave.tables.time.elapsed import elapsed_clock
from gapweave.tables.time.ranges import range_clock
from gapweave.tables.time.text import text_clock
from gapweave.tables.time.ticks import DAY, SECOND, UNIX, Clock, TimeField, ticks_of
from gapweave.tables.time.zone_labels import words_besides_zone
from gapweave.tables.wording import words

_TIME_WORDS = {"time", "timestamp", "datetime", "date", "epoch", "unix", "unixtime", "datum", "zeit", "fecha"}
_TIME_NAMES = {"t", "ts", "dt", "ds", "yyyymmdd", "yyyymm", "period", "step", "timestep", "elapsed", "seconds", "secs"}
_TIME_QUALIFIERS = {"s", "ms", "us", "ns", "sec", "seconds", "min", "h", "hours", "days", "utc", "local", "stamp"}
_TIME_QUALIFIERS |= {"start", "end", "elapsed", "mess", "idx", "index", "step", "key", "decimal"}
_PERIOD_WORDS = {"period", "interval", "year", "quarter", "month", "week", "day", "hour", "season"}
# A time of day, three numbers that make a date, or a year beside another number or a word.
_TIME_SHAPES = r"\d:[0-5]\d|\d([-/.])\d\d?\1\d|^(19|20)\d\d[^\d.,]|[^\d.,](19|20)\d\d(?!\d)"
# Counts since 1970 are taken for dates from 1990 to 2100.
_UNIX_SECONDS = (6.3e8, 4.1e9)


def is_time_name(name: object) -> bool:
    """Whether a column of numbers with this name is a time, as "time_s" is and "response_time" is not."""
    parts = words_besides_zone(name)
    # A capital T is a temperature.
    if name == "T":
        return False
    if "".join(words(name)) in _TIME_NAMES:
        return True
    return bool(_TIME_WORDS & set(parts) and set(parts) <= _TIME_WORDS | _TIME_QUALIFIERS)


def looks_like_time(column: pd.Series) -> bool:
    """Whether a reader would take the column for times, by its type, its name or the shape of its text."""
    if column.dtype.kind in "mM" or is_time_name(column.name):
        return True
    if is_number(column) or column.dtype.kind == "b" or not len(sample := spread_sample(column, 20).astype(str)):
        return False
    named = bool({*_TIME_WORDS, *_PERIOD_WORDS} & set(words(column.name)))
    return sum(bool(re.search(r"\d" if named else _TIME_SHAPES, cell)) for cell in sample) > len(sample) / 2


def date_clock(
    table: Table, position: int, group: Indices, time_format: str | None = None, known: str = ""
) -> Clock | None:
    """Read a column of dates or date-times, or return None. Numbers count only under a fitting name or format.

    ``known`` is the format that the column had in the fitted table.
    """
    column, label = _without_categories(table.columns[position]), table.label(position)
    if isinstance(column.dtype, pd.PeriodDtype):
        periods = {position: partial(typed_writing.as_periods, column.array.freq)}
        return Clock(ticks_of(column.dt.start_time), "date", label, periods, time_fields=(TimeField(position, "date"),))
    if column.dtype.kind == "M" or _holds(column, date):
        return replace(_typed_clock(column, position, label), time_fields=(TimeField(position, "date"),))
    by_weeks = known in weeks.CALENDARS or (not known and not time_format and weeks.may_hold_weeks(column))
    if by_weeks and (clock := weeks.week_clock(column, position, label, known)):
        return clock
    if is_text(column):
        return _text_or_range_clock(column, position, label, group, time_format, True, known)
    if is_number(column) and (time_format or known or is_time_name(column.name)):
        return numbered_date_clock(table, position, group, time_format, known)
    return None


def _text_or_range_clock(
    column: pd.Series, position: int, label: str, group: Indices, time_format: str | None, dated: bool, known: str
) -> Clock | None:
    arguments = column, position, label, group, time_format, dated, known
    return range_clock(*arguments) or text_clock(*arguments)


def _without_categories(column: pd.Series) -> pd.Series:
    return pd.Series(np.asarray(column)) if isinstance(column.dtype, pd.CategoricalDtype) else column


def _holds(column: pd.Series, kind: type) -> bool:
    sample = [] if is_number(column) else spread_sample(column, 20)
    return len(sample) > 0 and all(isinstance(cell, kind) for cell in sample)


def _typed_clock(column: pd.Series, position: int, label: str) -> Clock:
    """Read a column whose cells are date or date-time objects, with or without a zone."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return Clock(ticks_of(column), "date", label, {position: typed_writing.as_timestamps})
    first = next(iter(spread_sample(column, 1)), None)
    column = _from_arrow(column)
    zone = getattr(column.dtype, "tz", None) or getattr(first, "tzinfo", None)
    stamps = pd.DatetimeIndex(pd.to_datetime(column, utc=zone is not None, errors="coerce"))
    if zone is None:
        writer = {position: typed_writing.as_timestamps if isinstance(first, datetime) else typed_writing.as_dates}
        return Clock(ticks_of(stamps), "date", label, writer)
    write = partial(typed_writing.as_zoned, zone)
    wall = ticks_of(stamps.tz_convert(zone).tz_localize(None))
    return Clock(wall, "date", f"{label} in {zone}", {position: write}, wall - ticks_of(stamps.tz_convert(None)), zone)


def _from_arrow(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.ArrowDtype):
        return column.array.__arrow_array__().to_pandas(date_as_object=False)
    return column


def numbered_date_clock(
    table: Table, position: int, group: Indices, time_format: str | None, known: str = ""
) -> Clock | None:
    """Read dates that are written as numbers: as digits like 202401311200, or as a count since 1970."""
    values, label = floats(table.columns[position]), table.label(position)
    present = values[np.isfinite(values)]
    if not len(present) or np.isinf(values).any():
        return None
    if known != UNIX and (present % 1 == 0).all() and present.min() >= 1e5 and present.max() < 1e14:
        digits = pd.Series(values).astype("Int64").astype("string[pyarrow]")
        if time_format or known or _all_could_be_dates(present):
            clock = text_clock(digits, position, label, group, time_format, known=known)
            if clock:
                return replace(clock, writers={position: partial(typed_writing.as_digits, clock.writers[position])})
    for unit, size in {"seconds": SECOND, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}.items():
        if _UNIX_SECONDS[0] <= present.min() * size / SECOND and present.max() * size / SECOND <= _UNIX_SECONDS[1]:
            writer = {position: partial(typed_writing.since_1970, size)}
            source, time_fields = f"{label} ({unit} since 1970)", (TimeField(position, "date", UNIX),)
            return Clock(
                (values * size).round(), "date", source, writer, np.zeros_like(values), time_fields=time_fields
            )
    return None


def _all_could_be_dates(numbers: Floats) -> bool:
    """Whether every number begins with a possible year and month. Counts of seconds seldom all do."""
    digits = len(str(int(numbers.max())))
    year, month = np.divmod(numbers // 10 ** (digits - 6), 100)
    day, hour = np.divmod(numbers * 10.0 ** (10 - digits) // 1 % 10_000, 100)
    possible = (year >= 1750) & (year < 2200) & (month >= 1) & (month <= 12) & (day <= 31) & (hour <= 24)
    return digits % 2 == 0 and bool(possible.all())


def time_of_day_clock(
    table: Table, position: int, group: Indices, time_format: str | None = None, known: str = ""
) -> Clock | None:
    """Read a column of durations or of times of day, which count from midnight. Return None for anything else."""
    column, label = _without_categories(table.columns[position]), table.label(position)
    if typed := _typed_hours(column, position, label):
        return replace(typed, time_fields=(TimeField(position, "hours"),))
    if not is_text(column):
        return None
    if time_format in (None, "%H:%M", "%H:%M:%S") and (elapsed := elapsed_clock(column, position, label, known)):
        return elapsed
    clock = _text_or_range_clock(column, position, label, group, time_format, False, known)
    return clock and replace(clock, wall=clock.wall - ticks_of(np.datetime64("1900")), kind="duration")


def _typed_hours(column: pd.Series, position: int, label: str) -> Clock | None:
    if column.dtype.kind == "m" or _holds(column, timedelta):
        writer = {position: typed_writing.as_durations}
        return Clock(ticks_of(pd.to_timedelta(_from_arrow(column))), "duration", label, writer)
    if _holds(column, time):
        ticks = ticks_of(pd.to_timedelta(column.astype(object).map(str, na_action="ignore"), errors="coerce"))
        return Clock(ticks, "duration", label, {position: typed_writing.as_times_of_day})
    if column.dtype.kind == "M":
        # Spreadsheets give a bare time of day a date from before their calendar starts.
        ticks = _typed_clock(column, position, label).wall
        base = float(np.nanmin(ticks, initial=0)) // DAY * DAY
        if np.nanmax(ticks, initial=-np.inf) <= base + DAY < ticks_of(np.datetime64("1905")):
            return Clock(ticks - base, "duration", label, {position: partial(typed_writing.on_one_day, base)})
    return None


def number_clock(table: Table, position: int) -> Clock:
    """Read a column of plain numbers, which have no unit and no calendar."""
    values = floats(table.columns[position])
    writer = {position: typed_writing.as_numbers}
    finite = np.where(np.isinf(values), np.nan, values)
    return Clock(finite, "number", table.label(position), writer, time_fields=(TimeField(position, "number"),))
