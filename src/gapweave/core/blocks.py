"""Limit the work on a large panel: fit to a sample of its stretches, and fill it in overlapping blocks."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gapweave.core.panel import Indices, Panel

LEAST_CONTEXT = 400
"""The fewest rows that a fill reads on each side of a block."""

# Enough for a dozen weeks of half-hours. Beyond that, more groups teach more than longer stretches.
_AMPLE_ROWS = 4100


def sample(panel: Panel, rows: int, stretches: int = 4) -> Panel:
    """About ``rows`` rows, as evenly spread stretches that together hold a fair part of every column."""
    if panel.rows <= rows:
        return panel
    chosen = sampled_rows(panel, rows, stretches)
    runs = np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1)
    return Panel.joined([panel.stretch(slice(run[0], run[-1] + 1)) for run in runs])


def sampled_rows(panel: Panel, rows: int, stretches: int = 4) -> Indices:
    """Return the rows of the panel that make up its ``sample``."""
    if panel.rows <= rows:
        return np.arange(panel.rows)
    stretches = max(stretches, min(len(panel.sizes), rows // min(int(panel.sizes.max()), _AMPLE_ROWS), 64))
    length = rows // stretches
    chosen = np.zeros(panel.rows, dtype=bool)
    for start in np.linspace(0, panel.rows - length, stretches).astype(int):
        chosen[start : start + length] = True
    for column in panel.observed.T:
        if (column & chosen).sum() <= min(column.sum(), length) // 4:
            middle = np.flatnonzero(column)[column.sum() // 2]
            chosen[max(middle - length // 2, 0) : middle + length // 2 + 1] = True
    return np.flatnonzero(chosen)


class Block(NamedTuple):
    rows: slice
    wider: slice

    @property
    def inner(self) -> slice:
        """Where the block's own rows lie in the wider stretch."""
        return slice(self.rows.start - self.wider.start, self.rows.stop - self.wider.start)


def blocks(panel: Panel, rows: int, context: int) -> list[Block]:
    """Blocks of about ``rows`` rows, each with the wider stretch that adds ``context`` rows of its own groups."""
    edges = np.linspace(0, panel.rows, -(-panel.rows // rows) + 1).astype(int).tolist()
    cuts = []
    for start, stop in pairwise(edges):
        first, last = np.searchsorted(panel.offsets, [start + 1, stop])
        wider = max(start - context, int(panel.offsets[first - 1])), min(stop + context, int(panel.offsets[last]))
        cuts.append(Block(slice(start, stop), slice(*wider)))
    return cuts
