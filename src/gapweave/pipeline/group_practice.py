"""Practice cells as a user reads them: each with its group, and in its column's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.panel import Indices
from gapweave.core.practice import Practice
from gapweave.core.scaling import Scaler
from gapweave.pipeline.grouping import Series
from gapweave.tables.group_keys import Label


@dataclass(frozen=True)
class GroupPractice:
    """The practice cells of one model.

    Attributes:
        labels: Those of the groups that have practice cells.
        group: For each cell, the place of its group among the labels.
    """

    cells: Practice
    labels: Sequence[Label]
    group: Indices

    @classmethod
    def of(cls, cells: Practice, series: Series, source: Indices, slot: Indices, units: Scaler | None) -> Self:
        """Locate the cells of a part, given its index map to the series and the units in which it was seen."""
        rows = source[cells.row, slot[cells.column]]
        groups, group = np.unique(np.searchsorted(series.panel.offsets, rows, "right") - 1, return_inverse=True)
        if units:
            own = Scaler(units.centre[cells.row, cells.column], units.scale[cells.row, cells.column])
            truth, fill, linear = map(own.undo, (cells.truth, cells.fill, cells.linear))
            cells = replace(cells, truth=truth, fill=fill, linear=linear, spread=cells.spread * own.scale)
        return cls(cells, [series.labels[at] for at in groups], group)

    def numbers_in(self, place: dict[Label, int]) -> Indices:
        """Return the number of each cell's group in some table, or -1 if that lacks the group."""
        return np.array([place.get(label, -1) for label in self.labels])[self.group]
