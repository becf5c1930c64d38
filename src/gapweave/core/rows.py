"""Shortening and lengthening every group of a panel at once, and counting rows from its last reading."""

from dataclasses import replace

import numpy as np

from gapweave.core.panel import Indices, Panel
from gapweave.core.practice import class_of_gap


def between(panel: Panel, starts: Indices, stops: Indices) -> Panel:
    """The rows ``start <= row < stop`` of each group. A group that keeps none is dropped."""
    row, group = np.arange(panel.rows), panel.group_of_row
    kept = (row >= starts[group]) & (row < stops[group])
    offsets = np.unique(np.append(0, np.cumsum(kept))[panel.offsets])
    return replace(panel, values=panel.values[kept], times=panel.times[kept], offsets=offsets)


def latest(panel: Panel, rows: int) -> Panel:
    """The last so many rows of each group."""
    return between(panel, panel.offsets[1:] - rows, panel.offsets[1:])


def silences(panel: Panel) -> Indices:
    """For each row, how many rows back its group's latest reading of any column lies; 0 before the first."""
    row = np.arange(panel.rows)
    last = np.maximum.accumulate(np.where(panel.observed.any(axis=1), row, -1))
    return np.where(last < panel.offsets[panel.group_of_row], 0, row - last)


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


def class_of_lead(lead: Indices) -> Indices:
    """Return the gap class of a forecast, which counts as a gap in whole rows that has lasted ``lead`` steps."""
    return class_of_gap(lead, np.ones_like(lead, dtype=bool))
