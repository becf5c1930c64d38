"""The errors of predicting each reading one step ahead, from its past, its season and the related columns."""

from collections.abc import Sequence

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.pipeline.screening.readings import Readings, quantile
from gapweave.pipeline.screening.relations import least_squares, thinned

_LAGS = 3
# In typical steps. It keeps the errors within single precision.
_LARGEST_STEP = 1e9
_CYCLES = (-2, -1, 1, 2)


def same_phase(readings: Readings, values: Floats, period: float) -> Floats:
    """Return the (cycle, reading) values in the nearest cycles of a season, and NaN where those have no reading."""
    group_shift = readings.first * (np.ptp(readings.times) + 3 * period + 1)
    times = readings.times + group_shift
    found = np.full((len(_CYCLES), len(readings)), np.nan)
    for own, cycle in zip(found, _CYCLES, strict=True):
        at = np.minimum(times.searchsorted(times + cycle * period - 0.5), len(readings) - 1)
        np.copyto(own, values[at], where=np.abs(times[at] - times - cycle * period) <= 0.5)
    return found


def own_innovations(readings: Readings, seasons: Sequence[float]) -> Floats:
    """Return the residuals of a robust autoregression of the steps, in the readings' ``unit``; NaN after a gap.

    Beside the last few steps, the regressors are the median steps at the same phase of each season.
    """
    steps = np.where(readings.follows, readings.steps / readings.unit, np.nan).clip(-_LARGEST_STEP, _LARGEST_STEP)
    regressors, lagged = [], steps
    for _ in range(_LAGS):
        # A gap cuts off all the steps before it.
        lagged = np.where(readings.follows, np.roll(lagged, 1), np.nan)
        regressors.append(lagged)
    for period in seasons:
        cycles = np.nan_to_num(same_phase(readings, steps, period))
        usual = (cycles.sum(axis=0) - cycles.max(axis=0) - cycles.min(axis=0)) / (len(cycles) - 2)
        regressors += [usual, np.roll(usual, 1) * np.roll(readings.follows, 1)]
    design = np.column_stack([*regressors, np.ones(len(steps))])
    largest = np.maximum(np.abs(steps), np.abs(design[:, :_LAGS]).max(axis=1))
    rows = thinned(np.flatnonzero(largest <= 2 * quantile(largest, 0.85)))
    if len(rows) < 5 * design.shape[1]:
        return steps
    innovations = steps.copy()
    # Just after a gap fewer lags are known, and those have a regression of their own.
    known = np.count_nonzero(~np.isnan(design[:, :_LAGS]), axis=1)
    for lags in range(_LAGS + 1):
        used, own = np.r_[:lags, _LAGS : design.shape[1]], np.flatnonzero(known == lags)
        innovations[own] -= design[own][:, used] @ least_squares(design[rows][:, used], steps[rows])
    return innovations


def explained_by(innovations: Floats, others: Floats) -> Floats:
    """Regress a column's innovations on those of the (reading, column) ``others`` that are present in each row."""
    explained, present = np.zeros(len(innovations)), ~np.isnan(others)
    rows = thinned(np.flatnonzero(_ordinary(innovations)))
    usable = np.column_stack([_ordinary(column) for column in others[rows].T])
    pattern: Indices = present @ (1 << np.arange(others.shape[1]))
    for number in np.flatnonzero(np.bincount(pattern)[1:]) + 1:
        own = np.flatnonzero(pattern == number)
        used = present[own[0]]
        if len(complete := rows[usable[:, used].all(axis=1)]) >= 10 * (used.sum() + 1):
            explained[own] = others[own][:, used] @ least_squares(others[complete][:, used], innovations[complete])
    return explained


def _ordinary(innovations: Floats) -> Mask:
    sizes = np.abs(innovations)
    return sizes <= 2 * quantile(sizes, 0.9)
