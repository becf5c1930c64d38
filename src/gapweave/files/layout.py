"""Which rows are the table, and which are titles, comments, names, units, blanks and totals around it."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices, Mask
from gapweave.files.cells import Cells
from gapweave.files.numbers import MISSING, is_number
from gapweave.files.options import ReadOptions

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 40, 64
_MOST_HEADER_ROWS = 50
_COMMENT = r"^(#($|[^NDVR]|[NDVR][^/AIEU])|//|%|```)"
"""Spreadsheet errors such as #N/A and #DIV/0! also start with the usual comment mark."""
_DATE_WORD = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_DATE = re.compile(
    rf"(?=.*\d)(?:{_DATE_WORD}|(?:{_DATE_WORD}\W+)*\d)(?:[-\d/.:,+_ TZQW]|{_DATE_WORD}|[ap]m|utc|gmt)*", re.I
)
_TIME_NAME = re.compile(r"time|date|datum|zeit|fecha|\b(year|yr|yyyy|month|day|doy|hour|step|t|ts)\b", re.I)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average|avg|min(imum)?|max(imum)?|count)\b", re.I)


class _Kind(Enum):
    EMPTY = auto()
    NUMBER = auto()
    DATE = auto()
    WORD = auto()


@dataclass(frozen=True)
class Layout:
    """Where a table lies among the rows of a file.

    Attributes:
        header: The row of column names, if there is one.
        names: What that row says.
        rows: The rows of data.
    """

    header: int | None
    names: list[str]
    rows: Indices

    def arrange(self, row_count: int, source_rows: Indices) -> tuple[Indices, Indices]:
        """For each row of the output file, its row in the input file and its row in the output table; -1 for none.

        Rows above and below the table stay there, and one within it follows the data row that it followed.
        """
        others = np.delete(np.arange(row_count), self.rows)
        kept = np.flatnonzero(source_rows >= 0)
        if not len(kept):
            others = others[(others < self.rows[0]) | (others > self.rows[-1])]
        after = np.zeros(len(self.rows) + 1, np.int64)
        after[source_rows[kept] + 1] = kept + 1
        after[-1] = len(source_rows)
        places = after[np.searchsorted(self.rows, others)]
        file_rows = np.where(source_rows >= 0, self.rows[source_rows], -1)
        return np.insert(file_rows, places, others), np.insert(np.arange(len(source_rows)), places, -1)


@dataclass(frozen=True)
class _Profile:
    """What the rows of data look like: their usual width, the columns of numbers, and the fullest column of dates."""

    width: int
    numbers: list[int]
    date: int | None

    @classmethod
    def of(cls, cells: Cells, used: Indices) -> "_Profile":
        sample = used[np.unique(np.linspace(len(used) // 2, len(used) - 1, _SAMPLE_ROWS).astype(int))]
        rows = [cells.text_row(row) for row in sample]
        last = max(map(len, rows)) - 1
        # In a wide table the first columns, which tell the time, and a spread of the others show as much as all do.
        columns = np.union1d(range(min(last + 1, _SAMPLE_COLUMNS)), np.linspace(0, last, _SAMPLE_COLUMNS, dtype=int))
        tallies = {column: Counter(_kind(row, column) for row in rows) for column in columns.tolist()}
        numbers = [at for at, tally in tallies.items() if 2 * tally[_Kind.NUMBER] >= max(tally[_Kind.WORD], 1)]
        date = max(tallies, key=lambda column: tallies[column][_Kind.DATE])
        is_dated = tallies[date][_Kind.DATE] >= max(len(rows) / 3, 2 * tallies[date][_Kind.EMPTY])
        valued = [len(row) for row in rows if any(_kind(row, column) is _Kind.NUMBER for column in numbers)]
        width = int(np.sort(valued or [len(rows[-1])])[len(valued) // 2])
        return cls(width, [at for at in numbers if not is_dated or at != date], date if is_dated else None)

    def count(self, row: list[str], kind: _Kind) -> int:
        return sum(_kind(row, column) is kind for column in self.numbers)

    def starts_data(self, row: list[str], following: list[str]) -> bool:
        has_numbers = self.count(row, _Kind.NUMBER) > 0
        if self.date is not None:
            if _kind(row, self.date) is _Kind.DATE:
                return has_numbers or _kind(following, self.date) is _Kind.DATE
            return has_numbers and _cell(row, self.date)[:1].isdigit() and len(row) >= self.width
        if not has_numbers or len(row) < self.width or _kind(row, self.numbers[0]) is _Kind.WORD:
            return False
        # pandas names columns 0, 1, 2... when it has no names for them.
        labels = row[1:] if row[0] == "" else row
        return len(row) < 3 or labels != [str(number) for number in range(len(labels))]

    def is_outage(self, row: list[str]) -> bool:
        """Whether a row above the first reading has missing values, and not names or units. A dash is "no unit"."""
        return not self.count(row, _Kind.WORD) and "-" not in row

    def is_remark(self, row: list[str]) -> bool:
        """Whether a row holds neither a time nor a reading."""
        if self.count(row, _Kind.NUMBER):
            return False
        if self.date is not None:
            return _kind(row, self.date) is not _Kind.DATE
        is_prose = 0 in self.numbers and " " in row[0]
        return _kind(row, 0) is _Kind.WORD and (is_prose or len(row) < self.width)

    def is_footer(self, row: list[str]) -> bool:
        if self.date is not None and _cell(row, self.date)[:1].isdigit():
            return False
        is_dated = self.date is not None and _kind(row, self.date) is _Kind.DATE
        return self.is_remark(row) or (not is_dated and bool(_SUMMARY.match(next(filter(None, row)))))


def find_layout(cells: Cells, options: ReadOptions) -> Layout:
    everything = np.arange(len(cells))
    blank = cells.is_blank(everything)
    comment = _is_comment(cells, blank)
    header = _row_on_line(cells, options.header, "--header") if options.header else None
    used = np.flatnonzero(~blank & ~comment & (everything > (-1 if header is None else header)))
    if not len(used):
        raise DataError("The file is empty." if blank.all() else "The file has no rows of data.")
    profile = _Profile.of(cells, used)

    if options.data_from is not None:
        first = _row_on_line(cells, options.data_from, "--data-from")
    else:
        first = _first_data_row(cells, used, profile, may_have_header=options.header is None)
    if options.header is None:
        header = _header_row(cells, np.flatnonzero(~blank[:first]), comment, profile)
    names = [] if header is None else cells.text_row(header)
    if header is not None and comment[header]:
        names[0] = names[0].lstrip("#%/ ") or names[0]

    above = used[used < first]
    rows = _without_remarks(cells, used[used >= first], above, profile)
    if not len(rows):
        raise DataError("The file has column names but no rows of data.")
    if profile.date is None and not any(map(_TIME_NAME.search, names)):
        # Where only the order of rows tells the time, a row of empty cells is an outage.
        top = max([-1 if header is None else header, *above[-1:]])
        within = (everything > (top if top >= 0 else rows[0])) & (everything < rows[-1])
        rows = np.union1d(rows, np.flatnonzero(blank & within & (cells.widths >= profile.width)))
    return Layout(header, names, rows)


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _kind(row: list[str], column: int) -> _Kind:
    text = _cell(row, column)
    if text.lower() in MISSING:
        return _Kind.EMPTY
    if is_number(text):
        return _Kind.NUMBER
    return _Kind.DATE if len(text) < 60 and _DATE.fullmatch(text) else _Kind.WORD


def _is_comment(cells: Cells, blank: Mask) -> Mask:
    first_cells = cells.raw(np.arange(len(cells)), 0)
    comment = np.asarray(pc.match_substring_regex(first_cells, _COMMENT))
    # Where every line after the first starts so, the mark is part of a label such as #12.
    return np.zeros_like(comment) if comment[~blank][1:].all() and (cells.widths[comment] > 1).all() else comment


def _row_on_line(cells: Cells, line: int, option: str) -> int:
    if line > cells.lines[-1]:
        raise OptionError(f"{option} is {line}, but the file has only {cells.lines[-1]} lines.")
    return int(np.searchsorted(cells.lines, line))


def _first_data_row(cells: Cells, used: Indices, profile: _Profile, *, may_have_header: bool) -> int:
    start = int(may_have_header)
    if profile.numbers or profile.date is not None:
        skipped = _rows_of_metadata(cells, used, profile) if profile.date is None else 0
        pairs = enumerate(pairwise(np.append(used[skipped:], used[-1])), skipped)
        start = next((at for at, pair in pairs if profile.starts_data(*map(cells.text_row, pair))), start)
    if profile.date is None:
        while start > may_have_header and profile.is_outage(cells.text_row(used[start - 1])):
            start -= 1
    return int(used[start]) if start < len(used) else len(cells)


def _rows_of_metadata(cells: Cells, used: Indices, profile: _Profile) -> int:
    """How many rows come before a paragraph that opens with names. "Latitude,52.1" is no reading if one follows."""
    head = [cells.text_row(row) for row in used[:_MOST_HEADER_ROWS]]
    for at in range(1, len(head) - 1):
        opens_paragraph = used[at] > used[at - 1] + 1 and head[at] not in head[:at]
        if opens_paragraph and profile.count(head[at], _Kind.WORD) == len(profile.numbers) and profile.width > 1:
            return at
    return 0


def _header_row(cells: Cells, above: Indices, comment: Mask, profile: _Profile) -> int | None:
    """The row that names most columns. Among equals: one that names a time, then the first of the last paragraph."""
    above = above[-_MOST_HEADER_ROWS:]
    paragraphs = np.cumsum(np.diff(above, prepend=0) > 1)
    valued = profile.numbers + ([] if profile.date is None else [profile.date]) or range(profile.width)
    merits = {}
    for row, paragraph in zip(above.tolist(), paragraphs, strict=True):
        labels = cells.text_row(row)
        is_file_signature = labels[0] == "TOA5" or labels[0].startswith("sep=")
        named = [label for column in valued if (label := _cell(labels, column))]
        fits = len(labels) == profile.width or not comment[row]
        if fits and not is_file_signature and 2 * len(named) >= len(valued) and (len(labels) > 1 or profile.width == 1):
            names_time = not comment[row] and bool(_TIME_NAME.search(_cell(labels, profile.date or 0)))
            overhang = any(labels[profile.width :])
            merits[row] = (not overhang, names_time + len(set(named) - MISSING), not comment[row], paragraph, -row)
    return max(merits, key=merits.__getitem__, default=None)


def _without_remarks(cells: Cells, rows: Indices, above: Indices, profile: _Profile) -> Indices:
    """The rows, less the headers repeated by joining files, the notes among them, and the totals below them."""
    key = profile.date if profile.date is not None else next(iter(profile.numbers), None)
    if key is None:
        return rows
    header_rows = [cells.text_row(row) for row in above[-_MOST_HEADER_ROWS:]]
    labels = pa.array({_cell(row, key) for row in header_rows} - {""}, pa.string())
    key_cells = cells.text(rows, key)
    suspect = np.asarray(pc.is_in(key_cells, labels))
    if profile.date is not None:
        suspect = suspect | ~np.asarray(pc.match_substring_regex(key_cells, rf"(?i)^(\d|{_DATE_WORD})"))
    keep = np.ones(len(rows), bool)
    for at in np.flatnonzero(suspect).tolist():
        row = cells.text_row(rows[at])
        keep[at] = row not in header_rows and not profile.is_remark(row)
    for at in reversed(range(len(rows))):
        if not profile.is_footer(cells.text_row(rows[at])):
            break
        keep[at] = False
    return rows[keep]
