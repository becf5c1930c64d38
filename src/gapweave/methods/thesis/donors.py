"""The compiled search of ``wdc``.

The query is a gap with a margin of rows on each side. A donor is a shifted window of the same series that resembles
the query. All shifts are compared at once, in vectorised loops.
"""

import numpy as np

from gapweave.core.compiled import compiled, nearest
from gapweave.core.panel import Floats, Indices

_LEAST_OVERLAP = 0.75


@compiled
def _compare(value: float, others: Floats, count: Floats, total: Floats, squares: Floats) -> None:
    """Add one position of the query to the moments of its differences from each shifted window."""
    for shift in range(len(others)):
        known = not np.isnan(others[shift])
        difference = others[shift] - value if known else 0.0
        count[shift] += known
        total[shift] += difference
        squares[shift] += difference * difference


@compiled
def _variances(count: Floats, total: Floats, squares: Floats, fewest: float, variances: Floats) -> None:
    for shift in range(len(count)):
        variance = (count[shift] * squares[shift] - total[shift] ** 2) / (count[shift] * (count[shift] - 1))
        variances[shift] = variance if count[shift] >= fewest else np.inf


@compiled
def borrow(values: Floats, gaps: Indices, margins: Indices, donors: int, reach: int) -> Floats:
    """Return the values with these gaps filled from their donors, averaged over the margins.

    Each row of ``gaps`` holds the start and stop of a gap, and then those of its group. The margins are in increasing
    order, so each only adds its further rows to the sums of the one before.
    """
    filled, estimates = values.copy(), np.zeros(len(values))
    sums, variances, cluster = np.empty((3, 2 * reach + 1)), np.empty(2 * reach + 1), np.empty(donors, np.int64)
    for gap in range(len(gaps)):
        start, stop, first, last = gaps[gap, 0], gaps[gap, 1], gaps[gap, 2], gaps[gap, 3]
        sums[:] = 0
        done_from, done_to, known = start, stop, 0
        for margin in margins:
            begin, end = max(start - margin, first), min(stop + margin, last)
            back, on = min(reach, begin - first), min(reach, last - end) + 1
            shifts = slice(reach - back, reach + on)
            count, total, squares = sums[0, shifts], sums[1, shifts], sums[2, shifts]
            for row in range(begin, end):
                if not (done_from <= row < done_to or np.isnan(values[row])):
                    _compare(values[row], values[row - back : row + on], count, total, squares)
                    known += 1
            done_from, done_to = begin, end
            _variances(count, total, squares, max(_LEAST_OVERLAP * known, 2.0), variances)
            for row in range(start, stop):
                others = values[row - back : row + on]
                found = nearest(variances, others, cluster)
                if found:
                    estimate = 0.0
                    for shift in cluster[:found]:
                        estimate += (others[shift] - total[shift] / count[shift]) / found
                    estimates[row] += 1
                    so_far = filled[row] if estimates[row] > 1 else 0.0
                    filled[row] = so_far + (estimate - so_far) / estimates[row]
    return filled
