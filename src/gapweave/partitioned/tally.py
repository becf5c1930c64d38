"""What was filled and left in one piece, in counts that add up over the pieces."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gapweave import account
from gapweave.core.geometry import gap_lengths
from gapweave.core.panel import Indices, Mask
from gapweave.fitted import Applied, Fitted
from gapweave.frames.table import table_of
from gapweave.frames.writing import Rows
from gapweave.partitioned.parcel import Parcel


@dataclass(frozen=True)
class Tally:
    """Its columns are those that were asked for.

    Attributes:
        rows: How many are written.
        cells: (3, column) how many were filled, left empty, and read.
        left: The cells left empty, by reason.
        absent: The rows that the time grid lacks.
        rungs: The filled cells, by column and by the power of two that their gap's length reaches.
    """

    rows: int
    cells: Indices
    left: Counter[str]
    absent: int = 0
    rungs: Counter[tuple[int, int]] = field(default_factory=Counter)
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, applied: Applied, own: Mask, rows: Rows, was_filled: Sequence[Mask]) -> Self:
        """Of the timeline's ``own`` rows, which are written as ``rows``."""
        reading, timeline = applied.reading, applied.reading.timeline
        counts, left, _ = account.tally(reading, rows, was_filled, applied.spared)
        read = reading.panel.observed[own].sum(axis=0)[reading.asked]
        filled = applied.filled[:, reading.asked]
        lengths = gap_lengths(reading.panel)[:, reading.asked][filled]
        keys, times = np.unique(np.nonzero(filled)[1] * 64 + np.ceil(np.log2(lengths)).astype(int), return_counts=True)
        return cls(
            len(rows.source),
            np.stack([counts["filled"], counts["left"], read]),
            Counter(left),
            int((own & timeline.expected & (timeline.source < 0)).sum()),
            Counter({divmod(key, 64): count for key, count in zip(keys.tolist(), times.tolist(), strict=True)}),
            (*timeline.notes, *applied.filling.notes),
        )

    @classmethod
    def of_untimed(cls, parcel: Parcel, fitted: Fitted) -> Self:
        """Of a piece in which no row has a time."""
        table = table_of(parcel.frame)
        moved = fitted.schema.positions_in(table)
        columns = (table.columns[moved[each.position]] for each in fitted.schema.templates if each.asked)
        left = np.array([column.isna().sum() for column in columns])
        return cls(
            len(parcel), np.stack([0 * left, left, len(parcel) - left]), Counter({account.NO_TIME: int(left.sum())})
        )
