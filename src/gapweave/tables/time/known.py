"""Reading the time of a table in the same way as that of the fitted table."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.table import Table, is_number
from gapweave.tables.time import columns, finding, parts, zones
from gapweave.tables.time.daylight_saving import with_evident_changes
from gapweave.tables.time.local_schedule import on_local_schedule
from gapweave.tables.time.ticks import DAY, MINUTE, Clock, TimeField
from gapweave.tables.time.times_of_day import on_dates, past_midnight
from gapweave.tables.time.typical_year import as_typical_year
from gapweave.tables.time.zone_finding import with_offsets
from gapweave.tables.time.zone_labels import zone_named
from gapweave.tables.wording import spelled


def zone_name(clock: Clock) -> str | None:
    """Name the zone in which to read later times that have none: the clock's own, or else its last offset."""
    if clock.offset is None:
        return None
    if clock.time_fields[0].local_zone:
        return "UTC"
    with suppress(OptionError):
        return str(zone_named(str(clock.zone)))
    minutes = round(clock.offset[np.nanargmax(clock.ticks)] / MINUTE)
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def known_clock(
    table: Table, time_fields: Sequence[TimeField], zone: str | None, group: Indices, last: Floats | None
) -> Clock:
    """Read the time from the columns, and in the formats, that ``time_fields`` recorded at the fit.

    ``last`` holds, for each row of a stream, the ticks at which its group stopped before this table, or NaN. Then
    nothing is inferred from later rows, and row numbers and bare times of day continue from those ticks.
    """
    if not time_fields:
        clock = finding.row_clock(table, [], group)
        return clock if last is None else replace(clock, wall=clock.wall + np.nan_to_num(last + 1))
    clock = _assembled(table, time_fields, group)
    if np.isnan(clock.wall).all():
        raise DataError(f"{clock.source} holds no times.")
    if clock.kind == "duration":
        return past_midnight(clock, group, last)
    if clock.kind != "date":
        return clock
    if time_fields[0].local_zone:
        return on_local_schedule(clock, zone_named(time_fields[0].local_zone))
    if last is not None:
        return clock if zone is None else _continuing(clock, group, zone, last)
    # One absent hour is no reason to read these times otherwise than the fitted ones, but a repeated hour is.
    if clock.offset is None and not (zone or table.excerpt) and finding.distinct_share(clock.wall, group) < 1:
        clock = with_evident_changes(table, [at for at in range(table.width) if at not in clock.writers], group, clock)
    else:
        clock = _in_fitted_zone(clock, group, zone)
    return as_typical_year(clock, group) if table.excerpt is None or table.excerpt.whole_groups else clock


def _in_fitted_zone(clock: Clock, group: Indices, zone: str | None) -> Clock:
    """Apply the fitted ``zone``. Offsets that it does not explain may still be those of another."""
    clock = zones.zoned(clock, group, zone_named(zone) if zone else None)
    return clock if clock.zone or clock.offset is None else replace(clock, zone=zones.zone_of_offsets(clock, None))


def _continuing(clock: Clock, group: Indices, zone: str, last: Floats) -> Clock:
    """Apply the fitted ``zone`` to the next rows of a stream."""
    has_offsets, clock = clock.offset is not None, _in_fitted_zone(clock, group, zone)
    if has_offsets or clock.zone is None or clock.offset is None:
        return clock
    # A time that the stream has already reached is on its second pass through the hour that the clocks repeat.
    passed = (clock.ticks <= last) & (last - clock.ticks < DAY)
    winter = zones.offsets_on_wall(clock.wall, clock.zone, summer=False) if passed.any() else clock.offset
    return replace(clock, offset=np.where(passed, winter, clock.offset))


def _assembled(table: Table, time_fields: Sequence[TimeField], group: Indices) -> Clock:
    """Read each recorded column, and combine them into one clock."""
    clock, in_parts = None, {}
    for time_field in time_fields:
        at = time_field.position
        if time_field.shows == "date":
            clock = columns.date_clock(table, at, group, known=time_field.form) or _unreadable(table, time_field)
        elif time_field.shows == "hours":
            hours = columns.time_of_day_clock(table, at, group, known=time_field.form) or _unreadable(table, time_field)
            clock = on_dates(clock, hours) if clock else hours
        elif time_field.shows == "number":
            clock = columns.number_clock(table, at) if is_number(table.columns[at]) else _unreadable(table, time_field)
        elif time_field.shows != "zone":
            in_parts[time_field.shows] = (
                at if parts.holds_part(table, at, time_field.shows) else _unreadable(table, time_field)
            )
    weeks = next((time_field.form for time_field in time_fields if time_field.shows == "week"), "")
    clock = parts.parts_clock(table, in_parts, clock, weeks) if in_parts else clock
    assert clock
    return with_offsets(table, time_fields[-1].position, clock) if time_fields[-1].shows == "zone" else clock


def _unreadable(table: Table, time_field: TimeField) -> NoReturn:
    cells: pd.Series = table.columns[time_field.position].dropna()
    form = f" ({time_field.form})" if time_field.form else ""
    held = repr(str(cells.iloc[0])) if len(cells) else "nothing"
    raise DataError(
        f"{table.label(time_field.position)} holds {held}, which is not a time like those that the model was "
        f"fitted to{form}. Correct it, or see {spelled('time_format')}."
    )
