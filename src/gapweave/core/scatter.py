"""A regression of the size of a fill's error on the shape of its gap and on the readings around it.

It gives spreads to the methods that have none of their own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core import interpolation
from gapweave.core.filters import local_mean
from gapweave.core.geometry import Neighbours, values_at
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.scaling import Scaler
from gapweave.core.sizes import fit_log_size, log_size

# The prior coefficients, in the order of the features. They put the error between the size of a step and the deviation
# of the readings, and let it grow with the distance from the nearest reading.
_PRIOR = np.array([0.4, 0.1, 0.5, 0.25, 0, 0, 0, 0, 0, 0, 0, -0.7])
_PRIOR_CASES = 20
_OFF_LINE_FEATURE = 6
_MOST_SPREAD = 0.6


@dataclass(frozen=True)
class SpreadModel:
    """A log-linear model of the spreads, in standard deviations of each column.

    Attributes:
        coefficients: (2, feature) for the spread below and above the fill.
        practised: (2, feature) the range of each feature in validation. Beyond it the prior's slopes are used, since a
            fitted slope extrapolates badly.
    """

    scaler: Scaler
    coefficients: Floats
    practised: Floats

    @classmethod
    def unpractised(cls, panel: Panel) -> Self:
        return cls(Scaler.standard(panel.values), np.stack([_PRIOR, _PRIOR]), np.zeros((2, len(_PRIOR))))

    def fitted(self, features: Floats, errors: Floats) -> "SpreadModel":
        """Fit to the features of validation cells and to their errors, truth less fill, in standard deviations."""
        sides = [fit_log_size(features, np.maximum(side * errors, 0), _PRIOR, _PRIOR_CASES) for side in (-1, 1)]
        return SpreadModel(self.scaler, np.stack(sides), np.quantile(features, [0.002, 0.998], axis=1))

    def spread(self, panel: Panel, fills: Floats, cells: Mask) -> Floats:
        """Return the (2, cell) spreads of these missing cells, in the columns' own units."""
        return self.spread_from(self.features(panel, fills, cells), fills[cells], np.nonzero(cells)[1])

    def spread_from(self, features: Floats, fill: Floats, column: Indices) -> Floats:
        within = np.clip(features, *self.practised[..., None])
        spread = np.exp(log_size(self.coefficients, within) + np.clip(_PRIOR @ (features - within), -20, 20))
        # However deep the gap, the truth is still a value of the column, or near the line between the gap's ends.
        unit = self.scaler.scale[column]
        most = _MOST_SPREAD * (
            1 + np.abs(fill - self.scaler.centre[column]) / unit + np.exp(features[_OFF_LINE_FEATURE])
        )
        return np.minimum(spread, most) * unit

    def features(self, panel: Panel, fills: Floats, cells: Mask) -> Floats:
        """Return the (feature, cell) regressors of these missing cells.

        They describe the local size of the steps and of the deviations from the local mean, the distance to the nearest
        readings, the fill's level, its distance from linear interpolation, and the share of the row that was read.
        """
        row, column = np.nonzero(cells)
        height = np.where(np.fmin.reduce(panel.values) >= 0, 1 / self.scaler.scale, 0)[column] * fills[cells]
        panel, fill = panel.with_values(self.scaler.apply(panel.values)), self.scaler.apply(fills)[cells]
        near = Neighbours.of(panel)
        change = np.abs(panel.values - values_at(panel.values, near.earlier(panel.offsets)))
        usual = (np.nansum(change, axis=0) + 0.1) / ((~np.isnan(change)).sum(axis=0) + 0.1)
        slow = local_mean(panel.with_values(change), 0.98, prior=usual, prior_weight=1.0)
        fast = local_mean(panel.with_values(change), 0.75, prior=slow, prior_weight=0.1)
        level = local_mean(panel, 0.97)
        deviation = local_mean(panel.with_values(np.abs(panel.values - level)), 0.99, prior=0.8, prior_weight=1.0)
        slow, fast, deviation = (part[cells] + 0.02 * usual[column] for part in (slow, fast, deviation))

        ends = np.stack([near.before[cells], near.after[cells]])
        closeness = np.where(ends < 0, 0, 1 / np.maximum(np.abs(panel.times[ends] - panel.times[row]), 0.01))
        depth = -np.log(closeness.sum(axis=0) + 1 / (100 + panel.rows))
        off_line = interpolation.linear(panel)[cells] - fill
        return np.stack(
            [
                *np.log([slow, fast, deviation]),
                depth,
                np.minimum(depth, 1.5),
                np.minimum(depth, 3) * np.log(deviation / slow),
                np.log(np.abs(off_line) + slow),
                np.log(np.maximum(height, 0) + 0.1),
                panel.observed.mean(axis=1)[row],
                np.tanh(off_line / deviation),
                np.tanh((fill - level[cells]) / (2 * deviation)),
                np.ones(len(row)),
            ]
        )
