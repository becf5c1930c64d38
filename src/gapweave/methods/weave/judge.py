"""From the evidence on a cell to its fill: the blend, corrected as far as practice supports."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.core.practice import Practice
from gapweave.methods.gaussian.warp import Warp
from gapweave.methods.weave.blend import Blend
from gapweave.methods.weave.corrector import Corrector
from gapweave.methods.weave.evidence import Evidence

_CELLS_OF_A_SMALL_EVENT = 20
_OUTAGES_FOR_HALF_TRUST = 400
_NEAR_ZERO = 0.05


@dataclass(frozen=True)
class Judge:
    """Estimates are warped.

    The cells of one outage err together, so they count as little more than one example. Large events therefore
    weigh less in training, and corrections are damped in outages so large that practice can have held only a few.

    Attributes:
        width: The columns of a cluster.
        zero: What a raw 0 is in each column.
    """

    corrector: Corrector
    practice_cells: int
    width: int
    zero: Floats

    @classmethod
    def fit(
        cls, evidence: Evidence, truth: Floats, warp: Warp, width: int, rng: np.random.Generator, **training: Any
    ) -> tuple[Self, Indices, Floats]:
        """The judge; the cells that its corrector never saw; and its assessment of those.

        ``training`` goes to ``Corrector.fit``.
        """
        # Errors count in each column's own units, whatever root was taken of it.
        importance = warp.slope(evidence.experts["regression"], evidence.column)
        blend = Blend.fit(evidence, truth, importance)
        importance /= (1 + _event_cells(evidence, width) / _CELLS_OF_A_SMALL_EVENT) ** (2 / 3)
        corrector, unseen, corrected = Corrector.fit(
            blend, evidence, truth, importance, len(warp.zero), rng, **training
        )
        judge = cls(corrector, len(truth), width, warp.zero)
        return judge, unseen, judge._settled(corrected, evidence[unseen])

    def assess(self, evidence: Evidence) -> Floats:
        """(3, cell) the estimates, and their spreads below and above."""
        return self._settled(self.corrector.assess(evidence), evidence)

    def _settled(self, assessed: Floats, evidence: Evidence) -> Floats:
        examples = self.practice_cells / _event_cells(evidence, self.width)
        doubt = _outage(evidence) * _OUTAGES_FOR_HALF_TRUST / (_OUTAGES_FOR_HALF_TRUST + examples)
        estimate = assessed[0] + doubt * (self.corrector.encoder.blend.estimate(evidence) - assessed[0])
        # Exact zeros, not near ones, where the gap lies between zeros or the like seasons all hold them.
        zero, linear = self.zero[evidence.column], evidence.experts["linear"]
        witness = np.minimum(np.abs(linear - zero), np.abs(evidence.hints.get("similar seasons", linear) - zero))
        estimate = np.where((witness < 1e-3) & (np.abs(estimate - zero) < _NEAR_ZERO), zero, estimate)
        return np.vstack([estimate, assessed[1:]])


def practice_of(evidence: Evidence, truth: Floats, assessed: Floats, linear: Floats, warp: Warp) -> Practice:
    """From cells' warped truth and assessment, and their raw fills by linear interpolation."""
    raw, actual = warp.undo_assessed(assessed, evidence.column), warp.undo(truth, evidence.column)
    return Practice(evidence.row, evidence.column, evidence.gap_class, actual, raw[0], linear, raw[1:])


def _outage(evidence: Evidence) -> Floats | float:
    """Near 1 where the rest of the row is out too, and near 0 where most of it is there or there is no more."""
    return (1 - evidence.context.get("row seen", 1.0)) ** 3


def _event_cells(evidence: Evidence, width: int) -> Floats:
    """About how many cells go missing, and err, together with each cell."""
    return 2.0 ** (evidence.gap_class // 2) * (1 + (width - 1) * _outage(evidence))
