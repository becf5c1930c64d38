"""A Tweedie regression with a log link, for a size such as that of an error."""

import numpy as np

from gapweave.core.panel import Floats

_NEWTON_STEPS = 7
_LOG_RANGE = -20, 3


def fit_log_size(features: Floats, size: Floats, prior: Floats, prior_cases: float) -> Floats:
    """Return the coefficients b for which exp(b @ features) is the mean size, by Newton's method.

    ``features`` is (feature, case), and its last row is 1. The loss is the Tweedie deviance of power 3/2. It is convex,
    accepts sizes of exactly 0, and is less dominated than the gamma deviance by a large size where a small one was
    expected. A ridge penalty, worth about ``prior_cases`` cases, shrinks the slopes towards the ``prior``.
    """
    features, usual = features.astype(float), size.mean() + 1e-12
    centre = np.append(features[:-1].mean(axis=1), 0)
    features -= centre[:, None]
    start = np.append(prior[:-1], prior @ centre + prior[-1])
    penalty = np.append(np.full(len(prior) - 1, prior_cases), 0.1)
    coefficients = start.copy()
    for _ in range(_NEWTON_STEPS):
        root = np.sqrt(np.exp(log_size(coefficients, features)) / usual)
        ratio = size / usual / root
        curvature = (features * (root + ratio) / 2) @ features.T + np.diag(penalty)
        coefficients -= np.linalg.solve(curvature, features @ (root - ratio) + penalty * (coefficients - start))
    coefficients[-1] -= coefficients @ centre
    return coefficients


def log_size(coefficients: Floats, features: Floats) -> Floats:
    """Return the linear predictor. Sizes are in standard deviations, so it is clipped to a fixed range."""
    return np.clip(coefficients @ features, *_LOG_RANGE)
