"""Running the experts on practice gaps, whose true values are known."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core import interpolation
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import Practice, gap_class, practice_gaps
from gapweave.core.threads import in_threads
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.weave.blend import Blend
from gapweave.methods.weave.committee import ANALOGUES, REPEATED_ANALOGUES, SOLO, Committee
from gapweave.methods.weave.evidence import Evidence
from gapweave.methods.weave.identities import Identities

_SHARE_HIDDEN = 0.15
_ENOUGH_CELLS, _ENOUGH_PER_OBSERVATION = 160_000, 1.2
# A round costs time for every cell of the sample, hidden or not.
_MOST_WORK = 2_500_000
_REFIT_COST = 4
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 24
_COEFFICIENTS_PER_ROW, _COEFFICIENTS_TO_DOUBT = 0.06, 0.25
_AUDITION_CELLS = 40_000
_GAIN_TO_EARN_A_PLACE, _GAIN_TO_REPEAT = 0.015, 0.15


@dataclass(frozen=True)
class Rehearsal:
    """Evidence on practice cells, with their warped true values and their raw fills by linear interpolation.

    Attributes:
        settled: The other practice cells, which an identity settled.
    """

    evidence: Evidence
    truth: Floats
    linear: Floats
    settled: Practice


@dataclass(frozen=True)
class Stage:
    """The warped sample of one cluster of columns, to learn from and to practise on."""

    layout: Layout
    cluster: Indices
    sample: Panel
    identities: Identities

    def committee(self, rng: np.random.Generator) -> Committee:
        return Committee.fit(self.identities.settled(self.sample, self.layout.warp)[0], self.layout.seasons, rng)

    def round(self, committee: Committee, rng: np.random.Generator) -> Rehearsal:
        warp, sample, cluster = self.layout.warp, self.sample, self.cluster
        hidden = practice_gaps(sample, rng, _SHARE_HIDDEN)
        gappy = sample.hiding(hidden)
        raw = gappy.with_values(warp.undo(gappy.values, cluster))
        linear = interpolation.linear(raw, warp.undo(np.zeros(len(cluster)), cluster))
        shown, error = self.identities.settled(gappy, warp)
        known, left = hidden & shown.observed, hidden & ~shown.observed
        row, column = np.nonzero(known)
        truth, fill = (warp.undo(panel.values[known], column) for panel in (sample, shown))
        kind = gap_class(gappy)[known] if len(row) else row
        settled = Practice(row, column, kind, truth, fill, linear[known], np.stack([error[known]] * 2))
        evidence = committee.evidence(shown, left, refit=rng if _remembers(committee, sample) else None)
        return Rehearsal(replace(evidence, column=cluster[evidence.column]), sample.values[left], linear[left], settled)


def rehearse(stages: list[Stage], committees: list[Committee], rng: np.random.Generator) -> Rehearsal:
    count = _rounds(committees[0], [stage.sample for stage in stages])
    pairs = [pair for pair in zip(stages, committees, strict=True) for _ in range(count)]
    jobs = list(zip(pairs, rng.spawn(len(pairs)), strict=True))
    rounds = in_threads("Practising", lambda job: Stage.round(*job[0], job[1]), jobs)
    truth, linear = (np.concatenate([vars(each)[name] for each in rounds]) for name in ("truth", "linear"))
    settled = Practice.joined([each.settled for each in rounds])
    return Rehearsal(Evidence.joined([each.evidence for each in rounds]), truth, linear, settled)


def audition(stage: Stage, committee: Committee, rng: np.random.Generator) -> tuple[str, ...]:
    """The slow experts that improve the blend, in one round on a stretch of the sample."""
    if committee.process is None:
        return ()
    sample = stage.sample
    stretch = sample.stretch(slice(0, min(_AUDITION_CELLS // sample.columns, 10_000)))
    candidates = (ANALOGUES, SOLO) if sample.columns > 1 else (ANALOGUES,)
    trial = replace(stage, sample=stretch).round(replace(committee, guests=candidates), rng)
    if not len(trial.truth):
        return ()

    def error(guest: str | None) -> float:
        experts = {
            name: each for name, each in trial.evidence.experts.items() if name == guest or name not in candidates
        }
        evidence = replace(trial.evidence, experts=experts)
        blend = Blend.fit(evidence, trial.truth, np.ones_like(trial.truth))
        return float(np.abs(blend.estimate(evidence) - trial.truth).mean()) + 1e-30

    without = error(None)
    gains = {guest: 1 - error(guest) / without for guest in candidates}
    if gains[ANALOGUES] > _GAIN_TO_REPEAT:
        gains[REPEATED_ANALOGUES] = gains.pop(ANALOGUES)
    return tuple(guest for guest, gain in gains.items() if gain > _GAIN_TO_EARN_A_PLACE)


def optimism(stage: Stage, committee: Committee, rng: np.random.Generator) -> float:
    """How many times larger the Gaussian expert's errors are on cells that it never saw than in practice.

    With very many coefficients, the one step of refitting in a round does not forget the hidden cells. So the same
    cells are filled in that way, and by a model fitted from the start without them.
    """
    sample = stage.sample
    if sample.columns == 1 or committee.coefficients_per_column < _COEFFICIENTS_TO_DOUBT * sample.rows:
        return 1.0
    hidden = practice_gaps(sample, rng, _SHARE_HIDDEN / 2)
    gappy = sample.hiding(hidden)
    if committee.process is None or not hidden.any():
        return 1.0
    fresh = Committee.fit(gappy, stage.layout.seasons, rng).process
    assert fresh
    fills = fresh.complete(gappy), committee.process.consult(gappy, rng)[1]
    # Roots keep a few wild cells from deciding.
    honest, practised = (np.sqrt(np.abs(fill - sample.values)[hidden]).mean() + 1e-30 for fill in fills)
    # Less than their square, because honest practice overstates the error: it has more gaps than the data.
    return float(np.clip((honest / practised) ** 1.5, 1, 4))


def _rounds(committee: Committee, samples: list[Panel]) -> int:
    """As many as give enough practice cells, within a bound on the work."""
    cells, observed = sum(each.values.size for each in samples), sum(each.observed.sum() for each in samples)
    enough = max(_ENOUGH_CELLS, _ENOUGH_PER_OBSERVATION * observed) / (_SHARE_HIDDEN * observed)
    affordable = _MOST_WORK / cells / (_REFIT_COST if _remembers(committee, samples[0]) else 1)
    # A small table should come back at once.
    brisk = min(_FEWEST_ROUNDS + cells / 250, _MOST_ROUNDS)
    return max(round(min(enough, affordable, brisk) / (2 if REPEATED_ANALOGUES in committee.guests else 1)), 1)


def _remembers(committee: Committee, sample: Panel) -> bool:
    """Whether the experts have so many coefficients that they look better on the cells that they were fitted on."""
    return committee.coefficients_per_column > _COEFFICIENTS_PER_ROW * sample.rows
