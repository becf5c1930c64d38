"""The values that are saved with a workbook's formulas. Programs other than spreadsheets read only those."""

import datetime as dt
import io
import re
import zipfile
from collections.abc import Mapping
from typing import Any
from xml.sax.saxutils import escape

from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet.worksheet import Worksheet

_FORMULA = re.compile(r'<c r="(?P<cell>\w+)"(?P<style> s="\d+")?>(?P<formula><f\b[^<]*(?:</f>)?)<v ?(?:/>|></v>)')
"""A formula as openpyxl writes it, which is without a value."""


def with_saved_values(workbook: bytes, sheet: Worksheet, values: Mapping[str, Any]) -> bytes:
    """The workbook that openpyxl has just written, with values for the formulas at these coordinates of a sheet."""
    if not values:
        return workbook

    def with_value(found: re.Match[str]) -> str:
        if found["cell"] not in values:
            return found[0]
        kind, text = _stored(values[found["cell"]], sheet.parent.epoch)
        return f'<c r="{found["cell"]}"{found["style"] or ""} t="{kind}">{found["formula"]}<v>{text}</v>'

    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(packed, "w") as new:
        for part in old.infolist():
            content = old.read(part)
            new.writestr(
                part, _FORMULA.sub(with_value, content.decode()) if part.filename == sheet.path[1:] else content
            )
    return packed.getvalue()


def _stored(value: Any, epoch: dt.datetime) -> tuple[str, str]:
    """The type of a cell that holds the value, and the value as XML."""
    if isinstance(value, str):
        return "e" if value in ERROR_CODES else "str", escape(value)
    if isinstance(value, bool):
        return "b", str(int(value))
    is_time = isinstance(value, dt.date | dt.time | dt.timedelta)
    return "n", str(to_excel(value, epoch) if is_time else value).removesuffix(".0")
