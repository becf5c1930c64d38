"""What a method's errors on practice cells say of its errors on real gaps.

Each fill comes with two *spreads*: how far the truth is expected to lie below it and above it, counting 0 when it
lies on the other side. Their sum is the expected absolute error, and their difference the bias. Practice corrects
the spreads for each column and class of gap, and gives the quantiles of the errors in their units: normalised,
split conformal prediction. A figure that rests on few cells is shrunk towards that of all columns or all gaps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from gapweave.core import interpolation
from gapweave.core.intermittent import MeanCorrection, intermittent_columns, mean_corrections
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.practice import Practice, gap_class
from gapweave.core.scatter import SpreadModel
from gapweave.core.shrinkage import LAPLACE, PROBABILITIES, SCORES, ShrunkenAverages

_LEAST_SHARE_OF_ZEROS = 0.1
# Of a column's mean amount.
_NEGLIGIBLE_SHARE = 0.005


@dataclass(frozen=True)
class Trial:
    """One round of practice: a panel, the cells that were hidden in it, and a method's fills."""

    panel: Panel
    hidden: Mask
    fills: Floats


@dataclass(frozen=True)
class Calibration:
    """Tables by column and class of gap. The last class stands for all longer gaps.

    Attributes:
        spread_powers: (2, 2, column) for each side the mean spread, and the power to raise a spread to in that unit.
            Spreads that come back through a root are too far apart, most of all for rain.
        scale: (column, class) what to multiply the spreads by.
        side_factors: (2, column) a further factor for each side.
        quantiles: (column, class, score) of truth less fill, in units of the corrected spread on that side.
        typical: (4, column, class) the mean error in practice of the fill, of the mean fill and of linear
            interpolation, and how far the latter lay above the fill.
        floor: (column,) 0 where no practice cell was negative, else minus infinity.
        examples: (column,) the effective sample size: about how many independent errors were seen.
        longest: The most rows that a practice gap stands for.
        scatter: What gives the spreads, for a model that has none of its own.
        practice: The cells themselves. They hold readings, so a saved model leaves them out.
        corrections: Those of the means of intermittent columns.
        least: (column,) in a column that is often zero, the amount below which a draw is zero too; else 0.
    """

    spread_powers: Floats
    scale: Floats
    side_factors: Floats
    quantiles: Floats
    typical: Floats
    floor: Floats
    examples: Floats
    longest: int
    scatter: SpreadModel | None = None
    practice: Practice | None = field(default=None, metadata={"saved": False})
    corrections: tuple[MeanCorrection, ...] = ()
    least: Floats | float = 0.0

    @classmethod
    def fit(cls, practice: Practice, columns: int) -> Self:
        averages, column = ShrunkenAverages(practice, columns), practice.column
        floor = np.where(np.bincount(column, practice.truth < 0, columns) > 0, -np.inf, 0)
        shortfall = practice.truth - np.maximum(practice.fill, floor[column])
        sides = np.maximum([-shortfall, shortfall], 0)
        unit = np.array([averages.by_column(side) for side in practice.spread])
        unit[unit == 0] = 1
        powers = [averages.powers(*pair) for pair in zip(sides, practice.spread / unit[:, column], strict=True)]
        spread_powers = np.stack([unit, powers])
        raised = _raised(practice.spread, spread_powers[..., column])
        fill, spread = _above_floor(practice.fill, raised, floor[column])
        scale = averages.factors(np.abs(shortfall), spread.sum(axis=0))
        spread = spread * scale[averages.place]
        side_factors = np.stack([averages.column_factors(*pair) for pair in zip(sides, spread, strict=True)])
        spread *= side_factors[:, column]
        others = fill, fill + spread[1] - spread[0], practice.linear
        typical = [averages.means(np.abs(each - practice.truth)) for each in others]
        typical.append(typical[2] * averages.signed_means(practice.linear - fill, typical[2][averages.place]))
        quantiles = averages.quantiles(shortfall, raised * scale[averages.place] * side_factors[:, column])
        examples, longest = averages.column_examples, 2 ** int(practice.gap_class.max() // 2)
        tables = spread_powers, scale, side_factors, quantiles, np.stack(typical)
        return cls(*tables, floor, examples, longest, practice=practice, least=_least_amounts(practice, floor))

    @classmethod
    def of_trials(cls, panel: Panel, trials: Sequence[Trial]) -> Self:
        """For a method with no spreads of its own. With no trials it is a cautious guess, and nothing is checked."""
        scatter, ones = SpreadModel.unpractised(panel), np.ones((panel.columns, 2))
        if not trials:
            tables = np.stack([ones.T] * 2), ones, ones.T, 1.5 * ones[..., None] * LAPLACE, np.zeros((4, *ones.shape))
            return cls(*tables, np.full(panel.columns, -np.inf), np.zeros(panel.columns), 0, scatter)
        gappy = [trial.panel.hiding(trial.hidden) for trial in trials]
        rounds = [(shown, trial.fills, trial.hidden) for shown, trial in zip(gappy, trials, strict=True)]
        practice = Practice.joined(
            [_practice(trial, shown, scatter) for shown, trial in zip(gappy, trials, strict=True)]
        )
        features = np.concatenate([scatter.features(*each) for each in rounds], axis=1)
        scatter = scatter.fitted(features, (practice.truth - practice.fill) / scatter.scaler.scale[practice.column])
        practice = replace(practice, spread=scatter.spread_from(features, practice.fill, practice.column))
        return replace(cls.fit(practice, panel.columns), scatter=scatter)

    def balanced(self, practice: Practice) -> Self:
        """With the two sides weighed so that the means of these cells add up to their truth.

        A total needs no held-out cells, since a model's fills add up alike on cells that it saw and on others. So
        all practice can serve, which matters where a few showers make up the sum.
        """
        columns = len(self.floor)
        distribution = PredictiveDistribution(self, practice.column, practice.gap_class, practice.fill, practice.spread)
        missed, size = (
            np.bincount(practice.column, part, columns)
            for part in (practice.truth - distribution.mean(), distribution.expected[1].sum(axis=0))
        )
        imbalance = np.clip(np.divide(missed, size, out=np.zeros(columns), where=size > 0), -0.5, 0.5)
        return replace(self, side_factors=self.side_factors * [1 - imbalance, 1 + imbalance])

    def with_corrections(self, panel: Panel) -> Self:
        """Add the corrections of the means of the intermittent columns, given the panel of the practice cells."""
        if not (practice := self.practice) or not len(columns := intermittent_columns(panel)):
            return self
        means = PredictiveDistribution(self, practice.column, practice.gap_class, practice.fill, practice.spread).mean()
        return replace(self, corrections=mean_corrections(panel, columns, practice, means))

    def of_sample(self, rows: Indices) -> Self:
        """Number the practice cells by the rows of the whole panel, given the rows of the sample that they were in."""
        return replace(self, practice=replace(self.practice, row=rows[self.practice.row])) if self.practice else self

    def widened(self, factor: float) -> Self:
        """For a method whose real errors are so many times those in practice."""
        factors = np.array([factor, factor, 1, 1])[:, None, None]
        return replace(self, scale=self.scale * factor, typical=self.typical * factors)

    def place(self, column: Indices, classes: Indices) -> tuple[Indices, Indices]:
        """Where these cells, with these classes of gap, are in the tables."""
        return column, np.minimum(classes, self.scale.shape[1] - 2 + classes % 2)


def _practice(trial: Trial, shown: Panel, scatter: SpreadModel) -> Practice:
    linear = interpolation.linear(shown, scatter.scaler.centre)
    row, column = np.nonzero(trial.hidden)
    truth, fill, line = (part[trial.hidden] for part in (trial.panel.values, trial.fills, linear))
    return Practice(row, column, gap_class(shown)[trial.hidden], truth, fill, line, np.zeros((2, len(row))))


def _least_amounts(practice: Practice, floor: Floats) -> Floats:
    """An instrument shows less than half of its smallest amount as nothing, and a model never quite predicts that."""
    column, is_amount = practice.column, practice.truth > 0
    cells, amounts, total = (np.bincount(column, part, len(floor)) for part in (None, is_amount, practice.truth))
    smallest = np.full(len(floor), np.inf)
    np.minimum.at(smallest, column[is_amount], practice.truth[is_amount])
    least = np.maximum(smallest / 2, _NEGLIGIBLE_SHARE * total / np.maximum(amounts, 1))
    return np.where((floor == 0) & (amounts > 0) & (amounts < (1 - _LEAST_SHARE_OF_ZEROS) * cells), least, 0)


def _raised(spread: Floats, spread_powers: Floats) -> Floats:
    unit, power = spread_powers
    return unit * (spread / unit) ** power


def _above_floor(fill: Floats, spread: Floats, floor: Floats) -> tuple[Floats, Floats]:
    fill = np.maximum(fill, floor)
    return fill, np.stack([np.minimum(spread[0], fill - floor), spread[1]])


@dataclass(frozen=True)
class PredictiveDistribution:
    """The distribution of the true values of some filled cells. Each array has one entry a cell.

    Attributes:
        median: The fill that aims at the least absolute error.
        spread: (2, cell) as the model gave it.
        unit: What one unit of the practice is worth at each cell, where groups were brought to a common size.
        mean_factor: What the means that follow from the spreads are multiplied by, and so are the draws.
    """

    calibration: Calibration
    column: Indices
    gap_class: Indices
    median: Floats
    spread: Floats
    unit: Floats | float = field(default=1.0, kw_only=True)
    mean_factor: Floats | float = field(default=1.0, kw_only=True)

    def corrected(self, panel: Panel, rows: Indices) -> Self:
        """Correct the means of the intermittent columns, given the panel and each cell's row in it."""
        if not self.calibration.corrections:
            return self
        means, errors, factor = self._spread_mean, self.expected[1].sum(axis=0), np.ones(len(rows))
        for correction in self.calibration.corrections:
            own = np.flatnonzero((self.column == correction.column) & (means > 0))
            factor[own] = correction.corrected(panel, rows[own], means[own], errors[own]) / means[own]
        return replace(self, mean_factor=factor)

    def at(self, score: Floats | float) -> Floats:
        """The quantile at a standard normal score, for all cells or for each."""
        position = (np.broadcast_to(score, self.median.shape) - SCORES[0]) / (SCORES[1] - SCORES[0])
        knot = np.clip(position.astype(int), 0, len(SCORES) - 2)
        low, high = (self.calibration.quantiles[*self._place, knot + step] for step in (0, 1))
        distance = low + (position - knot) * (high - low)
        return self.median + distance * np.where(distance < 0, *self._corrected(self._raised))

    def drawn(self, scores: Floats) -> Floats:
        """The values for standard normal scores. Cutting them off at zero must not raise their mean."""
        values = self._censored(self.at(scores))
        median = self._censored(np.maximum(self.median, self.calibration.floor[self.column]))
        return (values + np.maximum(values - median, 0) * (self._rise - 1)) * self.mean_factor

    @property
    def expected(self) -> tuple[Floats, Floats]:
        """The median as a possible value, and (2, cell) its corrected spreads."""
        fill, spread = _above_floor(self.median, self._raised, self.calibration.floor[self.column])
        return fill, self._corrected(spread)

    def mean(self) -> Floats:
        return self._spread_mean * self.mean_factor

    def errors(self, of_mean: bool) -> Floats:
        """(4, cell) the expected absolute error and bias of the median or mean, then of linear interpolation."""
        below, above = self.expected[1]
        error, bias = below + above, below - above + self._spread_mean - self.mean()
        usual, usual_of_mean, usual_of_linear, linear_excess = self.calibration.typical[:, *self._place] * self.unit

        def error_of(other: Floats) -> Floats:
            """A worse fill errs by its excess even where this one is sure. A better one errs by its share."""
            return np.where(other < usual, error * other / np.where(usual > 0, usual, 1), error + other - usual)

        own = (error_of(usual_of_mean), np.zeros_like(bias)) if of_mean else (error, bias)
        practised = self.calibration.examples[self.column] > 0
        return np.where(practised, [*own, error_of(usual_of_linear), bias + linear_excess], np.nan)

    @cached_property
    def _spread_mean(self) -> Floats:
        fill, (below, above) = self.expected
        return np.maximum(fill + above - below, self.calibration.floor[self.column])

    @cached_property
    def _place(self) -> tuple[Indices, Indices]:
        return self.calibration.place(self.column, self.gap_class)

    @cached_property
    def _raised(self) -> Floats:
        return self.unit * _raised(self.spread / self.unit, self.calibration.spread_powers[..., self.column])

    def _censored(self, values: Floats) -> Floats:
        least = np.broadcast_to(self.calibration.least, self.calibration.floor.shape)[self.column] * self.unit
        return np.where((np.abs(values) < least) & (self.calibration.floor[self.column] == 0), 0, values)

    def _corrected(self, spread: Floats) -> Floats:
        return spread * self.calibration.scale[self._place] * self.calibration.side_factors[:, self.column]

    @cached_property
    def _rise(self) -> Floats:
        """For each cell, what to multiply a draw's rise above the median by, for its column's total to be unbiased."""
        floor = self.calibration.floor[self.column]
        median = self._censored(np.maximum(self.median, floor))
        up, down = np.zeros((2, len(median)))
        for score, weight in zip(SCORES, PROBABILITIES, strict=True):
            side = up if score > 0 else down
            side += weight * np.abs(self._censored(np.maximum(self.at(score), floor)) - median)
        wanted, drawn = (np.bincount(self.column, part) for part in (self._spread_mean - median + down, up))
        return np.clip(np.divide(wanted, drawn, out=np.ones(len(drawn)), where=drawn > 0), 0.5, 2)[self.column]
