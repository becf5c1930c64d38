"""CSV and other delimited text."""

import codecs
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.errors import DataError
from gapweave.core.panel import Indices
from gapweave.core.progress import track
from gapweave.files.cells import Cells
from gapweave.files.columns import read_columns
from gapweave.files.completion import Change, Completion, Source
from gapweave.files.dialect import SEPARATORS, decode, find_dialect
from gapweave.files.layout import Layout, find_layout
from gapweave.files.numbers import write_numbers
from gapweave.files.options import ReadOptions

_EXAMPLE_CELLS = 100
_CELLS_AT_ONCE = 2_000_000


class DelimitedFile(Source):
    def __init__(self, content: bytes, options: ReadOptions) -> None:
        self.encoding, text = decode(content, options.encoding)
        separator, self.quote = find_dialect(text)
        self.separator = options.separator or separator
        self.cells, layout = self._split(text, options)
        self.layout = self._check_widths(layout)
        self.columns = read_columns(self.cells, self.layout, options, separator=self.separator)
        self.frame, self.decimal = self.columns.frame, self.columns.decimal
        pa.default_memory_pool().release_unused()  # The fill's arrays cannot use what Arrow keeps in reserve.
        parts = [self.encoding, SEPARATORS.get(self.separator, repr(self.separator))]
        self.description = ", ".join([*parts, *self.columns.description])

    def _split(self, text: bytes, options: ReadOptions) -> tuple[Cells, Layout]:
        """Runs of spaces align the columns, unless that leaves rows short: then two spaces enclose an empty cell."""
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

    def _check_widths(self, layout: Layout) -> Layout:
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
        file_rows, table_rows = self.layout.arrange(len(self.cells), completion.source_rows)
        new_cells = {name: self._new_cells(name, change) for name, change in completion.changes.items()}
        touched = np.full(len(completion.source_rows) + 1, bool(completion.beside))
        for change in completion.changes.values():
            touched[change.rows] = True
        touched[-1] = False
        line_end = self.cells.line_ends(np.array([max(self.layout.rows[0] - 1, 0)]))[0].as_py() or "\n"
        # The input's last line may have no line end, and need not be the output's last.
        needs_line_end = np.append(np.asarray(pc.equal(self.cells.line_ends(file_rows[:-1].clip(0)), "")), False)
        needs_line_end &= file_rows >= 0
        encoder = codecs.getincrementalencoder(self.encoding)()
        step = max(1000, _CELLS_AT_ONCE // len(self.frame.columns))
        for start in track("Writing", range(0, len(file_rows), step)):
            in_file, in_table = file_rows[start : start + step], table_rows[start : start + step]
            lines = self.cells.whole_rows.take(np.maximum(in_file, 0))
            rebuilt = touched[in_table]
            joined = self._join(in_file[rebuilt], in_table[rebuilt], completion, new_cells, line_end)
            lines = pc.replace_with_mask(lines, pa.array(rebuilt), joined)
            if completion.beside:
                widened = pa.array([self._widen(row, completion) for row in in_file[in_table < 0]], pa.string())
                lines = pc.replace_with_mask(lines, pa.array(in_table < 0), widened)
            if (unended := needs_line_end[start : start + step]).any():
                lines = pc.binary_join_element_wise(lines, pc.if_else(unended, line_end, ""), "")
            stream.write(
                encoder.encode(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_py())
            )
        return ()

    def _new_cells(self, name: str, change: Change) -> pa.StringArray:
        """The changed cells of a column as they are to be written, quoted and padded like its others."""
        position = self.columns.positions[name]
        examples = self.layout.rows[self.frame[name].notna().to_numpy()][:_EXAMPLE_CELLS]
        like = self.cells.text(examples, position).to_pylist()
        if pd.api.types.is_float_dtype(change.values):
            texts = write_numbers(change.values.to_numpy(), change.decimals, self.columns.marks.get(name, "."), like)
        else:
            texts = pa.array(map(str, change.values), pa.string())
        written = self._dress(texts, "".join(self.cells.raw(examples[-1:], position).to_pylist()))
        return pc.if_else(change.twins < 0, written, self.cells.raw(self.layout.rows[change.twins], position))

    def _dress(self, texts: pa.StringArray, model: str) -> pa.StringArray:
        cells = _quoted(texts, self.separator, self.quote, model.lstrip().startswith(self.quote))
        if not model.startswith(" "):
            return cells
        is_aligned = self.separator == " " or model.startswith("  ")
        return pc.utf8_lpad(cells, len(model)) if is_aligned else pc.binary_join_element_wise(" ", cells, "")

    def _join(
        self, in_file: Indices, in_table: Indices, completion: Completion, new: dict[str, pa.StringArray], line_end: str
    ) -> pa.StringArray:
        """Build rows of the table from their old and new cells."""
        inserted = in_file < 0
        models = np.where(inserted, self.layout.rows[0], in_file)
        name_at = {position: name for name, position in self.columns.positions.items()}
        last_changed = max(self.columns.positions[name] for name in new) if new else 0
        columns = []
        for position in range(max(self.cells.widths[models].max(initial=0), last_changed + 1)):
            column = self.cells.raw(models, position)
            if inserted.any():
                empty = "NA" if self.separator == " " and position in name_at else ""
                column = pc.if_else(inserted & np.asarray(column.is_valid()), empty, column)
            name = name_at.get(position)
            if name in new:
                rows = completion.changes[name].rows
                at = np.searchsorted(rows, in_table).clip(max=len(rows) - 1)
                column = pc.coalesce(new[name].take(pa.array(at, mask=rows[at] != in_table)), column)
            columns.append(column.fill_null("") if position <= last_changed else column)
            columns += [
                pa.array(added.to_numpy()[in_table]).cast(pa.string())
                for added in completion.beside.get(name or "", [])
            ]
        joined = pc.binary_join_element_wise(*columns, self.separator, null_handling="skip")
        return pc.binary_join_element_wise(joined, pc.if_else(inserted, line_end, self.cells.line_ends(models)), "")

    def _widen(self, row: int, completion: Completion) -> str:
        """A row outside the table, with room for the added columns if it has a cell for each column."""
        cells = self.cells.raw_row(row)
        is_header = row == self.layout.header
        unnamed = len(self.layout.names) - len(cells) if is_header else 0
        if is_header or len(cells) == self.cells.widths[self.layout.rows[0]] > 1:
            for name, added in reversed(completion.beside.items()):
                at = self.columns.positions[name] - unnamed
                labels = [str(column.name) if is_header else "-" * (self.separator == " ") for column in added]
                cells[at + 1 : at + 1] = self._dress(pa.array(labels), cells[at]).to_pylist()
        return self.separator.join(cells) + self.cells.line_ends(np.array([row]))[0].as_py()


def write_table(table: pd.DataFrame, stream: BinaryIO, separator: str = ",") -> None:
    """Write a table that did not come from text."""
    table.to_csv(stream, sep=separator, index=False, lineterminator="\n")


def _quoted(cells: pa.StringArray, separator: str, quote: str, always: bool) -> pa.StringArray:
    enclosed = pc.binary_join_element_wise(quote, pc.replace_substring(cells, quote, 2 * quote), quote, "")
    needed = pc.match_substring_regex(cells, rf"[\x{ord(separator):02x}{quote}\r\n]")
    return enclosed if always else pc.if_else(needed, enclosed, cells)
