"""A file that was read, and what is to be written into it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, Protocol

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.rounding import decimals_needed, rounded
from gapweave.frames.kinds import Kind
from gapweave.frames.wording import listed, quoted

_ANY_NUMBER = Kind()


class Filled(Protocol):
    """The part of a ``Reconstruction`` that a file is written from."""

    @property
    def data(self) -> Any: ...
    @property
    def was_filled(self) -> Any: ...
    @property
    def source_rows(self) -> Indices: ...


@dataclass(frozen=True)
class Change:
    """The new cells of one column: its fills, or the times and labels of inserted rows.

    Attributes:
        rows: Their rows in the output table.
        values: What they hold: an array of floats, or a Series of anything else.
        twins: For one that is no new number, such as a station's name, an input row with the same value; otherwise -1.
        decimals: What the floats are rounded to; None for full precision.
    """

    rows: Indices
    values: Any
    twins: Indices
    decimals: int | None = None

    @property
    def has_floats(self) -> bool:
        return isinstance(self.values, np.ndarray)


Added = Change | Mask
"""A column beside another: that one again with other fills, or the marks of its filled cells."""


@dataclass(frozen=True)
class Completion:
    """A filled table, as changes to the table that was read.

    Attributes:
        source_rows: For each output row its input row, -1 if it is inserted.
        beside: For a column, the columns to add after it, by their names.
        templates: For each column of ``data`` that the file lacks, the column whose place and style it shares.
    """

    data: pd.DataFrame
    source_rows: Indices
    changes: dict[str, Change] = field(default_factory=dict)
    beside: dict[str, dict[str, Added]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    templates: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        read: pd.DataFrame,
        result: Filled,
        kinds: Mapping[Any, Kind] = {},
        by: Sequence[str] | None = None,
        *,
        flags: bool = False,
        interval: tuple[pd.DataFrame, pd.DataFrame] | None = None,
        draws: Sequence[pd.DataFrame] = (),
        decimals: Mapping[str, int | None] = {},
    ) -> "Completion":
        """Round the fills like their columns' readings, within their ``kinds``, keeping totals within groups ``by``.

        For one part of a larger table, ``decimals`` names the columns that have fills in any part, with their decimals.
        """
        data, inserted = result.data, result.source_rows < 0
        group = data.groupby(list(by), dropna=False, observed=True).ngroup().to_numpy() if by else None
        changes, drawn = {}, {f"draw_{number}": draw for number, draw in enumerate(draws, 1)}
        suffixed: dict[str, dict[str, Added]] = {}
        for (name, column), filled in zip(data.items(), result.was_filled.to_numpy(bool).T, strict=True):
            rows = filled.nonzero()[0]
            added = suffixed[name] = {"filled": filled} if flags and (len(rows) or name in decimals) else {}
            if len(rows) and np.isnan(numbers := as_floats(column))[rows].all():
                # The fills are the words True and False, and so copies of other cells.
                changes[name] = _copies(read[name], column, rows)
                tables = dict(zip(("lower", "upper"), interval or (), strict=False)) | drawn
                added |= {suffix: _copies(read[name], table[name], rows) for suffix, table in tables.items()}
            elif len(rows):
                kind = kinds.get(name, _ANY_NUMBER)
                readings = as_floats(read[name]) if len(rows) == len(filled) else numbers[~filled]
                places = decimals[name] if name in decimals else decimals_needed(readings)
                places = None if places is None or kind.fitted_decimals is None else max(places, kind.fitted_decimals)
                changes[name] = fills = _fills(numbers, rows, places, kind, group)
                if interval:
                    added |= _ends(fills, kind, *(end[name] for end in interval))
                for suffix, draw in drawn.items():
                    added[suffix] = _fills(as_floats(draw[name]), rows, fills.decimals, _each_alone(kind))
            elif inserted.any() and len(rows := np.flatnonzero(inserted & column.notna().to_numpy())):
                changes[name] = _copies(read[name], column, rows)
        return cls(data, result.source_rows, changes, *name_added_columns(suffixed, set(read.columns)))

    def table(self) -> pd.DataFrame:
        """The whole output, for a file of another format than the input's."""
        columns = {}
        for name, column in self.data.reset_index(drop=True).items():
            for label, cells in {name: self.changes.get(name), **self.beside.get(name, {})}.items():
                if isinstance(cells, np.ndarray):
                    columns[label] = cells.astype(np.int8)
                else:
                    columns[label] = _with_fills(column, cells) if cells else column
        return pd.DataFrame(columns, copy=False)


class Source(ABC):
    """A file that was read.

    Attributes:
        frame: Its table.
        description: How it was read, as a phrase.
        decimal: The decimal mark of its numbers.
        notes: What was odd about it, as whole sentences.
        takes_new_times: Whether ``write`` can add the columns of a completion's ``templates``.
    """

    frame: pd.DataFrame
    description: str
    decimal: str = "."
    notes: tuple[str, ...] = ()
    takes_new_times: bool = False

    @abstractmethod
    def write(self, completion: Completion, stream: BinaryIO) -> tuple[str, ...]:
        """Write the same file with the changes made, and return what the user should know of the result."""


def _fills(numbers: Floats, rows: Indices, decimals: int | None, kind: Kind, group: Indices | None = None) -> Change:
    values = numbers[rows]
    if decimals is not None:
        order = slice(None) if group is None else np.argsort(group[rows], kind="stable")
        values = values.astype(float)
        values[order] = rounded(values[order], decimals, kind.lower, kind.upper, keeping_total=kind.keeps_total)
        if kind.upper - kind.lower < 10.0**-decimals:
            decimals = decimals_needed(values)
    return Change(rows, values, np.full(len(rows), -1), decimals)


def _each_alone(kind: Kind) -> Kind:
    """How to round what is not added up. The interval of an angle may reach past its period, and is not wrapped."""
    return _ANY_NUMBER if kind.period else replace(kind, keeps_total=False)


def _ends(fills: Change, kind: Kind, lower: pd.Series, upper: pd.Series) -> dict[str, Change]:
    """The ends of the intervals, which still hold a fill that a carried remainder has moved."""
    ends = {}
    for suffix, column, outermost in ("lower", lower, np.fmin), ("upper", upper, np.fmax):
        end = _fills(as_floats(column), fills.rows, fills.decimals, _each_alone(kind))
        ends[suffix] = replace(end, values=outermost(end.values, fills.values))
    return ends


def _copies(before: pd.Series, after: pd.Series, rows: Indices) -> Change:
    values, firsts = after.iloc[rows].reset_index(drop=True), before.dropna().drop_duplicates()
    twins = np.append(firsts.index, -1)[pd.Index(firsts).get_indexer(values)]
    if not pd.api.types.is_float_dtype(after):
        return Change(rows, values, twins)
    numbers = as_floats(after)
    return replace(_fills(numbers, rows, decimals_needed(numbers), _ANY_NUMBER), twins=twins)


def name_added_columns(
    suffixed: dict[str, dict[str, Added]], taken: set[str]
) -> tuple[dict[str, dict[str, Added]], list[str]]:
    """The added columns under names that no other column has, and a note on any that is not the usual one."""
    beside: dict[str, dict[str, Added]] = {}
    lengthened = []
    for name, columns in suffixed.items():
        for suffix, cells in columns.items():
            label = f"{name}_{suffix}"
            while label in taken:
                label += "_"
            taken.add(label)
            beside.setdefault(name, {})[label] = cells
            lengthened += [quoted(label)] * label.endswith("_")
    return beside, [f"Added under another name, as the usual one is taken: {listed(lengthened)}."] if lengthened else []


def as_floats(column: pd.Series) -> Floats:
    """The column as floats of its own precision, with NaN for any word."""
    if column.dtype in (np.float64, np.float32):
        return column.to_numpy()
    numbers = column if column.dtype.kind in "iub" else pd.to_numeric(column, errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan)


def _with_fills(column: pd.Series, change: Change) -> pd.Series:
    if column.dtype.kind in "iub" or not change.has_floats:
        filled = column.copy()
        filled.iloc[change.rows] = pd.Series(change.values).astype(column.dtype).array
        return filled
    numbers = as_floats(column).copy()
    numbers[change.rows] = change.values
    filled = pd.Series(numbers)
    words = column.notna() & filled.isna()
    return filled.astype(object).mask(words, column) if words.any() else filled
