"""Grade each fill from 1 to 3 by its expected error, relative to how much its series varies."""

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.pipeline.transforms.register_levels import RegisterLevel
from gapweave.pipeline.uncertainty import Uncertainty

GREATEST_ERRORS = (0.2, 0.6)
"""The relative errors up to which a fill has grade 1 and grade 2. Filling with the series' mean would have about 1."""
_FEWEST_READINGS = 5


def grades(uncertainty: Uncertainty) -> Indices:
    """Return the grade of every cell of the parsed table's panel, were it filled. An unknown error has grade 3."""
    return (np.digitize(_relative_errors(uncertainty), GREATEST_ERRORS, right=True) + 1).astype(np.int8)


def _relative_errors(uncertainty: Uncertainty) -> Floats:
    prediction = uncertainty.prediction
    problem, panel, transforms = prediction.problem, prediction.parsed.panel, prediction.problem.transforms
    series = problem.series.panel
    variation = _variation(series)
    for level in (each.column for each in transforms.each if isinstance(each, RegisterLevel)):
        # A register's level varies without limit, so its usual step is the measure.
        steps = np.abs(np.diff(series.values[:, level]) / np.diff(series.times).clip(1e-9))
        variation[:, level] = np.nanmedian(steps[steps > 0]) if (steps > 0).any() else np.nan
    errors = np.where(series.observed | (variation == 0), 0, np.nan)
    for part, distribution in zip(prediction.parts, uncertainty.distributions, strict=True):
        errors[part.locate(part.wanted)] = distribution.errors(of_mean=part.estimates.median is not None)[0]

    # A row off the grid takes the figures of the one before it.
    nearest = np.maximum(np.cumsum(problem.rows) - 1, 0)
    errors, variation = errors[nearest], variation[nearest]
    if summed := uncertainty.summed:
        row, column = summed.cells
        is_level = np.array([kind.by_increments for kind in prediction.kinds])[column]
        errors[row[~is_level], column[~is_level]] = uncertainty.summed_errors[0, ~is_level]
        errors[row[summed.unmodelled], column[summed.unmodelled]] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        encoded = np.where(errors == 0, 0, errors / variation)
    relative = encoded[:, : panel.columns].copy()
    for transform in transforms.each:
        relative[:, transform.column] = encoded[:, transforms.origins == transform.column].max(axis=1)
    for register, kind in enumerate(prediction.kinds):
        if kind.intervals:
            relative[:, register] = np.roll(relative[:, kind.intervals.column], kind.intervals.lag)
    for states in uncertainty.states:
        # A guess between two states is wrong half the time.
        relative[states.rows[states.filled], states.column] = 2 * states.errors()["expected_mae"]
    return relative


def _variation(panel: Panel) -> Floats:
    """(row, column) the mean absolute deviation of the readings in the row's group, or in all if it has few."""
    starts, group = panel.offsets[:-1], panel.group_of_row
    counts = np.add.reduceat(panel.observed, starts, dtype=np.int64)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.add.reduceat(np.nan_to_num(panel.values), starts) / counts
        deviations = np.add.reduceat(np.nan_to_num(np.abs(panel.values - means[group])), starts)
        own, overall = deviations / counts, deviations.sum(axis=0) / counts.sum(axis=0)
    is_constant = np.fmax.reduceat(panel.values, starts) == np.fmin.reduceat(panel.values, starts)
    return np.where(counts >= _FEWEST_READINGS, np.where(is_constant, 0, own), overall)[group]
