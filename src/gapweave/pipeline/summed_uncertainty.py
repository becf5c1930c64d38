"""The uncertainty of registers and of fills that add up to a total, which is read from draws.

The error of such a cell depends on those of its whole span, so its own predictive distribution does not tell it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core import interpolation
from gapweave.core.geometry import Neighbours, gap_lengths, values_at
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.practice import length_bin, longest_checked
from gapweave.pipeline.prediction import Prediction
from gapweave.pipeline.totals import RegisterTotals

_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_IN_THE_TAILS = 200, 1000, 8
_DRAWS_FOR_A_MEAN = 64


def draws_for(level: float) -> int:
    """Return how many draws show the ends of an interval of this level."""
    return int(np.clip(_DRAWS_IN_THE_TAILS / (1 - level), _FEWEST_DRAWS, _MOST_DRAWS))


def central_range(draws: Floats, level: float) -> Floats:
    """Return the two quantiles along the first axis between which a further draw falls with this probability."""
    return np.quantile(draws, [0.5 - level / 2, 0.5 + level / 2], axis=0, method="weibull")


@dataclass(frozen=True)
class SummedCells:
    """The filled cells of the registers, and of the columns that have known totals.

    Attributes:
        cells: Their rows and columns in the parsed table's panel.
        unmodelled: For each, whether it is on the straight line between two readings of a register that is seldom read.
    """

    prediction: Prediction
    cells: tuple[Indices, Indices]
    unmodelled: Mask

    @classmethod
    def of(cls, prediction: Prediction) -> Self | None:
        if not (every := prediction.problem.totals.each):
            return None
        summed, unmodelled = np.zeros((2, *prediction.filled.shape), dtype=bool)
        for totals in every:
            summed[:, totals.column] = True
            if isinstance(totals, RegisterTotals) and totals.steady is not None:
                unmodelled[:, totals.column] = np.isfinite(totals.steady)
        row, column = np.nonzero(summed & prediction.filled)
        return cls(prediction, (row, column), unmodelled[row, column]) if len(row) else None

    def band(self, draws: Iterator[Floats], level: float) -> Floats:
        """Return the (2, cell) ends of the intervals. A register that is seldom read lies between its readings."""
        ends = central_range(np.stack([draw[self.cells] for draw in islice(draws, draws_for(level))]), level)
        if self.unmodelled.any():
            panel = self.prediction.parsed.panel
            near = Neighbours.of(panel)
            readings = np.stack([values_at(panel.values, rows)[self.cells] for rows in (near.before, near.after)])
            ends = np.where(self.unmodelled & (readings[0] <= readings[1]), readings, ends)
        return ends

    def described(self) -> pd.DataFrame:
        """Return each cell's column and bin of gap length, and whether its error is checked by practice."""
        lengths, parts = gap_lengths(self.prediction.parsed.panel)[self.cells], self.prediction.parts
        practised = (part.model.calibration.longest if part.model.calibration else part.panel.rows for part in parts)
        longest = min(map(longest_checked, practised, (part.panel.rows for part in parts)), default=np.inf)
        bins, checked = length_bin(lengths), (lengths <= longest) & ~self.unmodelled
        return pd.DataFrame({"column": self.cells[1], "length_bin": bins, "checked": checked, "cells": 1})

    def errors(self, draws: Iterator[Floats]) -> Floats:
        """Return (4, cell) the expected absolute error and bias of the fill, then those of linear interpolation."""
        line = interpolation.linear(self.prediction.parsed.panel, np.nan)
        fills = np.stack([self.prediction.values[self.cells], line[self.cells]])
        sums = np.zeros((2, 2, len(self.unmodelled)))
        for draw in islice(draws, _DRAWS_FOR_A_MEAN):
            sums += np.stack([np.abs(fills - draw[self.cells]), fills - draw[self.cells]], axis=1)
        return np.where(self.unmodelled, np.nan, sums.reshape(4, -1) / _DRAWS_FOR_A_MEAN)
