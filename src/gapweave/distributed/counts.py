"""The counts of cells that were filled and left empty in one piece. They add up over the pieces."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gapweave.core.geometry import gap_lengths
from gapweave.core.panel import Indices, Mask
from gapweave.distributed.chunk import Chunk
from gapweave.pipeline import diagnostics
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.output import Output
from gapweave.pipeline.screening.listing import suspect_counts
from gapweave.tables.containers import table_of
from gapweave.tables.writing import Rows


@dataclass(frozen=True)
class PieceCounts:
    """The counts of one piece, for the columns that were to be filled.

    Attributes:
        rows: The number of rows written.
        cells: (3, column) the numbers of cells that were filled, left empty and observed.
        left: The number of cells left empty, by reason.
        absent: The number of rows that the time grid lacks.
        by_gap_length: The number of filled cells, by column and by the base-2 logarithm of the gap's length, rounded
            up.
        suspects: (column, reason) the numbers of suspect readings, in all columns of readings.
    """

    rows: int
    cells: Indices
    left: Counter[str]
    absent: int = 0
    by_gap_length: Counter[tuple[int, int]] = field(default_factory=Counter)
    notes: tuple[str, ...] = ()
    suspects: Indices | None = None

    @classmethod
    def of(cls, output: Output, own: Mask, counted: Indices, written: int, absent: int) -> Self:
        """Count the timeline's ``own`` rows, which are not just context, and which are the ``counted`` output rows."""
        assert output.fill
        fill, parsed, rows = output.fill, output.parsed, output.rows
        rows, was_filled = (
            Rows(rows.source[counted], rows.place[counted]),
            [each[counted] for each in output.written[1]],
        )
        counts, left, _ = diagnostics.tally(parsed, rows, was_filled, fill.problem.skipped)
        read = parsed.panel.observed[own].sum(axis=0)[parsed.asked]
        filled = fill.filled[:, parsed.asked]
        lengths = gap_lengths(parsed.panel)[:, parsed.asked][filled]
        keys, times = np.unique(np.nonzero(filled)[1] * 64 + np.ceil(np.log2(lengths)).astype(int), return_counts=True)
        return cls(
            written,
            np.stack([counts["filled"], counts["left"], read]),
            Counter(left),
            absent,
            Counter({divmod(key, 64): count for key, count in zip(keys.tolist(), times.tolist(), strict=True)}),
            (*parsed.timeline.notes, *diagnostics.prediction_notes(fill)),
            suspect_counts(parsed, own),
        )

    @classmethod
    def of_untimed(cls, chunk: Chunk, fitted: Fitted) -> Self:
        """Count a piece in which no row has a time, so that nothing is filled."""
        table = table_of(chunk.frame)
        moved = fitted.schema.positions_in(table)
        columns = (table.columns[moved[each.position]] for each in fitted.schema.templates if each.asked)
        left = np.array([column.isna().sum() for column in columns])
        # The counts of a long table are by variable, and leave such rows out.
        cells = np.zeros((3, 1), int) if fitted.schema.variables else np.stack([0 * left, left, len(chunk) - left])
        return cls(len(chunk), cells, Counter({diagnostics.NO_TIME: int(left.sum())}))
