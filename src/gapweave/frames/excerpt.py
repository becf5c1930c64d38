"""Rows picked from a larger table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices


@dataclass(frozen=True)
class Excerpt:
    """It is read like any table, but a row that it lacks counts as absent only within a window of time.

    Attributes:
        opens, closes: For each row, the ticks from it to the ends of the window in which the rows after it were kept.
        row_numbers: For a table without times, how many rows of its group came before each row.
    """

    data: pd.DataFrame
    opens: Floats
    closes: Floats
    row_numbers: Floats

    def absent(self, rows: Indices, ticks: Floats, jump: Indices, slack: int) -> tuple[Indices, Indices]:
        """Of the ``jump - 1`` slots after each of these rows: how many precede the window, and how many are in it.

        Slots that are not evenly spaced can only be placed to within some ``slack``.
        """
        per_tick = jump / np.where(jump > 1, np.diff(ticks, append=ticks[-1]), 1)
        skipped = np.clip(np.ceil(self.opens[rows] * per_tick) - 1 - slack, 0, jump - 1)
        last = np.clip(np.floor(self.closes[rows] * per_tick) + slack, skipped, jump - 1)
        return skipped.astype(np.int64), np.where(self.closes[rows] > 0, last - skipped, 0).astype(np.int64)
