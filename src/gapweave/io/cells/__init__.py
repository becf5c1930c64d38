"""Splitting text into rows of cells without losing a byte. The rows may differ in length."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.errors import DataError
from gapweave.core.panel import Indices, Mask
from gapweave.io.inputs import refuse_if_too_large

_LF, _CR, _SPACE = b"\n\r "
_PADDING = " \t\0\xa0\ufeff\x1a"


@dataclass(frozen=True)
class Cells:
    """The cells of a file exactly as they are written, with their quotes and padding.

    Attributes:
        pieces: Each cell, followed by its separator or line end. Joined together, they give the whole file.
        offsets: Where each row starts, counted in cells, and where the last one ends.
        lines: The line of the file, or the row of the sheet, on which each row starts, counted from 1.
        quote: The mark that may enclose a cell, if any.
    """

    pieces: pa.StringArray
    offsets: Indices
    lines: Indices
    quote: str = ""

    @classmethod
    def of_rows(cls, rows: list[list[str]]) -> "Cells":
        pieces = pa.array([piece for row in rows for cell in row for piece in (cell, "")], pa.string())
        return cls(pieces, np.cumsum([0, *map(len, rows)]), np.arange(1, len(rows) + 1))

    @classmethod
    def split(cls, text: bytes, separator: str, quote: str, *, aligned: bool = False) -> "Cells":
        """Find the cells of UTF-8 text without copying it. With ``aligned``, a run of spaces is one separator.

        CSV readers drop the quotes, padding, line ends and odd rows that we must write back, hence this function.
        """
        refuse_if_too_large(len(text))
        octets = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero((octets == ord(separator)) | (octets == _LF) | (octets == _CR)).astype(np.int32)
        marks, before = octets[ends], np.where(ends > 0, octets[ends - 1], _LF)
        is_cut = (marks != _LF) | (before != _CR)
        if aligned:
            is_cut &= (marks != _SPACE) | ~np.isin(before, (_SPACE, _LF, _CR))
        ends, marks = ends[is_cut], marks[is_cut]
        line_ends = ends[marks != ord(separator)]
        if not text.endswith((b"\n", b"\r")):
            ends, marks = np.append(ends, np.int32(len(text))), np.append(marks, np.uint8(_LF))
        if quote.encode() in text and len(unbalanced := _with_odd_quotes(octets, ends, quote)):
            outside = _outside_quotes(text, ends, unbalanced, separator, quote, line_ends)
            ends, marks = ends[outside], marks[outside]

        bounds = np.zeros(2 * len(ends) + 1, np.int32)
        bounds[1::2] = ends
        bounds[2::2] = ends + 1
        returns = np.flatnonzero(marks == _CR)
        bounds[2 * returns + 2] += octets.take(ends[returns] + 1, mode="clip") == _LF
        bounds[-1] = len(text)
        pieces = pa.StringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(text))
        offsets = np.append(0, np.flatnonzero(marks != ord(separator)) + 1)
        return cls(pieces, offsets, np.searchsorted(line_ends, bounds[2 * offsets[:-1]]) + 1, quote)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def widths(self) -> Indices:
        return np.diff(self.offsets)

    def raw(self, rows: Indices, columns: Indices | int) -> pa.StringArray:
        """Return cells as they are written, or null where a row is too short. Rows and columns are broadcast."""
        lacking = (self.widths[rows] <= columns).ravel()
        return self.pieces.take(pa.array(2 * (self.offsets[rows] + columns).ravel(), mask=lacking))

    def text(self, rows: Indices, columns: Indices | int) -> pa.StringArray:
        """Return the same cells as ``raw`` without their quotes and padding, and empty where a row is too short."""
        return self._content(self.raw(rows, columns).fill_null(""))

    def raw_row(self, row: int) -> list[str]:
        return self._pieces_of(row)[::2].to_pylist()

    def text_row(self, row: int) -> list[str]:
        return self._content(self._pieces_of(row)[::2]).to_pylist()

    def line_ends(self, rows: Indices) -> pa.StringArray:
        return self.pieces.take(2 * self.offsets[rows + 1] - 1)

    @cached_property
    def whole_rows(self) -> pa.StringArray:
        """Each row as it is written, with its line end."""
        _, bounds, text = self.pieces.buffers()
        starts = np.frombuffer(bounds, np.int32)[2 * self.offsets]
        return pa.StringArray.from_buffers(len(self), pa.py_buffer(starts), text)

    def is_blank(self, rows: Indices, from_column: int = 0) -> Mask:
        """Tell which of the rows have nothing in ``from_column`` or to the right of it."""
        blank = np.ones(len(rows), bool)
        column, step = from_column, 1
        while len(undecided := np.flatnonzero(blank & (self.widths[rows] > column))):
            empty = pc.equal(self.text(rows[undecided, None], np.arange(column, column + step)), "")
            blank[undecided] = np.asarray(empty).reshape(-1, step).all(axis=1)
            column, step = column + step, 2 * step
        return blank

    def _pieces_of(self, row: int) -> pa.StringArray:
        return self.pieces[2 * self.offsets[row] : 2 * self.offsets[row + 1]]

    def _content(self, cells: pa.StringArray) -> pa.StringArray:
        quotes = np.count_nonzero(np.frombuffer(cells.buffers()[2], np.uint8) == ord(self.quote)) if self.quote else 0
        if not quotes:
            return pc.utf8_trim(cells, _PADDING)
        if quotes == 2 * self._is_enclosed(cells).true_count:
            # No quote is part of what a cell says, as in most files that quote every cell.
            return pc.utf8_trim(cells, _PADDING + self.quote)
        cells = pc.utf8_trim(cells, _PADDING)
        inner = pc.binary_slice(cells.view(pa.binary()), 1, -1).view(pa.string())
        inner = pc.replace_substring(inner, 2 * self.quote, self.quote)
        return pc.utf8_trim(pc.if_else(self._is_enclosed(cells), inner, cells), _PADDING)

    def _is_enclosed(self, cells: pa.StringArray) -> pa.BooleanArray:
        return pc.and_(pc.starts_with(cells, self.quote), pc.ends_with(cells, self.quote))


def _with_odd_quotes(octets: np.ndarray, ends: Indices, quote: str) -> Indices:
    """Find the segments between separators, which end at ``ends``, that hold an odd number of quotes."""
    return np.flatnonzero(np.logical_xor.reduceat(octets == ord(quote), np.append(0, ends[:-1])))


def _outside_quotes(
    text: bytes, ends: Indices, unbalanced: Indices, separator: str, quote: str, line_ends: Indices
) -> Mask:
    """Tell which separators and line ends lie outside quoted cells. Only a quote at its start opens such a cell."""
    segments = pa.StringArray.from_buffers(len(ends), pa.py_buffer(np.append(np.int32(0), ends)), pa.py_buffer(text))
    trimmed = pc.utf8_trim(segments.take(unbalanced), f"{_PADDING}\r\n{separator}")
    can_open, can_close = (np.asarray(test(trimmed, quote)) for test in (pc.starts_with, pc.ends_with))
    # The next unbalanced segment closes an open cell, so in a run of possible openers every second one opens.
    order = np.arange(len(unbalanced))
    opening = np.flatnonzero((order - np.maximum.accumulate(np.where(can_open, -1, order))) % 2)
    if len(unclosed := opening[~np.append(can_close, False)[opening + 1]]):
        raise DataError(
            f"A quote opens on line {np.searchsorted(line_ends, ends[unbalanced[unclosed[0]]]) + 1} and never closes. "
            "If the file is truncated, copy it again or delete that line; otherwise close the quote."
        )
    depth = np.zeros(len(ends), np.int8)
    depth[unbalanced[opening]], depth[unbalanced[opening + 1]] = 1, -1
    return depth.cumsum(dtype=np.int8) == 0
