"""Estimating x_t = sum_j (L_j x)_t A_j + z_t C + e_t from complete rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gapweave.core.panel import Floats
from gapweave.experts.var.summaries import PastSummaries

# The marginal likelihood counts drawn cells as if they were observed, and so asks for too little shrinkage.
_PENALTY_FACTOR = 2.0
_COLD_SWEEPS, _WARM_SWEEPS = 4, 1
_OWN_PENALTY, _LEAST_PENALTY = 1e-5, 1e-4


@dataclass(frozen=True)
class Dynamics:
    """A fitted linear model of each row.

    Attributes:
        coefficients: (summary, from column, to column) the matrices A_j.
        forcing: (known input, column) the matrix C.
        covariance: (column, column) of the innovations e_t, at unit weight.
        penalties: The ridge penalty of each contrast's cross-column terms, and last that of the known inputs.
    """

    summaries: PastSummaries
    coefficients: Floats
    forcing: Floats
    covariance: Floats
    penalties: Floats

    @property
    def entropy(self) -> float:
        """The mean logarithm of the innovations' size, which falls as the model improves."""
        return float(np.linalg.slogdet(self.covariance)[1] / 2 / len(self.covariance))


class Moments(NamedTuple):
    """The sufficient statistics of some complete rows.

    Attributes:
        products, rows: The weighted cross products of [summaries, known inputs, values], and how many rows count.
        squares, all_rows: The plain cross products of the values, and how many rows those cover.
    """

    products: Floats
    rows: int
    squares: Floats
    all_rows: int

    @classmethod
    def total(cls, parts: list["Moments"]) -> "Moments":
        return cls._make(map(sum, zip(*parts, strict=True)))

    def dynamics(
        self, summaries: PastSummaries, previous: tuple[Dynamics | None, Dynamics | None] = (None, None)
    ) -> tuple[Dynamics, Dynamics]:
        """Estimate the model with lags alone and the full one, going on from any previous estimates."""
        columns, rows = len(self.squares), max(self.rows, 1)
        kept = np.r_[: summaries.lags * columns, summaries.size * columns : len(self.products)]
        lagged = estimate(PastSummaries(summaries.lags), self.products[np.ix_(kept, kept)], rows, columns, previous[0])
        return lagged, estimate(summaries, self.products, rows, columns, previous[1])


def estimate(
    summaries: PastSummaries, moments: Floats, rows: float, columns: int, previous: Dynamics | None = None
) -> Dynamics:
    """Fit from the weighted cross products of [summaries, known inputs, values].

    A column's dependence on its own past is free. Everything else has a conjugate normal prior, whose strength is
    set by empirical Bayes, so that short and wide series fall back on separate models with correlated noise.
    The iteration goes on from the ``previous`` fit, if there is one.
    """
    size, own = summaries.size, summaries.size * columns
    inputs = len(moments) - columns
    contrasts = summaries.contrasts()
    moments = _combined(contrasts, _combined(contrasts, moments, own).T, own)
    scale = np.sqrt(np.maximum(np.diag(moments)[:inputs] / rows, 1e-12))
    gram = moments[:inputs, :inputs] / np.outer(scale, scale)
    cross, squares = moments[:inputs, inputs:] / scale[:, None], moments[inputs:, inputs:]

    group = np.minimum(np.arange(inputs) // columns, size)
    penalties = previous.penalties if previous else np.full(size + 1, 10.0 * columns)
    precision: Floats = np.linalg.inv(previous.covariance) if previous else np.eye(columns)
    for _ in range(_WARM_SWEEPS if previous else _COLD_SWEEPS):
        ridge = penalties[group] * _PENALTY_FACTOR
        inverse = _inverse(gram + np.diag(ridge))
        explained = inverse @ cross
        # The same products with the shrunken terms integrated out.
        free, covariance = _own_terms(
            (np.diag(ridge) - ridge[:, None] * inverse * ridge)[:own, :own],
            (ridge[:, None] * explained)[:own],
            squares - cross.T @ explained,
            precision,
            rows,
        )
        precision = np.linalg.inv(covariance)
        shrunken = inverse @ (cross - gram[:, :own] @ free)
        # MacKay's update: each penalty is the number of terms that the data determines, over their energy.
        determined = np.bincount(group, 1 - ridge * np.diag(inverse))
        energy = np.bincount(group, ((shrunken @ precision) * shrunken).sum(axis=1))
        penalties = np.clip(columns * determined / np.maximum(energy, 1e-12), _LEAST_PENALTY, 100 * rows)
        if columns == 1:
            penalties[:-1] = 100 * rows
    shrunken[:own] += free
    weights = _combined(contrasts.T, shrunken / scale[:, None], own)
    return Dynamics(summaries, weights[:own].reshape(size, columns, columns), weights[own:], covariance, penalties)


def _combined(contrasts: Floats, matrix: Floats, own: int) -> Floats:
    """Combine the first ``own`` rows, which hold one block for each summary, by the contrasts."""
    return np.vstack([(contrasts @ matrix[:own].reshape(len(contrasts), -1)).reshape(own, -1), matrix[own:]])


def _inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix through its Cholesky factor, which takes a third of the usual work."""
    root = lapack.dtrtri(np.linalg.cholesky(matrix).T, overwrite_c=True)[0]
    return root @ root.T


def _own_terms(gram: Floats, cross: Floats, squares: Floats, precision: Floats, rows: float) -> tuple[Floats, Floats]:
    """Each column on its own past, as seemingly unrelated regressions, and the covariance that they leave."""
    owner = np.arange(len(gram)) % len(precision)
    system = gram * precision[np.ix_(owner, owner)] + _OWN_PENALTY * np.eye(len(gram))
    free = np.zeros_like(cross)
    free[np.arange(len(gram)), owner] = np.linalg.solve(system, (cross * precision[owner]).sum(axis=1))
    mixed = free.T @ cross
    return free, _shrunk(squares - mixed - mixed.T + free.T @ gram @ free, rows)


def _shrunk(scatter: Floats, rows: float) -> Floats:
    """The covariance, drawn towards its diagonal as far as the rows are few for the columns."""
    variances = np.maximum(np.diag(scatter), 0) / rows
    columns = len(variances)
    share = (columns / (rows + columns)) ** 2
    covariance = (1 - share) * (scatter + scatter.T) / (2 * rows) + np.diag(share * variances)
    # On very smooth data the innovations cancel to rounding, which can leave a direction with a negative variance.
    return covariance + (1e-10 - 2 * min(np.linalg.eigvalsh(covariance)[0], 0)) * np.eye(columns)
