"""The default method: fit the experts, practise, blend, correct."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gapweave.core.calibration import Calibration
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import Practice
from gapweave.core.threads import in_threads
from gapweave.methods.base import Assessment, Method, Model
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.gaussian.warp import Warp
from gapweave.methods.simple import LinearModel, linear_if_too_small, linear_instead
from gapweave.methods.weave.committee import Committee
from gapweave.methods.weave.identities import Identities
from gapweave.methods.weave.judge import Judge, practice_of
from gapweave.methods.weave.records import RecordsModel, are_sparse_records
from gapweave.methods.weave.rehearsal import Rehearsal, Stage, audition, optimism, rehearse

_FEWEST_CELLS_TO_BLEND = 10
_CELLS_TO_BALANCE = 30_000
_IDENTITIES = (
    "Some columns are exact multiples, sums or products of others, and were worked out from them where possible."
)
_IRREGULAR = "The times are irregular, so only the experts that work in real time were used."


@dataclass(frozen=True)
class WeaveModel(Model):
    layout: Layout
    identities: Identities
    committees: tuple[Committee, ...]
    judge: Judge

    @property
    def context(self) -> int:
        return self.layout.context

    def fill(self, panel: Panel) -> Floats:
        return self.assess(panel).values

    def worked_out(self, panel: Panel) -> Panel:
        return self.identities.worked_out(panel, self.layout.warp)

    def assess(self, panel: Panel) -> Assessment:
        def assess_piece(number: int, piece: Panel, _: slice) -> Floats:
            warp, cluster = self.layout.warp, self.layout.clusters[number]
            piece, error = self.identities.settled(piece, warp)
            missing, assessed = ~piece.observed, np.stack([warp.undo(piece.values, cluster), error, error])
            if missing.any():
                evidence = self.committees[number].evidence(piece, missing)
                evidence = replace(evidence, column=cluster[evidence.column])
                assessed[:, missing] = warp.undo_assessed(self.judge.assess(evidence), evidence.column)
            return assessed

        assessed = self.layout.assemble(panel, 3, assess_piece)
        return Assessment(assessed[0], assessed[1:])


@dataclass(frozen=True)
class PlainModel(Model):
    """For too little data to practise on: what identities settle, and straight lines."""

    warp: Warp
    identities: Identities
    linear: LinearModel

    def fill(self, panel: Panel) -> Floats:
        return self.linear.fill(self.worked_out(panel))

    def worked_out(self, panel: Panel) -> Panel:
        return self.identities.worked_out(panel, self.warp)


@dataclass(frozen=True, kw_only=True)
class Weave(Method):
    """Many experts, blended and corrected by practice on gaps like the data's own. The default."""

    follows_level: ClassVar[bool] = True

    def causal_form(self, estimate: str = "median") -> Method:
        # Imported only now, because it loads Numba.
        from gapweave.methods.causal.weave import CausalWeave

        return CausalWeave(of_mean=estimate == "mean")

    def fit(self, panel: Panel, rng: np.random.Generator) -> Model:
        if linear_if_too_small(panel):
            return _plainly(panel)
        if are_sparse_records(panel):
            return RecordsModel.fit(panel, rng)
        layout, samples = Layout.fit(panel)
        identities = Identities.fit(samples[0], layout.warp)
        stages = [
            Stage(layout, cluster, sample, identities) for cluster, sample in zip(layout.clusters, samples, strict=True)
        ]
        jobs = list(zip(stages, rng.spawn(len(stages)), strict=True))
        committees = in_threads("Fitting", lambda job: job[0].committee(job[1]), jobs)
        guests = audition(stages[0], committees[0], rng)
        committees = [replace(committee, guests=guests) for committee in committees]
        rehearsal = rehearse(stages, committees, rng)
        if len(rehearsal.truth) < _FEWEST_CELLS_TO_BLEND:
            return _plainly(panel)
        judge, unseen, assessed = Judge.fit(rehearsal.evidence, rehearsal.truth, layout.warp, samples[0].columns, rng)
        calibration = _calibration(rehearsal, judge, unseen, assessed, layout.warp)
        reliance = judge.corrector.encoder.blend.share_of("lagged", "gaussian")
        calibration = calibration.widened(optimism(stages[0], committees[0], rng) ** reliance)
        notes = (_IRREGULAR,) * (not panel.regular) + (_IDENTITIES,) * bool(identities.found)
        return WeaveModel(layout, identities, tuple(committees), judge, calibration=calibration, notes=notes)


def _plainly(panel: Panel) -> Model:
    linear, warp = linear_instead(panel), Warp.fit(panel)
    identities = Identities.fit(warp.apply(panel), warp)
    return PlainModel(warp, identities, linear, notes=(*linear.notes, _IDENTITIES)) if identities.found else linear


def _calibration(rehearsal: Rehearsal, judge: Judge, unseen: Indices, assessed: Floats, warp: Warp) -> Calibration:
    cells = len(rehearsal.truth)

    def practice(chosen: Indices, outcome: Floats) -> Practice:
        """These cells, with a like share of those that identities settled."""
        judged = practice_of(
            rehearsal.evidence[chosen], rehearsal.truth[chosen], outcome, rehearsal.linear[chosen], warp
        )
        return Practice.joined([judged, rehearsal.settled.thinned(len(chosen) / cells)])

    calibration = Calibration.fit(practice(unseen, assessed), len(warp.zero))
    if len(unseen) >= min(cells, _CELLS_TO_BALANCE):
        return calibration
    some = np.arange(0, cells, -(-cells // _CELLS_TO_BALANCE))
    return calibration.balanced(practice(some, judge.assess(rehearsal.evidence[some])))
