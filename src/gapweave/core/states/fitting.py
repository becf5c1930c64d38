"""Fit the chain of a column of states.

The transitions are counted from successive readings. The weights of the features maximise the likelihood of readings
that were hidden in practice gaps, so a source that only seems to know the state, or repeats another, gets no say.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core import blocks
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.states.chain import StateChain, allowed_states, gap_starts, rows_of_gaps, state_series, steered
from gapweave.core.states.features import StateFeatures, StateSeries, previous_readings
from gapweave.core.states.lattice import Lattice

_SAMPLE_CELLS, _MOST_SAMPLE_ROWS = 1_000_000, 100_000
_PRACTICE_SHARE, _MOST_ROUNDS, _AMPLE_PRACTICE_CELLS, _LONGEST_PRACTICE_GAP = 0.2, 6, 6000, 96
# An elastic net. The lasso's part drops weak features, and the ridge is mild enough to leave strong ones.
_LASSO, _RIDGE = 2.0, 1.0
# So many wrong fills are imagined both found and foreseen, beside those of practice.
_PRIOR_MISSES = 10


def fit_chain(panel: Panel, column: int, known: Floats, causal: bool, rng: np.random.Generator) -> StateChain:
    """Learn from a column whose ``known`` values are given in rising order."""
    panel = blocks.sample(panel, int(np.clip(_SAMPLE_CELLS // panel.columns, 2000, _MOST_SAMPLE_ROWS)))
    series = state_series(panel, column, known)
    features, row = StateFeatures.fit(series, column, causal), np.arange(1)
    state_weights, change_weights = (
        np.zeros(len([*of(series, row)])) for of in (features.of_states, features.of_change)
    )
    chain = StateChain(_transitions(series), features, state_weights, change_weights, causal)
    if not (rounds := _practice_rounds(series, column, features, rng)):
        return chain
    blind = [(replace(chain, features=features.refitted(shown)), shown, rows) for shown, rows in rounds]
    chain = _best_weights(chain, [_ValidationRound.of(*each, series.states) for each in blind])
    found = foreseen = 0.0
    for own, shown, rows in blind:
        fills = replace(chain, features=own.features).fills(shown, rows)
        truth, chosen = series.states[fills.rows], fills.chosen()
        found += (chosen != truth)[truth >= 0].sum()
        foreseen += fills.chance_of_wrong(chosen)[truth >= 0].sum()
    return replace(chain, miss_ratio=float((found + _PRIOR_MISSES) / (foreseen + _PRIOR_MISSES)))


def _transitions(series: StateSeries) -> Floats:
    """Estimate each change's rate as its count over the time spent in the state that it leaves."""
    panel, shares, count = series.panel, series.shares, series.count
    rows = np.flatnonzero(series.states >= 0)
    waits, paired = np.diff(panel.times[rows]), np.diff(panel.group_of_row[rows]) == 0
    # A long gap may hide any number of changes.
    paired &= waits <= 4 * np.median(waits[paired]) if paired.any() else False
    before, after = series.states[rows[:-1][paired]], series.states[rows[1:][paired]]
    changes = np.bincount(before * count + after, minlength=count**2).reshape(count, count) * (1 - np.eye(count))
    exposure = np.bincount(before, waits[paired], count)
    # Each state is imagined to have had a few more spells of the usual length, which ended as spells usually do.
    spell, entries = (exposure.sum() + 10) / (changes.sum() + 1), changes.sum(axis=0) + shares
    usual = entries * (1 - np.eye(count))
    rates = (changes + 3 * usual / (usual.sum(axis=1, keepdims=True) + 1e-300)) / (exposure[:, None] + 3 * spell)
    rates /= np.maximum(rates.sum(axis=1, keepdims=True) / 0.999, 1)
    return rates + np.diag(1 - rates.sum(axis=1))


def _practice_rounds(
    series: StateSeries, column: int, features: StateFeatures, rng: np.random.Generator
) -> list[tuple[StateSeries, Indices]]:
    """Return for each round the series with some readings hidden, and the rows of the gaps that hold those."""
    panel, rounds, cells = series.panel, [], 0
    consulted = [column, *(int(each.argument) for each in features.predictors if each.source == "level")]
    for _ in range(_MOST_ROUNDS):
        hidden = np.zeros(panel.values.shape, dtype=bool)
        hidden[:, consulted] = practice_gaps(panel.with_values(panel.values[:, consulted]), rng, _PRACTICE_SHARE)
        if not hidden[:, column].any():
            hidden[:, column] = practice_gaps(panel.with_values(panel.values[:, [column]]), rng, _PRACTICE_SHARE)[:, 0]
        gappy = panel.hiding(hidden)
        shown = StateSeries(
            gappy, np.where(hidden[:, column], -1, series.states), series.count, previous_readings(gappy)
        )
        # The work grows with the longest gap, so a long one is cut by showing a reading here and there.
        rows = rows_of_gaps(shown)
        starts = gap_starts(shown, rows)
        depth = np.arange(len(rows)) - np.repeat(starts, np.diff(starts, append=len(rows)))
        cuts = rows[depth % _LONGEST_PRACTICE_GAP == _LONGEST_PRACTICE_GAP - 1]
        shown.states[cuts] = series.states[cuts]
        rows = rows_of_gaps(shown)
        if not len(rows):
            continue
        starts = gap_starts(shown, rows)
        lengths = np.diff(starts, append=len(rows))
        useful = np.logical_or.reduceat(shown.states[rows] != series.states[rows], starts)
        useful &= lengths <= 2 * _LONGEST_PRACTICE_GAP
        useful &= rng.random(len(useful)) * lengths[useful].sum() < _AMPLE_PRACTICE_CELLS
        if useful.any():
            rounds.append((shown, rows[np.repeat(useful, lengths)]))
        if (cells := cells + lengths[useful].sum()) >= 0.9 * _AMPLE_PRACTICE_CELLS:
            break
    return rounds


@dataclass(frozen=True)
class _ValidationRound:
    """One round of practice, ready for any weights.

    Attributes:
        truth: (cell, state) the states that the hidden readings allow.
        of_states, of_change: The features, stacked along a leading axis.
    """

    outline: Lattice
    truth: Floats
    of_states: Floats
    of_change: Floats

    @classmethod
    def of(cls, chain: StateChain, shown: StateSeries, rows: Indices, truth: Indices) -> Self:
        of_states = np.array([*chain.features.of_states(shown, rows)]).reshape(-1, len(rows), shown.count)
        of_change = np.array([*chain.features.of_change(shown, rows)])
        return cls(chain.outline(shown, rows), allowed_states(truth[rows], shown.count), of_states, of_change)


def _best_weights(chain: StateChain, rounds: list[_ValidationRound]) -> StateChain:
    """Maximise the posterior probability of the weights, given the hidden readings."""
    from scipy.optimize import minimize

    of_states = np.concatenate([each.of_states for each in rounds], axis=1)
    of_change = np.concatenate([each.of_change for each in rounds], axis=1)
    sources, cells = len(of_states), of_change.shape[1]
    # Each gap is there twice: as a fill meets it, and held to the truth. The ratio of their weights is its likelihood.
    outlines = [each.outline for each in rounds] * 2
    firsts = np.cumsum([0, *(len(each.emission) for each in outlines[:-1])])
    both = Lattice(
        chain.transitions,
        np.concatenate([each.starts + first for each, first in zip(outlines, firsts, strict=True)]),
        np.concatenate([each.initial for each in outlines]),
        np.concatenate([*(each.outline.emission for each in rounds), *(each.truth for each in rounds)]),
        np.concatenate([each.change_odds for each in outlines]),
    )
    # State features add up along a gap, so the likelihood is far steeper in their weights than in those of a change.
    unit = np.append(np.full(sources, 0.1), np.ones(len(of_change)))
    # Only the constant in the odds of a change may be negative.
    lasso = np.where(np.arange(len(unit)) == sources, 0, _LASSO)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * unit
        scores = np.tensordot(weights[:sources], of_states, 1), weights[sources:] @ of_change
        lattice = steered(both, *(np.concatenate([each, each]) for each in scores))
        totals, states, changes = (
            each[:cells] - each[cells:]
            for each in (np.log(lattice.filtered[1]), lattice.smoothed, lattice.change_probabilities())
        )
        slope = np.append(np.tensordot(of_states, states, 2), of_change @ changes)
        return totals.sum() + (lasso + _RIDGE * weights / 2) @ weights, (slope + lasso + _RIDGE * weights) * unit

    bounds = [(0 if penalty else None, None) for penalty in lasso]
    options = {"maxfun": 40, "ftol": 1e-4}
    best = minimize(loss, np.zeros(len(unit)), method="L-BFGS-B", jac=True, bounds=bounds, options=options).x * unit
    return replace(chain, state_weights=best[:sources], change_weights=best[sources:])
