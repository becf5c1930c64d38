"""Averaged structural models as a fill method of their own."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gapweave.core.calibration import Calibration
from gapweave.core.panel import Floats, Panel
from gapweave.experts.structural.models import StructuralModels
from gapweave.methods.base import Estimates, Method, Model


@dataclass(frozen=True)
class StructuralFillModel(Model):
    models: StructuralModels

    def fill(self, panel: Panel) -> Floats:
        return self.models.predict(panel)[0]

    def assess(self, panel: Panel) -> Estimates:
        predicted = self.models.predict(panel)
        return Estimates(predicted[0], predicted[1:])

    def calibration_on(self, panel: Panel, rng: np.random.Generator) -> Calibration:
        """Practise only when intervals or errors are asked for, since that takes half as long again as the fill."""
        practice = self.models.practice(panel, rng)
        return Calibration.fit(practice, panel.columns) if practice else Calibration.of_trials(panel, [])


@dataclass(frozen=True, kw_only=True)
class Structural(Method):
    """Trend, season and noise of each column, averaged over many models by their likelihood. For short series.

    Examples
    --------
    >>> series = np.tile([10.0, 20.0, 40.0, 20.0], 15) + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> series[29:32] = np.nan
    >>> gw.fill(series, gw.methods.Structural())[29:32].round(-1)
    array([20., 40., 20.])
    """

    screens_by_default: ClassVar[bool] = True

    def fit(self, panel: Panel, rng: np.random.Generator) -> StructuralFillModel:
        return StructuralFillModel(StructuralModels.fit(panel, rng))
