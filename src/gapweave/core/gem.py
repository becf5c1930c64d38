"""Weights that combine several estimators: the generalised ensemble method of Perrone and Cooper."""

import numpy as np

from gapweave.core.panel import Floats

_REWEIGHTINGS = 6


def gem_weights(products: Floats) -> Floats:
    """The weights a >= 0, summing to 1, that minimise a'Ca, where C holds the mean products of the members' errors."""
    # Importing it takes longer than a short series takes to fill.
    from scipy.optimize import nnls

    members = len(products)
    size = np.sqrt(np.diag(products)) + 1e-150
    correlation = products / np.outer(size, size) + 1e-8 * np.eye(members)
    # The equivalent problem, min b'Cb / 2 - sum(b) over b >= 0, is non-negative least squares on C's factor.
    right, factor = size.min() / size, np.linalg.cholesky(correlation)
    weights = nnls(factor.T, np.linalg.solve(factor, right), maxiter=100 * members)[0]
    return weights * right / (weights @ right)


def unconstrained_weights(products: Floats, ridge: float) -> Floats:
    """The weights of any sign, summing to 1, that minimise a'Ca; equal ones if there are no errors.

    Alike members make C singular, so ``ridge`` times its mean diagonal is added. A pseudo-inverse would not do: it
    ignores the null space, which is just where the errors cancel.
    """
    members, size = len(products), np.trace(products)
    relative = products * members / size if size > 0 else np.zeros_like(products)
    weights = np.linalg.solve(relative + ridge * np.eye(members), np.ones(members))
    return weights / weights.sum()


def least_absolute_weights(errors: Floats, importance: Floats) -> Floats:
    """GEM weights for the weighted absolute error of (case, member) errors, by reweighted least squares."""
    emphasis = importance / (np.abs(errors).min(axis=1) + np.abs(errors).mean(axis=0).min() + 1e-30)
    for _ in range(_REWEIGHTINGS):
        weights = gem_weights((errors.T * emphasis) @ errors)
        error = np.abs(errors @ weights)
        emphasis = importance / np.maximum(error, 0.1 * error.mean() + 1e-30)
    return weights
