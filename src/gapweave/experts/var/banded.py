"""The exact precision of the missing cells under a model with lags alone, as a band matrix."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gapweave.core.lapack import factor_band, solve_band
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.experts.var.dynamics import Dynamics

_CELLS_AT_ONCE = 256
# Up to this precision of a cell, single precision is enough. Smoother data has innovations that cancel.
_LARGEST_SINGLE_COUPLING = 300


class BandedPrecision:
    """Its Cholesky factor, over the missing cells taken row by row."""

    def __init__(self, dynamics: Dynamics, missing: Mask, weights: Floats, rows_ahead: Indices, ridge: float) -> None:
        reach = dynamics.summaries.lags + 1
        row_weights = sliding_window_view(np.append(weights, np.zeros(reach - 1)), reach)
        row_weights, coupling = row_weights * (np.arange(reach) <= rows_ahead[:, None]), _coupling(dynamics)
        dtype, inflation = (np.float32, 2e-6) if coupling.max() < _LARGEST_SINGLE_COUPLING else (np.float64, 1e-11)
        band = _band(coupling.astype(dtype), missing, row_weights.astype(dtype))
        # The slight inflation covers rounding when columns are exact combinations of each other.
        band[:, 0] = (band[:, 0] + ridge) * (1 + inflation)
        factor_band(band)
        self.factor = band

    def solve(self, right: Floats) -> Floats:
        return solve_band(self.factor, right)


def _coupling(dynamics: Dynamics) -> Floats:
    """(m, i, n) the tie between cell (t, i) and the nth cell after it, through the innovation of row t + m."""
    columns, reach = len(dynamics.covariance), dynamics.summaries.lags + 1
    taps = np.concatenate([np.eye(columns)[None], -dynamics.coefficients])
    weighted = taps @ np.linalg.inv(dynamics.covariance)
    blocks = np.zeros((reach, columns, reach + 1, columns))
    for m in range(reach):
        blocks[m, :, : m + 1] = np.einsum("ic,kjc->ikj", weighted[m], taps[m::-1])
    flat = blocks.reshape(reach, columns, -1)
    return np.stack([flat[:, i, i : i + reach * columns] for i in range(columns)], axis=1)


def _band(coupling: Floats, missing: Mask, row_weights: Floats) -> Floats:
    """(cell, n) the entry between each missing cell and the nth missing cell after it."""
    reach, columns, width = coupling.shape
    cells = np.flatnonzero(missing)
    row, column = np.divmod(cells, columns)
    partners = np.searchsorted(cells, (row + reach) * columns) - np.arange(len(cells))
    band = np.zeros((len(cells), partners.max()), coupling.dtype)
    following = sliding_window_view(np.append(cells, np.full(band.shape[1], missing.size + width)), band.shape[1])
    # A last entry of zero, for all the cells that are out of reach.
    table = np.pad(coupling, ((0, 0), (0, 0), (0, 1))).reshape(reach, -1)
    rows, row_number = np.unique(row, return_inverse=True)
    for start in range(0, len(cells), _CELLS_AT_ONCE):
        part = slice(start, min(start + _CELLS_AT_ONCE, len(cells)))
        size, (first, last) = partners[part].max(), row_number[part][[0, -1]]
        ties = row_weights[rows[first : last + 1]] @ table
        own = (width + 1) * ((row_number[part] - first) * columns + column[part])
        band[part, :size] = ties.take(np.minimum(following[part, :size] - cells[part, None], width) + own[:, None])
    return band
