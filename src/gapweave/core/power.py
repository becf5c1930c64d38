"""A power transform and a scaling, which bring columns to a form that suits a Gaussian model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.scaling import Scaler

_POWERS = np.array([1, 0.5, 0.15])
# So small a power is in effect the logarithm, and needs no formula of its own.
_LOGARITHM = 0.02
# In standard deviations. It keeps a root from stretching the smallest values without limit.
_OFFSET = 0.1
_KNEE = 1.5
# In log likelihood for each reading. A transform must be clearly better than none, and the logarithm than a root.
_BIAS_TO_RAW, _BIAS_TO_ROOT = 0.15, 0.3
_FEWEST_FOR_LOGARITHM = 10
_ROWS_TO_CORRELATE = 4000


@dataclass(frozen=True)
class PowerTransform:
    """Takes a root of columns that vary more when they are large, and standardises.

    A column x becomes (x / unit + offset) ** power, before it is given a mean of 0 and a variance of 1.

    Attributes:
        unit: Each column's standard deviation.
        power: 1 where no root is taken.
        knee: In standard deviations, where the root goes on as a straight line, so that its inverse cannot run away.
    """

    unit: Floats
    offset: Floats
    power: Floats
    knee: Floats
    scaler: Scaler

    @classmethod
    def fit(cls, panel: Panel) -> Self:
        unit = Scaler.standard(panel.values).scale
        values = panel.values / unit
        offset, power = _steadiest_roots(values)
        knee = _KNEE * np.nanmax(np.abs(values), axis=0) + offset
        return cls(unit, offset, power, knee, Scaler.standard(_root(values, offset, power)))

    def of_columns(self, columns: Indices) -> "PowerTransform":
        arrays = {name: part[..., columns] for name, part in vars(self).items() if name != "scaler"}
        return PowerTransform(**arrays, scaler=Scaler(self.scaler.centre[columns], self.scaler.scale[columns]))

    def apply(self, panel: Panel) -> Panel:
        return panel.with_values(self.forward(panel.values))

    def forward(self, values: Floats) -> Floats:
        values = values / self.unit
        if (self.power < 1).any():
            excess = np.maximum(values + self.offset - self.knee, 0)
            slope_at_knee = self.power * self.knee ** (self.power - 1)
            values = _root(values - excess, self.offset, self.power) + excess * slope_at_knee
        return self.scaler.apply(values)

    def inverse(self, transformed: Floats, column: Indices) -> Floats:
        """Return raw values, from a (row, column) array or from cells with their columns."""
        raw = rooted = transformed * self.scaler.scale[column] + self.scaler.centre[column]
        offset = self.offset[column]
        if (self.power < 1).any():
            top, power = (self.knee**self.power)[column], self.power[column]
            bent = np.clip(rooted, 0, top) ** (1 / power) * (1 + np.maximum(rooted / top - 1, 0) / power)
            raw = np.where(power < 1, bent - offset, rooted)
        # A zero must not come back as rounding error.
        return np.where(np.abs(raw) < 1e-9 * offset, 0, raw) * self.unit[column]

    def inverse_with_spreads(self, predicted: Floats, column: Indices) -> Floats:
        """Do the same for fills that are stacked on their spreads below and above."""
        fill, below, above = predicted
        # A spread counts 0 half of the time, so a typical error on its side is twice as large.
        lower, raw, upper = self.inverse(np.array([fill - 2 * below, fill, fill + 2 * above]), column)
        return np.array([raw, np.maximum(raw - lower, 0) / 2, np.maximum(upper - raw, 0) / 2])

    @property
    def zero(self) -> Floats:
        """What a raw 0 becomes in each column."""
        return self.forward(np.zeros_like(self.power))

    def importance(self, transformed: Floats, column: Indices) -> Floats:
        """How much an error in transformed units matters at these cells: about the raw error that it makes."""
        rise = self.inverse(transformed + 0.05, column) - self.inverse(transformed - 0.05, column)
        slope = rise / (0.1 * self.unit[column])
        # In a column that spans orders of magnitude, relative errors at the low end matter too.
        return np.where(self.power[column] == _LOGARITHM, np.minimum(slope, 1) + 0.3, slope + 0.02)


def _root(values: Floats, offset: Floats, power: Floats) -> Floats:
    return np.where(power < 1, np.maximum(values + offset, 0) ** power, values)


def _costs(readings: Floats, powers: Floats) -> Floats:
    """The negative Box-Cox log likelihood of each power, if the changes from row to row follow Laplace's law."""
    steps = np.abs(np.diff(readings ** powers[:, None])).sum(axis=1) / powers
    return np.log(steps + 1e-30) + (1 - powers) * (np.log(readings).mean() + _BIAS_TO_RAW) * (steps > 0)


def _logarithmic_offset(readings: Floats) -> float | None:
    """The offset for a column that spans orders of magnitude, and whose low end a root would blur. Else None."""
    positive = readings[readings > 0]
    if len(positive) < _FEWEST_FOR_LOGARITHM:
        return None
    lowest, low = np.quantile(positive, [0.02, 0.1])
    if low > _OFFSET / 10:
        return None
    by_logarithm = _costs(positive + lowest / 2, np.array([_LOGARITHM]))[0]
    return lowest / 2 if by_logarithm + _BIAS_TO_ROOT < _costs(positive + _OFFSET, _POWERS).min() else None


def _steadiest_roots(values: Floats) -> tuple[Floats, Floats]:
    """Choose the offsets and powers under which the changes from row to row are likeliest."""
    eligible = np.flatnonzero(np.nanmin(values, axis=0) >= 0)
    offsets, powers = np.full(values.shape[1], _OFFSET), np.ones(values.shape[1])
    if not len(eligible):
        return offsets, powers
    readings = [column[~np.isnan(column)] for column in values.T[eligible]]
    costs = [_costs(each + _OFFSET, _POWERS) for each in readings]
    # Each column is shrunk towards the choice of all, and more towards that of the columns that they move with.
    values = values[:: 1 + len(values) // _ROWS_TO_CORRELATE]
    raw_correlation = _squared_correlations(values)
    similarity = raw_correlation[np.ix_(eligible, eligible)] ** 8 + 1e-3 * np.eye(len(costs))
    shared = similarity @ costs / similarity.sum(axis=1, keepdims=True) + np.mean(costs, axis=0)
    powers[eligible] = _POWERS[shared.argmin(axis=1)]
    for column, each in zip(eligible, readings, strict=True):
        if offset := _logarithmic_offset(each):
            offsets[column], powers[column] = offset, _LOGARITHM
    # A root must not bend a relation between two columns that is all but exactly straight.
    rooted_correlation = _squared_correlations(_root(values, offsets, powers))
    straight = (1 - raw_correlation < 1e-3) & (1 - rooted_correlation > 2 * (1 - raw_correlation) + 1e-12)
    return offsets, np.where(straight.any(axis=0) & (powers > _LOGARITHM), 1, powers)


def _squared_correlations(values: Floats) -> Floats:
    """Between each two columns, over the rows that hold both."""
    seen = (~np.isnan(values)).astype(float)
    centred = np.nan_to_num(values - np.nansum(values, axis=0) / np.maximum(seen.sum(axis=0), 1))
    count, total = seen.T @ seen, centred.T @ seen
    spread = (centred**2).T @ seen - total**2 / np.maximum(count, 1)
    joint = centred.T @ centred - total * total.T / np.maximum(count, 1)
    return np.where(count > 5, np.minimum(joint**2 / np.maximum(spread * spread.T, 1e-30), 1), 0)
