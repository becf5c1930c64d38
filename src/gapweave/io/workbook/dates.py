"""Dates in a workbook, which are stored as numbers of days and go back only to 1900.

Excel users type earlier dates as text, and other programs store them as negative numbers. Those programs also disagree
on the numbers before March 1900, because Excel counts a 29 February 1900 that never was. A column is read in the
numbering that makes its dates most regular.
"""

import datetime as dt
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from openpyxl.cell.cell import Cell
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import WINDOWS_EPOCH, from_excel
from pandas.tseries.api import guess_datetime_format

from gapweave.core.panel import Floats

_FIRST_DATE = dt.datetime(1900, 1, 1)
_DAY = dt.timedelta(days=1)
_FALSE_LEAP_DAY = 60
_FIRST_SHIFTED = 0, _FALSE_LEAP_DAY, -np.inf
"""The numberings of openpyxl, LibreOffice and XlsxWriter. From this number up to 60, they are one too low."""

_is_date, _is_duration = cache(is_date_format), cache(is_timedelta_format)


@dataclass(frozen=True)
class EarlyDates:
    """How a column holds its dates before March 1900.

    Attributes:
        first_shifted: Its numbering, as in ``_FIRST_SHIFTED``.
        text_format: The format of its dates before 1900, if they are text.
    """

    first_shifted: float = 0
    text_format: str | None = None

    def stored(self, value: Any, epoch: dt.datetime) -> Any:
        """Return a new date as the column would hold it, and any other value unchanged."""
        if not isinstance(value, dt.datetime) or value.tzinfo:
            return value
        if self.text_format and value < max(epoch, _FIRST_DATE):
            return value.strftime(self.text_format)
        if epoch != WINDOWS_EPOCH or value >= dt.datetime(1900, 3, 1):
            return value
        days = (pd.Timestamp(value).to_pydatetime() - epoch) / _DAY
        return days - 1 if days - 1 >= self.first_shifted else days


def read_dates(cells: list[Cell], values: list[list[Any]], epoch: dt.datetime) -> dict[int, float]:
    """Turn the numbers of cells that are formatted as dates or times into those, in the grid of ``values``.

    Return the numbering of each column that has dates before March 1900.
    """
    columns: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for cell in cells:
        if type(cell.value) in (int, float) and _is_date(cell.number_format):
            with suppress(OverflowError, ValueError):  # It is too large for a date, and stays a number.
                value = from_excel(cell.value, epoch, _is_duration(cell.number_format))
                values[cell.row - 1][cell.column - 1] = value
                columns[cell.column - 1] += [] if isinstance(value, dt.timedelta) else [(cell.row - 1, cell.value)]
    numberings = {}
    for column, dated in columns.items():
        rows, numbers = np.array(sorted(dated)).reshape(-1, 2).T
        # Numbers from 0 to 1 are times of day, unless dates lie on both sides of them.
        if epoch != WINDOWS_EPOCH or not (numbers <= _FALSE_LEAP_DAY).any() or 0 <= numbers.min() < 1:
            continue
        candidates = [(first, numbers + ((first <= numbers) & (numbers < _FALSE_LEAP_DAY))) for first in _FIRST_SHIFTED]
        candidates.insert(1, (0, candidates[0][1] - _is_first_day_zero(numbers)))
        numberings[column], days = min(candidates, key=lambda candidate: _irregularity(candidate[1]))
        for row, day in zip(rows.astype(int), days, strict=True):
            values[row][column] = epoch + dt.timedelta(milliseconds=round(day * 86_400_000))
    return numberings


def _irregularity(days: Floats) -> int:
    """Count the dates that depart from a fixed step, from a fixed day of the month or from months' ends."""
    dates = np.datetime64(WINDOWS_EPOCH, "D") + np.floor(days).astype("timedelta64[D]")
    patterns = np.diff(days).round(6), *(each - each.astype("datetime64[M]") for each in (dates, dates + 1))
    return min(len(pattern) - np.unique(pattern, return_counts=True)[1].max(initial=0) for pattern in patterns)


def _is_first_day_zero(numbers: Floats) -> np.ndarray:
    """Mark 30 December 1899 where openpyxl has given it the same numbers as the next day."""
    zero = np.floor(numbers) == 0
    again = np.append(zero[:-1] & zero[1:] & (np.diff(numbers) <= 0), False)
    place = np.arange(len(numbers))
    next_again, next_other = (
        np.minimum.accumulate(np.where(marks, place, len(place))[::-1])[::-1] for marks in (again, ~zero)
    )
    return next_again < next_other


def as_times(column: list[Any], epoch: dt.datetime) -> tuple[np.ndarray, str | None] | None:
    """Return a column of dates as an array, with the format of any that are text. Return None for any other column.

    Only dates that are too early for the workbook may be text. If their day and month can be read both ways, the
    way that gives the shorter steps is taken.
    """
    kinds = {type(value) for value in column} - {type(None)}
    if dt.datetime not in kinds or not kinds <= {dt.datetime, str}:
        return None
    texts = {row: value.strip() for row, value in enumerate(column) if isinstance(value, str)}
    times = pd.Series([None if row in texts else value for row, value in enumerate(column)], dtype="datetime64[us]")
    if not texts:
        return times.to_numpy(), None
    with warnings.catch_warnings(action="ignore"):  # pandas remarks on a guess that contradicts dayfirst.
        forms = [guess_datetime_format(texts[max(texts)], dayfirst=first) for first in (False, True)]
    candidates = []
    for form in filter(None, forms):
        with suppress(ValueError, TypeError):
            early = {row: dt.datetime.strptime(text, form) for row, text in texts.items()}
            if max(early.values()) < max(epoch, _FIRST_DATE):
                candidates.append((times.fillna(pd.Series(early, dtype=times.dtype)).to_numpy(), form))
    return min(candidates, key=lambda each: np.nansum((np.diff(each[0]) / np.timedelta64(1, "D")) ** 2), default=None)


def with_early_dates_as_text(values: list[Any]) -> list[Any]:
    """Return a column with its dates before 1900 in ISO 8601, since Excel would show their numbers as ####."""
    early = [isinstance(value, dt.datetime) and not value.tzinfo and value.year < _FIRST_DATE.year for value in values]
    if not any(early):
        return values
    has_times = any(value.time() != dt.time() for value in values if isinstance(value, dt.datetime))
    return [
        (value.isoformat(" ") if has_times else value.date().isoformat()) if is_early else value
        for value, is_early in zip(values, early, strict=True)
    ]
