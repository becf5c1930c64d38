"""Forecasting columns whose last reading lies well before the origin. Validation starts only from readings."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.baseline import Baseline
from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.ensemble.expert import Training
from gapweave.experts.row_regression import first_fill
from gapweave.methods.weave.growth import Growth, unexplained
from gapweave.methods.weave.persistence import Persistence

_AGE_IF_NEVER_READ = 1000


@dataclass(frozen=True)
class StaleColumns:
    """A column that was read longer ago is in effect further ahead, unless the others have told of it since.

    Attributes:
        rare: The models of the rarely read columns.
    """

    baseline: Baseline
    correlation: Floats
    growth: Growth
    rare: dict[int, Persistence]

    @classmethod
    def fit(cls, training: Training, lead: Floats, column: Indices, error: Floats) -> Self:
        """Learn from one cluster, given the errors of its validation cells with their leads and columns."""
        first, panel = training.shared(first_fill), training.panel
        departures = np.where(panel.observed, first.departures, np.nan)
        models = (Persistence.fit(panel.with_values(values[:, None])) for values in departures.T)
        rare = {number: model for number, model in enumerate(models) if model}
        growth = Growth.fit(lead, column, error, np.abs(first.departures).mean(axis=0))
        return cls(first.regression.baseline, first.correlation, growth, rare)

    def allowed_for(self, path: Floats, validated: Indices, panel: Panel) -> Floats:
        """Adjust a (3, group, step, column) path in place. Each step has the spreads of the ``validated`` lead."""
        ends = panel.offsets[1:] - 1
        reading = Neighbours.of(panel).before[ends]
        age = np.where(reading < 0, _AGE_IF_NEVER_READ, ends[:, None] - reading)
        alone, lead = unexplained(self.correlation, age), np.arange(1, len(validated) + 1)
        fresh, stale = (
            self.growth.factor(validated[:, None], lead[:, None] + wait) for wait in (0 * age[:1], age[:, None])
        )
        path[1:] *= np.sqrt(fresh**2 + alone[:, None] * (stale**2 - fresh**2))
        for column, model in self.rare.items():
            read = np.flatnonzero(reading[:, column] >= 0)
            departures = panel.with_values(panel.values[:, [column]] - self.baseline.values(panel.times)[:, [column]])
            waits = (age[read, column, None] + lead).ravel()
            own = model.predict(departures, reading[read, column].repeat(len(lead)), waits)
            own[0] += self.baseline.values((panel.times[ends[read], None] + lead).ravel())[:, column]
            weight = model.weight * alone[read, column, None]
            path[..., column][:, read] += weight * (own.reshape(3, len(read), len(lead)) - path[..., column][:, read])
        return path
