"""Making room in a sheet, so that formulas, names, tables and charts still point at the same cells."""

import re
from collections.abc import Iterator
from typing import Any

from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.worksheet.cell_range import CellRange, MultiCellRange
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.worksheet import Worksheet

_COLUMN, _ROW = r"\$?[A-Z]{1,3}", r"\$?\d+"
_REFERENCE = re.compile(
    r'"[^"]*"|(?<![\w.\]!])(?P<sheet>\'(?:[^\']|\'\')+\'!|[\w.]+!)?'
    rf"(?P<area>{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW})(?![\w(!\[\]])"
)
"""Text in quotes is matched so that it is passed over."""


def move_cells(sheet: Worksheet, rows: list[int], columns: list[int]) -> None:
    """Move row 1 to ``rows[0]`` and so on, and the columns likewise. What lies beyond moves with the last."""
    if all(places == list(range(1, len(places) + 1)) for places in (rows, columns)):
        return

    def move_part(part: re.Match[str]) -> str:
        if part[0].isdigit():
            return str(min(_moved(int(part[0]), rows), 1_048_576))
        return get_column_letter(min(_moved(column_index_from_string(part[0]), columns), 16_384))

    def move(formula: str, *, is_local: bool = True) -> str:
        def move_reference(found: re.Match[str]) -> str:
            prefix = found["sheet"] or ""
            is_ours = prefix[:-1].strip("'").replace("''", "'") == sheet.title if prefix else is_local
            return prefix + re.sub(r"[A-Z]+|\d+", move_part, found["area"]) if found["area"] and is_ours else found[0]

        return _REFERENCE.sub(move_reference, formula)

    # openpyxl's own insert_rows makes a pass over the sheet for each gap.
    cells = list(sheet._cells.values())
    for cell in cells:
        cell.row, cell.column = _moved(cell.row, rows), _moved(cell.column, columns)
        if cell.hyperlink:
            cell.hyperlink.ref = cell.coordinate
    sheet._cells = {(cell.row, cell.column): cell for cell in cells}

    for holder, attribute, is_local in _holders(sheet):
        if isinstance(formula := getattr(holder, attribute), str):
            setattr(holder, attribute, move(formula, is_local=is_local))
    areas = list(sheet.merged_cells.ranges)
    for area in areas:
        area.min_col, area.min_row, area.max_col, area.max_row = CellRange(move(area.coord)).bounds
    sheet.merged_cells = MultiCellRange(areas)
    for table in sheet.tables.values():
        if len(table.tableColumns) != CellRange(table.ref).size["columns"]:
            table.tableColumns = []  # openpyxl then takes them from the header.


def _moved(place: int, places: list[int]) -> int:
    return places[place - 1] if place <= len(places) else place + max(places) - len(places)


def _holders(sheet: Worksheet) -> Iterator[tuple[Any, str, bool]]:
    """Each object and attribute that may hold a reference, and whether one without a sheet's name means this sheet."""
    book = sheet.parent
    yield sheet.auto_filter, "ref", True
    yield from ((table.autoFilter, "ref", True) for table in sheet.tables.values() if table.autoFilter)
    yield from ((table, "ref", True) for table in sheet.tables.values())
    yield from ((name, "attr_text", False) for name in book.defined_names.values())
    for other in book.worksheets:
        yield from ((name, "attr_text", False) for name in other.defined_names.values())
        for cell in other._cells.values():
            if isinstance(cell.value, ArrayFormula):
                yield from ((cell.value, attribute, other is sheet) for attribute in ("text", "ref"))
            elif cell.data_type == "f":
                yield cell, "value", other is sheet
    for chart in (plot for other in book._sheets for drawn in other._charts for plot in drawn._charts):
        for data in (getattr(series, axis) for series in chart.series for axis in ("tx", "cat", "val", "xVal", "yVal")):
            yield from ((found, "f", False) for kind in ("numRef", "strRef") if (found := getattr(data, kind, None)))
