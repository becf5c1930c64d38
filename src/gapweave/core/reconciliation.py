"""Move estimates as little as their errors allow, so that they add up to known totals.

Given its total T, a normal vector with mean m and covariance C has the mean m + C1 (T - 1'm) / 1'C1. The same map turns
a draw of the vector into a draw given the total.
"""

import numpy as np

from gapweave.core.calendar import UNDATED
from gapweave.core.filters import Direction
from gapweave.core.panel import Floats, Indices, Panel


def covariances_with_total(spread: Floats, rows: Indices, span: Indices, correlation: float) -> Floats:
    """Return C1 for errors with these (side, cell) spreads, which follow an AR(1) along each run of rows in a span."""
    starts = np.flatnonzero((np.diff(rows, prepend=-2) > 1) | (np.diff(span, prepend=-1) != 0))
    runs = Panel(spread.T, np.arange(len(rows), dtype=float), np.append(starts, len(rows)), UNDATED)
    earlier, later = (each.decaying_sum(runs.values, correlation).T for each in Direction.both(runs))
    return spread * (earlier + later - spread)


def reconciled(
    values: Floats, weights: Floats, span: Indices, totals: Floats, lower: Floats | float, upper: Floats | float
) -> Floats:
    """Share out what each span's values lack of its total, as far as the bounds allow.

    Args:
        weights: (2, cell) positive weights for a move down and for a move up.
        totals: Those of the spans. The values of a span with NaN are only clipped.
    """
    values = np.clip(values, lower, upper)
    rises = totals > np.bincount(span, values, len(totals))
    weight, limit = np.where(rises[span], weights[1], weights[0]), np.where(rises[span], upper, lower)
    while True:
        lack = np.nan_to_num(totals - np.bincount(span, values, len(totals)))
        lack = np.where(rises, np.maximum(lack, 0), np.minimum(lack, 0))
        # A value that has reached its bound leaves the rest to the others.
        share = weight * (values != limit)
        shares = np.bincount(span, share, len(totals))
        moved = values + share / np.where(shares > 0, shares, 1)[span] * lack[span]
        values = np.clip(moved, lower, upper)
        if np.array_equal(values, moved, equal_nan=True):
            return values
