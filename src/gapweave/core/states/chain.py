"""A Markov chain over a column's states, whose steps are steered by features: a conditional random field."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.states.features import StateFeatures, StateSeries, previous_readings
from gapweave.core.states.lattice import Lattice

# The most that the features of one cell may count, as a logarithm.
_GREATEST_SCORE = 15.0
# A fill departs from the nearest reading only for a state that is more probable by this much.
_MARGIN = 0.15


@dataclass(frozen=True)
class StateFills:
    """What a chain says of the missing cells of a column.

    Attributes:
        rows: The cells.
        probabilities: (cell, state).
        nearest: The state of the nearest reading, or in causal mode of the last. Without one, the likeliest state.
        is_missing: Which cells of the ``lattice`` they are. The others are the readings that end the gaps.
    """

    rows: Indices
    probabilities: Floats
    nearest: Indices
    lattice: Lattice
    is_missing: Mask

    def chosen(self, bonus: Floats | float = 0.0) -> Indices:
        """Return the state to fill each cell with. A ``bonus`` for each state is added to its probability."""
        merit = self.probabilities + bonus
        merit[np.arange(len(merit)), self.nearest] += _MARGIN
        return merit.argmax(axis=1)

    def chance_of_wrong(self, states: Indices) -> Floats:
        return 1 - self.probabilities[np.arange(len(states)), states]

    def drawn(self, rng: np.random.Generator) -> Indices:
        return self.lattice.drawn(rng)[self.is_missing]


@dataclass(frozen=True)
class StateChain:
    """The model of one column. Its last state stands for every value that is not among the known ones.

    Attributes:
        transitions: (state, next state) the probabilities for one step.
        state_weights, change_weights: The weight of each feature.
        causal: Whether a cell's probabilities rest on no later row.
        miss_ratio: How many wrong fills practice found for each that the probabilities foresaw. NaN without practice.
    """

    transitions: Floats
    features: StateFeatures
    state_weights: Floats
    change_weights: Floats
    causal: bool
    miss_ratio: float = np.nan

    def fills(self, series: StateSeries, rows: Indices | None = None, carried: Floats | None = None) -> StateFills:
        """Infer the states of the missing cells.

        Args:
            rows: The cells of whole gaps and the readings that end them. By default those of all gaps.
            carried: For a stream, the (group, state) probabilities at each group's last row so far.
        """
        rows = rows_of_gaps(series) if rows is None else rows
        scores = np.zeros((len(rows), series.count)), np.zeros(len(rows))
        sources = self.features.of_states(series, rows), self.features.of_change(series, rows)
        for total, weights, own in zip(scores, (self.state_weights, self.change_weights), sources, strict=True):
            for weight, feature in zip(weights, own if len(rows) else (), strict=False):
                total += weight * feature
        lattice = self.outline(series, rows, carried)
        lattice, is_missing = steered(lattice, *scores), series.states[rows] < 0
        probabilities = (lattice.filtered[0] if self.causal else lattice.smoothed)[is_missing]
        nearest = np.append(series.states, -1)[nearest_reading(series.panel, series.states >= 0, self.causal)]
        nearest = nearest[rows[is_missing]]
        nearest = np.where(nearest < 0, probabilities.argmax(axis=1), nearest)
        return StateFills(rows[is_missing], probabilities, nearest, lattice, is_missing)

    def outline(self, series: StateSeries, rows: Indices, carried: Floats | None = None) -> Lattice:
        """Return the lattice of these rows without features: only their readings and their distances in time."""
        panel, starts = series.panel, gap_starts(series, rows)
        group = np.searchsorted(panel.offsets, rows[starts], side="right") - 1
        initial = np.eye(series.count)[series.states[rows[starts] - 1]]
        is_first = rows[starts] == panel.offsets[group]
        initial[is_first] = self.features.shares if carried is None else carried[group[is_first]]
        # A longer wait makes a change likelier, but never likelier than no change.
        rate = 1 - float(self.features.shares @ np.diag(self.transitions))
        waits = np.nan_to_num(panel.times[rows] - series.previous[rows, -1], nan=1).clip(
            0.01, max(0.5 / max(rate, 1e-9), 1)
        )
        return Lattice(self.transitions, starts, initial, allowed_states(series.states[rows], series.count), waits)


def state_series(panel: Panel, column: int, known: Floats, previous: Floats | None = None) -> StateSeries:
    values = panel.values[:, column]
    place = np.searchsorted(known, values)
    states = np.where(np.append(known, np.nan)[place] == values, place, np.where(np.isnan(values), -1, len(known)))
    return StateSeries(panel, states, len(known) + 1, previous_readings(panel) if previous is None else previous)


def nearest_reading(panel: Panel, readings: Mask, only_earlier: bool = False) -> Indices:
    """Return for each row the nearest in time of these rows of its group, the earlier one in a tie, or -1."""
    near = Neighbours.of(panel.with_values(np.where(readings, 0.0, np.nan)[:, None]))
    before, after, times = near.before[:, 0], near.after[:, 0], panel.times
    is_later = (after >= 0) & ((before < 0) | (times[after] - times < times - times[before]))
    return before if only_earlier else np.where(is_later, after, before)


def _follows_a_gap(series: StateSeries) -> Mask:
    follows = np.roll(series.states < 0, 1)
    follows[series.panel.offsets[:-1]] = False
    return follows


def rows_of_gaps(series: StateSeries) -> Indices:
    """Return the missing rows, and the reading that ends each gap."""
    return np.flatnonzero((series.states < 0) | _follows_a_gap(series))


def gap_starts(series: StateSeries, rows: Indices) -> Indices:
    """Return where each gap begins among the rows of some whole gaps."""
    return np.flatnonzero(~_follows_a_gap(series)[rows])


def allowed_states(states: Indices, count: int) -> Floats:
    """Return (cell, state) 1 for the state that was read, or for all where none was."""
    return np.vstack([np.eye(count), np.ones(count)])[states]


def steered(lattice: Lattice, state_scores: Floats, change_scores: Floats) -> Lattice:
    emission, odds = (np.exp(each.clip(-_GREATEST_SCORE, _GREATEST_SCORE)) for each in (state_scores, change_scores))
    return replace(lattice, emission=lattice.emission * emission, change_odds=lattice.change_odds * odds)
