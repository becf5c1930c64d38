"""Blending the experts, with one set of weights for each kind of gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.gem import least_absolute_weights
from gapweave.core.panel import Floats, Indices
from gapweave.methods.weave.evidence import Evidence

_KINDS = 8
_CELLS_TO_WEIGH = 20_000
# The weights of all gaps together count as this many cells of each kind.
_PRIOR_CELLS = 200
_FEWEST_CELLS = 10


@dataclass(frozen=True)
class Blend:
    """
    Attributes:
        weights: (kind of gap, expert), non-negative and summing to 1.
        typical_error: (kind of gap,) the blend's mean absolute error in practice.
    """

    experts: tuple[str, ...]
    weights: Floats
    typical_error: Floats

    @classmethod
    def fit(cls, evidence: Evidence, truth: Floats, importance: Floats) -> Self:
        some = slice(None, None, -(-len(truth) // _CELLS_TO_WEIGH))
        errors = np.stack([estimate[some] for estimate in evidence.experts.values()], axis=1) - truth[some, None]
        kind, importance = _kind(evidence.gap_class[some]), importance[some]
        overall = least_absolute_weights(errors, importance)
        weights, typical_error = np.tile(overall, (_KINDS, 1)), np.full(_KINDS, np.abs(errors @ overall).mean())
        for number in np.flatnonzero(np.bincount(kind) >= _FEWEST_CELLS):
            own = kind == number
            share = own.sum() / (own.sum() + _PRIOR_CELLS)
            weights[number] += share * (least_absolute_weights(errors[own], importance[own]) - overall)
            typical_error[number] = np.abs(errors[own] @ weights[number]).mean()
        return cls(tuple(evidence.experts), weights, typical_error + 1e-7)

    def estimate(self, evidence: Evidence) -> Floats:
        estimates = np.stack([evidence.experts[name] for name in self.experts])
        return np.einsum("ec,ce->c", estimates, self.weights[_kind(evidence.gap_class)])

    def share_of(self, *experts: str) -> float:
        """Their weight together, averaged over the kinds of gap."""
        return float(self.weights.mean(axis=0) @ np.isin(self.experts, experts))

    def error(self, evidence: Evidence) -> Floats:
        return self.typical_error[_kind(evidence.gap_class)]


def _kind(gap_class: Indices) -> Indices:
    """Gaps of up to 2, 8, 32 or more rows, each with and without the rest of the row."""
    return 2 * np.minimum(gap_class // 4, _KINDS // 2 - 1) + gap_class % 2
