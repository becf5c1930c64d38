"""Rarely read columns, forecast from their own readings.

The other experts see such a column mostly through its fills, and are validated only right after a reading. This
model learns from the pairs of readings themselves how much of a departure from the baseline is left after any wait.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.rows import class_of_lead
from gapweave.ensemble.blend import Blend
from gapweave.ensemble.features import Features

# The share of readings that the next row follows with another, at which the weight is nothing and is greatest.
_OFTEN, _RARELY = 0.5, 0.1
_GREATEST_WEIGHT = 0.9
_READINGS_APART = (1, 2, 4)
_READINGS_AVERAGED = 4
_FEWEST_PAIRS = 10


@dataclass(frozen=True)
class Persistence:
    """A blend of one column's last, recent and median departure from the baseline, weighted by the wait.

    Attributes:
        usual: The median departure.
        weight: Its weight against the ensemble, where no related column has a later reading.
    """

    blend: Blend
    usual: float
    weight: float

    @classmethod
    def fit(cls, panel: Panel) -> Self | None:
        """None if the column is read often, or too seldom to learn from."""
        rows = np.flatnonzero(panel.observed)
        if len(rows) <= _FEWEST_PAIRS or (continuity := np.mean(np.diff(rows) == 1)) >= _OFTEN:
            return None
        earlier = np.concatenate([rows[:-apart] for apart in _READINGS_APART])
        later = np.concatenate([rows[apart:] for apart in _READINGS_APART])
        paired = panel.group_of_row[earlier] == panel.group_of_row[later]
        if paired.sum() < _FEWEST_PAIRS:
            return None
        usual, truth = float(np.median(panel.values[rows])), panel.values[later[paired], 0]
        features = _features(panel, usual, earlier[paired], (later - earlier)[paired])
        rarity = min((_OFTEN - continuity) / (_OFTEN - _RARELY), 1)
        return cls(Blend.fit(features, truth, np.ones(len(truth))), usual, _GREATEST_WEIGHT * float(rarity))

    def predict(self, panel: Panel, reading: Indices, wait: Indices) -> Floats:
        """(3, case) the departures so many rows after these readings, and their spreads."""
        features = _features(panel, self.usual, reading, wait)
        spread = self.blend.error(features) / 2
        return np.stack([self.blend.estimate(features), spread, spread])


def _features(panel: Panel, usual: float, reading: Indices, wait: Indices) -> Features:
    values, previous = panel.values[:, 0], Neighbours.of(panel).earlier(panel.offsets)[:, 0]
    rows = [reading]
    for _ in range(_READINGS_AVERAGED - 1):
        rows.append(np.where(previous[rows[-1]] < 0, rows[-1], previous[rows[-1]]))
    estimates = {
        "last": values[reading],
        "mean": values[np.stack(rows)].mean(axis=0),
        "usual": np.full(len(reading), usual),
    }
    return Features(reading, np.zeros_like(reading), class_of_lead(wait), estimates, {}, {}, {}, {})
