"""The default method: fit the experts, practise, blend, correct."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import Practice
from gapweave.core.threads import in_threads
from gapweave.methods.base import Method, Model
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.simple import linear_if_too_small, linear_instead
from gapweave.methods.weave.blend import Blend
from gapweave.methods.weave.committee import Committee
from gapweave.methods.weave.corrector import Corrector
from gapweave.methods.weave.evidence import Evidence
from gapweave.methods.weave.records import RecordsModel, are_sparse_records
from gapweave.methods.weave.rehearsal import analogues_help, rehearse

_FEWEST_CELLS_TO_BLEND = 10
_FEWEST_CELLS_TO_CORRECT = 5000
_NEAR_ZERO = 0.05
_IRREGULAR = "The times are irregular, so only the experts that work in real time were used."


@dataclass(frozen=True)
class WeaveModel(Model):
    layout: Layout
    committees: tuple[Committee, ...]
    judge: Blend | Corrector

    def fill(self, panel: Panel) -> Floats:
        def complete(number: int, piece: Panel) -> Floats:
            missing, values = ~piece.observed, piece.values.copy()
            evidence = self.committees[number].evidence(piece, missing)
            evidence = replace(evidence, column=self.layout.clusters[number][evidence.column])
            values[missing] = _keeping_zeros(self.judge.estimate(evidence), evidence, self.layout.warp.zero)
            return values

        return self.layout.fill(panel, complete)


def _keeping_zeros(estimate: Floats, evidence: Evidence, zero: Floats) -> Floats:
    """Exact zeros, in place of near ones, where the gap lies between zeros or the like seasons all hold them."""
    zero = zero[evidence.column]
    witnesses = [evidence.experts["linear"], evidence.hints.get("similar seasons", np.inf)]
    expected = np.any([np.abs(witness - zero) < 1e-3 for witness in np.broadcast_arrays(*witnesses)], axis=0)
    return np.where(expected & (np.abs(estimate - zero) < _NEAR_ZERO), zero, estimate)


@dataclass(frozen=True, kw_only=True)
class Weave(Method):
    """Many experts, blended and corrected by practice on gaps like the data's own. The default."""

    def fit(self, panel: Panel, rng: np.random.Generator) -> Model:
        if simple := linear_if_too_small(panel):
            return simple
        if are_sparse_records(panel):
            return RecordsModel.fit(panel, rng)
        layout, samples = Layout.fit(panel)
        jobs = list(zip(samples, rng.spawn(len(samples)), strict=True))
        committees = in_threads("Fitting", lambda job: Committee.fit(job[0], layout.seasons, job[1]), jobs)
        if analogues_help(layout, committees[0], samples[0], rng):
            committees = [replace(committee, seeks_analogues=True) for committee in committees]
        rehearsal = rehearse(layout, committees, samples, rng)
        evidence, truth = rehearsal.evidence, rehearsal.truth
        if len(truth) < _FEWEST_CELLS_TO_BLEND:
            return linear_instead(panel)

        # Errors count in each column's own units, whatever root was taken of it.
        importance = layout.warp.slope(evidence.experts["regression"], evidence.column)
        blend = Blend.fit(evidence, truth, importance)
        judge: Blend | Corrector
        unseen: Indices
        if len(truth) < _FEWEST_CELLS_TO_CORRECT:
            judge, unseen, estimate = blend, np.arange(len(truth)), blend.estimate(evidence)
        else:
            judge, unseen, estimate = Corrector.fit(blend, evidence, truth, importance, panel.columns, rng)

        column = evidence.column[unseen]
        actual = layout.warp.undo(truth[unseen], column)
        errors = layout.warp.undo(estimate, column) - actual, rehearsal.linear[unseen] - actual
        practice = Practice(column, evidence.gap_class[unseen], *errors)
        return WeaveModel(
            layout, tuple(committees), judge, practice=practice, notes=() if panel.regular else (_IRREGULAR,)
        )
