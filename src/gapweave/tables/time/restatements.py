"""Columns that only repeat the time or a part of it. In inserted rows they are derived from the time, not filled."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.table import Table, is_number
from gapweave.tables.time import columns, parts
from gapweave.tables.time.ticks import DAY, Clock, NewTimes

# What a second column of times may repeat: the date, the time of day, or the whole time, local or in UTC.
_RESTATEMENTS: tuple[Callable[[NewTimes], Floats], ...] = (
    lambda new: new.wall // DAY * DAY,
    lambda new: new.wall % DAY,
    lambda new: new.wall,
    lambda new: new.wall - new.offset,
)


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
    now = clock.moments_at_rows()
    for restate in _RESTATEMENTS:
        shift = (other.wall - restate(now))[~clock.skipped]
        if len(shift) and np.ptp(shift) == 0 and np.ptp(other.wall) > 0:
            return replace(clock, writers={**clock.writers, position: partial(_restated, other, restate, shift[0])})
    return clock


def _restated(other: Clock, restate: Callable[[NewTimes], Floats], shift: float, new: NewTimes) -> object:
    (write,) = other.writers.values()
    wall = restate(new) + shift
    # A column with a zone of its own either keeps one offset or shares the main clock's.
    fixed = other.offset is not None and np.ptp(other.offset) == 0
    return write(other.moments(wall, np.full_like(wall, (other.wall - other.ticks)[0]) if fixed else new.offset))
