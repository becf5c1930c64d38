"""A weighted mean of the experts' estimates, with one set of weights for each kind of gap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.gem import least_absolute_weights
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.ensemble.features import Features

_CELLS_TO_WEIGH = 20_000
# The prior weights count as this many cells of a kind.
_PRIOR_CELLS = 200
_FEWEST_CELLS = 10
# For one column, the weights of all count as this many of its own readings.
_PRIOR_READINGS = 100
_LONGEST_SHORT_GAP = 8
# The weights of all gaps together are the prior up to 32 rows. Longer gaps have that of the next shorter ones.
_SHORT_BINS = 3


@dataclass(frozen=True)
class Blend:
    """Weights by kind of gap: up to 2, 8, 32, 128... rows long, with the rest of the row observed or missing.

    Attributes:
        names: The names of the estimates that are blended.
        weights: (kind of gap, estimate), non-negative and summing to 1. The last two serve all longer gaps too.
        typical_error: (kind of gap,) the blend's mean absolute error in validation.
        by_column: (column, estimate) weights of each column's own, if it has any. Their sum is the share that they take
            from those of the kind of gap. They serve only short gaps, since they favour what is right beside a reading.
    """

    names: tuple[str, ...]
    weights: Floats
    typical_error: Floats
    by_column: Floats | None = None

    @classmethod
    def fit(cls, features: Features, truth: Floats, importance: Floats, erring_together: int = 1) -> Self:
        """Learn the weights. In a row that is out, ``erring_together`` cells count as one example."""
        some = slice(None, None, -(-len(truth) // _CELLS_TO_WEIGH))
        errors = np.stack([estimate[some] for estimate in features.estimates.values()], axis=1) - truth[some, None]
        bins = int(features.gap_class.max()) // 4 + 1
        kind, importance = _kind(features.gap_class[some], bins), importance[some]
        overall = least_absolute_weights(errors, importance)
        weights, typical_error = np.tile(overall, (2 * bins, 1)), np.full(2 * bins, np.abs(errors @ overall).mean())
        for number, count in enumerate(np.bincount(kind, minlength=2 * bins)):
            beyond_short = number // 2 - _SHORT_BINS
            if beyond_short >= 0:
                weights[number], typical_error[number] = weights[number - 2], typical_error[number - 2]
            together = erring_together if number % 2 else 1
            if together > 1 and number > 1:
                # Whole rows are seldom out for long, so such gaps start from the weights of the next shorter ones.
                weights[number] = weights[number - 2]
            if count >= _FEWEST_CELLS:
                # The longer the gaps, the fewer independent examples their cells are.
                own, share = kind == number, count / (count + together * _PRIOR_CELLS * 3 ** max(beyond_short, 0))
                weights[number] += share * (least_absolute_weights(errors[own], importance[own]) - weights[number])
                typical_error[number] = np.abs(errors[own] @ weights[number]).mean()
        return cls(tuple(features.estimates), weights, typical_error + 1e-7)

    def estimate(self, features: Features) -> Floats:
        estimates = np.array([features.estimates[name] for name in self.names])
        return np.einsum("ec,ce->c", estimates, self.weights_at(features))

    def weights_at(self, features: Features) -> Floats:
        """(cell, estimate) the weights for these cells."""
        weights = self.weights[_kind(features.gap_class, len(self.weights) // 2)]
        if self.by_column is not None:
            own = self.by_column[features.column] * _is_short(features)[:, None]
            weights = weights * (1 - own.sum(axis=1, keepdims=True)) + own
        return weights

    def with_column_weights(self, features: Features, truth: Floats, importance: Floats, columns: int) -> Self:
        """Give each column weights of its own, as far as its cells are enough. Rain needs others than a temperature."""
        errors = np.stack([features.estimates[name] for name in self.names], axis=1) - truth[:, None]
        by_column = np.zeros((columns, len(self.names)))
        is_short = _is_short(features)
        for column in np.flatnonzero(np.bincount(features.column, is_short) >= _FEWEST_CELLS):
            own = is_short & (features.column == column)
            readings = len(np.unique(features.row[own]))
            share = readings / (readings + _PRIOR_READINGS)
            by_column[column] = share * least_absolute_weights(errors[own], importance[own])
        return replace(self, by_column=by_column)

    def error(self, features: Features) -> Floats:
        return self.typical_error[_kind(features.gap_class, len(self.weights) // 2)]

    def share_of(self, names: Sequence[str]) -> float:
        """The weight of these estimates together, averaged over the kinds of gap."""
        return float(self.weights.mean(axis=0) @ [name in names for name in self.names])

    def shrunk_towards(self, name: str, share: float) -> Self:
        """Keep this share of the weights, and give the rest to one estimate."""
        chosen, by_column = np.array(self.names) == name, self.by_column
        weights = share * self.weights + (1 - share) * chosen
        if by_column is not None:
            by_column = share * by_column + (1 - share) * by_column.sum(axis=1, keepdims=True) * chosen
        return replace(self, weights=weights, by_column=by_column)


def _is_short(features: Features) -> Mask:
    return features.gap_class // 2 <= np.log2(_LONGEST_SHORT_GAP)


def _kind(gap_class: Indices, bins: int) -> Indices:
    return 2 * np.minimum(gap_class // 4, bins - 1) + gap_class % 2
