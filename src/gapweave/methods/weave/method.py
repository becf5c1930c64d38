"""The default method for filling from both sides."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.power import PowerTransform
from gapweave.ensemble.filling import FillQuery, FillTask
from gapweave.ensemble.fitting import Ensemble, fit_ensemble
from gapweave.ensemble.relations import ExactRelations
from gapweave.experts.structural.windows import WINDOW_ROWS
from gapweave.methods.base import Estimates, Method, Model
from gapweave.methods.simple import linear_if_too_small, linear_instead
from gapweave.methods.structural import Structural
from gapweave.methods.weave.choice import ExpertChoice

RELATIONS_NOTE = (
    "Some columns are exact multiples, sums or products of others, and were worked out from them where possible."
)
_IRREGULAR_NOTE = "The times are irregular, so only the experts that work in real time were used."


@dataclass(frozen=True)
class WeaveModel(Model):
    ensemble: Ensemble

    @property
    def context(self) -> int:
        return self.ensemble.layout.context

    def fill(self, panel: Panel) -> Floats:
        return self.assess(panel).values

    def worked_out(self, panel: Panel) -> Panel:
        return self.ensemble.relations.worked_out(panel, self.ensemble.layout.transform)

    def assess(self, panel: Panel) -> Estimates:
        layout, transform = self.ensemble.layout, self.ensemble.layout.transform

        def predict_piece(number: int, piece: Panel, _: slice) -> Floats:
            piece, error = self.ensemble.relations.solved(piece, transform)
            columns, missing = layout.clusters[number], ~piece.observed
            predicted = np.stack([transform.inverse(piece.values, columns), error, error])
            if missing.any():
                query = FillQuery(piece, layout.seasons, missing)
                found = self.ensemble.predict(number, query)
                predicted[:, missing] = transform.inverse_with_spreads(found, columns[query.columns])
            return predicted

        predicted = layout.assemble(panel, 3, predict_piece)
        return Estimates(predicted[0], predicted[1:])


@dataclass(frozen=True)
class SmallTableModel(Model):
    """For too little data to validate an ensemble on: exact relations first, and then a simpler model."""

    transform: PowerTransform
    relations: ExactRelations
    inner: Model

    def fill(self, panel: Panel) -> Floats:
        return self.inner.fill(self.worked_out(panel))

    def worked_out(self, panel: Panel) -> Panel:
        return self.relations.worked_out(panel, self.transform)


@dataclass(frozen=True, kw_only=True)
class Weave(ExpertChoice, Method):
    """A stacked ensemble of many experts, trained on practice gaps like the data's own. The default.

    Parameters
    ----------
    experts : tuple of str, optional
        The names of the base learners to use. The default is all that can serve the task.
    without : tuple of str, optional
        The names of the base learners to leave out.

    Examples
    --------
    >>> series = np.tile([10.0, 20.0, 40.0, 20.0], 15) + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> series[29:32] = np.nan
    >>> gw.fill(series, gw.methods.Weave(without=["analogues"]))[29:32].round(-1)
    array([20., 40., 20.])
    """

    follows_level: ClassVar[bool] = True
    screens_by_default: ClassVar[bool] = True

    def causal_form(self, estimate: str = "median") -> Method:
        # Imported only now, because it loads Numba.
        from gapweave.methods.weave.causal import CausalWeave

        return CausalWeave(of_mean=estimate == "mean", experts=self.experts, without=self.without)

    def fit(self, panel: Panel, rng: np.random.Generator) -> Model:
        return self.fit_for(panel, ~np.all(panel.observed, axis=0), rng)

    def fit_for(self, panel: Panel, wanted: Mask, rng: np.random.Generator) -> Model:
        if linear_if_too_small(panel):
            return _with_exact_relations(linear_instead(panel), panel)
        if self.takes_part("structural") and panel.columns == 1 and panel.rows <= WINDOW_ROWS:
            # One short series holds too few readings to validate on, so the likelihood weighs the models instead.
            return Structural().fit(panel, rng)
        if not (fit := fit_ensemble(panel, FillTask(wanted=wanted), self.chosen_experts(), rng)):
            return _with_exact_relations(linear_instead(panel), panel)
        notes = (_IRREGULAR_NOTE,) * (not panel.regular) + (RELATIONS_NOTE,) * bool(fit.ensemble.relations.found)
        return WeaveModel(fit.ensemble, calibration=fit.calibration().with_corrections(panel), notes=notes)


def _with_exact_relations(model: Model, panel: Panel) -> Model:
    if panel.columns == 1:
        return model
    transform = PowerTransform.fit(panel)
    relations = ExactRelations.fit(transform.apply(panel), transform)
    if not relations.found:
        return model
    return SmallTableModel(transform, relations, replace(model, notes=()), notes=(*model.notes, RELATIONS_NOTE))
