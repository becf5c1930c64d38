"""A long table, presented as the wide table with a column for each of its variables. Results are melted back."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables import writing
from gapweave.tables.options import Options, as_list
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.table import Table
from gapweave.tables.timeline import Timeline


@dataclass(frozen=True)
class Pivot:
    """The index map from the timeline of a long table to that of its wide form.

    Attributes:
        position: That of the long table's column that names the variables.
        labels: The variables, as text.
        row, variable: For each row of the long timeline, its row of the wide one and its variable, or -1.
        shown: The rows of the long timeline that the output has.
    """

    position: int
    labels: tuple[str, ...]
    row: Indices
    variable: Indices
    shown: Mask

    def widened(self, cells: np.ndarray, absent: Any) -> np.ndarray:
        """Lay out (row, column) cells of the long timeline on the wide one, each column's variables side by side."""
        used = (self.row >= 0) & (self.variable >= 0)
        wide = np.full((self.row.max() + 1, cells.shape[1], len(self.labels)), absent)
        wide[self.row[used], :, self.variable[used]] = cells[used]
        return wide.reshape(len(wide), -1)

    def melted(self, wide: Floats) -> Floats:
        """Do the opposite. The rows that the wide form lacks are NaN."""
        cells = wide.reshape(len(wide), -1, len(self.labels))[self.row, :, self.variable]
        return np.where(((self.row >= 0) & (self.variable >= 0))[:, None], cells, np.nan)


class LongTable(Table):
    """The wide form of a long table. It has the long table's columns, and after them one for each variable.

    Its rows are in order of group and time. They include those that are to be inserted, so only a forecast adds any.

    Attributes:
        given: The long table, parsed with each variable of each group as a series of its own.
        has_row: The cells of the wide panel that are rows of the output.
    """

    def __init__(self, given: ParsedTable, options: Options, pivot: Pivot, timeline: Timeline, beside: Indices) -> None:
        """``beside`` has a row of the long table for each wide row, from which it takes its labels."""
        self.given, self.options, self.pivot, self._timeline = given, options, pivot, timeline
        table, count = given.table, len(pivot.labels)
        self.has_row = pivot.widened(np.tile(pivot.shown[:, None], given.panel.columns), False)
        source = pivot.widened(given.timeline.source[:, None], -1)[timeline.source >= 0]
        names = list(pivot.labels)
        for at, value in zip(*np.unique(pivot.variable, return_index=True), strict=True):
            if at >= 0:
                names[at] = table.columns[pivot.position].iloc[given.first_rows[given.timeline.group[value]]]
        own = [_taken(column, beside) for column in table.columns]
        self._variables_of: dict[int, range] = {}
        for each in given.value_columns:
            self._variables_of[each.position] = range(len(own), len(own) + count)
            cells = writing.nullable(table.columns[each.position])
            for name, rows in zip(names, source.T, strict=True):
                own.append(_taken(cells, rows).rename(name if given.panel.columns == 1 else (cells.name, name)))
        super().__init__(table.original, own)
        self.excerpt = table.excerpt

    def find(self, names: Any, option: str) -> list[int]:
        """The name of a column of values stands for all its variables."""
        found: list[int] = []
        variables = [at for own in self._variables_of.values() for at in own]
        for name in [names] if isinstance(names, tuple) and names in map(self.name, variables) else as_list(names):
            own = [at for at in variables if _variable_of(self.name(at)) == str(name)] or super().find([name], option)
            found += [each for at in own for each in self._variables_of.get(at, [at])]
        return list(dict.fromkeys(found))

    def by_column(self, setting: Any, option: str) -> dict[int, Any]:
        """What is said of one variable overrides what is said of its whole column."""
        if isinstance(setting, Mapping):
            setting = dict(sorted(setting.items(), key=lambda item: -len(self.find([item[0]], option))))
        return super().by_column(setting, option)

    def rebuilt(self, changed: Mapping[int, pd.Series]) -> Any:
        given, size = self.given, len(next(iter(changed.values()), self.columns[0]))
        rows, row, variable = self._long_rows(size)
        inserts = (rows.source < 0).any()
        long = writing.with_inserted_rows(given, rows, writing.inserted_times(given, rows)) if inserts else {}
        for each in given.value_columns:
            cells = long.get(each.position, writing.nullable(given.table.columns[each.position]))
            wide = [changed.get(at, self.columns[at]) for at in self._variables_of[each.position]]
            is_own = self._stands_for_its_cell(rows) | np.append(each.missing, True)[rows.source]
            source = np.where(is_own & (row >= 0), variable * size + row, len(wide) * size + np.arange(len(row)))
            stacked = pd.concat([*map(writing.nullable, wide), cells], ignore_index=True)
            long[each.position] = _taken(stacked, source).rename(cells.name)
        return given.table.rebuilt(writing.in_own_types(given.table, long))

    def marks_like(self, data: Any, marks: np.ndarray) -> Any:
        return self.given.table.marks_like(data, self.melted_marks(marks))

    def melted_marks(self, marks: np.ndarray) -> np.ndarray:
        """Turn (row, column) marks of the wide form's output into those of the long table's."""
        rows, row, variable = self._long_rows(len(marks))
        long = np.zeros((len(row), self.given.table.width), dtype=marks.dtype)
        for each in self.given.value_columns:
            is_own = self._stands_for_its_cell(rows) | np.append(each.missing, True)[rows.source]
            long[:, each.position] = marks[row, self._variables_of[each.position].start + variable] * (
                is_own & (row >= 0)
            )
        return long

    def output_rows(self, source: Indices) -> Indices:
        return self._long_rows(len(source))[0].source

    def future_marks(self, data: Any, is_future: Mask) -> Mask:
        return np.append(is_future, False)[self._long_rows(len(is_future))[1]]

    def variables_of_rows(self, wide_rows: int) -> Indices:
        """Return the variable of each row of the output, or -1, given how many wide rows went into it."""
        return self._long_rows(wide_rows)[2]

    def _long_rows(self, wide_rows: int) -> tuple[writing.Rows, Indices, Indices]:
        """Return the rows of the output, and for each its place among so many wide rows and its variable, or -1."""
        timeline, pivot = self._timeline, self.pivot
        is_written = timeline.future & timeline.expected
        if wide_rows == is_written.sum():
            rows = writing.Rows.of_future(self.given)
        else:
            rows = writing.Rows.of(self.given, self.options.insert_rows)
            is_written = is_written | (timeline.source >= 0)
        variable = np.append(pivot.variable, -1)[rows.place]
        return rows, np.where(variable < 0, -1, (np.cumsum(is_written) - 1)[pivot.row[rows.place]]), variable

    def _stands_for_its_cell(self, rows: writing.Rows) -> Mask:
        """Mark all rows but the further copies of a duplicate, which keep their own readings."""
        return self.given.timeline.source[rows.place] == rows.source


def as_given(parsed: ParsedTable) -> ParsedTable:
    """Return the table with the user's own rows and columns, which for a long table is not the one that is filled."""
    return parsed.table.given if isinstance(parsed.table, LongTable) else parsed


def _taken(column: pd.Series, rows: Sequence[int] | Indices) -> pd.Series:
    return pd.Series(column.array.take(rows, allow_fill=True), name=column.name, dtype=column.dtype)


def _variable_of(name: Hashable) -> str:
    return str(name[-1] if isinstance(name, tuple) else name)
