"""Columns that only repeat the time or a part of it. In inserted rows they are derived from the time, not filled."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.table import Table, is_number
from gapweave.tables.time import columns, parts
from gapweave.tables.time.ticks import DAY, Clock, NewTimes


def with_restatements(table: Table, positions: Sequence[int], group: Indices, clock: Clock, in_text: bool) -> Clock:
    """Add a writer to the clock for each of these columns that only repeats the time or a part of it.

    Whole times in columns that are not numeric are looked for only if ``in_text``, since parsing them is slow.
    """
    for at in positions:
        clock = parts.restated_part(table, at, clock)
        if at not in clock.writers and (in_text or is_number(table.columns[at])):
            clock = _restated_time(table, at, group, clock)
    return clock


def _restated_time(table: Table, position: int, group: Indices, clock: Clock) -> Clock:
    """Add a writer for this column if it holds each row's date, or its time moved by a fixed amount."""
    try:
        other = columns.date_clock(table, position, group) or columns.time_of_day_clock(table, position, group)
    except DataError:
        return clock
    if other is None:
        return clock
    for part, times in _restatable(clock.moments_at_rows()).items():
        shift = (other.wall - times)[~clock.skipped]
        if len(shift) and np.ptp(shift) == 0 and np.ptp(other.wall) > 0:
            return replace(clock, writers={**clock.writers, position: partial(_restated, other, part, shift[0])})
    return clock


def _restatable(new: NewTimes) -> dict[str, Floats]:
    """Return what a second column of times may repeat."""
    return {"date": new.wall // DAY * DAY, "hours": new.wall % DAY, "local": new.wall, "UTC": new.wall - new.offset}


def _restated(other: Clock, part: str, shift: float, new: NewTimes) -> object:
    (write,) = other.writers.values()
    wall = _restatable(new)[part] + shift
    # A column with a zone of its own either keeps one offset or shares the main clock's.
    fixed = other.offset is not None and np.ptp(other.offset) == 0
    return write(other.moments(wall, np.full_like(wall, (other.wall - other.ticks)[0]) if fixed else new.offset))
