"""The forward-backward algorithm, and draws of whole paths, for all the gaps of a column of states at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapweave.core.panel import Floats, Indices


@dataclass(frozen=True)
class Lattice:
    """Stretches of cells, laid end to end, and the weights of the paths of states through them.

    A path's weight is the product, over its cells, of the transition into the cell's state, the cell's
    ``change_odds`` if the state has changed, and the cell's ``emission`` for that state.

    Attributes:
        transitions: (state, next state).
        starts: The first cell of each stretch.
        initial: (stretch, state) the distribution of the state just before that cell.
        emission: (cell, state). A cell with a reading has 0 for every other state.
        change_odds: (cell,).
    """

    transitions: Floats
    starts: Indices
    initial: Floats
    emission: Floats
    change_odds: Floats

    @cached_property
    def filtered(self) -> tuple[Floats, Floats]:
        """The (cell, state) probabilities given no later cell, and each cell's factor of its stretch's total weight."""
        found, factors = np.empty(self.emission.shape), np.empty(len(self.emission))
        for depth, cells in enumerate(self._by_depth):
            before = found[cells - 1] if depth else self.initial[self._longest_first]
            weights = self._stepped(before, cells, self._changes) * self.emission[cells]
            factors[cells] = total = weights.sum(axis=1)
            found[cells] = weights / total[:, None]
        return found, factors

    @cached_property
    def smoothed(self) -> Floats:
        """The (cell, state) probabilities given the whole stretch."""
        return self.filtered[0] * self._backward

    def change_probabilities(self) -> Floats:
        """Return, for each cell, the probability that its state is not the one before it."""
        forward, factors = self.filtered
        before = np.roll(forward, 1, axis=0)
        before[self.starts] = self.initial
        return 1 - (before * self._stays * self.emission * self._backward).sum(axis=1) / factors

    def drawn(self, rng: np.random.Generator) -> Indices:
        """Draw a path through each stretch, and return each cell's state."""
        states, ahead = np.empty(len(self.emission), dtype=int), self.emission * self._backward
        for depth, cells in enumerate(self._by_depth):
            before = np.eye(len(self._stays))[states[cells - 1]] if depth else self.initial[self._longest_first]
            totals = np.cumsum(self._stepped(before, cells, self._changes) * ahead[cells], axis=1)
            states[cells] = (totals > rng.random((len(cells), 1)) * totals[:, -1:]).argmax(axis=1)
        return states

    @cached_property
    def _backward(self) -> Floats:
        found, factors = np.ones(self.emission.shape), self.filtered[1]
        for cells in self._by_depth[:0:-1]:
            ahead = found[cells] * self.emission[cells] / factors[cells, None]
            found[cells - 1] = self._stepped(ahead, cells, self._changes.T)
        return found

    def _stepped(self, weights: Floats, cells: Indices, changes: Floats) -> Floats:
        return weights * self._stays + (weights @ changes) * self.change_odds[cells, None]

    @cached_property
    def _stays(self) -> Floats:
        return np.diag(self.transitions)

    @cached_property
    def _changes(self) -> Floats:
        return self.transitions - np.diag(self._stays)

    @cached_property
    def _lengths(self) -> Indices:
        return np.diff(self.starts, append=len(self.emission))

    @cached_property
    def _longest_first(self) -> Indices:
        return np.argsort(-self._lengths, kind="stable")

    @cached_property
    def _by_depth(self) -> list[Indices]:
        """The first cells of all stretches, then their second cells, and so on."""
        starts = self.starts[self._longest_first]
        reaching = len(starts) - np.cumsum(np.bincount(self._lengths))[:-1]
        return [starts[:count] + depth for depth, count in enumerate(reaching.tolist())]
