"""Errors of estimates against true values, in the values' own units."""

import numpy as np

from gapweave.core.panel import Floats


def mae(estimate: Floats, truth: Floats) -> float:
    """The mean absolute error; NaN if there are no values."""
    return float(np.abs(estimate - truth).mean()) if truth.size else np.nan


def mre(estimate: Floats, truth: Floats) -> float:
    """The mean relative error, as a ratio of sums; NaN if every true value is zero."""
    size = np.abs(truth).sum()
    return float(np.abs(estimate - truth).sum() / size) if size else np.nan
