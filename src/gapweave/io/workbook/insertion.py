"""Making room in a sheet, so that everything that is attached to its cells or refers to them follows them."""

from collections.abc import Iterator, Mapping
from typing import Any

from openpyxl.formatting.formatting import ConditionalFormattingList
from openpyxl.pivot.cache import CacheDefinition
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet.cell_range import CellRange, MultiCellRange
from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula
from openpyxl.worksheet.table import Table, TableColumn
from openpyxl.worksheet.worksheet import Worksheet

from gapweave.io.workbook.references import Insertion, sheet_of


def make_room(sheet: Worksheet, insertion: Insertion, body: range, names: Mapping[int, str]) -> None:
    """Move the sheet's cells apart. ``body`` spans the old rows of data, and ``names`` names each new column.

    Tables, filters, the print area and the sources of pivot tables also take in what is added at their ends.
    """
    if all(places[-1] == len(places) for places in (insertion.rows, insertion.columns)):
        return
    # openpyxl's own insert_rows makes a pass over the sheet for each gap, and moves nothing but cells.
    cells = list(sheet._cells.values())
    for cell in cells:
        cell.row, cell.column = insertion.row(cell.row), insertion.column(cell.column)
        if cell.hyperlink:
            cell.hyperlink.ref = cell.coordinate
    sheet._cells = {(cell.row, cell.column): cell for cell in cells}

    caches = pivot_caches_of(sheet)
    pivoted = [cache.cacheSource.worksheetSource for cache in caches]
    growing = [name for name in _defined_names(sheet) if any(name.name == source.name for source in pivoted)]
    for holder, attribute, local in _formulas(sheet):
        if isinstance(formula := getattr(holder, attribute, None), str):
            grows = any(holder is name for name in growing)
            setattr(holder, attribute, insertion.formula(formula, local=local, growing=grows))
    for source in pivoted:
        source.ref = source.ref and insertion.area(source.ref, growing=True)
    for table in sheet.tables.values():
        _move_table(sheet, table, insertion, body, names)
    _move_filter(sheet.auto_filter, insertion, growing=True)
    _move_formats(sheet, insertion)
    _move_view(sheet, insertion)


def pivot_caches_of(sheet: Worksheet) -> list[CacheDefinition]:
    """Return the caches of the workbook's pivot tables that draw on this sheet, by a range, a table or a name."""
    names = {name.name for name in _defined_names(sheet) if sheet_of(name.attr_text or "") == sheet.title}
    caches = {id(pivot.cache): pivot.cache for other in sheet.parent.worksheets for pivot in other._pivots}
    return [
        cache
        for cache in caches.values()
        if (source := cache.cacheSource.worksheetSource) is not None
        and (source.sheet == sheet.title or source.name in {*names, *sheet.tables})
    ]


def _defined_names(sheet: Worksheet) -> list[Any]:
    return [name for scope in (sheet.parent, *sheet.parent.worksheets) for name in scope.defined_names.values()]


def _formulas(sheet: Worksheet) -> Iterator[tuple[Any, str, bool]]:
    """Yield each object and attribute that may hold a formula, and whether it belongs to this sheet."""
    book = sheet.parent
    yield from ((name, "attr_text", False) for name in _defined_names(sheet))
    yield from ((pivot.location, "ref", True) for pivot in sheet._pivots)
    for other in book.worksheets:
        local = other is sheet
        for cell in other._cells.values():
            if isinstance(cell.value, ArrayFormula | DataTableFormula):
                yield from ((cell.value, attribute, local) for attribute in ("text", "ref", "r1", "r2"))
            elif cell.data_type == "f":
                yield cell, "value", local
            if cell.hyperlink and not cell.hyperlink.target:
                yield cell.hyperlink, "location", local
        for validation in other.data_validations.dataValidation:
            yield from ((validation, attribute, local) for attribute in ("formula1", "formula2"))
        for column in (column for table in other.tables.values() for column in table.tableColumns):
            yield from (
                (each, "attr_text", local) for each in (column.calculatedColumnFormula, column.totalsRowFormula)
            )
    for chart in (plot for other in book._sheets for drawn in other._charts for plot in drawn._charts):
        for series in chart.series:
            for data in (getattr(series, axis) for axis in ("tx", "cat", "val", "xVal", "yVal", "zVal")):
                yield from ((getattr(data, kind, None), "f", False) for kind in ("numRef", "strRef", "multiLvlStrRef"))


def _move_table(sheet: Worksheet, table: Table, insertion: Insertion, body: range, names: Mapping[int, str]) -> None:
    """Keep the table's columns with their totals and formats, and give it the new ones."""
    old = CellRange(table.ref)
    growing = old.min_row <= body[-1] and body[0] <= old.max_row
    table.ref = insertion.area(table.ref, growing=growing)
    _move_filter(table.autoFilter, insertion, growing=growing)
    _move_sorting(table.sortState, insertion, growing=growing)
    new = CellRange(table.ref)
    columns = {insertion.column(at): column for at, column in enumerate(table.tableColumns, old.min_col)}
    last_id = max(column.id for column in table.tableColumns)
    for at in range(new.min_col, new.max_col + 1):
        if at not in columns:
            columns[at] = TableColumn(id=(last_id := last_id + 1), name=names[at])
            # Excel takes a table for damaged if its header cells differ from the names of its columns.
            if table.headerRowCount != 0:
                header = sheet.cell(new.min_row, at, names[at])
                header.data_type = "s"
    table.tableColumns = [columns[at] for at in sorted(columns)]


def _move_filter(auto_filter: Any, insertion: Insertion, *, growing: bool) -> None:
    if auto_filter is None or not auto_filter.ref:
        return
    first = range_boundaries(auto_filter.ref)[0] or 1
    auto_filter.ref = insertion.area(auto_filter.ref, growing=growing)
    for column in auto_filter.filterColumn:
        column.colId = insertion.column(first + column.colId) - insertion.column(first)
    _move_sorting(auto_filter.sortState, insertion, growing=growing)


def _move_sorting(state: Any, insertion: Insertion, *, growing: bool) -> None:
    if state is not None:
        state.ref = insertion.area(state.ref, growing=growing)
        for condition in state.sortCondition:
            condition.ref = insertion.area(condition.ref)


def _move_formats(sheet: Worksheet, insertion: Insertion) -> None:
    """Move merged cells, conditional formats and validation rules."""

    def moved(areas: MultiCellRange) -> str:
        return " ".join(insertion.area(area.coord) for area in areas)

    merged = list(sheet.merged_cells.ranges)
    for area in merged:
        area.min_col, area.min_row, area.max_col, area.max_row = CellRange(insertion.area(area.coord)).bounds
    sheet.merged_cells = MultiCellRange(merged)
    for validation in sheet.data_validations.dataValidation:
        validation.sqref = moved(validation.sqref)
    old, sheet.conditional_formatting = sheet.conditional_formatting, ConditionalFormattingList()
    for formatting in old:
        for rule in formatting.rules:
            rule.formula = [insertion.formula(formula) for formula in rule.formula]
            sheet.conditional_formatting.add(moved(formatting.sqref), rule)


def _move_view(sheet: Worksheet, insertion: Insertion) -> None:
    """Move heights and widths, frozen panes, charts and pictures, and what is set for printing."""
    heights, widths = list(sheet.row_dimensions.items()), list(sheet.column_dimensions.values())
    sheet.row_dimensions.clear()
    sheet.column_dimensions.clear()
    for row, height in heights:
        height.index = insertion.row(row)
        sheet.row_dimensions[height.index] = height
    for width in widths:
        width.reindex()
        width.min, width.max = insertion.column(width.min), insertion.column(width.max, growing=True)
        width.index = get_column_letter(width.min)
        sheet.column_dimensions[width.index] = width

    if (pane := sheet.sheet_view.pane) and pane.state in ("frozen", "frozenSplit"):
        pane.xSplit = pane.xSplit and insertion.column(int(pane.xSplit), growing=True)
        pane.ySplit = pane.ySplit and insertion.row(int(pane.ySplit), growing=True)
        pane.topLeftCell = pane.topLeftCell and insertion.area(pane.topLeftCell)
    for anchor in (drawing.anchor for drawing in (*sheet._charts, *sheet._images)):
        # Both corners move by as much as the first, so that the drawing keeps its size. They count from 0.
        if corners := [getattr(anchor, name) for name in ("_from", "to") if hasattr(anchor, name)]:
            row, column = corners[0].row + 1, corners[0].col + 1
            for corner in corners:
                corner.row += insertion.row(row) - row
                corner.col += insertion.column(column) - column

    sheet.print_area = [insertion.area(area.coord, growing=True) for area in sheet._print_area.ranges]
    sheet.print_title_rows = sheet.print_title_rows and insertion.area(sheet.print_title_rows)
    sheet.print_title_cols = sheet.print_title_cols and insertion.area(sheet.print_title_cols)
    for breaks, moved in (sheet.row_breaks, insertion.row), (sheet.col_breaks, insertion.column):
        for page_break in breaks.brk:
            page_break.id = page_break.id and moved(page_break.id, growing=True)
