"""Running the experts on practice gaps, whose true values are known."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core import interpolation
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.threads import in_threads
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.weave.blend import Blend
from gapweave.methods.weave.committee import Committee
from gapweave.methods.weave.evidence import Evidence

_SHARE_HIDDEN = 0.15
_ENOUGH_CELLS, _ENOUGH_PER_OBSERVATION = 160_000, 1.2
# A round costs time for every cell of the sample, hidden or not.
_MOST_WORK = 2_500_000
_REFIT_COST = 4
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 24
_COEFFICIENTS_PER_ROW = 0.06
_AUDITION_CELLS = 40_000
_GAIN_TO_EARN_A_PLACE = 0.015


@dataclass(frozen=True)
class Rehearsal:
    """Evidence on practice cells, with their warped true values and their raw fills by linear interpolation."""

    evidence: Evidence
    truth: Floats
    linear: Floats


def rehearse(layout: Layout, committees: list[Committee], samples: list[Panel], rng: np.random.Generator) -> Rehearsal:
    jobs = [number for number in range(len(samples)) for _ in range(_rounds(committees[0], samples))]

    def practise(job: tuple[int, np.random.Generator]) -> Rehearsal:
        number, generator = job
        return _round(layout, layout.clusters[number], committees[number], samples[number], generator)

    rounds = in_threads("Practising", practise, list(zip(jobs, rng.spawn(len(jobs)), strict=True)))
    truth, linear = (np.concatenate([vars(each)[name] for each in rounds]) for name in ("truth", "linear"))
    return Rehearsal(Evidence.joined([each.evidence for each in rounds]), truth, linear)


def analogues_help(layout: Layout, committee: Committee, sample: Panel, rng: np.random.Generator) -> bool:
    """Whether the analogue search improves the blend, in one round on a stretch of the first cluster."""
    if committee.process is None:
        return False
    stretch = sample.stretch(slice(0, min(_AUDITION_CELLS // sample.columns, 10_000)))
    trial = _round(layout, layout.clusters[0], replace(committee, seeks_analogues=True), stretch, rng)
    if not len(trial.truth):
        return False

    def error(experts: dict[str, Floats]) -> float:
        evidence = replace(trial.evidence, experts=experts)
        return np.abs(
            Blend.fit(evidence, trial.truth, np.ones_like(trial.truth)).estimate(evidence) - trial.truth
        ).mean()

    others = {name: estimate for name, estimate in trial.evidence.experts.items() if name != "analogues"}
    return bool(error(trial.evidence.experts) < (1 - _GAIN_TO_EARN_A_PLACE) * error(others))


def _rounds(committee: Committee, samples: list[Panel]) -> int:
    """As many as give enough practice cells, within a bound on the work."""
    cells, observed = sum(each.values.size for each in samples), sum(each.observed.sum() for each in samples)
    enough = max(_ENOUGH_CELLS, _ENOUGH_PER_OBSERVATION * observed) / (_SHARE_HIDDEN * observed)
    affordable = _MOST_WORK / cells / (_REFIT_COST if _remembers(committee, samples[0]) else 1)
    # A small table should come back at once.
    brisk = min(_FEWEST_ROUNDS + cells / 250, _MOST_ROUNDS)
    return max(round(min(enough, affordable, brisk)), 1)


def _remembers(committee: Committee, sample: Panel) -> bool:
    """Whether the experts have so many coefficients that they look better on the cells that they were fitted on."""
    return committee.coefficients_per_column > _COEFFICIENTS_PER_ROW * sample.rows


def _round(
    layout: Layout, cluster: Indices, committee: Committee, sample: Panel, rng: np.random.Generator
) -> Rehearsal:
    hidden = practice_gaps(sample, rng, _SHARE_HIDDEN)
    gappy = sample.hiding(hidden)
    evidence = committee.evidence(gappy, hidden, refit=rng if _remembers(committee, sample) else None)
    raw = gappy.with_values(layout.warp.undo(gappy.values, cluster))
    linear = interpolation.linear(raw, layout.warp.undo(np.zeros(len(cluster)), cluster))[hidden]
    return Rehearsal(replace(evidence, column=cluster[evidence.column]), sample.values[hidden], linear)
