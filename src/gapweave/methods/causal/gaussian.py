"""The causal form of ``gaussian``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.methods.base import Method
from gapweave.methods.causal.base import CausalModel
from gapweave.methods.causal.clustered import ClusteredModel
from gapweave.methods.causal.filter import EM_ROUNDS, Tracker
from gapweave.methods.causal.locf import locf_instead
from gapweave.methods.causal.rehearsal import fit_each, rehearse_causally
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.simple import linear_if_too_small
from gapweave.methods.weave.evidence import Evidence

_PRACTICE_CELLS = 30_000


@dataclass(frozen=True)
class CausalGaussianModel(ClusteredModel):
    def judged(self, evidence: Evidence) -> Floats:
        spread = evidence.spreads["filter lately"] / 2
        return np.array([evidence.experts["gaussian"], spread, spread])


@dataclass(frozen=True, kw_only=True)
class CausalGaussian(Method):
    """Each row linear in its past and seasons, with correlated noise; a Kalman filter."""

    takes_irregular_time: ClassVar[bool] = False

    rounds: int | None = None
    of_mean: bool = False

    def fit(self, panel: Panel, rng: np.random.Generator) -> CausalModel:
        if linear_if_too_small(panel):
            return locf_instead(panel)
        layout, samples = Layout.fit(panel)

        def fit_tracker(sample: Panel, generator: np.random.Generator) -> Tracker:
            return Tracker.fit(sample, layout.seasons, EM_ROUNDS if self.rounds is None else self.rounds, generator)[0]

        trackers = fit_each(fit_tracker, samples, rng)
        model = CausalGaussianModel(layout, trackers, self.of_mean, on_grid=panel.regular)
        if self.of_mean and (
            practice := rehearse_causally(layout, fit_tracker, trackers, samples, _PRACTICE_CELLS, rng)
        ):
            return model.calibrated(*practice, slice(None), model.judged(practice[0]))
        return model
