"""The readings of a column that are taken to be wrong, and why."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices


class Reason(IntEnum):
    """Why a reading is suspect. In an array of reasons, 0 stands for a reading that is not suspect."""

    INVALID = 1
    SPIKE = 2
    STUCK = 3
    DROPOUT = 4
    INTERPOLATED = 5
    STEP = 6
    DRIFT = 7

    @property
    def word(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Suspects:
    """Suspect readings of one column, with an entry for each in every array.

    Attributes:
        rows: Where they stand in the user's table.
        reasons: The number of a ``Reason``.
        readings: What the table holds.
        expected: What the other readings suggest, or NaN if that was not worked out.
    """

    rows: Indices
    reasons: Indices
    readings: Floats
    expected: Floats

    @classmethod
    def invalid(cls, rows: Indices, readings: Floats) -> Self:
        return cls(rows, np.full(len(rows), Reason.INVALID), readings, np.full(len(rows), np.nan))

    def without(self, rows: Indices) -> "Suspects | None":
        """Return the suspects in the other rows, or None if there are none."""
        kept = ~np.isin(self.rows, rows)
        return Suspects(*(part[kept] for part in vars(self).values())) if kept.any() else None

    def joined(self, others: "Suspects | None") -> "Suspects":
        if others is None:
            return self
        return Suspects(*map(np.append, vars(self).values(), vars(others).values()))
