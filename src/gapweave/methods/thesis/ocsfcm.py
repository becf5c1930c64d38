"""Fuzzy c-means with the optimal completion strategy (Hathaway and Bezdek)."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats
from gapweave.core.settings import require_between, require_whole
from gapweave.methods.thesis.lags import LagMethod, RowLaw


def pulls(rows: Floats, centres: Floats, fuzziness: float) -> Floats:
    """(centre, row): each membership to the power of the fuzziness."""
    from scipy.spatial.distance import cdist

    # With the floor, a row that coincides with some centres is shared equally among them.
    distances = np.maximum(cdist(centres, rows, "sqeuclidean"), 1e-200)
    closeness = (distances.min(axis=0) / distances) ** (1 / (fuzziness - 1))
    return (closeness / closeness.sum(axis=0)) ** fuzziness


def _weighted_means(weights: Floats, points: Floats) -> Floats:
    return weights @ points / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


@dataclass(frozen=True)
class Clusters(RowLaw):
    centres: Floats
    method: "Ocsfcm"

    def complete(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> Floats:
        """With the centres held, each row settles by itself."""
        completed, missing, moving = guess.copy(), np.isnan(matrix), np.arange(len(matrix))
        for _ in range(self.method.iterations):
            rows = completed[moving]
            pulled = _weighted_means(pulls(rows, self.centres, self.method.fuzziness).T, self.centres)
            step = (pulled - rows) * missing[moving]
            completed[moving] = rows + step
            moving = moving[np.vecdot(step, step) > self.method.tolerance**2]
            if not len(moving):
                break
        return completed


@dataclass(frozen=True, kw_only=True)
class Ocsfcm(LagMethod):
    """Fuzzy c-means on each column's lag matrix, with the missing values among the unknowns.

    Attributes:
        clusters: How many centres, or the number of distinct rows if that is less.
        fuzziness: The exponent q of the memberships. Near 1, a row belongs to its nearest centre alone.
        tolerance: The fit stops once no coordinate of a centre moves by more than this.
    """

    iterations: int = 300
    clusters: int = 8
    fuzziness: float = 2.0
    tolerance: float = 1e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "clusters")
        require_between(self, "fuzziness", 1.01, 10)
        require_between(self, "tolerance", 0, 1)

    def learn(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> Clusters:
        completed, missing = guess, np.isnan(matrix)
        centres = rng.permutation(np.unique(guess, axis=0))[: self.clusters]
        for _ in range(self.iterations):
            weights = pulls(completed, centres, self.fuzziness)
            last, centres = centres, _weighted_means(weights, completed)
            completed = np.where(missing, _weighted_means(weights.T, centres), matrix)
            if converged := bool(np.abs(centres - last).max() <= self.tolerance):
                break
        return Clusters(converged, centres, self)
