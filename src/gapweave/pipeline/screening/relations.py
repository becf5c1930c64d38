"""Which columns move together, and what a column should read given those that it moves with."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.pipeline.screening.readings import quantile

_MOST_RELATED = 4
_FEWEST_SHARED_ROWS = 30
_ROWS_TO_FIT, _COLUMNS_AT_ONCE = 4000, 500
_LONGEST_LAG = 6
_LEAST_CORRELATION = 0.5
_STARTS, _REFITS, _INLIER_DEVIATIONS = 4, 2, 3.5
_MAD_TO_DEVIATION = 1.4826


def thinned(rows: np.ndarray) -> np.ndarray:
    """Return enough of the rows for a fit, evenly spread. The stride is odd, so as to meet most phases of a season."""
    return rows[:: len(rows) // _ROWS_TO_FIT | 1]


def most_correlated(changes: Floats, least: float) -> list[Indices]:
    """For each column of changes about zero, return the few others that correlate with it most, the best first.

    Each column is clipped first, so that a few faults decide nothing.
    """
    changes = thinned(changes)
    limits = np.array([2 * quantile(sizes[sizes > 0], 0.9) for sizes in np.abs(changes.T)])
    scaled = np.clip(changes / limits, -1, 1).astype(np.float32)
    seen, scaled = (~np.isnan(scaled)).astype(np.float32), np.nan_to_num(scaled)
    related = []
    # A very wide table is searched in blocks, which keeps the time linear in the columns.
    for start in range(0, changes.shape[1], _COLUMNS_AT_ONCE):
        block, present = (each[:, start : start + _COLUMNS_AT_ONCE] for each in (scaled, seen))
        squares, shared = (block**2).T @ present, present.T @ present
        strength = np.abs(block.T @ block) / np.sqrt(np.maximum(squares * squares.T, 1e-12))
        strength[(shared < _FEWEST_SHARED_ROWS) | (strength**2 * shared < 25)] = 0
        np.fill_diagonal(strength, 0)
        best = np.argsort(-strength, axis=1, kind="stable")[:, :_MOST_RELATED]
        related += [start + own[row[own] >= least] for row, own in zip(strength, best, strict=True)]
    return related


def related_columns(panel: Panel) -> list[Indices]:
    """Relate the columns by their changes over a few rows, since their levels would correlate by any shared trend."""
    if panel.columns == 1 or panel.rows < _FEWEST_SHARED_ROWS:
        return [np.empty(0, dtype=int)] * panel.columns
    lag, group = int(np.clip(np.median(panel.sizes) // 10, 1, _LONGEST_LAG)), panel.group_of_row
    later = thinned(lag + np.flatnonzero(group[lag:] == group[:-lag]))
    changes = panel.values[later] - panel.values[later - lag]
    return most_correlated(changes - [quantile(column, 0.5) for column in changes.T], _LEAST_CORRELATION)


@dataclass(frozen=True)
class Regression:
    """A robust regression of a column on others in the same row.

    Attributes:
        predicted: The fitted value of each row; NaN where a regressor is missing.
        deviation: The standard deviation of the residuals, estimated from their median size.
        unexplained: That as a share of the column's own deviation.
    """

    predicted: Floats
    deviation: float
    unexplained: float

    @classmethod
    def of(cls, target: Floats, regressors: Floats) -> Self | None:
        """Fit by least median of squares, from a start in each part of the record, since a fault may fill one.

        The best start is refitted to the rows that it explains. None is returned if too few rows are complete.
        """
        if not regressors.shape[1]:
            return None
        rows = thinned(np.flatnonzero(~np.isnan(target + regressors @ np.ones(regressors.shape[1]))))
        if len(rows) < _FEWEST_SHARED_ROWS:
            return None
        centre, width = regressors[rows].mean(axis=0), np.ptp(regressors[rows], axis=0)
        width = np.where(width > 0, width, 1)
        known, truth = np.column_stack([np.ones(len(rows)), (regressors[rows] - centre) / width]), target[rows]

        def fitted(chosen: Mask | slice) -> tuple[float, Floats]:
            slopes = solved(known[chosen].T @ known[chosen], truth[chosen] @ known[chosen])
            return _MAD_TO_DEVIATION * quantile(np.abs(truth - known @ slopes), 0.5), slopes

        edges = np.linspace(0, len(rows), _STARTS + 1).astype(int)
        deviation, slopes = min(map(fitted, [slice(None), *map(slice, edges, edges[1:])]), key=lambda fit: fit[0])
        for _ in range(_REFITS):
            deviation, slopes = fitted(np.abs(truth - known @ slopes) <= _INLIER_DEVIATIONS * deviation)
        # Rows at rest, such as the nights of a solar panel, are explained exactly and say nothing of the others.
        moving = np.diff(truth, prepend=np.nan) != 0
        deviation = max(deviation, _MAD_TO_DEVIATION * quantile(np.abs(truth - known @ slopes)[moving], 0.5))
        spread = (quantile(truth, 0.84) - quantile(truth, 0.16)) / 2
        return cls(
            slopes[0] + (regressors - centre) @ (slopes[1:] / width),
            deviation,
            deviation / spread if spread else np.inf,
        )


def solved(gram: Floats, moments: Floats) -> Floats:
    """Solve normal equations, or a stack of them, with just enough ridge for terms that are collinear or empty."""
    return np.linalg.solve(gram + np.eye(gram.shape[-1]) * (1e-6 * gram + 1e-30), moments[..., None])[..., 0]
