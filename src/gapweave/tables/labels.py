"""Read a column of text or categories as numbered states, and write such numbers back as the column's own cells."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats
from gapweave.tables.values import ValueColumn

# "None" and "nil" are not among them, since either may well be a state.
_MISSING_WORDS = {"na", "n/a", "nan", "null", "#n/a", "<na>", "\\n", "?", "-", "--"}


def labelled_column(column: pd.Series, position: int, known: Sequence[str] | None = None) -> ValueColumn:
    """Number the column's labels in the order of its categories or of the alphabet, or as they were ``known`` to a fit.

    A label that is new to a fit gets a number that depends on its text alone, and so is the same in every batch.
    """
    which, cells = pd.factorize(column.astype(object))
    labels = list(map(_label, cells))
    if known is None:
        known = [each for each in dict.fromkeys([*map(_label, _categories(column)), *sorted(labels)]) if each]
    numbers = {label: float(len(known) + crc32(label.encode(errors="replace"))) for label in labels if label}
    numbers |= {label: float(number) for number, label in enumerate(known)}
    values = np.array([*(numbers.get(label, np.nan) for label in labels), np.nan])[which]
    return ValueColumn(position, values, whole=True, labels={numbers[label]: label for label in (*known, *numbers)})


def without_missing_labels(value_column: ValueColumn, stated: Sequence[Any]) -> ValueColumn:
    """Return the column with gaps for the labels that ``na=`` states and, unless it says none, for the usual words."""
    assert value_column.labels is not None
    missing = {_label(word).lower() for word in stated if word != "none"}
    missing |= set() if any(word == "none" or word is False for word in stated) else _MISSING_WORDS
    numbers = [number for number, label in value_column.labels.items() if label.lower() in missing]
    is_missing = np.isin(value_column.values, numbers)
    words = tuple(value_column.labels[number] for number in np.unique(value_column.values[is_missing]))
    return replace(value_column, values=np.where(is_missing, np.nan, value_column.values), words=words)


def cells_of(numbers: Floats, column: pd.Series, value_column: ValueColumn) -> np.ndarray:
    """Return for each number a cell of the column with that label, or else the label itself."""
    assert value_column.labels is not None
    own = {_label(cell): cell for cell in [*column.dropna().unique()[::-1], *_categories(column)]}
    cells = {number: own.get(label, label) for number, label in value_column.labels.items()}
    return np.fromiter(map(cells.get, numbers.tolist()), object)


def _categories(column: pd.Series) -> Sequence[Any]:
    return column.dtype.categories if isinstance(column.dtype, pd.CategoricalDtype) else ()


def _label(cell: Any) -> str:
    # A batch that happens to hold only the label 2 may have been read as floats.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
