"""Cutting a panel into the windows that networks read."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel

PADDING = -1


def window_rows(offsets: Indices, window: int, stride: int, rng: np.random.Generator | None = None) -> Indices:
    """Return the (step, window) row numbers of windows that cover every group. No window crosses two groups.

    Windows start ``stride`` rows apart, at a random offset if ``rng`` is given. One that would overhang its group is
    moved inside it. A group shorter than a window gets a single window, which ends in `PADDING`.
    """
    slack = np.maximum(np.diff(offsets) - window, 0)
    phase = np.zeros_like(slack) if rng is None else rng.integers(stride, size=len(slack)) * (slack > 0)
    counts = -(-(slack + phase) // stride) + 1
    group = np.repeat(np.arange(len(slack)), counts)
    rank = np.arange(len(group)) - (np.cumsum(counts) - counts)[group]
    rows = offsets[group] + np.clip(rank * stride - phase[group], 0, slack[group]) + np.arange(window)[:, None]
    return np.where(rows < offsets[group + 1], rows, PADDING)


@dataclass(frozen=True)
class WindowBatch:
    """A batch of windows. Padding appears as further rows in which everything is missing.

    Attributes:
        values: (step, window, column) the network's inputs, with NaN where they are missing.
        times: (step, window) the time since each window's first row.
        targets: The values to predict, shaped like ``values``, with NaN in cells that do not enter the loss.
        curve: The continuous function, shaped like ``values``, if the network reads one.
    """

    values: Floats
    times: Floats
    targets: Floats
    curve: Floats | None = None

    @cached_property
    def time_gaps(self) -> Floats:
        """(direction, step, window, column) the time since the last observation, reading forward and backward."""
        observed = ~np.isnan(self.values)
        forward = _time_since_observed(observed, self.times)
        return np.stack([forward, _time_since_observed(observed[::-1], self.times[-1] - self.times[::-1])])


def _time_since_observed(observed: Mask, times: Floats) -> Floats:
    times = times.astype(np.float32)[..., None]
    latest = np.zeros(observed.shape, dtype=np.float32)
    latest[1:] = (observed * times)[:-1]
    # A loop over whole rows is several times as fast as `np.maximum.accumulate` along the first axis.
    for previous, current in pairwise(latest):
        np.maximum(previous, current, out=current)
    return times - latest


@dataclass(frozen=True)
class Examples:
    """The inputs that a network is given, and the targets that it should predict from them.

    Attributes:
        inputs: The panel without the cells that are hidden from the network.
        targets: (row, column) the values to predict, with NaN in cells that do not enter the loss.
        curve: (row, column) the continuous function of ``inputs``, if the network reads one.
    """

    inputs: Panel
    targets: Floats
    curve: Floats | None = None

    @classmethod
    def of(cls, panel: Panel, hidden: Mask | None = None) -> Self:
        """Make the hidden cells the targets. If none are given, the targets are the inputs themselves."""
        if hidden is None:
            return cls(panel, panel.values)
        return cls(panel.hiding(hidden), panel.hiding(~hidden).values)

    def batch(self, rows: Indices) -> WindowBatch:
        padding = rows == PADDING

        def cut(array: Floats, beyond: float) -> Floats:
            windows = array[rows].astype(np.float32)
            windows[padding] = beyond
            return windows

        steps = np.diff(self.inputs.times[rows], axis=0, prepend=self.inputs.times[rows[:1]])
        times = np.cumsum(np.where(padding, 1.0, steps), axis=0)
        curve = None if self.curve is None else cut(self.curve, 0.0)
        return WindowBatch(cut(self.inputs.values, np.nan), times, cut(self.targets, np.nan), curve)
