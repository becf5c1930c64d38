"""Shifts and exponential sums along time that never reach from one group into another."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel

_NEGLIGIBLE_WEIGHT = 0.02


@dataclass(frozen=True)
class Direction:
    """Looking back or ahead along the rows. Each operation looking one way is the transpose of its twin.

    Attributes:
        room: How many rows of its own group lie in this direction from each row.
        times: Those of the rows, unless they are regular and so can be counted.
    """

    ahead: bool
    room: Indices
    times: Floats | None
    _cramped_rows: dict[int, Indices] = field(default_factory=dict)

    @classmethod
    def both(cls, panel: Panel) -> tuple[Self, Self]:
        """Looking back, and looking ahead."""
        behind = np.arange(panel.rows) - np.repeat(panel.offsets[:-1], panel.sizes)
        in_front = np.repeat(panel.sizes, panel.sizes) - 1 - behind
        times = None if panel.regular else panel.times
        return cls(False, behind, times), cls(True, in_front, times)

    def shifted(self, values: Floats, rows: int) -> Floats:
        """For each row, the values that lie so many rows away, or 0."""
        result = np.zeros_like(values)
        target, source = self._pairs(rows)
        result[target] = values[source]
        result[target][self._cramped(rows)] = 0
        return result

    def decaying_sum(self, values: Floats, decay: float, stride: int = 1) -> Floats:
        """The sum of every ``stride``-th row from here on, each fading by ``decay`` for every ``stride`` steps of time.

        Each pass doubles the reach, which beats a recursive filter because a pass is one vector operation.
        """
        total, rows, longest = values.copy(), stride, self.room.max(initial=0)
        while rows <= longest:
            target, source = self._pairs(rows)
            elapsed = rows if self.times is None else np.abs(self.times[target] - self.times[source])[:, None]
            factor = values.dtype.type(decay ** (elapsed / stride))
            if (factor if self.times is None else factor.max()) < _NEGLIGIBLE_WEIGHT:
                break
            faded = total[source] * factor
            if longest < len(values) - 1:
                faded[self._cramped(rows)] = 0
            total[target] += faded
            rows *= 2
        return total

    def sum_beyond(self, values: Floats, decay: float, stride: int = 1) -> Floats:
        """The decaying sum that starts one stride away, and so leaves out the row itself."""
        return self.shifted(self.decaying_sum(values, decay, stride), stride)

    def _cramped(self, rows: int) -> Indices:
        """The pairs so many rows apart that lie in different groups."""
        if rows not in self._cramped_rows:
            self._cramped_rows[rows] = np.flatnonzero(self.room[self._pairs(rows)[0]] < rows)
        return self._cramped_rows[rows]

    def _pairs(self, rows: int) -> tuple[slice, slice]:
        early, late = slice(0, max(len(self.room) - rows, 0)), slice(rows, None)
        return (early, late) if self.ahead else (late, early)


def local_mean(
    panel: Panel, decay: float, stride: int = 1, prior: Floats | float = 0.0, prior_weight: float = 1e-3
) -> Floats:
    """The exponentially weighted mean of the observations on both sides of each cell, in single precision.

    ``prior`` counts as ``prior_weight`` observations, and so takes over far from any.
    """
    observed = panel.observed
    both = np.concatenate([np.where(observed, panel.values, 0), observed], axis=1, dtype=np.float32)
    back, ahead = Direction.both(panel)
    total, weight = np.split(
        back.decaying_sum(both, decay, stride) + ahead.decaying_sum(both, decay, stride) - both, 2, 1
    )
    return (total + prior_weight * prior) / (weight + prior_weight)
