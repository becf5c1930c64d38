"""Averages and quantiles of practice errors, by column and class of gap."""

from math import erfc

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.core.practice import Practice

SCORES = np.linspace(-3.3, 3.3, 23)
"""The standard normal scores at whose probabilities the quantiles are kept."""

_LEVELS = np.array([erfc(-score / 2**0.5) / 2 for score in SCORES])
PROBABILITIES = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()
"""The weight of each score in an expectation."""

_TAILS = np.minimum(_LEVELS, 1 - _LEVELS)
LAPLACE = -2 * np.sign(SCORES) * np.log(2 * _TAILS)
_PRIOR_EXAMPLES = 30
_PRIOR_EXAMPLES_IN_A_TAIL = 5
_POWERS, _PRIOR_EXAMPLES_OF_A_POWER = np.linspace(1, 0.3, 8), 100


class ShrunkenAverages:
    """Averages over practice cells, each shrunk towards a broader one as far as its effective sample size is small.

    The cells of one gap err together, and a cell may be hidden in several rounds, so each counts as less than one.
    """

    def __init__(self, practice: Practice, columns: int) -> None:
        self.column, self.gap_class = practice.column, practice.gap_class.astype(int)
        self.shape, self.place = (columns, int(self.gap_class.max()) // 2 * 2 + 2), (self.column, self.gap_class)
        _, cell, repeats = np.unique(practice.row * columns + self.column, return_inverse=True, return_counts=True)
        cells_per_example = 2.0 ** (0.6 * (self.gap_class // 2)) * np.where(self.gap_class % 2, columns**0.5, 1)
        self.examples = 1 / (cells_per_example * repeats[cell] ** 0.7)
        self.column_examples = np.bincount(self.column, self.examples, columns).astype(float)

    def factors(self, actual: Floats, expected: Floats) -> Floats:
        """(column, class) what to multiply the expected sizes by, for their sums to be the actual ones."""
        table = np.tile(self.column_factors(actual, expected)[:, None], self.shape[1])
        unit = self._column_means(expected * table[self.place])
        by_class = self._ratios(self.gap_class, self.shape[1], actual / unit, expected * table[self.place] / unit)
        table *= by_class
        both = np.ravel_multi_index(self.place, self.shape)
        return table * self._ratios(both, table.size, actual, expected * table[self.place]).reshape(self.shape)

    def powers(self, actual: Floats, expected: Floats) -> Floats:
        """(column,) the power of the expected sizes, given in units of their mean, that follows the actual ones best.

        The loss is that of ``fit_log_size``, with the best factor put in.
        """
        roots = ((expected + 1e-3) ** (power / 2) for power in _POWERS)
        sums = [[np.bincount(self.column, part, self.shape[0]) for part in (root, actual / root)] for root in roots]
        best = _POWERS[np.prod(sums, axis=1).argmin(axis=0)]
        return 1 + (best - 1) * self.column_examples / (self.column_examples + _PRIOR_EXAMPLES_OF_A_POWER)

    def means(self, sizes: Floats) -> Floats:
        """(column, class) the mean size."""
        by_column = self.by_column(sizes)
        return by_column[:, None] * self.factors(sizes, by_column[self.column])

    def column_factors(self, actual: Floats, expected: Floats) -> Floats:
        unit = self._column_means(expected)
        overall = self._ratios(0 * self.column, 1, actual / unit, expected / unit, prior=1)
        return overall * self._ratios(self.column, self.shape[0], actual, expected * overall)

    def by_column(self, sizes: Floats) -> Floats:
        """(column,) the mean size."""
        counts = np.maximum(np.bincount(self.column, minlength=self.shape[0]), 1)
        return np.bincount(self.column, sizes, self.shape[0]) / counts

    def signed_means(self, signed: Floats, size: Floats) -> Floats:
        """(column, class) the mean of a signed amount, in units of the size."""
        both = np.ravel_multi_index(self.place, self.shape)
        return self._ratios(both, self.shape[0] * self.shape[1], signed + size, size).reshape(self.shape) - 1

    def quantiles(self, shortfall: Floats, spread: Floats) -> Floats:
        """Cells with wide spreads weigh more: nights of exact zeros must not make a day's interval look safe."""
        total = spread.sum(axis=0)
        unit = self._column_means(total)
        width = total / unit
        distance = shortfall / (np.where(shortfall < 0, *spread) + 1e-6 * unit)
        order = np.argsort(distance)
        distance, weight, examples = distance[order], np.sqrt(width[order]) + 1e-9, self.examples[order]

        def departures(group: Indices, groups: int, usual: Floats) -> Floats:
            table = np.zeros((groups, len(SCORES)))
            members = np.split(np.argsort(group[order], kind="stable"), np.cumsum(np.bincount(group))[:-1])
            for number, own in enumerate(members):
                if len(own):
                    mass, in_tail = np.cumsum(weight[own]), examples[own].sum() * _TAILS
                    found = distance[own[np.searchsorted(mass, _LEVELS * mass[-1])]]
                    table[number] = (found - usual) * in_tail / (in_tail + _PRIOR_EXAMPLES_IN_A_TAIL)
            return table

        overall = LAPLACE + departures(0 * self.column, 1, LAPLACE)[0]
        table = overall + departures(self.column, self.shape[0], overall)[:, None]
        table = table + departures(self.gap_class, self.shape[1], overall)
        # Like Student's t, for the doubt about the spreads themselves.
        table *= 1 + 3 / (examples.sum() + 5)
        middle = len(SCORES) // 2
        table[..., middle] = 0
        table[..., middle:] = np.maximum.accumulate(table[..., middle:], axis=-1)
        table[..., middle::-1] = np.minimum.accumulate(table[..., middle::-1], axis=-1)
        return table

    def _column_means(self, sizes: Floats) -> Floats:
        """For each cell, that of its column; never 0."""
        means = self.by_column(sizes)[self.column]
        return np.where(means > 0, means, 1)

    def _ratios(
        self, group: Indices, groups: int, actual: Floats, expected: Floats, prior: float = _PRIOR_EXAMPLES
    ) -> Floats:
        found, foreseen, examples = (np.bincount(group, part, groups) for part in (actual, expected, self.examples))
        ratio = np.divide(found, foreseen, out=np.ones(groups), where=foreseen > 0)
        return (examples * ratio + prior) / (examples + prior)
