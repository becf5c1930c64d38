"""Test a fitted model on readings of another table that are hidden from it, and act on the result."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core import interpolation
from gapweave.core.calibration import Calibration, Trial
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.scaling import Scaler
from gapweave.methods.base import Estimates, Model
from gapweave.methods.simple import LinearModel
from gapweave.pipeline.adaptation.outcome import AdaptedEstimates, Finding, rescaled
from gapweave.pipeline.calibrating import distribution_of, estimating

_HIDDEN_SHARE, _FEWEST_ROWS_TO_REFIT, _FEWEST_CELLS_TO_CALIBRATE = 0.2, 100, 10
# Another way of filling takes over only if its error is at most this share of the model's.
_CLEAR_GAIN = 0.85
# In standard deviations.
_SLIGHT_ERROR = 0.005
# A few gaps may well suit a straight line by chance, as those in a solar panel's night do.
_FEWEST_GAPS_FOR_A_LINE = 8
_REFITTED = "The model no longer fits {}, so gaussian was fitted to this table and filled it."
_INTERPOLATED = "The model no longer fits {}, which was filled by linear interpolation."
_RECALIBRATED = "The errors of {} are not those of the fit, so its intervals were calibrated on this table."


@dataclass(frozen=True)
class ModelTest:
    """Practice gaps in a sample of the table.

    Attributes:
        gappy: The sample without the ``hidden`` readings.
        gaps: How many practice gaps each column has.
    """

    sample: Panel
    hidden: Mask
    gappy: Panel
    gaps: Floats

    @classmethod
    def of(cls, sample: Panel, rng: np.random.Generator) -> Self:
        hidden = practice_gaps(sample, rng, _HIDDEN_SHARE)
        gaps = np.bincount(Runs.of(hidden, sample.offsets).column, minlength=sample.columns)
        return cls(sample, hidden, sample.hiding(hidden), gaps * 1.0)

    def errors(self, fills: Floats) -> Floats:
        """Return each column's summed absolute error, and a little more so that tiny errors have a ratio near 1."""
        slight = _SLIGHT_ERROR * Scaler.standard(self.sample.values).scale * np.maximum(self.hidden.sum(axis=0), 1)
        return np.abs(fills - self.sample.values).sum(axis=0, where=self.hidden) + slight

    def exceeds(self, errors: Floats, others: Floats) -> Mask:
        """Mark the columns whose errors are greater than the others by more than chance."""
        return (np.log(errors / others) > 0.15 + 1.5 / np.sqrt(np.maximum(self.gaps, 1))) & (self.gaps > 0)

    def prefers(self, challenger: Estimates, holder: Estimates) -> bool:
        """Whether the challenger is clearly better for some column, and on the whole."""
        ratios = self.errors(challenger.central) / self.errors(holder.central)
        return bool(ratios.min() < _CLEAR_GAIN and np.log(ratios).sum() < 0)

    def expected(self, calibration: Calibration | None, tried: AdaptedEstimates) -> Floats | None:
        """Return the summed errors that the model itself expects, if it has spreads of its own."""
        if not calibration or calibration.scatter or not self.hidden.any():
            return None
        distribution = distribution_of(rescaled(calibration, tried.unit), self.gappy, tried, self.hidden)
        sums = np.bincount(distribution.column, distribution.expected[1].sum(axis=0), self.sample.columns)
        return sums + self.errors(self.sample.values)

    def fallbacks(self, tried: AdaptedEstimates, expected: Floats | None, rng: np.random.Generator) -> "Fallbacks":
        """Choose, for the columns on which the model has failed, a simpler way that does better."""
        # Imported only here, so that a simple method does not wait for SciPy's linear algebra to load.
        from gapweave.methods.gaussian import Gaussian

        errors, gappy = self.errors(tried.central), self.gappy
        line = self.errors(interpolation.linear(gappy))
        is_worse, has_gaps = self.exceeds(errors, line), self.gaps >= _FEWEST_GAPS_FOR_A_LINE
        failed = is_worse & has_gaps | (errors > 10 * line if expected is None else self.exceeds(errors, expected))
        varying = gappy.varies
        lines = Fallbacks(failed & is_worse, np.zeros_like(failed), varying, None)
        # A model that states no error of its own shows its failure only beside a new one.
        unreliable = (failed | has_gaps & (expected is None)) & varying
        if not unreliable.any() or not gappy.regular or gappy.rows < _FEWEST_ROWS_TO_REFIT:
            return lines
        stand_in = estimating(Gaussian(rounds=2), "median" if tried.median is None else "mean")
        refit = Fallbacks(lines.by_refit, varying, varying, stand_in.fit(_only(gappy, varying), rng))
        new = self.errors(refit.applied(tried, gappy).central)
        by_refit = unreliable & (new < line) & np.where(failed, new < _CLEAR_GAIN * errors, self.exceeds(errors, new))
        return replace(refit, by_line=lines.by_line & ~by_refit, by_refit=by_refit)

    def recalibrated(
        self, calibration: Calibration | None, final: AdaptedEstimates, tried: AdaptedEstimates, replaced: Mask
    ) -> AdaptedEstimates:
        """Give the final estimates a calibration that agrees with how the same way of filling did in this test."""
        if (expected := self.expected(calibration, tried)) is None:
            if calibration and not calibration.scatter:
                return replace(final, calibration=rescaled(calibration, final.unit))
            trials = [Trial(self.sample, self.hidden, tried.central)] * int(
                self.hidden.sum() >= _FEWEST_CELLS_TO_CALIBRATE
            )
            return (
                replace(final, calibration=replace(Calibration.of_trials(self.sample, trials), practice=None))
                if final.findings
                else final
            )
        assert calibration
        errors = self.errors(tried.central)
        # A quiet table is no reason for alarm, so narrowing takes more evidence than widening.
        off = self.exceeds(errors, expected) | self.exceeds(expected, 2 * errors)
        ratio = np.where(off | (replaced & (self.gaps > 0)), errors / expected, 1)
        # Few gaps may have been lucky ones.
        ratio *= np.where(ratio == 1, 1, 1 + 1 / np.maximum(self.gaps, 1))
        final = AdaptedEstimates.of(final, Finding(off & ~replaced, _RECALIBRATED))
        return replace(final, calibration=rescaled(calibration, final.unit, ratio))


@dataclass(frozen=True)
class Fallbacks:
    """The columns that a straight line fills in the model's place, and those that a model of the new table fills.

    Attributes:
        varying: The columns that the ``refitted`` model sees.
    """

    by_line: Mask
    by_refit: Mask
    varying: Mask
    refitted: Model | None

    def applied(self, estimates: Estimates, panel: Panel) -> AdaptedEstimates:
        values, medians = estimates.values.copy(), estimates.central.copy()
        if self.by_line.any():
            lines = LinearModel(np.nanmean(panel.values[:, self.by_line], axis=0)).fill(_only(panel, self.by_line))
            values[:, self.by_line] = medians[:, self.by_line] = lines
        if self.refitted and self.by_refit.any():
            new, chosen = self.refitted.assess(_only(panel, self.varying)), self.by_refit[self.varying]
            values[:, self.by_refit], medians[:, self.by_refit] = new.values[:, chosen], new.central[:, chosen]
        replaced = replace(estimates, values=values, median=None if estimates.median is None else medians)
        return AdaptedEstimates.of(replaced, Finding(self.by_line, _INTERPOLATED), Finding(self.by_refit, _REFITTED))


def with_fills(estimates: Estimates, values: Floats, cells: Mask) -> Estimates:
    """Return the estimates with these values in these cells, as the fills and as the medians."""
    median = None if estimates.median is None else np.where(cells, values, estimates.median)
    return replace(estimates, values=np.where(cells, values, estimates.values), median=median)


def _only(panel: Panel, columns: Mask) -> Panel:
    return panel.with_values(np.ascontiguousarray(panel.values[:, columns]))
