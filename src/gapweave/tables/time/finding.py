"""Finding the columns that hold the time."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.options import Options, says_none
from gapweave.tables.table import Table, is_number
from gapweave.tables.time import columns, parts, weeks
from gapweave.tables.time.local_schedule import on_local_schedule, schedule_zone
from gapweave.tables.time.ranges import HOUR_WORDS
from gapweave.tables.time.restatements import with_restatements
from gapweave.tables.time.ticks import DAY, Clock
from gapweave.tables.time.times_of_day import on_dates, past_midnight
from gapweave.tables.time.typical_year import as_typical_year
from gapweave.tables.time.zone_finding import in_its_zone
from gapweave.tables.time.zone_labels import zone_named
from gapweave.tables.wording import spelled, words

_NEARLY_ALL = 0.9


def find_clock(table: Table, free: Sequence[int], group: Indices, options: Options) -> Clock:
    """Read the time of each row from the columns that the options name, or else look for it in the ``free`` ones."""
    zone = None if options.timezone is None else zone_named(options.timezone)
    if says_none(options.time):
        clock = None
    elif options.time is not None:
        clock = _named_clock(table, table.find(options.time, "time"), group, options.time_format)
    else:
        clock = _evident_clock(table, free, group, options.time_format)
    if clock is None:
        if options.time_format:
            raise OptionError(
                f"No column holds times in the format {options.time_format!r} of {spelled('time_format')}."
            )
        return row_clock(table, [] if says_none(options.time) else free, group)
    if np.isnan(clock.wall).all():
        raise DataError(f"{clock.source} holds no times. Name another column with {spelled('time')}.")
    if clock.kind != "date":
        return clock
    others = [at for at in free if at not in clock.writers]
    clock = with_restatements(table, others, group, in_its_zone(table, others, group, clock, zone), options.insert_rows)
    if local := schedule_zone(clock, zone):
        others = [at for at in others if at not in clock.writers]
        return with_restatements(table, others, group, on_local_schedule(clock, local), options.insert_rows)
    return as_typical_year(clock, group) if table.excerpt is None or table.excerpt.whole_groups else clock


def may_hold_time(table: Table, position: int) -> bool:
    """Whether a level of an index is the time or a part of it, rather than the label of a group."""
    column = table.columns[position]
    if column.dtype.kind == "m" or parts.is_part_name(table, position) or columns.is_time_name(column.name):
        return True
    return columns.date_clock(table, position, np.zeros(table.rows, dtype=int)) is not None


def row_clock(table: Table, passed_over: Sequence[int], group: Indices) -> Clock:
    """Count the rows of each group, with a note on any column among those ``passed_over`` that looks like a time."""
    if table.excerpt:
        rows = table.excerpt.row_numbers
    elif group.any():
        rows = pd.Series(group).groupby(group).cumcount().to_numpy(float)
    else:
        rows = np.arange(table.rows, dtype=float)
    unread = [at for at in passed_over if _seems_unread(table, at)]
    note = (
        f"The rows were taken as evenly spaced, in their own order: {table.labels(unread)} gave no orderly times. "
        f"See {spelled('time')} and {spelled('time_format')}."
    )
    return Clock(rows, "row", "row order", notes=(note,) if unread else ())


def _seems_unread(table: Table, position: int) -> bool:
    """Whether a column that was not taken for the time looks like it. An index of numbers only counts rows."""
    column = table.columns[position]
    if position >= table.width and is_number(column):
        return False
    return columns.looks_like_time(column) or (position == 0 and parts.is_part_name(table, position))


def _named_clock(table: Table, positions: list[int], group: Indices, time_format: str | None) -> Clock | None:
    """Read the time from the columns that the user named."""
    if not positions:
        return None
    first, *rest = positions
    if rest:
        formats = re.split(r"[ T]*(?=%[HI])", time_format, maxsplit=1) if time_format else []
        date_format, hour_format = [*formats, None, None][:2]
        for at in positions:
            if dates := columns.date_clock(table, at, group, date_format):
                rest = [other for other in positions if other != at]
                hours = columns.time_of_day_clock(table, rest[0], group, hour_format)
                if hours is None:
                    return parts.parts_clock(table, parts.ordered_parts(table, rest, "day"), dates)
                return on_dates(dates, hours)
        return parts.parts_clock(table, parts.ordered_parts(table, positions))
    if is_number(table.columns[first]):
        dates = columns.date_clock(table, first, group) if weeks.is_week_name(table.name(first)) else None
        return (
            dates or columns.numbered_date_clock(table, first, group, time_format) or columns.number_clock(table, first)
        )
    if not time_format or re.search("%[YyGdj]", time_format):
        clock = columns.date_clock(table, first, group, time_format)
        if clock:
            return clock
    if hours := columns.time_of_day_clock(table, first, group, time_format):
        return past_midnight(hours, group)
    example = next(iter(table.columns[first].dropna()), "")
    raise DataError(
        f"{table.label(first)} holds {str(example)!r}, which does not read as a time"
        f"{f' in the format {time_format!r}' if time_format else ''}. Give its format with {spelled('time_format')}, "
        f"or name another column with {spelled('time')}."
    )


def _evident_clock(table: Table, free: Sequence[int], group: Indices, time_format: str | None) -> Clock | None:
    """Choose the first clock that tells the rows apart and runs in one direction.

    Failing that, choose the one that tells the most rows apart, so that its repeats are reported.
    """
    positions = sorted(free, key=lambda at: at < table.width)
    best, best_share = None, 0.0
    try:
        for clock in _dated_clocks(table, positions, group, time_format):
            share = distinct_share(clock.wall, group)
            if share > _NEARLY_ALL and (
                max(clock.writers) >= table.width or _monotonic_share(clock.wall, group) > _NEARLY_ALL
            ):
                return clock
            usable = np.isfinite(clock.wall).mean() > 0.5 and np.nanmax(clock.wall) > np.nanmin(clock.wall)
            if usable and best_share <= _NEARLY_ALL and share > best_share:
                best, best_share = clock, share
                # Times that repeat this often mean several series. A later, unique column must not hide that.
                if 0.01 < share < 0.6 and np.nanmax(clock.wall % DAY) > np.nanmin(clock.wall % DAY):
                    break
    except DataError:
        # A fault in a later column does not matter once a usable one is found.
        if best_share <= _NEARLY_ALL:
            raise
    return best or next(_undated_clocks(table, positions, group), None)


def _dated_clocks(table: Table, positions: list[int], group: Indices, time_format: str | None) -> Iterator[Clock]:
    """Yield each way to read dates from these columns, the likeliest first."""
    date_format, hour_format = [*re.split(r"[ T]*(?=%[HI])", time_format or "", maxsplit=1), None][:2]
    for at in positions:
        numeric = is_number(table.columns[at])
        if numeric and not (columns.is_time_name(table.name(at)) or weeks.is_week_name(table.name(at))):
            continue
        dates = columns.date_clock(table, at, group, time_format)
        dates = dates or (columns.date_clock(table, at, group, date_format) if hour_format and date_format else None)
        if dates is None:
            continue
        # Whole days may have their time of day in another column.
        if not any((some % DAY > 0).any() for some in (dates.wall[:10], dates.wall)):
            others = sorted((other for other in positions if other != at), key=lambda other: abs(other - at - 0.1))
            repeats = distinct_share(dates.wall, group) < 1
            named = [other for other in others if columns.is_time_name(table.name(other))]
            # A column such as the time of sunrise is not the row's time, so an unnamed one must stand by the date.
            likely = [other for other in others if abs(other - at) == 1 or HOUR_WORDS & {*words(table.name(other))}]
            for other in dict.fromkeys(named + likely * repeats):
                hours = columns.time_of_day_clock(table, other, group, hour_format)
                # Timetables count past 24:00 into the night. Longer times, or one a date, are durations.
                if hours and np.nanmin(hours.wall) >= 0 and np.nanmax(hours.wall) <= (2 * DAY if repeats else DAY):
                    yield on_dates(dates, hours)
            if repeats and (found := parts.named_parts(table, others, "day", at)):
                yield parts.parts_clock(table, found, dates)
        yield dates
    found = parts.named_parts(table, positions)
    if len(found) > 1:
        yield parts.parts_clock(table, found)


def _undated_clocks(table: Table, positions: list[int], group: Indices) -> Iterator[Clock]:
    """Yield the columns of durations or plain numbers that run in one direction, and so may be the time."""
    for at in positions:
        column, in_index = table.columns[at], at >= table.width
        counts_time = "".join(words(column.name)) in ("year", "day", "hour", "minute", "week", "month", "doy")
        named = columns.is_time_name(column.name) or counts_time
        if is_number(column):
            nested = in_index and len(table.levels) > 1
            clock = (
                columns.number_clock(table, at) if named or nested or (in_index and column.dtype.kind == "f") else None
            )
        else:
            hours = columns.time_of_day_clock(table, at, group) if named or in_index else None
            clock = hours and past_midnight(hours, group)
        if clock and np.isfinite(clock.wall).all():
            labels_rows = in_index and (named or clock.kind == "duration") and distinct_share(clock.wall, group) == 1
            if labels_rows or _monotonic_share(clock.wall, group) == 1:
                yield clock


def _monotonic_share(wall: Floats, group: Indices) -> float:
    """Return the share of the steps within groups that go in the commoner direction."""
    steps = pd.Series(wall).groupby(group).diff().dropna()
    return max((steps > 0).mean(), (steps < 0).mean()) if len(steps) else 1.0


def distinct_share(wall: Floats, group: Indices) -> float:
    """Return the share of the rows that are the first of their group at their time."""
    if (np.diff(wall) > 0).all():
        return 1.0
    return float((~pd.DataFrame({"group": group, "wall": wall}).duplicated() & np.isfinite(wall)).mean())
