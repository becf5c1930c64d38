"""Fuzzy c-means with the optimal completion strategy (Hathaway and Bezdek)."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats
from gapweave.core.settings import require_between, require_whole
from gapweave.methods.thesis.lags import LagMethod, MatrixModel


def membership_weights(rows: Floats, centres: Floats, fuzziness: float) -> Floats:
    """Return the (centre, row) memberships, raised to the power of the fuzziness."""
    from scipy.spatial.distance import cdist

    # With the floor, a row that coincides with some centres is shared equally among them.
    distances = np.maximum(cdist(centres, rows, "sqeuclidean"), 1e-200)
    closeness = (distances.min(axis=0) / distances) ** (1 / (fuzziness - 1))
    return (closeness / closeness.sum(axis=0)) ** fuzziness


def _weighted_means(weights: Floats, points: Floats) -> Floats:
    return weights @ points / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


@dataclass(frozen=True)
class Clusters(MatrixModel):
    """The fitted cluster centres."""

    centres: Floats
    method: "Ocsfcm"

    def complete(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> Floats:
        """Update memberships and missing cells in turn, with the centres fixed, until each row has converged."""
        completed, missing, moving = guess.copy(), np.isnan(matrix), np.arange(len(matrix))
        for _ in range(self.method.iterations):
            rows = completed[moving]
            estimates = _weighted_means(membership_weights(rows, self.centres, self.method.fuzziness).T, self.centres)
            step = (estimates - rows) * missing[moving]
            completed[moving] = rows + step
            moving = moving[np.vecdot(step, step) > self.method.tolerance**2]
            if not len(moving):
                break
        return completed


@dataclass(frozen=True, kw_only=True)
class Ocsfcm(LagMethod):
    """Fuzzy c-means on each column's lag matrix, with the missing values among the unknowns.

    The lag matrix has a row for every ``window`` consecutive values, so each missing value is estimated several times.
    Its fill is the mean of those estimates. This is the optimal completion strategy of Hathaway and Bezdek.

    Parameters
    ----------
    window : int, optional
        The number of columns of the lag matrix, from 2 to 200. It should exceed the length of the usual gap. The
        default is 12, or a quarter of a shorter series.
    sample : int, default 10000
        The maximum number of rows of the lag matrix, drawn at random, to fit the model to.
    iterations : int, default 300
        The maximum number of iterations.
    clusters : int, default 8
        The number of clusters. It is lowered to the number of distinct rows if there are fewer.
    fuzziness : float, default 2
        The exponent of the memberships. Near 1, a row belongs to its nearest centre alone.
    tolerance : float, default 1e-5
        The fit stops once no coordinate of a centre changes by more than this.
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
            weights = membership_weights(completed, centres, self.fuzziness)
            last, centres = centres, _weighted_means(weights, completed)
            completed = np.where(missing, _weighted_means(weights.T, centres), matrix)
            if converged := bool(np.abs(centres - last).max() <= self.tolerance):
                break
        return Clusters(converged, centres, self)
