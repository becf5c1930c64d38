"""Running the causal experts on practice gaps.

A causal model is used on rows that its fit never saw. So each part of the sample is practised on by experts fitted
to the other parts, or the fitted ones would be trusted far more than they deserve.
"""

from dataclasses import replace

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.threads import in_threads
from gapweave.methods.causal.committee import CausalCommittee
from gapweave.methods.causal.stream import from_the_start
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.weave.evidence import Evidence

_PARTS = 3
_SHARE_HIDDEN = 0.15
_ENOUGH_CELLS, _MOST_ROUNDS = 100_000, 20
# A round costs time for every cell of the sample, hidden or not.
_MOST_WORK = 1_500_000
_WARM_UP_ROWS = 400
_FEWEST_READINGS_TO_REFIT = 12


def rehearse_causally(
    layout: Layout, committees: list[CausalCommittee], samples: list[Panel], rng: np.random.Generator
) -> tuple[Evidence, Floats]:
    """Evidence on practice cells, and their warped true values."""
    cells, observed = sum(each.values.size for each in samples), sum(each.observed.sum() for each in samples)
    rounds = max(round(min(_ENOUGH_CELLS / (_SHARE_HIDDEN * observed), _MOST_WORK / cells, _MOST_ROUNDS)), 1)
    masks = [[practice_gaps(sample, rng, _SHARE_HIDDEN) for _ in range(rounds)] for sample in samples]
    edges = np.linspace(0, samples[0].rows, _PARTS + 1).astype(int).tolist()

    def practise(job: tuple[tuple[int, slice], np.random.Generator]) -> list[tuple[Evidence, Floats]]:
        (number, part), generator = job
        sample, found = samples[number], []
        committee = _without(part, committees[number], sample, generator)
        first = max(part.start - _WARM_UP_ROWS, 0)
        stretch = sample.stretch(slice(first, part.stop))
        for mask in masks[number]:
            hidden = mask[first : part.stop]
            chosen = hidden & (np.arange(first, part.stop) >= part.start)[:, None]
            for batch, rows, _ in from_the_start(stretch.hiding(hidden), on_grid=False):
                evidence = committee.evidence(batch, chosen[rows])
                row, column = evidence.row + first + rows.start, layout.clusters[number][evidence.column]
                found.append((replace(evidence, row=row, column=column), sample.values[row, evidence.column]))
        return found

    jobs = [(number, part) for number in range(len(samples)) for part in map(slice, edges, edges[1:])]
    done = in_threads("Practising", practise, list(zip(jobs, rng.spawn(len(jobs)), strict=True)))
    evidence, truth = zip(*(each for found in done for each in found), strict=True)
    return Evidence.joined(list(evidence)), np.concatenate(truth)


def _without(part: slice, committee: CausalCommittee, sample: Panel, rng: np.random.Generator) -> CausalCommittee:
    """The committee fitted without those rows, unless too little would be left of some column."""
    rest = Panel.joined([sample.stretch(rows) for rows in (slice(part.start), slice(part.stop, None))])
    if rest.observed.sum(axis=0).min() < _FEWEST_READINGS_TO_REFIT or rest.sizes.max() < 2:
        return committee
    return CausalCommittee.fit(rest, committee.tracker.baseline.seasons, committee.regular, rng)
