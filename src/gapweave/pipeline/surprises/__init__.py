"""Gaps that are unlike any practice gap, and whose intervals and errors must therefore be wider than practice says."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from gapweave.core.calibration import PredictiveDistribution
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.shrinkage import LAPLACE, SCORES
from gapweave.pipeline.adaptation.outcome import Finding
from gapweave.pipeline.surprises.ends import least_errors_at_ends
from gapweave.pipeline.surprises.extremes import beyond_drivers, beyond_records
from gapweave.pipeline.surprises.jumps import Jumps

_FEWEST_ROWS = 50
_JUMP = "The level of {} jumps across a gap. The intervals there span both levels, since the moment is unknown."
_RECORD = "A gap of {} borders on a steep run to the record's extreme, so it may hide values beyond any that were read."
_DRIVER = "Some fills of {} are extrapolated: in their gaps {} lay outside the range in which both were read."


@dataclass(frozen=True)
class WidenedDistribution(PredictiveDistribution):
    """A distribution with added variance in some cells. Its median and mean stay as they are.

    Attributes:
        extra: (2, cell) further spreads below and above, which add to the others as independent errors do.
        findings: What caused them, and the jumps.
    """

    extra: Floats
    jumps: Jumps
    findings: tuple[Finding, ...]

    def at(self, score: Floats | float) -> Floats:
        distance = super().at(score) - self.median
        extra = np.interp(score, SCORES, LAPLACE) * np.where(np.less(score, 0), *self.extra) * self.unit
        return self.median + np.copysign(np.hypot(distance, extra), score) + self.jumps.offset(score) * self.unit

    def drawn(self, scores: Floats) -> Floats:
        return self._plain.drawn(scores) + self.at(scores) - self._plain.at(scores)

    def errors(self, of_mean: bool) -> Floats:
        errors = super().errors(of_mean)
        errors[::2] = np.hypot(errors[::2], np.hypot(self.extra.sum(axis=0), self.jumps.error) * self.unit)
        return errors

    @cached_property
    def _plain(self) -> PredictiveDistribution:
        return PredictiveDistribution(**_fields_of(self))


def widened(
    distribution: PredictiveDistribution,
    panel: Panel,
    fills: Floats,
    wanted: Mask,
    is_exact: Mask,
    fitted_range: Floats | None,
    causal: bool,
) -> PredictiveDistribution:
    """Return the distribution of the wanted cells, widened where a gap is a surprise.

    Args:
        is_exact: For each wanted cell, whether it follows from the readings in its row, and so holds no surprise.
        fitted_range: (2, column) the least and greatest readings of the fit, if that was on another table.
        causal: Whether the reading that ends a gap is unknown to its fills.
    """
    if panel.rows < _FEWEST_ROWS or not wanted.any():
        return distribution
    jumps = Jumps.none(wanted) if causal else Jumps.of(panel, fills, wanted)
    of_records = beyond_records(panel, wanted, causal)
    of_drivers, outside = beyond_drivers(panel, wanted, fitted_range)
    of_ends = np.zeros(len(of_drivers)) if causal else least_errors_at_ends(panel, wanted)
    if of_ends.any():
        stated = distribution.expected[1].sum(axis=0) / distribution.unit
        of_ends = np.sqrt(np.maximum(of_ends**2 - stated**2, 0)) / 2
    for spreads in jumps.below, jumps.above, of_records, of_drivers:
        spreads[..., is_exact] = 0
    outside &= np.bincount(distribution.column, of_drivers, panel.columns) > 0

    def findings() -> Iterator[Finding]:
        for cells, sentence in (jumps.error > 0, _JUMP), (of_records.any(axis=0), _RECORD):
            yield Finding(np.bincount(distribution.column, cells, panel.columns) > 0, sentence)
        yield Finding(np.any(outside, axis=0), _DRIVER, tuple(np.flatnonzero(outside.any(axis=1))))

    found = tuple(each for each in findings() if each.columns.any())
    if not found and not of_drivers.any() and not of_ends.any():
        return distribution
    extra = np.hypot(of_records, np.hypot(of_drivers, of_ends))
    return WidenedDistribution(**_fields_of(distribution), extra=extra, jumps=jumps, findings=found)


def _fields_of(distribution: PredictiveDistribution) -> dict[str, Any]:
    return {field.name: getattr(distribution, field.name) for field in fields(PredictiveDistribution)}
