"""Bounded work: fit on a sample of stretches, and fill in blocks with context."""

from collections.abc import Callable

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.progress import track


def sample_stretches(panel: Panel, rows: int, stretches: int = 4) -> list[slice]:
    """About ``rows`` rows, as evenly spread stretches that together hold some observations of every column."""
    if panel.rows <= rows:
        return [slice(0, panel.rows)]
    length = rows // stretches
    chosen = np.zeros(panel.rows, dtype=bool)
    for start in np.linspace(0, panel.rows - length, stretches).astype(int):
        chosen[start : start + length] = True
    observed = panel.observed
    for column in observed.T:
        if (column & chosen).sum() < min(column.sum(), length) // 4 + 1:
            start = int(np.median(np.flatnonzero(column), overwrite_input=True))
            start = int(np.flatnonzero(column[: start + 1])[-1]) - length // 2
            chosen[max(start, 0) : start + length] = True
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def sample(panel: Panel, rows: int) -> Panel:
    """The panel itself if it is small enough, or else its sampled stretches as separate groups."""
    return Panel.joined([panel.stretch(stretch) for stretch in sample_stretches(panel, rows)])


def fill_in_blocks(panel: Panel, fill: Callable[[Panel], Floats], rows: int, context: int) -> Floats:
    """Apply ``fill`` to blocks of about ``rows`` rows, each seeing ``context`` rows beyond both of its ends."""
    filled = panel.values.copy()
    edges = np.linspace(0, panel.rows, -(-panel.rows // rows) + 1).astype(int)
    for block in track("Filling", range(len(edges) - 1)):
        start, stop = edges[block : block + 2]
        if np.isnan(filled[start:stop]).any():
            first = max(start - context, 0)
            filled[start:stop] = fill(panel.stretch(slice(first, stop + context)))[start - first : stop - first]
    return filled
