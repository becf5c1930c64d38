"""Keeping estimates to values that are plausible for their column."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats
from gapweave.ensemble.features import Features
from gapweave.ensemble.task import Cluster, Validation, in_table_order

# A gap may hide a new record, but hardly one that lies beyond the old by more than this share of the range.
_MARGIN = 0.25
# Guides are followed in full if they leave less than the first share of the variance, and not at all from the second.
_UNEXPLAINED = 0.2, 0.7
# In standard deviations: how near zero an estimate must be to become zero, and how near a guide must be to agree.
_NEAR_ZERO, _AT_ZERO = 0.05, 1e-3
SHARE_OF_LEAST_READING = 0.1


@dataclass(frozen=True)
class Limits:
    """Arrays have one entry for each column, in transformed units.

    Attributes:
        zero: What a reading of 0 becomes.
        zero_tolerance: How near to that a value must be to count as zero. It is 0 if the column never reads 0.
        extremes: (2, column) the least and the greatest reading.
        floor: A little above zero if every reading is positive, and else minus infinity.
        guides: The estimates that may lead a fill beyond the extremes. Without any, fills are not kept to a range.
        reach: The share of a guide's excess over the extremes that a fill may follow. It is small where the guides
            explain little of the column, since a spike in another column may then lead them anywhere.
        margins: (2, column) how much further a fill may lie below and above.
    """

    zero: Floats
    zero_tolerance: Floats
    extremes: Floats
    floor: Floats
    guides: tuple[str, ...]
    reach: Floats | None = None
    margins: Floats | None = None

    @classmethod
    def of(cls, clusters: list[Cluster], guides: tuple[str, ...], validation: Validation) -> Self:
        transform = clusters[0].transform
        zero, values = transform.zero, in_table_order(clusters, [cluster.sample.values for cluster in clusters])
        extremes = np.stack([np.fmin.reduce(values), np.fmax.reduce(values)])
        distance = np.abs(values - zero)
        least_other = np.fmin.reduce(np.where(distance > 1e-9, distance, np.nan))
        tolerance = np.where((distance <= 1e-9).any(axis=0), np.fmin(least_other / 2, _AT_ZERO), 0)
        least, greatest = transform.inverse(extremes, np.arange(len(zero)))
        # The inverse of a root stretches the top of the range, so the upper margin is taken in the column's own units.
        top = transform.forward(greatest + _MARGIN * (greatest - least))
        margins = np.stack([_MARGIN * (extremes[1] - extremes[0]), top - extremes[1]])
        floor = np.where(least > 0, transform.forward(SHARE_OF_LEAST_READING * least), -np.inf)
        column, truth = validation.features.column, validation.truth
        squares = [
            np.bincount(column, (validation.features.estimates[name] - truth) ** 2, len(zero)) for name in guides
        ]
        unexplained = np.min(squares, axis=0, initial=np.inf) / (np.bincount(column, truth**2, len(zero)) + 1e-12)
        return cls(zero, tolerance, extremes, floor, guides, np.interp(unexplained, _UNEXPLAINED, (1, 0)), margins)

    def applied(self, estimate: Floats, features: Features, simple_rule: str) -> Floats:
        simple, column = features.estimates[simple_rule], features.column
        if self.guides and self.reach is not None and self.margins is not None:
            least, greatest = self.extremes[:, column]
            lower_margin, upper_margin = self.margins[:, column]
            # A later table may hold readings beyond the extremes, and the simple rule stays among those.
            least, greatest = np.minimum(least, simple), np.maximum(greatest, simple)
            guided, reach = np.stack([features.estimates[name] for name in self.guides]), self.reach[column]
            below, above = (
                reach * np.maximum(excess, 0) for excess in (least - guided.min(0), guided.max(0) - greatest)
            )
            estimate = np.clip(estimate, least - below - lower_margin, greatest + above + upper_margin)
            # A later table may hold readings below the floor.
            estimate = np.maximum(estimate, np.where(simple > self.floor[column], self.floor[column], -np.inf))
        # Where the gap lies between zeros, or the similar seasons all hold them, the fill is zero and not nearly so.
        zero, seasonal = self.zero[column], features.references.get("similar seasons", simple)
        is_guide_zero = np.minimum(np.abs(simple - zero), np.abs(seasonal - zero)) < self.zero_tolerance[column]
        return np.where(is_guide_zero & (np.abs(estimate - zero) < _NEAR_ZERO), zero, estimate)
