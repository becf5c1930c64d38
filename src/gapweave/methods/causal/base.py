"""The interface of causal models."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.methods.base import Model
from gapweave.methods.causal.stream import Batch, Stream, batches

_GROUPS_AT_ONCE = 512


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
        return self._whole_pass(panel)[0]

    def advance(self, panel: Panel, stream: Stream, slots: Indices | None = None) -> Floats:
        """The values with their gaps filled, where the rows continue ``stream``, which is updated in place.

        ``slots`` holds the stream's number for each of the panel's groups, by default 0, 1, 2... A number that the
        stream has not met starts a new group.
        """
        assessed = np.empty((self.layers, *panel.values.shape))
        self._advance(panel, stream, np.arange(len(panel.sizes)) if slots is None else slots, assessed)
        return assessed[0]

    @abstractmethod
    def assess_batch(self, batch: Batch) -> Floats:
        """(layer, row, column) finite at every missing cell. Other cells are not read."""

    def _whole_pass(self, panel: Panel) -> Floats:
        """A few groups at a time, since a group's state may be larger than its rows."""
        assessed = np.empty((self.layers, *panel.values.shape))
        edges = [*panel.offsets[:-1:_GROUPS_AT_ONCE].tolist(), panel.rows]
        for rows in map(slice, edges, edges[1:]):
            part = panel.stretch(rows)
            self._advance(part, Stream(), np.arange(len(part.sizes)), assessed[:, rows])
        return assessed

    def _advance(self, panel: Panel, stream: Stream, slots: Indices, assessed: Floats) -> None:
        if panel.rows:
            for batch, rows, places in batches(panel, stream, np.array(slots, dtype=np.intp), self.on_grid):
                assessed[:, rows] = self.assess_batch(batch)[:, places]
            np.copyto(assessed[0], panel.values, where=panel.observed)
