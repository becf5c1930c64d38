"""The interface of causal models."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from gapweave.core.batches import Batch, continuing, from_the_start
from gapweave.core.panel import Floats, Panel
from gapweave.core.past import Past
from gapweave.methods.base import Model


@dataclass(frozen=True)
class CausalModel(Model):
    """A model whose fills depend on no later row, and so not on how the rows are divided into batches.

    Attributes:
        on_grid: Whether it counts rows, so that the steps which the times skip are gaps to it.
    """

    layers: ClassVar[int] = 1
    """How many figures it gives for each cell. The first is the fill."""

    on_grid: bool = field(default=False, kw_only=True)

    def fill(self, panel: Panel) -> Floats:
        return self._predicted(panel, from_the_start(panel, self.on_grid))[0]

    def advance(self, panel: Panel, past: Past) -> Floats:
        """Return the values with their gaps filled, and bring the past that they continue up to date."""
        return self._predicted(panel, continuing(panel, past, self.on_grid))[0]

    @abstractmethod
    def predict_batch(self, panel: Panel, past: Past) -> Floats:
        """(layer, row, column) finite at every missing cell. Other cells are not read."""

    def _predicted(self, panel: Panel, batches: Iterable[Batch]) -> Floats:
        predicted = np.empty((self.layers, *panel.values.shape))
        for batch in batches if panel.rows else ():
            predicted[:, batch.rows] = self.predict_batch(batch.panel, batch.past)[:, batch.places]
        np.copyto(predicted[0], panel.values, where=panel.observed)
        return predicted
