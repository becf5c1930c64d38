"""Readings far from where a model was fitted, as a register's soon are, are moved there and their fills moved back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.core import blocks
from gapweave.core.baseline import Baseline
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.past import Past, side_by_side
from gapweave.core.scaling import Scaler
from gapweave.methods.base import Estimates
from gapweave.pipeline.adaptation.outcome import AdaptedEstimates, Finding

_SAMPLE_CELLS = 500_000
_CLEAR_SLOPE = 1e-3
_MEDIAN_ROWS = 201
# As many usual readings are imagined beside the real ones, so that a failed reading or two moves nothing.
_PRIOR_READINGS = 3
_MOVED = "The level of {} has left the range of the fit, and the model followed it."


@dataclass(frozen=True)
class Levels:
    """The level and trend of each column of a fitted panel.

    Attributes:
        scatter: (2, column) how far below and above those its readings came, in the scaler's units.
    """

    scaler: Scaler
    baseline: Baseline
    scatter: Floats

    @classmethod
    def of(cls, panel: Panel) -> Self:
        scaler = Scaler.standard(panel.values)
        scaled = panel.with_values(scaler.apply(panel.values))
        baseline = Baseline.fit(blocks.sample(scaled, max(_SAMPLE_CELLS // panel.columns, 100)), ())
        residuals = scaled.values - baseline.values(panel.times)
        return cls(scaler, baseline, np.array([np.fmin.reduce(residuals), np.fmax.reduce(residuals)]))

    def moves(self, panel: Panel, wanted: Mask) -> Floats:
        """Return what to take off each cell: a line where a trend has run on, and a running level that is far off."""
        residuals, moves = self._residuals(panel), np.zeros(panel.values.shape)
        starts, group = panel.offsets[:-1], panel.group_of_row
        beyond, seen = (
            np.add.reduceat(cells, starts, dtype=int) for cells in (self._beyond(residuals), panel.observed)
        )
        far = beyond > np.minimum(seen, _MEDIAN_ROWS) / 2
        # Where only complete columns are far off, they are the evidence that the others have moved too.
        far &= (far & np.logical_or.reduceat(wanted, starts)).any(axis=1, keepdims=True)
        for column in np.flatnonzero(far.any(axis=0)):
            rows = far[group, column]
            own, owner = pd.Series(residuals[rows, column]), group[rows]
            if abs(self.baseline.coefficients[1, column]) > _CLEAR_SLOPE:
                line = _line(pd.Series(panel.times[rows]), own, owner)
                own, moves[rows, column] = own - line, line
            level = _running_level(own, owner, float(np.ptp(self.scatter[:, column])))
            edge = np.abs(np.where(level < 0, *self.scatter[:, column])) + 1e-9
            moves[rows, column] += level * np.clip(2 * np.abs(level) / edge - 1, 0, 1)
        return moves * self.scaler.scale

    def causal_moves(self, panel: Panel, past: Past) -> Floats:
        """Do the same from earlier rows alone: return their recent mean, once most of them are far off."""
        residuals, observed = self._residuals(panel), panel.observed
        parts = np.where(observed, residuals, 0), self._beyond(residuals), observed
        total, beyond, seen = side_by_side(past.fading, "levels", parts)
        weight = np.clip(4 * beyond / (seen + _PRIOR_READINGS) - 2, 0, 1)
        return weight * total / np.maximum(seen, 1) * self.scaler.scale

    def _residuals(self, panel: Panel) -> Floats:
        return self.scaler.apply(panel.values) - self.baseline.values(panel.times)

    def _beyond(self, residuals: Floats) -> Mask:
        # The margin is for rounding, so that the fitted readings themselves never are.
        return (residuals < self.scatter[0] - 1e-9) | (residuals > self.scatter[1] + 1e-9)


def moved(predict: Callable[[Panel], Estimates], panel: Panel, moves: Floats) -> Estimates:
    """Predict the panel with the moves taken off, and add them back to the estimates."""
    if not moves.any():
        return predict(panel)
    found = AdaptedEstimates.of(
        predict(panel.with_values(panel.values - moves)), Finding(np.any(moves, axis=0), _MOVED)
    )

    def back(values: Floats) -> Floats:
        return np.where(panel.observed, panel.values, values + moves)

    return replace(found, values=back(found.values), median=None if found.median is None else back(found.median))


def _running_level(values: pd.Series, group: Indices, width: float) -> Floats:
    """Return a mean that is smooth enough to hide any season, but the median near a jump or a failed reading."""

    def around(part: pd.Series) -> Any:
        return part.groupby(group).rolling(_MEDIAN_ROWS, 1, center=True)

    median, mean = around(values).median().droplevel(0), around(around(values).mean().droplevel(0)).mean().droplevel(0)
    level = mean.where((mean - median).abs() < width / 4, median)
    return level.groupby(group).ffill().groupby(group).bfill().to_numpy()


def _line(time: pd.Series, values: pd.Series, group: Indices) -> pd.Series:
    """The least-squares line of each group."""

    def mean(part: pd.Series) -> pd.Series:
        return part.where(values.notna()).groupby(group).transform("mean")

    time = time - mean(time)
    return mean(values) + time * mean(time * values) / mean(time**2).clip(lower=1e-30)
