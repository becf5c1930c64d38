"""What the causal forms of ``gaussian`` and ``weave`` share: from raw batches to evidence, and from estimates back."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from gapweave.core.calibration import Calibration, Doubt
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.practice import Practice
from gapweave.methods.base import Assessment
from gapweave.methods.causal import recurrences
from gapweave.methods.causal.base import CausalModel
from gapweave.methods.causal.rehearsal import Witness
from gapweave.methods.causal.stream import Batch, from_the_start
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.gaussian.warp import LONGEST_FAILURE, Warp
from gapweave.methods.weave.evidence import Evidence
from gapweave.methods.weave.judge import practice_of

# In standard deviations. An overflow would stay in the stream for ever.
_FARTHEST = 1e6


@dataclass(frozen=True)
class ClusteredModel(CausalModel):
    """It works on each warped cluster of columns. Its layers are the fill, the median, and the two spreads.

    Attributes:
        witnesses: One for each cluster.
        of_mean: Whether the fills are means, which takes a calibration.
    """

    layers: ClassVar[int] = 4

    layout: Layout
    witnesses: tuple[Witness, ...]
    of_mean: bool

    @abstractmethod
    def judged(self, evidence: Evidence) -> Floats:
        """(3, cell) warped medians, and their spreads below and above."""

    def calibrated(self, evidence: Evidence, truth: Floats, unseen: Indices | slice, assessed: Floats) -> Self:
        """From all practice cells with their warped truth, and the assessment of those that the model never saw."""
        warp = self.layout.warp

        def practice(cells: Indices | slice, outcome: Floats) -> Practice:
            some = evidence[cells]
            return practice_of(some, truth[cells], outcome, warp.undo(some.experts["linear"], some.column), warp)

        calibration = Calibration.fit(practice(unseen, assessed), len(warp.zero))
        if not self.of_mean:
            return replace(self, calibration=calibration)
        return replace(self, calibration=calibration.balanced(practice(slice(None), self.judged(evidence))))

    def assess(self, panel: Panel) -> Assessment:
        assessed = self._assessed(panel, from_the_start(panel, self.on_grid))
        return Assessment(
            assessed[0], assessed[2:] if self.calibration else None, assessed[1] if self.of_mean else None
        )

    def assess_batch(self, batch: Batch) -> Floats:
        warp, panel = self.layout.warp, batch.panel
        warped = warp.warped(panel.hiding(_failed_readings(batch, warp)).values).clip(-_FARTHEST, _FARTHEST)
        assessed = np.zeros((self.layers, *warped.shape))
        for number, (cluster, witness) in enumerate(zip(self.layout.clusters, self.witnesses, strict=True)):
            part = batch.holding(warped.take(cluster, axis=1), f"{number} ")
            evidence = witness.evidence(part, np.isnan(part.panel.values))
            if len(evidence.row):
                evidence = replace(evidence, column=cluster[evidence.column])
                assessed[:, evidence.row, evidence.column] = self._layers(evidence)
        return assessed

    def _layers(self, evidence: Evidence) -> Floats:
        raw = self.layout.warp.undo_assessed(self.judged(evidence), evidence.column)
        fill = raw[0]
        if self.of_mean and self.calibration:
            fill = Doubt(self.calibration, evidence.column, evidence.gap_class, fill, raw[1:]).mean()
        # Sums round differently in batches of different sizes. Dropping digits that mean nothing hides that.
        mantissa, exponent = np.frexp([fill, *raw])
        return np.ldexp(mantissa.astype(np.float32).astype(float), exponent)


def _failed_readings(batch: Batch, warp: Warp) -> Mask:
    """Readings far outside the usual range, with no rise towards them and no echo in another column.

    Whether they will last is not yet known, so only the first few are doubted.
    """
    panel = batch.panel
    far, unusual = warp.outliers(panel.values)
    suspect = far & (unusual.sum(axis=1, keepdims=True) == 1)
    state = batch.remembered("doubted", panel.columns)
    return recurrences.doubted(state, panel.observed, unusual, suspect, LONGEST_FAILURE, panel.offsets, batch.slots)
