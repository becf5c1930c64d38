"""How far the truth may lie from a fill, for a method that cannot say: by the gap's shape and its surroundings."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core import interpolation
from gapweave.core.filters import local_mean
from gapweave.core.geometry import Neighbours, values_at
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.scaling import Scaler
from gapweave.core.sizes import fit_log_size, log_size

# With no practice: between the size of a step and the spread of the levels, and growing with the depth of the gap.
_PRIOR = np.array([0.4, 0.1, 0.5, 0.25, 0, 0, 0, 0, 0, 0, 0, -0.7])
_FIRMNESS = 20
_DISSENT = 6
_MOST_SPREAD = 0.6


@dataclass(frozen=True)
class SpreadModel:
    """A log-linear model of the spreads, in standard deviations of each column.

    Attributes:
        coefficients: (2, feature) for the spread below and above the fill.
        practised: (2, feature) the range of each in practice. Beyond it the prior takes over, since a fitted
            slope that is harmless within the range can run away outside.
    """

    scaler: Scaler
    coefficients: Floats
    practised: Floats

    @classmethod
    def unpractised(cls, panel: Panel) -> Self:
        return cls(Scaler.standard(panel.values), np.stack([_PRIOR, _PRIOR]), np.zeros((2, len(_PRIOR))))

    def fitted(self, features: Floats, shortfall: Floats) -> "SpreadModel":
        """From practice cells' features, and their truth less their fill in standard deviations."""
        sides = [fit_log_size(features, np.maximum(side * shortfall, 0), _PRIOR, _FIRMNESS) for side in (-1, 1)]
        return SpreadModel(self.scaler, np.stack(sides), np.quantile(features, [0.002, 0.998], axis=1))

    def spread(self, panel: Panel, fills: Floats, cells: Mask) -> Floats:
        """(2, cell) in the columns' own units."""
        return self.spread_from(self.features(panel, fills, cells), fills[cells], np.nonzero(cells)[1])

    def spread_from(self, features: Floats, fill: Floats, column: Indices) -> Floats:
        within = np.clip(features, *self.practised[..., None])
        spread = np.exp(log_size(self.coefficients, within) + np.clip(_PRIOR @ (features - within), -20, 20))
        # However deep the gap, the truth is still a value of the column, or near the line between the gap's ends.
        unit = self.scaler.scale[column]
        most = _MOST_SPREAD * (1 + np.abs(fill - self.scaler.centre[column]) / unit + np.exp(features[_DISSENT]))
        return np.minimum(spread, most) * unit

    def features(self, panel: Panel, fills: Floats, cells: Mask) -> Floats:
        """(feature, cell) for some of the panel's missing cells."""
        row, column = np.nonzero(cells)
        height = np.where(np.fmin.reduce(panel.values) >= 0, 1 / self.scaler.scale, 0)[column] * fills[cells]
        panel, fill = panel.with_values(self.scaler.apply(panel.values)), self.scaler.apply(fills)[cells]
        near = Neighbours.of(panel)
        change = np.abs(panel.values - values_at(panel.values, near.earlier(panel.offsets)))
        usual = (np.nansum(change, axis=0) + 0.1) / ((~np.isnan(change)).sum(axis=0) + 0.1)
        slow = local_mean(panel.with_values(change), 0.98, prior=usual, prior_weight=1.0)
        fast = local_mean(panel.with_values(change), 0.75, prior=slow, prior_weight=0.1)
        level = local_mean(panel, 0.97)
        wander = local_mean(panel.with_values(np.abs(panel.values - level)), 0.99, prior=0.8, prior_weight=1.0)
        slow, fast, wander = (part[cells] + 0.02 * usual[column] for part in (slow, fast, wander))

        ends = np.stack([near.before[cells], near.after[cells]])
        closeness = np.where(ends < 0, 0, 1 / np.maximum(np.abs(panel.times[ends] - panel.times[row]), 0.01))
        depth = -np.log(closeness.sum(axis=0) + 1 / (100 + panel.rows))
        dissent = interpolation.linear(panel)[cells] - fill
        return np.stack(
            [
                *np.log([slow, fast, wander]),
                depth,
                np.minimum(depth, 1.5),
                np.minimum(depth, 3) * np.log(wander / slow),
                np.log(np.abs(dissent) + slow),
                np.log(np.maximum(height, 0) + 0.1),
                panel.observed.mean(axis=1)[row],
                np.tanh(dissent / wander),
                np.tanh((fill - level[cells]) / (2 * wander)),
                np.ones(len(row)),
            ]
        )
