"""Numbers as people write them: decimal commas, thousands marks, units, and the spellings of "missing"."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.panel import Floats, Mask

MISSING = frozenset(
    {"", "-", "--", "---", "----", "\u2013", "\u2014", "?", ".", "*", "\\n", "missing", "nil", "none", "null", "(null)"}
    | {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "+nan", "nat", "nodata", "no data"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv", "#wert!"}
)
_MISSING_CELLS = pa.array(MISSING)
SAMPLE_CELLS = 500
LARGEST_EXACT = 2**53
_MOST_DECIMALS = 12

_CURRENCY = r"[$€£¥] ?"
_UNIT = r"\s?(?:[%‰€$£]|°[CF]?)"
_RESPELLINGS = (
    (rf"^(-?){_CURRENCY}|{_UNIT}$", r"\1"),
    (r"^\+", ""),
    ("^[\u2212\u2013]", "-"),
    (r"^\((\d.*)\)$", r"-\1"),
    (r"^(\d.*)-$", r"-\1"),
    ("^(-?\\d{1,3})[ '\u2019](\\d{3})(?:[ '\u2019](\\d{3}))?(?:[ '\u2019](\\d{3}))?\\b", r"\1\2\3\4"),
)
_PLAIN = r"^-?[\d.,]+$"
_SHAPE = re.compile(rf"({_CURRENCY})?[-+]?[\d.,]*?([.,]\d+)?({_UNIT})?")
_LOOSE = re.compile(
    rf"[-+\u2212\u2013(]?(?:{_CURRENCY})?(?:\d{{1,3}}(?:[.,'\u2019\s]\d{{3}})+|\d+|(?=[.,]\d))(?:[.,]\d*)?(?:e[-+]?\d+)?[-)]?(?:{_UNIT})?",
    re.I,
)


def is_number(text: str) -> bool:
    """Whether one cell is a number under any convention."""
    return len(text) < 40 and bool(_LOOSE.fullmatch(normalize("NFKC", text)))


@dataclass(frozen=True)
class Readings:
    """A column read under both conventions. A cell is NaN under one that does not allow it.

    Attributes:
        point: With a decimal point, as in 1,234.5.
        comma: With a decimal comma, as in 1.234,5.
        missing: The cells that say that they have no value.
    """

    point: Floats
    comma: Floats
    missing: Mask

    @classmethod
    def of(cls, cells: pa.StringArray) -> "Readings":
        missing = np.asarray(pc.is_in(pc.ascii_lower(cells), _MISSING_CELLS))
        present = pc.if_else(missing, None, cells)
        sample = cls(*_read_both_ways(cells.take(np.flatnonzero(~missing)[:SAMPLE_CELLS])), missing)
        # Most columns show their convention early, and then hold nothing that a plain conversion refuses.
        if sample.marks and not sample.is_word.any():
            plain = present if sample.marks == {"."} else _with_decimal_point(present)
            with suppress(pa.ArrowInvalid):
                values, refused = _floats(plain), np.full(len(cells), np.nan)
                return cls(values, refused, missing) if plain is present else cls(refused, values, missing)
        elif not sample.is_word.any():
            with suppress(pa.ArrowInvalid):
                values = _floats(present.cast(pa.int64()))
                return cls(values, values, missing)
        distinct = pc.dictionary_encode(present, null_encoding="encode")
        point, comma = _read_both_ways(distinct.dictionary)
        return cls(point[np.asarray(distinct.indices)], comma[np.asarray(distinct.indices)], missing)

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks for which some cell is proof, since it can be read in no other way."""
        no_point, no_comma = np.isnan(self.point), np.isnan(self.comma)
        return {mark for mark, proof in ((".", no_comma & ~no_point), (",", no_point & ~no_comma)) if proof.any()}

    @property
    def is_ambiguous(self) -> Mask:
        return (self.point < self.comma) | (self.point > self.comma)

    @property
    def is_word(self) -> Mask:
        """The cells that are not numbers."""
        return np.isnan(self.point) & np.isnan(self.comma)

    @property
    def is_mostly_numbers(self) -> bool:
        return bool(2 * (self.is_word & ~self.missing).sum() < (~self.missing).sum())

    def values(self, mark: str) -> Floats:
        """The numbers, with ``mark`` as the decimal mark wherever a cell can be read both ways."""
        preferred, other = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return np.where(np.isnan(preferred), other, preferred)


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


def decimals_needed(values: np.ndarray) -> int | None:
    """The fewest decimals that hold all the values, rounding noise aside; None if they need full precision."""
    tolerance = 2 * np.finfo(values.dtype).eps
    values = values[np.abs(values) < LARGEST_EXACT].astype(float)
    decimals = 0
    for part in values[:SAMPLE_CELLS], values:
        while len(part := part[np.abs(part.round(decimals) - part) > tolerance * np.abs(part)]):
            decimals += 1
            if decimals > _MOST_DECIMALS:
                return None
    return decimals


def write_numbers(values: Floats, decimals: int | None, mark: str, like: list[str]) -> pa.StringArray:
    """The values as text, with the unit and the trailing zeros that all the cells in ``like`` have."""
    shapes = [shape for cell in like if (shape := _SHAPE.fullmatch(cell)) and re.search("[1-9]", cell)]
    prefixes, fractions, suffixes = ({shape[part] or "" for shape in shapes} for part in (1, 2, 3))
    prefix, suffix = (affixes.pop() if len(affixes) == 1 else "" for affixes in (prefixes, suffixes))
    lengths = {len(fraction) - 1 for fraction in fractions if fraction[:1] in (mark, "")}
    if decimals is not None and len(lengths) == 1:
        decimals = max(decimals, *lengths)
    if decimals is None or np.abs(values).max() * 10.0**decimals >= LARGEST_EXACT:
        digits = pc.replace_substring(pa.array(np.abs(values)).cast(pa.string()), ".", mark)
    else:
        scaled = np.rint(np.abs(values) * 10.0**decimals).astype(np.int64)
        digits = pc.ascii_lpad(pa.array(scaled).cast(pa.string()), decimals + 1, "0")
        digits = pc.binary_replace_slice(digits, -decimals, -decimals, mark) if decimals else digits
    return pc.binary_join_element_wise(pc.if_else(values < 0, "-", ""), prefix, digits, suffix, "")
