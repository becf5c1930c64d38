"""How much harder the real future is than the held-out parts of the past."""

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel

_USUAL = 1.08
# A random walk's errors in practice understate their variance by about this times the lead, over the rows.
_HINDSIGHT = 10
_LEADS_TO_SHOW_A_SKEW = 30
_BLOCKS, _FEWEST_BLOCKS = 16, 6


def with_drift(spread: Floats, past: Panel, column: Indices, lead: Indices) -> Floats:
    """(2, cell) spreads for the real future.

    A series that wanders has shown only a part of its range, and the way it lately went says little of the next.
    """
    hindsight = wandering(past)[column] * lead / past.rows
    evenness = 1 - 1 / (1 + _LEADS_TO_SHOW_A_SKEW * hindsight)
    return (spread + evenness * (spread.mean(axis=0) - spread)) * _USUAL * np.sqrt(1 + _HINDSIGHT * hindsight)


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
