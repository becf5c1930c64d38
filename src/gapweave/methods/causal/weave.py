"""The causal form of the default method: the experts that need only the past, blended and corrected by practice."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.methods.base import Method
from gapweave.methods.causal.base import CausalModel
from gapweave.methods.causal.clustered import ClusteredModel
from gapweave.methods.causal.committee import CausalCommittee
from gapweave.methods.causal.locf import locf_instead
from gapweave.methods.causal.rehearsal import fit_each, rehearse_causally
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.simple import linear_if_too_small
from gapweave.methods.weave.corrector import REGIMEN
from gapweave.methods.weave.evidence import Evidence
from gapweave.methods.weave.judge import Judge

_PRACTICE_CELLS = 100_000
# What holds on later rows is learned early, and is best judged on long stretches.
_TRAINING = {"regimen": replace(REGIMEN, most_cases=200_000)}
_IRREGULAR = "The times are irregular, so the filter took the rows as evenly spaced; the other experts use real time."


@dataclass(frozen=True)
class CausalWeaveModel(ClusteredModel):
    judge: Judge

    def judged(self, evidence: Evidence) -> Floats:
        return _tethered(self.judge.assess(evidence), evidence)


@dataclass(frozen=True, kw_only=True)
class CausalWeave(Method):
    """Many experts that read only the past, blended and corrected by practice on gaps like the data's own."""

    of_mean: bool = False

    def fit(self, panel: Panel, rng: np.random.Generator) -> CausalModel:
        if linear_if_too_small(panel):
            return locf_instead(panel)
        (layout, samples), regular = Layout.fit(panel), panel.regular

        def fit_committee(sample: Panel, generator: np.random.Generator) -> CausalCommittee:
            return CausalCommittee.fit(sample, layout.seasons, regular, generator)

        committees = fit_each(fit_committee, samples, rng)
        if not (practice := rehearse_causally(layout, fit_committee, committees, samples, _PRACTICE_CELLS, rng)):
            return locf_instead(panel)
        evidence, truth = practice
        judge, unseen, assessed = Judge.fit(evidence, truth, layout.warp, samples[0].columns, rng, **_TRAINING)
        notes = () if regular else (_IRREGULAR,)
        judge = _in_double_precision(judge)
        model = CausalWeaveModel(layout, committees, self.of_mean, judge, on_grid=regular, notes=notes)
        return model.calibrated(evidence, truth, unseen, _tethered(assessed, evidence[unseen]))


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
