"""Cutting a panel into the windows that networks read."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel

PADDING = -1


def window_rows(offsets: Indices, window: int, stride: int, rng: np.random.Generator | None = None) -> Indices:
    """The (step, window) rows of windows that cover every group, each within its own.

    Windows start ``stride`` rows apart, at a random phase if ``rng`` is given, and those that would stick out are
    moved in. A group shorter than a window gets one, which ends in `PADDING`.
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
    """Windows side by side. Padding reads as further rows in which everything is missing.

    Attributes:
        values: (step, window, column) what the network sees, NaN where missing.
        times: (step, window) counted from each window's first row.
        targets: Like ``values``: what the network should answer, NaN where nothing is asked.
        curve: Like ``values``: the continuous function, for the network that reads one.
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
class Exercise:
    """What a network is shown of a panel, and the values that it should answer with.

    Attributes:
        shown: The panel without the cells that are kept from the network.
        targets: (row, column), NaN where nothing is asked.
        curve: (row, column) the continuous function of ``shown``, for the network that reads one.
    """

    shown: Panel
    targets: Floats
    curve: Floats | None = None

    @classmethod
    def of(cls, panel: Panel, hidden: Mask | None = None) -> Self:
        """Ask for the hidden cells; or, with none given, for the very cells that are shown."""
        if hidden is None:
            return cls(panel, panel.values)
        return cls(panel.hiding(hidden), panel.hiding(~hidden).values)

    def batch(self, rows: Indices) -> WindowBatch:
        padding = rows == PADDING

        def cut(array: Floats, beyond: float) -> Floats:
            windows = array[rows].astype(np.float32)
            windows[padding] = beyond
            return windows

        steps = np.diff(self.shown.times[rows], axis=0, prepend=self.shown.times[rows[:1]])
        times = np.cumsum(np.where(padding, 1.0, steps), axis=0)
        curve = None if self.curve is None else cut(self.curve, 0.0)
        return WindowBatch(cut(self.shown.values, np.nan), times, cut(self.targets, np.nan), curve)
