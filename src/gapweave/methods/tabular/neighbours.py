"""The compiled part of ``knn``, which finds each cell's nearest neighbours and averages them."""

import numpy as np

from gapweave.core.compiled import compiled, nearest
from gapweave.core.panel import Floats

_LEAST_DISTANCE = 1e-6


@compiled
def average_nearest(values: Floats, distances: Floats, donors: Floats, neighbours: int) -> None:
    """Fill the values in place from (row, donor) distances and (column, donor) values. With no donor, fill with 0."""
    chosen = np.empty(neighbours, np.int64)
    for row in range(len(values)):
        for column in range(len(donors)):
            if np.isnan(values[row, column]):
                total = weights = 0.0
                for donor in chosen[: nearest(distances[row], donors[column], chosen)]:
                    weight = 1 / max(distances[row, donor], _LEAST_DISTANCE)
                    total, weights = total + weight * donors[column, donor], weights + weight
                values[row, column] = total / weights if weights else 0.0
