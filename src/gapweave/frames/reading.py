"""From a user's data to a panel: which columns are what, and where each row belongs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices, Mask, Panel
from gapweave.core.rounding import decimals_needed
from gapweave.frames import measures, repeats
from gapweave.frames.across import unpivoted
from gapweave.frames.grouping import Label
from gapweave.frames.measures import Measure
from gapweave.frames.missing import with_missing_marked
from gapweave.frames.options import Options, is_array, says_none
from gapweave.frames.roles import Role, is_presence_mark, roles_of
from gapweave.frames.table import ArrayTable, Table, is_number, is_text, spread_sample, table_of
from gapweave.frames.time.finding import find_clock, may_hold_time
from gapweave.frames.time.grid import Grid
from gapweave.frames.time.ticks import Clock
from gapweave.frames.timeline import Spacing, Timeline, timeline_of
from gapweave.frames.wording import listed, quoted, spelled

_TO_FILL = f" To fill such a column, name it in {spelled('columns')}."


@dataclass(frozen=True)
class Reading:
    """A table, understood.

    Attributes:
        by: The columns that tell groups apart.
        group: The group of each of the table's rows.
        roles: Of the columns that are no measurements, although they may hold numbers.
        measures: The columns of the panel.
        asked: For each of them, whether it is to be filled.
        place: For each of the table's rows, its row in the timeline; -1 if it has no time.
        panel: The readings, with a row for each of the timeline's.
    """

    table: Table
    by: list[int]
    group: Indices
    clock: Clock
    roles: dict[int, Role]
    measures: list[Measure]
    asked: Mask
    timeline: Timeline
    place: Indices
    panel: Panel
    notes: list[str]

    @property
    def time_axis(self) -> str:
        grid, timed = self.timeline.grid, self.clock.kind != "number"
        if self.clock.kind == "row" or (np.diff(self.timeline.offsets) == 1).all():
            return self.clock.source
        return f"{self.clock.source}, {f'every {grid.text(timed)}' if grid else 'irregular'}"

    @property
    def first_rows(self) -> Indices:
        """For each group of the timeline, a row of the table that belongs to it."""
        return self.timeline.source[self.timeline.offsets[:-1]]

    @property
    def labels(self) -> list[Label]:
        """Of each group of the timeline."""
        return _labels_at(self.table, self.by, self.first_rows)

    def label(self, column: int) -> str:
        """How messages refer to a column of the panel."""
        return self.table.label(self.measures[column].position)

    def decimals_shown(self, measure: Measure) -> int | None:
        """How many its readings need; None for all."""
        single = self.table.columns[measure.position].dtype == np.float32
        return decimals_needed(measure.values.astype("f4" if single else "f8"))

    def group_label(self, group: int) -> str:
        row = self.timeline.source[self.timeline.offsets[group]]
        return "/".join(str(self.table.columns[at].iloc[row]) for at in self.by)


def read(data: Any, options: Options) -> Reading:
    table, options = opened(data, options)
    ignored = table.find(options.ignore, "ignore")
    by, group = _groups(table, options)
    free = [at for at in range(len(table.columns)) if at not in {*by, *ignored}]
    chosen = table.find(options.columns, "columns")
    clock = find_clock(
        table, [at for at in free if at not in chosen or not is_number(table.columns[at])], group, options
    )
    if options.columns is not None and (clash := [at for at in chosen if at not in free or at in clock.writers]):
        raise OptionError(f"{spelled('columns')} names {table.labels(clash)}, which is the time, a group or ignored.")

    others = [at for at in free if at < table.width and at not in clock.writers]
    declared = {*chosen, *(at for option in ("circular", "cumulative") for at in _declared(table, options, option))}
    roles = roles_of(table, [at for at in others if at not in declared], group, clock)
    found, notes = _measures(table, [at for at in others if at not in roles], chosen, roles)
    found, code_notes = with_missing_marked(table, found, group, options)
    marks = [each.position for each in found if options.columns is None and is_presence_mark(each)]
    asked = np.array([options.columns is None or each.position in chosen for each in found])
    asked &= [each.position not in marks for each in found]
    notes += [*code_notes, *_label_notes(table, by)]
    if marks:
        notes.append(f"Taken for marks of presence, 1 or blank, and not filled: {table.labels(marks)}.{_TO_FILL}")
    return laid_out(table, by, group, clock, roles, found, asked, options, notes)


def opened(data: Any, options: Options) -> tuple[Table, Options]:
    """The table, which takes in any times given beside the data, and the options that then name them."""
    table, options = unpivoted(table_of(data), options)
    return table, replace(options, time=table.add_times(options.time)) if is_array(options.time) else options


def laid_out(
    table: Table,
    by: list[int],
    group: Indices,
    clock: Clock,
    roles: dict[int, Role],
    found: list[Measure],
    asked: Mask,
    options: Options,
    notes: list[str],
    spacing: Spacing | None = None,
) -> Reading:
    """The reading of a table whose columns are understood."""
    blank = np.ones(table.rows, dtype=bool)
    for measure in found:
        blank &= np.isnan(measure.values)
    rows, twin = repeats.distinct_rows(table, clock, by, group, found, blank)
    labels = [table.columns[at] for at in by]
    timeline = timeline_of(
        clock, rows, group[rows], blank[rows], len(found), options.insert_rows, spacing, table.excerpt, labels
    )
    if table.time_columns:
        # A time that a header skips was left out on purpose, so it gets no column.
        timeline = replace(timeline, expected=timeline.source >= 0)
    place = np.full(table.rows + 1, -1)
    place[timeline.source[timeline.source >= 0]] = np.flatnonzero(timeline.source >= 0)

    notes = [*table.notes, *clock.notes, *timeline.notes, *notes, *repeats.unused_row_notes(clock, rows, twin)]
    panel = _panel(found, timeline, clock)
    return Reading(table, by, group, clock, roles, found, asked, timeline, place[twin], panel, notes)


def _declared(table: Table, options: Options, option: str) -> list[int]:
    names = getattr(options, option)
    return [] if says_none(names) or names is True else table.find(names, option)


def _groups(table: Table, options: Options) -> tuple[list[int], Indices]:
    """The columns that tell groups apart: those named, or else the levels of the index that are not the time."""
    if options.by is not None:
        by = table.find(options.by, "by")
        return by, numbered(table, by)
    levels = list(table.levels)
    if len(levels) > 1:
        named = [] if says_none(options.time) else table.find(options.time, "time")
        by = [at for at in levels if at not in named and not may_hold_time(table, at)]
        if len(by) < len(levels):
            # Times that never repeat need no groups, whatever else the index holds.
            times = numbered(table, [at for at in levels if at not in by])
            by = by if times.max() < table.rows - 1 or numbered(table, by).max() < table.rows / 2 else []
        elif numbered(table, by).max() == table.rows - 1:
            # With no time in sight, the innermost level counts the steps.
            by = by[:-1]
        return by, numbered(table, by)
    return [], numbered(table, [])


def numbered(table: Table, by: Sequence[int]) -> Indices:
    """Groups numbered in the order of their labels, so that the order of the rows changes no fill."""
    group = np.zeros(table.rows, dtype=np.int64)
    for at in by:
        labels, distinct = pd.factorize(table.columns[at], sort=True)
        group = pd.factorize(group * (len(distinct) + 1) + labels + 1, sort=True)[0]
    return group


def group_labels(table: Table, by: Sequence[int], group: Indices) -> list[Label]:
    """Of each group that ``numbered`` made."""
    return _labels_at(table, by, np.unique(group, return_index=True)[1])


def _labels_at(table: Table, by: Sequence[int], rows: Indices) -> list[Label]:
    if isinstance(table, ArrayTable) and table.levels and list(by) == [table.levels[0]]:
        # Only in an array with as many groups does a group's number name the same series.
        return [(f"{number} of {len(table.original)}",) for number in table.columns[by[0]].iloc[rows]]
    texts = [map(_label_text, table.columns[at].iloc[rows]) for at in by]
    return list(zip(*texts, strict=True)) if by else [()]


def _label_text(label: object) -> str:
    """The same for station 7 whether a table holds it as an integer, a float or text."""
    if isinstance(label, float | np.floating) and label.is_integer():
        return str(int(label))
    return "" if pd.isna(label) is True else str(label)


def _label_notes(table: Table, by: Sequence[int]) -> list[str]:
    """Return a note for each ``by`` column with labels that differ only in case or spaces, and may be one group."""
    notes = []
    for at in (at for at in by if not is_number(table.columns[at])):
        spellings: dict[str, list[str]] = {}
        for label in table.columns[at].unique():
            if isinstance(label, str):
                spellings.setdefault("".join(label.casefold().split()), []).append(label)
        if alike := [" and ".join(map(quoted, each)) for each in spellings.values() if len(each) > 1]:
            notes.append(
                f"Labels of {table.label(at)} that differ only in case or spaces were taken for different groups: "
                f"{listed(alike)}. If they name one series, spell them alike."
            )
    return notes


def _measures(
    table: Table, positions: Sequence[int], chosen: Sequence[int], roles: dict[int, Role]
) -> tuple[list[Measure], list[str]]:
    candidates = {at: measures.measure_of(table.columns[at], at, at in chosen) for at in positions}
    missing_words = {word for measure in candidates.values() if measure for word in measure.words}
    for at in positions:
        candidates[at] = candidates[at] or measures.empty_measure(table.columns[at], at, missing_words)
    if text := [at for at in chosen if candidates.get(at) is None]:
        raise OptionError(f"{spelled('columns')} names {table.labels(text)}, which holds no numbers to fill.")
    found = [measure for measure in candidates.values() if measure]
    notes = _passed_over(table, roles, [at for at, measure in candidates.items() if not measure])
    if not found:
        own = table.labels(range(table.width))
        raise DataError(" ".join([f"There is no numeric column to fill. The columns are: {own}.", *notes]))
    return found, notes


def _passed_over(table: Table, roles: dict[int, Role], text: Sequence[int]) -> list[str]:
    """Notes on the columns that someone might expect to be filled, and that are not."""
    notes = []
    for role in Role:
        if numeric := [at for at in roles if roles[at] is role and is_number(table.columns[at])]:
            hint = _TO_FILL if any(table.columns[at].hasnans for at in numeric) else ""
            if role is Role.IDENTIFIER and any(1 < table.columns[at].nunique() <= table.rows / 2 for at in numeric):
                hint += f" If one tells series apart, name it in {spelled('by')}."
            notes.append(f"Taken for {role.value} and not filled: {table.labels(numeric)}.{hint}")
    if mixed := [at for at in text if _partly_numbers(table.columns[at])]:
        notes.append(f"Taken for text and not filled, although some cells hold numbers: {table.labels(mixed)}.")
    if gappy := [at for at in text if at not in mixed and 0 < table.columns[at].isna().mean() <= 0.5]:
        notes.append(f"Only numbers are filled, so the gaps stay in {table.labels(gappy)}.")
    return notes


def _partly_numbers(column: pd.Series) -> bool:
    if not (is_text(column) or isinstance(column.dtype, pd.CategoricalDtype)):
        return False
    sample = spread_sample(column).astype(str)
    begins_as_number = sample.str.fullmatch(r"[-+<>$€£]? ?(0|[1-9][\d,. ]*|0[.,]\d+) ?[^\d\s]{0,5}")
    return bool(len(sample)) and begins_as_number.mean() > 0.2 and (column.hasnans or not begins_as_number.all())


def _panel(found: Sequence[Measure], timeline: Timeline, clock: Clock) -> Panel:
    values = np.empty((len(timeline.source), len(found)))
    for column, measure in enumerate(found):
        values[:, column] = measure.values[timeline.source]
    values[timeline.source < 0] = np.nan
    calendar = (timeline.grid or Grid(timeline.step)).calendar if clock.kind in ("date", "duration") else ()
    return Panel(values, timeline.times, timeline.offsets, calendar)
