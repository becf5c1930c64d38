"""The rows that a forecast adds after the last ones of each group."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices, Mask, Panel
from gapweave.tables.continuation import continued, moved
from gapweave.tables.long_table import LongTable
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.pivoting import steps_behind, wide_form
from gapweave.tables.time.calendars import calendar_of
from gapweave.tables.time.grid import Grid
from gapweave.tables.time.ticks import YEAR
from gapweave.tables.timeline import MOST_ABSENT_CELLS
from gapweave.tables.wording import counted, spelled

MOST_HORIZON = 100_000
_ALWAYS_ALLOWED, _MOST_PASTS_AHEAD = 1000, 10


def grid_to_continue(parsed: ParsedTable, horizon: object) -> Grid:
    """Return the data's grid, or raise an error if ``horizon`` rows cannot follow on it."""
    timeline, clock, sizes = parsed.timeline, parsed.clock, parsed.panel.sizes
    if not isinstance(horizon, Integral) or isinstance(horizon, bool) or int(horizon) < 1:
        raise OptionError(f"{spelled('horizon')} must be a whole number of rows from 1 up, not {horizon!r}.")
    in_row_order = f"take the rows as evenly spaced with {spelled('time', 'none')}"
    if timeline.grid is None:
        raise DataError(
            f"The times in {clock.source} are irregular, so there is no telling when the next rows fall. Resample the "
            f"data to a regular step, or {in_row_order}."
        )
    if clock.kind != "row" and sizes.max() == 1:
        raise DataError(f"One time in {clock.source} shows no step to continue. Give more rows, or {in_row_order}.")
    by_length = min(max(_ALWAYS_ALLOWED, _MOST_PASTS_AHEAD * int(sizes.max())), MOST_HORIZON)
    most = min(by_length, MOST_ABSENT_CELLS // (parsed.panel.columns * len(sizes))) // timeline.last_stride.max()
    if int(horizon) > most:
        raise OptionError(
            f"{spelled('horizon')} is {counted(int(horizon), 'row')}, and the limit for data of this size is {most:,}. "
            "To look further ahead, resample the data to a longer step."
        )
    return timeline.grid


def with_future(parsed: ParsedTable, horizon: int) -> ParsedTable:
    """Add ``horizon`` expected rows after each group, as absent rows of the timeline that hold only drivers."""
    grid_to_continue(parsed, horizon)
    if isinstance(table := parsed.table, LongTable):
        lengthened = _lengthened_by_variable(parsed, table, horizon)
    else:
        lengthened = _lengthened(parsed, np.full(len(parsed.panel.sizes), horizon))
    if parsed.drivers:
        known, future = np.hstack([each.values_on(lengthened) for each in parsed.drivers]), lengthened.timeline.future
        lengthened.panel.values[np.ix_(future, parsed.is_driver)] = known[future]
    return lengthened


def _lengthened_by_variable(parsed: ParsedTable, table: LongTable, horizon: int) -> ParsedTable:
    """Each variable keeps its own step, and all those of a group go on from that group's last row."""
    given = _lengthened(table.given, horizon + steps_behind(table))
    longer = wide_form(given, table.options, table.pivot.position, table.pivot.labels)
    longer.table.columns.append(*table.columns[table.width :])
    values = np.full((longer.panel.rows, parsed.panel.columns), np.nan)
    values[~longer.timeline.future] = parsed.panel.values
    panel = longer.panel.with_values(values)
    return replace(parsed, table=longer.table, timeline=longer.timeline, place=longer.place, panel=panel)


def _lengthened(parsed: ParsedTable, rows: Indices) -> ParsedTable:
    timeline, at = continued(parsed.timeline, parsed.clock, rows, lambda group, before, *_: before < rows[group])
    _refuse_if_past_the_calendar(parsed, float(np.nanmax(timeline.absent_times.wall)))
    values = np.insert(parsed.panel.values, at, np.nan, axis=0)
    panel = Panel(values, timeline.times, timeline.offsets, calendar_of(parsed.clock, timeline, parsed.holidays))
    panel = panel.shifted(parsed.panel.times[0] - timeline.times[0])
    return replace(parsed, timeline=timeline, place=moved(parsed.place, at), panel=panel)


def hiding(parsed: ParsedTable, unseen: Mask) -> ParsedTable:
    """Return the table as if these rows, or these cells, of its panel held no values. Rows keep their drivers."""
    cells = unseen if unseen.ndim == 2 else unseen[:, None] & ~parsed.is_driver
    value_columns = [
        replace(value_column, values=np.where(np.append(rows, True)[parsed.place], np.nan, value_column.values))
        for value_column, rows in zip(parsed.value_columns, cells.T, strict=True)
    ]
    return replace(parsed, value_columns=value_columns, panel=parsed.panel.hiding(cells))


def _refuse_if_past_the_calendar(parsed: ParsedTable, last: float) -> None:
    units = [parsed.table.columns[at].dtype for at in parsed.clock.writers]
    year = 2261 if any("[ns" in str(unit) for unit in units) else 9998
    if parsed.clock.kind == "date" and 1970 + last / YEAR > year + 1:
        raise OptionError(f"{spelled('horizon')} reaches past the year {year}, where dates of this type end.")
