"""Parse a long table as its wide form, in which each variable is a column with its own kind, scale and error.

The table is first parsed with each variable of each group as a series, which settles every series' own span and step.
The wide form has a row for each time of a group. Its cells that are no rows of the output are neither used nor filled.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Indices, Mask, Panel
from gapweave.tables.codes import FittedRange
from gapweave.tables.group_keys import find_groups, group_numbers, labels_at
from gapweave.tables.long_table import LongTable, Pivot
from gapweave.tables.missing import with_missing_marked
from gapweave.tables.options import Options
from gapweave.tables.parsing import ParsedTable, parse
from gapweave.tables.table import Table, is_number
from gapweave.tables.time.ticks import NewTimes
from gapweave.tables.timeline import Timeline
from gapweave.tables.values import ValueColumn, value_column_of
from gapweave.tables.variables import split_options, variable_labels
from gapweave.tables.wording import listed, quoted, spelled


def parse_long(table: Table, options: Options, position: int, causal: bool) -> ParsedTable:
    """Parse a table whose column at ``position`` names variables. A mere guess needs one column of values."""
    labels = variable_labels(table, position)
    groups = find_groups(table, options)[0]
    by = [at for at in groups if at != position]
    try:
        given = _without_constants(parse(table, split_options(options, labels)[0], causal, [*by, position]))
    except DataError:
        if options.variable is not None or position in groups:
            raise
        # The guess has not helped, so the table is judged, and any advice given, without it.
        return parse(table, options, causal)
    if options.variable is None and (given.panel.columns > 1 or not given.asked.any()):
        return parse(table, options, causal)
    if options.variable is None:
        given = replace(given, notes=[*given.notes, guess_note(given.table, position)])
    return pivoted(given, options, position, tuple(sorted(labels)))


def guess_note(table: Table, position: int) -> str:
    return (
        f"Read as a long table, in which each variable of {table.label(position)} has its own kind, scale and error. "
        f"If that is wrong, use {spelled('variable', 'none')}."
    )


def pivoted(
    given: ParsedTable,
    options: Options,
    position: int,
    labels: tuple[str, ...],
    fitted_ranges: Sequence[FittedRange] = (),
    causal: bool = False,
) -> ParsedTable:
    """Return the wide form of a table whose ``by`` columns end with that at ``position``, with these variables."""
    parsed = wide_form(given, options, position, labels)
    table, found = parsed.table, parsed.value_columns
    assert isinstance(table, LongTable)
    chosen, has_row = table.find(options.columns, "columns"), table.has_row[parsed.place].T
    found, notes = with_missing_marked(
        table, found, parsed.group, split_options(options, labels)[1], fitted_ranges, causal
    )
    found = [
        replace(each, kept=~own if each.kept is None else each.kept | ~own)
        for each, own in zip(found, has_row, strict=True)
    ]
    asked = parsed.asked & [options.columns is None or each.position in chosen for each in found]
    if unknown := sorted(set(variable_labels(given.table, position)) - set(labels)):
        notes.append(f"New to the model, and so not filled: {listed(map(quoted, unknown))}.")
    values = np.column_stack([np.append(each.values, np.nan)[parsed.timeline.source] for each in found])
    notes = list(dict.fromkeys([*given.notes, *notes]))
    return replace(parsed, value_columns=found, asked=asked, panel=parsed.panel.with_values(values), notes=notes)


def wide_form(given: ParsedTable, options: Options, position: int, labels: tuple[str, ...]) -> ParsedTable:
    """Lay out the long table's rows, present or absent, by group and time."""
    long, by = given.timeline, [at for at in given.by if at != position]
    number = {label: at for at, label in enumerate(labels)}
    variable = [number.get(label, -1) for (label,) in labels_at(given.table, [position], given.first_rows)]
    group = _groups_of_series(given, position)[long.group]
    shown = (long.source >= 0) | (long.expected & (options.insert_rows | long.future))

    # Each wide row is led by the first of its long rows: one that is present if possible, else one that is shown.
    order = np.lexsort((~shown, long.source < 0, long.times, group))
    order = order[~long.future[order] | (long.times > _last_times(long, group)[group])[order]]
    leads = (np.diff(group[order], prepend=-1) != 0) | (np.diff(long.times[order], prepend=np.nan) != 0)
    lead, row = order[leads], np.full(len(group), -1)
    row[order] = np.cumsum(leads) - 1
    # A forecast of a series that ended early has rows only after its group's last one.
    given = replace(given, timeline=replace(long, expected=long.expected & (row >= 0)))
    pivot = Pivot(position, labels, row, np.array(variable)[long.group], shown)

    is_past, moments = shown[lead] & ~long.future[lead], _moments(given, lead)
    timeline = _timeline(long, lead, group, is_past, shown[lead], moments)
    beside = np.where(long.source < 0, given.first_rows[long.group], long.source)[lead[is_past]]
    table, clock = LongTable(given, options, pivot, timeline, beside), given.clock
    clock = replace(
        clock,
        wall=moments.wall[is_past],
        offset=None if clock.offset is None else moments.offset[is_past],
        years_ahead=None if clock.years_ahead is None else moments.years_ahead[is_past],
        zone_labels=None if clock.zone_labels is None else clock.zone_labels[beside],
    )
    panel = Panel(
        pivot.widened(given.panel.values, np.nan), given.panel.times[lead], timeline.offsets, given.panel.calendar
    )
    found, asked = _value_columns(table, panel, is_past), np.repeat(given.asked, len(labels))
    place = np.flatnonzero(is_past)
    return ParsedTable(
        table,
        by,
        group[lead[is_past]],
        clock,
        {},
        found,
        asked,
        timeline,
        place,
        panel,
        given.notes,
        holidays=given.holidays,
    )


def _groups_of_series(given: ParsedTable, position: int) -> Indices:
    """Number the group to which each series of a long table belongs."""
    group = group_numbers(given.table, [at for at in given.by if at != position])[given.first_rows]
    return np.unique(group, return_inverse=True)[1]


def steps_behind(table: LongTable) -> Indices:
    """Return for each series of the long table how many of its steps it ends before the last row of its group."""
    long, group = table.given.timeline, _groups_of_series(table.given, table.pivot.position)
    behind = _last_times(long, group[long.group])[group] - np.floor(long.times[long.offsets[1:] - 1])
    return (behind // long.last_stride).astype(np.int64)


def _last_times(long: Timeline, group: Indices) -> np.ndarray:
    """Return the last time of each group before any forecast, given the group of each row of the long timeline."""
    last = np.full(group.max() + 1, -np.inf)
    np.maximum.at(last, group[~long.future], long.times[~long.future])
    return last


def _moments(given: ParsedTable, rows: Indices) -> NewTimes:
    """Return the times of these rows of the timeline."""
    source = given.timeline.source
    present, absent = given.clock.moments_at_rows(), given.timeline.absent_times
    at = np.where(source < 0, given.table.rows + np.cumsum(source < 0) - 1, source)[rows]
    return NewTimes(*(np.append(*pair)[at] for pair in zip(vars(present).values(), vars(absent).values(), strict=True)))


def _timeline(
    long: Timeline, lead: Indices, group: Indices, is_past: Mask, is_shown: Mask, moments: NewTimes
) -> Timeline:
    times, on_grid = long.times[lead], long.on_grid[lead]
    offsets = np.searchsorted(group[lead], np.arange(group.max() + 2))
    slots, last = np.flatnonzero(on_grid), long.group[lead[offsets[1:] - 1]]
    return replace(
        long,
        source=np.where(is_past, np.cumsum(is_past) - 1, -1),
        times=times,
        offsets=offsets,
        stretches=np.union1d(offsets, slots[1:][np.diff(times[slots]) > 1]) if long.grid else offsets,
        on_grid=on_grid,
        expected=is_shown,
        absent_times=NewTimes(*(part[~is_past] for part in vars(moments).values())),
        last_phase=long.last_phase[last],
        last_stride=np.ones_like(last),
        closed={},
        column_steps=(),
        carried_to=_last_times(long, group),
    )


def _value_columns(table: LongTable, panel: Panel, is_past: Mask) -> list[ValueColumn]:
    given, first, found = table.given, len(table.given.table.columns), []
    kept = [np.zeros(given.table.rows, dtype=bool) if each.kept is None else each.kept for each in given.value_columns]
    is_kept = np.column_stack([np.append(each, False)[given.timeline.source] for each in kept])
    is_kept = table.pivot.widened(is_kept, False)[is_past]
    for column, (values, own) in enumerate(zip(panel.values[is_past].T, is_kept.T, strict=True)):
        whole, cells = given.value_columns[column // len(table.pivot.labels)], table.columns[first + column]
        if not is_number(cells) and whole.labels is None and not np.isnan(values).all():
            # In a column of text, each variable is written with its own decimals.
            whole = value_column_of(cells, first + column, True) or whole
        found.append(replace(whole, position=first + column, values=values, kept=own if own.any() else None, words=()))
    return found


def _without_constants(given: ParsedTable) -> ParsedTable:
    """Leave out the complete columns that only describe each series, as coordinates do."""
    values, starts = given.panel.values, given.panel.offsets[:-1]
    varies = (np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts)).any(axis=0)
    used = varies | np.array([each.missing.any() for each in given.value_columns])
    if used.all() or not used.any():
        return given
    found = [each for each, is_used in zip(given.value_columns, used, strict=True) if is_used]
    return replace(given, value_columns=found, asked=given.asked[used], panel=given.panel.with_values(values[:, used]))
