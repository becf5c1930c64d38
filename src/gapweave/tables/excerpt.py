"""Rows picked from a larger table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices


@dataclass(frozen=True)
class Excerpt:
    """Some rows of a larger table. A row that they lack counts as absent only within a window of time.

    Attributes:
        opens, closes: For each row, the ticks from it to the start and to the end of its window.
        row_numbers: For a table without times, how many rows of its group came before each row.
        groups: The number of groups in the larger table.
    """

    data: pd.DataFrame
    opens: Floats
    closes: Floats
    row_numbers: Floats
    groups: int = 1

    @property
    def whole_groups(self) -> bool:
        """Whether it has all the rows of each of its groups."""
        return not (np.isfinite(self.opens).any() or np.isfinite(self.closes).any())

    def absent(self, rows: Indices, ticks: Floats, jump: Indices, slack: int) -> tuple[Indices, Indices]:
        """Count how many of the ``jump - 1`` slots after each of these rows precede its window, and how many are in it.

        ``ticks`` are those of all the rows. Slots that are not evenly spaced are placed to within ``slack`` slots.
        """
        skipped, inside, leaps = np.zeros_like(jump), np.zeros_like(jump), np.flatnonzero(jump > 1)
        opens, closes, slots = self.opens[rows[leaps]], self.closes[rows[leaps]], jump[leaps] - 1
        per_tick = jump[leaps] / (ticks[rows[leaps + 1]] - ticks[rows[leaps]])
        skipped[leaps] = np.clip(np.ceil(opens * per_tick) - 1 - slack, 0, slots)
        last = np.clip(np.floor(closes * per_tick) + slack, skipped[leaps], slots)
        inside[leaps] = np.where(closes > 0, last - skipped[leaps], 0)
        return skipped, inside
