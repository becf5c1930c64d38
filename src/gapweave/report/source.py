"""What the user's table held before anything was inserted, masked or filled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Mask
from gapweave.report.record import Record
from gapweave.tables.long_table import LongTable, as_given
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.suspects import Reason
from gapweave.tables.wording import counted


@dataclass(frozen=True)
class Source:
    """Counts of the table's rows, and of the gaps by their origin. The origins add up to all missing cells.

    Attributes:
        rows: The rows of the table. If its times run across the header, a row is one time of one group.
        unused_rows: Those that repeat another row or have no time.
        absent_rows: The rows that the time grid has and the table lacks.
        missing: The cells of the table that were empty, or held a code or a word for a missing value.
        absent: The cells of the absent rows.
        masked: The readings that ``mask=`` turned into gaps.
        invalid, replaced: Those that ``valid=`` and ``screen="replace"`` turned into gaps.
        kept: The suspect readings that stay in the output, but were used for no fill.
    """

    rows: int
    unused_rows: int
    absent_rows: int
    missing: int
    absent: int
    masked: int
    invalid: int
    replaced: int
    kept: int

    @classmethod
    def of(cls, record: Record) -> Self:
        parsed, given, suspects = record.parsed, as_given(record.parsed), record.suspects
        is_absent = (given.timeline.source < 0) & given.timeline.expected & ~given.timeline.future
        absent_cells, masked_cells = np.tile(is_absent[:, None], given.panel.columns), _masked_cells(given)
        if isinstance(parsed.table, LongTable):
            absent_cells = parsed.table.pivot.widened(absent_cells, False)
            masked_cells = parsed.table.pivot.widened(masked_cells, False)
            masked_cells |= _masked_cells(parsed)[:, : masked_cells.shape[1]]
        # The panel's further columns are those of other tables, which have no gaps to fill.
        gaps = record.missing[:, : absent_cells.shape[1]]
        absent, masked = (int((each[parsed.timeline.expected] & gaps).sum()) for each in (absent_cells, masked_cells))
        is_gap = record.missing[suspects.row, suspects.column]
        invalid = int((is_gap & (suspects.reason == Reason.INVALID)).sum())
        replaced = int(is_gap.sum()) - invalid
        return cls(
            rows=given.table.rows,
            unused_rows=given.table.rows - int((given.timeline.source >= 0).sum()),
            absent_rows=int(is_absent.sum()),
            missing=int(record.missing.sum()) - absent - masked - invalid - replaced,
            absent=absent,
            masked=masked,
            invalid=invalid,
            replaced=replaced,
            kept=int((~is_gap & parsed.asked[suspects.column]).sum()),
        )

    def size(self, record: Record) -> str:
        """Describe the size of the table, as in "2 variables over 240 rows in 3 groups"."""
        groups = f" in {counted(record.groups, 'group')}" if record.groups > 1 else ""
        rows = counted(self.rows, "cell" if record.parsed.table.time_columns else "row")
        return f"{counted(len(record.asked), 'variable')} over {rows}{groups}"


def _masked_cells(parsed: ParsedTable) -> Mask:
    cells = np.zeros(parsed.panel.values.shape, dtype=bool)
    for column, value_column in enumerate(parsed.value_columns):
        if value_column.masked is not None:
            cells[:, column] = np.isin(parsed.timeline.source, value_column.masked)
    return cells
