"""Tell a numeric column of states, such as a setpoint or a weather code, from a count or a rounded measurement."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.rounding import decimals_needed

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
        reach: The mean size of a change, over that of a change to a value picked at random.
        unevenness: The widest step between the values of the bulk, over the lower quartile of those steps.
        spells: How many runs of equal readings there are for each value.
    """

    values: Floats
    persistence: float
    leaps: float
    reach: float
    unevenness: float
    spells: float

    @classmethod
    def of(cls, panel: Panel, column: int) -> Self | None:
        """Return None unless there is enough evidence that the column takes only these few values."""
        # A glance at some rows settles it for most columns. One of the distinct values may be NaN.
        if len(np.unique(panel.values[:: panel.rows // 500 + 1, column])) > _MOST_GUESSED + 1:
            return None
        rows = np.flatnonzero(~np.isnan(panel.values[:, column]))
        if len(rows) < _FEWEST_READINGS:
            return None
        values, rank, counts = np.unique(panel.values[rows, column], return_inverse=True, return_counts=True)
        if len(values) > _MOST_GUESSED or (counts == 1).sum() > _MOST_UNSEEN * len(rows):
            return None
        paired = np.diff(np.searchsorted(panel.offsets, rows, side="right")) == 0
        before, after = rank[:-1][paired], rank[1:][paired]
        changed, is_rarer = before != after, before != counts.argmax()
        if changed.sum() < _FEWEST_CHANGES or not is_rarer.any():
            return None
        # Distances are in shares of the readings, so that a stray value between two usual ones counts for little.
        shares = counts / len(rows)
        quantiles = shares.cumsum() - shares / 2
        distance, pairs = np.abs(np.subtract.outer(quantiles, quantiles)), np.outer(shares, shares)
        moves, passed_over = distance[before, after][changed], distance - np.add.outer(shares, shares) / 2
        low, high = np.searchsorted(shares.cumsum(), [0.03, 0.97])
        steps = np.diff(values[low : high + 1])
        return cls(
            values,
            persistence=1 - changed[is_rarer].mean(),
            leaps=(passed_over[before, after][changed] > 0.01).mean(),
            reach=moves.mean() / np.average(distance[distance > 0], weights=pairs[distance > 0]),
            unevenness=steps.max() / np.quantile(steps, 0.25, method="lower") if len(steps) else 1,
            spells=(changed.sum() + len(rows) - paired.sum()) / len(values),
        )

    @property
    def are_states(self) -> bool:
        """Whether the values recur, are not the steps of a gradual change, and either last or are plainly codes.

        An ordered quantity that changes often is better filled as a number, however few values it takes.
        """
        many = len(self.values) > 3
        if self.spells < 1.5 or (self.leaps < 0.15 and (many or self._are_neighbouring_fractions)):
            return False
        is_unordered, are_codes = many and self.reach > 0.9, self.unevenness >= 10 and not (self.values % 1).any()
        if is_unordered and are_codes and self.spells >= 20:
            return True
        return self.persistence >= (0.5 if are_codes else 0.6 if is_unordered else 0.8)

    @property
    def are_scores(self) -> bool:
        """Whether the values are a short scale of whole numbers, on which the column tends to stay."""
        return 2 < len(self.values) <= _MOST_SCORES and not (self.values % 1).any() and self.persistence >= 0.4

    @property
    def _are_neighbouring_fractions(self) -> bool:
        """Whether they look like a steady measurement, such as a pH: even steps, or two values a last digit apart."""
        steps, decimals = np.diff(self.values), decimals_needed(self.values)
        return bool(decimals and np.allclose(steps, steps[0] if len(steps) > 1 else 10.0**-decimals, atol=0))


def commonest_first(readings: Floats) -> tuple[float, ...]:
    """Return the values that the model of a column of states tells apart. It takes any rarer ones together."""
    values, counts = np.unique(readings, return_counts=True)
    return tuple(values[np.argsort(-counts, kind="stable")][:_MOST_MODELLED].tolist())
