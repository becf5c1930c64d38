"""The values that are saved with a workbook's formulas. Programs other than spreadsheets read only those."""

import datetime as dt
import re
from collections.abc import Mapping
from typing import Any
from xml.sax.saxutils import escape

from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils.datetime import to_excel

_FORMULA = re.compile(r'<c r="(?P<cell>\w+)"(?P<style> s="\d+")?>(?P<formula><f\b[^<]*(?:</f>)?)<v ?(?:/>|></v>)')
"""A formula as openpyxl writes it, which is without a value."""


def with_saved_values(xml: str, values: Mapping[str, Any], epoch: dt.datetime) -> str:
    """Add values for the formulas at these coordinates to a sheet that openpyxl has just written."""

    def with_value(found: re.Match[str]) -> str:
        if values.get(found["cell"]) is None:
            return found[0]
        kind, text = _stored(values[found["cell"]], epoch)
        return f'<c r="{found["cell"]}"{found["style"] or ""} t="{kind}">{found["formula"]}<v>{text}</v>'

    return _FORMULA.sub(with_value, xml) if values else xml


def _stored(value: Any, epoch: dt.datetime) -> tuple[str, str]:
    """Return the type of a cell that holds the value, and the value as XML."""
    if isinstance(value, str):
        return "e" if value in ERROR_CODES else "str", escape(value)
    if isinstance(value, bool):
        return "b", str(int(value))
    is_time = isinstance(value, dt.date | dt.time | dt.timedelta)
    return "n", str(to_excel(value, epoch) if is_time else value).removesuffix(".0")
