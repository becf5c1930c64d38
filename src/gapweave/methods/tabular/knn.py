"""Nearest neighbours among the rows."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats
from gapweave.core.settings import require_whole
from gapweave.methods.tabular.base import RowMethod, RowModel

_DISTANCES_AT_ONCE = 250_000
_FEWEST_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class KnnModel(RowModel):
    donors: Floats
    neighbours: int

    def fill_rows(self, values: Floats) -> Floats:
        from gapweave.methods.tabular.neighbours import average_nearest

        offers = np.ascontiguousarray(self.donors.T)
        offered, known = (~np.isnan(offers)).astype(np.float32), np.nan_to_num(offers)
        donor_terms = np.vstack([offered, -2 * known, known**2])
        filled, step = values.copy(), max(_DISTANCES_AT_ONCE // len(self.donors), _FEWEST_ROWS_AT_ONCE)
        for rows in np.split(filled, range(step, len(filled), step)):
            # The sum of (a - b)^2 over the cells that both rows have, as one product of matrices.
            seen, own = ~np.isnan(rows), np.nan_to_num(rows)
            distances = np.hstack([own**2, own, seen]) @ donor_terms
            with np.errstate(invalid="ignore"):  # Rows that share no column are NaN apart, and so no neighbours.
                distances /= seen @ offered
            average_nearest(rows, distances, offers, min(self.neighbours, len(self.donors)))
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
