"""A lasting change of level inside a gap, as when a sensor is swapped. It may have come at any moment of the gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.pipeline.adaptation.behaviour import Behaviour

# A level is the median of so many readings. A jump is so many times their scatter, and the 98th percentile of the
# changes of level over spans as long elsewhere.
_READINGS, _TIMES_THE_SCATTER, _TIMES_THE_USUAL = 6, 6.0, 1.5
_SPANS_COMPARED, _FEWEST_SPANS, _LENGTHS_IN_THE_RECORD = 1000, 30, 6
# Even at the ends of a gap the far level keeps this chance, so that a 90% interval spans both.
_LEAST_CHANCE = 0.06
# The levels are estimates themselves. This is their standard error, as a share of the jump.
_LEVEL_ERROR_SHARE = 0.05


@dataclass(frozen=True)
class Jumps:
    """For each wanted cell, how far the lower level lies below its fill and the higher one above; 0 without a jump.

    Attributes:
        chance: That the cell is at the higher level.
    """

    below: Floats
    above: Floats
    chance: Floats

    @classmethod
    def none(cls, wanted: Mask) -> Self:
        return cls(*np.zeros((3, wanted.sum())))

    @classmethod
    def of(cls, panel: Panel, fills: Floats, wanted: Mask) -> Self:
        """Find the jumps that neither the season nor the columns that were read in the gap account for."""
        behaviour, found = Behaviour.of(panel), cls.none(wanted)
        departures = behaviour.departures(panel.with_values(np.where(panel.observed, panel.values, fills)))
        unexplained, place = behaviour.unexplained(departures), np.cumsum(wanted).reshape(wanted.shape) - 1
        ties = np.zeros((panel.columns, panel.columns)) if behaviour.relations is None else np.abs(behaviour.relations)
        observed, group = panel.observed, panel.group_of_row
        for column in np.flatnonzero(wanted.any(axis=0)).tolist():
            levels = _GapLevels.of(panel, column, group)
            is_informed = (
                observed[(levels.gaps.start + levels.gaps.stop) // 2] @ ties[:, column] > ties[:, column].sum() / 2
            )
            own = levels.change(departures[:, column], levels.before, levels.after)
            for series, applies in (departures[:, column], ~is_informed), (unexplained[:, column], is_informed):
                for gap, level, jump in zip(*levels.jumps(series, applies), strict=True):
                    # Otherwise it is another column that jumped.
                    if own[gap] / jump > 0.5:
                        start, stop = levels.gaps.start[gap], levels.gaps.stop[gap]
                        rows = start + np.flatnonzero(wanted[start:stop, column])
                        made = ((series[rows] - level) / jump).clip(0, 1)
                        passed = np.interp(panel.times[rows], panel.times[[start - 1, stop]], [0, 1])
                        made, passed = (made, passed) if jump > 0 else (1 - made, 1 - passed)
                        cells, size = place[rows, column], abs(jump) * behaviour.scaler.scale[column]
                        found.below[cells], found.above[cells], found.chance[cells] = (
                            made * size,
                            (1 - made) * size,
                            passed,
                        )
        return found

    @property
    def error(self) -> Floats:
        return (1 - self.chance) * self.below + self.chance * self.above

    def offset(self, score: Floats | float) -> Floats:
        """Return the quantile of the level less the fill, at standard normal scores."""
        is_higher = scipy.special.ndtr(score) > 1 - self.chance.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        margin = _LEVEL_ERROR_SHARE * (self.below + self.above) * np.abs(score)
        return np.where(is_higher, self.above + margin, -self.below - margin)


@dataclass(frozen=True)
class _GapLevels:
    """The readings of one column, and its gaps that have enough of them on both sides.

    Attributes:
        rows, times, group: Those of the readings.
        before, after: For each gap, which of the readings is the last before it, and which the first after it.
    """

    rows: Indices
    times: Floats
    group: Indices
    gaps: Runs
    before: Indices
    after: Indices

    @classmethod
    def of(cls, panel: Panel, column: int, group: Indices) -> Self:
        rows = np.flatnonzero(~np.isnan(panel.values[:, column]))
        before = np.flatnonzero(np.diff(rows) > 1)
        before = before[_within_a_group(group[rows], before, before + 1)]
        gaps = Runs(0 * before, rows[before] + 1, rows[before + 1])
        return cls(rows, panel.times[rows], group[rows], gaps, before, before + 1)

    def change(self, series: Floats, before: Indices, after: Indices) -> Floats:
        first, second = np.median(self._sides(series, before, after), axis=2)
        return second - first

    def jumps(self, series: Floats, applies: Mask) -> tuple[Indices, Floats, Floats]:
        """Return those of these gaps across which the series jumps, the level before each, and the jump."""
        sides = self._sides(series, self.before, self.after)
        levels = np.median(sides, axis=2)
        jump, scatter = levels[1] - levels[0], np.abs(sides - levels[..., None]).mean(axis=(0, 2))
        at_ends = (sides[1, :, 0] - sides[0, :, 0]) * np.sign(jump)
        found = np.flatnonzero(
            applies & (np.abs(jump) > _TIMES_THE_SCATTER * scatter + 1e-9) & (at_ends > 0.75 * np.abs(jump))
        )
        spans = 2.0 ** (np.ceil(2 * np.log2(self.times[self.after[found]] - self.times[self.before[found]])) / 2)
        distinct, which = np.unique(spans, return_inverse=True)
        usual = np.array([self._usual_change(series, span, self.after[found]) for span in distinct])
        found = found[np.abs(jump[found]) > _TIMES_THE_USUAL * usual[which]]
        return found, levels[0, found], jump[found]

    def _usual_change(self, series: Floats, span: float, suspected: Indices) -> float:
        """Return how much the level seldom changes in such a span, away from the suspected jumps."""
        before = np.arange(0, len(self.rows), len(self.rows) // _SPANS_COMPARED + 1)
        clock = self.times + self.group * (np.ptp(self.times) + 2 * span)
        after = np.searchsorted(clock, clock[before] + span)
        is_clear = np.searchsorted(suspected, before - _READINGS // 2) == np.searchsorted(
            suspected, after + _READINGS // 2
        )
        usable = is_clear & _within_a_group(self.group, before, after)
        if usable.sum() < _FEWEST_SPANS or usable.mean() * len(self.rows) < _LENGTHS_IN_THE_RECORD * np.median(
            (after - before)[usable]
        ):
            return np.inf
        return float(np.quantile(np.abs(self.change(series, before[usable], after[usable])), 0.98))

    def _sides(self, series: Floats, before: Indices, after: Indices) -> Floats:
        """Return the (2, pair, reading) values that lead away from each of the two readings."""
        steps = np.arange(_READINGS)
        return series[self.rows[np.stack([before[:, None] - steps, after[:, None] + steps])]]


def _within_a_group(group: Indices, before: Indices, after: Indices) -> Mask:
    first, last = before - _READINGS + 1, after + _READINGS - 1
    return (first >= 0) & (last < len(group)) & (group.take(first, mode="clip") == group.take(last, mode="clip"))
