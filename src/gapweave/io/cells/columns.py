"""Convert the cells of a file into a table, with each column as numbers or as text."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.rounding import LARGEST_EXACT
from gapweave.io.cells import Cells
from gapweave.io.cells.layout import TableLocation
from gapweave.io.cells.numbers import ParsedNumbers
from gapweave.io.options import ReadOptions

_CELLS_AT_ONCE = 100_000
_EXAMPLE_CELLS = 8
_LONGEST_PADDED_READING = 4
_MOST_PADDED_LABELS = 31
_NANOSECONDS = r"^1\d{18}$"
"""Nanoseconds since 1970, which have too many digits for a float."""


@dataclass(frozen=True)
class Columns:
    """The table of a file, and how each of its columns is written there.

    Attributes:
        positions: For each name, its place in a row.
        examples: For each name, a few of the table's rows that show best how its cells are written.
        marks: For each name, the decimal mark of its numbers.
        decimal: The decimal mark of the file as a whole.
        description: What was guessed, as phrases.
    """

    frame: pd.DataFrame
    positions: dict[str, int]
    examples: dict[str, Indices]
    marks: dict[str, str]
    decimal: str
    description: list[str]


def unique_names(labels: list[str]) -> list[str]:
    """Return a distinct name for each column, adding its position where its label is empty or repeated."""
    names = []
    taken, seen = set(labels), Counter[str]()
    for position, label in enumerate(labels, 1):
        seen[label] += 1
        name = label
        if not label or seen[label] > 1:
            name = f"{label or 'column'}_{position}"
            while name in taken:
                name += "_"
        names.append(name)
    return names


def read_columns(
    cells: Cells, layout: TableLocation, options: ReadOptions, *, separator: str = "", stored: Floats | None = None
) -> Columns:
    """Read every column that has a name or a value.

    Args:
        separator: A hint to the decimal mark, where no number proves it.
        stored: (row, column) The cells that the file holds as numbers and not as text, NaN elsewhere.
    """
    rows = layout.rows
    labels = layout.names + [""] * (int(cells.widths[rows].max()) - len(layout.names))
    positions = {
        name: position
        for position, name in enumerate(unique_names(labels))
        if labels[position] or pc.max(pc.binary_length(cells.text(rows, position))).as_py()
    }
    series = {name: _as_text(cells.text(rows, at)) for name, at in positions.items() if name in options.text_columns}
    examples = {name: _example_rows(column.isna().to_numpy()) for name, column in series.items()}
    others, step = [name for name in positions if name not in series], max(1, _CELLS_AT_ONCE // len(rows))
    blocks = [
        _ColumnBlock.of(cells, rows, {name: positions[name] for name in others[start : start + step]}, stored)
        for start in range(0, len(others), step)
    ]

    proven = {mark for block in blocks for mark in block.proven_marks()}
    marks: dict[str, str] = {}
    settled = set()
    while blocks:  # Popping frees each block's memory once it is used.
        block = blocks.pop(0)
        own = [options.decimal or block.decimal_mark(at, proven, separator) for at in range(len(block.names))]
        settled |= set(np.array(own)[block.readings.is_ambiguous.any(axis=1)])
        values = block.readings.values(own)
        marks.update(zip(block.names, own, strict=True))
        series.update(zip(block.names, block.columns(values), strict=True))
        rank = block.readings.missing.view(np.int8) + ~(np.abs(values) > 0)
        examples.update(zip(block.names, _example_rows(rank), strict=True))
    decimal = options.decimal or ("," if "," in (proven or settled) else ".")
    description = [
        *(["decimal commas"] if decimal == "," else []),
        "no header" if layout.header is None else f"names on line {cells.lines[layout.header]}",
        f"data on lines {cells.lines[rows[0]]} to {cells.lines[rows[-1]]}",
    ]
    frame = pd.DataFrame({name: series[name] for name in positions}, copy=False)
    return Columns(frame, positions, examples, marks, decimal, description)


@dataclass(frozen=True)
class _ColumnBlock:
    """Columns that are read together, so that a wide table costs no more for each cell than a long one."""

    names: list[str]
    lines: Indices
    text: pa.StringArray
    readings: ParsedNumbers

    @classmethod
    def of(cls, cells: Cells, rows: Indices, positions: dict[str, int], stored: Floats | None) -> "_ColumnBlock":
        at = np.array([*positions.values()])
        text = cells.text(rows, at[:, None])
        if stored is None:
            readings = ParsedNumbers.of(text, len(at))
        else:
            is_typed = np.isnan(held := stored[:, at].T)
            typed = ParsedNumbers.of(pc.if_else(is_typed.ravel(), text, "0"), len(at))
            point, comma = np.where(is_typed, (typed.point, typed.comma), held)
            readings = ParsedNumbers(point, comma, typed.missing)
        return cls(list(positions), cells.lines[rows], text, readings)

    def proven_marks(self) -> str:
        """Return the decimal marks that some number proves, in the columns that are mostly numbers."""
        readings = self.readings
        return "".join(compress(readings.marks, readings.is_word.sum(axis=1) < readings.is_number.sum(axis=1)))

    def decimal_mark(self, column: int, proven_in_file: set[str], separator: str) -> str:
        """Choose a column's decimal mark, by its own numbers or else by the rest of the file.

        Raises:
            DataError: If nothing settles it, and a wrong choice would put the cells out of scale with each other.
        """
        readings, own = self.readings, self.readings.marks[column]
        if len(proven := own or proven_in_file) == 1:
            return next(iter(proven))
        ambiguous, point, comma = readings.is_ambiguous[column], readings.point[column], readings.comma[column]
        if not ambiguous.any():
            return "," if separator == ";" and not own else "."
        written = "".join(set(np.where(np.abs(point) < np.abs(comma), ".", ",")[ambiguous].tolist()))
        # Beside 950, the cell 1.234 may well be over a thousand. If all cells are like it, a wrong scale does no harm.
        beside_hundreds = ((point >= 100) & ~ambiguous).any()
        is_usual = written == "." or (written == "," and separator == ";")
        if not own and is_usual and (separator == "," or not beside_hundreds):
            return written
        row = int(ambiguous.argmax())
        raise DataError(
            f"{self._text_of(column)[row].as_py()!r} in column {self.names[column]!r} on line {self.lines[row]} could "
            f"be {point[row]:g} or {comma[row]:g}. Name the decimal mark: --decimal point for the first, "
            "--decimal comma for the second."
        )

    def columns(self, values: Floats) -> Iterator[Any]:
        """Yield each column as numbers, or as text if it holds identifiers or words.

        In a column that mixes words and numbers, the numbers are respelled with a decimal point and no other marks.
        """
        readings = self.readings
        has_numbers, has_words = readings.is_number.sum(axis=1) > 0, readings.is_word.sum(axis=1) > 0
        largest = np.fmax.reduce(np.abs(values), axis=1)
        whole = ~(values > np.floor(values)).any(axis=1) & np.isfinite(largest)
        may_be_identifier = whole & (whole.any() and _loses_digits(self.text).reshape(values.shape).any(axis=1))
        for at, numbers in enumerate(values):
            if may_be_identifier[at] and (exact := _as_identifiers(numbers, self._text_of(at))) is not None:
                yield exact
            elif has_words[at] and not has_numbers[at]:
                yield _as_text(self._text_of(at))
            elif has_words[at]:
                plain = pa.array(numbers, from_pandas=True).cast(pa.string())
                yield pc.if_else(readings.is_word[at], self._text_of(at), plain).to_pandas()
            elif whole[at] and largest[at] < LARGEST_EXACT:
                missing = readings.missing[at]
                yield pd.arrays.IntegerArray(np.where(missing, 0, numbers).astype(np.int64), missing.copy())
            else:
                yield numbers

    def _text_of(self, column: int) -> pa.StringArray:
        return self.text.slice(column * len(self.lines), len(self.lines))


def _example_rows(rank: np.ndarray) -> Indices:
    """Return the first few rows of the lowest rank, for each column."""
    return np.argsort(rank, kind="stable")[..., :_EXAMPLE_CELLS].copy()


def _as_text(text: pa.StringArray) -> pd.Series:
    return pc.if_else(pc.equal(text, ""), None, text).to_pandas()


def _loses_digits(text: pa.StringArray) -> Mask:
    """Return the cells that would change if read as numbers: those with a leading zero or very many digits."""
    length = np.asarray(pc.binary_length(text))
    return (np.asarray(pc.starts_with(text, "0")) & (length > 1)) | (length > 16)


def _as_identifiers(numbers: Floats, text: pa.StringArray) -> pd.Series | None:
    """Return a column of whole numbers with all its digits if they are times or identifiers, and otherwise None."""
    if pc.match_substring_regex(text[:1], _NANOSECONDS)[0].as_py():
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.int64()).to_pandas()
    labels = text.filter(_loses_digits(text))
    labels = labels.filter(pc.match_substring_regex(labels, r"^(0\d+|\d{17,})$"))
    if not len(labels):
        return None
    # A wind direction such as 045 is padded too, but it is short, and has gaps or many values.
    digits, numbers = pc.max(pc.binary_length(labels)).as_py(), numbers[~np.isnan(numbers)]
    most_labels = 1 if len(numbers) < len(text) else min(_MOST_PADDED_LABELS, len(text) // 2 if digits > 2 else np.inf)
    return _as_text(text) if digits > _LONGEST_PADDED_READING or len(np.unique(numbers)) <= most_labels else None
