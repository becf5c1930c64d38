"""Regression of a size, such as that of an error, on a logarithmic scale."""

import numpy as np

from gapweave.core.panel import Floats

_NEWTON_STEPS = 7
_LOG_RANGE = -20, 3


def fit_log_size(features: Floats, size: Floats, prior: Floats, firmness: float) -> Floats:
    """Coefficients b for which exp(b @ features) is the mean size; ``features`` is (feature, case), its last row 1.

    The loss is Tweedie's of power 3/2. It is convex, takes sizes of exactly 0, and heeds a small expected size
    without being ruled by the surprises there. The prior counts as about ``firmness`` cases.
    """
    features, usual = features.astype(float), size.mean() + 1e-12
    centre = np.append(features[:-1].mean(axis=1), 0)
    features -= centre[:, None]
    start = np.append(prior[:-1], prior @ centre + prior[-1])
    penalty = np.append(np.full(len(prior) - 1, firmness), 0.1)
    coefficients = start.copy()
    for _ in range(_NEWTON_STEPS):
        root = np.sqrt(np.exp(log_size(coefficients, features)) / usual)
        surprise = size / usual / root
        curvature = (features * (root + surprise) / 2) @ features.T + np.diag(penalty)
        coefficients -= np.linalg.solve(curvature, features @ (root - surprise) + penalty * (coefficients - start))
    coefficients[-1] -= coefficients @ centre
    return coefficients


def log_size(coefficients: Floats, features: Floats) -> Floats:
    """In standard deviations of the column, and so within a fixed range."""
    return np.clip(coefficients @ features, *_LOG_RANGE)
