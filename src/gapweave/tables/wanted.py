"""The gaps of a table, and which of them are to be filled."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.long_table import LongTable, as_given
from gapweave.tables.options import GapLimit, Options, gap_limit
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.time.holes import find_holes
from gapweave.tables.time.ticks import DAY, datetimes, in_other_years
from gapweave.tables.timeline import Timeline
from gapweave.tables.wording import spelled

TOO_LONG = "in a gap longer than max_gap"
AT_EDGE = "before the first or after the last reading"
EMPTY_SERIES = "in a group with no readings at all"
EMPTY_ROW = "in a row with no readings"


def missing_cells(parsed: ParsedTable) -> Mask:
    """Mark the empty cells of the columns that were asked for, in the rows that are expected."""
    missing = np.isnan(parsed.panel.values)
    missing[:, ~parsed.asked] = missing[~parsed.timeline.expected] = False
    for column, value_column in enumerate(parsed.value_columns):
        if value_column.kept is not None:
            missing[:, column] &= ~np.append(value_column.kept, False)[parsed.timeline.source]
    return missing & cells_of_output(parsed) if isinstance(parsed.table, LongTable) else missing


def cells_of_output(parsed: ParsedTable) -> Mask:
    """Mark all cells of the panel but those of a long table's variables at times that are not their own."""
    cells = np.ones(parsed.panel.values.shape, dtype=bool)
    if isinstance(parsed.table, LongTable):
        cells[:, ~parsed.is_driver] = parsed.table.has_row
    return cells


def _gaps(missing: Mask, timeline: Timeline) -> Runs:
    """Find the runs of missing cells. A row that is not expected does not end a run."""
    runs = Runs.of(missing[timeline.expected], np.append(0, np.cumsum(timeline.expected))[timeline.offsets])
    row = np.flatnonzero(timeline.expected)
    return Runs(runs.column, row[runs.start], row[runs.stop - 1] + 1)


def wanted_cells(parsed: ParsedTable, options: Options) -> tuple[Mask, dict[str, Mask]]:
    """Return the cells of the panel to fill, and those to leave empty by the reason in words."""
    wanted, limit = missing_cells(parsed), gap_limit(options.max_gap)
    if options.edges and limit is None and not parsed.table.time_columns:
        return wanted, {}
    if isinstance(table := parsed.table, LongTable):
        # A gap is measured in the rows of its own variable.
        own = ~parsed.is_driver
        long = replace(
            table.given, panel=table.given.panel.with_values(table.pivot.melted(parsed.panel.values[:, own]))
        )
        by_reason = wanted_cells(long, options)[1].items()
        drivers = (0, 0), (0, int(np.count_nonzero(~own)))
        left = {reason: np.pad(table.pivot.widened(cells, False), drivers) & wanted for reason, cells in by_reason}
        return without_skipped(wanted, left), left
    gaps, offsets = _gaps(wanted, parsed.timeline), parsed.timeline.offsets
    leading, trailing = np.isin(gaps.start, offsets), np.isin(gaps.stop, offsets)
    skipped = {EMPTY_ROW: leading & trailing} if parsed.table.time_columns else {}
    sizes = _gap_sizes(parsed, gaps, leading, trailing, limit) if limit else None
    skipped |= skipped_gaps(options, leading | trailing, sizes)
    left = {reason: gaps.paint(chosen, wanted.shape) > 0 for reason, chosen in skipped.items()}
    return without_skipped(wanted, left), left


def skipped_gaps(options: Options, at_edge: Mask, sizes: Floats | None) -> dict[str, Mask]:
    """Return by reason the gaps, or the cells, that the options leave empty. ``sizes`` are in ``max_gap``'s units."""
    skipped = {} if options.edges else {AT_EDGE: at_edge}
    if (limit := gap_limit(options.max_gap)) and sizes is not None:
        skipped[TOO_LONG] = sizes > limit.size * (1 + 1e-9)
    return skipped


def without_skipped(missing: Mask, skipped: dict[str, Mask]) -> Mask:
    return missing & ~np.any(list(skipped.values()), axis=0) if skipped else missing


def step_size(parsed: ParsedTable, limit: GapLimit) -> float:
    """Return the length of one step in the units of the limit."""
    if not limit.is_duration:
        return 1.0
    if parsed.clock.kind not in ("date", "duration"):
        raise OptionError(
            f"{spelled('max_gap')} is a duration, but the data goes by {parsed.clock.source} and has no dates. "
            f"Give a number of rows, or name a column of dates with {spelled('time')}."
        )
    grid = parsed.timeline.grid
    # Three months pass for 90 days, as they do in speech.
    return 30 * DAY * grid.step if grid and grid.monthly else parsed.timeline.step


def _gap_sizes(parsed: ParsedTable, gaps: Runs, leading: Mask, trailing: Mask, limit: GapLimit) -> Floats:
    """Measure each gap in the units of the limit: its rows, or the time that they stand for."""
    timeline = parsed.timeline
    step = step_size(parsed, limit)
    before, after = gaps.start - ~leading, gaps.stop - trailing
    between = timeline.times[after] - timeline.times[before]
    if timeline.grid is None:
        return between * step if limit.is_duration else gaps.length.astype(float)
    steps = between - 1 + leading + trailing
    if limit.is_duration:
        return steps * step
    unexpected = np.append(0, np.cumsum(~timeline.expected))
    return np.ceil(steps - (unexpected[after] - unexpected[before]) - 1e-9)


def gap_table(parsed: ParsedTable) -> pd.DataFrame:
    """List the gaps, one in each row, ordered by group, column and time."""
    parsed = as_given(parsed)
    timeline = parsed.timeline
    gaps, expected = _gaps(missing_cells(parsed), timeline), timeline.expected
    group = timeline.group[gaps.start]
    rows, absent = (np.append(0, np.cumsum(counts)) for counts in (expected, expected & (timeline.source < 0)))
    names = pd.Series(parsed.column_names)
    own = {
        "column": names.array.take(gaps.column),
        "start": times_at(parsed, gaps.start),
        "end": times_at(parsed, gaps.stop - 1),
        "length": rows[gaps.stop] - rows[gaps.start],
        "absent_rows": absent[gaps.stop] - absent[gaps.start],
    }
    if timeline.grid or not len(holes := _hole_table(parsed, names)):
        return with_group_columns(parsed, group, own)
    both = pd.concat([pd.DataFrame(own).assign(group=group, number=gaps.column), holes]).sort_values(
        ["number", "start"]
    )
    return with_group_columns(parsed, both["group"].to_numpy(), {name: both[name].array for name in own})


def _hole_table(parsed: ParsedTable, names: pd.Series) -> pd.DataFrame:
    """List the holes in irregular times for each column, as if their rows had come at the usual distance."""
    timeline, columns = parsed.timeline, np.flatnonzero(parsed.asked)
    rows, usual = find_holes(timeline.times, timeline.group)
    rows, usual = rows.repeat(len(columns)), usual.repeat(len(columns))
    steps, number = np.rint(np.diff(timeline.times)[rows] / usual).astype(int), np.resize(columns, len(rows))
    before, after = times_at(parsed, rows), times_at(parsed, rows + 1)
    step = (
        usual * timeline.step
        if parsed.clock.kind == "number"
        else pd.to_timedelta(np.rint(usual * timeline.step), unit="us")
    )
    own = {"column": names.array.take(number), "start": before + step, "end": after - step, "length": steps - 1}
    return pd.DataFrame(own).assign(absent_rows=steps - 1, group=timeline.group[rows], number=number)


def with_group_columns(parsed: ParsedTable, group: Indices, own: dict[str, Any]) -> pd.DataFrame:
    """Return a table of results that starts with the ``by`` columns, and is sorted by the ``group`` of each row."""
    table = parsed.table
    keys = {
        f"{name} (group)" if (name := table.name(at)) in own else name or f"level {at - table.width}": (
            table.columns[at].array.take(parsed.first_rows[group])
        )
        for at in parsed.by
    }
    return pd.DataFrame(keys | own).iloc[np.argsort(group, kind="stable")].reset_index(drop=True)


def times_at(parsed: ParsedTable, rows: Indices) -> Any:
    """Return the times of these rows of the timeline, or their labels or positions if the data has no times."""
    clock, timeline, table = parsed.clock, parsed.timeline, parsed.table
    source = timeline.source[rows]
    if clock.kind == "row":
        return table.columns[table.levels[-1]].array.take(source) if table.levels else source
    absent = (np.cumsum(timeline.source < 0) - 1)[rows[source < 0]]
    times = clock.moments_at_rows(source)
    for own, new in zip(vars(times).values(), vars(timeline.absent_times).values(), strict=True):
        own[source < 0] = new[absent]
    wall, offset = times.wall if clock.years_ahead is None else in_other_years(times, times.years_ahead), times.offset
    if clock.kind == "number":
        return wall.astype(np.int64) if (clock.wall % 1 == 0).all() else wall
    if clock.kind == "duration":
        return pd.to_timedelta(wall, unit="us")
    if clock.zone and any(isinstance(table.columns[at].dtype, pd.DatetimeTZDtype) for at in clock.writers):
        return datetimes(wall - offset).tz_localize("UTC").tz_convert(clock.zone)
    return datetimes(wall)
