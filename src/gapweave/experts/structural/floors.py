"""What a Gaussian model does not know of the low end of a column: that it is positive, or often rests there."""

import numpy as np

from gapweave.core.baseline import Baseline
from gapweave.core.geometry import Neighbours
from gapweave.core.interpolation import Bridge
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.ensemble.limits import SHARE_OF_LEAST_READING

_LEAST_RESTING_SHARE = 1 / 3


def with_floors(predicted: Floats, panel: Panel, wanted: Mask, periods: tuple[float, ...]) -> Floats:
    """Keep the median of a positive column above zero, and put that of a column like rain at its floor when dry.

    It counts as dry where the season and the readings at the ends of the gap make that more likely than not. The mean
    stays as it is.

    Args:
        predicted: (3, wanted row) the median, and the spreads below and above it.
        panel: The readings of one column.
    """
    floor = np.fmin.reduceat(panel.values, panel.offsets[:-1]).repeat(panel.sizes, axis=0)
    least = floor[wanted, 0]
    predicted[0] = np.maximum(predicted[0], np.where(least > 0, SHARE_OF_LEAST_READING * least, -np.inf))
    if np.count_nonzero(panel.values == floor) - len(panel.sizes) <= _LEAST_RESTING_SHARE * panel.observed.sum():
        return predicted
    active = panel.with_values(np.sign(panel.values - floor))
    chance = Bridge(active, Neighbours.of(active)).complete(Baseline.fit(active, periods).values(panel.times))
    median, below, above = predicted
    at_rest = np.stack([least, 0 * below, np.maximum(median + above - below - least, above / 2)])
    return np.where((chance[wanted, 0] < 0.5) & ~np.isnan(least), at_rest, predicted)
