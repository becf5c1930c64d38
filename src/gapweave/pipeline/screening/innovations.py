"""The errors of predicting each reading one step ahead, from its past, its season and the related columns."""

from collections.abc import Sequence

import numpy as np

from gapweave.core.panel import Floats, Mask
from gapweave.pipeline.screening.readings import Readings, quantile, rolled
from gapweave.pipeline.screening.relations import solved, thinned

_LAGS = 3
# In typical steps. It keeps the errors within single precision.
_LARGEST_STEP = 1e9


def own_innovations(readings: Readings, seasons: Sequence[float]) -> Floats:
    """Return (2, reading) the errors of predicting the readings from their past and from their future.

    They are in the readings' ``unit``, and NaN where a gap lies on that side.
    """
    steps = np.where(readings.follows, readings.steps / readings.unit, np.nan)
    steps, usual = steps.clip(-_LARGEST_STEP, _LARGEST_STEP).astype(np.float32), []
    for period in seasons:
        cycles = readings.same_phase(_zero_filled(steps), period)
        usual.append((cycles.sum(axis=0) - cycles.max(axis=0) - cycles.min(axis=0)) / (len(cycles) - 2))
    backwards = _step_residuals(steps[::-1], [each[::-1] for each in usual])[::-1]
    # Seen from the future, a reading is reached by undoing the step that follows it.
    return np.stack([_step_residuals(steps, usual), -rolled(backwards, -1)])


def _step_residuals(steps: Floats, usual: list[Floats]) -> Floats:
    """Return the residuals of a robust autoregression of the steps, which also reads the ``usual`` seasonal ones."""
    is_known, filled = ~np.isnan(steps), _zero_filled(steps)
    lagged, reaches, known = [], is_known, np.zeros(len(steps), np.intp)
    for lag in range(1, _LAGS + 1):
        # A gap cuts off all the steps before it.
        reaches = reaches & rolled(is_known, lag)
        known += reaches
        lagged.append(rolled(filled, lag))
    design = np.stack([*lagged, *usual, *(rolled(each * is_known, 1) for each in usual), np.ones_like(filled)])
    rows = thinned(np.flatnonzero(reaches))
    largest = np.maximum(np.abs(filled[rows]), np.abs(design[:_LAGS, rows]).max(axis=0))
    rows = rows[largest <= 2 * quantile(largest, 0.85)]
    if len(rows) < 5 * len(design):
        return steps
    # Just after a gap fewer lags are known, and those have a regression of their own.
    term, sample = np.arange(len(design)), design[:, rows].astype(float)
    used = (term < np.arange(_LAGS + 1)[:, None]) | (term >= _LAGS)
    slopes = _on_subsets(sample @ sample.T, sample @ steps[rows], used)
    return steps - (slopes @ design).take(known * len(steps) + np.arange(len(steps)))


def explained_by(innovations: Floats, others: Floats) -> Floats:
    """Regress a column's innovations on those of the (column, reading) ``others`` that are present in each row."""
    rows = thinned(np.arange(len(innovations)))
    rows = rows[_ordinary(innovations[rows])]
    sample, count = np.vstack([others[:, rows], innovations[rows]]), len(others)
    # Each subset of the others is numbered by its bits, and has a regression on the rows in which it is complete.
    subsets, bits = np.arange(2**count)[:, None], 1 << np.arange(count)
    is_complete = (bits @ np.array([_ordinary(column) for column in sample[:-1]])) & subsets == subsets
    sample = _zero_filled(sample).astype(float)
    moments = (is_complete @ (sample[:-1, None] * sample).reshape(count * (count + 1), -1).T).reshape(
        -1, count, count + 1
    )
    used = subsets & bits > 0
    used &= (is_complete.sum(axis=1) >= 10 * (used.sum(axis=1) + 1))[:, None]
    slopes = _on_subsets(moments[..., :-1], moments[..., -1], used)
    return (slopes.T.take(bits @ ~np.isnan(others), axis=1) * _zero_filled(others)).sum(axis=0)


def _zero_filled(values: Floats) -> Floats:
    """Return the values with 0 for NaN, in a fraction of the time of ``nan_to_num``."""
    return np.fmax(values, 0) + np.fmin(values, 0)


def _on_subsets(gram: Floats, moments: Floats, used: Mask) -> Floats:
    """Return (subset, term) the slopes of a regression on each subset of the terms, with 0 for the others."""
    return solved(gram * (used[:, None] & used[..., None]), moments * used).astype(np.float32)


def _ordinary(innovations: Floats) -> Mask:
    sizes = np.abs(innovations)
    return sizes <= 2 * quantile(sizes, 0.9)
