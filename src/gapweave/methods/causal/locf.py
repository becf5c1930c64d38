"""The last observation carried forward, and never back."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.past import Past
from gapweave.methods.base import Method
from gapweave.methods.causal.base import CausalModel


@dataclass(frozen=True)
class CausalLocfModel(CausalModel):
    means: Floats

    def predict_batch(self, panel: Panel, past: Past) -> Floats:
        carried = past.latest("last", panel.values)
        return np.where(np.isnan(carried), self.means, carried)[None]


@dataclass(frozen=True, kw_only=True)
class CausalLocf(Method):
    """The last observation carried forward; before the first, the column's mean at the fit."""

    def fit(self, panel: Panel, rng: np.random.Generator) -> CausalLocfModel:
        return CausalLocfModel(np.nanmean(panel.values, axis=0))


def locf_instead(panel: Panel) -> CausalLocfModel:
    note = "There is too little data to learn from or to practise on, so the last observation was carried forward."
    return CausalLocfModel(np.nanmean(panel.values, axis=0), notes=(note,))
