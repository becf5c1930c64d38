"""Looking back through a table whose earlier rows may have come in earlier batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.stream import Stream

_FADE, _FADING_BLOCK = 0.98, 256


@dataclass(frozen=True)
class Past:
    """Running values down the groups of a panel, which continue from a stream and bring it up to date.

    Each name is to be used once for a batch.
    """

    offsets: Indices
    stream: Stream
    slots: Indices

    @classmethod
    def fresh(cls, panel: Panel) -> Self:
        return cls(panel.offsets, Stream(), np.arange(len(panel.sizes)))

    @cached_property
    def group(self) -> Indices:
        return np.repeat(np.arange(len(self.slots)), np.diff(self.offsets))

    @cached_property
    def _is_one_step(self) -> bool:
        """Whether each group has just one row, as is usual in a live stream. A recurrence then needs no scan."""
        return len(self.group) == len(self.slots) and bool((self.offsets[1:] > self.offsets[:-1]).all())

    def latest(self, name: str, values: Floats, strictly_before: bool = False) -> Floats:
        """For each cell, the last value that is not NaN in its own row or an earlier one."""
        held, group = self._held(name, values, np.nan), self.group
        if self._is_one_step:
            start = held[self.slots]
            held[self.slots] = found = np.where(np.isnan(values), start, values)
            return start if strictly_before else found
        source = np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))[:, None]))
        found = np.take_along_axis(values, source, axis=0)
        found = np.where(source < self.offsets[group, None], held[self.slots[group]], found)
        start, held[self.slots] = held[self.slots], found[self.offsets[1:] - 1]
        if strictly_before:
            found = np.roll(found, 1, axis=0)
            found[self.offsets[:-1]] = start
        return found

    def ever(self, name: str, cells: Mask) -> Mask:
        return self.latest(name, np.where(cells, 1.0, np.nan)) == 1

    def total(self, name: str, values: Floats) -> Floats:
        """The running sum. Each group's is its own, so that not even its rounding depends on another group."""
        held, group = self._held(name, values, 0.0), self.group
        own = values if self._is_one_step else pd.DataFrame(values, dtype=float).groupby(group).cumsum().to_numpy()
        sums = held[self.slots[group]] + own
        held[self.slots] = sums[self.offsets[1:] - 1]
        return sums

    def fading(self, name: str, values: Floats, fade: float = _FADE) -> Floats:
        """The running sum, in which each row counts ``fade`` times as much as the next."""
        held, sums = self._held(name, values, 0.0), np.empty(values.shape)
        if self._is_one_step:
            held[self.slots] = sums = (held[self.slots] + values / fade) * fade
            return sums
        sizes = np.diff(self.offsets)
        # Within a block the weights stay in range, so that the recurrence is a plain cumulative sum.
        for start in range(0, sizes.max(), _FADING_BLOCK):
            groups = np.flatnonzero(sizes > start)
            steps = np.arange(min(_FADING_BLOCK, sizes.max() - start))
            real = start + steps < sizes[groups, None]
            rows, weights = (self.offsets[groups, None] + start + steps) * real, fade ** (steps[:, None] + 1.0)
            block = (held[self.slots[groups], None] + np.cumsum(values[rows] / weights, axis=1)) * weights
            sums[rows[real]] = block[real]
            held[self.slots[groups]] = block[np.arange(len(groups)), real.sum(axis=1) - 1]
        return sums

    def _held(self, name: str, values: Floats, initial: float) -> Floats:
        return self.stream.part(name, self._groups, values.shape[1:], initial)

    @cached_property
    def _groups(self) -> int:
        return int(self.slots.max()) + 1


def side_by_side(
    running: Callable[..., np.ndarray], name: str, parts: Sequence[np.ndarray], **settings: bool
) -> np.ndarray:
    """(part, row, column): apply one of a ``Past``'s methods to several (row, column) arrays at once."""
    rows, columns = parts[0].shape
    return running(name, np.concatenate(parts, axis=1), **settings).reshape(rows, len(parts), columns).swapaxes(0, 1)
