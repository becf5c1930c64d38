"""The uncertainty of filled states, which comes from their chain and not from the errors of the method."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core.geometry import gap_lengths
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.past import Past
from gapweave.core.practice import length_bin
from gapweave.core.states.chain import StateChain
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.prediction import Prediction
from gapweave.pipeline.transforms.states import InferredStates, States


@dataclass(frozen=True)
class StateUncertainty:
    """That of one column. Its arrays have an entry for each of the column's missing cells.

    Attributes:
        rows: Where those are in the parsed table's panel.
        fill: Their values in the prediction.
        filled: Which of them were wanted and got one.
        gap_length: The rows of each one's gap.
    """

    column: int
    chain: StateChain
    inferred: InferredStates
    rows: Indices
    fill: Floats
    filled: Mask
    gap_length: Indices

    @classmethod
    def of(cls, fitted: Fitted, prediction: Prediction) -> list[Self]:
        """Return one for each column with filled states. Where a simple rule filled them, a chain is fitted now."""
        found, (panel, place) = [], prediction.problem.decoded_rows
        for each in prediction.problem.transforms.each:
            if isinstance(each, States) and prediction.filled[:, each.column].any():
                chain = each.kind.chain or each.fitted_chain(panel, fitted.causal, fitted.options.seed)
                inferred = each.inferred(chain, panel, Past.fresh(panel) if fitted.causal else None)
                lengths = gap_lengths(panel.with_values(panel.values[:, [each.column]]))[inferred.fills.rows, 0]
                cells = place[inferred.fills.rows], each.column
                found.append(
                    cls(
                        each.column,
                        chain,
                        inferred,
                        cells[0],
                        prediction.values[cells],
                        prediction.filled[cells],
                        lengths,
                    )
                )
        return found

    def quantile(self, probability: float) -> Floats:
        """Return the quantile of each cell, with the states in the order of their values."""
        values = self._or_fill(self.inferred.values.T).T
        order = np.argsort(values, axis=1)
        reached = np.take_along_axis(self.inferred.fills.probabilities, order, axis=1).cumsum(axis=1) >= probability
        cells = np.arange(len(values))
        return values[cells, order[cells, reached.argmax(axis=1)]]

    def drawn(self, rng: np.random.Generator) -> Floats:
        return self._or_fill(self.inferred.of(self.inferred.fills.drawn(rng)))

    def errors(self) -> pd.DataFrame:
        """Return each fill's chance of being wrong, beside that of the nearest value. A state has no bias."""
        fills = self.inferred.fills
        own = fills.chance_of_wrong((self.inferred.values == self.fill[:, None]).argmax(axis=1))
        cells = {
            "column": self.column,
            "length_bin": length_bin(self.gap_length),
            # Far into a gap the probabilities are the usual shares of the states, which need no practice.
            "checked": not np.isnan(self.chain.miss_ratio),
            "cells": 1,
            "expected_mae": np.minimum(own * self.chain.miss_ratio, (1 + own) / 2),
            "expected_bias": 0.0,
            "linear_bias": 0.0,
        }
        nearest = cells["expected_mae"] + fills.chance_of_wrong(fills.nearest) - own
        return pd.DataFrame(cells).assign(linear_mae=np.clip(nearest, 0, 1))[self.filled]

    def _or_fill(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self.fill, values)
