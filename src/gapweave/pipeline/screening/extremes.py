"""Readings so far outside a column's range that they need no model, and so can be told in the shortest series."""

import numpy as np

from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.pipeline.screening.readings import LONGEST_SPIKE, Readings

# In widths of the usual range.
_FAR, _UNUSUAL = 4.0, 0.5
_FEWEST_IN_GROUP, _FEWEST_TO_OUTWEIGH_FIT = 8, 200


def far_outliers(panel: Panel, fitted_ranges: Floats | None = None) -> Mask:
    """Mark brief runs far outside the usual range, with no rise towards them and no echo in another column.

    Args:
        fitted_ranges: (2, column) the least and greatest readings of a fit. They stand in for the range of a group
            that has too few readings to show its own, and no reading of a short panel between them is far.
    """
    far, unusual, usual = (np.zeros(panel.values.shape, dtype=bool) for _ in range(3))
    for column in range(panel.columns):
        if len(readings := Readings.of(panel, column)):
            beyond, limit = _beyond_range(readings, None if fitted_ranges is None else fitted_ranges[:, column])
            cells = readings.rows, column
            far[cells], unusual[cells] = beyond > limit, beyond > _UNUSUAL
            usual[cells] = readings.repeated(np.logical_or.reduceat(beyond <= _UNUSUAL, readings.starts))
    if fitted_ranges is not None and panel.rows < _FEWEST_TO_OUTWEIGH_FIT:
        far &= (panel.values < fitted_ranges[0]) | (panel.values > fitted_ranges[1])
    if not far.any():
        return far
    runs = Runs.of(unusual, panel.offsets)
    brief = runs.paint(runs.length <= LONGEST_SPIKE, far.shape) > 0
    approached = np.zeros_like(far)
    approached[1:] |= (unusual & ~far)[:-1]
    approached[:-1] |= (unusual & ~far)[1:]
    return far & brief & usual & ~approached & (unusual.sum(axis=1, keepdims=True) == 1)


def _beyond_range(readings: Readings, fitted_range: Floats | None) -> tuple[Floats, Floats]:
    """Return how many widths each reading lies outside the usual range of its group, and how many are too many.

    The longer the tail on that side is already, as for rain or for counts of rare events, the more are allowed.
    """
    values, starts = readings.values, readings.starts
    ordered = values[np.lexsort((values, readings.first))] if len(starts) > 1 else np.sort(values)
    marks = _order_statistics(ordered, starts, size := readings.stop[starts] - starts)
    if (is_short := size < _FEWEST_IN_GROUP).any():
        if fitted_range is not None and np.isfinite(fitted_range).all():
            marks[:, is_short] = np.linspace(fitted_range[0], fitted_range[1], 5)[:, None]
        else:
            marks[:, is_short] = _order_statistics(np.sort(values), np.array([0]), np.array([len(values)]))
    low, lower_quartile, median, upper_quartile, high = marks
    with np.errstate(all="ignore"):
        limits = np.fmax(_FAR, np.abs(([low, high] - median) / ([lower_quartile, upper_quartile] - median)))
    low, high, lower_limit, upper_limit = readings.repeated(np.stack([low, high, *limits]))
    beyond = np.maximum(values - high, low - values) / np.where(high > low, high - low, np.inf)
    return beyond, np.asarray(np.where(values > high, upper_limit, lower_limit))


def _order_statistics(ordered: Floats, first: Indices, size: Indices) -> Floats:
    """Return the ends of the range without its rarest values, with the quartiles and the median between them."""
    rare = np.minimum(1 + size // 200, size // _FEWEST_IN_GROUP)
    return ordered[first + np.array([rare, size // 4, size // 2, size - 1 - size // 4, size - 1 - rare])]
