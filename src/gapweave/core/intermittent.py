"""Corrections of the predictive means of intermittent amounts, such as rain, so that their totals are right.

A model of such a column works on a root of it and aims at the median. The means that follow from its spreads are right
on the whole, but too low in light rain and too high in heavy rain, so the total of a few outages can be far off. They
are therefore recalibrated by a power, and combined with a regression on the neighbouring gauges in their own units.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.correlation import correlations
from gapweave.core.filters import Direction
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import Practice

_LEAST_SHARE_OF_ZEROS, _LEAST_COEFFICIENT_OF_VARIATION = 0.2, 1.7
_FEWEST_AMOUNTS = 20
_MOST_NEIGHBOURS, _LEAST_CORRELATION, _ROWS_TO_CORRELATE = 6, 0.3, 20_000
_POWERS = np.linspace(0.4, 1, 13)
# In expected errors. It leaves a cell alone that follows exactly from the others.
_LARGEST_CORRECTION = 100


@dataclass(frozen=True)
class NeighbourRegression:
    """A column as a non-negative linear combination of its neighbours in the same row and in the two rows beside it.

    Attributes:
        normals: The mean reading of each of the neighbouring ``columns``.
        coefficients: (3, neighbour) for their readings in units of those.
    """

    columns: Indices
    normals: Floats
    coefficients: Floats

    @classmethod
    def fit(cls, panel: Panel, column: int, neighbours: Indices) -> Self | None:
        """Fit by weighted least squares, with a variance that grows with the amount, and preserve the total."""
        from scipy.optimize import nnls

        normals, rows = np.nanmean(panel.values[:, neighbours], axis=0), np.flatnonzero(panel.observed[:, column])
        predictors = _around(panel, neighbours, normals, rows).reshape(len(rows), -1)
        is_known = ~np.isnan(predictors[:, 0])
        predictors, readings = predictors[is_known], panel.values[rows[is_known], column]
        if (is_wet := predictors.any(axis=1)).sum() < _FEWEST_AMOUNTS:
            return None
        weight = 1 / np.sqrt(predictors[is_wet].mean(axis=1) + 1)
        coefficients = nnls(predictors[is_wet] * weight[:, None], readings[is_wet] * weight)[0]
        if not (total := (predictors @ coefficients).sum()):
            return None
        return cls(neighbours, normals, coefficients.reshape(3, -1) * readings.sum() / total)

    def predict(self, panel: Panel, rows: Indices) -> tuple[Floats, Floats]:
        """Return the estimates for these rows, and the share of each that rests on neighbours which were read."""
        estimates = (_around(panel, self.columns, self.normals, rows) * self.coefficients).sum(axis=(1, 2))
        shares = self.coefficients.sum(axis=0) / self.coefficients.sum()
        return np.nan_to_num(estimates), panel.observed[rows[:, None], self.columns] @ shares


def _around(panel: Panel, columns: Indices, normals: Floats, rows: Indices) -> Floats:
    """(row, 3, column) the readings before, in and after these rows, over their normals. NaN if a row has none.

    A gauge without a reading takes the mean of the others, as in the normal-ratio method.
    """
    back, ahead = Direction.both(panel)
    beside = np.column_stack([rows - (back.room[rows] > 0), rows, rows + (ahead.room[rows] > 0)])
    ratios = panel.values[beside[..., None], columns] / normals
    counts = (~np.isnan(ratios)).sum(axis=2, keepdims=True)
    ratios = np.where(np.isnan(ratios), np.nansum(ratios, axis=2, keepdims=True) / np.maximum(counts, 1), ratios)
    return np.where(counts[:, [1]] == 0, np.nan, np.where(counts > 0, ratios, ratios[:, [1]]))


@dataclass(frozen=True)
class MeanCorrection:
    """The correction for one column.

    Attributes:
        factor, power: A mean m is recalibrated to factor * m ** power.
        weight: That of the ``regression`` beside the recalibrated mean.
    """

    column: int
    factor: float
    power: float
    regression: NeighbourRegression | None
    weight: float

    @classmethod
    def fit(
        cls, panel: Panel, column: int, neighbours: Indices, rows: Indices, means: Floats, truth: Floats
    ) -> "MeanCorrection":
        """Learn from the predictive means and the true values of the column's practice cells in these rows."""
        precision = 1 / (means + truth.mean())
        factors = [means.sum() / (means**power).sum() for power in _POWERS]
        candidates = [factor * means**power for factor, power in zip(factors, _POWERS, strict=True)]
        best = int(np.argmin([(truth - each) ** 2 @ (1 / (each + truth.mean())) for each in candidates]))
        regression, weight = NeighbourRegression.fit(panel, column, neighbours) if len(neighbours) else None, 0.0
        if regression:
            estimates, seen = regression.predict(panel, rows)
            difference = seen * (estimates - candidates[best])
            slope = (precision * difference) @ (truth - candidates[best]) / (precision @ difference**2 + 1e-300)
            # A total depends more on bias than single cells show, and the regression has none over all the readings.
            weight = 1 - (1 - float(np.clip(slope, 0, 1))) ** 2
        return cls(column, float(factors[best]), float(_POWERS[best]), regression, weight)

    def in_units(self, unit: Floats) -> Self:
        """Return the correction for columns whose readings are each so many times those of the fit."""
        own, regression = float(unit[self.column]), self.regression
        if regression:
            normals, coefficients = regression.normals * unit[regression.columns], regression.coefficients * own
            regression = replace(regression, normals=normals, coefficients=coefficients)
        return replace(self, factor=self.factor * own ** (1 - self.power), regression=regression)

    def corrected(self, panel: Panel, rows: Indices, means: Floats, errors: Floats) -> Floats:
        """Correct the means of the column's cells in these rows, whose expected absolute errors are given."""
        corrected = self.factor * means**self.power
        if self.regression:
            estimates, seen = self.regression.predict(panel, rows)
            corrected += self.weight * seen * (estimates - corrected)
        return means + np.clip(corrected - means, -_LARGEST_CORRECTION * errors, _LARGEST_CORRECTION * errors)


def intermittent_columns(panel: Panel) -> Indices:
    """Return the columns that are never negative, often zero and very skewed."""
    columns = np.flatnonzero(panel.extremes[0] == 0)
    values, counts = panel.values[:, columns], panel.observed[:, columns].sum(axis=0)
    amounts = (values > 0).sum(axis=0)
    is_skewed = np.nanstd(values, axis=0) >= _LEAST_COEFFICIENT_OF_VARIATION * np.nanmean(values, axis=0)
    return columns[is_skewed & (amounts >= _FEWEST_AMOUNTS) & (amounts <= (1 - _LEAST_SHARE_OF_ZEROS) * counts)]


def mean_corrections(panel: Panel, columns: Indices, practice: Practice, means: Floats) -> tuple[MeanCorrection, ...]:
    """Fit the corrections of these intermittent columns, given the predictive ``means`` of the practice cells."""
    roots = np.sqrt(panel.values[:: 1 + panel.rows // _ROWS_TO_CORRELATE, columns])
    ties = correlations(np.nan_to_num(roots)) - np.eye(len(columns))
    corrections = []
    for column, tie in zip(columns.tolist(), ties, strict=True):
        closest, own = np.argsort(-tie)[:_MOST_NEIGHBOURS], np.flatnonzero(practice.column == column)
        if (practice.truth[own] > 0).sum() >= _FEWEST_AMOUNTS and means[own].any():
            neighbours = columns[closest[tie[closest] >= _LEAST_CORRELATION]]
            cells = practice.row[own], means[own], practice.truth[own]
            corrections.append(MeanCorrection.fit(panel, column, neighbours, *cells))
    return tuple(corrections)
