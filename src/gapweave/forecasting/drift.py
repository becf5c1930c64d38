"""How much harder the real future is than the held-out parts of the past."""

from dataclasses import replace

import numpy as np

from gapweave.core.calibration import Doubt
from gapweave.core.panel import Floats, Indices, Panel

# Series drift. This is by how much the future is harder, over many kinds of real series.
_USUAL = 1.13
# A random walk's errors in practice understate their variance by about this times the lead, over the rows.
_HINDSIGHT = 10
_LEADS_TO_SHOW_A_SKEW = 30
_BLOCKS, _FEWEST_BLOCKS = 16, 6


def with_drift(doubt: Doubt, past: Panel, lead: Indices) -> Doubt:
    """The doubt about the real future, at these leads of its cells.

    A series that wanders has shown only a part of its range, and the way it lately went says little of the next.
    """
    calibration, hindsight_a_step = doubt.calibration, wandering(past) / past.rows
    hindsight, lean = hindsight_a_step[doubt.column] * lead, calibration.lean[:, doubt.column]
    spread = _evened(doubt.spread * lean, (doubt.spread * lean)[::-1], hindsight) / lean
    spread *= _USUAL * np.sqrt(1 + _HINDSIGHT * hindsight)
    usual_hindsight = hindsight_a_step[:, None, None] * lead.mean()
    quantiles = _evened(calibration.quantiles, -calibration.quantiles[..., ::-1], usual_hindsight)
    return replace(doubt, calibration=replace(calibration, quantiles=quantiles), spread=spread)


def _evened(values: Floats, mirrored: Floats, hindsight: Floats) -> Floats:
    return (values + mirrored) / 2 + (values - mirrored) / 2 / (1 + _LEADS_TO_SHOW_A_SKEW * hindsight)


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
