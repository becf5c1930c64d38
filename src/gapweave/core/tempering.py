"""Evening out the mean fills of columns that are mostly zero, such as rain.

There the spreads overrate a gap that follows a shower and underrate one that follows a dry spell. The two errors
cancel over the practice cells, but not over the few real gaps that make up a total.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.calibration import Calibration, Doubt
from gapweave.core.panel import Floats, Indices
from gapweave.core.practice import Practice

_POWERS = np.linspace(1, 0.3, 15)
_LEAST_SHARE_OF_ZEROS = 0.5


@dataclass(frozen=True)
class Tempering:
    """For each column, a mean becomes ``factor * mean ** power``. Both are 1 in most columns."""

    power: Floats
    factor: Floats

    @classmethod
    def fit(cls, calibration: Calibration, practice: Practice) -> Self:
        """The powers with the least squared error in practice, and the factors that make its totals right."""
        power, factor = np.ones((2, len(calibration.floor)))
        all_means = Doubt(calibration, practice.column, practice.gap_class, practice.fill, practice.spread).mean()
        for column in np.flatnonzero(calibration.floor == 0):
            truth, means = (part[practice.column == column] for part in (practice.truth, all_means))
            if means.any() and np.mean(truth == 0) >= _LEAST_SHARE_OF_ZEROS:
                bent = means ** _POWERS[:, None]
                factors = truth.sum() / bent.sum(axis=1)
                best = np.argmin(np.square(factors[:, None] * bent - truth).sum(axis=1))
                power[column], factor[column] = _POWERS[best], factors[best]
        return cls(power, factor)

    def apply(self, means: Floats, column: Indices) -> Floats:
        return self.factor[column] * means ** self.power[column]
