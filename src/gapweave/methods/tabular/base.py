"""The base classes of the row-by-row baselines, which learn from a bounded sample of rows and fill in blocks."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.settings import require_whole
from gapweave.core.threads import in_threads
from gapweave.methods.base import Model, ScaledMethod

_BLOCK_ROWS = 2048
_FEWEST_OF_A_COLUMN = 200


@dataclass(frozen=True)
class RowModel(Model):
    def fill(self, panel: Panel) -> Floats:
        filled, incomplete = panel.values.copy(), np.flatnonzero(~panel.observed.all(axis=1))

        def fill_block(start: int) -> None:
            rows = incomplete[start : start + _BLOCK_ROWS]
            filled[rows] = self.fill_rows(filled[rows])

        in_threads("Filling", fill_block, range(0, len(incomplete), _BLOCK_ROWS))
        return filled

    @abstractmethod
    def fill_rows(self, values: Floats) -> Floats:
        """Fill each standardised row from its own observed cells."""


@dataclass(frozen=True, kw_only=True)
class RowMethod(ScaledMethod):
    """A method that models the columns of a row jointly. It learns from a random ``sample`` of the rows."""

    sample: int = 10_000

    def __post_init__(self) -> None:
        require_whole(self, "sample")

    def fit_scaled(self, panel: Panel, rng: np.random.Generator) -> RowModel:
        observed = panel.observed
        rows = np.flatnonzero(observed.any(axis=1))
        empty = panel.rows - len(rows)
        if len(rows) > self.sample:
            rows = rng.permutation(rows)
            needed = observed[rows] & (np.cumsum(observed[rows], axis=0, dtype=np.int32) <= _FEWEST_OF_A_COLUMN)
            rows = np.union1d(rows[: self.sample], rows[needed.any(axis=1)])
        model = self.fit_rows(panel.values[rows], rng)
        note = f"This method reads only a cell's own row, so rows with no value ({empty:,}) got the column means."
        return replace(model, notes=(*model.notes, note)) if empty else model

    @abstractmethod
    def fit_rows(self, values: Floats, rng: np.random.Generator) -> RowModel:
        """Fit a model to standardised rows."""
