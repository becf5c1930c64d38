"""Turn a user's data into a panel: find its groups, its time and its readings, and put its rows in order."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gapweave.core.calendar import Calendar
from gapweave.core.errors import OptionError
from gapweave.core.panel import Indices, Mask, Panel
from gapweave.core.rounding import decimals_needed
from gapweave.tables import repeats, steps
from gapweave.tables.across import unpivoted
from gapweave.tables.containers import is_xarray, table_of
from gapweave.tables.continuation import carried, stopped_notes
from gapweave.tables.duplicates import settle
from gapweave.tables.group_keys import Label, find_groups, group_numbers, label_notes, label_text, labels_at
from gapweave.tables.joined import find_joined
from gapweave.tables.options import Options, is_array
from gapweave.tables.roles import Role
from gapweave.tables.selection import Selection, select_columns
from gapweave.tables.table import Table, is_in_order, is_number
from gapweave.tables.time.calendars import calendar_of
from gapweave.tables.time.finding import find_clock
from gapweave.tables.time.ticks import Clock
from gapweave.tables.timeline import Spacing, Timeline, timeline_of
from gapweave.tables.values import ValueColumn
from gapweave.tables.variables import variable_column
from gapweave.tables.wording import spelled

if TYPE_CHECKING:
    from gapweave.tables.drivers.table import DriverTable

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class ParsedTable:
    """A user's table, split into its time axis, its groups and its columns of readings.

    Attributes:
        by: The positions of the columns that tell groups apart.
        group: The number of the group of each of the table's rows.
        clock: The time of each of the table's rows.
        roles: The role of each column that holds no measurements, although it may hold numbers.
        value_columns: The columns of readings, which are the columns of the panel.
        asked: For each of those, whether it is to be filled.
        timeline: The rows in order of group and time, including those that the time grid lacks.
        place: For each of the table's rows, its row in the timeline; -1 if it has no time.
        panel: The readings, with a row for each row of the timeline.
        notes: What was guessed in reading the table, as sentences.
        unsnapped: If irregular rows were moved to a grid for ``step``, the table with them at their true times.
        holidays: The places and dates of ``holidays=``.
        drivers: The tables of ``using=``. Their columns are the panel's last, and lie beyond the table's own width.
    """

    table: Table
    by: list[int]
    group: Indices
    clock: Clock
    roles: dict[int, Role]
    value_columns: list[ValueColumn]
    asked: Mask
    timeline: Timeline
    place: Indices
    panel: Panel
    notes: list[str]
    unsnapped: "ParsedTable | None" = None
    holidays: Sequence[str] = ()
    drivers: Sequence["DriverTable"] = ()

    @property
    def is_driver(self) -> Mask:
        """For each column of the panel, whether it comes from a table of ``using=``."""
        return np.array([each.position for each in self.value_columns]) >= self.table.width

    @property
    def is_shared(self) -> Mask:
        """For each column of the panel, whether it is a driver that is the same in all groups."""
        shared = self.is_driver
        shared[shared] = [not each.join.by for each in self.drivers for _ in each.join.alignments]
        return shared

    @property
    def time_axis(self) -> str:
        """The time columns, their format and the step, as a phrase."""
        grid, timed = self.timeline.grid, self.clock.kind != "number"
        if self.clock.kind == "row" or (np.diff(self.timeline.offsets) == 1).all():
            return self.clock.source
        return f"{self.clock.source}, {f'every {grid.text(timed)}' if grid else 'irregular'}"

    @property
    def first_rows(self) -> Indices:
        """For each group of the timeline, a row of the table that belongs to it."""
        return self.timeline.source[self.timeline.offsets[:-1]]

    @cached_property
    def labels(self) -> list[Label]:
        """The label of each group of the timeline."""
        return labels_at(self.table, self.by, self.first_rows)

    @property
    def column_names(self) -> list[Hashable]:
        """The name of each column of the panel."""
        return [self.table.name(each.position) for each in self.value_columns]

    def label(self, column: int) -> str:
        """Return the name by which messages refer to a column of the panel."""
        return self.table.label(self.value_columns[column].position)

    def decimals_shown(self, value_column: ValueColumn) -> int | None:
        """Return the number of decimals that the column's readings need, or None for full precision."""
        single = self.table.columns[value_column.position].dtype == np.float32
        return decimals_needed(value_column.values.astype("f4" if single else "f8"))

    def group_label(self, group: int) -> str:
        row = self.timeline.source[self.timeline.offsets[group]]
        return "/".join(str(self.table.columns[at].iloc[row]) for at in self.by)


def read(data: Any, options: Options, causal: bool = False) -> ParsedTable:
    """Read any supported container, guessing whatever the options leave open. ``causal`` is for a causal fit."""
    if options.using is not None:
        from gapweave.tables.drivers.reading import read_with_drivers

        return read_with_drivers(data, options, causal)
    table, options = open_table(data, options)
    # The variables of one time must come in one batch, which a stream promises only by naming their column.
    if (causal and options.variable is None) or (variable := variable_column(table, options)) is None:
        return parse(table, options, causal)
    # Imported only now, because the pivot is itself built from a parsed table.
    from gapweave.tables.pivoting import parse_long

    return parse_long(table, options, variable, causal)


def parse(table: Table, options: Options, causal: bool, by: list[int] | None = None) -> ParsedTable:
    """Parse a table with its own rows and columns. ``by`` takes the place of the option of that name."""
    ignored = table.find(options.ignore, "ignore")
    by, group = (by, group_numbers(table, by)) if by else find_groups(table, options)
    free = [at for at in range(len(table.columns)) if at not in {*by, *ignored}]
    chosen = table.find(options.columns, "columns")
    clock = find_clock(
        table, [at for at in free if at not in chosen or not is_number(table.columns[at])], group, options
    )
    if options.columns is not None and (clash := [at for at in chosen if at not in free or at in clock.writers]):
        raise OptionError(f"{spelled('columns')} names {table.labels(clash)}, which is the time, a group or ignored.")

    others = [at for at in free if at < table.width and at not in clock.writers]
    selection = select_columns(table, others, group, clock, options)
    return with_timeline(table, by, group, clock, selection, options, causal=causal)


def open_table(data: Any, options: Options, across: bool | None = None) -> tuple[Table, Options]:
    """Wrap the data as a table in long form, and return it with the options that apply to that form.

    Times that were given as an array become a column of the table, which the options then name. ``across``
    takes the place of the option of that name.
    """
    if is_xarray(data):
        from gapweave.tables.labelled_arrays import XarrayTable

        return (arrays := XarrayTable(data, options.time)), arrays.long_options(options)
    table = table_of(data)
    if across is not False:
        table, options = unpivoted(table, replace(options, across=True) if across else options)
    return table, replace(options, time=table.add_times(options.time)) if is_array(options.time) else options


def with_timeline(
    table: Table,
    by: list[int],
    group: Indices,
    clock: Clock,
    selection: Selection,
    options: Options,
    spacing: Spacing | None = None,
    causal: bool = False,
) -> ParsedTable:
    """Put the rows of a table on a timeline, once its columns are known. ``spacing`` is the time grid of a fit."""
    unmeasured = table.unmeasured
    found = [
        replace(each, kept=unmeasured[each.position]) if each.position in unmeasured else each
        for each in selection.value_columns
    ]
    blank = np.ones(table.rows, dtype=bool)
    for value_column in found:
        blank &= value_column.missing
        if not blank.any():
            break
    if options.step is not None and (working := steps.working_spacing(clock, group, blank, spacing, options.step)):
        return _on_working_grid(table, by, group, clock, selection, options, working)
    rows, twin = repeats.distinct_rows(table, clock, by, group, found, blank, options.duplicates)
    labels = [table.columns[at] for at in by]
    # Aligning a joined table's columns takes their later readings, and whole series to tell their steps.
    joined = (
        None if causal or (table.excerpt and not spacing) else find_joined(clock, rows, group[rows], selection, spacing)
    )
    placed = joined.placed if joined else None
    timeline = timeline_of(
        clock, rows, group[rows], blank[rows], len(found), options.insert_rows, spacing, table.excerpt, labels, placed
    )
    if joined:
        note = joined.note([table.label(each.position) for each in found])
        timeline = replace(timeline, column_steps=joined.column_steps, notes=(note, *timeline.notes))
    if options.until is not None:
        timeline = carried(timeline, clock, options.until)
    if table.time_columns:
        # A time that a header skips was left out on purpose, so it gets no column.
        timeline = replace(timeline, expected=(timeline.source >= 0) | timeline.trailing)
    place = np.full(table.rows + 1, -1)
    place[timeline.source] = np.arange(len(timeline.source))
    place[-1] = -1
    place = place[twin]

    notes = [*table.notes, *clock.notes, *timeline.notes, *selection.notes]
    notes += [*label_notes(table, by), *repeats.unused_row_notes(clock, rows, twin)]
    holidays = options.holidays or ()
    panel = _panel(found, timeline, calendar_of(clock, timeline, holidays, spacing))
    if options.until is None and not table.excerpt:
        notes += stopped_notes(timeline, clock, lambda row: label_text(labels_at(table, by, np.array([row]))[0]))
    if options.duplicates:
        found, panel, on_duplicates = settle(table, found, panel, place, options)
        notes += on_duplicates
    return ParsedTable(
        table,
        by,
        group,
        clock,
        selection.roles,
        found,
        selection.asked,
        timeline,
        place,
        panel,
        notes,
        holidays=holidays,
    )


def _on_working_grid(
    table: Table, by: list[int], group: Indices, clock: Clock, selection: Selection, options: Options, working: Spacing
) -> ParsedTable:
    """Move irregular rows to the nearest slots of a grid, and keep the table with their true times beside it."""
    options = replace(options, step=None, sums=None)
    # As for a causal fit, the columns are not to be aligned with each other.
    irregular = Spacing(None, working.step, 0.0, False)
    exact = with_timeline(table, by, group, clock, selection, replace(options, until=None), irregular, causal=True)
    moved = steps.snapped(clock, working)
    parsed = with_timeline(
        table, by, group, moved, selection, replace(options, duplicates="mean"), working, causal=True
    )
    # What the move itself gives rise to, such as rows that share a time, is not worth a note.
    notes = [note for note in parsed.notes if note in exact.notes or note in parsed.timeline.notes]
    notes += [note for note in exact.notes if note not in (*notes, *exact.timeline.notes) and options.until is None]
    notes.append(f"The times are irregular, so the gaps were found and filled {parsed.time_axis.rpartition(', ')[2]}.")
    return replace(parsed, value_columns=exact.value_columns, notes=notes, unsnapped=exact)


def _panel(found: Sequence[ValueColumn], timeline: Timeline, calendar: Calendar) -> Panel:
    values = np.empty((len(timeline.source), len(found)))
    in_order = is_in_order(timeline.source, len(found[0].values))
    # So few rows stay in the cache while their columns are interleaved.
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        source = rows if in_order else timeline.source[rows]
        np.concatenate([each.values[source, None] for each in found], axis=1, out=values[rows])
    if not in_order:
        values[timeline.source < 0] = np.nan
    return Panel(values, timeline.times, timeline.offsets, calendar)
