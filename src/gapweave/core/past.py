"""Looking back through rows whose earlier ones may have come in earlier batches.

Every causal step, from a column's transform to an expert, looks back through a ``Past``. It needs NumPy alone.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.stream import Stream

_FADE, _FADING_BLOCK = 0.98, 256


class Past:
    """Running values down the groups of some rows, which continue from a stream and bring it up to date.

    Each name is to be used once for a batch.

    Attributes:
        offsets: The first row of each group, followed by the number of rows. No group is empty.
        slots: The stream's number for each group. One that the stream has not met starts a new group.
        scope: Sets apart the names that belong to one cluster of columns, or to one filter.
    """

    def __init__(self, offsets: Indices, stream: Stream, slots: Indices, scope: str = "") -> None:
        self.offsets, self.stream, self.slots, self.scope = offsets, stream, slots, scope
        self._slots_in_use = max(slots.tolist(), default=-1) + 1
        # One row of each group is usual in a live stream, and a recurrence then needs no scan.
        self._is_one_step = bool(offsets[-1] == len(slots))

    @classmethod
    def fresh(cls, panel: Panel) -> Self:
        return cls(panel.offsets, Stream(), np.arange(len(panel.offsets) - 1))

    def within(self, scope: str) -> "Past":
        return Past(self.offsets, self.stream, self.slots, self.scope + scope)

    def remembered(self, name: str, *shape: int, initial: float = 0.0) -> Floats:
        """Return the (slot, *shape) part of the stream, to continue from and to update in place."""
        return self.stream.part(self.scope + name, self._slots_in_use, shape, initial)

    def previous(self, held: Floats, values: Floats) -> Floats:
        """Return the values of the row before each row. The first row of a group gets what is ``held`` for its slot."""
        if self._is_one_step:
            return held.take(self.slots, axis=0)
        previous = np.roll(values, 1, axis=0)
        previous[self.offsets[:-1]] = held[self.slots]
        return previous

    def hold_last(self, held: Floats, values: Floats) -> None:
        """Keep the values of each group's last row for the next batch."""
        held[self.slots] = values if self._is_one_step else values[self.offsets[1:] - 1]

    def latest(self, name: str, values: Floats, strictly_before: bool = False) -> Floats:
        """For each cell, the last value that is not NaN in its own row or an earlier one."""
        held = self.remembered(name, values.shape[1], initial=np.nan)
        found = self._carried(held[:, None], values[None], ~np.isnan(values))[0]
        wanted = self.previous(held, found) if strictly_before else found
        self.hold_last(held, found)
        return wanted

    def at_last_reading(self, name: str, parts: Sequence[Floats | Mask], observed: Mask) -> Floats:
        """(part, row, column) each array as it was at the column's latest observed cell, and 0 before the first."""
        held = self.remembered(name, len(parts), observed.shape[1])
        found = self._carried(held, np.array(parts, dtype=float).reshape(len(parts), *observed.shape), observed)
        self.hold_last(held, found.swapaxes(0, 1))
        return found

    def ever(self, name: str, cells: Mask) -> Mask:
        return self.latest(name, np.where(cells, 1.0, np.nan)) == 1

    def total(self, name: str, values: Floats) -> Floats:
        """The running sum. Not even its rounding depends on another group, or on how the rows came in batches."""
        return self.fading(name, values, 1.0)

    def fading(self, name: str, values: Floats, fade: float = _FADE) -> Floats:
        """The running sum, in which each row counts ``fade`` times as much as the next."""
        held = self.remembered(name, values.shape[1])
        if self._is_one_step:
            held[self.slots] = sums = held.take(self.slots, axis=0) * fade + values
            return sums
        sizes, sums = np.diff(self.offsets), np.empty(values.shape)
        # Within a block the weights stay in range, so that the recurrence is a plain cumulative sum.
        length = _FADING_BLOCK if fade < 1 else max(_FADING_BLOCK, int(sizes.mean()))
        for start in range(0, sizes.max(), length):
            groups = np.flatnonzero(sizes > start)
            steps = np.arange(min(length, sizes.max() - start))
            real = start + steps < sizes[groups, None]
            rows, weights = (self.offsets[groups, None] + start + steps) * real, fade ** (steps[:, None] + 1.0)
            block = values[rows] / weights
            block[:, 0] += held[self.slots[groups]]
            block = np.cumsum(block, axis=1) * weights
            sums[rows[real]] = block[real]
            held[self.slots[groups]] = block[np.arange(len(groups)), real.sum(axis=1) - 1]
        return sums

    def _carried(self, held: Floats, parts: Floats, known: Mask) -> Floats:
        """Carry (part, row, column) values forward from the known cells, starting from (slot, part, column) ones."""
        if self._is_one_step:
            return np.where(known, parts, held.take(self.slots, axis=0).swapaxes(0, 1))
        rows, columns = known.shape
        source = np.maximum.accumulate(np.where(known, np.arange(rows)[:, None], -1))
        found = parts.reshape(len(parts), rows * columns).take(source * columns + np.arange(columns), axis=1)
        row, column = np.nonzero(source < self.offsets[self._group, None])
        found[:, row, column] = held[self.slots[self._group[row]], :, column].T
        return found

    @cached_property
    def _group(self) -> Indices:
        return np.repeat(np.arange(len(self.slots)), np.diff(self.offsets))


def side_by_side(
    running: Callable[..., np.ndarray], name: str, parts: Sequence[np.ndarray], **settings: bool
) -> np.ndarray:
    """(part, row, column): apply one of a ``Past``'s methods to several (row, column) arrays at once."""
    rows, columns = parts[0].shape
    return running(name, np.concatenate(parts, axis=1), **settings).reshape(rows, len(parts), columns).swapaxes(0, 1)
