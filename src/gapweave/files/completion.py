"""A file that was read, and what is to be written into it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pandas as pd

from gapweave.core.panel import Indices, Mask
from gapweave.files.numbers import decimals_needed

if TYPE_CHECKING:
    from gapweave.ahead import ForecastRows
    from gapweave.result import Reconstruction


@dataclass(frozen=True)
class Change:
    """The new cells of one column.

    Attributes:
        rows: Their rows in the output table.
        values: What they hold.
        twins: For one that is not a fill, such as a station's name, an input row with the same value; otherwise -1.
        decimals: What fills are rounded to; None for full precision.
    """

    rows: Indices
    values: pd.Series
    twins: Indices
    decimals: int | None


@dataclass(frozen=True)
class Completion:
    """A filled table, as changes to the table that was read.

    Attributes:
        source_rows: For each output row its input row, -1 if it is inserted.
        beside: For a column, the columns of whole numbers to add after it.
    """

    data: pd.DataFrame
    source_rows: Indices
    changes: dict[str, Change]
    beside: dict[str, list[pd.Series]]

    @classmethod
    def of(cls, read: pd.DataFrame, result: "Reconstruction | ForecastRows", *, flags: bool = False) -> "Completion":
        inserted = result.source_rows < 0
        changes, beside = {}, {}
        for name in read.columns:
            column, filled = result.data[name], result.was_filled[name].to_numpy(bool)
            changed = filled | (inserted & column.notna().to_numpy())
            if changed.any():
                changes[name] = _change(read[name], column, changed, filled)
            if flags and filled.any():
                label = f"{name}_filled"
                while label in read.columns:
                    label += "_"
                beside[name] = [pd.Series(filled.astype(np.int8), name=label)]
        return cls(result.data, result.source_rows, changes, beside)

    def table(self) -> pd.DataFrame:
        """The whole output, for a file of another format than the input's."""
        columns = []
        for name in self.data.columns:
            column = self.data[name].reset_index(drop=True)
            if (change := self.changes.get(name)) and pd.api.types.is_float_dtype(change.values):
                column = _with_fills(column, change)
            columns += [column, *self.beside.get(name, [])]
        return pd.concat(columns, axis=1)


class Source(ABC):
    """A file that was read.

    Attributes:
        frame: Its table.
        description: How it was read, as a phrase.
        decimal: The decimal mark of its numbers.
        notes: What was odd about it, as whole sentences.
    """

    frame: pd.DataFrame
    description: str
    decimal: str = "."
    notes: tuple[str, ...] = ()

    @abstractmethod
    def write(self, completion: Completion, stream: BinaryIO) -> tuple[str, ...]:
        """Write the same file with the changes made, and return what the user should know of the result."""


def _change(before: pd.Series, after: pd.Series, changed: Mask, filled: Mask) -> Change:
    rows = np.flatnonzero(changed)
    values = after.iloc[rows].reset_index(drop=True)
    twins = np.full(len(rows), -1)
    if len(copied := np.flatnonzero(~filled[rows])):
        firsts = before.dropna().drop_duplicates()
        twins[copied] = np.append(firsts.index, -1)[pd.Index(firsts).get_indexer(values.iloc[copied])]
    if not filled.any() and not pd.api.types.is_float_dtype(after):
        return Change(rows, values, twins, None)
    numbers = _numbers(after)
    decimals = decimals_needed(_numbers(before) if filled.all() else numbers[~filled])
    if decimals is None:
        return Change(rows, pd.Series(numbers[rows]), twins, None)
    return Change(rows, pd.Series(numbers[rows].astype(float).round(decimals) + 0.0), twins, decimals)


def _numbers(column: pd.Series) -> np.ndarray:
    """The column as floats of its own precision, with NaN for any word."""
    single = str(column.dtype) == "float32"
    return pd.to_numeric(column, errors="coerce").to_numpy(np.float32 if single else float, na_value=np.nan)


def _with_fills(column: pd.Series, change: Change) -> pd.Series:
    if pd.api.types.is_integer_dtype(column) or pd.api.types.is_bool_dtype(column):
        return column
    numbers = _numbers(column).copy()
    numbers[change.rows] = change.values
    filled = pd.Series(numbers, name=column.name)
    words = column.notna() & filled.isna()
    return filled.astype(object).mask(words, column) if words.any() else filled
