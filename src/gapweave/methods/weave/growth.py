"""How errors grow where validation did not reach: beyond its last step, and in a column that ends in a gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.core.sizes import fit_log_size

_PRIOR = np.array([0.35, -2.0])
_PRIOR_CELLS_OF_ALL, _PRIOR_CELLS_OF_ONE = 5, 50
_SLOWEST, _FASTEST = 0.05, 2.0
_MOST_EXPLAINED = 0.95


@dataclass(frozen=True)
class Growth:
    """Each column's error as a power of the lead, up to about the error of knowing only the baseline.

    Attributes:
        first: The error at the first step, by that law.
        departure: The mean distance from the baseline.
    """

    first: Floats
    power: Floats
    departure: Floats

    @classmethod
    def fit(cls, lead: Floats, column: Indices, error: Floats, departure: Floats) -> Self:
        """Fit the power law to the later leads of validation, since errors grow faster at the very first."""
        late = lead > lead.max(initial=0) // 8
        features, column, error = np.stack([np.log(lead[late]), np.ones(late.sum())]), column[late], error[late]
        overall = fit_log_size(features, error, _PRIOR, _PRIOR_CELLS_OF_ALL) if len(error) else _PRIOR
        laws = np.tile(overall, (len(departure), 1))
        for number in np.unique(column):
            own = column == number
            laws[number] = fit_log_size(features[:, own], error[own], overall, _PRIOR_CELLS_OF_ONE)
        return cls(np.exp(laws[:, 1]), np.clip(laws[:, 0], _SLOWEST, _FASTEST), departure)

    def factor(self, validated: Indices, lead: Indices) -> Floats:
        """The error at a lead over that at a shorter one. The column is the last axis."""
        ceiling = self.departure / (self.first * validated**self.power)
        return np.maximum(np.minimum((lead / validated) ** self.power, ceiling), (lead / validated) ** _SLOWEST)


def unexplained(correlation: Floats, age: Indices) -> Floats:
    """(group, column) the share of a column's moves since its last reading that no other column has shown."""
    fresher = np.maximum(1 - age[:, :, None] / np.maximum(age[:, None, :], 1), 0) * (age[:, None, :] > 0)
    return 1 - _MOST_EXPLAINED * (fresher * correlation**2).max(axis=1)
