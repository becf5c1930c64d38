"""The averaged structural models of one column."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.seasons import find_seasons
from gapweave.experts.structural.components import contrast_covariances
from gapweave.experts.structural.conditioning import Conditional, Precisions
from gapweave.experts.structural.floors import with_floors
from gapweave.experts.structural.forms import Forms, posterior_weights
from gapweave.experts.structural.interventions import interventions
from gapweave.experts.structural.sampling import sample_sets
from gapweave.experts.structural.windows import WINDOW_ROWS, Windows, windows_of

# The likelihood can reject a season, so a period is a candidate as soon as half of its phases come round again.
_FEWEST_CYCLES, _MOST_SEASONS = 1.5, 2
# The fit reads about this many windows. More would hardly change the prior that they share.
_SAMPLED_WINDOWS = 48
# A window with fewer contrasts than this makes up the number with the column's typical step.
_FEWEST_CONTRASTS = 3
# The mean absolute value of a standard normal variable.
_MEAN_DEVIATION = np.sqrt(2 / np.pi)


@dataclass(frozen=True)
class ColumnModels:
    """Sets of variances for one column, which each window weighs by its own likelihood.

    Attributes:
        periods: The candidate seasons, in steps.
        sets: (set, component) the variances, in the order of ``variograms``.
        log_prior: (set, form) the log weights before a window's readings are seen.
        unit: The size of the largest reading. The next three are in this unit, in which nothing overflows.
        centre, deviation: The median reading and the mean distance from it, for a group with no readings.
        step: The mean change between readings, for a group with too few to show its own.
    """

    periods: tuple[float, ...]
    sets: Floats
    log_prior: Floats
    unit: float
    centre: float
    deviation: float
    step: float

    @classmethod
    def fit(cls, panel: Panel, rng: np.random.Generator, effort: int) -> Self:
        """Learn from a panel of one column."""
        observed = panel.observed[:, 0]
        unit = float(np.abs(panel.values[observed]).max(initial=0)) or 1.0
        panel = panel.with_values(panel.values / unit)
        readings = panel.values[observed, 0] if observed.any() else np.zeros(1)
        centre, periods = np.median(readings), _candidate_periods(panel)
        deviation = np.abs(readings - centre).mean()
        changes = np.abs(np.diff(readings))[np.diff(panel.group_of_row[observed]) == 0]
        step = changes.mean() if len(changes) else deviation
        sets, log_prior = sample_sets(_sampled(windows_of(panel), rng), periods, rng, effort)
        return cls(periods, sets, log_prior, unit, float(centre), float(deviation), float(step))

    def predict(self, panel: Panel, wanted: Mask, pool: Executor) -> Floats:
        """Return (3, wanted row) the median and the spreads below and above it, for a panel of one column."""
        predicted = np.tile([[self.centre], [self.deviation / 2], [self.deviation / 2]], panel.rows)
        for batch in windows_of(panel.with_values(panel.values / self.unit)):
            if len(batch := batch[np.flatnonzero((batch.wanted & wanted[batch.rows]).any(axis=1))]):
                precisions = Precisions.of(contrast_covariances(batch.times, self.periods), self.sets)
                parts = batch.by_gap_count(len(self.sets))
                for rows, values in (pool.map if len(parts) > 1 else map)(partial(self._predict, precisions), parts):
                    predicted[:, rows] = values
        return with_floors(predicted[:, wanted] * self.unit, panel, wanted, self.periods)

    def _predict(self, precisions: Precisions, windows: Windows) -> tuple[Indices, Floats]:
        """Return the rows that these windows serve, and (3, row) their predictions."""
        forms, gaps = Forms.of(windows.values), np.isnan(windows.values)
        given = precisions.given(forms.values)
        weights = posterior_weights(self.log_prior, forms.log_likelihoods(given))
        best = weights.sum(axis=2).argmax(axis=0)
        outliers, shifts = interventions(precisions.matrices[best], forms, windows.times)
        if len(changed := np.flatnonzero((outliers + shifts).any(axis=(1, 2)))):
            cleaned = precisions.given((forms.values - outliers - shifts)[changed])
            given.squares[:, changed], given.mean[:, changed] = cleaned.squares, cleaned.mean
            weights = posterior_weights(self.log_prior, forms.log_likelihoods(given))

        # The sets of each form are merged into one normal distribution, and the two forms in the readings' units.
        form_weights = weights.sum(axis=0)[..., None] + 1e-300
        weights = weights[..., None] / form_weights
        mean = (weights * given.mean).sum(axis=0)
        variances = (given.mean - mean) ** 2 + given.variance[:, :, None] * self._scales(forms, given)[..., None]
        reach = _MEAN_DEVIATION * np.sqrt((weights * variances).sum(axis=0))
        mean += shifts.mT[gaps].reshape(len(gaps), -1, shifts.shape[1]).mT
        points = forms.undo(np.stack([mean, mean - reach, mean + reach]))
        median, low, high = (form_weights * points).sum(axis=2).reshape(3, -1)[:, windows.wanted[gaps]]
        # The truth lies on each side half of the time, and there its mean is at the low or the high point.
        return windows.rows[windows.wanted], np.stack([median, (median - low) / 2, (high - median) / 2])

    def _scales(self, forms: Forms, given: Conditional) -> Floats:
        """Return (set, window, form) the overall variances of the windows."""
        contrasts = np.maximum(forms.contrasts, _FEWEST_CONTRASTS)[:, None]
        steps = np.stack([np.full(len(contrasts), self.step), np.minimum(self.step / forms.largest, 1)], axis=1)
        squares = np.maximum(given.squares, 0) + (contrasts - forms.contrasts[:, None]) * steps**2
        # This divisor gives a normal distribution about the mean absolute value of Student's t.
        return squares / (contrasts - 1.5)


def _candidate_periods(panel: Panel) -> tuple[float, ...]:
    """Return the calendar's periods that fit in a window, and those that the readings show."""
    rows = int(panel.sizes.max())
    longest = min(rows, WINDOW_ROWS) / _FEWEST_CYCLES
    if not panel.regular:
        longest = (panel.times[panel.offsets[1:] - 1] - panel.times[panel.offsets[:-1]]).max()
        longest *= min(WINDOW_ROWS / rows, 1) / _FEWEST_CYCLES
    periods = [float(period) for period in panel.calendar.periods if period <= longest]
    if panel.observed.any() and (rows > WINDOW_ROWS or not periods):
        periods += [period for period in find_seasons(panel) if period <= longest and period not in periods]
    return tuple(periods[:_MOST_SEASONS])


def _sampled(batches: list[Windows], rng: np.random.Generator) -> list[Windows]:
    """Choose a bounded number of the windows whose readings tell the sets apart."""
    informative = [
        (np.fmax.reduce(batch.values, axis=1) > np.fmin.reduce(batch.values, axis=1))
        & ((~np.isnan(batch.values)).sum(axis=1) > 2)
        for batch in batches
    ]
    total = sum(int(own.sum()) for own in informative)
    batches = [
        batch[own & (rng.random(len(own)) * total < _SAMPLED_WINDOWS)]
        for batch, own in zip(batches, informative, strict=True)
    ]
    return [batch for batch in batches if len(batch)]
