"""Undo a moved clock or a changed unit before a model sees a table, and redo it in the model's estimates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.scaling import Scaler
from gapweave.methods.base import Estimates
from gapweave.pipeline.adaptation.behaviour import Behaviour, Sizes
from gapweave.pipeline.adaptation.outcome import AdaptedEstimates, Finding
from gapweave.tables.wording import counted

# A conversion is worth a test from the first figure on, and needs none from the second.
_POSSIBLE_FACTOR, _EVIDENT_FACTOR = 1.5, 30.0
# The typical amount of rain changes less with the season than its moves do, and an inch is 25.4 mm.
EVIDENT_AMOUNT_RATIO = 12.0
_POSSIBLE_MISFIT_LEFT, _EVIDENT_MISFIT_LEFT = 0.8, 0.5
# A single shower or spike says nothing of the unit.
_FEWEST_CHANGES = 8
_ADAPTED = " The model was adapted to that."


@dataclass(frozen=True)
class Conversion:
    """The way from another table to the terms of the fitted one.

    Attributes:
        units: Applied to a reading, it gives the reading in the fitted unit.
        shift: The steps to add to the times.
        shifted: The columns whose seasons show that shift.
    """

    units: Scaler
    shift: float
    shifted: Mask

    @classmethod
    def of(cls, behaviour: Behaviour, panel: Panel, sizes: Sizes, unlike: Mask, only_evident: bool) -> Self | None:
        """Estimate it from a sample and the sizes of its moves, in which some columns are ``unlike`` the fit's."""
        centre, factor = np.zeros(panel.columns), np.ones(panel.columns)
        least = _EVIDENT_FACTOR if only_evident else _POSSIBLE_FACTOR
        ratios = behaviour.amount_ratios(panel)
        converted = unlike & beyond(ratios, EVIDENT_AMOUNT_RATIO if only_evident else _POSSIBLE_FACTOR)
        powers = 10.0 ** np.log10(ratios).round()
        factor[converted] = np.where(beyond(ratios / powers, _POSSIBLE_FACTOR), ratios, powers)[converted]
        for column in np.flatnonzero(
            unlike & np.isnan(ratios) & (sizes.changes.max(axis=0) >= _FEWEST_CHANGES)
        ).tolist():
            size = float(np.average(sizes.values[0, :, column], weights=sizes.readings[:, column]))
            lowest, usual, highest = behaviour.sizes[:, 0, column]
            if size > 0 and usual > 0 and not (lowest <= size <= highest or 1 / least < size / usual < least):
                mean = float(np.nanmean(panel.values[:, column]))
                centre[column], factor[column] = _change_of_unit(behaviour, column, size, mean)
        units = Scaler(centre, factor)
        shift, left = behaviour.clock_shift(panel.with_values(units.apply(panel.values)))
        shifted = left < (_EVIDENT_MISFIT_LEFT if only_evident else _POSSIBLE_MISFIT_LEFT)
        # A clock moves all columns, so none may be the worse for it.
        shifted &= not only_evident or left.max() < 1.2
        return cls(units, shift * shifted.any(), shifted) if shifted.any() or (factor != 1).any() else None

    def goes_beyond(self, other: Self | None) -> bool:
        """Whether it converts or shifts any column otherwise than the other conversion does."""
        return not other or bool(((self.units.scale != other.units.scale) | (self.shifted != other.shifted)).any())

    def predict(self, predict: Callable[[Panel], Estimates], panel: Panel) -> AdaptedEstimates:
        units = self.units
        found = predict(replace(panel, values=units.apply(panel.values), times=panel.times + self.shift))

        def back(values: Floats) -> Floats:
            return np.where(panel.observed, panel.values, units.undo(values))

        return replace(
            AdaptedEstimates.of(found, *self._findings()),
            values=back(found.values),
            median=None if found.median is None else back(found.median),
            spread=None if found.spread is None else found.spread * units.scale,
            unit=units.scale,
        )

    def _findings(self) -> list[Finding]:
        lag = f"{counted(round(abs(self.shift)), 'step')} {'earlier' if self.shift > 0 else 'later'}"
        found = [
            Finding(self.shifted, f"The cycle of {{}} runs {lag} than at the fit, as after a moved clock.{_ADAPTED}")
        ]
        for factor in np.unique(self.units.scale[self.units.scale != 1]):
            rounded = float(f"{factor:.2g}")
            sentence = f"The moves of {{}} are about {rounded:g} times those at the fit, as after a change of unit."
            found.append(Finding(self.units.scale == factor, sentence + _ADAPTED))
        return found


def beyond(ratios: Floats, factor: float) -> Mask:
    """Mark the ratios that differ from 1 by at least this factor, in either direction."""
    return (ratios >= factor) | (ratios <= 1 / factor)


def _change_of_unit(behaviour: Behaviour, column: int, size: float, mean: float) -> tuple[float, float]:
    """Return the new unit's zero and size. It is a power of ten from the old zero, if the readings allow that."""
    (lowest, usual, highest), (least, greatest) = behaviour.sizes[:, 0, column], behaviour.extremes[:, column]
    factor, fitted_mean = size / usual, behaviour.scaler.centre[column]
    powers = 10.0 ** (np.round(np.log10(factor)) + np.array([0, -1, 1]))
    for power in powers[powers != 1]:
        if lowest / 3 <= size / power <= 1.3 * highest and least <= mean / power <= greatest:
            return 0.0, power
    return mean - factor * fitted_mean, factor
