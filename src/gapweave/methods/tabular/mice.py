"""Multiple imputation by chained equations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from gapweave.core.panel import Floats
from gapweave.core.progress import track
from gapweave.core.settings import require_between, require_whole
from gapweave.methods.tabular.base import RowMethod, RowModel


def chain(values: Floats, ridges: Floats, rng: np.random.Generator | None) -> Iterator[Floats]:
    """Yield the completed rows after each sweep, with a last column of ones. Without ``rng``, no noise is added."""
    missing = np.isnan(values)
    counts = missing.sum(axis=0)
    gaps = [(column, np.flatnonzero(missing[:, column])) for column in np.argsort(counts, kind="stable")]
    completed = np.column_stack([np.where(missing, np.nanmean(values, axis=0), values), np.ones(len(values))])
    while True:
        gram = completed.T @ completed
        for column, rows in gaps[np.sum(counts == 0) :]:
            # The observed rows' Gram matrix is the whole one less that of the few rows to be filled.
            block = completed.take(rows, axis=0)
            observed_gram = gram - block.T @ block
            completed[rows, column] = block[:, column] = _redraw(observed_gram, block, column, ridges[column], rng)
            gram[column] = gram[:, column] = observed_gram[column] + block[:, column] @ block
        yield completed.copy()


def _redraw(gram: Floats, block: Floats, column: int, ridge: float, rng: np.random.Generator | None) -> Floats:
    """Draw slopes from their posterior, and add the residual noise to what they predict."""
    system, products = gram.copy(), gram[column].copy()
    # A regressor of zeros gets a slope of zero, and is much cheaper than cutting the column out.
    system[column] = system[:, column] = products[column] = 0
    system.flat[: -1 : len(system) + 1] += ridge
    system[column, column] = 1
    factor = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    slopes = cho_solve((factor, True), products, check_finite=False)
    if rng is None:
        return block @ slopes
    squares = gram[column, column] - slopes @ products - ridge * slopes[:-1] @ slopes[:-1]
    deviation = np.sqrt(max(squares, 0) / gram[-1, -1])
    slopes += solve_triangular(factor.T, rng.normal(0, deviation, len(slopes)), check_finite=False)
    slopes[column] = 0
    return block @ slopes + rng.normal(0, deviation, len(block))


@dataclass(frozen=True)
class MiceModel(RowModel):
    """The means and the inverse covariance of the completed rows, which determine every regression."""

    means: Floats
    precision: Floats

    def fill_rows(self, values: Floats) -> Floats:
        """Fill with the conditional means, solving for all rows at once by conjugate gradients."""
        missing, filled = np.isnan(values), np.nan_to_num(values - self.means)
        direction = residual = -(filled @ self.precision) * missing
        size = _row_products(residual, residual)
        threshold = 1e-20 * size
        for _ in range(3 * missing.sum(axis=1).max()):
            if not (moving := size > threshold).any():
                break
            product = (direction @ self.precision) * missing
            step = np.divide(size, _row_products(direction, product), out=np.zeros_like(size), where=moving)
            filled += step * direction
            residual = residual - step * product
            size, previous = _row_products(residual, residual), size
            direction = residual + np.divide(size, previous, out=np.zeros_like(size), where=moving) * direction
        return filled + self.means


def _row_products(left: Floats, right: Floats) -> Floats:
    return np.vecdot(left, right)[:, None]


@dataclass(frozen=True, kw_only=True)
class Mice(RowMethod):
    """Each column regressed in turn on the others, averaged over many random completions.

    This is multiple imputation by chained equations, which ignores time. The fill is the conditional mean under the
    average mean and covariance of the imputed tables.

    Parameters
    ----------
    burn_in : int, default 10
        The number of initial sweeps over the columns to discard.
    sweeps : int, default 100
        The number of sweeps to average after those.
    ridge : float, default 0.001
        The L2 penalty on the regression slopes. A column with few values gets a larger one.
    sample : int, default 10000
        The number of random rows to learn from. More are taken where a column would have fewer than 200 values.

    Examples
    --------
    >>> table = np.outer(np.sin(np.arange(100.0)), [1, 10])
    >>> table[2, 1] = np.nan  # the truth is 9.1
    >>> round(gw.fill(table, gw.methods.Mice(sweeps=20))[2, 1])
    9
    """

    burn_in: int = 10
    sweeps: int = 100
    ridge: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "burn_in", least=0)
        require_whole(self, "sweeps")
        require_between(self, "ridge", 1e-6, 1e9)

    def fit_rows(self, values: Floats, rng: np.random.Generator) -> MiceModel:
        # A column with about as few values as regressors would be fitted exactly, and extrapolate wildly.
        ridges = self.ridge + (values.shape[1] / np.sum(~np.isnan(values), axis=0)) ** 2
        completions = islice(chain(values, ridges, rng), self.burn_in, None)
        gram = np.zeros((values.shape[1] + 1,) * 2)
        for _ in track("Drawing", range(self.sweeps)):
            completed = next(completions)
            gram += completed.T @ completed / self.sweeps
        means = gram[-1, :-1] / len(values)
        scatter = gram[:-1, :-1] - len(values) * np.outer(means, means)
        return MiceModel(means, np.linalg.inv(scatter + np.diag(ridges)))
