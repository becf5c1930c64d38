"""The compiled loop that tests the rules on each reading, and mixes them in the gaps."""

from typing import NamedTuple

import numpy as np

from gapweave.core.compiled import compiled_loosely
from gapweave.core.panel import Floats, Indices
from gapweave.ensemble.causal import CausalQuery

_OFFSET_SPANS = np.array([0.4, 4, 40])
# The stale offsets are renewed after so many rows. Primes keep that out of step with the seasons.
_RENEWALS = np.array([1, 11, 41])
_RECORD_KEEP = 1 - 1 / 60
# A new group's rules are taken to have erred by a standard deviation, this many times.
_PRIOR_READINGS = 2.0


class Mix(NamedTuple):
    """(row, column) arrays, which are 0 at observed cells.

    Attributes:
        error: The weighted mean of the rules' recent errors.
        disagreement: The weighted mean of the rules' distances from the estimate.
    """

    estimate: Floats
    error: Floats
    disagreement: Floats


def adaptive_mix(query: CausalQuery, own: list[Floats], shared: list[Floats], support: Floats) -> Mix:
    """``shared`` guides come from other columns, and their record holds only as far as those give ``support``."""
    past, panel, guides = query.past, query.panel, np.stack([*own, *shared], axis=2)
    rules = len(_OFFSET_SPANS) * guides.shape[2]
    state = (
        past.remembered("rules rows"),
        past.remembered("rules offset weights", panel.columns, len(_OFFSET_SPANS)),
        past.remembered("rules offsets", panel.columns, 1 + len(_RENEWALS), rules),
        past.remembered("rules readings", panel.columns, initial=_PRIOR_READINGS),
        past.remembered("rules errors", panel.columns, len(_RENEWALS), rules, initial=1.0),
    )
    keep = np.exp(-query.elapsed[:, None] / _OFFSET_SPANS)
    staleness = np.interp(np.log1p(query.since), np.log1p((_RENEWALS + 1) / 2), np.arange(len(_RENEWALS)))
    return Mix(*_run(state, panel.values, guides, len(own), support, staleness, keep, panel.offsets, past.slots))


@compiled_loosely
def _run(
    state: tuple[Floats, ...],
    values: Floats,
    guides: Floats,
    own: int,
    support: Floats,
    staleness: Floats,
    keep: Floats,
    offsets: Indices,
    slots: Indices,
) -> Floats:
    """A column's offsets are (age, rule), the fresh ones first. The rules go guide by guide, and span by span."""
    rows_seen, weights, held, readings, errors = state
    result, spans = np.zeros((3, *values.shape)), keep.shape[1]
    departures, expected = np.empty(held.shape[3]), np.empty(held.shape[3])
    for group, slot in enumerate(slots):
        for row in range(offsets[group], offsets[group + 1]):
            count = int(rows_seen[slot])
            rows_seen[slot] += 1
            for column in range(values.shape[1]):
                offset, weight, record = held[slot, column], weights[slot, column], errors[slot, column]
                for age, renewal in enumerate(_RENEWALS):
                    if count % renewal == 0:
                        for rule in range(len(expected)):
                            offset[1 + age, rule] = offset[0, rule]
                for span in range(spans):
                    weight[span] *= keep[row, span]
                if np.isnan(values[row, column]):
                    _expect(record, staleness[row, column], own * spans, support[row, column], expected)
                    _weigh(guides[row, column], offset[0], expected, departures, result[:, row, column])
                    continue

                for span in range(spans):
                    weight[span] += 1
                    share = 1 / weight[span]
                    for guide in range(guides.shape[2]):
                        rule = guide * spans + span
                        departures[rule] = values[row, column] - guides[row, column, guide]
                        offset[0, rule] += share * (departures[rule] - offset[0, rule])
                readings[slot, column] = _RECORD_KEEP * readings[slot, column] + 1
                share = 1 / readings[slot, column]
                for age in range(len(record)):
                    for rule in range(len(expected)):
                        record[age, rule] += share * (abs(departures[rule] - offset[1 + age, rule]) - record[age, rule])
    return result


@compiled_loosely
def _expect(record: Floats, staleness: float, own: int, support: float, expected: Floats) -> None:
    """Each rule's error at this depth in a gap. Without support, none does better than the first ``own`` rules."""
    age, best = min(int(staleness), len(record) - 2), np.inf
    for rule in range(len(expected)):
        error = record[age, rule] + (staleness - age) * (record[age + 1, rule] - record[age, rule]) + 1e-9
        if rule < own:
            best = min(best, error)
        expected[rule] = error + (1 - support) ** 2 * max(best - error, 0)


@compiled_loosely
def _weigh(guides: Floats, offsets: Floats, expected: Floats, estimates: Floats, mix: Floats) -> None:
    spans, total, estimate, error, disagreement = len(offsets) // len(guides), 0.0, 0.0, 0.0, 0.0
    for guide in range(len(guides)):
        for rule in range(guide * spans, (guide + 1) * spans):
            estimates[rule] = guides[guide] + offsets[rule]
    for rule in range(len(expected)):
        weight = 1 / expected[rule] ** 5
        total, estimate, error = total + weight, estimate + weight * estimates[rule], error + weight * expected[rule]
    for rule in range(len(expected)):
        disagreement += abs(estimates[rule] - estimate / total) / expected[rule] ** 5
    mix[0], mix[1], mix[2] = estimate / total, error / total, disagreement / total
