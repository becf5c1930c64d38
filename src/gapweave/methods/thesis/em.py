"""Multiple imputation under a multivariate normal law (Schafer): EM, then data augmentation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats
from gapweave.core.settings import require_between, require_whole
from gapweave.methods.thesis.lags import LagMethod, RowLaw

_CYCLES_BETWEEN_DRAWS = 20


@dataclass(frozen=True)
class Normal:
    mean: Floats
    covariance: Floats

    def condition(self, matrix: Floats, rng: np.random.Generator | None = None) -> tuple[Floats, Floats]:
        """Each row with its NaN at their conditional mean, or drawn; and the sum of the conditional covariances."""
        from gapweave.methods.thesis.conditioning import condition_rows

        # Inverting the factor keeps the precision positive definite where a smooth series makes it nearly singular.
        root = np.linalg.inv(np.linalg.cholesky(self.covariance))
        missing = np.count_nonzero(np.isnan(matrix))
        noise = rng.standard_normal(missing) if rng else np.zeros(missing)
        return condition_rows(matrix, self.mean, root.T @ root, noise)

    def improved(self, matrix: Floats, jitter: float) -> "Normal":
        """One step of EM."""
        completed, unexplained = self.condition(matrix)
        mean, scatter = moments(completed)
        return Normal(mean, (scatter + unexplained) / len(matrix) + jitter * np.eye(len(mean)))

    def augmented(self, matrix: Floats, jitter: float, rng: np.random.Generator) -> "Normal":
        """One cycle of data augmentation: draw the missing cells, then a law from its posterior given them."""
        rows, columns = matrix.shape
        mean, scatter = moments(self.condition(matrix, rng)[0])
        # Bartlett's factor of a Wishart draw gives a root of the inverse Wishart one, which the mean needs too.
        bartlett = np.tril(rng.standard_normal((columns, columns)), -1)
        bartlett += np.diag(np.sqrt(rng.chisquare(rows - 1 - np.arange(columns))))
        root = np.linalg.solve(bartlett, np.linalg.cholesky(scatter + rows * jitter * np.eye(columns)).T).T
        return Normal(mean + root @ rng.standard_normal(columns) / np.sqrt(rows), root @ root.T)


def moments(completed: Floats) -> tuple[Floats, Floats]:
    """The mean of the rows, and their scatter about it."""
    mean = np.ones(len(completed)) @ completed / len(completed)
    centred = completed - mean
    return mean, centred.T @ centred


@dataclass(frozen=True)
class NormalLaw(RowLaw):
    """The estimate of EM, and the laws drawn around it. A row gets the mean of one draw from each of those."""

    estimate: Normal
    drawn: tuple[Normal, ...]

    def complete(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> Floats:
        if not self.drawn:
            return self.estimate.condition(matrix)[0]
        return sum((normal.condition(matrix, rng)[0] for normal in self.drawn), np.zeros(1)) / len(self.drawn)


@dataclass(frozen=True, kw_only=True)
class EmAverage(LagMethod):
    """Multiple imputation of each column's lag matrix by EM; the mean of a value's estimates.

    Attributes:
        draws: How many drawn completions are averaged. With 0, the conditional means, which have no sampling noise.
        tolerance: EM stops once no parameter moves by more than this.
        jitter: Added to the variances, since smooth series make the covariance nearly singular.
    """

    iterations: int = 1000
    draws: int = 5
    tolerance: float = 1e-4
    jitter: float = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "draws", least=0)
        require_between(self, "tolerance", 0, 1)
        require_between(self, "jitter", 1e-10, 1)

    def learn(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> NormalLaw:
        rows, columns = matrix.shape
        estimate = Normal(np.zeros(columns), np.eye(columns))
        for _ in range(self.iterations):
            last, estimate = estimate, estimate.improved(matrix, self.jitter)
            moved = max(np.abs(estimate.mean - last.mean).max(), np.abs(estimate.covariance - last.covariance).max())
            if moved <= self.tolerance:
                break
        # Unless every column holds more values than there are columns, the posterior is improper and the chain drifts.
        draws = self.draws if (rows - np.isnan(matrix).sum(axis=0)).min() > columns + 1 else 0
        chain = [estimate]
        for _ in range(draws * _CYCLES_BETWEEN_DRAWS):
            chain.append(chain[-1].augmented(matrix, self.jitter, rng))
        drawn = tuple(chain[_CYCLES_BETWEEN_DRAWS::_CYCLES_BETWEEN_DRAWS])
        notes = ("There are too few values to draw from, so the fills are conditional means.",)
        return NormalLaw(bool(moved <= self.tolerance), estimate, drawn, notes=notes if draws < self.draws else ())


@dataclass(frozen=True, kw_only=True)
class EmRandom(EmAverage):
    """Multiple imputation of each column's lag matrix by EM; one of a value's estimates, at random."""

    selects_at_random: ClassVar[bool] = True
