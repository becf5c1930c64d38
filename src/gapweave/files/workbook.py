"""Workbooks in the xlsx format."""

import datetime as dt
import io
import math
import warnings
import zipfile
from contextlib import suppress
from copy import copy
from typing import Any, BinaryIO

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, MergedCell
from openpyxl.workbook.properties import CalcProperties
from openpyxl.worksheet.worksheet import Worksheet

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices
from gapweave.core.rounding import LARGEST_EXACT
from gapweave.files.cells import Cells
from gapweave.files.columns import read_columns
from gapweave.files.completion import Change, Completion, Source
from gapweave.files.formulas import with_saved_values
from gapweave.files.layout import find_layout
from gapweave.files.options import ReadOptions
from gapweave.files.references import move_cells

_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384
_MOST_CELLS = 20_000_000
_MOST_UNPACKED_BYTES = 1_000_000_000


class WorkbookFile(Source):
    def __init__(self, content: bytes, options: ReadOptions) -> None:
        self.book = _load(content, data_only=False)
        self.sheet = _choose_sheet(self.book, options.sheet)
        formulas = [cell for cell in _cells_of(self.sheet) if cell.data_type == "f"]
        shown = _load(content, data_only=True)[self.sheet.title] if formulas else self.sheet
        self.values = _values_of(shown)
        if not self.values:
            raise DataError(f"The sheet {self.sheet.title!r} is empty.")
        cells = Cells.of_rows([[_text(value) for value in row] for row in self.values])
        self.layout = find_layout(cells, options)
        body = [self.values[row] for row in self.layout.rows]
        stored = np.array([[value if _is_number(value) else np.nan for value in row] for row in body], float)
        columns = read_columns(cells, self.layout, options, stored=stored)
        self.frame, self.positions, self.examples = columns.frame, columns.positions, columns.examples
        for name, position in self.positions.items():
            if {type(row[position]) for row in body} - {type(None)} == {dt.datetime}:
                self.frame[name] = pd.to_datetime([row[position] for row in body])
        self.description = ", ".join([f"sheet {self.sheet.title!r}", *columns.description])
        rows = set((self.layout.rows + 1).tolist())
        self.saved = {cell: shown.cell(cell.row, cell.column).value for cell in formulas if cell.row in rows}
        if self.saved and all(value is None for value in self.saved.values()):
            self.notes = (
                "The formulas in the table's rows have no saved values, and were read as empty. To use their values, "
                "open and save the file in a spreadsheet program first.",
            )

    def write(self, completion: Completion, stream: BinaryIO) -> tuple[str, ...]:
        if (completion.source_rows < 0).all():
            # Formulas and charts would be left without the rows that they refer to.
            write_table(completion.table(), stream)
            return ()
        before = dict(self.saved)
        self._put_cells(completion, *self._make_room(completion))
        self.book.calculation = self.book.calculation or CalcProperties()
        self.book.calculation.fullCalcOnLoad = True
        saved = {cell.coordinate: value for cell, value in self.saved.items() if value is not None}
        stream.write(with_saved_values(_packed(self.book), self.sheet, saved))
        fills = sum(value is not before[cell] for cell, value in self.saved.items())
        filled = f", which for {fills:,} of them are now fills" if fills else ""
        note = (
            f"The formulas in the table's rows ({len(self.saved):,}) were kept, with their saved values{filled}. "
            "A spreadsheet program computes them anew from the filled cells."
        )
        return (note,) if saved else ()

    def _put_cells(self, completion: Completion, table_rows: list[int], rows: list[int], columns: list[int]) -> None:
        for name, change in completion.changes.items():
            position, example = self.positions[name], self.layout.rows[self.examples[name][0]]
            model = self.sheet.cell(rows[example], columns[position])
            contents = {name: change, **completion.beside.get(name, {})}
            for column, (label, new) in enumerate(contents.items(), columns[position]):
                if label != name and self.layout.header is not None:
                    _put(self._open_cell(rows[self.layout.header], column), label)
                if not isinstance(new, Change):
                    for row, mark in zip(table_rows, new.tolist(), strict=True):
                        _put(self._open_cell(row, column), int(mark))
                    continue
                repeated = {} if label == name else self._old_values(position, completion.source_rows)
                for row, value in (repeated | self._new_values(position, new, self.values[example][position])).items():
                    self._put_like(self._open_cell(table_rows[row], column), value, model)

    def _put_like(self, cell: Cell, value: Any, model: Cell) -> None:
        """In the model's format, unless the cell has its own. A formula stays, and only its saved value changes."""
        if cell.number_format == "General":
            cell._style = copy(model._style)
        if cell in self.saved:
            self.saved[cell] = value
        else:
            _put(cell, value)

    def _make_room(self, completion: Completion) -> tuple[list[int], list[int], list[int]]:
        """Move the cells apart, and tell where the output table's rows, the old rows and the old columns now are."""
        file_rows, table_rows = self.layout.arrange(len(self.values), completion.source_rows)
        added = np.zeros(len(self.values[0]), np.int64)
        for name, columns in completion.beside.items():
            added[self.positions[name]] = len(columns)
        _refuse_if_too_large(len(file_rows), len(added) + added.sum())
        new_rows = np.zeros(len(self.values), np.int64)
        new_rows[file_rows[file_rows >= 0]] = np.flatnonzero(file_rows >= 0) + 1
        new_columns = (np.arange(1, len(added) + 1) + np.cumsum(added) - added).tolist()
        move_cells(self.sheet, new_rows.tolist(), new_columns)
        return (np.flatnonzero(table_rows >= 0) + 1).tolist(), new_rows.tolist(), new_columns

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
        values = table[name].astype(object).where(table[name].notna(), None)
        for row, value in enumerate([name, *values], 1):
            _put(book.active.cell(row, column), value)
    stream.write(_packed(book))


def _load(content: bytes, *, data_only: bool) -> openpyxl.Workbook:
    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked <= _MOST_UNPACKED_BYTES:
            with warnings.catch_warnings(action="ignore"):
                return openpyxl.load_workbook(io.BytesIO(content), data_only=data_only)
    except Exception as error:  # openpyxl lets the errors of every zip and XML reader through.
        raise DataError(
            f"The file is a damaged or truncated workbook, or a zip archive of another kind ({error}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from error
    raise DataError(f"The workbook unpacks to more than {_MOST_UNPACKED_BYTES / 1e9:g} GB. Save the sheet as CSV.")


def _packed(book: openpyxl.Workbook) -> bytes:
    # openpyxl writes 16 digits, and a float may need 17. It writes a number that is given as text unchanged.
    for sheet in book.worksheets:
        for cell in _cells_of(sheet):
            if type(cell.value) is float:
                cell.value = repr(cell.value).removesuffix(".0")
                cell.data_type = "n"
    packed = io.BytesIO()
    book.save(packed)
    return packed.getvalue()


def _refuse_if_too_large(rows: int, columns: int) -> None:
    if rows > _MOST_ROWS or columns > _MOST_COLUMNS:
        raise DataError(
            f"The output has {rows:,} rows and {columns:,} columns, and a sheet holds at most {_MOST_ROWS:,} and "
            f"{_MOST_COLUMNS:,}. Write to a .csv or .parquet file."
        )


def _cells_of(sheet: Worksheet) -> list[Cell]:
    """The cells that exist. ``iter_rows`` would create all the others, a million rows for one stray format."""
    return list(sheet._cells.values())


def _choose_sheet(book: openpyxl.Workbook, title: str | None) -> Worksheet:
    if title is None:
        return max(book.worksheets, key=lambda sheet: (sheet.sheet_state == "visible", *_size(sheet)))
    if title not in (titles := [sheet.title for sheet in book.worksheets]):
        raise OptionError(f"There is no sheet {title!r}. The sheets are: {', '.join(map(repr, titles))}.")
    return book[title]


def _size(sheet: Worksheet) -> tuple[int, int]:
    """How many cells hold numbers or dates, and how many hold any digit."""
    values = [cell.value for cell in _cells_of(sheet)]
    typed = sum(any(map(str.isdigit, value[:2])) for value in values if isinstance(value, str))
    return typed + sum(_is_number(value) or isinstance(value, dt.date) for value in values), len(values)


def _values_of(sheet: Worksheet) -> list[list[Any]]:
    cells = [cell for cell in _cells_of(sheet) if cell.value is not None]
    height, width = (max((getattr(cell, axis) for cell in cells), default=0) for axis in ("row", "column"))
    if height * width > _MOST_CELLS:
        raise DataError(
            f"The sheet {sheet.title!r} spans {height:,} rows by {width:,} columns, more than {_MOST_CELLS:,} cells. "
            "Clear any stray cell far from the table, or save the sheet as CSV."
        )
    values: list[list[Any]] = [[None] * width for _ in range(height)]
    for cell in cells:
        values[cell.row - 1][cell.column - 1] = cell.value
    return values


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _like(value: Any, model: Any) -> Any:
    """A time that we read as text, in the type that its column has in the workbook."""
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
