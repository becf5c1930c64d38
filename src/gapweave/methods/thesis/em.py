"""Multiple imputation under a multivariate normal distribution (Schafer): EM, then data augmentation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats
from gapweave.core.settings import require_between, require_whole
from gapweave.methods.thesis.lags import LagMethod, MatrixModel

_CYCLES_BETWEEN_DRAWS = 20


@dataclass(frozen=True)
class Normal:
    """A multivariate normal distribution of the rows of a matrix."""

    mean: Floats
    covariance: Floats

    def condition(self, matrix: Floats, rng: np.random.Generator | None = None) -> tuple[Floats, Floats]:
        """Fill each NaN with its conditional mean, or a draw if given ``rng``. Also sum the conditional covariances."""
        from gapweave.methods.thesis.conditioning import condition_rows

        # Inverting the factor keeps the precision positive definite where a smooth series makes it nearly singular.
        root = np.linalg.inv(np.linalg.cholesky(self.covariance))
        missing = np.count_nonzero(np.isnan(matrix))
        noise = rng.standard_normal(missing) if rng else np.zeros(missing)
        return condition_rows(matrix, self.mean, root.T @ root, noise)

    def improved(self, matrix: Floats, jitter: float) -> "Normal":
        """Return the distribution after one EM iteration."""
        completed, covariance_sum = self.condition(matrix)
        mean, scatter = moments(completed)
        return Normal(mean, (scatter + covariance_sum) / len(matrix) + jitter * np.eye(len(mean)))

    def augmented(self, matrix: Floats, jitter: float, rng: np.random.Generator) -> "Normal":
        """Run one cycle of data augmentation: draw the missing cells, and then the parameters from their posterior."""
        rows, columns = matrix.shape
        mean, scatter = moments(self.condition(matrix, rng)[0])
        # Bartlett's factor of a Wishart draw gives a root of the inverse Wishart one, which the mean needs too.
        bartlett = np.tril(rng.standard_normal((columns, columns)), -1)
        bartlett += np.diag(np.sqrt(rng.chisquare(rows - 1 - np.arange(columns))))
        root = np.linalg.solve(bartlett, np.linalg.cholesky(scatter + rows * jitter * np.eye(columns)).T).T
        return Normal(mean + root @ rng.standard_normal(columns) / np.sqrt(rows), root @ root.T)


def moments(completed: Floats) -> tuple[Floats, Floats]:
    """Return the mean of the rows, and their scatter matrix about it."""
    mean = np.ones(len(completed)) @ completed / len(completed)
    centred = completed - mean
    return mean, centred.T @ centred


@dataclass(frozen=True)
class NormalMatrixModel(MatrixModel):
    """The EM estimate, and draws of the parameters from their posterior. A fill averages one imputation under each."""

    estimate: Normal
    drawn: tuple[Normal, ...]

    def complete(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> Floats:
        if not self.drawn:
            return self.estimate.condition(matrix)[0]
        return sum((normal.condition(matrix, rng)[0] for normal in self.drawn), np.zeros(1)) / len(self.drawn)


@dataclass(frozen=True, kw_only=True)
class EmAverage(LagMethod):
    """Multiple imputation of each column's lag matrix by EM; the mean of a value's estimates.

    The lag matrix has a row for every ``window`` consecutive values, so each missing value is estimated several times.
    The rows are modelled as multivariate normal, by Schafer's EM algorithm and data augmentation.

    Parameters
    ----------
    window : int, optional
        The number of columns of the lag matrix, from 2 to 200. It should exceed the length of the usual gap. The
        default is 12, or a quarter of a shorter series.
    sample : int, default 10000
        The maximum number of rows of the lag matrix, drawn at random, to fit the model to.
    iterations : int, default 1000
        The maximum number of EM iterations.
    draws : int, default 5
        The number of random imputations to average. With 0 the fills are conditional means, free of sampling noise.
    tolerance : float, default 1e-4
        EM stops once no parameter changes by more than this.
    jitter : float, default 1e-6
        The amount added to the standardised variances, since smooth series make the covariance nearly singular.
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

    def learn(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> NormalMatrixModel:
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
        return NormalMatrixModel(
            bool(moved <= self.tolerance), estimate, drawn, notes=notes if draws < self.draws else ()
        )


@dataclass(frozen=True, kw_only=True)
class EmRandom(EmAverage):
    """Multiple imputation of each column's lag matrix by EM; one of a value's estimates, at random.

    Parameters
    ----------
    window, sample, iterations, draws, tolerance, jitter
        These have the same meanings and defaults as in ``EmAverage``.
    """

    selects_at_random: ClassVar[bool] = True
