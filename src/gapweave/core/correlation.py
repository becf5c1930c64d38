"""How the columns of complete values move together."""

import numpy as np

from gapweave.core.panel import Floats


def correlations(values: Floats) -> Floats:
    """(column, column); 0 for a constant column."""
    centred = values - values.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-30
    return centred.T @ centred


def comovement(values: Floats) -> Floats:
    """The mean of the correlations of the levels and of the changes from row to row."""
    return (correlations(values) + correlations(np.diff(values, axis=0))) / 2


def partner_weights(correlation: Floats, sharpness: int) -> Floats:
    """(other column, column) weights that sum to 1, or to 0 for a lone column. Sharper ones favour the closest tie."""
    strength = np.abs(correlation) * (1 - np.eye(len(correlation)))
    weights = (strength / (strength.max(axis=0) + 1e-30)) ** sharpness
    return weights / (weights.sum(axis=0) + 1e-30)
