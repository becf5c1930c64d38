"""The cells that ``mask=`` marks, given as true and false values or as conditions such as ``Ustar<0.3``."""

import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.core.panel import Mask
from gapweave.tables.table import Table, as_stored
from gapweave.tables.values import value_column_of
from gapweave.tables.wording import counted, spelled

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_COMPARISON = re.compile(rf"(.*[^:,])({'|'.join(_COMPARISONS)}) *([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?) *")


@dataclass(frozen=True)
class Condition:
    """A test of one column of a table.

    Attributes:
        source: The position of that column.
        comparison: A sign such as ``<``, or ``:`` for a list of values.
        operand: What follows the sign.
    """

    source: int
    comparison: str
    operand: str

    @classmethod
    def parsed(cls, table: Table, text: str) -> Self:
        match = _COMPARISON.fullmatch(text)
        name, comparison, operand = match.groups() if match else text.rpartition(":")
        if not name:
            raise OptionError(f"{spelled('mask')} takes a condition like Ustar<0.3 or quality:bad,poor, not {text!r}.")
        return cls(table.find([name.strip() if match else name], "mask")[0], comparison, operand)

    def holds(self, table: Table) -> Mask:
        """Mark the rows that meet the condition. An empty cell meets none."""
        column = table.columns[self.source]
        if self.comparison == ":":
            return column.astype("string").str.removesuffix(".0").isin(self._listed).to_numpy(bool)
        if not (numbers := value_column_of(column, self.source, asked=True)):
            raise OptionError(f"{spelled('mask')} compares {table.label(self.source)} with a number, but it has none.")
        limit = as_stored(float(self.operand.replace(",", ".")), column)
        return _COMPARISONS[self.comparison](numbers.values, limit) & ~np.isnan(numbers.values)

    @property
    def _listed(self) -> list[str]:
        return [value.removesuffix(".0") for value in self.operand.split(",")]


def masks_of(table: Table, mask: Any) -> dict[int, Mask]:
    """Return the cells that ``mask=`` marks, by the position of their column."""
    given = {name: marks for name, marks in mask.items() if not texts_of(marks)} if isinstance(mask, Mapping) else mask
    cells = {} if mask is None or texts_of(mask) else _given_masks(table, given)
    for at, condition in conditions_of(table, mask):
        cells[at] = cells.get(at, False) | condition.holds(table)
    return cells


def _given_masks(table: Table, mask: Any) -> dict[int, Mask]:
    if isinstance(mask, pd.DataFrame | pd.Series) and isinstance(table.original, pd.DataFrame | pd.Series):
        index = table.original.index
        if not mask.index.equals(index) and mask.index.is_unique and mask.index.isin(index).all():
            mask = mask.reindex(index, fill_value=False)
    if isinstance(mask, pd.DataFrame) and mask.columns.is_unique:
        mask = dict(mask.items())
    if isinstance(mask, Mapping):
        cells = {at: np.asarray(pd.Series(marks).fillna(False)) for at, marks in table.by_column(mask, "mask").items()}
    else:
        marks = np.asarray(mask)
        marks = marks.reshape(table.rows, -1) if marks.shape == table.original.shape else marks
        cells = dict(enumerate(marks.T if marks.shape == (table.rows, table.width) else [marks] * table.width))
    for marks in cells.values():
        if marks.shape != (table.rows,) or not np.isin(marks, (0, 1)).all():
            raise OptionError(
                f"mask= must be True or False for each cell or for each of the {counted(table.rows, 'row')}. It has "
                f"the shape {marks.shape} and the type {marks.dtype}."
            )
    return {at: marks.astype(bool) for at, marks in cells.items()}


def texts_of(marks: Any) -> list[str]:
    """Return the conditions that one column's mask consists of, or none if it is given as true and false values."""
    texts = [marks] if isinstance(marks, str) else marks if isinstance(marks, list | tuple) else []
    return list(texts) if all(isinstance(text, str) for text in texts) else []


def is_stated_by_conditions(mask: Any) -> bool:
    """Whether a mask holds only conditions, so that it serves any part of a table."""
    return all(map(texts_of, mask.values())) if isinstance(mask, Mapping) else bool(texts_of(mask))


def conditions_of(table: Table, mask: Any) -> Iterator[tuple[int, Condition]]:
    """Yield the position of each column to mask by a condition, with that condition.

    A condition that is given for all columns spares the one that it tests.
    """
    if isinstance(mask, Mapping):
        for at, marks in table.by_column(mask, "mask").items():
            yield from ((at, Condition.parsed(table, text)) for text in texts_of(marks))
        return
    for condition in (Condition.parsed(table, text) for text in texts_of(mask)):
        yield from ((at, condition) for at in range(table.width) if at != condition.source)


def mask_sources(table: Table, mask: Any) -> list[int]:
    """Return the columns that conditions test and do not mask."""
    pairs = list(conditions_of(table, mask))
    return sorted({condition.source for _, condition in pairs} - {at for at, _ in pairs})
