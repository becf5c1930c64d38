"""In a stream that has left its fit behind, the model fills only while it does better than the last reading.

A stream cannot hide readings from its model. But the reading that ends each gap tells, for nothing, whether the
model's last fill or the reading before the gap came nearer.
"""

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.past import Past, side_by_side
from gapweave.pipeline.adaptation.behaviour import Sizes

# The record remembers about a thousand rows. One gap counts at most so much, in units of the readings' usual moves.
_FADE, _WORST_GAP, _BEST_GAP, _PRIOR = 0.999, -5.0, 2.0, 0.75
_CLEAR_GAIN = 0.8


def unreliable_fills(
    panel: Panel, fills: Floats, departed: Mask, sizes: Sizes, scale: Floats, past: Past
) -> tuple[Mask, Floats]:
    """Return the missing cells that are better filled by their last reading, and that reading for every cell.

    Args:
        departed: The cells at which a column is far from its fit.
        scale: The unit of the ``sizes``.
    """
    own, of_departures, _ = sizes.values
    last, before = side_by_side(past.latest, "record", [panel.values, fills], strictly_before=True)
    if not departed.any():
        past.fading("record of gains", np.zeros(fills.shape), _FADE)
        return departed, last
    gain = _CLEAR_GAIN * np.abs(panel.values - last) - np.abs(panel.values - before)
    ends_a_gap = departed & ~np.isnan(gain) & (before != last)
    gain = np.where(ends_a_gap, gain / (own * scale + 1e-300), 0).clip(_WORST_GAP, _BEST_GAP)
    # Before any gap, the model is trusted if its seasons still help, or do no harm and it has other columns to go by.
    is_promising = of_departures < own * np.where(panel.observed.any(axis=1, keepdims=True), 1.1, 0.9)
    record = past.fading("record of gains", gain, _FADE) + np.where(is_promising, _PRIOR, -_PRIOR)
    return departed & (record < 0) & ~panel.observed & ~np.isnan(last), last
