"""The last observation carried forward, and never back."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.geometry import Neighbours, values_at
from gapweave.core.panel import Floats, Panel
from gapweave.core.stream import Batch
from gapweave.methods.base import Method
from gapweave.methods.causal.base import CausalModel


@dataclass(frozen=True)
class CausalLocfModel(CausalModel):
    means: Floats

    def predict_batch(self, batch: Batch) -> Floats:
        panel, last = batch.panel, batch.remembered("last", len(self.means), initial=np.nan)
        before = Neighbours.of(panel).before
        carried = np.where(before < 0, last[batch.slots[panel.group_of_row]], values_at(panel.values, before))
        last[batch.slots] = carried[panel.offsets[1:] - 1]
        return np.where(np.isnan(carried), self.means, carried)[None]


@dataclass(frozen=True, kw_only=True)
class CausalLocf(Method):
    """The last observation carried forward; before the first, the column's mean at the fit."""

    def fit(self, panel: Panel, rng: np.random.Generator) -> CausalLocfModel:
        return CausalLocfModel(np.nanmean(panel.values, axis=0))


def locf_instead(panel: Panel) -> CausalLocfModel:
    note = "There is too little data to learn from or to practise on, so the last observation was carried forward."
    return CausalLocfModel(np.nanmean(panel.values, axis=0), notes=(note,))
