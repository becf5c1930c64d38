"""Weights that combine several estimators: the generalised ensemble method of Perrone and Cooper."""

import numpy as np

from gapweave.core.panel import Floats

_REWEIGHTINGS = 6


def gem_weights(products: Floats) -> Floats:
    """The weights a >= 0, summing to 1, that minimise a'Ca, where C holds the mean products of the members' errors."""
    members = len(products)
    size = np.sqrt(np.diag(products)) + 1e-150
    correlation = products / np.outer(size, size) + 1e-8 * np.eye(members)
    # Lawson and Hanson's active set, on the equivalent problem min b'Cb / 2 - sum(b) over b >= 0.
    right, weights, active = size.min() / size, np.zeros(members), np.zeros(members, dtype=bool)
    for _ in range(3 * members):
        gain = np.where(active, 0, right - correlation @ weights)
        if gain.max() < 1e-10:
            break
        active[gain.argmax()] = True
        while True:
            trial = np.zeros(members)
            trial[active] = np.linalg.solve(correlation[np.ix_(active, active)], right[active])
            if (trial >= 0).all():
                break
            reach = np.where(trial < 0, weights / np.maximum(weights - trial, 1e-300), np.inf)
            weights += reach.min() * (trial - weights)
            active[reach.argmin()] = False
        weights = trial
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
