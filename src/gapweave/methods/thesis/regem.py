"""Regularised EM (Schneider): ridge regressions whose penalty generalised cross-validation chooses."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from gapweave.core.panel import Floats, Mask
from gapweave.core.settings import require_between
from gapweave.methods.thesis.em import moments
from gapweave.methods.thesis.lags import LagMethod, MatrixModel

_EPSILON = np.finfo(float).eps
_HALVINGS = 14
_BLOCK_CELLS = 2_000_000
_OVERSHRUNK = (
    "A series has less noise than least_residual assumes, which membership_weights fills to the mean. Try less."
)


@dataclass(frozen=True)
class Regressions:
    """For each pattern of missing cells, the regression of its missing columns on its observed ones.

    The regressors are the principal components of the observed columns. All patterns are padded to the full width, so
    that one array operation serves them all.

    Attributes:
        kept: (pattern, component) whether the component exists and its eigenvalue is not numerically zero.
        eigenvalues: (pattern, component) in decreasing order. A component that is not kept has 1, and no loadings.
        loadings: (pattern, component, column) F, the covariances of the standardised components with missing columns.
        unexplained: (pattern, column, column) S_0, the residual covariance without any penalty.
        freedom: The degrees of freedom of the correlation matrix.
    """

    kept: Mask
    eigenvalues: Floats
    eigenvectors: Floats
    loadings: Floats
    unexplained: Floats
    freedom: int

    @classmethod
    def of(cls, correlation: Floats, missing: Mask, freedom: int) -> Self:
        observed, width = ~missing, len(correlation)
        # The -1 on the padded diagonal keeps those eigenvalues well apart from the real ones.
        padded = np.where(observed[:, :, None] & observed[:, None], correlation, -np.eye(width))
        values, vectors = (part[..., ::-1] for part in np.linalg.eigh(padded))
        floor = np.abs(values[:, :1]) * observed.sum(axis=1, keepdims=True) * _EPSILON
        kept = (values > floor) & (np.arange(width) < freedom)
        values, vectors = np.where(kept, values, 1), vectors * (kept[:, None] & observed[:, :, None])
        loadings = vectors.mT @ (correlation * missing[:, None]) / np.sqrt(values)[:, :, None]
        unexplained = correlation * (missing[:, :, None] & missing[:, None]) - loadings.mT @ loadings
        return cls(kept, values, vectors, loadings, unexplained * (kept.sum(axis=1) < freedom)[:, None, None], freedom)

    def filtered(self, ridge: Floats) -> Floats:
        """Return the fraction g by which each component is shrunk, given a ridge parameter h for each pattern."""
        return self.kept * ridge[:, None] ** 2 / (self.eigenvalues + ridge[:, None] ** 2)

    def best_ridge(self, least_residual: float) -> Floats:
        """Return the ridge parameter h of each pattern that minimises the generalised cross-validation score.

        The score is (tr S_0 + sum g^2 f) / (freedom - rank + sum g)^2, where f is a component's sum of squared
        loadings. The lower bound on h leaves about ``least_residual`` of the variance unexplained.
        """
        power, rank = np.square(self.loadings).sum(axis=2), self.kept.sum(axis=1)
        floor, pattern = np.trace(self.unexplained, axis1=1, axis2=2), np.arange(len(rank))
        total = floor + power.sum(axis=1)
        truncated = total[:, None] - np.cumsum(power, axis=1)
        nearest = np.where(self.kept, np.abs(truncated - least_residual * total[:, None]), np.inf).argmin(axis=1)
        guarded = np.maximum(self.eigenvalues[pattern, nearest], self.eigenvalues[pattern, rank - 1] / self.freedom)
        low = np.sqrt(np.where(floor > least_residual * total, _EPSILON, guarded))
        high = np.maximum(np.sqrt(self.eigenvalues[:, 0] * self.freedom) / 0.2, low)
        # Bisection in log h on the sign of GCV's slope, where dg / d log h = 2 g (1 - g).
        for _ in range(_HALVINGS):
            middle = np.sqrt(low * high)
            share = self.filtered(middle)
            change, lost = share * (1 - share), share**2 * power
            rising = np.vecdot(lost, 1 - share) * (self.freedom - rank + share.sum(axis=1)) > (
                floor + lost.sum(axis=1)
            ) * change.sum(axis=1)
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        return np.sqrt(low * high)

    def coefficients(self, ridge: Floats) -> Floats:
        """Return the (pattern, observed column, missing column) regression coefficients."""
        gain = np.sqrt(self.eigenvalues) / (self.eigenvalues + ridge[:, None] ** 2)
        return self.eigenvectors @ (gain[:, :, None] * self.loadings)

    def residual_covariance(self, ridge: Floats) -> Floats:
        lost = self.filtered(ridge)[:, :, None] * self.loadings
        return self.unexplained + lost.mT @ lost


@dataclass(frozen=True)
class RidgeMatrixModel(MatrixModel):
    """The mean and covariance of the rows, from which the ridge regression for any pattern of gaps follows."""

    mean: Floats
    covariance: Floats
    freedom: int
    least_residual: float

    def complete(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> Floats:
        return self.regress(matrix)[0]

    def overshrinks(self) -> bool:
        """Tell whether some column's residual variance is below ``least_residual``, so the penalty is too large."""
        if len(self.mean) > self.freedom:
            return False
        inflation = np.diag(np.linalg.pinv(self.covariance, hermitian=True)) * np.diag(self.covariance)
        return bool(inflation.max() * self.least_residual > 1)

    def regress(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Return the completed matrix, and the sum of its rows' residual covariances."""
        variance, missing = np.diag(self.covariance), np.isnan(matrix)
        scale = np.sqrt(np.where(variance > _EPSILON, variance, 1))
        correlation = self.covariance / np.outer(scale, scale)
        known = np.where(missing, 0, (matrix - self.mean) / scale)
        packed = np.packbits(missing, axis=1)
        keys = packed.view(f"V{packed.shape[1]}")[:, 0]
        _, example, pattern, count = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        row, column = np.nonzero(missing)
        completed, residual = matrix.copy(), np.zeros_like(correlation)
        block = _BLOCK_CELLS // correlation.size
        for start in range(0, len(example), block):
            regressions = Regressions.of(correlation, missing[example[start : start + block]], self.freedom)
            ridge = regressions.best_ridge(self.least_residual)
            residual += np.tensordot(count[start : start + block], regressions.residual_covariance(ridge), 1)
            here = pattern[row] // block == start // block
            rows, columns = row[here], column[here]
            slopes = regressions.coefficients(ridge)[pattern[rows] - start, :, columns]
            completed[rows, columns] = self.mean[columns] + scale[columns] * np.vecdot(slopes, known[rows])
        return completed, residual * np.outer(scale, scale)


@dataclass(frozen=True, kw_only=True)
class RegemAverage(LagMethod):
    """Regularised EM on each column's lag matrix; the mean of a value's estimates.

    The lag matrix has a row for every ``window`` consecutive values, so each missing value is estimated several times.
    This is Schneider's algorithm, which estimates them by ridge regressions and chooses each penalty by generalised
    cross-validation.

    Parameters
    ----------
    window : int, optional
        The number of columns of the lag matrix, from 2 to 200. It should exceed the length of the usual gap. The
        default is 12, or a quarter of a shorter series.
    sample : int, default 10000
        The maximum number of rows of the lag matrix, drawn at random, to fit the model to.
    iterations : int, default 30
        The maximum number of EM iterations.
    tolerance : float, default 0.01
        The fit stops once the fills change by at most this fraction of their norm.
    least_residual : float, default 0.05
        The smallest fraction of the variance that a regression must leave unexplained, which bounds its penalty from
        below. Lower it for series with almost no noise.
    """

    iterations: int = 30
    tolerance: float = 0.01
    least_residual: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(self, "tolerance", 0, 1)
        require_between(self, "least_residual", 0, 1)

    def learn(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> RidgeMatrixModel:
        missing, freedom = np.isnan(matrix), max(len(matrix) - 1, 1)
        completed = np.where(missing, np.nansum(matrix, axis=0) / np.maximum((~missing).sum(axis=0), 1), matrix)
        mean, scatter = moments(completed)
        matrix_model = RidgeMatrixModel(False, mean, scatter / freedom, freedom, self.least_residual)
        for _ in range(self.iterations):
            last = completed[missing]
            completed, residual = matrix_model.regress(matrix)
            mean, scatter = moments(completed)
            converged = bool(np.linalg.norm(completed[missing] - last) <= self.tolerance * np.linalg.norm(last))
            matrix_model = replace(
                matrix_model, converged=converged, mean=mean, covariance=(scatter + residual) / freedom
            )
            if converged:
                break
        return replace(matrix_model, notes=(_OVERSHRUNK,)) if matrix_model.overshrinks() else matrix_model


@dataclass(frozen=True, kw_only=True)
class RegemRandom(RegemAverage):
    """Regularised EM on each column's lag matrix; one of a value's estimates, at random.

    Parameters
    ----------
    window, sample, iterations, tolerance, least_residual
        These have the same meanings and defaults as in ``RegemAverage``.
    """

    selects_at_random: ClassVar[bool] = True
