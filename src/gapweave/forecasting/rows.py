"""Shortening and lengthening every group of a panel at once."""

from dataclasses import replace

import numpy as np

from gapweave.core.panel import Indices, Panel


def between(panel: Panel, starts: Indices, stops: Indices) -> Panel:
    """The rows ``start <= row < stop`` of each group. A group that keeps none is dropped."""
    row, group = np.arange(panel.rows), panel.group_of_row
    kept = (row >= starts[group]) & (row < stops[group])
    offsets = np.unique(np.append(0, np.cumsum(kept))[panel.offsets])
    return replace(panel, values=panel.values[kept], times=panel.times[kept], offsets=offsets)


def lengthened(panel: Panel, rows: int) -> Panel:
    """The panel with so many empty rows after each group."""
    ends = np.repeat(panel.offsets[1:], rows)
    times = panel.times[ends - 1] + np.tile(np.arange(1, rows + 1), len(panel.sizes))
    return replace(
        panel,
        values=np.insert(panel.values, ends, np.nan, axis=0),
        times=np.insert(panel.times, ends, times),
        offsets=panel.offsets + rows * np.arange(len(panel.offsets)),
    )
