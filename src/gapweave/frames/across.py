"""Tables whose times run across the header, with one series in each row."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices, Mask
from gapweave.frames.header_times import FEWEST_EVIDENT, HeaderTimes
from gapweave.frames.missing import masks_of
from gapweave.frames.options import Options, says_none
from gapweave.frames.table import FrameTable, Table, floats, is_number, is_text, spread_sample, table_of
from gapweave.frames.time.finding import may_hold_time
from gapweave.frames.wording import quoted, spelled

DOWN = "across=False (--no-across)"
"""How a user says that the times do not run across."""
_MOSTLY_ONE_WAY = 0.8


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
        self._kept = sorted({*range(min(header.positions)), *by} - set(wide.levels))
        labels = _labels(wide, by or _label_positions(wide, header))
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
        """Pivot back. Rows after the last time become new columns, which stand alone if no other rows are given."""
        header, rows = self.header, self.wide.rows
        times, values = (changed.get(at, self.columns[at]) for at in (self.width - 2, self.width - 1))
        times = times.iloc[: len(times) // rows]
        old = len(header.names) if times.iloc[0] == header.times.iloc[0] else 0
        cells = [values.iloc[step :: len(times)].reset_index(drop=True) for step in range(len(times))]

        columns = dict(enumerate(self.wide.columns[: self.wide.width]))
        stacked = self.columns[-1]
        differs = _differs(values.iloc[np.arange(len(values)) % len(times) < old], stacked) if old else None
        updated = {
            at: _updated(columns[at], cells[step], differs[step::old])
            for step, at in enumerate(header.positions)
            if differs is not None and differs[step::old].any()
        }
        if old == len(times):
            return self.wide.rebuilt(updated)

        last, is_newest_first = header.positions[-1], header.positions[-1] < header.positions[0]
        names = header.names_of(times.iloc[old:])
        new = [_as_new(each, columns[last]).rename(name) for name, each in zip(names, cells[old:], strict=True)]
        kept = list(columns) if old else self._kept
        at = int(np.searchsorted(kept, last + (not is_newest_first)))
        return self.wide.rearranged(updated, [*kept[:at], *(new[::-1] if is_newest_first else new), *kept[at:]])

    def marks_like(self, data: Any, marks: Mask) -> Any:
        output = table_of(data)
        cells = np.zeros((output.rows, output.width), dtype=bool)
        cells[:, self._time_positions(output)] = marks[:, -1].reshape(output.rows, -1)
        return output.marks_like(data, cells)

    def output_rows(self, source: Indices) -> Indices:
        return np.arange(self.wide.rows)

    def float_block(self) -> None:
        return None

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


def times_across(table: Table, options: Options) -> HeaderTimes | None:
    """Find the columns that are times, if the options say that there are some or if it is evident."""
    if options.across is False or (
        not options.across and (options.time is not None or not isinstance(table, FrameTable))
    ):
        return None
    if not isinstance(table, FrameTable):
        raise OptionError("across=True is for a DataFrame. Transpose an array, so that its times run down.")
    if options.time is not None and not says_none(options.time):
        raise OptionError(f"With {spelled('across')} the times are in the header. Leave out {spelled('time')}.")
    excluded = {*table.find(options.by, "by"), *table.find(options.ignore, "ignore")}
    names = [None if at in excluded else table.name(at) for at in range(table.width)]
    if options.across:
        return _stated_times(table, names, excluded, options)
    header = HeaderTimes.find(names, options.time_format, FEWEST_EVIDENT)
    if header is None or (header.times.name == "year" and not header.is_in_order):
        return None
    others = sorted(set(range(len(table.columns))) - excluded - set(header.positions))
    has_readings = sum(_holds_numbers(table.columns[at]) for at in header.positions) > len(header.positions) / 2
    is_main_part = len(_unrelated_numbers(table, header, excluded)) <= len(header.positions)
    return header if has_readings and is_main_part and not any(_is_time_axis(table, at) for at in others) else None


def _stated_times(table: Table, names: list[Hashable], excluded: set[int], options: Options) -> HeaderTimes:
    """The columns whose names are times, or else all the numeric ones as consecutive steps."""
    numeric = [at for at in range(table.width) if at not in excluded and _holds_numbers(table.columns[at])]
    if not numeric:
        raise DataError(f"There is no numeric column to fill. The columns are: {table.labels(range(table.width))}.")
    fewest = min(FEWEST_EVIDENT, (len(numeric) + 1) // 2)
    header = None if says_none(options.time) else HeaderTimes.find(names, options.time_format, fewest)
    return header or HeaderTimes.evenly_spaced(names, numeric)


def _holds_numbers(column: pd.Series) -> bool:
    """Whether a column is empty, or has numbers in at least some of its cells, if only as text."""
    if is_number(column) or column.isna().all():
        return True
    return is_text(column) and bool(spread_sample(column, 30).astype(str).str.fullmatch(r"\s*[-+]?[\d.,]*\d\s*").any())


def _unrelated_numbers(table: Table, header: HeaderTimes, excluded: set[int]) -> list[int]:
    """The numeric columns that are neither times nor named after one, as ``2019_filled`` is."""
    stems, taken = tuple(map(str, header.names)), excluded | set(header.positions)
    numeric = (at for at in range(table.width) if at not in taken and is_number(table.columns[at]))
    return [at for at in numeric if not str(table.name(at)).startswith(stems)]


def _is_time_axis(table: Table, position: int) -> bool:
    """Whether a column holds times that run down the table. A date on which each series was updated does not."""
    column = table.columns[position]
    if column.dtype.kind in "Mm" and position >= table.width:
        return True
    try:
        if not may_hold_time(table, position):
            return False
    except DataError:
        return True
    if is_text(column):
        # Dates in text need not sort as their text does. "TIME" may also be the corner above a column of countries.
        present = column.dropna().astype(str)
        return bool(present.str.contains(r"\d").mean() > 0.5 and present.nunique() > 1)
    steps = np.diff(pd.factorize(column, sort=True)[0])
    return bool(steps.any() and max((steps > 0).sum(), (steps < 0).sum()) >= _MOSTLY_ONE_WAY * np.count_nonzero(steps))


def _label_positions(wide: Table, header: HeaderTimes) -> list[int]:
    """The columns that may name a row: the index, unless it only counts rows, and what stands before the times."""
    levels = [at for at in wide.levels if wide.name(at) is not None or not is_number(wide.columns[at])]
    leading = [at for at in range(min(header.positions)) if wide.columns[at].dtype.kind != "f"]
    return levels + sorted(leading, key=lambda at: is_number(wide.columns[at]))


def _labels(wide: Table, positions: Sequence[int]) -> dict[Hashable, pd.Series]:
    labels: dict[Hashable, pd.Series] = {}
    for at in positions:
        labels[_unused("label" if wide.name(at) is None else wide.name(at), labels)] = wide.columns[at]
    return labels


def _fewest_keys(labels: Mapping[Hashable, pd.Series]) -> list[Hashable]:
    """From left to right, the labels that tell more rows apart than those before them do."""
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
    """The cells of the columns, row by row, in a type that holds them all."""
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
    """A column of forecasts, as numbers of the same type as the latest column where that holds them."""
    numbers = _as_numbers(cells)
    fits = model.dtype.kind == "f" or (is_number(model) and (numbers % 1 == 0).all())
    return numbers.astype(model.dtype) if fits else numbers


def _notes(wide: Table, header: HeaderTimes, value: Hashable) -> tuple[str, ...]:
    notes = [
        f"The times run across the header, from {quoted(header.names[0])} to {quoted(header.names[-1])}, so each row "
        f"is a series. Its cells are called {quoted(value)} here. To work down the columns instead, use {DOWN}."
    ]
    if gappy := [at for at in _unrelated_numbers(wide, header, set()) if wide.columns[at].hasnans]:
        notes.append(f"Not among those times, and so not filled: {wide.labels(gappy)}.")
    return tuple(notes)
