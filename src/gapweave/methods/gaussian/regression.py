"""Each column from the others in the same row. It works in real time, and starts the Gaussian fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.geometry import Neighbours
from gapweave.core.interpolation import Bridge
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.methods.gaussian.baseline import Baseline

_SWEEPS = 2
_SHRINKAGE = 0.01


@dataclass(frozen=True)
class RowRegression:
    """Sweeps of ridge regressions on the other columns' current fills, with the residuals carried across gaps.

    Attributes:
        sweeps: For each sweep, (column then known input, column) coefficients on the departures from the baseline.
    """

    baseline: Baseline
    sweeps: tuple[Floats, ...]

    @classmethod
    def fit(cls, panel: Panel, seasons: tuple[float, ...]) -> tuple[Self, Floats, Floats]:
        """The model, and what ``complete`` gives for this panel."""
        return cls.fit_about(Baseline.fit(panel, seasons), panel, Bridge(panel, Neighbours.of(panel)))

    @classmethod
    def fit_about(cls, baseline: Baseline, panel: Panel, bridge: Bridge) -> tuple[Self, Floats, Floats]:
        known, sweeps = baseline.known(panel.times), []
        counts = panel.observed.sum(axis=0)
        explained = usual = known @ baseline.coefficients
        for _ in range(_SWEEPS if panel.columns > 1 else 0):
            inputs = np.concatenate([bridge.complete(explained) - usual, known], axis=1)
            grams = _grams_where_observed(inputs, panel.observed)
            sweeps.append(np.stack([_ridge(column, gram, counts[column]) for column, gram in enumerate(grams)], axis=1))
            explained = usual + inputs @ sweeps[-1]
        return cls(baseline, tuple(sweeps)), bridge.complete(explained), explained

    def complete(self, panel: Panel, bridge: Bridge) -> tuple[Floats, Floats]:
        """The values with their gaps filled, and the part of every cell that the regression explains."""
        known = self.baseline.known(panel.times)
        explained = usual = known @ self.baseline.coefficients
        for coefficients in self.sweeps:
            explained = usual + np.concatenate([bridge.complete(explained) - usual, known], axis=1) @ coefficients
        return bridge.complete(explained), explained


def _grams_where_observed(inputs: Floats, observed: Mask) -> list[Floats]:
    """For each column, the inputs' cross products over the rows that observe it, summed the shorter way."""
    whole = inputs.T @ inputs
    grams = []
    for rows in observed.T:
        mostly_observed = rows.mean() > 0.5
        part = inputs[~rows if mostly_observed else rows]
        grams.append(whole - part.T @ part if mostly_observed else part.T @ part)
    return grams


def _ridge(column: int, gram: Floats, rows: int) -> Floats:
    """The coefficients of one input on all the others. The better they explain it, the less they are shrunk."""
    others = np.arange(len(gram)) != column
    system, right = gram[np.ix_(others, others)], gram[others, column]

    def solved(shrinkage: float) -> Floats:
        return np.linalg.solve(system + np.diag(shrinkage * np.diag(system) + 1e-12), right)

    unexplained = 1 - solved(1e-11) @ right / (gram[column, column] + 1e-30) if rows > 2 * len(gram) else 1
    return np.insert(solved(_SHRINKAGE * np.clip(10 * unexplained, 1e-9, 1) ** 2 + 1e-11), column, 0)
