"""Interpolation of each column in real time."""

import numpy as np

from gapweave.core.geometry import Neighbours, values_at
from gapweave.core.panel import Floats, Panel


def linear(panel: Panel, default: Floats | float = 0.0) -> Floats:
    """Straight lines across gaps, the nearest value at the edges, and ``default`` where a group has no value."""
    near = Neighbours.of(panel)
    before = np.where(near.before < 0, near.after, near.before)
    after = np.where(near.after < 0, near.before, near.after)
    start, span = panel.times[before], panel.times[after] - panel.times[before]
    share = np.divide(panel.times[:, None] - start, span, out=np.zeros_like(span), where=span > 0)
    first = values_at(panel.values, before)
    return np.where(before < 0, default, first + share * (values_at(panel.values, after) - first))
