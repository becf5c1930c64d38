"""Calibrate any fill method on practice gaps like the data's own, and correct its fills to estimate the mean."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core import blocks
from gapweave.core.calibration import Calibration, PredictiveDistribution, Trial
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import gap_class, practice_gaps
from gapweave.methods.base import Estimates, Method, Model

_SAMPLE_CELLS = 500_000
_FEWEST_CELLS = 10
# Every round is another fit, so only small data, where one round would hold few gaps, gets more.
_READINGS_IN_ALL_ROUNDS, _MOST_ROUNDS = 60_000, 5


def calibration_of(method: Method, model: Model, panel: Panel, rng: np.random.Generator) -> Calibration:
    """Return the model's own calibration, or else measure one by fitting the method again without some readings."""
    if own := model.calibration_on(panel, rng):
        return own
    sample, trials = blocks.sample(panel, _SAMPLE_CELLS // panel.columns), []
    fittable = sample.varies.all()
    for _ in range(np.clip(_READINGS_IN_ALL_ROUNDS // max(sample.observed.sum(), 1), 1, _MOST_ROUNDS)):
        hidden = practice_gaps(sample, rng)
        hidden &= sample.hiding(hidden).varies
        if fittable and hidden.any():
            gappy = sample.hiding(hidden)
            trials.append(Trial(sample, hidden, method.fit(gappy, rng).fill(gappy)))
    enough = sum(trial.hidden.sum() for trial in trials) >= _FEWEST_CELLS
    return Calibration.of_trials(sample, trials if enough else []).of_sample(
        blocks.sampled_rows(panel, _SAMPLE_CELLS // panel.columns)
    )


def distribution_of(
    calibration: Calibration, panel: Panel, estimates: Estimates, cells: Mask
) -> PredictiveDistribution:
    """Return the predictive distribution of these missing cells of the panel."""
    median = estimates.central
    if calibration.scatter:
        spread = calibration.scatter.spread(panel, median, cells)
    else:
        assert estimates.spread is not None
        spread = estimates.spread[:, cells]
    row, column = np.nonzero(cells)
    distribution = PredictiveDistribution(calibration, column, gap_class(panel)[cells], median[cells], spread)
    return distribution.corrected(panel, row)


@dataclass(frozen=True)
class MeanCorrectedModel(Model):
    """A model's fills, each moved by the bias to expect of it."""

    inner: Model

    @property
    def context(self) -> int:
        return self.inner.context

    def fill(self, panel: Panel) -> Floats:
        return self.assess(panel).values

    def worked_out(self, panel: Panel) -> Panel:
        return self.inner.worked_out(panel)

    def assess(self, panel: Panel) -> Estimates:
        assert self.calibration
        estimates, missing = self.inner.assess(panel), ~panel.observed
        means = estimates.values.copy()
        means[missing] = distribution_of(self.calibration, panel, estimates, missing).mean()
        return replace(estimates, values=means, median=estimates.values)


@dataclass(frozen=True, kw_only=True)
class MeanCorrected(Method):
    inner: Method

    def fit(self, panel: Panel, rng: np.random.Generator) -> MeanCorrectedModel:
        return self.fit_for(panel, ~np.all(panel.observed, axis=0), rng)

    def fit_for(self, panel: Panel, wanted: Mask, rng: np.random.Generator) -> MeanCorrectedModel:
        model = self.inner.fit_for(panel, wanted, rng)
        calibration = calibration_of(self.inner, model, panel, rng)
        return MeanCorrectedModel(replace(model, calibration=None), notes=model.notes, calibration=calibration)


def estimating(method: Method, estimate: str) -> Method:
    """Return the method itself for ``"median"``, and for ``"mean"`` one whose fills have unbiased totals."""
    return MeanCorrected(inner=method) if estimate == "mean" else method
