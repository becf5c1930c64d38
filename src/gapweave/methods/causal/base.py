"""The interface of causal models."""

from abc import abstractmethod
from dataclasses import dataclass, field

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

    on_grid: bool = field(default=False, kw_only=True)

    def fill(self, panel: Panel) -> Floats:
        edges = panel.offsets[:-1:_GROUPS_AT_ONCE].tolist()
        parts = (panel.stretch(slice(*ends)) for ends in zip(edges, [*edges[1:], panel.rows], strict=True))
        return np.concatenate([panel.values[:0], *(self.advance(part, Stream()) for part in parts)])

    def advance(self, panel: Panel, stream: Stream, slots: Indices | None = None) -> Floats:
        """The values with their gaps filled, where the rows continue ``stream``, which is updated in place.

        ``slots`` holds the stream's number for each of the panel's groups, by default 0, 1, 2... A number that the
        stream has not met starts a new group.
        """
        filled = panel.values.copy()
        if panel.rows:
            slots = np.arange(len(panel.sizes)) if slots is None else np.asarray(slots, dtype=np.intp)
            for batch, rows, places in batches(panel, stream, slots, self.on_grid):
                np.copyto(filled[rows], self.fill_batch(batch)[places], where=np.isnan(filled[rows]))
        return filled

    @abstractmethod
    def fill_batch(self, batch: Batch) -> Floats:
        """A finite value for every missing cell. Other cells are not read."""
