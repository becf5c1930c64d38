"""States are shown to the models as indicators, and are filled by a Markov chain or by a simple rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.past import Past
from gapweave.core.states.chain import StateChain, StateFills, nearest_reading, state_series
from gapweave.core.states.fitting import fit_chain
from gapweave.pipeline.transforms.base import Transform
from gapweave.tables.kinds import Kind

# Each indicator costs the models as much as a column does.
_MOST_INDICATORS = 7


@dataclass(frozen=True)
class InferredStates:
    """What the chain says of the missing cells of a column.

    Attributes:
        values: (cell, state) the value that each state stands for. That of the last state is the nearest reading of a
            value that the chain does not know, or NaN.
    """

    fills: StateFills
    values: Floats

    def of(self, states: Indices) -> Floats:
        return self.values[np.arange(len(states)), states]

    def chosen(self, keeping_total: bool) -> Indices:
        """Return the likeliest states or, for an unbiased total, the likeliest among those that add up to it."""
        barred, values = np.where(np.isnan(self.values), -np.inf, 0), np.nan_to_num(self.values)
        if not keeping_total or not (span := np.ptp(values) if values.size else 0):
            return self.fills.chosen(barred)
        # A Lagrange multiplier on the total, found by bisection. The dither splits cells that are alike.
        total, dither = self.mean().sum(), 1e-3 * np.linspace(-1, 1, len(values))[:, None]
        low, high = -2.0, 2.0
        for _ in range(30):
            states = self.fills.chosen(barred + ((low + high) / 2 + dither) * values / span)
            low, high = ((low + high) / 2, high) if self.of(states).sum() < total else (low, (low + high) / 2)
        return states

    def mean(self) -> Floats:
        weights = self.fills.probabilities * ~np.isnan(self.values) + 1e-300
        return np.average(np.nan_to_num(self.values), axis=1, weights=weights)


class States(Transform):
    """A column that takes a few values, between which no arithmetic need make sense."""

    @property
    def width(self) -> int:  # type: ignore[override]
        return len(self._indicated)

    @property
    def needs_estimates(self) -> bool:  # type: ignore[override]
        return self.kind.states_by_rule

    def forward(self, panel: Panel, past: Past | None) -> Floats:
        values = panel.values[:, [self.column]]
        encoded = np.where(np.isnan(values), np.nan, values == self._indicated)
        if not (self.kind.labelled or self.kind.states_by_rule):
            # The number itself tells as much as one indicator, and also what to expect of a new setpoint or price.
            encoded[:, :1] = values
        return encoded

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None) -> Floats:
        values = panel.values[:, self.column].copy()
        if self.kind.chain:
            inferred = self.inferred(self.kind.chain, panel, past)
            # A total that is kept over all gaps would make a fill depend on later rows.
            values[inferred.fills.rows] = inferred.of(inferred.chosen(self.kind.keeps_total and not past))
        elif self.kind.states_by_rule:
            unknown = self._nearest(panel, past, unknown=True)
            votes = np.column_stack([encoded, np.where(np.isnan(unknown), -np.inf, 1 - encoded.sum(axis=1))])
            # In a tie, as in the middle of a straight line, the nearest reading decides.
            votes[:, :-1] += 1e-9 * (self._nearest(panel, past)[:, None] == self._indicated)
            state = np.nan_to_num(votes).argmax(axis=1)
            values = np.where(state < self.width, np.append(self._indicated, np.nan)[state], unknown)
            values[np.isnan(encoded[:, 0])] = np.nan
        return values

    def inferred(self, chain: StateChain, panel: Panel, past: Past | None) -> InferredStates:
        known, previous, carried = np.sort(self.kind.states or ()), None, None
        if past:
            previous = past.latest(f"states {self.column} previous", np.c_[panel.values, panel.times], True)
            held = past.remembered(f"states {self.column}", len(known) + 1, initial=np.nan)
            carried = np.where(np.isnan(held[past.slots]), chain.features.shares, held[past.slots])
        series = state_series(panel, self.column, known, previous)
        fills = chain.fills(series, carried=carried)
        if past:
            last = panel.offsets[1:] - 1
            held[past.slots] = np.eye(series.count)[series.states[last]]
            held[past.slots[series.states[last] < 0]] = fills.probabilities[np.isin(fills.rows, last)]
            # The last reading may have come in an earlier batch.
            read = past.latest(
                f"states {self.column} last", np.where(series.states < 0, np.nan, series.states)[:, None]
            )
            fills = replace(
                fills, nearest=np.where(np.isnan(read := read[fills.rows, 0]), fills.nearest, read).astype(int)
            )
        unknown = self._nearest(panel, past, unknown=True)[fills.rows]
        return InferredStates(fills, np.c_[np.tile(known, (len(unknown), 1)), unknown])

    def fitted_chain(self, panel: Panel, causal: bool, seed: int) -> StateChain:
        rng = np.random.default_rng([seed, 4, self.column])
        return fit_chain(panel, self.column, np.sort(self.kind.states or ()), causal, rng)

    @property
    def _indicated(self) -> Floats:
        """The states that have an indicator. Beside a chain they only inform, and the commonest is the reference."""
        states = self.kind.states or (np.nan,)
        return np.array(states if self.kind.states_by_rule else states[1 : _MOST_INDICATORS + 1] or states)

    def _nearest(self, panel: Panel, past: Past | None, unknown: bool = False) -> Floats:
        """Return each row's nearest reading, or in causal mode its last; if ``unknown``, among those of new values."""
        values = panel.values[:, self.column]
        values = np.where(np.isin(values, self.kind.states or ()), np.nan, values) if unknown else values
        if past:
            return past.latest(f"states {self.column} nearest {unknown}", values[:, None])[:, 0]
        return np.append(values, np.nan)[nearest_reading(panel, ~np.isnan(values))]


def with_chains(kinds: Sequence[Kind], panel: Panel, every: bool, causal: bool, seed: int) -> tuple[Kind, ...]:
    """Fit the chains that are still lacking, for the columns of states that have gaps, or for ``every`` one."""

    def completed(column: int, kind: Kind) -> Kind:
        if kind.states is None or kind.chain or kind.states_by_rule:
            return kind
        is_needed = every or np.isnan(panel.values[:, column]).any()
        return replace(kind, chain=States(column, kind).fitted_chain(panel, causal, seed)) if is_needed else kind

    return tuple(completed(*each) for each in enumerate(kinds))
