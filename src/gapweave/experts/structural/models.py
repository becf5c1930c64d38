"""Averaged structural models of every column of a panel."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from gapweave.core import blocks, interpolation
from gapweave.core.geometry import gap_lengths
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.practice import Practice, gap_class
from gapweave.core.threads import thread_pool
from gapweave.experts.structural.column import ColumnModels
from gapweave.experts.structural.windows import WINDOW_ROWS

# A column that needs several windows takes some tenths of a second to fit, and one short series some hundredths.
_MOST_COLUMNS, _MOST_SHORT_COLUMNS = 8, 64
# Beyond this many rows a long series gives other models enough to learn from.
_MOST_ROWS = 3_000
_PRACTICE_CELLS, _READINGS_PER_HIDDEN_ONE = 30_000, 6
# Small tables get more rounds of practice, and the smallest so many that nearly every reading is hidden.
_ROUNDS_BY_READINGS = ((50, 12), (2_500, 5), (np.inf, 3))
# A table with short gaps or none still practises on blocks of up to this length, for the tables that come later.
_SHORTEST_LADDER = 8
_FEWEST_PRACTICE_CELLS = 10


@dataclass(frozen=True)
class StructuralModels:
    """Trend, seasons and noise of each column by itself, averaged over the posterior of their variances."""

    columns: tuple[ColumnModels, ...]

    @staticmethod
    def suits(panel: Panel) -> bool:
        """Whether the models are affordable on this panel, and likely to add to models that need more rows."""
        if panel.rows <= WINDOW_ROWS:
            return panel.columns <= _MOST_SHORT_COLUMNS
        # Any number of short groups is affordable if they share their matrices, and have few gaps to invert.
        is_cheap = panel.sizes.max() <= WINDOW_ROWS and panel.regular and panel.observed.mean() >= 0.5
        return panel.columns <= _MOST_COLUMNS and bool(panel.rows <= _MOST_ROWS or is_cheap)

    @classmethod
    def fit(cls, panel: Panel, rng: np.random.Generator, effort: int = 1) -> Self:
        """Learn from the readings, in any units. The groups share a prior, and each keeps its own level and scale.

        A single short series gets few draws, for speed. The ``effort`` multiplies their number.
        """
        columns = [_column(panel, column) for column in range(panel.columns)]
        with thread_pool() as pool:
            return cls(tuple(pool.map(partial(ColumnModels.fit, effort=effort), columns, rng.spawn(len(columns)))))

    def predict(self, panel: Panel, wanted: Mask | None = None) -> Floats:
        """Predict the missing cells of any panel with the fitted columns, or only the ``wanted`` ones among them.

        Returns:
            (3, row, column) the predictive median, and the expected errors below and above it. Other cells hold the
            panel's values, and errors of 0.
        """
        cells = ~panel.observed if wanted is None else wanted & ~panel.observed
        predicted = np.stack([panel.values, *np.zeros((2, *cells.shape))])
        with thread_pool() as pool:
            for column in np.flatnonzero(cells.any(axis=0)).tolist():
                own = cells[:, column]
                predicted[:, own, column] = self.columns[column].predict(_column(panel, column), own, pool)
        return predicted

    def practice(self, panel: Panel, rng: np.random.Generator) -> Practice | None:
        """Measure the errors on blocks of readings that are left out. Return None if there are too few readings.

        Nothing is refitted, since ``predict`` weighs the sets by the readings that remain. All rounds are predicted
        in one call, in which they share their matrices.
        """
        size = max(_PRACTICE_CELLS // panel.columns, 1)
        sample, rows = blocks.sample(panel, size), blocks.sampled_rows(panel, size)
        rounds = next(count for readings, count in _ROUNDS_BY_READINGS if sample.observed.sum() <= readings)
        hidden = _hidden_blocks(sample, rounds, rng).reshape(-1, sample.columns)
        copies = Panel.joined([sample] * rounds)
        return self.practice_on(copies, hidden, np.tile(rows, rounds), gap_class(copies.hiding(hidden)))

    def practice_on(self, panel: Panel, hidden: Mask, source_row: Indices, classes: Indices) -> Practice | None:
        """Hide these readings and predict them. Return None if they are too few to say anything.

        Args:
            panel: The true values, often several copies of the same rows.
            hidden: The readings to hide.
            source_row: (row,) the number under which to report each row, which is the same for its copies.
            classes: (row, column) the class of gap under which to report each cell.
        """
        if hidden.sum() < _FEWEST_PRACTICE_CELLS:
            return None
        shown, (row, column) = panel.hiding(hidden), np.nonzero(hidden)
        predicted = self.predict(shown, hidden)[:, hidden]
        linear = interpolation.linear(shown, np.array([own.centre * own.unit for own in self.columns]))
        truth = panel.values[hidden]
        return Practice(source_row[row], column, classes[hidden], truth, predicted[0], linear[hidden], predicted[1:])


def _column(panel: Panel, column: int) -> Panel:
    return panel.with_values(panel.values[:, [column]])


def _hidden_blocks(panel: Panel, rounds: int, rng: np.random.Generator) -> Mask:
    """Return (round, row, column) evenly spaced blocks of readings, from single ones up to the panel's longest gaps.

    Each round hides equally many, so that the rounds of one series are predicted as one array.
    """
    observed, starts = panel.observed, panel.offsets[:-1]
    readings = np.maximum(observed.sum(axis=0), 1)
    longest = max(min(max(gap_lengths(panel).max(), _SHORTEST_LADDER), panel.sizes.max() // 4), 1)
    length = np.rint(longest ** np.linspace(0, 1, rounds)).astype(int)[:, None, None]
    rank = (np.cumsum(observed, axis=0) + rng.integers(readings, size=(rounds, 1, panel.columns))) % readings
    block, place = np.divmod(rank, _READINGS_PER_HIDDEN_ONE * length)
    hidden = observed & (place < length) & (_READINGS_PER_HIDDEN_ONE * (block * length + place) < readings)
    # A group that lost most of its readings would be a harder case than its real gaps are.
    keeps_half = 2 * np.add.reduceat(hidden, starts, axis=1, dtype=int) <= np.add.reduceat(observed, starts, dtype=int)
    return hidden & keeps_half[:, panel.group_of_row]
