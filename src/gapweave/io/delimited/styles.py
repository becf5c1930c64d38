"""Formatting new cells of delimited text like the old cells of their column."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.panel import Floats
from gapweave.core.rounding import LARGEST_EXACT
from gapweave.io.cells.numbers import CURRENCY, UNIT

_SHAPE = re.compile(rf"(?=.*[1-9])({CURRENCY})?[-+]?[\d.,]*?([.,]\d+)?({UNIT})?")
"""Captures a number's currency sign, decimals and unit. It skips zeros, which often have decimals of their own."""


@dataclass(frozen=True)
class CellStyle:
    """The quoting, padding and number format of a column. Columns of equal style are formatted in one call.

    Attributes:
        indent: The space that follows each separator, if there is one.
        width: The length to which cells are padded on the left, or 0.
        decimals: How many decimals numbers get, or None for full precision.
        mark: The decimal mark.
        prefix, suffix: The currency sign before a number, and the unit after it.
    """

    separator: str = ","
    quote: str = '"'
    always_quoted: bool = False
    indent: str = ""
    width: int = 0
    decimals: int | None = None
    mark: str = "."
    prefix: str = ""
    suffix: str = ""

    @classmethod
    def like(cls, cell: str, separator: str, quote: str) -> Self:
        """Return the style that has the quotes and the padding of this cell."""
        is_aligned = cell.startswith(" " if separator == " " else "  ")
        indent = " " if cell.startswith(" ") and not is_aligned else ""
        return cls(separator, quote, cell.lstrip().startswith(quote), indent, len(cell) if is_aligned else 0)

    def for_numbers(self, examples: list[str], mark: str, decimals: int | None) -> Self:
        """Return this style with a number format: the unit and the trailing zeros that all the examples share."""
        shapes = {shape.groups("") for cell in examples if (shape := _SHAPE.fullmatch(cell))}
        prefixes, fractions, suffixes = map(set, zip(*shapes or [("", "", "")], strict=True))
        prefix, suffix = (affixes.pop() if len(affixes) == 1 else "" for affixes in (prefixes, suffixes))
        lengths = {len(fraction) - 1 for fraction in fractions if fraction[:1] in (mark, "")}
        if decimals is not None and len(lengths) == 1:
            decimals = max(decimals, *lengths)
        return replace(self, decimals=decimals, mark=mark, prefix=prefix, suffix=suffix)

    def numbers(self, values: Floats) -> pa.StringArray:
        """Format the values as cells."""
        sizes, decimals = np.abs(values), self.decimals
        if decimals is None:
            digits = pa.array(sizes).cast(pa.string())
            # Arrow gives an exponent to numbers as small as a country's income.
            if (large := (sizes >= 1e10) & (sizes < LARGEST_EXACT)).any():
                in_full = pa.array(np.format_float_positional(size, trim="-") for size in sizes[large])
                digits = pc.replace_with_mask(digits, large, in_full)
            digits = pc.replace_substring(digits, ".", self.mark)
        else:
            too_long = sizes >= LARGEST_EXACT / 10.0**decimals
            units = np.rint(np.where(too_long, 0, sizes) * 10.0**decimals).astype(np.int64)
            digits = pc.ascii_lpad(pa.array(units).cast(pa.string()), decimals + 1, "0")
            digits = pc.binary_replace_slice(digits, -decimals, -decimals, self.mark) if decimals else digits
            if too_long.any():
                digits = pc.replace_with_mask(digits, too_long, CellStyle("|", mark=self.mark).numbers(sizes[too_long]))
        if self.prefix or self.suffix or (values < 0).any():
            digits = pc.binary_join_element_wise(pc.if_else(values < 0, "-", ""), self.prefix, digits, self.suffix, "")
        return self.texts(digits, are_plain=self.separator not in f"-{self.prefix}{self.mark}{self.suffix}")

    def texts(self, cells: pa.StringArray, *, are_plain: bool = False) -> pa.StringArray:
        """Quote and pad the cells. Those that ``are_plain`` hold no separator, quote or line end."""
        quote = self.quote
        if self.always_quoted or not are_plain:
            escaped = cells if are_plain else pc.replace_substring(cells, quote, 2 * quote)
            enclosed = pc.binary_join_element_wise(quote, escaped, quote, "")
            special = rf"[\x{ord(self.separator):02x}{quote}\r\n]"
            cells = pc.if_else(self.always_quoted or pc.match_substring_regex(cells, special), enclosed, cells)
        if self.indent:
            return pc.binary_join_element_wise(self.indent, cells, "")
        return pc.utf8_lpad(cells, self.width) if self.width else cells
