"""Matrix factorisation by alternating ridge regressions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gapweave.core.panel import Floats
from gapweave.core.settings import require_between, require_whole
from gapweave.methods.tabular.base import RowMethod, RowModel


def ridge_factors(values: Floats, other: Floats, ridge: float) -> Floats:
    """Return for each row x the u that minimises ``|x - other @ u|^2 + ridge * |u|^2`` over the observed cells."""
    rank = other.shape[1]
    products = (other[:, :, None] * other[:, None, :]).reshape(len(other), -1)
    grams = (~np.isnan(values) @ products).reshape(-1, rank, rank) + ridge * np.eye(rank)
    return np.linalg.solve(grams, (np.nan_to_num(values) @ other)[:, :, None])[:, :, 0]


def alternate(values: Floats, rank: int, ridge: float) -> Iterator[tuple[Floats, float]]:
    """Yield the (column, rank) loadings and the objective after each sweep, from the SVD of the zero-filled values."""
    _, singular_values, directions = np.linalg.svd(np.nan_to_num(values), full_matrices=False)
    loadings = directions[:rank].T * np.sqrt(singular_values[:rank])
    while True:
        scores = ridge_factors(values, loadings, ridge)
        loadings = ridge_factors(values.T, scores, ridge)
        penalty = ridge * (np.sum(scores**2) + np.sum(loadings**2))
        yield loadings, float(np.nansum((values - scores @ loadings.T) ** 2) + penalty)


@dataclass(frozen=True)
class MfModel(RowModel):
    loadings: Floats
    ridge: float

    def fill_rows(self, values: Floats) -> Floats:
        return ridge_factors(values, self.loadings, self.ridge) @ self.loadings.T


@dataclass(frozen=True, kw_only=True)
class Mf(RowMethod):
    """A low-rank product fitted to the observed cells.

    This is matrix factorisation by alternating ridge regressions on the standardised table. It ignores time.

    Parameters
    ----------
    rank : int, optional
        The rank of the product. The default is half the number of columns, kept between 1 and 10.
    ridge : float, default 1
        The L2 penalty on both factors.
    sweeps : int, default 200
        The maximum number of times that both factors are updated.
    tolerance : float, default 1e-6
        The fit stops once a sweep lowers the objective by less than this fraction.
    sample : int, default 10000
        The number of random rows to learn from. More are taken where a column would have fewer than 200 values.

    Examples
    --------
    >>> table = np.outer(np.sin(np.arange(100.0)), [1, 10])
    >>> table[2, 1] = np.nan  # the truth is 9.1
    >>> round(gw.fill(table, gw.methods.Mf(rank=1, ridge=0.01))[2, 1])
    9
    """

    rank: int | None = None
    ridge: float = 1.0
    sweeps: int = 200
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "sweeps")
        if self.rank is not None:
            require_whole(self, "rank")
        require_between(self, "ridge", 1e-9, 1e9)
        require_between(self, "tolerance", 0, 1)

    def fit_rows(self, values: Floats, rng: np.random.Generator) -> MfModel:
        rank, previous = self.rank or min(max(values.shape[1] // 2, 1), 10), np.inf
        for loadings, objective in islice(alternate(values, rank, self.ridge), self.sweeps):
            if previous - objective <= self.tolerance * objective:
                return MfModel(loadings, self.ridge)
            previous = objective
        return MfModel(loadings, self.ridge, notes=(f"The factors were still changing after {self.sweeps} sweeps.",))
