"""The compiled loops. A basis is evaluated only near its centre, so no rows x bases matrix is ever formed.

A set of bases is one (basis, 2 + column) array: each row holds a centre, a width and the weights. All the loops
share this file because Numba's cache follows only the file that a kernel is defined in.
"""

import numpy as np

from gapweave.core.compiled import compiled_loosely
from gapweave.core.panel import Floats, Indices, Mask

CENTRE, WIDTH, WEIGHTS = 0, 1, 2
NARROWEST = 0.05
REACH = 6.0
"""Beyond this many widths from its centre a basis is below 3e-16, and counts as zero."""
TRAINING_REACH = 2.5
"""Gradient descent needs only a direction, so it truncates each basis here, at 0.2% of its height."""
_GROWING_REACH = 24.0
"""A cluster is trained on the rows within this many starting widths, which leaves its bases room to widen."""
_PLATEAU_STEPS = 10

Scratch = tuple[Indices, Floats, Floats]
"""Working space: (basis, 2) supports, (row,) heights of one basis, and (row, column) errors."""


@compiled_loosely
def _rows_before(times: Floats, time: float) -> int:
    low, high = 0, len(times)
    while low < high:
        middle = (low + high) // 2
        if times[middle] < time:
            low = middle + 1
        else:
            high = middle
    return low


@compiled_loosely
def _supports(times: Floats, bases: Floats, reach: float, supports: Indices) -> tuple[int, int]:
    """Write the range of rows that each basis reaches into ``supports``, and return the range that spans them all."""
    first, last = len(times), 0
    for k in range(len(bases)):
        radius = reach * bases[k, WIDTH]
        supports[k, 0] = _rows_before(times, bases[k, CENTRE] - radius)
        supports[k, 1] = _rows_before(times, bases[k, CENTRE] + radius)
        first, last = min(first, supports[k, 0]), max(last, supports[k, 1])
    return first, last


@compiled_loosely
def _heights(times: Floats, centre: float, width: float, heights: Floats) -> None:
    """Write exp(-u * u) within 1e-13, as the 256th power of a Taylor series. Unlike ``exp``, this loop vectorises."""
    for row in range(len(times)):
        x = -(((times[row] - centre) / width) ** 2) / 256
        heights[row] = (1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))) ** 256


@compiled_loosely
def _add(times: Floats, bases: Floats, supports: Indices, heights: Floats, total: Floats) -> None:
    for k in range(len(bases)):
        start, stop = supports[k, 0], supports[k, 1]
        _heights(times[start:stop], bases[k, CENTRE], bases[k, WIDTH], heights)
        weights, cells = bases[k, WEIGHTS:], total[start:stop]
        for row in range(len(cells)):
            height = heights[row]
            for column in range(len(weights)):
                cells[row, column] += height * weights[column]


@compiled_loosely
def evaluate(times: Floats, row_offsets: Indices, bases: Floats, basis_offsets: Indices, total: Floats) -> None:
    """Add each group's bases to ``total`` at the group's own sorted times."""
    supports, heights = np.empty((len(bases), 2), np.int64), np.empty(len(times))
    for group in range(len(row_offsets) - 1):
        start, stop = row_offsets[group], row_offsets[group + 1]
        own = bases[basis_offsets[group] : basis_offsets[group + 1]]
        _supports(times[start:stop], own, REACH, supports)
        _add(times[start:stop], own, supports, heights, total[start:stop])


@compiled_loosely
def misfit(
    times: Floats, residual: Floats, observed: Mask, bases: Floats, reach: float, damping: float, scratch: Scratch
) -> tuple[float, float]:
    """Return how much subtracting the bases changes the squared loss, and the sum of the absolute residuals.

    In the loss, a missing cell is a residual of 0 that counts ``damping`` times as much as an observed one. The
    scratch is left holding the supports and, in the rows that they reach, the weighted errors.
    """
    supports, heights, error = scratch
    first, last = _supports(times, bases, reach, supports)
    cells, target, seen = error[first:last].ravel(), residual[first:last].ravel(), observed[first:last].ravel()
    for cell in range(len(cells)):
        cells[cell] = -target[cell]
    _add(times, bases, supports, heights, error)
    squares = magnitudes = 0.0
    for cell in range(len(cells)):
        weight = damping + (1 - damping) * seen[cell]
        squares += weight * cells[cell] ** 2 - target[cell] ** 2
        magnitudes += seen[cell] * abs(cells[cell]) - abs(target[cell])
        cells[cell] *= weight
    return squares, magnitudes


@compiled_loosely
def gradient(times: Floats, bases: Floats, scratch: Scratch, slopes: Floats) -> None:
    """Write the gradient of the loss, laid out like the bases, from the errors that ``misfit`` left in the scratch."""
    supports, heights, error = scratch
    for k in range(len(bases)):
        centre, width = bases[k, CENTRE], bases[k, WIDTH]
        near, cells = times[supports[k, 0] : supports[k, 1]], error[supports[k, 0] : supports[k, 1]]
        weights, weight_slopes = bases[k, WEIGHTS:], slopes[k, WEIGHTS:]
        _heights(near, centre, width, heights)
        for column in range(len(weights)):
            weight_slopes[column] = 0.0
        centre_slope = width_slope = 0.0
        for row in range(len(cells)):
            u, height, weighted_error = (near[row] - centre) / width, 2 * heights[row], 0.0
            for column in range(len(weights)):
                weighted_error += cells[row, column] * weights[column]
                weight_slopes[column] += height * cells[row, column]
            centre_slope += weighted_error * height * u
            width_slope += weighted_error * height * u * u
        slopes[k, CENTRE] = 2 * centre_slope / width
        slopes[k, WIDTH] = 2 * width_slope / width


@compiled_loosely
def _step(bases: Floats, slopes: Floats, rate: float, centre_factor: float, moved: Floats) -> None:
    for k in range(len(bases)):
        for parameter in range(bases.shape[1]):
            moved[k, parameter] = bases[k, parameter] - rate * slopes[k, parameter]
        moved[k, CENTRE] = bases[k, CENTRE] - rate * centre_factor * slopes[k, CENTRE]
        moved[k, WIDTH] = max(abs(moved[k, WIDTH]), NARROWEST)


@compiled_loosely
def _copy(source: Floats, target: Floats) -> None:
    # Slice assignment would do, but takes seconds to compile.
    for k in range(len(source)):
        for parameter in range(source.shape[1]):
            target[k, parameter] = source[k, parameter]


@compiled_loosely
def _surroundings(
    times: Floats, residual: Floats, observed: Mask, bases: Floats, cluster: Indices
) -> tuple[Floats, Floats, Mask, Floats, Scratch]:
    """Return the times, residual and mask of the rows that a cluster can reach, its bases, and working space."""
    own = bases[cluster[0] : cluster[1]]
    supports = np.empty((len(own), 2), np.int64)
    first, last = _supports(times[cluster[2] : cluster[3]], own, _GROWING_REACH, supports)
    start, stop = cluster[2] + first, cluster[2] + last
    scratch = supports, np.empty(stop - start), np.empty((stop - start, residual.shape[1]))
    return times[start:stop], residual[start:stop], observed[start:stop], own, scratch


@compiled_loosely
def descend(
    times: Floats,
    residual: Floats,
    observed: Mask,
    bases: Floats,
    clusters: Indices,
    rate: float,
    steps: int,
    plateau: float,
    damping: float,
) -> None:
    """Train each cluster of bases in place by gradient descent, keeping its iterate of least absolute error.

    A row of ``clusters`` is the cluster's first basis and the one after its last, the same for its group's rows,
    and the divisor of its centres' learning rate. A step that would raise the loss is retried at half the rate.
    """
    for cluster in range(len(clusters)):
        near, target, seen, best, scratch = _surroundings(times, residual, observed, bases, clusters[cluster])
        current, trial, slopes = np.empty(best.shape), np.empty(best.shape), np.empty(best.shape)
        _copy(best, trial)
        current_rate, loss, least, earlier_loss = rate, np.inf, np.inf, np.inf
        for step in range(steps + 1):
            squares, magnitudes = misfit(near, target, seen, trial, TRAINING_REACH, damping, scratch)
            if squares < loss:
                current, trial, loss = trial, current, squares
                current_rate = min(1.1 * current_rate, rate)
                gradient(near, current, scratch, slopes)
                if magnitudes < least:
                    least = magnitudes
                    _copy(current, best)
            elif step == 0:
                break
            else:
                current_rate /= 2
            if step % _PLATEAU_STEPS == 0:
                if 0 < earlier_loss - loss < -plateau * loss:
                    break
                earlier_loss = loss
            _step(current, slopes, current_rate, 1 / clusters[cluster, 4], trial)


@compiled_loosely
def subtract(times: Floats, residual: Floats, observed: Mask, bases: Floats, clusters: Indices, kept: Mask) -> None:
    """Subtract in turn each cluster that lowers the sum of the absolute residuals, and mark it in ``kept``."""
    for cluster in range(len(clusters)):
        near, target, seen, own, scratch = _surroundings(times, residual, observed, bases, clusters[cluster])
        kept[cluster] = misfit(near, target, seen, own, REACH, 0.0, scratch)[1] < 0
        if kept[cluster]:
            supports, _, error = scratch
            first, last = _supports(near, own, REACH, supports)
            for row in range(first, last):
                for column in range(residual.shape[1]):
                    target[row, column] = -error[row, column]
