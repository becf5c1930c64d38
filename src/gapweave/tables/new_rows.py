"""Build the user's kind of table from rows that are all new, as those at another step are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.labels import cells_of
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.table import is_number, is_text
from gapweave.tables.time.ticks import DAY, HOUR, MINUTE, SECOND, NewTimes, datetimes
from gapweave.tables.values import ValueColumn
from gapweave.tables.wording import spelled
from gapweave.tables.writing import constant_rows, nullable


@dataclass(frozen=True)
class NewRows:
    """Rows in order of group and time.

    Attributes:
        group: Each row's group in the timeline of ``parsed``.
        twin: The row of the table whose text it takes, or -1.
    """

    parsed: ParsedTable
    group: Indices
    times: NewTimes
    twin: Indices

    def table_of(self, values: Floats) -> Any:
        """Return the table with these (row, column) values in its columns of readings."""
        columns = zip(self._value_columns, values.T, strict=True)
        return self.parsed.table.rebuilt(
            self._others | {each.position: self._cells(each, own) for each, own in columns}
        )

    def marks_like(self, data: Any, marks: np.ndarray) -> Any:
        cells = np.zeros((len(marks), self.parsed.table.width), marks.dtype)
        cells[:, [value_column.position for value_column in self._value_columns]] = marks
        return self.parsed.table.marks_like(data, cells)

    @property
    def emptied(self) -> list[int]:
        """The columns that hold no readings and whose cells are not all kept."""
        table = self.parsed.table
        kept = {
            at: cells for at, cells in self._others.items() if at < table.width and at not in self.parsed.clock.writers
        }
        return [at for at, cells in kept.items() if cells.hasnans and cells.count() < table.columns[at].count()]

    @cached_property
    def written_times(self) -> dict[int, pd.Series] | None:
        """The time columns in the table's own form, or None if that cannot show these times, as dates cannot hours."""
        clock, times = self.parsed.clock, self.times

        def written(earlier: Floats | float) -> pd.DataFrame:
            moments = clock.moments(times.wall - earlier, times.offset, self.parsed.first_rows[self.group])
            return pd.DataFrame({at: pd.Series(write(moments)).array for at, write in clock.writers.items()})

        cells = written(0)
        if clock.kind == "date":
            if len(cells.drop_duplicates()) < len(np.unique(times.wall)):
                return None
            rests = (times.wall % unit for unit in (DAY, HOUR, MINUTE, SECOND))
            if any(((written(rest) == cells).all(axis=1) & (rest > 0)).any() for rest in rests if rest.any()):
                return None
        return {at: _in_type_of(self.parsed.table.columns[at], cells[at]) for at in cells}

    @property
    def _value_columns(self) -> list[ValueColumn]:
        return [each for each in self.parsed.value_columns if each.position < self.parsed.table.width]

    @cached_property
    def _others(self) -> dict[int, pd.Series]:
        parsed, table = self.parsed, self.parsed.table
        columns = dict(self.written_times or self._full_times())
        first = parsed.first_rows[self.group]
        for at in set(range(table.levels.stop)) - {*columns, *(each.position for each in parsed.value_columns)}:
            column = table.columns[at]
            if at in table.levels and at not in parsed.by and column.dtype.kind in "iu":
                columns[at] = pd.Series(np.arange(len(first)), name=column.name)
                continue
            rows = first if at in parsed.by else constant_rows(column, parsed.group)[parsed.group[first]]
            rows = np.where(rows < 0, self.twin, rows)
            column = nullable(column) if (rows < 0).any() else column
            columns[at] = pd.Series(column.array.take(rows, allow_fill=True), name=column.name, dtype=column.dtype)
        return columns

    def _full_times(self) -> dict[int, pd.Series]:
        clock, table = self.parsed.clock, self.parsed.table
        if len(clock.writers) > 1:
            raise OptionError(
                f"{table.labels(list(clock.writers))} cannot show times as fine as {spelled('step')} asks for. Put the "
                "whole time in one column."
            )
        (at,), stamps = clock.writers, pd.Series(datetimes(self.times.wall))
        return {at: (stamps.astype(str) if is_text(table.columns[at]) else stamps).rename(table.name(at))}

    def _cells(self, value_column: ValueColumn, values: Floats) -> pd.Series:
        column = self.parsed.table.columns[value_column.position]
        if value_column.labels is not None:
            return _in_type_of(column, pd.Series(cells_of(values, column, value_column)))
        if value_column.boolean:
            return _in_type_of(column, pd.Series(values).astype("Float64").astype("boolean"))
        return pd.Series(values, name=column.name, dtype=column.dtype if column.dtype.kind == "f" else float)


def _in_type_of(column: pd.Series, cells: pd.Series) -> pd.Series:
    """Give new cells the column's name, and its type unless that would change them."""
    if isinstance(column.dtype, pd.CategoricalDtype) and not cells.dropna().isin(column.dtype.categories).all():
        return cells.astype("category").rename(column.name)
    loses = column.dtype.kind in "iub" and (cells.hasnans or (is_number(cells) and (cells % 1).any()))
    if column.dtype.kind in "mM" and cells.dtype.kind in "mM":
        loses = (cells.astype(column.dtype) != cells).any()
    return (cells if loses else cells.astype(column.dtype)).rename(column.name)
