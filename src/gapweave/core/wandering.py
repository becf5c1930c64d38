"""Telling a random walk from a series that keeps to a level or a line."""

import numpy as np

from gapweave.core.panel import Floats, Panel

_BLOCKS, _FEWEST_BLOCKS = 16, 6
# The ratio of the errors beyond a record's end to those on held-out rows, over many kinds of real series.
_USUAL_DRIFT = 1.13
# A random walk's errors in validation understate their variance by about this times the lead, over the rows.
_HINDSIGHT = 10
# A column that keeps to its level often seems to wander by the first, and hardly ever by the second.
_BY_CHANCE = 0.3, 0.8


def widening(hindsight: Floats) -> Floats:
    """Return the factor by which spreads are widened beyond the end of a record.

    ``hindsight`` is the column's ``wandering`` times the lead, divided by the number of rows. It measures how much a
    fit to the whole record flatters the validation errors of a random walk.
    """
    return _USUAL_DRIFT * np.sqrt(1 + _HINDSIGHT * hindsight)


def wandering(panel: Panel) -> Floats:
    """Score each column from 0, if it stays near a level or a line, to 1, if it moves like a random walk."""
    return np.array([_wandering(values[~np.isnan(values)]) for values in panel.values.T])


def beyond_chance(wanders: Floats | float) -> Floats:
    """From 0 to 1, how sure it is that so much ``wandering`` is real."""
    return np.asarray(np.interp(wanders, _BY_CHANCE, (0, 1)))


def walk_variance(readings: Floats) -> float:
    """Return the variance that a random walk in these readings gains from one to the next, or 0 if they hold none.

    It is the least of the estimates from the means of blocks of three sizes. Noise and seasons inflate those from the
    small blocks, and a smooth trend that from the large ones.
    """
    variances = []
    for size in {1, max(len(readings) // (4 * _BLOCKS), 1), max(len(readings) // _BLOCKS, 1)}:
        means = readings[: len(readings) // size * size].reshape(-1, size).mean(axis=1)
        variances.append(np.diff(means).var() * 3 * size / (2 * size**2 + 1))
    return float(min(variances) * beyond_chance(_wandering(readings)))


def _wandering(readings: Floats) -> float:
    """Take von Neumann's ratio of the detrended block means. It is near 2 if they are independent."""
    if len(readings) < _FEWEST_BLOCKS:
        return 0.0
    means = np.array([block.mean() for block in np.array_split(readings, min(_BLOCKS, len(readings)))])
    means /= np.abs(means).max() or 1
    place = np.arange(len(means))
    residual = means - np.polyval(np.polyfit(place, means, 1), place)
    ratio = ((np.diff(residual) ** 2).sum() + 2e-20) / (residual @ residual + 1e-20)
    return float(np.clip(2 - ratio / 0.85, 0, 1))
