"""Running the causal experts on practice gaps.

A causal model is used on rows that its fit never saw. So each part of the sample is practised on by experts fitted
to the other parts, or the fitted ones would be trusted far more than they deserve.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.threads import in_threads
from gapweave.methods.causal.stream import Batch, from_the_start
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.weave.evidence import Evidence

_PARTS = 3
_SHARE_HIDDEN = 0.15
_FEWEST_CELLS, _MOST_ROUNDS = 10, 20
# A round costs time for every cell of the sample, hidden or not.
_MOST_WORK = 1_500_000
_WARM_UP_ROWS = 400
_FEWEST_READINGS_TO_REFIT = 12


class Witness(Protocol):
    """What was fitted to one cluster of columns."""

    def evidence(self, batch: Batch, chosen: Mask) -> Evidence:
        """Move the stream on over the batch, and give all that its past says about the chosen missing cells."""


Fitter = Callable[[Panel, np.random.Generator], Witness]


def fit_each(fit: Fitter, samples: list[Panel], rng: np.random.Generator) -> tuple[Witness, ...]:
    return tuple(in_threads("Fitting", lambda job: fit(*job), list(zip(samples, rng.spawn(len(samples)), strict=True))))


def rehearse_causally(
    layout: Layout,
    fit: Fitter,
    witnesses: tuple[Witness, ...],
    samples: list[Panel],
    enough: int,
    rng: np.random.Generator,
) -> tuple[Evidence, Floats] | None:
    """Evidence on about ``enough`` practice cells, and their warped true values. None if there are too few."""
    cells, observed = sum(each.values.size for each in samples), sum(each.observed.sum() for each in samples)
    rounds = max(round(min(enough / (_SHARE_HIDDEN * observed), _MOST_WORK / cells, _MOST_ROUNDS)), 1)
    masks = [[practice_gaps(sample, rng, _SHARE_HIDDEN) for _ in range(rounds)] for sample in samples]
    edges = np.linspace(0, samples[0].rows, _PARTS + 1).astype(int).tolist()

    def practise(job: tuple[tuple[int, slice], np.random.Generator]) -> list[tuple[Evidence, Floats]]:
        (number, part), generator = job
        sample, found = samples[number], []
        rest = Panel.joined([sample.stretch(slice(part.start)), sample.stretch(slice(part.stop, None))])
        witness = fit(rest, generator) if _can_be_fitted(rest) else witnesses[number]
        first = max(part.start - _WARM_UP_ROWS, 0)
        stretch = sample.stretch(slice(first, part.stop))
        for mask in masks[number]:
            hidden = mask[first : part.stop]
            chosen = hidden & (np.arange(first, part.stop) >= part.start)[:, None]
            for batch, rows, _ in from_the_start(stretch.hiding(hidden), on_grid=False):
                evidence = witness.evidence(batch, chosen[rows])
                row, column = evidence.row + first + rows.start, layout.clusters[number][evidence.column]
                found.append((replace(evidence, row=row, column=column), sample.values[row, evidence.column]))
        return found

    jobs = [(number, part) for number in range(len(samples)) for part in map(slice, edges, edges[1:])]
    done = in_threads("Practising", practise, list(zip(jobs, rng.spawn(len(jobs)), strict=True)))
    evidence, truth = zip(*(each for found in done for each in found), strict=True)
    return (Evidence.joined(list(evidence)), np.concatenate(truth)) if sum(map(len, truth)) >= _FEWEST_CELLS else None


def _can_be_fitted(rest: Panel) -> bool:
    return rest.observed.sum(axis=0).min() >= _FEWEST_READINGS_TO_REFIT and rest.sizes.max() > 1
