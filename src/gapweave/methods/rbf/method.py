"""The two methods and their model."""

import hashlib
from dataclasses import dataclass, fields

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.scaling import Scaler
from gapweave.methods.base import Method, Model
from gapweave.methods.rbf.function import GaussianSum
from gapweave.methods.rbf.stages import StageSettings, fit_stages


@dataclass(frozen=True)
class RbfModel(Model):
    method: "MimRbfnn"
    scaler: Scaler
    seed: int
    digest: str
    function: GaussianSum

    def curve(self, panel: Panel) -> Floats:
        """The continuous function at every row of the panel, observed or not."""
        function = self.function if _digest(panel) == self.digest else self.method.function(panel, self.scaler, self.seed)
        return self.scaler.undo(function.at(panel.times, panel.offsets))

    def fill(self, panel: Panel) -> Floats:
        return self.curve(panel)


def _digest(panel: Panel) -> str:
    digest = hashlib.sha256()
    for part in panel.values, panel.times, panel.offsets:
        digest.update(np.ascontiguousarray(part))
    return digest.hexdigest()


@dataclass(frozen=True, kw_only=True)
class MimRbfnn(StageSettings, Method):
    """A sum of Gaussians in time, whose centres and widths all columns share."""

    def fit(self, panel: Panel, rng: np.random.Generator) -> RbfModel:
        scaler = Scaler.standard(panel.values)
        seed = int(rng.integers(2**32))
        return RbfModel(self, scaler, seed, _digest(panel), self.function(panel, scaler, seed))

    def function(self, panel: Panel, scaler: Scaler, seed: int) -> GaussianSum:
        panel = panel.with_values(scaler.apply(panel.values))
        totals = np.add.reduceat(np.nan_to_num(panel.values), panel.offsets[:-1])
        levels = totals / np.maximum(np.add.reduceat(panel.observed, panel.offsets[:-1], dtype=int), 1)
        return fit_stages(panel, levels, self, np.random.default_rng(seed))
