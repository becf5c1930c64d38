"""Writing delimited text back: untouched rows as they were, and the others from their old and new cells."""

import codecs
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.panel import Indices, Mask
from gapweave.core.progress import track
from gapweave.files.completion import Added, Change, Completion
from gapweave.files.styles import Style

if TYPE_CHECKING:
    from gapweave.files.delimited import DelimitedFile

_CELLS_AT_ONCE = 500_000
_FEWEST_ROWS_AT_ONCE = 1000
_LITERALS = pa.array(["0", "1", "", "NA"])
_EMPTY, _NA = 2, 3


class Rewriting:
    """The columns of the output are slots. Each shows the file's cells at its position, except where it has new ones.

    Work is done on all slots at once, so that a wide table costs no more for each cell than a long one.
    """

    def __init__(self, file: "DelimitedFile", completion: Completion) -> None:
        self.file, self.cells, self.completion = file, file.cells, completion
        rows = file.layout.rows
        self.line_end = self.cells.line_ends(np.array([max(rows[0] - 1, 0)]))[0].as_py() or "\n"
        self.name_at = {position: name for name, position in file.columns.positions.items()}
        self.last_changed = max(map(file.columns.positions.__getitem__, completion.changes), default=0)
        width = max(self.cells.widths[rows].max(), self.last_changed + 1)
        slots = [(position, new) for position in range(width) for new in self._contents(position)]
        self.positions = np.array([position for position, _ in slots])
        self.flags = {slot: new for slot, (_, new) in enumerate(slots) if isinstance(new, np.ndarray)}
        self.by_style: dict[tuple[Style, bool], dict[int, Change]] = defaultdict(dict)
        styles = dict(self._styles())
        for slot, (position, new) in enumerate(slots):
            if isinstance(new, Change):
                self.by_style[styles[position], new.has_floats][slot] = new

    def write(self, stream: BinaryIO) -> None:
        cells, completion = self.cells, self.completion
        file_rows, table_rows = self.file.layout.arrange(len(cells), completion.source_rows)
        touched = np.append(np.full(len(completion.source_rows), bool(completion.beside)), False)
        for change in completion.changes.values():
            touched[change.rows] = True
        # The input's last line may have no line end, and need not be the output's last.
        needs_line_end = file_rows == len(cells) - 1
        needs_line_end[-1] = False
        needs_line_end &= not cells.line_ends(np.array([len(cells) - 1]))[0].as_py()
        encoder = codecs.getincrementalencoder(self.file.encoding)()
        step = max(_FEWEST_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(self.positions))
        for start in track("Writing", range(0, len(file_rows), step)):
            in_file, in_table = file_rows[start : start + step], table_rows[start : start + step]
            lines = cells.whole_rows.take(np.maximum(in_file, 0))
            if (rebuilt := touched[in_table]).any():
                lines = pc.replace_with_mask(lines, rebuilt, self._rebuilt(in_file[rebuilt], in_table[rebuilt]))
            if completion.beside:
                widened = pa.array(map(self._widened, in_file[in_table < 0]), pa.string())
                lines = pc.replace_with_mask(lines, in_table < 0, widened)
            if (unended := needs_line_end[start : start + step]).any():
                lines = pc.binary_join_element_wise(lines, pc.if_else(unended, self.line_end, ""), "")
            stream.write(encoder.encode(_joined(lines, [len(lines)], "")[0].as_py()))

    def _contents(self, position: int) -> list[Added | None]:
        name = self.name_at.get(position, "")
        return [self.completion.changes.get(name), *self.completion.beside.get(name, {}).values()]

    def _styles(self) -> Iterator[tuple[int, Style]]:
        """Of each changed column, by its position."""
        file, changes = self.file, self.completion.changes
        if not changes:
            return
        positions = np.array([file.columns.positions[name] for name in changes])
        rows = file.layout.rows[np.array([file.columns.examples[name] for name in changes])]
        written = self.cells.raw(rows[:, 0], positions).fill_null("").to_pylist()
        examples = self.cells.text(rows, positions[:, None]).to_numpy(zero_copy_only=False).reshape(rows.shape).tolist()
        for (name, change), position, cell, texts in zip(changes.items(), positions, written, examples, strict=True):
            style = Style.like(cell, file.separator, file.quote)
            yield position, style.for_numbers(texts, file.columns.marks.get(name, "."), change.decimals)

    def _rebuilt(self, in_file: Indices, in_table: Indices) -> pa.StringArray:
        """Rows of the table. Each cell is picked from a pool of literals, old cells and new ones."""
        cells, positions, inserted = self.cells, self.positions, in_file < 0
        models = np.where(inserted, self.file.layout.rows[0], in_file)
        first, last = 2 * cells.offsets[[models[~inserted].min(initial=models.max()), models.max() + 1]]
        pool = [_LITERALS, cells.pieces[first:last]]
        picks = (2 * cells.offsets[models] - first + len(_LITERALS))[:, None] + 2 * positions
        needs_word = np.isin(positions, list(self.name_at)) & (self.file.separator == " ")
        picks[inserted] = np.where(needs_word, _NA, _EMPTY)
        lacking = cells.widths[models, None] <= positions
        picks[lacking] = _EMPTY
        for slot, marks in self.flags.items():
            picks[:, slot] = marks[in_table]
        for (style, has_floats), changes in self.by_style.items():
            rows, slots, texts = self._new_cells(style, has_floats, changes, in_table)
            picks[rows, slots] = sum(map(len, pool)) + np.arange(len(texts))
            pool.append(texts)
        shown: Mask = ~lacking | (positions <= self.last_changed)
        lines = _joined(pa.concat_arrays(pool).take(picks[shown]), shown.sum(axis=1), self.file.separator)
        return pc.binary_join_element_wise(lines, pc.if_else(inserted, self.line_end, cells.line_ends(models)), "")

    def _new_cells(
        self, style: Style, has_floats: bool, changes: dict[int, Change], in_table: Indices
    ) -> tuple[Indices, Indices, pa.StringArray]:
        """The changed cells among these rows: their places among them, their slots, and their text."""
        ends = np.array([in_table[0], in_table[-1] + 1])
        spans = [(change, slice(*change.rows.searchsorted(ends))) for change in changes.values()]
        rows = np.concatenate([change.rows[span] for change, span in spans])
        twins = np.concatenate([change.twins[span] for change, span in spans])
        slots = np.repeat(list(changes), [span.stop - span.start for _, span in spans])
        if has_floats:
            texts = style.numbers(np.concatenate([change.values[span] for change, span in spans]))
        else:
            texts = style.texts(pa.array((str(cell) for change, span in spans for cell in change.values[span]), "str"))
        if (twins >= 0).any():
            texts = pc.if_else(twins < 0, texts, self.cells.raw(self.file.layout.rows[twins], self.positions[slots]))
        return (np.cumsum(np.bincount(in_table - ends[0])) - 1)[rows - ends[0]], slots, texts

    def _widened(self, row: int) -> str:
        """A row outside the table, with room for the added columns if it has a cell for each column."""
        file, cells = self.file, self.cells.raw_row(row)
        is_header = row == file.layout.header
        unnamed = len(file.layout.names) - len(cells) if is_header else 0
        if is_header or len(cells) == self.cells.widths[file.layout.rows[0]] > 1:
            for name, added in reversed(self.completion.beside.items()):
                at = file.columns.positions[name] - unnamed
                cells += [""] * (at + 1 - len(cells))
                labels = list(added) if is_header else ["-" * (file.separator == " ")] * len(added)
                style = Style.like(cells[at], file.separator, file.quote)
                cells[at + 1 : at + 1] = style.texts(pa.array(labels)).to_pylist()
        return file.separator.join(cells) + self.cells.line_ends(np.array([row]))[0].as_py()


def _joined(texts: pa.StringArray, counts: Indices | list[int], separator: str) -> pa.StringArray:
    """The first so many texts as one, then the next so many."""
    return pc.binary_join(pa.ListArray.from_arrays(np.append(0, np.cumsum(counts)), texts), separator)
