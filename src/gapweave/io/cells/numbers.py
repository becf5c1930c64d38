"""Numbers as people write them: decimal commas, thousands marks, units, and the spellings of "missing"."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.panel import Floats, Mask

MISSING = frozenset(
    {"", "-", "--", "---", "----", "\u2013", "\u2014", "?", ".", "*", "\\n", "missing", "nil", "none", "null", "(null)"}
    | {":", "..", "...", "\u2026"}
    | {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "+nan", "nat", "nodata", "no data"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv", "#wert!"}
)
_MISSING_CELLS = pa.array(MISSING)
_SAMPLE_CELLS, _FEWEST_SAMPLE_CELLS = 500, 8
_MOST_WORDS_FOR_MISSING = 50

CURRENCY = r"[$€£¥] ?"
UNIT = r"\s?(?:[%‰€$£]|°[CF]?)"
_RESPELLINGS = (
    (rf"^(-?){CURRENCY}|{UNIT}$", r"\1"),
    (r"^\+", ""),
    ("^[\u2212\u2013]", "-"),
    (r"^\((\d.*)\)$", r"-\1"),
    (r"^(\d.*)-$", r"-\1"),
    ("^(-?\\d{1,3})[ '\u2019](\\d{3})(?:[ '\u2019](\\d{3}))?(?:[ '\u2019](\\d{3}))?\\b", r"\1\2\3\4"),
)
_PLAIN = r"^-?[\d.,]+$"
_LOOSE = re.compile(
    rf"[-+\u2212\u2013(]?(?:{CURRENCY})?(?:\d{{1,3}}(?:[.,'\u2019\s]\d{{3}})+|\d+|(?=[.,]\d))(?:[.,]\d*)?(?:e[-+]?\d+)?[-)]?(?:{UNIT})?",
    re.I,
)


def is_number(text: str) -> bool:
    """Whether one cell is a number under any convention."""
    return len(text) < 40 and bool(_LOOSE.fullmatch(normalize("NFKC", text)))


@dataclass(frozen=True)
class ParsedNumbers:
    """Cells read with both decimal marks, as (column, row) arrays. A cell is NaN under a mark that cannot read it.

    Attributes:
        point: With a decimal point, as in 1,234.5.
        comma: With a decimal comma, as in 1.234,5.
        missing: The cells that are empty, or hold a word such as NA.
    """

    point: Floats
    comma: Floats
    missing: Mask

    @classmethod
    def of(cls, cells: pa.StringArray, columns: int = 1) -> Self:
        """Read the cells of that many columns, which are laid end to end in one array."""
        missing = np.asarray(pc.is_in(pc.ascii_lower(cells), _MISSING_CELLS)).reshape(columns, -1)
        present, rows = pc.if_else(missing.ravel(), None, cells), missing.shape[1]
        spread = np.linspace(0, rows - 1, np.clip(rows // 50, _FEWEST_SAMPLE_CELLS, _SAMPLE_CELLS), dtype=int)
        sampled = present.take((rows * np.arange(columns)[:, None] + spread).ravel())
        point, comma = np.reshape(_read_both_ways(sampled), (2, columns, -1))
        sample = cls(point, comma, missing[:, spread])
        conventions = np.where(sample.is_word.any(axis=1), "any", sample.marks)
        for column in np.flatnonzero(sample.is_word.any(axis=1) & ~sample.is_number.any(axis=1)):
            # Dates and labels would be slow to read as numbers.
            if len(sampled.slice(column * len(spread), len(spread)).unique()) > _MOST_WORDS_FOR_MISSING:
                conventions[column] = "no"
        point, comma = np.full((2, columns, rows), np.nan)
        for convention in set(conventions) - {"no"}:
            chosen = conventions == convention
            alike = present if chosen.all() else present.filter(chosen.repeat(rows))
            point[chosen], comma[chosen] = (values.reshape(-1, rows) for values in _converted(alike, convention))
        return cls(point, comma, missing)

    @cached_property
    def marks(self) -> list[str]:
        """For each column, the decimal marks for which some cell is proof, since it can be read in no other way."""
        no_point, no_comma = np.isnan(self.point), np.isnan(self.comma)
        proofs = np.column_stack([(no_comma & ~no_point).any(axis=1), (no_point & ~no_comma).any(axis=1)])
        return ["." * point + "," * comma for point, comma in proofs.tolist()]

    @cached_property
    def is_ambiguous(self) -> Mask:
        return (self.point < self.comma) | (self.point > self.comma)

    @cached_property
    def is_number(self) -> Mask:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @cached_property
    def is_word(self) -> Mask:
        return ~self.is_number & ~self.missing

    def values(self, marks: list[str]) -> Floats:
        """Return the numbers, using each column's decimal mark wherever a cell can be read both ways."""
        prefers_point = (np.array(marks) == ".")[:, None]
        return np.where(np.isnan(self.comma) | (prefers_point & ~np.isnan(self.point)), self.point, self.comma)


def _converted(cells: pa.StringArray, marks: str) -> tuple[Floats, Floats]:
    """Read the cells with a decimal point and with a decimal comma.

    A plain cast is tried first, since it is fast and suits most columns once a sample has shown their ``marks``.
    """
    refused = np.broadcast_to(np.nan, len(cells))
    with suppress(pa.ArrowInvalid):
        if marks == ".":
            return _floats(cells), refused
        if marks == ",":
            return refused, _floats(_with_decimal_point(cells))
        if marks == "":
            return (whole := _floats(cells.cast(pa.int64()))), whole
    distinct = pc.dictionary_encode(cells, null_encoding="encode")
    point, comma = _read_both_ways(distinct.dictionary)
    return point[np.asarray(distinct.indices)], comma[np.asarray(distinct.indices)]


def _floats(cells: pa.Array) -> Floats:
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)


def _with_decimal_point(cells: pa.StringArray) -> pa.StringArray:
    """Exchange the marks, so that a stray point is refused and not taken for a decimal mark."""
    return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")


def _read_both_ways(cells: pa.StringArray) -> tuple[Floats, Floats]:
    unusual = pc.invert(pc.match_substring_regex(cells, _PLAIN)).fill_null(False)
    if unusual.true_count:
        respelled = pc.utf8_normalize(cells.filter(unusual), "NFKC")
        for pattern, replacement in _RESPELLINGS:
            respelled = pc.replace_substring_regex(respelled, pattern, replacement)
        cells = pc.replace_with_mask(cells, unusual, respelled)
    return _read(cells, ".", ","), _read(cells, ",", ".")


def _read(cells: pa.StringArray, decimal: str, thousands: str) -> Floats:
    fraction = rf"([{decimal}]\d*)?"
    grouped = rf"[1-9]\d{{0,2}}([{thousands}]\d{{3}})+{fraction}"
    pattern = rf"(?i)^-?({grouped}|(\d+{fraction}|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    numbers = pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)
    return _floats(pc.replace_substring(pc.replace_substring(numbers, thousands, ""), decimal, "."))
