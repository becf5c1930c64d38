"""Robust ridge regression with one penalty for each block of terms, which can forget rows without a new fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from gapweave.core.panel import Floats, Indices, Mask

# Huber's threshold, in mean absolute residuals.
_HUBER = 1.5
_EVIDENCE_STEPS = 3
_FIRST_VARIANCE, _LEAST_VARIANCE = 1e-2, 1e-3
# The residuals are more alike from one day to the next than the daily means show.
_VARIANCE_INFLATION = 1.5


@dataclass(frozen=True)
class Ridge:
    """The normal equations of one column.

    Attributes:
        design: (row, term) for all rows of the panel.
        weights: Huber's weight of each row, and 0 where the column is missing.
        system, moments: The weighted cross products of the terms, with the penalties, and of terms and target.
    """

    design: Floats
    target: Floats
    weights: Floats
    system: Floats
    moments: Floats

    @classmethod
    def fit(cls, design: Floats, gram: Floats, block: Indices, values: Floats, span: int) -> Self:
        """Fit to values with gaps, given the design's cross products. Residuals are correlated over ``span`` rows."""
        observed, target = ~np.isnan(values), np.nan_to_num(values).astype(np.float32)
        gram = gram - _gram(design[~observed])
        # The small share of the diagonal covers the rounding of single precision.
        gram += np.diag(1e-5 * np.diag(gram).max() * np.ones(len(gram)))
        residual = target - design @ _solved(gram + np.eye(len(gram)), target @ design)
        size = np.abs(residual[observed]).mean() + 1e-9
        weights = (observed * np.minimum(_HUBER * size / (np.abs(residual) + 1e-30), 1)).astype(np.float32)
        far = observed & (weights < 1)
        gram -= _gram(design[far] * np.sqrt(1 - weights[far, None]))
        moments = ((weights * target) @ design).astype(float)
        noise = _VARIANCE_INFLATION * _long_run_variance(np.clip(residual[observed], -3 * size, 3 * size), span)
        penalty = np.full(block.max() + 1, noise / _FIRST_VARIANCE)
        for _ in range(_EVIDENCE_STEPS):
            # MacKay's update: a block's variance is its energy over the number of its terms that the data determines.
            inverse = np.linalg.inv(gram + np.diag(penalty[block]))
            determined = np.bincount(block, 1 - penalty[block] * np.diag(inverse))
            penalty = noise * (determined + 0.5) / (np.bincount(block, (inverse @ moments) ** 2) + _LEAST_VARIANCE / 2)
        return cls(design, target, weights, gram + np.diag(penalty[block]), moments)

    def coefficients(self, without: Mask | None = None) -> Floats:
        """Solve the equations, as if the rows marked in ``without``, which may be fewer than all, had been missing."""
        rows = np.flatnonzero(np.zeros(0) if without is None else without & (self.weights[: len(without)] > 0))
        root = np.sqrt(self.weights[rows])
        part = self.design[rows] * root[:, None]
        return _solved(self.system - _gram(part), self.moments - (root * self.target[rows]) @ part)


def _gram(rows: Floats) -> Floats:
    return (rows.T @ rows).astype(float)


def _solved(system: Floats, moments: Floats) -> Floats:
    return cho_solve(cho_factor(system, check_finite=False), moments, check_finite=False).astype(np.float32)


def _long_run_variance(residuals: Floats, span: int) -> float:
    """The variance that independent residuals would need for their means to vary as much as these do."""
    means = residuals[: len(residuals) // span * span].reshape(-1, span).mean(axis=1)
    return float(max(span * means.var() if len(means) > 1 else 0, residuals.var(), 1e-6))
