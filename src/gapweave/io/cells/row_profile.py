"""What a file's rows of data look like, and whether a given row looks like them."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import numpy as np

from gapweave.core.panel import Indices
from gapweave.io.cells import Cells
from gapweave.io.cells.numbers import MISSING, is_number

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 40, 64
DATE_WORD = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_DATE = re.compile(
    rf"(?=.*\d)(?:{DATE_WORD}|(?:{DATE_WORD}\W+)*\d)(?:[-\d/.:,+_ TZQW]|{DATE_WORD}|[ap]m|utc|gmt)*", re.I
)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average|avg|min(imum)?|max(imum)?|count)\b", re.I)


class CellType(Enum):
    EMPTY = auto()
    NUMBER = auto()
    DATE = auto()
    WORD = auto()


@dataclass(frozen=True)
class RowProfile:
    """The usual shape of a row of data.

    Attributes:
        width: How many cells it has.
        used_width: How many it has without the empty ones with which a spreadsheet pads all rows to one length.
        numbers: The columns that mostly hold numbers.
        date: The column that holds most dates, if there is one.
    """

    width: int
    used_width: int
    numbers: list[int]
    date: int | None

    @classmethod
    def of(cls, cells: Cells, candidates: Indices) -> Self:
        """Learn from a sample of the later half of the candidate rows, where no titles stand."""
        sample = candidates[np.unique(np.linspace(len(candidates) // 2, len(candidates) - 1, _SAMPLE_ROWS).astype(int))]
        rows = [cells.text_row(row) for row in sample]
        last = max(map(len, rows)) - 1
        # In a wide table the first columns, which tell the time, and a spread of the others show as much as all do.
        columns = np.union1d(range(min(last + 1, _SAMPLE_COLUMNS)), np.linspace(0, last, _SAMPLE_COLUMNS, dtype=int))
        tallies = {column: Counter(cell_type(row, column) for row in rows) for column in columns.tolist()}
        numbers = [at for at, tally in tallies.items() if 2 * tally[CellType.NUMBER] >= max(tally[CellType.WORD], 1)]
        date = max(tallies, key=lambda column: tallies[column][CellType.DATE])
        is_dated = tallies[date][CellType.DATE] >= max(len(rows) / 3, 2 * tallies[date][CellType.EMPTY])
        with_numbers = [row for row in rows if any(cell_type(row, at) is CellType.NUMBER for at in numbers)] or rows[
            -1:
        ]
        width = sorted(map(len, with_numbers))[len(with_numbers) // 2]
        used = min(width, max(map(used_width, with_numbers)))
        return cls(width, used, [at for at in numbers if not is_dated or at != date], date if is_dated else None)

    def count(self, row: list[str], wanted: CellType) -> int:
        """Count the row's cells of one type in the columns of numbers."""
        return sum(cell_type(row, column) is wanted for column in self.numbers)

    def starts_data(self, row: list[str], following: list[str]) -> bool:
        """Whether this may be the first row of data, given the row that follows it."""
        has_numbers = self.count(row, CellType.NUMBER) > 0
        if self.date is not None:
            if cell_type(row, self.date) is CellType.DATE:
                return has_numbers or cell_type(following, self.date) is CellType.DATE
            return has_numbers and cell_text(row, self.date)[:1].isdigit() and len(row) >= self.width
        if not has_numbers or len(row) < self.width or cell_type(row, self.numbers[0]) is CellType.WORD:
            return False
        # A line of a preamble, such as "Depths,0.5,2,4", may be wider than the table.
        if used_width(row) > self.used_width + 1 and cell_type(row, 0) is CellType.WORD and len(row) > self.width:
            return False
        # pandas names columns 0, 1, 2... when it has no names for them.
        labels = row[1:] if row[0] == "" else row
        return len(row) < 3 or labels != [str(number) for number in range(len(labels))]

    def is_outage(self, row: list[str]) -> bool:
        """Whether a row above the first reading holds missing values, and not names or units. A dash is a unit."""
        return not self.count(row, CellType.WORD) and "-" not in row

    def is_all_words(self, row: list[str]) -> bool:
        """Whether a row has a word in each column of numbers."""
        return self.count(row, CellType.WORD) == len(self.numbers)

    def is_remark(self, row: list[str]) -> bool:
        """Whether a row holds neither a time nor a reading."""
        if self.count(row, CellType.NUMBER):
            return False
        if self.date is not None:
            return cell_type(row, self.date) is not CellType.DATE
        is_prose = 0 in self.numbers and " " in row[0]
        return cell_type(row, 0) is CellType.WORD and (is_prose or len(row) < self.width)

    def is_footer(self, row: list[str]) -> bool:
        """Whether a row at the bottom is a remark, or a summary such as a total."""
        if self.date is not None and cell_text(row, self.date)[:1].isdigit():
            return False
        is_dated = self.date is not None and cell_type(row, self.date) is CellType.DATE
        return self.is_remark(row) or (not is_dated and bool(_SUMMARY.match(next(filter(None, row)))))


def cell_text(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def cell_type(row: list[str], column: int) -> CellType:
    text = cell_text(row, column)
    if text.lower() in MISSING:
        return CellType.EMPTY
    if is_number(text):
        return CellType.NUMBER
    return CellType.DATE if len(text) < 60 and _DATE.fullmatch(text) else CellType.WORD


def used_width(row: list[str]) -> int:
    """Count the row's cells up to the last one that is not empty."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at]), 0)
