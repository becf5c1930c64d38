"""A fill, expressed as the changes to make to the file that was read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.rounding import decimals_needed, rounded
from gapweave.tables.kinds import Kind
from gapweave.tables.wording import listed, quoted

if TYPE_CHECKING:
    from gapweave.result import FilledRows

_UNCONSTRAINED = Kind()


class FilledTable(NamedTuple):
    """The three fields of a ``Reconstruction`` that a file is written from."""

    data: pd.DataFrame
    was_filled: pd.DataFrame
    source_rows: Indices


@dataclass(frozen=True)
class Change:
    """The new cells of one column: its fills, or the times and labels of inserted rows.

    Attributes:
        rows: The rows of the output table in which the new cells stand.
        values: An array of floats, or a Series of any other type.
        twins: For a cell that repeats an input value, such as a station's name, an input row to copy; otherwise -1.
        decimals: The decimals to which the floats are rounded, or None for full precision.
    """

    rows: Indices
    values: Any
    twins: Indices
    decimals: int | None = None

    @property
    def has_floats(self) -> bool:
        return isinstance(self.values, np.ndarray)


Added = Change | Mask
"""An added column: a copy of a column with other fills, such as an interval's end, or flags or grades of its fills."""


@dataclass(frozen=True)
class Completion:
    """A filled table, as changes to the table that was read.

    Attributes:
        data: The filled table, before any rounding.
        source_rows: The input row of each output row, or -1 if it is inserted.
        changes: The new cells of each column that has any.
        beside: For each column, the columns to add after it, by their names.
        templates: For each column of ``data`` that the file lacks, the column whose place and style it shares.
        styled_like: For a column of the file with no reading to show its style, a column that shows it.
        is_resampled: Whether its rows are at another step, so that the file's types may not hold them.
    """

    data: pd.DataFrame
    source_rows: Indices
    changes: dict[str, Change] = field(default_factory=dict)
    beside: dict[str, dict[str, Added]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    templates: dict[str, str] = field(default_factory=dict)
    styled_like: dict[str, str] = field(default_factory=dict)
    is_resampled: bool = False

    @classmethod
    def of(
        cls,
        read: pd.DataFrame,
        result: "FilledRows | FilledTable",
        kinds: Mapping[Any, Kind] = {},
        by: Sequence[str] | None = None,
        *,
        flags: bool = False,
        interval: tuple[pd.DataFrame, pd.DataFrame] | None = None,
        draws: Sequence[pd.DataFrame] = (),
        quality: pd.DataFrame | None = None,
        decimals: Mapping[str, int | None] = {},
    ) -> "Completion":
        """Collect the new cells of a result, and round each column's fills to the decimals of its readings.

        Args:
            read: The table as it was read from the file.
            kinds: Each column's bounds, and whether rounding must preserve its total.
            by: The columns of group labels. A total is preserved within each group.
            flags, interval, draws, quality: What to add after each column that has fills.
            decimals: For one part of a larger table, the decimals of each column that has fills in any part.
        """
        data, inserted = result.data, result.source_rows < 0
        group = data.groupby(list(by), dropna=False, observed=True).ngroup().to_numpy() if by else None
        changes, drawn = {}, {f"draw_{number}": draw for number, draw in enumerate(draws, 1)}
        suffixed: dict[str, dict[str, Added]] = {}
        for (name, column), filled in zip(data.items(), result.was_filled.to_numpy(bool).T, strict=True):
            rows = filled.nonzero()[0]
            added = suffixed[name] = {"filled": filled} if flags and (len(rows) or name in decimals) else {}
            if quality is not None and len(rows):
                added["quality"] = quality[name].to_numpy(np.int8)
            kind = kinds.get(name, _UNCONSTRAINED)
            if len(rows) and (np.isnan(numbers := as_floats(column))[rows].all() or kind.labelled):
                # The fills are labels, or the words True and False, and so copies of other cells.
                changes[name] = _copied_cells(read[name], column, rows)
                tables = dict(zip(("lower", "upper"), interval or (), strict=False)) | drawn
                added |= {suffix: _copied_cells(read[name], table[name], rows) for suffix, table in tables.items()}
            elif len(rows):
                readings = as_floats(read[name]) if len(rows) == len(filled) else numbers[~filled]
                places = decimals[name] if name in decimals else decimals_needed(readings)
                places = None if places is None or kind.fitted_decimals is None else max(places, kind.fitted_decimals)
                changes[name] = fills = _rounded_fills(numbers, rows, places, kind, group)
                if interval:
                    added |= _interval_ends(fills, kind, *(end[name] for end in interval))
                for suffix, draw in drawn.items():
                    like = _UNCONSTRAINED if kind.period else kind
                    added[suffix] = _rounded_fills(as_floats(draw[name]), rows, fills.decimals, like, group)
            elif inserted.any() and len(rows := np.flatnonzero(inserted & column.notna().to_numpy())):
                changes[name] = _copied_cells(read[name], column, rows)
        return cls(data, result.source_rows, changes, *name_added_columns(suffixed, set(read.columns)))

    def table(self) -> pd.DataFrame:
        """Build the whole output as a DataFrame, to be written in another format than the input's."""
        columns = {}
        for name, column in self.data.reset_index(drop=True).items():
            for label, cells in {name: self.changes.get(name), **self.beside.get(name, {})}.items():
                if isinstance(cells, np.ndarray):
                    columns[label] = cells.astype(np.int8)
                else:
                    columns[label] = _with_fills(column, cells) if cells else column
        return pd.DataFrame(columns, copy=False)


def _rounded_fills(
    numbers: Floats, rows: Indices, decimals: int | None, kind: Kind, group: Indices | None = None
) -> Change:
    values = numbers[rows]
    if decimals is not None:
        order = slice(None) if group is None else np.argsort(group[rows], kind="stable")
        values = values.astype(float)
        values[order] = rounded(values[order], decimals, kind.lower, kind.upper, keeping_total=kind.keeps_total)
        if kind.upper - kind.lower < 10.0**-decimals:
            decimals = decimals_needed(values)
    return Change(rows, values, np.full(len(rows), -1), decimals)


def _rounded_singly(kind: Kind) -> Kind:
    """Return the constraints on the ends of intervals. These keep no total, and an angle's may pass its period."""
    return _UNCONSTRAINED if kind.period else replace(kind, keeps_total=False)


def _interval_ends(fills: Change, kind: Kind, lower: pd.Series, upper: pd.Series) -> dict[str, Change]:
    """Round the ends of the intervals, and widen any that would no longer contain its rounded fill."""
    ends = {}
    for suffix, column, outermost in ("lower", lower, np.fmin), ("upper", upper, np.fmax):
        end = _rounded_fills(as_floats(column), fills.rows, fills.decimals, _rounded_singly(kind))
        ends[suffix] = replace(end, values=outermost(end.values, fills.values))
    return ends


def _copied_cells(before: pd.Series, after: pd.Series, rows: Indices) -> Change:
    """Describe new cells that are no estimates, such as labels and times, as copies of input cells where possible."""
    values, firsts = after.iloc[rows].reset_index(drop=True), before.dropna().drop_duplicates()
    twins = np.append(firsts.index, -1)[pd.Index(firsts).get_indexer(values)]
    if not pd.api.types.is_float_dtype(after):
        return Change(rows, values, twins)
    numbers = as_floats(after)
    return replace(_rounded_fills(numbers, rows, decimals_needed(numbers), _UNCONSTRAINED), twins=twins)


def name_added_columns(
    suffixed: dict[str, dict[str, Added]], taken: set[str]
) -> tuple[dict[str, dict[str, Added]], list[str]]:
    """Name each added column NAME_suffix. A name that is taken gets a trailing underscore, and a note says so."""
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
    """Convert a column to floats of its own precision, with NaN for any word."""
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
