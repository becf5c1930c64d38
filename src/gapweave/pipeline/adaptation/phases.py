"""Rows without times do not say where in a season or along a trend they stand, so that is read from their values."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from gapweave.core import blocks
from gapweave.core.baseline import Baseline
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.scaling import Scaler
from gapweave.core.seasons import find_seasons

_MOST_COLUMNS, _MOST_ROWS, _FEWEST_ROWS = 24, 30_000, 12
_MATCHED_ROWS, _MOST_SHIFTS, _CELLS_AT_ONCE = 2000, 200_000, 1_000_000
_SPANS_AHEAD, _MOST_LONG_SEASONS = 3, 8
# Rows keep their own numbers unless a shift takes this share off the misfit, so the fitted table itself stays put.
_LEAST_GAIN = 0.1


@dataclass(frozen=True)
class PhaseAlignment:
    """The seasons and trends of some columns of a fitted panel.

    Attributes:
        shifts: How many positions there are to tell apart.
    """

    columns: Indices
    scaler: Scaler
    baseline: Baseline
    shifts: int

    @classmethod
    def of(cls, panel: Panel) -> Self | None:
        """Return None if the time says nothing of the values."""
        if panel.sizes.max() < _FEWEST_ROWS:
            return None
        columns = np.arange(0, panel.columns, math.ceil(panel.columns / _MOST_COLUMNS))
        sample = blocks.sample(panel.with_values(panel.values[:, columns]), _MOST_ROWS)
        scaler = Scaler.standard(sample.values)
        sample = sample.with_values(scaler.apply(sample.values))
        seasons = find_seasons(sample)
        baseline = Baseline.fit(sample, seasons)
        cycle = min(math.prod(seasons), _MOST_LONG_SEASONS * max(seasons, default=0))
        shifts = max(cycle, _SPANS_AHEAD * panel.times.max() if baseline.clock[1] else 0)
        return cls(columns, scaler, baseline, min(math.ceil(shifts), _MOST_SHIFTS)) if shifts else None

    def aligned(self, panel: Panel) -> Panel:
        """Move each group in time to where its first rows best match the fitted seasons and trends."""
        length = min(int(panel.sizes.max()), _MATCHED_ROWS)
        steps = np.arange(length)
        size, shifts = scipy.fft.next_fast_len(length + self.shifts), np.zeros(len(panel.sizes))
        starts = panel.times[panel.offsets[:-1]]
        for start in np.unique(starts):
            usual = self.baseline.values(start + np.arange(size, dtype=float))
            spectra = scipy.fft.rfft(usual, axis=0), scipy.fft.rfft(usual**2, axis=0)
            groups = np.flatnonzero(starts == start)
            for some in np.array_split(groups, min(math.ceil(len(groups) * usual.size / _CELLS_AT_ONCE), len(groups))):
                rows = np.minimum(panel.offsets[some, None] + steps, panel.rows - 1)
                values = self.scaler.apply(panel.values[rows[..., None], self.columns])
                values[steps >= panel.sizes[some, None]] = np.nan
                shifts[some] = self._best_shifts(values, usual, spectra)
        return replace(panel, times=panel.times + shifts[panel.group_of_row]) if shifts.any() else panel

    def _best_shifts(self, values: Floats, usual: Floats, spectra: tuple[np.ndarray, np.ndarray]) -> Indices:
        """Find each group's least-squares shift for (group, row, column) values, as one cross-correlation."""
        seen, size = ~np.isnan(values), len(usual)
        readings, weights = (scipy.fft.rfft(part, size, axis=1).conj() for part in (np.nan_to_num(values), seen * 1.0))
        misfit = scipy.fft.irfft((weights * spectra[1] - 2 * readings * spectra[0]).sum(axis=2), size)[:, : self.shifts]
        residuals = np.nan_to_num(values - usual[: values.shape[1]])
        # A group's own level is no misfit that a shift should have to make up for.
        levels = residuals.sum(axis=1) ** 2 / np.maximum(seen.sum(axis=1), 1)
        scatter = (residuals**2).sum(axis=(1, 2)) - levels.sum(axis=1)
        gain = misfit[:, 0] - misfit.min(axis=1)
        return np.where(gain > _LEAST_GAIN * scatter + 1e-6, misfit.argmin(axis=1), 0)


@dataclass(frozen=True)
class FittedSpan:
    """A single fitted series. A causal fill cannot wait to see the phase, so it takes other rows to follow it."""

    first_row: Floats
    rows: int

    def rows_before(self, first_row: Floats) -> int:
        """Return the number of fitted rows, or 0 for a table that begins as the fitted one did."""
        shared = ~np.isnan(first_row + self.first_row)
        alike = shared.any() or np.array_equal(first_row, self.first_row, equal_nan=True)
        return 0 if alike and (first_row == self.first_row)[shared].all() else self.rows
