"""One network on one filled series (Eq. 2.4)."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Panel
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.forecasters.members import PerceptronEnsemble, PerceptronSettings
from gapweave.methods.registry import FILLERS


@dataclass(frozen=True, kw_only=True)
class Mlp(PerceptronSettings, Forecaster):
    """A small network for each column, which predicts a value from those before it, once their gaps are filled.

    Attributes:
        filler: Any fill method, by name or configured.
    """

    filler: str | Method = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        FILLERS.resolve(self.filler)

    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> PerceptronEnsemble:
        filler = FILLERS.resolve(self.filler)
        member = self.train(filler, panel, rng)
        return PerceptronEnsemble((member,), {FILLERS.name_of(filler): np.ones(panel.columns)}, notes=member.notes)
