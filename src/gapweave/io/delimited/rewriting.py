"""Writing delimited text back. Untouched rows are copied, and the others are joined from their old and new cells."""

import codecs
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.panel import Indices, Mask
from gapweave.core.progress import track
from gapweave.io.completion import Added, Change, Completion
from gapweave.io.delimited.styles import CellStyle

if TYPE_CHECKING:
    from gapweave.io.delimited import DelimitedFile

_CELLS_AT_ONCE = 500_000
_FEWEST_ROWS_AT_ONCE = 1000
_ROWS_SAMPLED = 1000
_LITERALS = pa.array(["0", "1", "2", "3", "", "NA"])
_EMPTY, _NA = 4, 5


@dataclass(frozen=True)
class _OutputColumn:
    """One column of the output.

    Attributes:
        position: The column of the input whose style it has.
        new_cells: Its fills or its flags, if it has any.
        new_name: Its name, if the input does not have this column.
        copies_input: Whether it shows the input's cells at ``position`` wherever it has no new ones.
    """

    position: int
    new_cells: Added | None
    new_name: str | None = None
    copies_input: bool = True


class DelimitedWriter:
    """Writes a file with a completion's changes.

    All columns are handled at once, so that a wide table costs no more for each cell than a long one.
    """

    def __init__(self, file: "DelimitedFile", completion: Completion) -> None:
        self.file, self.cells, self.completion = file, file.cells, completion
        rows = file.layout.rows
        self.line_end = self.cells.line_ends(np.array([max(rows[0] - 1, 0)]))[0].as_py() or "\n"
        self.name_at = {position: name for name, position in file.columns.positions.items()}
        changed = [completion.templates.get(name, name) for name in (*completion.changes, *completion.templates)]
        self.last_changed = max(map(file.columns.positions.__getitem__, changed), default=0)
        self.columns = list(self._output_columns(max(self.cells.widths[rows].max(), self.last_changed + 1)))
        lengths = pc.utf8_length(pc.utf8_rtrim_whitespace(self.cells.whole_rows.take(rows[:_ROWS_SAMPLED])))
        self.is_fixed_width = file.separator == " " and len(lengths.unique()) == 1
        self.is_fixed_width &= "  " in self.cells.whole_rows[rows[0]].as_py()
        self.has_new_columns = bool(completion.beside or completion.templates)
        self.positions = np.array([column.position for column in self.columns])
        self.flags = {
            at: each.new_cells for at, each in enumerate(self.columns) if isinstance(each.new_cells, np.ndarray)
        }
        self.by_style: dict[tuple[CellStyle, bool], dict[int, Change]] = defaultdict(dict)
        styles = dict(self._styles())
        for at, column in enumerate(self.columns):
            if isinstance(column.new_cells, Change):
                self.by_style[styles[column.position], column.new_cells.has_floats][at] = column.new_cells

    def write(self, stream: BinaryIO) -> None:
        cells, completion = self.cells, self.completion
        file_rows, table_rows = self.file.layout.arrange(len(cells), completion.source_rows)
        touched = np.append(np.full(len(completion.source_rows), self.has_new_columns), False)
        for change in completion.changes.values():
            touched[change.rows] = True
        # The input's last line may have no line end, and need not be the output's last.
        needs_line_end = file_rows == len(cells) - 1
        needs_line_end[-1] = False
        needs_line_end &= not cells.line_ends(np.array([len(cells) - 1]))[0].as_py()
        encoder = codecs.getincrementalencoder(self.file.encoding.name)()
        stream.write(self.file.encoding.byte_order_mark)
        step = max(_FEWEST_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(self.positions))
        for start in track("Writing", range(0, len(file_rows), step)):
            in_file, in_table = file_rows[start : start + step], table_rows[start : start + step]
            lines = cells.whole_rows.take(np.maximum(in_file, 0))
            if (rebuilt := touched[in_table]).any():
                lines = pc.replace_with_mask(lines, rebuilt, self._table_lines(in_file[rebuilt], in_table[rebuilt]))
            if self.has_new_columns:
                others = pa.array(map(self._other_line, in_file[in_table < 0]), pa.string())
                lines = pc.replace_with_mask(lines, in_table < 0, others)
            if (unended := needs_line_end[start : start + step]).any():
                lines = pc.binary_join_element_wise(lines, pc.if_else(unended, self.line_end, ""), "")
            stream.write(encoder.encode(_joined(lines, [len(lines)], "")[0].as_py()))

    def _output_columns(self, width: int) -> Iterator[_OutputColumn]:
        completion, names_at = self.completion, defaultdict(list)
        for name in completion.data.columns:
            names_at[self.file.columns.positions[completion.templates.get(name, name)]].append(name)
        for position in range(width):
            if position not in self.name_at:
                yield _OutputColumn(position, None)
            for name in names_at[position]:
                is_old = name not in completion.templates
                yield _OutputColumn(position, completion.changes.get(name), None if is_old else name, is_old)
                for label, cells in completion.beside.get(name, {}).items():
                    yield _OutputColumn(position, cells, label, is_old)

    def _styles(self) -> Iterator[tuple[int, CellStyle]]:
        """Yield the position and the style of each column of the input that new cells are modelled on."""
        file, templates = self.file, self.completion.templates
        changes = {templates.get(name, name): change for name, change in self.completion.changes.items()}
        if not changes:
            return
        models = [self.completion.styled_like.get(name, name) for name in changes]
        positions = np.array([file.columns.positions[name] for name in models])
        rows = file.layout.rows[np.array([file.columns.examples[name] for name in models])]
        written = self.cells.raw(rows[:, 0], positions).fill_null("").to_pylist()
        examples = self.cells.text(rows, positions[:, None]).to_numpy(zero_copy_only=False).reshape(rows.shape).tolist()
        for (name, change), model, cell, texts in zip(changes.items(), models, written, examples, strict=True):
            style, mark = CellStyle.like(cell, file.separator, file.quote), file.columns.marks.get(model, ".")
            yield file.columns.positions[name], style.for_numbers(texts, mark, change.decimals)

    def _table_lines(self, in_file: Indices, in_table: Indices) -> pa.StringArray:
        """Build these rows of the table. Each cell is picked from a pool of literals, old cells and new cells."""
        cells, positions, inserted = self.cells, self.positions, in_file < 0
        models = np.where(inserted, self.file.layout.rows[0], in_file)
        first, last = 2 * cells.offsets[[models[~inserted].min(initial=models.max()), models.max() + 1]]
        pool = [_LITERALS, cells.pieces[first:last]]
        picks = (2 * cells.offsets[models] - first + len(_LITERALS))[:, None] + 2 * positions
        # Between spaces an empty cell cannot be seen.
        blanks = np.where(np.isin(positions, list(self.name_at)) & (self.file.separator == " "), _NA, _EMPTY)
        picks[inserted] = blanks
        is_new = [not column.copies_input for column in self.columns]
        picks[:, is_new] = blanks[is_new]
        lacking = cells.widths[models, None] <= positions
        picks[lacking] = _EMPTY
        for at, marks in self.flags.items():
            picks[:, at] = marks[in_table]
        for (style, has_floats), changes in self.by_style.items():
            rows, columns, texts = self._new_cells(style, has_floats, changes, in_table)
            picks[rows, columns] = sum(map(len, pool)) + np.arange(len(texts))
            pool.append(texts)
        shown: Mask = ~lacking | (positions <= self.last_changed)
        texts = pa.concat_arrays(pool).take(picks[shown])
        if self.is_fixed_width:
            texts = _padded_like(texts, cells.raw(models[:, None], positions).filter(shown.ravel()).fill_null(""))
        lines = _joined(texts, shown.sum(axis=1), self.file.separator)
        return pc.binary_join_element_wise(lines, pc.if_else(inserted, self.line_end, cells.line_ends(models)), "")

    def _new_cells(
        self, style: CellStyle, has_floats: bool, changes: dict[int, Change], in_table: Indices
    ) -> tuple[Indices, Indices, pa.StringArray]:
        """For each changed cell in these rows, return its place among the rows, its output column and its text."""
        ends = np.array([in_table[0], in_table[-1] + 1])
        spans = [(change, slice(*change.rows.searchsorted(ends))) for change in changes.values()]
        rows = np.concatenate([change.rows[span] for change, span in spans])
        twins = np.concatenate([change.twins[span] for change, span in spans])
        columns = np.repeat(list(changes), [span.stop - span.start for _, span in spans])
        if has_floats:
            texts = style.numbers(np.concatenate([change.values[span] for change, span in spans]))
        else:
            texts = style.texts(pa.array((str(cell) for change, span in spans for cell in change.values[span]), "str"))
        if (twins >= 0).any():
            texts = pc.if_else(twins < 0, texts, self.cells.raw(self.file.layout.rows[twins], self.positions[columns]))
        return (np.cumsum(np.bincount(in_table - ends[0])) - 1)[rows - ends[0]], columns, texts

    def _other_line(self, row: int) -> str:
        """Write a row outside the table. If it has a cell for each column, as a units row has, it stays in line."""
        file, cells = self.file, self.cells.raw_row(row)
        is_header = row == file.layout.header
        if is_header or len(cells) == self.cells.widths[file.layout.rows[0]] > 1:
            unnamed = len(file.layout.names) - len(cells) if is_header else 0
            old = cells + [""] * (self.last_changed + 1 - unnamed - len(cells))
            cells = []
            for column in self.columns:
                if not 0 <= (at := column.position - unnamed) < len(old):
                    continue
                if column.new_name is None:
                    cells.append(old[at])
                else:
                    label = column.new_name if is_header else "-" * (file.separator == " ")
                    cells += CellStyle.like(old[at], file.separator, file.quote).texts(pa.array([label])).to_pylist()
            cells += old[max(self.positions.max(), *self.name_at) + 1 - unnamed :]
        return file.separator.join(cells) + self.cells.line_ends(np.array([row]))[0].as_py()


def _padded_like(texts: pa.StringArray, old: pa.StringArray) -> pa.StringArray:
    """Pad each cell on the left to the width of the old cell in its place, so that the columns stay aligned."""
    texts = pc.utf8_ltrim(texts, " ")
    spaces = pc.max_element_wise(pc.subtract(pc.utf8_length(old), pc.utf8_length(texts)), 0)
    return pc.binary_join_element_wise(pc.binary_repeat(" ", spaces), texts, "")


def _joined(texts: pa.StringArray, counts: Indices | list[int], separator: str) -> pa.StringArray:
    """Join consecutive runs of the texts, whose lengths are ``counts``."""
    return pc.binary_join(pa.ListArray.from_arrays(np.append(0, np.cumsum(counts)), texts), separator)
