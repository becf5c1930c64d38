"""Reading and writing CSV and other delimited text."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from gapweave.core.errors import DataError
from gapweave.io.cells import Cells
from gapweave.io.cells.columns import read_columns
from gapweave.io.cells.layout import TableLocation, find_layout
from gapweave.io.completion import Completion
from gapweave.io.delimited.dialect import SEPARATORS, decode, find_dialect
from gapweave.io.delimited.rewriting import DelimitedWriter
from gapweave.io.input_file import InputFile
from gapweave.io.options import ReadOptions


class DelimitedFile(InputFile):
    """A text file that was read, with all that is needed to write it back in the same dialect."""

    takes_new_times = True

    def __init__(self, content: bytes, options: ReadOptions) -> None:
        self.encoding, text = decode(content, options.encoding)
        separator, self.quote = find_dialect(text)
        self.separator = options.separator or separator
        self.cells, layout = self._split(text, options)
        self.layout = self._check_widths(layout)
        self.columns = read_columns(self.cells, self.layout, options, separator=self.separator)
        self.frame, self.decimal = self.columns.frame, self.columns.decimal
        pa.default_memory_pool().release_unused()  # NumPy cannot reuse memory that Arrow holds in reserve.
        parts = [self.encoding.name, SEPARATORS.get(self.separator, repr(self.separator))]
        self.description = ", ".join([*parts, *self.columns.description])

    def _split(self, text: bytes, options: ReadOptions) -> tuple[Cells, TableLocation]:
        """Split the text into cells, and find the table among them.

        A run of spaces is first read as one separator. If that leaves some rows short, each space is one.
        """
        for aligned in (True, False) if self.separator == " " else (False,):
            cells = Cells.split(text, self.separator, self.quote, aligned=aligned)
            layout = find_layout(cells, options)
            widths = cells.widths[layout.rows]
            if self.separator != " " or cells.is_blank(layout.rows, widths.min()).all():
                return cells, layout
        raise DataError(
            f"Line {cells.lines[layout.rows[np.argmax(widths != np.median(widths))]]} has another number of cells than "
            "most, and spaces do not show which is missing. Write NA in empty cells, or give another --separator."
        )

    def _check_widths(self, layout: TableLocation) -> TableLocation:
        """Refuse a truncated file and lines with too many cells, and note the lines with too few."""
        cells, rows = self.cells, layout.rows
        widths = cells.widths[rows]
        others = widths[:-1].min() if len(rows) > 1 else len(layout.names)
        if widths[-1] < others and not cells.line_ends(rows[-1:])[0].as_py():
            raise DataError(
                f"The file looks truncated: its last line, {cells.lines[rows[-1]]}, stops after {widths[-1]} of "
                f"{others} cells. Copy the file again, or delete that line."
            )
        # R leaves its row names without a header, and a space between date and time makes two cells of one.
        is_unnamed = self.separator == " " or cells.raw_row(rows[0])[0].startswith(self.quote)
        if layout.names and is_unnamed and not cells.is_blank(rows[widths.min() == widths], len(layout.names)).all():
            layout = replace(layout, names=["", *layout.names])
        usual = len(layout.names) or int(np.median(widths))
        if len(long := rows[~cells.is_blank(rows, usual)]):
            raise DataError(
                f"Line {cells.lines[long[0]]} has {cells.widths[long[0]]} cells where the table has {usual} columns. "
                "Put quotes around any cell that holds the separator, or give --separator or --header."
            )
        if len(short := rows[widths < min(usual, widths.max())]):
            self.notes = (
                f"Lines with too few cells ({len(short):,}, from line {cells.lines[short[0]]}) were read as if their "
                "last cells were empty.",
            )
        return layout

    def write(self, completion: Completion, stream: BinaryIO) -> tuple[str, ...]:
        DelimitedWriter(self, completion).write(stream)
        return ()


def write_table(table: pd.DataFrame, stream: BinaryIO, separator: str = ",") -> None:
    """Write a table that did not come from text."""
    table.to_csv(stream, sep=separator, index=False, lineterminator="\n")
