"""The causal form of the default method: the experts that need only the past, blended and corrected by practice."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gapweave.core.calibration import Doubt
from gapweave.core.panel import Floats, Panel
from gapweave.core.threads import in_threads
from gapweave.methods.base import Assessment, Method
from gapweave.methods.causal.base import CausalModel
from gapweave.methods.causal.committee import CausalCommittee
from gapweave.methods.causal.gaussian import ClusteredModel
from gapweave.methods.causal.locf import locf_instead
from gapweave.methods.causal.rehearsal import rehearse_causally
from gapweave.methods.causal.stream import Batch, from_the_start
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.simple import linear_if_too_small
from gapweave.methods.weave.corrector import REGIMEN
from gapweave.methods.weave.evidence import Evidence
from gapweave.methods.weave.judge import Judge, calibrate

_FEWEST_CELLS_TO_BLEND = 10
# What holds on later rows is learned early, and is best judged on long stretches.
_REGIMEN, _STRETCHES = replace(REGIMEN, most_cases=200_000), 20
_IRREGULAR = "The times are irregular, so the filter took the rows as evenly spaced; the other experts use real time."


@dataclass(frozen=True)
class CausalWeaveModel(ClusteredModel):
    """Its layers are the fill, the median, and the spreads below and above."""

    layers: ClassVar[int] = 4

    committees: tuple[CausalCommittee, ...]
    judge: Judge

    def assess(self, panel: Panel) -> Assessment:
        assessed = self._assessed(panel, from_the_start(panel, self.on_grid))
        return Assessment(assessed[0], assessed[2:], assessed[1] if self.of_mean else None)

    def assess_cluster(self, number: int, batch: Batch) -> Floats:
        missing, assessed = ~batch.panel.observed, np.zeros((self.layers, *batch.panel.values.shape))
        evidence = self.committees[number].evidence(batch, missing)
        if missing.any():
            column = self.layout.clusters[number][evidence.column]
            warped = _tethered(self.judge.assess(replace(evidence, column=column)), evidence)
            assessed[1:, missing] = raw = self.layout.warp.undo_assessed(warped, column)
            assert self.calibration
            doubt = Doubt(self.calibration, column, evidence.gap_class, raw[0], raw[1:])
            assessed[0, missing] = doubt.mean() if self.of_mean else doubt.median
        return assessed


@dataclass(frozen=True, kw_only=True)
class CausalWeave(Method):
    """Many experts that read only the past, blended and corrected by practice on gaps like the data's own."""

    of_mean: bool = False

    def fit(self, panel: Panel, rng: np.random.Generator) -> CausalModel:
        if linear_if_too_small(panel):
            return locf_instead(panel)
        (layout, samples), regular = Layout.fit(panel), panel.regular
        jobs = list(zip(samples, rng.spawn(len(samples)), strict=True))
        committees = in_threads(
            "Fitting", lambda job: CausalCommittee.fit(job[0], layout.seasons, regular, job[1]), jobs
        )
        evidence, truth = rehearse_causally(layout, committees, samples, rng)
        if len(truth) < _FEWEST_CELLS_TO_BLEND:
            return locf_instead(panel)

        judge, unseen, assessed = Judge.fit(
            evidence, truth, layout.warp, samples[0].columns, rng, regimen=_REGIMEN, stretches=_STRETCHES
        )
        held_out = evidence[unseen]
        carried = layout.warp.undo(held_out.experts["linear"], held_out.column)
        return CausalWeaveModel(
            layout,
            self.of_mean,
            tuple(committees),
            _in_double_precision(judge),
            on_grid=regular,
            calibration=calibrate(held_out, truth[unseen], _tethered(assessed, held_out), carried, layout.warp),
            notes=() if regular else (_IRREGULAR,),
        )


def _tethered(assessed: Floats, evidence: Evidence) -> Floats:
    """The judge's estimates, kept near the adaptive expert's, because the judge cannot know that the data has changed.

    The tether is about as long as that expert's recent error. It lengthens where the judge expects to do much better,
    and where it sees trouble of which those errors show no sign.
    """
    estimate, below, above = assessed
    centre, error = evidence.experts["adaptive"], evidence.spreads["adaptive"]
    ratio = (below + above + 1e-12) / error
    slack = error * np.maximum(1 / ratio, ratio**3 / 20)
    return np.stack([np.clip(estimate, centre - slack, centre + slack), below, above])


def _in_double_precision(judge: Judge) -> Judge:
    """In single precision, a network's output would visibly depend on how many cells it reads at once."""
    networks = tuple(
        replace(network, **{name: part.astype(float) for name, part in vars(network).items()})
        for network in judge.corrector.networks
    )
    return replace(judge, corrector=replace(judge.corrector, networks=networks))
