"""Workbooks in the xlsx format: reading the table on one sheet, and writing the new cells into that sheet."""

import datetime as dt
import math
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from typing import Any, BinaryIO

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, MergedCell
from openpyxl.cell.rich_text import CellRichText
from openpyxl.workbook.properties import CalcProperties
from openpyxl.worksheet.worksheet import Worksheet

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices
from gapweave.core.rounding import LARGEST_EXACT
from gapweave.io.cells import Cells
from gapweave.io.cells.columns import read_columns
from gapweave.io.cells.layout import find_layout
from gapweave.io.completion import Change, Completion
from gapweave.io.input_file import InputFile
from gapweave.io.options import ReadOptions
from gapweave.io.workbook.archive import cells_of, load, packed
from gapweave.io.workbook.dates import EarlyDates, as_times, read_dates, with_early_dates_as_text
from gapweave.io.workbook.insertion import make_room, pivot_caches_of
from gapweave.io.workbook.references import MOST_COLUMNS, MOST_ROWS, Insertion
from gapweave.tables.wording import counted, listed

_MOST_CELLS = 20_000_000


class WorkbookFile(InputFile):
    def __init__(self, content: bytes, options: ReadOptions) -> None:
        loaded = load(content, data_only=False)
        self.book, self.losses = loaded.book, loaded.losses
        self.notes = tuple(f"openpyxl, which read the workbook, warns: {text.rstrip('.')}." for text in loaded.warnings)
        self.sheet = _choose_sheet(self.book, options.sheet)
        formulas = [cell for cell in cells_of(self.sheet) if cell.data_type == "f"]
        shown = load(content, data_only=True).book[self.sheet.title] if formulas else self.sheet
        self.values = _values_of(shown)
        if not self.values:
            raise DataError(f"The sheet {self.sheet.title!r} is empty.")
        numberings = read_dates(cells_of(shown), self.values, self.book.epoch)
        cells = Cells.of_rows([[_text(value) for value in row] for row in self.values])
        self.layout = find_layout(cells, options)
        body = [self.values[row] for row in self.layout.rows]
        stored = np.array([[value if _is_number(value) else np.nan for value in row] for row in body], float)
        columns = read_columns(cells, self.layout, options, stored=stored)
        self.frame, self.positions, self.examples = columns.frame, columns.positions, columns.examples
        self.early_dates = {}
        for name, position in self.positions.items():
            if found := as_times([row[position] for row in body], self.book.epoch):
                self.frame[name], text_format = found
                self.early_dates[name] = EarlyDates(numberings.get(position, 0), text_format)
        self.description = ", ".join([f"sheet {self.sheet.title!r}", *columns.description])
        rows = set((self.layout.rows + 1).tolist())
        self.saved = {cell: shown.cell(cell.row, cell.column).value for cell in formulas if cell.row in rows}
        if self.saved and all(value is None for value in self.saved.values()):
            self.notes += (
                "The formulas in the table's rows have no saved values, and were read as empty. To use their values, "
                "open and save the file in a spreadsheet program first.",
            )

    def write(self, completion: Completion, stream: BinaryIO) -> tuple[str, ...]:
        if (completion.source_rows < 0).all():
            # Formulas and charts would be left without the rows that they refer to.
            write_table(completion.table(), stream)
            return ()
        before, insertion = dict(self.saved), self._insertion(completion)
        self._put_cells(completion, insertion)
        self.book.calculation = self.book.calculation or CalcProperties()
        self.book.calculation.fullCalcOnLoad = True
        for cache in pivot_caches_of(self.sheet):
            cache.refreshOnLoad = True
        stream.write(packed(self.book, self.saved))
        return tuple(self._notes_on_output(before, insertion))

    def _notes_on_output(self, saved_before: dict[Cell, Any], insertion: Insertion) -> Iterator[str]:
        if any(value is not None for value in self.saved.values()):
            fills = sum(value is not saved_before[cell] for cell, value in self.saved.items())
            filled = f", which for {fills:,} of them are now fills" if fills else ""
            yield (
                f"The formulas in the table's rows ({len(self.saved):,}) were kept, with their saved values{filled}. "
                "A spreadsheet program computes them anew from the filled cells."
            )
        if insertion.unparsed:
            yield (
                f"{counted(len(insertion.unparsed), 'formula')} could not be parsed, and may no longer refer to the "
                f"same cells: {listed(insertion.unparsed)}."
            )
        if self.losses:
            yield f"The input has parts that the output cannot keep: {', '.join(self.losses)}."

    def _insertion(self, completion: Completion) -> Insertion:
        """Work out where the sheet's rows and columns go."""
        file_rows, _ = self.layout.arrange(len(self.values), completion.source_rows)
        added = np.zeros(len(self.values[0]) + 1, np.int64)
        for name, columns in completion.beside.items():
            added[self.positions[name] + 1] = len(columns)
        _refuse_if_too_large(len(file_rows), len(self.values[0]) + added.sum())
        rows = np.full(len(self.values) + 1, len(file_rows) + 1)
        rows[file_rows[file_rows >= 0]] = np.flatnonzero(file_rows >= 0) + 1
        return Insertion(self.sheet.title, rows.tolist(), np.cumsum(added + 1).tolist())

    def _put_cells(self, completion: Completion, insertion: Insertion) -> None:
        rows, columns = insertion.rows, insertion.columns
        labels = {
            column: label
            for name, added in completion.beside.items()
            for column, label in enumerate(added, columns[self.positions[name]] + 1)
        }
        make_room(self.sheet, insertion, range(self.layout.rows[0] + 1, self.layout.rows[-1] + 2), labels)
        if self.layout.header is not None:
            for column, label in labels.items():
                _put(self._open_cell(rows[self.layout.header], column), label)

        table_rows = (
            np.flatnonzero(self.layout.arrange(len(self.values), completion.source_rows)[1] >= 0) + 1
        ).tolist()
        for name, change in completion.changes.items():
            position, example = self.positions[name], self._example_row(name)
            model = self.sheet.cell(rows[example], columns[position])
            contents = {name: change, **completion.beside.get(name, {})}
            for column, (label, new) in enumerate(contents.items(), columns[position]):
                if not isinstance(new, Change):
                    for row, mark in zip(table_rows, new.tolist(), strict=True):
                        _put(self._open_cell(row, column), int(mark))
                    continue
                repeated = {} if label == name else self._old_values(position, completion.source_rows)
                for row, value in (repeated | self._new_values(position, new, self.values[example][position])).items():
                    if name in self.early_dates and not self.book.iso_dates:
                        value = self.early_dates[name].stored(value, self.book.epoch)
                    self._put_like(self._open_cell(table_rows[row], column), value, model)

    def _example_row(self, name: str) -> int:
        """Return a row whose cell gives its format to the column's new cells. Among dates, it is not one in text."""
        if name in self.early_dates:
            return next(row for row in self.layout.rows if type(self.values[row][self.positions[name]]) is dt.datetime)
        return self.layout.rows[self.examples[name][0]]

    def _put_like(self, cell: Cell, value: Any, model: Cell) -> None:
        """Set a cell, in the model's format unless it has its own. Of a formula, only the saved value changes."""
        if cell.number_format == "General":
            cell._style = copy(model._style)
        if cell in self.saved:
            self.saved[cell] = value
        else:
            _put(cell, value)

    def _old_values(self, position: int, source_rows: Indices) -> dict[int, Any]:
        rows = self.layout.rows.tolist()
        return {row: self.values[rows[old]][position] for row, old in enumerate(source_rows.tolist()) if old >= 0}

    def _new_values(self, position: int, change: Change, example: Any) -> dict[int, Any]:
        return {
            row: self.values[self.layout.rows[twin]][position] if twin >= 0 else _like(value, example)
            for row, value, twin in zip(change.rows.tolist(), change.values, change.twins, strict=True)
        }

    def _open_cell(self, row: int, column: int) -> Cell:
        if isinstance(cell := self.sheet.cell(row, column), MergedCell):
            self.sheet.unmerge_cells(next(area.coord for area in self.sheet.merged_cells if cell.coordinate in area))
        return self.sheet.cell(row, column)


def write_table(table: pd.DataFrame, stream: BinaryIO) -> None:
    """Write a table that did not come from a workbook."""
    _refuse_if_too_large(len(table) + 1, len(table.columns))
    book = openpyxl.Workbook()
    for column, name in enumerate(table.columns, 1):
        values = table[name].astype(object).where(table[name].notna(), None).tolist()
        for row, value in enumerate([name, *with_early_dates_as_text(values)], 1):
            _put(book.active.cell(row, column), value)
    stream.write(packed(book))


def _refuse_if_too_large(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise DataError(
            f"The output has {rows:,} rows and {columns:,} columns, and a sheet holds at most {MOST_ROWS:,} and "
            f"{MOST_COLUMNS:,}. Write to a .csv or .parquet file."
        )


def _choose_sheet(book: openpyxl.Workbook, title: str | None) -> Worksheet:
    if title is None:
        return max(book.worksheets, key=lambda sheet: (sheet.sheet_state == "visible", *_size(sheet)))
    if title not in (titles := [sheet.title for sheet in book.worksheets]):
        raise OptionError(f"There is no sheet {title!r}. The sheets are: {', '.join(map(repr, titles))}.")
    return book[title]


def _size(sheet: Worksheet) -> tuple[int, int]:
    """Count the cells that hold numbers or dates, even as text, and then all the cells."""
    values = [cell.value for cell in cells_of(sheet)]
    typed = sum(any(map(str.isdigit, value[:2])) for value in values if isinstance(value, str))
    return typed + sum(_is_number(value) or isinstance(value, dt.date) for value in values), len(values)


def _values_of(sheet: Worksheet) -> list[list[Any]]:
    cells = [cell for cell in cells_of(sheet) if cell.value is not None]
    height, width = (max((getattr(cell, axis) for cell in cells), default=0) for axis in ("row", "column"))
    if height * width > _MOST_CELLS:
        raise DataError(
            f"The sheet {sheet.title!r} spans {height:,} rows by {width:,} columns, more than {_MOST_CELLS:,} cells. "
            "Clear any stray cell far from the table, or save the sheet as CSV."
        )
    values: list[list[Any]] = [[None] * width for _ in range(height)]
    for cell in cells:
        values[cell.row - 1][cell.column - 1] = str(cell.value) if type(cell.value) is CellRichText else cell.value
    return values


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _like(value: Any, model: Any) -> Any:
    """Convert a time that was read as text to the type that its column has in the workbook."""
    if isinstance(value, str) and isinstance(model, dt.time | dt.datetime):
        with suppress(ValueError):
            return type(model).fromisoformat(value)
    return value


def _put(cell: Cell, value: Any) -> None:
    """Set a cell. Text stays text, and so does what a sheet cannot hold: zoned times, infinities, long integers."""
    value = value.item() if isinstance(value, np.generic) else value
    if _is_number(value):
        fits = math.isfinite(value) if isinstance(value, float) else abs(value) <= LARGEST_EXACT
    else:
        fits = value is None or (
            isinstance(value, bool | dt.date | dt.time | dt.timedelta) and not getattr(value, "tzinfo", None)
        )
    if fits:
        cell.value = value
    else:
        cell.value = ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value))
        cell.data_type = "s"
