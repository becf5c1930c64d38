"""The default method."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Panel
from gapweave.methods.base import Method, Model
from gapweave.methods.simple import LinearModel


@dataclass(frozen=True, kw_only=True)
class Weave(Method):
    """Linear interpolation, until the experts are in place."""

    def fit(self, panel: Panel, rng: np.random.Generator) -> Model:
        return LinearModel(np.nanmean(panel.values, axis=0), notes=("Filled by linear interpolation.",))
