"""Tell a numeric column of states, such as a setpoint or a weather code, from a count or a rounded measurement."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Panel

_FEWEST_READINGS, _FEWEST_CHANGES = 50, 4
_MOST_GUESSED, _MOST_MODELLED, _MOST_SCORES = 32, 64, 16
# Good and Turing's estimate of the chance that the next reading is a value never seen.
_MOST_UNSEEN = 0.02


@dataclass(frozen=True)
class FewValues:
    """How a column with few distinct values moves between them.

    Attributes:
        values: In rising order.
        persistence: How often a reading is repeated by the next. The commonest value does not count, since the zeros
            of rain and of sales persist too.
        leaps: The share of the changes that pass over another of the values. A rounded measurement has few.
        reach: The mean size of a change, in ranks, over that of a change to a value picked at random.
        is_uneven: Whether the values that make up the bulk lie at very different distances, as codes do.
        spells: How many runs of equal readings there are for each value.
    """

    values: Floats
    persistence: float
    leaps: float
    reach: float
    is_uneven: bool
    spells: float

    @classmethod
    def of(cls, panel: Panel, column: int) -> Self | None:
        """Return None unless there is enough evidence that the column takes only these few values."""
        rows = np.flatnonzero(~np.isnan(panel.values[:, column]))
        # A glance at some readings settles it for most columns.
        if (
            len(rows) < _FEWEST_READINGS
            or len(np.unique(panel.values[rows[:: len(rows) // 500 + 1], column])) > _MOST_GUESSED
        ):
            return None
        values, rank, counts = np.unique(panel.values[rows, column], return_inverse=True, return_counts=True)
        paired = np.diff(np.searchsorted(panel.offsets, rows, side="right")) == 0
        before, moves = rank[:-1][paired], np.abs(np.diff(rank))[paired]
        changes, others = moves[moves > 0], moves[before != counts.argmax()]
        if len(values) > _MOST_GUESSED or (counts == 1).sum() > _MOST_UNSEEN * len(rows):
            return None
        if len(changes) < _FEWEST_CHANGES or not len(others):
            return None
        distance, pairs = np.abs(np.subtract.outer(*[np.arange(len(values))] * 2)), np.outer(counts, counts * 1.0)
        at_random = np.average(distance[distance > 0], weights=pairs[distance > 0])
        low, high = np.searchsorted(counts.cumsum(), [0.03 * len(rows), 0.97 * len(rows)])
        steps = np.diff(values[low : high + 1])
        is_uneven = len(steps) > 1 and steps.max() > 3.5 * steps.min()
        spells = (len(changes) + len(rows) - paired.sum()) / len(values)
        return cls(values, (others == 0).mean(), (changes > 1).mean(), changes.mean() / at_random, is_uneven, spells)

    @property
    def are_states(self) -> bool:
        """Whether the values recur, and last or are plainly codes, and are not the steps of a gradual change."""
        if self.spells < 1.5 or (self.leaps < 0.15 and len(self.values) > 3):
            return False
        is_unordered = self.reach > 0.8 and len(self.values) > 3
        if self.is_uneven:
            return self.persistence >= 0.5 or (is_unordered and self.spells >= 20 and len(self.values) <= 12)
        return self.persistence >= (0.6 if is_unordered else 0.8)

    @property
    def are_scores(self) -> bool:
        """Whether the values are a short scale of whole numbers, on which the column tends to stay."""
        return 2 < len(self.values) <= _MOST_SCORES and not (self.values % 1).any() and self.persistence >= 0.4


def commonest_first(readings: Floats) -> tuple[float, ...]:
    """Return the values that the model of a column of states tells apart. It takes any rarer ones together."""
    values, counts = np.unique(readings, return_counts=True)
    return tuple(values[np.argsort(-counts, kind="stable")][:_MOST_MODELLED].tolist())
