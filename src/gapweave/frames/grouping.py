"""How the groups of a panel are given to a method: side by side, one after another, or one by one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.frames.wording import spelled

MOST_LINKED_CELLS = 200_000_000
_MOST_LINKED_COLUMNS = 500
_ROWS_PER_LINKED_COLUMN = 10
_MOST_SEPARATE, _FEWEST_SEPARATE_ROWS = 20, 200

EXPLANATIONS = {
    "linked": "linked: modelled side by side, each informing the others",
    "pooled": "pooled: served by one model, each at its own level",
    "separate": "separate: modelled one by one",
}


def observations(panel: Panel) -> Indices:
    """(group, column): how many cells are observed."""
    return np.add.reduceat(panel.observed, panel.offsets[:-1], dtype=np.int32)


def choose_grouping(panel: Panel, dated: bool) -> str:
    groups = len(panel.sizes)
    columns = groups * panel.columns
    if dated and columns <= _MOST_LINKED_COLUMNS:
        shared = len(np.unique(panel.times))
        if shared >= max(_ROWS_PER_LINKED_COLUMN * columns, 50) and panel.rows >= shared * max(0.5 * groups, 1.5):
            return "linked"
    seen = observations(panel) > 0
    complete = (seen.all(axis=0) | ~seen.any(axis=0)).all()
    few_and_long = groups <= _MOST_SEPARATE and panel.sizes.min() >= _FEWEST_SEPARATE_ROWS
    return "separate" if complete and few_and_long else "pooled"


@dataclass(frozen=True)
class Part:
    """Rows of a panel that one model fills.

    Attributes:
        rows: Which they are.
        times, offsets: Those of the panel that the model sees.
        cell: For linked groups, the row of that panel and the group that each of the rows goes to.
    """

    rows: slice
    times: Floats
    offsets: Indices
    cell: tuple[Indices, Indices] | None = None

    def arranged(self, cells: Any) -> Any:
        """Values or a mask of the whole panel, as the model sees them."""
        if self.cell is None:
            return cells[self.rows]
        shape = len(self.times), self.cell[1].max() + 1, cells.shape[1]
        wide = np.full(shape, False if cells.dtype == bool else np.nan)
        wide[self.cell] = cells
        return wide.reshape(len(wide), -1)

    def restored(self, values: Floats, columns: int) -> Floats:
        return values if self.cell is None else values.reshape(len(values), -1, columns)[self.cell]


def parts_of(panel: Panel, stretches: Indices, grouping: str) -> list[Part]:
    """``stretches`` are the panel's offsets, with further splits inside its groups."""
    if grouping == "pooled":
        return [Part(slice(None), panel.times, stretches)]
    if grouping == "separate":
        ends = np.searchsorted(stretches, panel.offsets)
        return [
            Part(rows, panel.times[rows], stretches[first : last + 1] - rows.start)
            for rows, first, last in zip(panel.spans(), ends[:-1], ends[1:], strict=True)
        ]
    times, row = np.unique(panel.times, return_inverse=True)
    if (cells := len(times) * len(panel.sizes) * panel.columns) > MOST_LINKED_CELLS:
        raise DataError(
            f"Side by side the groups would take {cells:,} cells, and the limit is {MOST_LINKED_CELLS:,}. "
            f"Use {spelled('groups', 'pooled')}."
        )
    # The series breaks wherever no stretch of any group runs on.
    covered = np.zeros(len(times) + 1, dtype=np.int64)
    np.add.at(covered, row[stretches[:-1]] + 1, 1)
    np.subtract.at(covered, row[stretches[1:] - 1] + 1, 1)
    return [Part(slice(None), times, np.flatnonzero(np.cumsum(covered) == 0), (row, panel.group_of_row))]


def extremes(panel: Panel) -> tuple[Floats, Floats]:
    """(group, column): the least and the greatest observation, or NaN."""
    return np.fmin.reduceat(panel.values, panel.offsets[:-1]), np.fmax.reduceat(panel.values, panel.offsets[:-1])


def static_columns(panel: Panel) -> Mask:
    """Columns such as a station's height or a patient's age, which are seen repeatedly and never change in a group."""
    least, greatest = extremes(panel)
    return ~(greatest > least).any(axis=0) & ((observations(panel) > 1).sum(axis=0) >= 2)
