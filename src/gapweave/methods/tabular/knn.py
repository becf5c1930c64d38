"""Nearest neighbours among the rows."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats
from gapweave.core.settings import require_whole
from gapweave.methods.tabular.base import RowMethod, RowModel

_LEAST_DISTANCE = 1e-6
_DISTANCES_MIB = 16


@dataclass(frozen=True)
class KnnModel(RowModel):
    donors: Floats
    neighbours: int

    def fill_rows(self, values: Floats) -> Floats:
        from sklearn import config_context
        from sklearn.impute import KNNImputer

        def weights(distances: Floats) -> Floats:
            return 1 / np.maximum(distances**2 / values.shape[1], _LEAST_DISTANCE)

        imputer = KNNImputer(n_neighbors=self.neighbours, weights=weights).fit(self.donors)
        filled, known = np.zeros_like(values), ~np.isnan(values).all(axis=1)
        if known.any():
            with config_context(working_memory=_DISTANCES_MIB, transform_output="default"):
                filled[known] = imputer.transform(values[known])
        return filled


@dataclass(frozen=True, kw_only=True)
class Knn(RowMethod):
    """The weighted mean of the most similar rows.

    Attributes:
        neighbours: How many rows to average. Each counts inversely to its mean squared difference.
    """

    neighbours: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "neighbours")

    def fit_rows(self, values: Floats, rng: np.random.Generator) -> KnnModel:
        return KnnModel(values, self.neighbours)
