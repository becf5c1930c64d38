"""A long univariate autoregression of each column, weighted by its own volatility. It suits very smooth columns.

The vector autoregression can afford only a few lags of many columns, and has one volatility for the whole row.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gapweave.core.filters import Direction, local_mean
from gapweave.core.lapack import factor_band, solve_band
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery

_MOST_LAGS, _ROWS_PER_LAG = 32, 25
_REWEIGHTINGS = 3
# A row counts this much less in the fit for each cell of its window that is only a guess.
_WORTH_OF_A_GUESS = 0.15
_PULL_TO_GUESS = 0.3


@dataclass(frozen=True)
class Autoregression(Expert):
    optional_in = ("fill",)

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        """Learn nothing yet, as each fill fits its own. On a single column the vector autoregression does the same."""
        return cls() if training.table.regular and training.panel.columns > 1 else None

    def fill(self, query: FillQuery) -> None:
        filled, volatility = autoregressive_fill(query.panel, query.guess)
        query.estimates["autoregression"], query.spreads["autoregression"] = query.at(filled), query.at(volatility)


def autoregressive_fill(panel: Panel, guess: Floats) -> tuple[Floats, Floats]:
    """The fill that makes each column's innovations smallest, and their size around each cell."""
    lags, observed = int(np.clip(panel.sizes.max() // _ROWS_PER_LAG, 1, _MOST_LAGS)), panel.observed
    if observed.all():
        return guess, np.ones_like(guess)
    back, ahead = Direction.both(panel)
    has_past = (back.room >= lags)[:, None]
    worth = _WORTH_OF_A_GUESS ** _windows(~observed, lags).sum(axis=-1) * (observed & has_past).T
    fits = [_fit_filter(*column) for column in zip(_windows(guess, lags), worth, strict=True)]
    taps, innovations = (np.stack(part, axis=1) for part in zip(*fits, strict=True))

    size = np.where(observed & np.roll(observed, 1, axis=0) & has_past, np.abs(innovations), np.nan)
    usual = (np.abs(innovations) * worth.T).sum(axis=0) / (worth.sum(axis=1) + 1e-30) + 1e-9
    volatility = local_mean(panel.with_values(size / usual), 0.85, prior=1.0, prior_weight=0.5)
    weights = np.where(has_past, (volatility + 0.1) ** -1.5, 0)
    gradient = np.sum([ahead.shifted(innovations * weights, lag) * tap for lag, tap in enumerate(taps)], axis=0)

    column, row = np.nonzero(~observed.T)
    band = _band(taps, weights, row, column)
    # The first rows of a group have no equation of their own, and so keep the guess.
    band[:, 0] = band[:, 0] * (1 + 1e-12) + np.where(has_past[row, 0], _PULL_TO_GUESS * usual[column] ** 2, 1e3)
    factor_band(band)
    filled = guess.copy()
    filled[row, column] -= solve_band(band, gradient[row, column])
    return filled, volatility * usual


def _windows(values: np.ndarray, lags: int) -> np.ndarray:
    """(column, row, lag) each cell and those before it."""
    return sliding_window_view(np.pad(values.T, ((0, 0), (lags, 0))), lags + 1, axis=1)[..., ::-1]


def _fit_filter(windows: Floats, worth: Floats) -> tuple[Floats, Floats]:
    """The taps, starting with 1, of the filter with about the least absolute output; and that output."""
    windows = np.ascontiguousarray(windows)
    output = windows[:, 0] - windows[:, 1]
    for _ in range(_REWEIGHTINGS):
        size = np.abs(output)
        gram = (windows.T * (worth / (size + 0.3 * (size @ worth) / (worth.sum() + 1e-30) + 1e-12))) @ windows
        ridge = (1e-13 * np.trace(gram) + 1e-30) * np.eye(len(gram) - 1)
        taps = np.append(1, -np.linalg.solve(gram[1:, 1:] + ridge, gram[1:, 0]))
        output = windows @ taps
    return taps, output


def _band(taps: Floats, weights: Floats, row: Indices, column: Indices) -> Floats:
    """(cell, n) the precision between each missing cell and the nth after it, taken column by column."""
    reach, cells = len(taps), len(row)
    later_weights = sliding_window_view(np.pad(weights, ((0, reach - 1), (0, 0))), reach, axis=0)[row, column]
    # A last entry of zero, for all the cells that are out of reach.
    products = np.zeros((taps.shape[1], reach + 1, reach))
    for lag in range(reach):
        products[:, lag, lag:] = (taps[lag:] * taps[: reach - lag]).T
    place, band = column * (len(weights) + reach) + row, np.zeros((cells, reach))
    for n in range(min(reach, cells)):
        apart = np.minimum(place[n:] - place[: cells - n], reach)
        band[: cells - n, n] = np.einsum("ij,ij->i", products[column[: cells - n], apart], later_weights[: cells - n])
    return band
