"""Stretches in which a sensor steps or drifts away from the columns that it otherwise follows closely."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.pipeline.screening.readings import quantile, runs_of
from gapweave.pipeline.screening.relations import Regression
from gapweave.tables.suspects import Reason

_FEWEST_ROWS, _SHORTEST, _WINDOW = 200, 24, 25
_MOST_UNEXPLAINED = 0.5
_MOST_DEPARTURES, _LARGEST_SHARE = 3, 0.4
# In standard deviations of the residuals.
_FAR, _AWAY = 4.0, 2.0
_STANDS_OUT = 2.0


def departures(panel: Panel, column: int, related: Indices) -> Iterator[tuple[Indices, Reason]]:
    """Yield the rows of each departure of a column of one series, and whether it came at once or by degrees."""
    target = panel.values[:, column]
    joint = Regression.of(target, panel.values[:, related]) if panel.rows >= _FEWEST_ROWS else None
    if not joint or not 0 < joint.unexplained <= _MOST_UNEXPLAINED:
        return
    rows = np.flatnonzero(~np.isnan(target - joint.predicted))
    # A change across a gap is no leap.
    steps, residuals = np.diff(target, prepend=np.nan)[rows], (target - joint.predicted)[rows]
    steps[1:][np.diff(rows) > 1] = np.nan
    # An offset of a few hundredths of the column's spread is not worth the loss of its readings.
    deviation = joint.deviation * max(1, 0.04 / joint.unexplained)
    for run in list(_steps(steps, residuals, deviation)) or _far_stretches(residuals, deviation):
        place, offsets = np.linspace(0, 1, run.stop - run.start), residuals[run]
        slope, intercept = np.polyfit(place, offsets, 1)
        smaller, larger = np.sort(np.abs([intercept, intercept + slope]))
        scatter = quantile(np.abs(offsets - intercept - slope * place), 0.8)
        # A sensor that is merely offset goes on following the others. If it does not, the quantities have parted.
        follows = scatter < max(2.5 * deviation, 0.12 * larger)
        # What differs only at the very start is a warm-up, unless it ends in a leap.
        if follows and (
            _leaps(steps, run, offsets) or (run.start and _is_alone(panel, column, related, rows[run], offsets))
        ):
            yield rows[run], Reason.STEP if smaller > 0.6 * larger else Reason.DRIFT


def _steps(steps: Floats, residuals: Floats, deviation: float) -> Iterator[slice]:
    """Yield the stretches between a lasting leap of the residuals and a leap of the same size back."""
    changes = np.where(np.isnan(steps), np.nan, np.diff(residuals, prepend=np.nan))
    large = np.flatnonzero(np.abs(changes) > max(3 * quantile(np.abs(changes), 0.98), _AWAY * deviation))
    large = large[(large >= _SHORTEST // 2) & (large <= len(steps) - _SHORTEST // 2)]
    window = np.arange(_SHORTEST // 2)
    shifts = np.median(residuals[large[:, None] + window], axis=1) - np.median(
        residuals[large[:, None] - 1 - window], axis=1
    )
    leaps = large[shifts / changes[large] > 0.7]
    for start, stop in zip(leaps[::2], leaps[1::2], strict=False) if len(leaps) <= 2 * _MOST_DEPARTURES else ():
        if 0.7 < -changes[start] / changes[stop] < 1 / 0.7 and stop - start <= _LARGEST_SHARE * len(steps):
            yield slice(start, stop)


def _far_stretches(residuals: Floats, deviation: float) -> list[slice]:
    """Return the stretches whose running median is far from zero, and from all that it reaches elsewhere."""
    if np.count_nonzero(np.abs(residuals) > _FAR * deviation) < _SHORTEST:
        return []
    level = np.abs(pd.Series(residuals).rolling(_WINDOW, center=True, min_periods=1).median().to_numpy())
    start, stop = runs_of(level > _AWAY * deviation)
    runs = [slice(*run) for run in zip(start, stop, strict=True) if run[1] - run[0] >= _SHORTEST]
    heights = np.array([quantile(level[run], 0.8) for run in runs])
    runs = [run for run, height in zip(runs, heights, strict=True) if height > max(_FAR * deviation, heights.max() / 2)]
    if not 0 < len(runs) <= _MOST_DEPARTURES or sum(run.stop - run.start for run in runs) > _LARGEST_SHARE * len(level):
        return []
    elsewhere = quantile(np.delete(level, np.r_[*runs]), 0.99)
    return [run for run in runs if quantile(level[run], 0.8) > _STANDS_OUT * elsewhere]


def _leaps(steps: Floats, run: slice, offsets: Floats) -> bool:
    """Whether the column itself leaps by its offset where the stretch begins or ends, which puts the blame on it."""
    few, large = _SHORTEST // 2, 2 * quantile(np.abs(steps), 0.98)
    for edge, offset in (run.start, np.median(offsets[:few])), (run.stop, -np.median(offsets[-few:])):
        if abs(offset) > large and (steps[max(edge - 2, 0) : edge + 3] / offset > 0.7).any():
            return True
    return False


def _is_alone(panel: Panel, column: int, related: Indices, rows: Indices, offsets: Floats) -> bool:
    """Whether the column departs from each of two or more related ones, so that the fault cannot be theirs."""
    target = panel.values[:, column]
    singly = (Regression.of(target, panel.values[:, [other]]) for other in related)
    close = [each for each in singly if each and each.unexplained <= _MOST_UNEXPLAINED]
    offset = quantile(offsets, 0.5)
    return len(close) > 1 and all(quantile(target[rows] - each.predicted[rows], 0.5) / offset > 0.5 for each in close)
