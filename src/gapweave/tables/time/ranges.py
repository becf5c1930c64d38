"""Periods written in one cell, such as ``01.01.2021 00:00 - 01.01.2021 01:00`` or ``2021-01-01/P1D``.

A row's time is the start of its period.
"""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices
from gapweave.tables.table import spread_sample
from gapweave.tables.time.text import stripped, text_clock
from gapweave.tables.time.ticks import DAY, MONTH, Clock, NewTimes, month_of, month_start
from gapweave.tables.wording import words

HOUR_WORDS = {"time", "hour", "hours", "clock", "uhrzeit", "heure", "hora", "ora", "tijd"}
"""Words in the name of a column of times of day."""

_SEPARATOR = re.compile(r"\s*[\u2013\u2014~]\s*|\s+(?:--?|/|to|bis|à|a|al|tot)\s+|--|/|-")
_ISO_DURATION = r"P[\dT][\d.,YMWDTHS]*"
_ZONE_REMARK = r" \([A-Z]{3,4}\)"
_RANGE_MARK = "..."
"""It ends the saved format of a column of periods."""


def range_clock(
    column: pd.Series, position: int, label: str, group: Indices, time_format: str | None, dated: bool, known: str
) -> Clock | None:
    """Read a column of periods, or return None if it holds something else. The arguments are ``text_clock``'s."""
    was_range = known.endswith(_RANGE_MARK)
    sample = _without_remarks(spread_sample(column, 30)).dropna()
    if (known and not was_range) or not len(sample) or not sample.str.contains(r"\d.*\d.*\d").all():
        return None
    known = known.removesuffix(_RANGE_MARK)

    def read(text: pd.Series, separator: str, nth: int, group: Indices) -> tuple[Clock, Clock | str] | None:
        """Split at the separator's ``nth`` occurrence. The end is a clock, or the text of an ISO duration."""
        cut = re.escape(separator)
        halves = text.str.extract(f"^((?:.*?{cut}){{{nth}}}.*?){cut}(.*)$")
        starts, ends = _with_minutes(halves[0], dated), _with_minutes(halves[1], dated)
        if halves[0].count() < text.count():
            return None
        start = text_clock(starts, position, label, group, time_format, dated, known)
        if start is None:
            return None
        if ends.dropna().str.fullmatch(_ISO_DURATION).all():
            return start, str(ends.mode()[0])
        end = text_clock(ends, position, label, group, None, True, start.time_fields[0].form) if dated else None
        end = end or text_clock(ends, position, label, group, None, False)
        return (start, end) if end else None

    example = sample.iloc[0]
    # Without a telling name, "10-14" is more likely an age group than four hours.
    whole_hours = not dated and not re.search("[:.h]", example)
    for match in _SEPARATOR.finditer(example):
        separator, nth = match[0], example[: match.start()].count(match[0])
        if not _may_split(example[: match.start()], example[match.end() :], dated):
            continue
        if whole_hours and not HOUR_WORDS & set(words(column.name)):
            continue
        if separator == "-" and not was_range and _ends_in_utc_offset(sample):
            continue
        if found := read(_without_remarks(column), separator, nth, group):
            return _joined(*found, separator, whole_hours)
    return None


def _without_remarks(column: pd.Series) -> pd.Series:
    """Drop a zone in brackets, which some files add to the few rows around a change of clocks."""
    return stripped(column).str.replace(_ZONE_REMARK, "", regex=True)


def _with_minutes(text: pd.Series, dated: bool) -> pd.Series:
    return text if dated else text.str.replace(r"^(\d\d?)$", r"\1:00", regex=True)


def _may_split(start: str, end: str, dated: bool) -> bool:
    """Whether two halves of a cell can be the ends of a period. This spares most columns any parsing."""
    start_shape, end_shape = (re.sub(r"[^\W_]+", "0", half) for half in (start, end))
    alike = start_shape == end_shape and (not dated or len(start) >= 6)
    ends_in_time = ":" in start and re.fullmatch(r"\d\d?:\d\d(:\d\d)?", end)
    return bool(alike or ends_in_time or re.fullmatch(_ISO_DURATION, end))


def _ends_in_utc_offset(sample: pd.Series) -> bool:
    """Tell ``10:00-05:00``, a time and its zone, from ``10:00-11:00``, whose end keeps just ahead of its start."""
    fields = sample.str.extract(r"(\d\d?):(\d\d)(?::\d\d(?:\.\d+)?)? ?-(\d\d):(\d\d)$").dropna().to_numpy(int)
    if not len(fields) or fields[:, 2].max() > 14:
        return False
    start, end = 60 * fields[:, 0] + fields[:, 1], 60 * fields[:, 2] + fields[:, 3]
    lengths = np.unique((end - start) % (24 * 60), return_counts=True)[1]
    return len(np.unique(start)) < 3 or len(np.unique(end)) < 3 or lengths.max() < 0.8 * len(fields)


def _joined(start: Clock, end: Clock | str, separator: str, whole_hours: bool) -> Clock:
    """Return the clock of the starts, with a writer of whole periods."""
    (position,), write = start.writers, partial(_periods, start, end, separator, whole_hours)
    time_fields = (replace(start.time_fields[0], form=start.time_fields[0].form + _RANGE_MARK),)
    return replace(
        start, source=f"the starts of the periods in {start.source}", writers={position: write}, time_fields=time_fields
    )


def _periods(start: Clock, end: Clock | str, separator: str, whole_hours: bool, new: NewTimes) -> pd.Series:
    ((position, write_start),) = start.writers.items()
    if isinstance(end, str):
        return write_start(new) + separator + end
    halves = write_start(new), end.writers[position](end.moments(_end_times(start, end, new.wall), new.offset))
    first, last = (half.str.removesuffix(":00") if whole_hours else half for half in halves)
    return first + separator + last


def _end_times(start: Clock, end: Clock, new_starts: Floats) -> Floats:
    """Give each new period the length of the table's periods around it."""
    lengths = end.wall - start.wall
    if end.time_fields[0].shows == "hours":
        lengths = DAY - -lengths % DAY
    timed = np.isfinite(lengths)
    starts, rows = np.unique(start.wall[timed], return_index=True)
    lengths, before = lengths[timed][rows], (np.searchsorted(starts, new_starts) - 1).clip(0)
    if lengths.min() >= 27 * DAY and np.ptp(starts - month_start(month_of(starts))) == 0:
        months = np.round(lengths / MONTH).astype(np.int64)
        into_month = starts + lengths - month_start(month_of(starts) + months)
        return month_start(month_of(new_starts) + months[before]) + into_month[before]
    # The median passes over the one period that a change of clocks lengthens or shortens.
    usual = pd.Series(lengths).rolling(5, center=True, min_periods=1).quantile(0.5, interpolation="lower")
    return new_starts + usual.to_numpy()[before]
