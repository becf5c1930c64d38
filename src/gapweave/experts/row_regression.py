"""Regression of each column on the others in its row. It works in real time, and gives other experts a first fill."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapweave.core.baseline import Baseline
from gapweave.core.correlation import comovement
from gapweave.core.geometry import Neighbours
from gapweave.core.interpolation import Bridge
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.query import Query

_SWEEPS = 2
_SHRINKAGE = 0.01


@dataclass(frozen=True)
class RowRegression(Expert):
    """Sweeps of ridge regressions on the other columns' current fills, with the residuals carried across gaps.

    Attributes:
        sweeps: For each sweep, (column then known input, column) coefficients on the departures from the baseline.
    """

    baseline: Baseline
    sweeps: tuple[Floats, ...]

    @classmethod
    def fit(cls, training: Training) -> "RowRegression":
        return training.shared(first_fill).regression

    @property
    def coefficients(self) -> int:
        return sum(self.baseline.coefficients.shape)

    def fill(self, query: FillQuery) -> None:
        _answer(query, *self.complete(query.panel, query.bridge))

    def validate(self, query: Query, rng: np.random.Generator) -> Self:
        assert isinstance(query, FillQuery)
        if query.refit:
            # Beside many columns, the few terms of the baseline are not worth refitting.
            wide = query.panel.columns > len(self.baseline.coefficients)
            baseline = self.baseline if wide else Baseline.fit(query.panel, self.baseline.seasons)
            _answer(query, *self.fit_about(baseline, query.panel, query.bridge)[1:])
        else:
            self.fill(query)
        return self

    @classmethod
    def fit_about(cls, baseline: Baseline, panel: Panel, bridge: Bridge) -> tuple[Self, Floats, Floats]:
        """Return the model, and what ``complete`` gives for this panel."""
        known, sweeps = baseline.known(panel.times), []
        counts = panel.observed.sum(axis=0)
        explained = usual = known @ baseline.coefficients
        for _ in range(_SWEEPS if panel.columns > 1 else 0):
            inputs = np.concatenate([bridge.complete(explained) - usual, known], axis=1)
            grams = _grams_where_observed(inputs, panel.observed)
            sweeps.append(_ridge(np.stack(grams), counts))
            explained = usual + inputs @ sweeps[-1]
        return cls(baseline, tuple(sweeps)), bridge.complete(explained), explained

    def complete(self, panel: Panel, bridge: Bridge) -> tuple[Floats, Floats]:
        """The values with their gaps filled, and the part of every cell that the regression explains."""
        known = self.baseline.known(panel.times)
        explained = usual = known @ self.baseline.coefficients
        for coefficients in self.sweeps:
            explained = usual + np.concatenate([bridge.complete(explained) - usual, known], axis=1) @ coefficients
        return bridge.complete(explained), explained


@dataclass(frozen=True)
class FirstFill:
    """A panel as the regression completes it, from which other experts start their fits.

    Attributes:
        explained: The part of every cell that the baseline and the other columns explain.
        departures: The filled values less the baseline.
    """

    regression: RowRegression
    filled: Floats
    explained: Floats
    departures: Floats

    @classmethod
    def of(cls, panel: Panel, seasons: tuple[float, ...]) -> Self:
        baseline, bridge = Baseline.fit(panel, seasons), Bridge(panel, Neighbours.of(panel))
        regression, filled, explained = RowRegression.fit_about(baseline, panel, bridge)
        return cls(regression, filled, explained, filled - baseline.values(panel.times))

    @cached_property
    def correlation(self) -> Floats:
        """(column, column) how the departures move together."""
        return comovement(self.departures)


def first_fill(training: Training) -> FirstFill:
    return FirstFill.of(training.panel, training.seasons)


def _answer(query: FillQuery, filled: Floats, explained: Floats) -> None:
    query.guess = filled
    query.estimates["regression"], query.references["regression"] = query.at(filled), query.at(explained)


def _grams_where_observed(inputs: Floats, observed: Mask) -> list[Floats]:
    """For each column, the inputs' cross products over the rows that observe it, summed the shorter way."""
    whole = inputs.T @ inputs
    grams = []
    for rows in observed.T:
        mostly_observed = rows.mean() > 0.5
        part = inputs[~rows if mostly_observed else rows]
        grams.append(whole - part.T @ part if mostly_observed else part.T @ part)
    return grams


def _ridge(grams: Floats, rows: Indices) -> Floats:
    """(input, column) the coefficients of each column on all other inputs, from its own cross products and rows.

    The better the others explain a column, the less they are shrunk.
    """
    column, inputs = np.arange(len(grams)), np.arange(grams.shape[1])
    right, squares = grams[column, :, column], grams[column, column, column]
    right[column, column] = grams[column, column] = grams[column, :, column] = 0
    diagonal = grams[:, inputs, inputs]

    def solved(shrinkage: Floats | float) -> Floats:
        grams[:, inputs, inputs] = diagonal * (1 + shrinkage) + 1e-12
        return np.linalg.solve(grams, right[..., None])[..., 0]

    unexplained = np.ones(len(grams))
    if (has_rows := rows > 2 * len(inputs)).any():
        unexplained[has_rows] -= ((solved(1e-11) * right).sum(axis=1) / (squares + 1e-30))[has_rows]
    return solved(_SHRINKAGE * np.clip(10 * unexplained[:, None], 1e-9, 1) ** 2 + 1e-11).T
