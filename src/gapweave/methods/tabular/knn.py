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

        by_column = np.ascontiguousarray(self.donors.T)
        present, known = (~np.isnan(by_column)).astype(np.float32), np.nan_to_num(by_column)
        donor_terms = np.vstack([present, -2 * known, known**2])
        filled, step = values.copy(), max(_DISTANCES_AT_ONCE // len(self.donors), _FEWEST_ROWS_AT_ONCE)
        for rows in np.split(filled, range(step, len(filled), step)):
            # The sum of (a - b)^2 over the cells that both rows have, as one product of matrices.
            seen, own = ~np.isnan(rows), np.nan_to_num(rows)
            distances = np.hstack([own**2, own, seen]) @ donor_terms
            with np.errstate(invalid="ignore"):  # Rows with no column in common get a distance of NaN.
                distances /= seen @ present
            average_nearest(rows, distances, by_column, min(self.neighbours, len(self.donors)))
        return filled


@dataclass(frozen=True, kw_only=True)
class Knn(RowMethod):
    """The weighted mean of the most similar rows.

    This is k-nearest-neighbour imputation, which ignores time. The distance between two rows is their mean squared
    difference over the standardised columns that both have.

    Parameters
    ----------
    neighbours : int, default 10
        The number of rows to average. Each is weighted by the inverse of its distance.
    sample : int, default 10000
        The number of random rows to learn from. More are taken where a column would have fewer than 200 values.

    Examples
    --------
    >>> table = np.outer(np.sin(np.arange(100.0)), [1, 10])
    >>> table[2, 1] = np.nan  # the truth is 9.1
    >>> round(gw.fill(table, gw.methods.Knn(neighbours=3))[2, 1])
    9
    """

    neighbours: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "neighbours")

    def fit_rows(self, values: Floats, rng: np.random.Generator) -> KnnModel:
        return KnnModel(values, self.neighbours)
