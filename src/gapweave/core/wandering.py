"""Telling a random walk from a series that keeps to a level or a line."""

import numpy as np

from gapweave.core.panel import Floats, Panel

_BLOCKS, _FEWEST_BLOCKS = 16, 6
# Series drift. This is by how much rows beyond a record are harder than held-out ones, over many kinds of real series.
_USUAL_DRIFT = 1.13
# A random walk's errors in validation understate their variance by about this times the lead, over the rows.
_HINDSIGHT = 10


def widening(hindsight: Floats) -> Floats:
    """What to multiply spreads by beyond a record's end. ``hindsight`` is the wandering, times lead over rows."""
    return _USUAL_DRIFT * np.sqrt(1 + _HINDSIGHT * hindsight)


def wandering(panel: Panel) -> Floats:
    """For each column, near 1 if it moves like a random walk, and 0 if it keeps to a level or a line."""
    return np.array([_wandering(values[~np.isnan(values)]) for values in panel.values.T])


def _wandering(readings: Floats) -> float:
    """By von Neumann's ratio of block means about their line: near 2 if they are independent."""
    if len(readings) < _FEWEST_BLOCKS:
        return 0.0
    means = np.array([block.mean() for block in np.array_split(readings, min(_BLOCKS, len(readings)))])
    means /= np.abs(means).max() or 1
    place = np.arange(len(means))
    residual = means - np.polyval(np.polyfit(place, means, 1), place)
    ratio = ((np.diff(residual) ** 2).sum() + 2e-20) / (residual @ residual + 1e-20)
    return float(np.clip(2 - ratio / 0.85, 0, 1))
