"""The causal forms of ``weave`` and of ``gaussian``. The latter is the same ensemble with the Kalman filter alone."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gapweave.core.batches import from_the_start
from gapweave.core.calibration import PredictiveDistribution
from gapweave.core.panel import Floats, Panel
from gapweave.core.past import Past
from gapweave.ensemble.causal import CausalFillTask, CausalQuery
from gapweave.ensemble.fitting import FEWEST_VALIDATION_CELLS, Ensemble, EnsembleFit, fit_ensemble, fit_experts
from gapweave.ensemble.settings import CAUSAL_FILL
from gapweave.ensemble.stacker import SingleEstimate
from gapweave.experts.var.filter import KalmanFilters
from gapweave.methods.base import Estimates, Method
from gapweave.methods.causal.base import CausalModel
from gapweave.methods.causal.locf import locf_instead
from gapweave.methods.simple import linear_if_too_small
from gapweave.methods.weave.choice import ExpertChoice
from gapweave.methods.weave.method import RELATIONS_NOTE

# In standard deviations. An overflow would stay in the stream for ever.
_FARTHEST = 1e6
_CELLS_TO_CALIBRATE = 30_000
_FILTER_ALONE = SingleEstimate("gaussian", "filter lately", "filter lately")
_IRREGULAR_NOTE = (
    "The times are irregular, so the filter took the rows as evenly spaced; the other experts use real time."
)


@dataclass(frozen=True)
class CausalEnsembleModel(CausalModel):
    """Its layers are the fill, the median, and the spreads below and above.

    Attributes:
        of_mean: Whether the fills are means, which takes a calibration.
    """

    layers: ClassVar[int] = 4

    ensemble: Ensemble
    of_mean: bool

    def worked_out(self, panel: Panel) -> Panel:
        return self.ensemble.relations.worked_out(panel, self.ensemble.layout.transform)

    def assess(self, panel: Panel) -> Estimates:
        predicted = self._predicted(panel, from_the_start(panel, self.on_grid))
        spread, median = predicted[2:] if self.calibration else None, predicted[1] if self.of_mean else None
        return Estimates(predicted[0], spread, median)

    def predict_batch(self, panel: Panel, past: Past) -> Floats:
        layout, transform = self.ensemble.layout, self.ensemble.layout.transform
        values = transform.forward(panel.values)
        panel, error = self.ensemble.relations.solved(panel.with_values(values.clip(-_FARTHEST, _FARTHEST)), transform)
        solved = transform.inverse(panel.values, np.arange(panel.columns)) if error.any() else error
        predicted = np.array([solved, solved, error, error])
        for number, columns in enumerate(layout.clusters):
            part = panel.with_values(panel.values.take(columns, axis=1))
            query = CausalQuery(part, past.within(f"{number} "), layout.seasons, np.isnan(part.values))
            if not query.cells.any():
                # With nothing to fill, the experts only bring their part of the stream up to date.
                for expert in self.ensemble.experts[number].values():
                    expert.predict(query)
                continue
            found = self.ensemble.predict(number, query)
            row, column = np.nonzero(query.cells)
            raw = transform.inverse_with_spreads(found, columns[column])
            predicted[:, row, columns[column]] = raw[0], *raw
            if self.of_mean and self.calibration:
                distribution = PredictiveDistribution(
                    self.calibration, columns[column], query.gap_class, raw[0], raw[1:]
                )
                predicted[0, row, columns[column]] = distribution.mean()
        # Sums round differently in batches of different sizes. Dropping digits that mean nothing hides that.
        mantissa, exponent = np.frexp(predicted)
        return np.ldexp(mantissa.astype(np.float32).astype(float), exponent)


@dataclass(frozen=True, kw_only=True)
class CausalWeave(ExpertChoice, Method):
    """A stacked ensemble of the experts that read only the past."""

    of_mean: bool = False

    def fit(self, panel: Panel, rng: np.random.Generator) -> CausalModel:
        if linear_if_too_small(panel) or not (fit := fit_ensemble(panel, CausalFillTask(), self.chosen_experts(), rng)):
            return locf_instead(panel)
        notes = (_IRREGULAR_NOTE,) * (not panel.regular) + (RELATIONS_NOTE,) * bool(fit.ensemble.relations.found)
        calibration = fit.calibration(balanced=self.of_mean)
        return CausalEnsembleModel(
            fit.ensemble, self.of_mean, on_grid=panel.regular, notes=notes, calibration=calibration
        )


@dataclass(frozen=True, kw_only=True)
class CausalGaussian(Method):
    """A seasonal vector autoregression, run as a Kalman filter."""

    takes_irregular_time: ClassVar[bool] = False

    rounds: int | None = None
    of_mean: bool = False

    def fit(self, panel: Panel, rng: np.random.Generator) -> CausalModel:
        if linear_if_too_small(panel):
            return locf_instead(panel)
        rounds = CAUSAL_FILL.em_rounds if self.rounds is None else self.rounds
        task = CausalFillTask(settings=replace(CAUSAL_FILL, em_rounds=rounds, validation_cells=_CELLS_TO_CALIBRATE))
        clusters = fit_experts(panel, task, {"kalman-filter": KalmanFilters}, rng)
        model = CausalEnsembleModel(Ensemble.of(clusters, _FILTER_ALONE), self.of_mean, on_grid=panel.regular)
        # Only means need a calibration at once. Intervals get theirs when they are asked for.
        if self.of_mean and len((validation := task.validate(clusters, rng)[1]).truth) >= FEWEST_VALIDATION_CELLS:
            return replace(model, calibration=EnsembleFit.of(clusters, _FILTER_ALONE, validation).calibration())
        return model
