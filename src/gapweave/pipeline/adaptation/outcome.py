"""What became of a fitted model on another table."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gapweave.core.calibration import Calibration
from gapweave.core.panel import Floats, Mask
from gapweave.methods.base import Estimates


class Finding(NamedTuple):
    """Some columns of a model's panel, and a sentence about them with ``{}`` in the place of their names.

    A second ``{}`` stands for the ``others``.
    """

    columns: Mask
    sentence: str
    others: tuple[int, ...] = ()


@dataclass(frozen=True)
class AdaptedEstimates(Estimates):
    """The estimates for a table that is unlike the fitted one.

    Attributes:
        calibration: The one that holds for this table, if that is not the model's own.
        unit: For each column, what one unit of the fitted table is worth in this one.
    """

    findings: tuple[Finding, ...] = ()
    calibration: Calibration | None = None
    unit: Floats | float = 1.0

    @classmethod
    def of(cls, estimates: Estimates, *findings: Finding) -> Self:
        """Return the estimates with those of these findings added that concern any column."""
        own = cls(**vars(estimates))
        return replace(own, findings=(*own.findings, *(each for each in findings if each.columns.any())))


def rescaled(calibration: Calibration, unit: Floats | float, error_ratio: Floats | float = 1.0) -> Calibration:
    """Return the calibration for columns in other units, whose errors are so many times those that it expects."""
    spread_powers = calibration.spread_powers.copy()
    spread_powers[0] *= unit
    scale, typical = (calibration.scale.T * error_ratio).T, (calibration.typical.swapaxes(1, 2) * unit * error_ratio)
    corrections = tuple(each.in_units(unit * np.ones_like(calibration.floor)) for each in calibration.corrections)
    in_units = replace(
        calibration, spread_powers=spread_powers, least=calibration.least * unit, corrections=corrections
    )
    return replace(in_units, scale=scale, typical=typical.swapaxes(1, 2))
