"""The interface of causal models."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.stream import Batch, Portion, Stream, continuing, from_the_start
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

    def advance(self, panel: Panel, stream: Stream, slots: Indices | None = None) -> Floats:
        """The values with their gaps filled, where the rows continue ``stream``, which is updated in place.

        ``slots`` holds the stream's number for each of the panel's groups, by default 0, 1, 2... A number that the
        stream has not met starts a new group.
        """
        slots = np.arange(len(panel.sizes)) if slots is None else np.array(slots, dtype=np.intp)
        return self._predicted(panel, continuing(panel, stream, slots, self.on_grid))[0]

    @abstractmethod
    def predict_batch(self, batch: Batch) -> Floats:
        """(layer, row, column) finite at every missing cell. Other cells are not read."""

    def _predicted(self, panel: Panel, portions: Iterable[Portion]) -> Floats:
        predicted = np.empty((self.layers, *panel.values.shape))
        for batch, rows, places in portions if panel.rows else ():
            predicted[:, rows] = self.predict_batch(batch)[:, places]
        np.copyto(predicted[0], panel.values, where=panel.observed)
        return predicted
