"""Loading and saving a workbook with openpyxl, and naming the parts of it that openpyxl cannot keep."""

import io
import re
import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from openpyxl import Workbook
from openpyxl.cell.cell import Cell
from openpyxl.drawing.spreadsheet_drawing import SpreadsheetDrawing
from openpyxl.reader.excel import ExcelReader
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.worksheet.worksheet import Worksheet
from openpyxl.writer.excel import ExcelWriter

from gapweave.core.errors import DataError
from gapweave.io.workbook.formulas import with_saved_values

_MOST_UNPACKED_BYTES = 1_000_000_000
_LOST_PARTS = {
    "xl/vbaProject": "macros",
    "xl/macrosheets/": "macros",
    "xl/ctrlProps/": "form controls",
    "xl/activeX/": "form controls",
    "xl/embeddings/": "embedded objects",
    "xl/slicers/": "slicers",
    "xl/timelines/": "timelines",
    "xl/threadedComments/": "the threads of comments",
    "xl/connections": "data connections and queries",
    "xl/model/": "the data model",
    "xl/richData/": "pictures and linked data in cells",
    "xl/metadata": "the spilling of dynamic array formulas",
    "xl/diagrams/": "SmartArt",
    "xl/charts/chartEx": "newer kinds of chart",
    "xl/charts/chart": "some styling of charts",
    "_xmlsignatures/": "digital signatures",
}
"""What openpyxl drops without a warning, by how the names of its parts in the archive begin."""
_LOST_EXTENSIONS = {
    "Sparkline Group": "sparklines",
    "Data Validation": "newer data validations",
    "Conditional Formatting": "newer conditional formats",
    "Slicer List": "slicers",
    "Timeline Ref": "timelines",
    "Unknown": "extensions of an unknown kind",
}
"""Plain words for the extensions of a sheet that openpyxl warns of."""
_EXTENSION_WARNING = " extension is not supported and will be removed"
_SHAPE = re.compile(rb"<(\w+:)?(sp|cxnSp|grpSp)[ >]")
_BLANK_RUN = re.compile(r"<t>(?=\s+</t>)")


@dataclass(frozen=True)
class LoadedWorkbook:
    """A workbook in memory. Its dates are still numbers, so that they are written back exactly.

    Attributes:
        losses: What the file has that will be missing when the workbook is saved.
        warnings: openpyxl's other warnings.
    """

    book: Workbook
    losses: list[str]
    warnings: list[str]


class _NumberReader(ExcelReader):
    def read_worksheets(self) -> None:
        self.wb._date_formats = set()
        super().read_worksheets()


def load(content: bytes, *, data_only: bool) -> LoadedWorkbook:
    """Load a workbook with its formulas, or with ``data_only`` the values that were saved for them."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        _refuse_if_unfit(archive)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            reader = _NumberReader(io.BytesIO(content), data_only=data_only, rich_text=not data_only)
            reader.read()
        losses = _silent_losses(archive)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets the errors of every zip and XML reader through.
        raise DataError(
            f"The file is a damaged or truncated workbook, or a zip archive of another kind ({error}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from error
    others = []
    for message in dict.fromkeys(str(each.message) for each in caught or () if each.category is UserWarning):
        if (extension := message.removesuffix(_EXTENSION_WARNING)) != message:
            losses.append(_LOST_EXTENSIONS.get(extension, f"{extension.lower()}s"))
        else:
            others.append(message)
    book = reader.wb
    # The output is a plain workbook even if the input is a template. Only cells in ISO 8601 were loaded as dates.
    book.template = False
    book.iso_dates = any(cell.data_type == "d" for sheet in book.worksheets for cell in cells_of(sheet))
    return LoadedWorkbook(book, list(dict.fromkeys(losses)), others)


def _refuse_if_unfit(archive: zipfile.ZipFile) -> None:
    if "xl/workbook.bin" in archive.namelist():
        raise DataError("The file is a binary workbook (.xlsb), which gapweave does not read. Save it as xlsx or CSV.")
    if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED_BYTES:
        raise DataError(f"The workbook unpacks to more than {_MOST_UNPACKED_BYTES / 1e9:g} GB. Save the sheet as CSV.")


def _silent_losses(archive: zipfile.ZipFile) -> list[str]:
    names = archive.namelist()
    drawings = (archive.read(name) for name in names if name.startswith("xl/drawings/drawing"))
    losses = [loss for start, loss in _LOST_PARTS.items() if any(name.startswith(start) for name in names)]
    return losses + ["shapes and text boxes"] * any(map(_SHAPE.search, drawings))


def cells_of(sheet: Worksheet) -> list[Cell]:
    """Return the cells that exist. ``iter_rows`` would create all the others, a million rows for one stray format."""
    return list(sheet._cells.values())


class _MemoryWriter(ExcelWriter):
    """Writes sheets in memory. openpyxl's own writer puts them in the temporary folder, which may be full."""

    def __init__(self, book: Workbook, archive: zipfile.ZipFile, saved: Mapping[Cell, Any]) -> None:
        super().__init__(book, archive)
        self.saved = saved

    def write_worksheet(self, sheet: Worksheet) -> None:
        sheet._drawing = SpreadsheetDrawing()
        sheet._drawing.charts, sheet._drawing.images = sheet._charts, sheet._images
        writer = WorksheetWriter(sheet, io.BytesIO())
        writer.write()
        sheet._rels = writer._rels
        saved = {cell.coordinate: value for cell, value in self.saved.items() if cell.parent is sheet}
        xml = with_saved_values(writer.read().decode(), saved, sheet.parent.epoch)
        # openpyxl does not protect a run of rich text that is only spaces, and Excel would drop it.
        self._archive.writestr(sheet.path[1:], _BLANK_RUN.sub('<t xml:space="preserve">', xml))
        self.manifest.append(sheet)


def packed(book: Workbook, saved: Mapping[Cell, Any] = {}) -> bytes:
    """Return the workbook as an xlsx file, with values ``saved`` for some of its formulas."""
    # openpyxl writes 16 digits, and a float may need 17. It writes a number that is given as text unchanged.
    for sheet in book.worksheets:
        for cell in cells_of(sheet):
            if type(cell.value) in (int, float):
                cell._value = repr(cell.value).removesuffix(".0")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        _MemoryWriter(book, archive, saved).write_data()
    return content.getvalue()
