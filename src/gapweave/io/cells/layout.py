"""Finding the header and the rows of data among a file's titles, comments, units, blank lines and totals."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices, Mask
from gapweave.io.cells import Cells
from gapweave.io.cells.numbers import MISSING, is_number
from gapweave.io.cells.row_profile import DATE_WORD, CellType, RowProfile, cell_text, cell_type, used_width
from gapweave.io.options import ReadOptions
from gapweave.tables.header_times import FEWEST_EVIDENT, YEAR_DIGITS, HeaderTimes

_MOST_HEADER_ROWS = 50
_COMMENT = r"^(#($|[^NDVR]|[NDVR][^/AIEU])|//|%|```)"
"""Spreadsheet errors such as #N/A and #DIV/0! also start with the usual comment mark."""
_TIME_NAME = re.compile(r"time|date|datum|zeit|fecha|\b(year|yr|yyyy|month|day|doy|hour|step|t|ts)\b", re.I)


@dataclass(frozen=True)
class TableLocation:
    """Where a table lies among the rows of a file.

    Attributes:
        header: The row of column names, if there is one.
        names: The cells of that row.
        rows: The rows of data.
    """

    header: int | None
    names: list[str]
    rows: Indices

    def arrange(self, row_count: int, source_rows: Indices) -> tuple[Indices, Indices]:
        """For each row of the output file, return its row in the input file and in the output table, or -1.

        Rows above and below the table stay there. A remark within it follows the row of data that it followed.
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


def find_layout(cells: Cells, options: ReadOptions) -> TableLocation:
    """Find the table, as far as the options do not say where it is."""
    everything = np.arange(len(cells))
    blank = cells.is_blank(everything)
    comment = _is_comment(cells, blank)
    header = _row_on_line(cells, options.header, "--header") if options.header else None
    candidates = np.flatnonzero(~blank & ~comment & (everything > (-1 if header is None else header)))
    if not len(candidates):
        raise DataError("The file is empty." if blank.all() else "The file has no rows of data.")
    profile = RowProfile.of(cells, candidates)

    stated_first = None if options.data_from is None else _row_on_line(cells, options.data_from, "--data-from")
    top_rows = candidates[:_MOST_HEADER_ROWS] if options.header is None else np.flatnonzero(everything == header)
    top_rows = top_rows[top_rows < min(stated_first or len(cells), candidates[-1])]
    times_row = _row_of_times(cells, top_rows, profile, is_stated=bool(options.across))
    if times_row is not None:
        below = candidates[candidates > times_row][:_MOST_HEADER_ROWS].tolist()
        is_data = (row for row in below if not profile.is_all_words(cells.text_row(row)))
        header, first = times_row, stated_first or next(is_data, below[0])
    else:
        first = stated_first
        if first is None:
            first = _first_data_row(cells, candidates, profile, may_have_header=options.header is None)
        if options.header is None:
            header = _header_row(cells, np.flatnonzero(~blank[:first]), comment, profile)
    names = [] if header is None else cells.text_row(header)
    if header is not None and comment[header]:
        names[0] = names[0].lstrip("#%/ ") or names[0]

    above = candidates[candidates < first]
    rows = _without_remarks(cells, candidates[candidates >= first], above, profile)
    if not len(rows):
        raise DataError("The file has column names but no rows of data.")
    if times_row is None and profile.date is None and not any(map(_TIME_NAME.search, names)):
        # Where only the order of rows tells the time, a row of empty cells is an outage.
        top = max([-1 if header is None else header, *above[-1:]])
        within = (everything > (top if top >= 0 else rows[0])) & (everything < rows[-1])
        rows = np.union1d(rows, np.flatnonzero(blank & within & (cells.widths >= profile.width)))
    return TableLocation(header, names, rows)


def _is_comment(cells: Cells, blank: Mask) -> Mask:
    first_cells = cells.raw(np.arange(len(cells)), 0)
    comment = np.asarray(pc.match_substring_regex(first_cells, _COMMENT))
    # Where every line after the first starts so, the mark is part of a label such as #12.
    return np.zeros_like(comment) if comment[~blank][1:].all() and (cells.widths[comment] > 1).all() else comment


def _row_on_line(cells: Cells, line: int, option: str) -> int:
    if line > cells.lines[-1]:
        raise OptionError(f"{option} is {line}, but the file has only {cells.lines[-1]} lines.")
    return int(np.searchsorted(cells.lines, line))


def _row_of_times(cells: Cells, rows: Indices, profile: RowProfile, *, is_stated: bool) -> int | None:
    """Find a header of times. One of years would otherwise pass for the first row of numbers.

    Readings may look like years too. So unless the user has stated that the times run across, the search ends at the
    first row of readings, and at any row that already names the columns.
    """
    if profile.date is not None and not is_stated:
        return None
    for row in rows.tolist():
        labels = cells.text_row(row)
        with suppress(DataError):
            found = HeaderTimes.find(labels, fewest=2 if is_stated else FEWEST_EVIDENT)
            if found and (is_stated or _is_unlike_readings(found, cells.text_row(min(row + 1, len(cells) - 1)))):
                return row
        named = {label for column in profile.numbers if (label := cell_text(labels, column))}
        # A row of repeated years may stand above a row of their months.
        has_readings = 2 * profile.count(labels, CellType.NUMBER) > len(profile.numbers) and not _are_years(named)
        if not is_stated and len(labels) >= profile.width and (has_readings or len(named) == len(profile.numbers)):
            break
    return None


def _is_unlike_readings(header: HeaderTimes, next_row: list[str]) -> bool:
    """Whether the years are consecutive, or else at least in order and above numbers of another size."""
    if header.times.name != "year":
        return True
    has_years_below = _are_years(cell_text(next_row, at) for at in header.positions)
    return header.is_in_order and (not has_years_below or (np.diff(header.times) == 1).all())


def _are_years(cells: Iterable[str]) -> bool:
    return all(re.fullmatch(YEAR_DIGITS, cell) for cell in cells)


def _first_data_row(cells: Cells, candidates: Indices, profile: RowProfile, *, may_have_header: bool) -> int:
    start = int(may_have_header)
    if profile.numbers or profile.date is not None:
        skipped = _rows_of_metadata(cells, candidates, profile) if profile.date is None else 0
        pairs = enumerate(pairwise(np.append(candidates[skipped:], candidates[-1])), skipped)
        start = next((at for at, pair in pairs if profile.starts_data(*map(cells.text_row, pair))), start)
    if profile.date is None:
        while start > may_have_header and _is_outage(cells.text_row(candidates[start - 1]), profile):
            start -= 1
    return int(candidates[start]) if start < len(candidates) else len(cells)


def _is_outage(row: list[str], profile: RowProfile) -> bool:
    return profile.is_outage(row) and not (_has_other_width(row, profile) and cell_type(row, 0) is CellType.WORD)


def _rows_of_metadata(cells: Cells, candidates: Indices, profile: RowProfile) -> int:
    """Count the rows above a paragraph that opens with column names. "Latitude,52.1" is no reading if one follows."""
    head = [cells.text_row(row) for row in candidates[:_MOST_HEADER_ROWS]]
    for at in range(1, len(head) - 1):
        opens_paragraph = candidates[at] > candidates[at - 1] + 1 and head[at] not in head[:at]
        if opens_paragraph and profile.is_all_words(head[at]) and profile.width > 1:
            return at
    return 0


def _header_row(cells: Cells, above: Indices, comment: Mask, profile: RowProfile) -> int | None:
    """Choose the row that names most columns. Ties go to one that names a time, then to the last paragraph's first."""
    above = above[-_MOST_HEADER_ROWS:]
    paragraphs = np.cumsum(np.diff(above, prepend=0) > 1)
    to_name = profile.numbers + ([] if profile.date is None else [profile.date]) or range(profile.width)
    merits = {}
    for row, paragraph in zip(above.tolist(), paragraphs, strict=True):
        labels = cells.text_row(row)
        is_file_signature = labels[0] == "TOA5" or labels[0].startswith("sep=")
        named = [label for column in to_name if (label := cell_text(labels, column))]
        names_time = not comment[row] and bool(_TIME_NAME.search(cell_text(labels, profile.date or 0)))
        if comment[row]:
            fits = len(labels) == profile.width
        else:
            fits = not _is_preamble(labels, profile, names_time=names_time, is_alone=len(above) == 1)
        if (
            fits
            and not is_file_signature
            and 2 * len(named) >= len(to_name)
            and (len(labels) > 1 or profile.width == 1)
        ):
            is_too_wide = any(labels[profile.width :])
            merits[row] = (not is_too_wide, names_time + len(set(named) - MISSING), not comment[row], paragraph, -row)
    return max(merits, key=merits.__getitem__, default=None)


def _has_other_width(row: list[str], profile: RowProfile) -> bool:
    """Whether a row is wider or narrower than the data. One cell may differ, as R's row names have no header."""
    return not profile.used_width - 1 <= used_width(row) <= profile.used_width + 1


def _is_preamble(row: list[str], profile: RowProfile, *, names_time: bool, is_alone: bool) -> bool:
    """Whether a row above the data describes the file, as "Ground temperatures,0.5,4.2,3.9" does, and is no header.

    A header that is too narrow, as above unquoted decimal commas, must still be found so that this can be reported.
    """
    numbers = [cell for cell in row if is_number(cell)]
    if names_time:
        return bool(numbers) and used_width(row) > profile.width + 1
    if not _has_other_width(row, profile):
        return profile.date is None and len(set(numbers)) < len(numbers)
    if numbers:
        # Numbered columns at the end may be empty throughout.
        return not (len(row) == profile.width and is_alone and all(map(str.isdigit, numbers)))
    return len(row) < profile.width and not is_alone


def _without_remarks(cells: Cells, rows: Indices, above: Indices, profile: RowProfile) -> Indices:
    """Drop the headers that are repeated where files were joined, the notes among the rows, and the totals below."""
    key = profile.date if profile.date is not None else next(iter(profile.numbers), None)
    if key is None:
        return rows
    header_rows = [cells.text_row(row) for row in above[-_MOST_HEADER_ROWS:]]
    labels = pa.array({cell_text(row, key) for row in header_rows} - {""}, pa.string())
    key_cells = cells.text(rows, key)
    suspect = np.asarray(pc.is_in(key_cells, labels))
    if profile.date is not None:
        suspect = suspect | ~np.asarray(pc.match_substring_regex(key_cells, rf"(?i)^(\d|{DATE_WORD})"))
    keep = np.ones(len(rows), bool)
    for at in np.flatnonzero(suspect).tolist():
        row = cells.text_row(rows[at])
        keep[at] = row not in header_rows and not profile.is_remark(row)
    for at in reversed(range(len(rows))):
        if not profile.is_footer(cells.text_row(rows[at])):
            break
        keep[at] = False
    return rows[keep]
