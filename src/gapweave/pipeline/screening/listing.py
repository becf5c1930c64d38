"""What screening found: as cells, as a table of runs, and as notes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core import interpolation
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.suspects import Reason
from gapweave.tables.wanted import times_at, with_group_columns
from gapweave.tables.wording import counted, listed, spelled


@dataclass(frozen=True)
class SuspectCells:
    """The suspect readings of a parsed table, ordered by column and then by row of its timeline.

    Attributes:
        kept: Whether each stays in the output.
    """

    column: Indices
    row: Indices
    reason: Indices
    reading: Floats
    expected: Floats
    kept: Mask

    @classmethod
    def of(cls, parsed: ParsedTable, columns: Mask | None = None) -> Self:
        """Collect those of these columns of the panel, or of all."""
        parts = [[np.empty(0, dtype) for dtype in (int, int, int, float, float, bool)]]
        for column, own in enumerate(parsed.value_columns):
            if (found := own.suspects) and (columns is None or columns[column]):
                # A row that the table repeats counts once, and one without a time not at all.
                row, at = np.unique(parsed.place[found.rows], return_index=True)
                row, at = row[row >= 0], at[row >= 0]
                kept = ~own.missing[found.rows[at]] | ~parsed.asked[column]
                details = found.reasons[at], found.readings[at], found.expected[at]
                parts.append([np.full(len(row), column), row, *details, kept])
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def restored(self, values: Floats) -> Floats:
        """Return values that are shaped like the panel, with the readings that are kept put back."""
        if not self.kept.any():
            return values
        values = values.copy()
        values[self.row[self.kept], self.column[self.kept]] = self.reading[self.kept]
        return values

    def run_starts(self, group: Indices, accepted: Mask) -> Indices:
        """Return where each run begins among these cells, given their groups and a mask of the good readings."""
        if not len(self.row):
            return self.row
        accepted_before = np.cumsum(accepted, axis=0)[self.row, self.column]
        return np.flatnonzero(np.diff([self.column, group, self.reason, accepted_before], prepend=-1).any(axis=0))


def suspect_runs(parsed: ParsedTable, columns: Mask | None = None) -> pd.DataFrame:
    """List the runs of readings that are suspect for one reason. A gap does not end a run, but a good reading does."""
    cells, panel = SuspectCells.of(parsed, columns), parsed.panel
    expected = cells.expected
    if np.isnan(expected).any():
        expected = np.where(np.isnan(expected), interpolation.linear(panel, np.nan)[cells.row, cells.column], expected)
    group = panel.group_of_row[cells.row]
    first = cells.run_starts(group, panel.observed)
    length = np.diff(first, append=len(group))
    miss = np.nan_to_num(np.abs(cells.reading - expected))
    worst = np.lexsort((-miss, np.repeat(first, length)))[first]
    names = pd.Series(parsed.column_names)
    own = {
        "column": names.array.take(cells.column[first]),
        "start": times_at(parsed, cells.row[first]),
        "end": times_at(parsed, cells.row[first + length - 1]),
        "length": length,
        "reason": pd.Series([Reason(number).word for number in cells.reason[first]], dtype=str),
        "value": cells.reading[worst],
        "expected": expected[worst],
    }
    return with_group_columns(parsed, group[first], own)


def suspect_rows(parsed: ParsedTable, source: Indices) -> list[Mask]:
    """For each column of readings, mark the output rows that are suspect, given the ``source`` of each in the input."""
    none = np.zeros(len(source), dtype=bool)
    return [np.isin(source, own.suspects.rows) if own.suspects else none for own in parsed.value_columns]


def suspect_counts(parsed: ParsedTable, rows: Mask | None = None) -> Indices:
    """Count the (column, reason) suspect readings in these rows of the timeline, or in all."""
    cells, counts = SuspectCells.of(parsed), np.zeros((parsed.panel.columns, len(Reason) + 1), dtype=np.int64)
    np.add.at(counts, (cells.column, cells.reason), 1 if rows is None else rows[cells.row])
    return counts


def suspect_notes(parsed: ParsedTable, counts: Indices, screen: str | None) -> list[str]:
    """Say how many readings of each column were invalid or suspect, and what became of them."""
    notes = []
    if (invalid := counts[:, Reason.INVALID]).any():
        named = listed(f"{parsed.label(column)} ({invalid[column]:,})" for column in np.flatnonzero(invalid).tolist())
        notes.append(f"Outside the limits of {spelled('valid')}, and so read as missing: {named}.")
    reasons = [reason for reason in Reason if reason != Reason.INVALID]
    if (totals := counts[:, reasons].sum(axis=1)).any():

        def described(column: int) -> str:
            by_reason = (f"{each.word}: {counts[column, each]:,}" for each in reasons if counts[column, each])
            return f"{parsed.label(column)} ({', '.join(by_reason)})"

        named = listed(map(described, np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)].tolist()))
        replaced, kept = "read as missing", "kept in the output but not used for any fill"
        advice = "" if screen == "replace" else f"To fill them too, use {spelled('screen', 'replace')}. "
        notes.append(
            f"Found {counted(totals.sum(), 'suspect reading')}, {replaced if screen == 'replace' else kept}: {named}. "
            f"{advice}To trust them, use {spelled('screen', 'off')}."
        )
    return notes
