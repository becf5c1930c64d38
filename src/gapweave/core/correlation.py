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
