"""The default method: fit the experts, practise, blend, correct."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.threads import in_threads
from gapweave.methods.base import Assessment, Method, Model
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.simple import linear_if_too_small, linear_instead
from gapweave.methods.weave.committee import Committee
from gapweave.methods.weave.judge import Judge, calibrate, practice_of
from gapweave.methods.weave.records import RecordsModel, are_sparse_records
from gapweave.methods.weave.rehearsal import audition, optimism, rehearse

_FEWEST_CELLS_TO_BLEND = 10
_CELLS_TO_BALANCE = 30_000
_IRREGULAR = "The times are irregular, so only the experts that work in real time were used."


@dataclass(frozen=True)
class WeaveModel(Model):
    layout: Layout
    committees: tuple[Committee, ...]
    judge: Judge

    @property
    def context(self) -> int:
        return self.layout.context

    def fill(self, panel: Panel) -> Floats:
        return self.assess(panel).values

    def assess(self, panel: Panel) -> Assessment:
        def assess_piece(number: int, piece: Panel, _: slice) -> Floats:
            missing, assessed = ~piece.observed, np.zeros((3, *piece.values.shape))
            evidence = self.committees[number].evidence(piece, missing)
            evidence = replace(evidence, column=self.layout.clusters[number][evidence.column])
            assessed[:, missing] = self.layout.warp.undo_assessed(self.judge.assess(evidence), evidence.column)
            return assessed

        assessed = self.layout.assemble(panel, 3, assess_piece)
        return Assessment(assessed[0], assessed[1:])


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
        guests = audition(layout, committees[0], samples[0], rng)
        committees = [replace(committee, guests=guests) for committee in committees]
        rehearsal = rehearse(layout, committees, samples, rng)
        evidence, truth = rehearsal.evidence, rehearsal.truth
        if len(truth) < _FEWEST_CELLS_TO_BLEND:
            return linear_instead(panel)

        judge, unseen, assessed = Judge.fit(evidence, truth, layout.warp, samples[0].columns, rng)
        calibration = calibrate(evidence[unseen], truth[unseen], assessed, rehearsal.linear[unseen], layout.warp)
        if len(unseen) < min(len(truth), _CELLS_TO_BALANCE):
            some = slice(None, None, -(-len(truth) // _CELLS_TO_BALANCE))
            cells = evidence[some], truth[some], judge.assess(evidence[some]), rehearsal.linear[some]
            calibration = calibration.balanced(practice_of(*cells, layout.warp))
        calibration = calibration.widened(optimism(layout, committees[0], samples[0], rng))
        notes = () if panel.regular else (_IRREGULAR,)
        return WeaveModel(layout, tuple(committees), judge, calibration=calibration, notes=notes)
