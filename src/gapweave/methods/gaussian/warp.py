"""Bringing raw columns to a form in which a Gaussian model suits them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.scaling import Scaler

_POWERS = np.array([1, 0.5, 0.15])
# In standard deviations. It keeps the root from stretching the smallest values without limit.
_OFFSET = 0.1
_KNEE = 1.5
_BIAS_TO_RAW = 0.15
_ROWS_TO_CORRELATE = 4000
LONGEST_FAILURE = 3
_FAILURE_DISTANCE = 4.0


@dataclass(frozen=True)
class Warp:
    """Failed readings removed, a root taken of columns that vary more when they are large, and unit variance.

    Attributes:
        usual: (2, column) the range of all but the rarest values.
        unit: Each column's standard deviation.
        power: 1 where no root is taken.
        knee: In standard deviations, where the root goes on as a straight line, lest its inverse run away.
    """

    usual: Floats
    unit: Floats
    power: Floats
    knee: Floats
    scaler: Scaler

    @classmethod
    def fit(cls, panel: Panel) -> Self:
        usual = np.stack([_usual_range(column[~np.isnan(column)]) for column in panel.values.T], axis=1)
        values = panel.hiding(_failures(panel, usual)).values
        unit = Scaler.standard(values).scale
        power = _steadiest_powers(values / unit)
        knee = _KNEE * np.nanmax(np.abs(values / unit), axis=0) + _OFFSET
        return cls(usual, unit, power, knee, Scaler.standard(_root(values / unit, power)))

    def apply(self, panel: Panel) -> Panel:
        return panel.with_values(self.warped(panel.hiding(_failures(panel, self.usual)).values))

    def warped(self, values: Floats) -> Floats:
        """The root and the scaling alone, which look at no other row."""
        values = values / self.unit
        excess = np.maximum(values + _OFFSET - self.knee, 0)
        return self.scaler.apply(
            _root(values - excess, self.power) + excess * self.power * self.knee ** (self.power - 1)
        )

    def outliers(self, values: Floats) -> tuple[Mask, Mask]:
        """The cells far enough outside the usual range to be failed readings, and those well outside it."""
        return _outliers(values, self.usual)

    def undo(self, warped: Floats, column: Indices) -> Floats:
        """Raw values, from a (row, column) array or from cells with their columns."""
        rooted, power = warped * self.scaler.scale[column] + self.scaler.centre[column], self.power[column]
        raw = rooted
        if (self.power < 1).any():
            top = (self.knee**self.power)[column]
            bent = np.clip(rooted, 0, top) ** (1 / power) * (1 + np.maximum(rooted / top - 1, 0) / power)
            raw = np.where(power < 1, bent - _OFFSET, rooted)
        # A zero must not come back as rounding error.
        return np.where(np.abs(raw) < 1e-6, 0, raw) * self.unit[column]

    def undo_assessed(self, assessed: Floats, column: Indices) -> Floats:
        """The same for fills stacked on their spreads below and above."""
        fill, below, above = assessed
        # A spread counts 0 half of the time, so a typical error on its side is twice as large.
        lower, raw, upper = (self.undo(part, column) for part in (fill - 2 * below, fill, fill + 2 * above))
        return np.stack([raw, np.maximum(raw - lower, 0) / 2, np.maximum(upper - raw, 0) / 2])

    @property
    def zero(self) -> Floats:
        """What a raw 0 becomes in each column."""
        return self.scaler.apply(_root(np.zeros_like(self.power), self.power))

    def slope(self, warped: Floats, column: Indices) -> Floats:
        """How many standard deviations of the raw column a warped unit is worth at these cells. Never quite 0."""
        return (self.undo(warped + 0.05, column) - self.undo(warped - 0.05, column)) / (0.1 * self.unit[column]) + 0.02


def _root(values: Floats, power: Floats) -> Floats:
    return np.where(power < 1, np.maximum(values + _OFFSET, 0) ** power, values)


def _steadiest_powers(values: Floats) -> Floats:
    """The Box-Cox power under which the changes from row to row are likeliest."""
    eligible, powers = np.nanmin(values, axis=0) >= 0, np.ones(values.shape[1])
    costs = []
    for column in values.T[eligible]:
        shifted = column[~np.isnan(column)] + _OFFSET
        steps = np.abs(np.diff(shifted ** _POWERS[:, None])).sum(axis=1) / _POWERS
        costs.append(np.log(steps + 1e-30) + (1 - _POWERS) * (np.log(shifted).mean() + _BIAS_TO_RAW) * (steps > 0))
    if not costs:
        return powers
    # Columns lean towards the choice of all, and more towards that of the columns that they move with.
    values = values[:: 1 + len(values) // _ROWS_TO_CORRELATE]
    raw_tie = _squared_correlations(values)
    kinship = raw_tie[np.ix_(eligible, eligible)] ** 8 + 1e-3 * np.eye(len(costs))
    shared = kinship @ costs / kinship.sum(axis=1, keepdims=True) + np.mean(costs, axis=0)
    powers[eligible] = _POWERS[shared.argmin(axis=1)]
    # A root must not bend a relation between two columns that is all but exactly straight.
    straight = (1 - raw_tie < 1e-3) & (1 - _squared_correlations(_root(values, powers)) > 2 * (1 - raw_tie) + 1e-12)
    return np.where(straight.any(axis=0), 1, powers)


def _squared_correlations(values: Floats) -> Floats:
    """Between each two columns, over the rows that hold both."""
    seen = (~np.isnan(values)).astype(float)
    centred = np.nan_to_num(values - np.nansum(values, axis=0) / np.maximum(seen.sum(axis=0), 1))
    count, total = seen.T @ seen, centred.T @ seen
    spread = (centred**2).T @ seen - total**2 / np.maximum(count, 1)
    joint = centred.T @ centred - total * total.T / np.maximum(count, 1)
    return np.where(count > 5, np.minimum(joint**2 / np.maximum(spread * spread.T, 1e-30), 1), 0)


def _usual_range(values: Floats) -> Floats:
    rare = min(1 + len(values) // 200, len(values) // 8)
    return np.partition(values, [rare, len(values) - 1 - rare])[[rare, -1 - rare]]


def _outliers(values: Floats, usual: Floats) -> tuple[Mask, Mask]:
    width = np.where(usual[1] > usual[0], usual[1] - usual[0], np.inf)
    far, unusual = (
        (values < usual[0] - by * width) | (values > usual[1] + by * width) for by in (_FAILURE_DISTANCE, 0.5)
    )
    return far, unusual


def _failures(panel: Panel, usual: Floats) -> Mask:
    """Brief readings far outside the usual range, with no rise towards them and no echo in another column."""
    far, unusual = _outliers(panel.values, usual)
    if not far.any():
        return far
    runs = Runs.of(far, panel.offsets)
    approached = unusual[np.maximum(runs.start - 1, 0), runs.column] & (runs.start > 0)
    approached |= unusual[np.minimum(runs.stop, panel.rows - 1), runs.column] & (runs.stop < panel.rows)
    sudden = runs.paint((runs.length <= LONGEST_FAILURE) & ~approached, far.shape) > 0
    has_usual_readings = (panel.observed & ~unusual).any(axis=0)
    return sudden & has_usual_readings & (unusual.sum(axis=1, keepdims=True) == 1)
