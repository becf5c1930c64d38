"""Tables whose times run across the header, with one series in each row."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices, Mask
from gapweave.tables.containers import table_of
from gapweave.tables.header_times import HeaderTimes
from gapweave.tables.masks import masks_of
from gapweave.tables.options import Options
from gapweave.tables.orientation import other_numeric_columns, times_across
from gapweave.tables.table import FrameTable, Table, floats, is_number, is_text
from gapweave.tables.wording import quoted, spelled

DOWN = "across=False (--no-across)"
"""How a user says that the times do not run across."""


class AcrossTable(Table):
    """A wide table, presented as the long table of its labels, times and values. Results are pivoted back.

    The long table has a row for each cell under a time. Those of one wide row follow each other in order of time.

    Attributes:
        wide: The user's table.
        header: Its columns that are times.
        keys: The names of the long table's columns that tell the wide rows apart.
    """

    def __init__(self, wide: FrameTable, header: HeaderTimes, by: Sequence[int]) -> None:
        self.wide, self.header, self.time_columns = wide, header, header.names
        evident = _label_positions(wide, header)
        self._beside_forecasts = sorted({*range(min(header.positions)), *evident, *by} - set(wide.levels))
        labels = _labels(wide, by or evident)
        keys = list(labels) if by else _fewest_keys(labels)
        row, time, value = (_unused(name, labels) for name in ("row", str(header.times.name), "value"))
        is_repeated = not keys or pd.DataFrame({key: labels[key] for key in keys}).duplicated().any()
        self.keys = [*keys, row] if is_repeated else keys
        labels[row] = pd.Series(np.arange(1, wide.rows + 1))

        in_wide, in_header = np.divmod(np.arange(wide.rows * len(header.names)), len(header.names))
        own = [pd.Series(column.array.take(in_wide), name=name) for name, column in labels.items()]
        own.append(pd.Series(header.times.array.take(in_header), name=time))
        own.append(_stacked([wide.columns[at] for at in header.positions]).rename(value))
        super().__init__(wide.original, own)
        self.notes = _notes(wide, header, value)

    def long_options(self, options: Options) -> Options:
        """Translate the user's options into those that describe the long table."""
        *labels, time, value = (column.name for column in self.columns)
        masks, unmasked = masks_of(self.wide, options.mask), np.zeros(self.wide.rows, dtype=bool)
        mask = {value: np.column_stack([masks.get(at, unmasked) for at in self.header.positions]).ravel()}
        ignore = [name for name in labels if name not in self.keys]
        return replace(options, time=time, by=self.keys, columns=[value], ignore=ignore, mask=mask if masks else None)

    def rebuilt(self, changed: Mapping[int, pd.Series]) -> Any:
        """Pivot back. Rows after the last time become new columns, which replace the old times if those are absent."""
        times, values = (changed.get(at, self.columns[at]) for at in (self.width - 2, self.width - 1))
        times = times.iloc[: len(times) // self.wide.rows]
        cells = [values.iloc[step :: len(times)].reset_index(drop=True) for step in range(len(times))]
        if times.iloc[0] != self.header.times.iloc[0]:
            return self._with_forecasts({}, self._beside_forecasts, times, cells)
        old, updated = len(self.header.positions), {}
        for step, at in enumerate(self.header.positions):
            if (differs := _differs(cells[step], self.columns[-1].iloc[step::old])).any():
                updated[at] = _updated(self.wide.columns[at], cells[step], differs)
        if len(times) == old:
            return self.wide.rebuilt(updated)
        return self._with_forecasts(updated, range(self.wide.width), times.iloc[old:], cells[old:])

    def marks_like(self, data: Any, marks: np.ndarray) -> Any:
        output = table_of(data)
        cells = np.zeros((output.rows, output.width), dtype=marks.dtype)
        cells[:, self._time_positions(output)] = marks[:, -1].reshape(output.rows, -1)
        return output.marks_like(data, cells)

    def output_rows(self, source: Indices) -> Indices:
        return np.arange(self.wide.rows)

    def future_marks(self, data: Any, is_future: Mask) -> Mask:
        output = table_of(data)
        marks = np.zeros(output.width, dtype=bool)
        marks[self._time_positions(output)] = is_future.reshape(output.rows, -1)[0]
        return marks

    def _with_forecasts(
        self, updated: Mapping[int, pd.Series], kept: Sequence[int], times: pd.Series, cells: list[pd.Series]
    ) -> Any:
        """Build the wide table from its ``kept`` columns, with one for each later time next to the latest."""
        names, latest = self.header.names_of(times), self.header.positions[-1]
        if taken := [at for at in range(self.wide.width) if self.wide.name(at) in names]:
            raise DataError(
                f"A forecast would be named like the column {self.wide.labels(taken)}, which is not used as a time. "
                "Remove or rename that column."
            )
        new = [_as_new(each, self.wide.columns[latest]).rename(name) for name, each in zip(names, cells, strict=True)]
        is_newest_first = latest < self.header.positions[0]
        at = int(np.searchsorted(kept, latest + (not is_newest_first)))
        return self.wide.rearranged(updated, [*kept[:at], *(new[::-1] if is_newest_first else new), *kept[at:]])

    def _time_positions(self, output: Table) -> list[int]:
        """Where the times stand in a rebuilt table, from the earliest to the latest."""
        before = {self.wide.name(at) for at in range(self.wide.width)}
        names = [output.name(at) for at in range(output.width)]
        new, old = [at for at, name in enumerate(names) if name not in before], self.header.positions
        if old[-1] < old[0]:
            new, old = new[::-1], [at + len(new) * (at >= old[-1]) for at in old]
        else:
            old = [at + len(new) * (at > old[-1]) for at in old]
        return old + new if output.width - len(new) == self.wide.width else new


def unpivoted(table: Table, options: Options) -> tuple[Table, Options]:
    """Return the long table and its options if the times run across the header, and otherwise what was given."""
    if not (header := times_across(table, options)):
        return table, options
    assert isinstance(table, FrameTable)
    if table.excerpt:
        raise DataError(
            "The times run across the header, and such a table cannot be filled in parts. Load it as one DataFrame "
            f"or file, or fill down its columns with {DOWN}."
        )
    if options.columns is not None:
        raise OptionError(
            f"The times run across the header, so the columns are times and {spelled('columns')} cannot choose among "
            f"them. Leave times out with {spelled('ignore')}, or fill down the columns with {DOWN}."
        )
    long = AcrossTable(table, header, table.find(options.by, "by"))
    return long, long.long_options(options)


def _label_positions(wide: Table, header: HeaderTimes) -> list[int]:
    """Find the columns that may name a row: the index, unless it only counts rows, and what stands before the times.

    Text after the times is more often a flag or a remark, and so serves only where there is nothing else.
    """
    levels = [at for at in wide.levels if wide.name(at) is not None or not is_number(wide.columns[at])]
    leading = [at for at in range(min(header.positions)) if wide.columns[at].dtype.kind != "f"]
    trailing = [at for at in range(max(header.positions) + 1, wide.width) if is_text(wide.columns[at])]
    return levels + sorted(leading, key=lambda at: is_number(wide.columns[at])) or trailing


def _labels(wide: Table, positions: Sequence[int]) -> dict[Hashable, pd.Series]:
    labels: dict[Hashable, pd.Series] = {}
    for at in positions:
        labels[_unused("label" if wide.name(at) is None else wide.name(at), labels)] = wide.columns[at]
    return labels


def _fewest_keys(labels: Mapping[Hashable, pd.Series]) -> list[Hashable]:
    """Choose, from left to right, the labels that tell more rows apart than those before them do."""
    keys: list[Hashable] = []
    group, count = np.zeros(1, dtype=np.int64), 1
    for name, column in labels.items():
        codes = pd.factorize(column.astype(str))[0] + 1
        finer, distinct = pd.factorize(group * (len(codes) + 1) + codes)
        if len(distinct) > count or len(codes) == 1:
            keys.append(name)
            group, count = finer, len(distinct)
    return keys


def _unused(name: Hashable, taken: Mapping[Hashable, object]) -> Hashable:
    while name in taken:
        name = f"{name}_"
    return name


def _stacked(columns: Sequence[pd.Series]) -> pd.Series:
    """Lay out the cells of the columns row by row, in a type that holds them all."""
    present = [column for column in columns if column.notna().any()]
    if not all(map(is_number, present)):
        return pd.Series(
            np.column_stack([column.to_numpy(object, na_value=None) for column in columns]).ravel(), dtype=object
        )
    empty = np.full(len(columns[0]), np.nan)
    values = pd.Series(np.column_stack([floats(column) if is_number(column) else empty for column in columns]).ravel())
    if present and all(column.dtype.kind in "iu" for column in present):
        return values.astype("Int64")
    return values.astype(np.float32) if all(column.dtype == np.float32 for column in present) else values


def _differs(after: pd.Series, before: pd.Series) -> Mask:
    if is_number(before):
        new, old = floats(after), floats(before)
        return (new != old) & ~(np.isnan(new) & np.isnan(old))
    return after.to_numpy(object, na_value=None) != before.to_numpy(object, na_value=None)


def _updated(column: pd.Series, cells: pd.Series, where: Mask) -> pd.Series:
    """Put new cells into a column of the wide table. It keeps its type, unless that cannot hold them."""
    if not is_number(column) and column.notna().any():
        example = column.dropna().iloc[0]
        new = cells[where].map(str, na_action="ignore") if isinstance(example, str) else cells[where]
        return column.mask(where, new.astype(column.dtype) if is_text(column) else new)
    numbers = _as_numbers(cells)
    if not is_number(column):
        return numbers.rename(column.name)
    # A column whose readings happen to be whole may cross a row of fractions.
    is_plain = isinstance(column.dtype, np.dtype)
    if column.dtype.kind != "f" and (numbers[where] % 1 != 0).any():
        column = column.astype("float64" if is_plain else "Float64")
    updated = column.copy()
    updated[where] = numbers[where].astype(column.dtype).array
    return updated


def _as_numbers(cells: pd.Series) -> pd.Series:
    if not is_number(cells):
        cells = pd.to_numeric(cells.map(lambda cell: str(cell).replace(",", ".")), errors="coerce")
    return pd.Series(floats(cells))


def _as_new(cells: pd.Series, model: pd.Series) -> pd.Series:
    """Give a column of forecasts the type of the latest column, if that can hold them."""
    numbers = _as_numbers(cells)
    fits = model.dtype.kind == "f" or (is_number(model) and (numbers % 1 == 0).all())
    return numbers.astype(model.dtype) if fits else numbers


def _notes(wide: Table, header: HeaderTimes, value: Hashable) -> tuple[str, ...]:
    notes = [
        f"The times run across the header, from {quoted(header.names[0])} to {quoted(header.names[-1])}, so each row "
        f"is a series. Its cells are called {quoted(value)} here. To work down the columns instead, use {DOWN}."
    ]
    if gappy := [at for at in other_numeric_columns(wide, header, set()) if wide.columns[at].hasnans]:
        notes.append(f"Not among those times, and so not filled: {wide.labels(gappy)}.")
    return tuple(notes)
