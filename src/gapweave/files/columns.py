"""From columns of text to a table of numbers and text."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.files.cells import Cells
from gapweave.files.layout import Layout
from gapweave.files.numbers import LARGEST_EXACT, MISSING, SAMPLE_CELLS, Readings, is_number
from gapweave.files.options import ReadOptions

_LONGEST_PADDED_READING = 4
_MOST_PADDED_LABELS = 31
_NANOSECONDS = r"^1\d{18}$"
"""A time since 1970, which a float cannot hold."""


@dataclass(frozen=True)
class Columns:
    """A table, and how its columns stand in the file.

    Attributes:
        positions: For each name, its place in a row.
        marks: For each column that holds numbers, its decimal mark.
        decimal: The decimal mark of the file as a whole.
        description: What was guessed, as phrases.
    """

    frame: pd.DataFrame
    positions: dict[str, int]
    marks: dict[str, str]
    decimal: str
    description: list[str]


def unique_names(labels: list[str]) -> list[str]:
    """Names for columns that may have none, or the same one."""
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
    cells: Cells, layout: Layout, options: ReadOptions, *, separator: str = "", stored: Floats | None = None
) -> Columns:
    """Read every column that has a name or a value.

    Args:
        separator: A hint to the decimal mark, where no number proves it.
        stored: (row, column) The cells that the file holds as numbers and not as text, NaN elsewhere.
    """
    rows = layout.rows
    labels = layout.names + [""] * (int(cells.widths[rows].max()) - len(layout.names))
    positions, series, readings, texts = {}, {}, {}, {}
    for position, name in enumerate(unique_names(labels)):
        text = cells.text(rows, position)
        if not labels[position] and not pc.max(pc.binary_length(text)).as_py():
            continue
        positions[name] = position
        if name not in options.text_columns and _has_numbers(text):
            held = None if stored is None else stored[:, position]
            readings[name], texts[name] = _read(text, held), text
        else:
            series[name] = _as_text(text)

    proven = set().union(*(column.marks for column in readings.values() if column.is_mostly_numbers))
    ambiguous = [name for name, column in readings.items() if column.is_ambiguous.any()]
    marks = {}
    for name in list(readings):
        column, text = readings.pop(name), texts.pop(name)
        marks[name] = options.decimal or _decimal_mark(column, proven, separator)
        if not marks[name]:
            raise _ambiguity(name, column, text, cells.lines[rows])
        series[name] = _as_numbers(column.values(marks[name]), column, text)
    decimal = options.decimal or ("," if "," in (proven or {marks[name] for name in ambiguous}) else ".")
    description = [
        *(["decimal commas"] if decimal == "," else []),
        "no header" if layout.header is None else f"names on line {cells.lines[layout.header]}",
        f"data on lines {cells.lines[rows[0]]} to {cells.lines[rows[-1]]}",
    ]
    frame = pd.DataFrame({name: series[name] for name in positions}, copy=False)
    return Columns(frame, positions, marks, decimal, description)


def _has_numbers(text: pa.StringArray) -> bool:
    """False for dates and labels, which would be slow to read as numbers."""
    spread = text.take(np.arange(0, len(text), max(1, len(text) // SAMPLE_CELLS)))
    sample = [cell for cell in pc.unique(spread).to_pylist() if cell.lower() not in MISSING]
    return len(sample) < SAMPLE_CELLS // 10 or any(map(is_number, sample))


def _read(text: pa.StringArray, stored: Floats | None) -> Readings:
    if stored is None:
        return Readings.of(text)
    is_stored = ~np.isnan(stored)
    typed = Readings.of(pc.if_else(is_stored, "0", text))
    return Readings(np.where(is_stored, stored, typed.point), np.where(is_stored, stored, typed.comma), typed.missing)


def _decimal_mark(column: Readings, proven_in_file: set[str], separator: str) -> str:
    """The decimal mark of a column, or "" if a wrong choice would put its cells out of scale with each other."""
    ambiguous = column.is_ambiguous
    if len(proven := column.marks or proven_in_file) == 1:
        return next(iter(proven))
    if not ambiguous.any():
        return "," if separator == ";" and not column.marks else "."
    written = set(np.where(np.abs(column.point) < np.abs(column.comma), ".", ",")[ambiguous].tolist())
    if column.marks or len(written) > 1:
        return ""
    mark = written.pop()
    if separator == ",":
        return "." if mark == "." else ""
    # 1.234 among 2.5 would be proof. Among 950 it may well be a thousand; among its like, the scale does no harm.
    beside_hundreds = ((column.point >= 100) & ~ambiguous).any()
    return "" if beside_hundreds or (mark == "," and separator != ";") else mark


def _ambiguity(name: str, column: Readings, text: pa.StringArray, lines: Indices) -> DataError:
    at = int(np.argmax(column.is_ambiguous))
    return DataError(
        f"{text[at].as_py()!r} in column {name!r} on line {lines[at]} could be {column.point[at]:g} or "
        f"{column.comma[at]:g}. Name the decimal mark: --decimal point for the first, --decimal comma for the second."
    )


def _as_text(text: pa.StringArray) -> pd.Series:
    return pc.if_else(pc.equal(text, ""), None, text).to_pandas()


def _as_numbers(values: Floats, column: Readings, text: pa.StringArray) -> pd.Series:
    """Numbers; or text, for identifiers and beside words, where the numbers then have their plainest spelling."""
    words = column.is_word & ~column.missing
    numbers = values[~np.isnan(values)]
    whole = bool((numbers == np.trunc(numbers)).all() and np.isfinite(numbers).all())
    if whole and pc.match_substring_regex(text[:1], _NANOSECONDS)[0].as_py():
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.int64()).to_pandas()
    if (words.any() and not len(numbers)) or (whole and _is_identifier(numbers, text)):
        return _as_text(text)
    if words.any():
        return pc.if_else(words, text, pc.cast(pa.array(values, from_pandas=True), pa.string())).to_pandas()
    if whole and len(numbers) and np.abs(numbers).max() < LARGEST_EXACT:
        return pd.Series(pd.arrays.IntegerArray(np.nan_to_num(values).astype(np.int64), column.missing.copy()))
    return pd.Series(values)


def _is_identifier(numbers: Floats, text: pa.StringArray) -> bool:
    """Whether whole numbers would lose digits as numbers: leading zeros, or the last of very many."""
    labels = text.filter(pc.or_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 16)))
    labels = labels.filter(pc.match_substring_regex(labels, r"^(0\d+|\d{17,})$"))
    if not len(labels):
        return False
    # A wind direction such as 045 is padded too, but it is short, and has gaps or many values.
    digits = pc.max(pc.binary_length(labels)).as_py()
    most_labels = 1 if len(numbers) < len(text) else min(_MOST_PADDED_LABELS, len(text) // 2 if digits > 2 else np.inf)
    return digits > _LONGEST_PADDED_READING or len(np.unique(numbers)) <= most_labels
