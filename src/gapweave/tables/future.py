"""The rows that a forecast adds after the last ones of each group."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices, Mask, Panel
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.time.calendars import calendar_of
from gapweave.tables.time.grid import Grid
from gapweave.tables.time.schedule import CLOSED_HOURS, OTHERS_TURN
from gapweave.tables.time.ticks import HOUR, WEEK, YEAR, NewTimes
from gapweave.tables.timeline import MOST_ABSENT_CELLS, MOST_ABSENT_ROWS, Timeline, counted_out, moments_on_grid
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
    """Add ``horizon`` expected rows after each group, as absent rows of the timeline."""
    grid, timeline, clock = grid_to_continue(parsed, horizon), parsed.timeline, parsed.clock
    ends, stride = timeline.offsets[1:], timeline.last_stride
    is_open = _open_in_coming_week(timeline, grid)
    open_share, slack = is_open.mean(axis=1), stride * is_open.shape[1] * ~is_open.all(axis=1)
    # Slots that the wall clock skips are no rows, so a few more are laid out than are needed.
    years = 1 + horizon * stride.max() * grid.duration // YEAR
    spare = int(years * np.ceil(HOUR / grid.duration)) if grid.on_wall and clock.zone else 0
    group, ahead = counted_out(stride * np.ceil((horizon + spare) / open_share).astype(np.int64) + slack)
    number = np.floor(timeline.times[ends - 1]).astype(np.int64)[group] + ahead
    times = grid.times(number, timeline.last_phase[group])
    _refuse_if_past_the_calendar(parsed, times.max())
    moments = moments_on_grid(clock, grid, times, timeline.source[ends - 1][group])
    expected = (ahead % stride[group] == 0) & is_open[group, (ahead - 1) % is_open.shape[1]]
    expected &= np.isfinite(moments.offset)
    before = np.cumsum(expected) - expected
    kept = before - before[ahead == 1][group] < horizon
    at = ends[group[kept]]

    def longer(own: np.ndarray, new: np.ndarray | float) -> np.ndarray:
        return np.insert(own, at, new, axis=0)

    def moved(rows: Indices) -> Indices:
        return rows + np.searchsorted(at, rows, side="right")

    among_absent = np.cumsum(timeline.source < 0)[at - 1]
    absent = zip(vars(timeline.absent_times).values(), vars(moments).values(), strict=True)
    timeline = replace(
        timeline,
        source=longer(timeline.source, -1),
        times=longer(timeline.times, number[kept]),
        offsets=moved(timeline.offsets),
        stretches=moved(timeline.stretches),
        closed={reason: moved(rows) for reason, rows in timeline.closed.items()},
        on_grid=longer(timeline.on_grid, True),
        expected=longer(timeline.expected, expected[kept]),
        absent_times=NewTimes(*(np.insert(own, among_absent, new[kept]) for own, new in absent)),
    )
    panel = Panel(longer(parsed.panel.values, np.nan), timeline.times, timeline.offsets, calendar_of(clock, timeline))
    panel = panel.shifted(parsed.panel.times[0] - timeline.times[0])
    return replace(parsed, timeline=timeline, place=moved(parsed.place), panel=panel)


def _open_in_coming_week(timeline: Timeline, grid: Grid) -> Mask:
    """(group, slot): continue each group's opening hours or turns, as most of its last three weeks had them."""
    groups, week = len(timeline.last_stride), len(grid.open_slots) or WEEK / grid.duration
    recurring = [timeline.closed[reason] for reason in (CLOSED_HOURS, OTHERS_TURN) if reason in timeline.closed]
    if not recurring or week % 1 or groups * week > MOST_ABSENT_ROWS:
        return np.ones((groups, 1), dtype=bool)
    votes = np.where(timeline.expected & timeline.on_grid, 1, 0)
    votes[np.concatenate(recurring)] = -1
    group = timeline.group
    back = (np.floor(timeline.times[timeline.offsets[1:] - 1])[group] - timeline.times).astype(np.int64)
    recent, totals = back < 3 * week, np.zeros((groups, int(week)), dtype=np.int64)
    np.add.at(totals, (group[recent], (-back[recent] - 1) % int(week)), votes[recent])
    # A group with a longer step, or with no row in most of those weeks, shows no pattern to continue.
    return (totals >= 0) | ((timeline.last_stride > 1) | (totals < 0).all(axis=1))[:, None]


def hiding(parsed: ParsedTable, unseen: Mask) -> ParsedTable:
    """Return the reading as if these rows, or these cells, of its panel held no values."""
    cells = np.broadcast_to(unseen.reshape(len(unseen), -1), parsed.panel.values.shape)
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
