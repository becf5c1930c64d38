"""Record how a fitted table was read, as plain data, and read other tables in the same way."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.across import AcrossTable
from gapweave.tables.codes import FittedRange
from gapweave.tables.containers import ArrayTable
from gapweave.tables.drivers.table import Join
from gapweave.tables.group_keys import Label, group_labels, group_numbers
from gapweave.tables.kinds import Kind
from gapweave.tables.labels import labelled_column
from gapweave.tables.long_table import LongTable
from gapweave.tables.missing import with_missing_marked
from gapweave.tables.options import Options
from gapweave.tables.parsing import ParsedTable, open_table, with_timeline
from gapweave.tables.pivoting import pivoted
from gapweave.tables.roles import Role
from gapweave.tables.selection import Selection
from gapweave.tables.table import Table, is_number
from gapweave.tables.time.finding import find_clock, with_restatements
from gapweave.tables.time.known import known_clock, zone_name
from gapweave.tables.time.ticks import Clock, TimeField
from gapweave.tables.timeline import Spacing
from gapweave.tables.values import Template, ValueColumn, value_column_of
from gapweave.tables.variables import split_options
from gapweave.tables.wording import counted, listed, quoted, spelled

Resumption = Callable[[Sequence[Label]], Floats]
"""A function from the labels of groups to the time of each group's last row in a stream, in ticks, or NaN."""

_TIME_WORDS = {"date": "dates", "duration": "durations", "number": "plain numbers"}


@dataclass(frozen=True)
class Variables:
    """The variables of a fitted long table.

    Attributes:
        position: That of the column that names them.
        fitted_ranges: What the fit saw of each column of the wide form.
    """

    position: int
    labels: tuple[str, ...]
    fitted_ranges: tuple[FittedRange, ...]


@dataclass(frozen=True)
class Schema:
    """The roles of a fitted table's columns and the form of its times. Positions are those in the fitted table.

    Attributes:
        names: The names of the table's columns and then of the levels of its index, as text.
        width: The number of its columns, without the levels of its index.
        is_array: Whether it was an array, whose columns are known by position alone.
        by: The columns that tell groups apart.
        time_fields: The columns that hold the time, and their formats; None if they are to be found again.
        time_kind: What the times count, as in ``Clock.kind``.
        zone: The time zone of times that do not name one.
        spacing: The time grid; None if the table had too few rows to show a step.
        roles: The name of the ``Role`` of each column that holds no measurements.
        templates: How each column of readings is read.
        causal: Whether the reading of a row must not depend on later rows.
        wide_names: If its times ran across the header, that header. The other fields then describe its long form.
        variables: If it was a long table, its variables. The other fields then take each of them for a group.
        drivers: How each table of ``using=`` was read and joined. The last of the ``templates`` are its drivers.
    """

    names: tuple[str | None, ...]
    width: int
    is_array: bool
    by: tuple[int, ...]
    time_fields: tuple[TimeField, ...] | None
    time_kind: str
    zone: str | None
    spacing: Spacing | None
    roles: dict[int, str]
    templates: tuple[Template, ...]
    causal: bool
    wide_names: tuple[str | None, ...] = ()
    variables: Variables | None = None
    drivers: tuple[tuple["Schema", Join], ...] = ()

    @classmethod
    def of(cls, parsed: ParsedTable, kinds: Sequence[Kind], causal: bool = False) -> Self:
        table, clock, timeline = parsed.table, parsed.clock, parsed.timeline
        if isinstance(table, LongTable):
            wide = _templates(parsed, kinds)
            variables = Variables(table.pivot.position, table.pivot.labels, tuple(each.fitted_range for each in wide))
            long = cls.of(
                replace(table.given, drivers=parsed.drivers),
                [Kind(cumulative=any(kind.cumulative for kind in kinds))] * table.given.panel.columns,
                causal,
            )
            # The drivers follow the long table's columns, as they follow those of any other table.
            appended = [each for each in wide if each.position >= table.width]
            names = *long.names, *_names(table)[table.width :]
            appended = [replace(each, position=at) for at, each in enumerate(appended, len(long.names))]
            return replace(long, names=names, templates=(*long.templates, *appended), variables=variables)
        is_array = isinstance(table, ArrayTable)
        # The steps of a 3-D array are only its row order, and its groups come with its shape.
        by_rows = is_array and any(time_field.position in table.levels for time_field in clock.time_fields)
        shows_step = clock.kind == "row" or by_rows or parsed.panel.sizes.max() > 1
        phases, counts = np.unique(timeline.last_phase, return_counts=True)
        phase = float(phases[counts.argmax()])
        drivers = tuple(
            (cls.of(each.parsed, [Kind()] * each.parsed.panel.columns, causal), each.join) for each in parsed.drivers
        )
        return cls(
            _names(table),
            table.width,
            is_array,
            tuple(at for at in parsed.by if not (is_array and at in table.levels)),
            () if by_rows else clock.time_fields,
            "row" if by_rows else clock.kind,
            zone_name(clock),
            Spacing(timeline.grid, timeline.step, phase, causal, timeline.column_steps) if shows_step else None,
            {at: role.name for at, role in parsed.roles.items()},
            _templates(parsed, kinds),
            causal,
            _names(table.wide)[: table.wide.width] if isinstance(table, AcrossTable) else (),
            drivers=drivers,
        )

    @property
    def own_templates(self) -> tuple[Template, ...]:
        """The templates of the table's own columns, without those of its drivers."""
        return tuple(each for each in self.templates if each.position < self.width)

    @property
    def fitted_ranges(self) -> Sequence[FittedRange]:
        """What the fit saw of each column of the panel."""
        return self.variables.fitted_ranges if self.variables else [each.fitted_range for each in self.templates]

    def read(self, data: Any, options: Options, resumption: Resumption | None = None) -> ParsedTable:
        """Read other data, whose columns are found by their names. Any others pass through."""
        if self.drivers or options.using is not None:
            from gapweave.tables.drivers.reading import reread_with_drivers

            return reread_with_drivers(self, data, options, resumption)
        if not (variables := self.variables):
            return self._read(data, options, resumption)
        # A stream remembers groups, and the variable is the last part of a series' label.
        of_series = resumption and (lambda labels: resumption([label[:-1] for label in labels]))
        given = self._read(data, split_options(options, variables.labels)[0], of_series)
        ranges = variables.fitted_ranges[: len(self.templates) * len(variables.labels)]
        position = self.positions_in(given.table)[variables.position]
        return pivoted(given, options, position, variables.labels, ranges, self.causal)

    def _read(self, data: Any, options: Options, resumption: Resumption | None) -> ParsedTable:
        table, options = open_table(data, options, across=bool(self.wide_names))
        moved = self.positions_in(table)
        by, group = self.groups_of(table)
        clock = self.clock_of(table, group, options, resumption(group_labels(table, by, group)) if resumption else None)
        found, notes = self._value_columns(table, [moved[each.position] for each in self.templates], group, options)
        roles = {moved[at]: Role[name] for at, name in self.roles.items() if at in moved}
        asked = np.array([template.asked for template in self.templates])
        parsed = with_timeline(table, by, group, clock, Selection(roles, found, asked, notes), options, self.spacing)
        grid = parsed.timeline.grid
        if self.zone or self.causal or clock.offset is None or (grid and grid.on_wall):
            return parsed
        # The model learned its times of day on the wall clock, and these count in UTC.
        shift = round(clock.offset[parsed.first_rows[0]] / parsed.timeline.step)
        return replace(parsed, panel=parsed.panel.shifted(shift))

    def _value_columns(
        self, table: Table, positions: list[int], group: Indices, options: Options
    ) -> tuple[list[ValueColumn], list[str]]:
        """Read the fitted columns, which stand at these positions, and return notes on their missing cells."""
        numbers = table.float_columns(positions) if all(each.labels is None for each in self.templates) else None
        if numbers is None:
            found = [_read_like(table, at, each) for at, each in zip(positions, self.templates, strict=True)]
        else:
            found = list(map(ValueColumn, positions, np.ascontiguousarray(numbers)))
        examined: Sequence[int] = range(len(found))
        is_stated = any(each is not None for each in (options.mask, options.na, options.valid))
        has_groups = table.excerpt.groups > 1 if table.excerpt else group.any()
        if numbers is not None and not is_stated and (self.causal or not has_groups):
            # A reading within the fitted range is no code, unless it is judged beside those of its group.
            least, greatest = self._ranges_without_codes
            examined = np.flatnonzero(((numbers < least) | (numbers > greatest)).any(axis=1)).tolist()
        if not examined:
            return found, []
        ranges = [self.templates[at].fitted_range for at in examined]
        marked, notes = with_missing_marked(table, [found[at] for at in examined], group, options, ranges, self.causal)
        for at, value_column in zip(examined, marked, strict=True):
            found[at] = value_column
        return found, notes

    @cached_property
    def _ranges_without_codes(self) -> Floats:
        """(2, column, 1) the finite ends of each fitted range. It is empty if the column had codes or no readings."""
        ranges = (each.fitted_range for each in self.templates)
        ends = [
            (np.inf, -np.inf) if each.codes or np.isnan(each.least) else (each.least, each.greatest) for each in ranges
        ]
        return np.nan_to_num(np.transpose(ends)[..., None])

    def positions_in(self, table: Table) -> dict[int, int]:
        """Map the position of each column of the fitted table to its position in this one, if it is there."""
        names = _names(table)
        if names == self.names and table.width == self.width:
            return {at: at for at in range(len(names))}
        here = {key: at for at, key in enumerate(_keys(names, table.width))}
        moved = {at: here[key] for at, key in enumerate(_keys(self.names, self.width)) if key in here}
        lone = self.width == table.width == 1 and None in (self.names[0], names[0])
        if self.is_array or isinstance(table, ArrayTable) or lone:
            if table.width != self.width:
                raise DataError(
                    f"The data has {counted(table.width, 'column')}, and the model was fitted to {self.width:,}. "
                    "The columns of an array are matched by position."
                )
            moved |= {at: at for at in range(self.width)}
        needed = [*self.by, *(template.position for template in self.own_templates)]
        if lacking := [quoted(self.names[at] or "the index") for at in needed if at not in moved]:
            raise DataError(
                f"The data lacks {listed(lacking)}, which the model was fitted to. Its columns are: "
                f"{table.labels(range(table.width))}. A column with no readings may be added empty."
            )
        if in_index := [moved[each.position] for each in self.own_templates if moved[each.position] >= table.width]:
            raise DataError(f"{table.labels(in_index)} is in the index, and the model fills it as a column.")
        return moved

    def groups_of(self, table: Table) -> tuple[list[int], Indices]:
        """Return the columns that tell groups apart, and the number of each row's group."""
        moved = self.positions_in(table) if self.by else {}
        by = [moved[at] for at in self.by] or (list(table.levels[:1]) if isinstance(table, ArrayTable) else [])
        return by, group_numbers(table, by)

    def clock_of(self, table: Table, group: Indices, options: Options, last: Floats | None = None) -> Clock:
        """Read the table's times as the fitted table's were read. In a stream, ``last`` is each group's last time."""
        moved = self.positions_in(table)
        taken = {moved[at] for at in (*self.by, *(template.position for template in self.templates))}
        free = [at for at in range(len(table.columns)) if at not in taken]
        if self.time_fields is None or not all(
            self._has_time_column(table, moved.get(time_field.position)) for time_field in self.time_fields
        ):
            clock = find_clock(table, free, group, options if self.time_fields is None else replace(options, time=None))
        else:
            time_fields = [replace(time_field, position=moved[time_field.position]) for time_field in self.time_fields]
            stopped = np.full(table.rows, np.nan) if last is None else last[group]
            clock = known_clock(table, time_fields, self.zone, group, stopped if self.causal else None)
            if clock.kind == "date" and options.insert_rows:
                clock = with_restatements(table, [at for at in free if at not in clock.writers], group, clock, True)
        if clock.kind != self.time_kind:
            fitted = "in row order" if self.time_kind == "row" else f"with {_TIME_WORDS[self.time_kind]} for times"
            raise DataError(
                f"The model was fitted to data {fitted}, and this data goes by {clock.source}. Give it the same kind "
                f"of time, and name its column with {spelled('time')} if that has changed."
            )
        return clock

    def _has_time_column(self, table: Table, position: int | None) -> bool:
        """Whether the table has that time column. Every DataFrame has an unnamed index, which may only count rows."""
        if position is None:
            return False
        return self.time_kind == "number" or table.name(position) is not None or not is_number(table.columns[position])


def _names(table: Table) -> tuple[str | None, ...]:
    return tuple([None if name is None else str(name) for name in table.columns.names])


def _keys(names: Sequence[str | None], width: int) -> list[tuple[object, int]]:
    """Return a unique key for each column: its name, and the number of earlier columns with that name.

    A column and a level of the index match if they share a name, but not if both are unnamed.
    """
    seen: Counter[object] = Counter()
    keys: list[tuple[object, int]] = []
    for at, name in enumerate(names):
        key = at < width if name is None else name
        keys.append((key, seen[key]))
        seen[key] += 1
    return keys


def _templates(parsed: ParsedTable, kinds: Sequence[Kind]) -> tuple[Template, ...]:
    least, greatest = parsed.panel.extremes
    # A register passes every round number sooner or later.
    greatest = np.where([kind.cumulative for kind in kinds], np.inf, greatest)
    columns = zip(parsed.value_columns, parsed.asked.tolist(), least.tolist(), greatest.tolist(), strict=True)
    return tuple(_template(*column) for column in columns)


def _template(value_column: ValueColumn, asked: bool, least: float, greatest: float) -> Template:
    # In a long table, one variable's code may be another's reading.
    codes = tuple(code for code in value_column.codes if code not in value_column.values)
    return Template(
        value_column.position,
        asked,
        FittedRange(codes, least, greatest),
        value_column.decimal_mark,
        value_column.notation,
        None if value_column.labels is None else tuple(value_column.labels.values()),
    )


def _read_like(table: Table, position: int, template: Template) -> ValueColumn:
    if template.labels is not None:
        return labelled_column(table.columns[position], position, template.labels)
    if value_column := value_column_of(table.columns[position], position, True, template):
        return value_column
    raise DataError(f"{table.label(position)} holds no numbers, as it did when the model was fitted.")
