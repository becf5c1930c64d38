"""The distribution of all the missing cells at once, given the dynamics and the observed cells."""

from functools import cache, partial

import numpy as np

from gapweave.core.filters import Direction
from gapweave.core.panel import Floats, Panel
from gapweave.experts.var.banded import BandedPrecision
from gapweave.experts.var.dynamics import Dynamics
from gapweave.experts.var.summaries import SummaryOperator

_TOLERANCE = 1e-3
_LARGEST_SINGLE_TAP = 100
_LEAST_REACH = 6


class Posterior:
    """Minimises sum_t w_t e_t' S^-1 e_t + ridge |x|^2 over the missing cells x.

    For the model with lags alone that is one banded solve. The same factor preconditions conjugate gradients for
    any richer model of the same data, which then needs only a few steps. The ridge is a weak pull towards the
    baseline: it keeps the fill bounded where the fitted dynamics are unstable.

    Both solvers return the completed values: their mean, or with standard normal ``noise`` a draw.
    """

    def __init__(self, lagged: Dynamics, panel: Panel, known: Floats, weights: Floats, ridge: float) -> None:
        self.lagged, self.panel, self.known, self.weights, self.ridge = lagged, panel, known, weights[:, None], ridge
        self.missing, self.operator = ~panel.observed, cache(partial(SummaryOperator, panel=panel))
        self.cells = np.flatnonzero(self.missing)
        # A jump in an all but noiseless column is a surprise of thousands of deviations, which chance correlations
        # would pass on. No fill needs to depart much further than any reading does.
        self.reach = _LEAST_REACH + 1.5 * np.nanmax(np.abs(panel.values), initial=0)
        self.banded = BandedPrecision(lagged, self.missing, weights, Direction.both(panel)[1].room, ridge)

    def solve_lagged(self, noise: Floats | None = None) -> Floats:
        values = np.ascontiguousarray(np.nan_to_num(self.panel.values))
        fill = self.banded.solve(_Objective(self, self.lagged).descent(values, noise))
        values.ravel()[self.cells] = np.clip(fill, -self.reach, self.reach)
        return values

    def solve(self, dynamics: Dynamics, start: Floats, steps: int, noise: Floats | None = None) -> Floats:
        """At most so many steps of conjugate gradients, from the complete values ``start``."""
        objective, values = _Objective(self, dynamics), start.copy()
        fill = values.ravel()[self.cells]
        residual = objective.descent(values, noise) - self.ridge * fill
        direction, previous_energy = np.zeros_like(fill), 1.0
        for _ in range(steps):
            preconditioned = self.banded.solve(residual)
            energy = float(residual @ preconditioned)
            if energy <= _TOLERANCE * len(fill):
                break
            direction, previous_energy = preconditioned + energy / previous_energy * direction, energy
            curvature = objective.curvature(direction) + self.ridge * direction
            length = energy / (direction @ curvature)
            fill += length * direction
            residual -= length * curvature
        values.ravel()[self.cells] = np.clip(fill, -self.reach, self.reach)
        return values

    def misfits(self, dynamics: Dynamics, mean: Floats) -> Floats:
        """How far each reading lies above what all the other cells of ``mean`` say of it; about 0 in the gaps."""
        objective = _Objective(self, dynamics, cells=slice(None))
        stiffness = (objective.taps[: dynamics.summaries.lags + 1] ** 2).sum(axis=(0, 2)) * self.weights
        return -objective.descent(mean, None).reshape(mean.shape) / stiffness


class _Objective:
    """Half the weighted sum of squared, whitened innovations under one model, as a function of the missing cells."""

    def __init__(self, posterior: Posterior, dynamics: Dynamics, cells: slice | None = None) -> None:
        self.cells = cells or posterior.cells
        self.known, self.operator = posterior.known, posterior.operator(dynamics.summaries)
        whitening = np.linalg.inv(np.linalg.cholesky(dynamics.covariance)).T
        taps = np.concatenate([[whitening], -dynamics.coefficients @ whitening])
        # Single precision is twice as fast, and enough unless the data is so smooth that its innovations cancel.
        self.dtype: type[np.floating] = np.float32 if np.abs(taps).max() < _LARGEST_SINGLE_TAP else np.float64
        self.taps: Floats = taps.astype(self.dtype)
        self.weights: Floats = posterior.weights.astype(self.dtype)
        self.forcing = dynamics.forcing @ whitening

    def descent(self, values: Floats, noise: Floats | None) -> Floats:
        """Minus the gradient at these complete values, with the innovations aimed at the noise."""
        shortfall = (self.known @ self.forcing).astype(self.dtype) - self._filtered(values.astype(self.dtype))
        return self._pulled_back(shortfall if noise is None else shortfall + noise / np.sqrt(self.weights))

    def curvature(self, direction: Floats) -> Floats:
        spread = np.zeros((len(self.known), self.taps.shape[1]), self.dtype)
        spread.ravel()[self.cells] = direction
        return self._pulled_back(self._filtered(spread))

    def _filtered(self, values: Floats) -> Floats:
        total = values @ self.taps[0]
        for part, tap in zip(self.operator.apply(values), self.taps[1:], strict=True):
            total += part @ tap
        return total

    def _pulled_back(self, innovations: Floats) -> Floats:
        weighted = innovations * self.weights
        own, *earlier = (weighted @ tap.T for tap in self.taps)
        return (own + self.operator.transposed(earlier)).ravel()[self.cells].astype(float)
