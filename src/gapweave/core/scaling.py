"""The one scaler."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats


@dataclass(frozen=True)
class Scaler:
    """Maps each column to ``(x - centre) / scale``. A column with no spread, or no readings, gets a scale of 1."""

    centre: Floats
    scale: Floats

    @classmethod
    def standard(cls, values: Floats) -> Self:
        """Zero mean and unit deviation over the observed cells."""
        # Squares of raw values can overflow or vanish, so the moments are taken near unit size.
        size = _positive(np.fmax.reduce(np.abs(values)))
        unit, count = values / size, np.maximum((~np.isnan(values)).sum(axis=0), 1)
        mean = np.nansum(unit, axis=0) / count
        return cls(mean * size, _positive(np.sqrt(np.nansum((unit - mean) ** 2, axis=0) / count) * size))

    def apply(self, values: Floats) -> Floats:
        return (values - self.centre) / self.scale

    def undo(self, values: Floats) -> Floats:
        return values * self.scale + self.centre


def _positive(spread: Floats) -> Floats:
    return np.where(spread > 0, spread, 1.0)
