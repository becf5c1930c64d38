"""How a fitted table's columns moved about, against which any other table is checked at little cost."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core import blocks, interpolation
from gapweave.core.baseline import Baseline
from gapweave.core.correlation import correlations
from gapweave.core.intermittent import intermittent_columns
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.past import Past, side_by_side
from gapweave.core.scaling import Scaler
from gapweave.core.seasons import find_seasons

_SAMPLE_CELLS, _MOST_SAMPLE_ROWS, _MOST_RELATED_COLUMNS = 200_000, 20_000, 200
# A running size counts once it rests on so many readings. A lull takes longer to show than a burst.
_FEWEST_READINGS, _FEWEST_FOR_A_LULL = 5, 10
_LULL = 4.0
# Fewer readings of rain may all belong to one drizzle, or to one storm.
_FEWEST_AMOUNTS = 50
_MOST_SHIFTS_TRIED, _ROWS_MATCHED = 48, 600


@dataclass(frozen=True)
class Sizes:
    """Running mean absolute deviations from a running mean. They read no later row.

    Attributes:
        values: (3, row, column) those of the readings, of their departures from the fitted trend and season, and of
            what the other columns leave unexplained of those.
        readings: (row, column) about how many readings they rest on.
        changes: (row, column) about how many of those differ from the reading before.
    """

    values: Floats
    readings: Floats
    changes: Floats


@dataclass(frozen=True)
class Behaviour:
    """The seasons of a panel's columns, their relations, and the sizes of their moves, all in standard deviations.

    Attributes:
        relations: (other column, column) a ridge regression of each column's departures on those of the others.
            None for a very wide panel.
        sizes: (3, 3, column) the least, the median and the greatest of each of the ``Sizes``.
        extremes: (2, column) the least and the greatest reading, in the columns' own units.
    """

    scaler: Scaler
    baseline: Baseline
    relations: Floats | None
    sizes: Floats
    extremes: Floats

    @classmethod
    def of(cls, whole: Panel) -> Self:
        panel = blocks.sample(whole, int(np.clip(_SAMPLE_CELLS // whole.columns, 400, _MOST_SAMPLE_ROWS)))
        scaler = Scaler.standard(panel.values)
        scaled = panel.with_values(scaler.apply(panel.values))
        extremes = np.array([np.fmin.reduce(whole.values), np.fmax.reduce(whole.values)])
        found = cls(scaler, Baseline.fit(scaled, find_seasons(scaled)), None, np.empty(0), extremes)
        if 1 < panel.columns <= _MOST_RELATED_COLUMNS:
            departures = interpolation.linear(panel.with_values(found.departures(panel)))
            found = replace(found, relations=_regressions(_deviations(departures, Past.fresh(panel), "")))
        sizes = found.running_sizes(panel, Past.fresh(panel))
        settled = sizes.readings >= np.minimum(2 * _FEWEST_FOR_A_LULL, sizes.readings.max(axis=0) / 2)
        by_column = [np.quantile(sizes.values[:, rows, at], [0, 0.5, 1], axis=1) for at, rows in enumerate(settled.T)]
        return replace(found, sizes=np.stack(by_column, axis=-1))

    def departures(self, panel: Panel) -> Floats:
        return self.scaler.apply(panel.values) - self.baseline.values(panel.times)

    def unexplained(self, departures: Floats) -> Floats:
        """Return the departures less what the rest of their row suggests."""
        return (
            departures
            if self.relations is None
            else departures - np.where(np.isnan(departures), 0, departures) @ self.relations
        )

    def running_sizes(self, panel: Panel, past: Past) -> Sizes:
        both = np.concatenate([self.scaler.apply(panel.values), self.departures(panel)], axis=1)
        both = _deviations(both, past, "behaviour means")
        own, departures = both[:, : panel.columns], both[:, panel.columns :]
        deviations = np.fmax(np.abs([own, departures, self.unexplained(departures)]), 0)
        differs = np.abs(panel.values - past.latest("behaviour last", panel.values, strictly_before=True)) > 0
        sums = side_by_side(past.fading, "behaviour sizes", [*deviations, panel.observed, differs])
        totals, (readings, changes) = sums[:3], sums[3:]
        return Sizes(totals / np.maximum(readings, 1e-9), readings, changes)

    def unlike(self, sizes: Sizes, margin: float, beyond_own_growth: bool = False) -> Mask:
        """Mark the cells at which a size is ``margin`` times its greatest at the fit, or the moves have shrunk.

        Readings that stand still, as rain does in a dry spell, have no moves to judge.

        Args:
            beyond_own_growth: Count only what the season or the other columns leave unexplained, and only as far as it
                has grown more than the readings' own moves have.
        """
        least, _, greatest = self.sizes[:, :, None]
        if beyond_own_growth:
            greatest = greatest * np.maximum(sizes.values[0] / (greatest[0] + 1e-9), 1)
        burst = (sizes.values > margin * greatest + 1e-9).any(axis=0) & (sizes.readings >= _FEWEST_READINGS)
        return burst | ((sizes.values[0] < least[0] / _LULL) & (sizes.changes >= _FEWEST_FOR_A_LULL))

    def amount_ratios(self, panel: Panel) -> Floats:
        """Return how many times those at the fit the amounts of each intermittent column are, or NaN for another.

        How much rain moves depends on how often it falls. Its mean square over its mean depends only on the wet rows.
        """
        columns, ratios = intermittent_columns(panel), np.full(panel.columns, np.nan)
        is_judged = (panel.values[:, columns] > 0).sum(axis=0) >= _FEWEST_AMOUNTS
        columns = columns[is_judged & (self.extremes[0, columns] == 0) & (self.scaler.centre[columns] > 0)]
        values, mean, deviation = panel.values[:, columns], self.scaler.centre[columns], self.scaler.scale[columns]
        ratios[columns] = np.nansum(values**2, axis=0) / np.nansum(values, axis=0) / (mean + deviation**2 / mean)
        return ratios

    def clock_shift(self, panel: Panel) -> tuple[float, Floats]:
        """Return the steps to add to the times to match the seasons best, and each column's share of misfit left."""
        if not self.baseline.seasons:
            return 0.0, np.ones(panel.columns)
        panel, season = panel.stretch(slice(-_ROWS_MATCHED, None)), self.baseline.seasons[0]
        past = Past.fresh(panel)

        def misfit(shift: float) -> Floats:
            departures = self.departures(replace(panel, times=panel.times + shift))
            return np.nansum(np.abs(_deviations(departures, past, str(shift))), axis=0) + 1e-12

        # A longer season tells a shift from that of a whole cycle less, so both directions are tried.
        stride = max(round(season / _MOST_SHIFTS_TRIED), 1)
        reach = int(season * (1 if len(self.baseline.seasons) > 1 else 0.5) / stride)
        shifts, unshifted = stride * np.array(sorted(range(-reach, reach + 1), key=abs), float), misfit(0)
        left = np.array([misfit(shift) / unshifted for shift in shifts])
        best = left.mean(axis=1).round(2).argmin()
        return float(shifts[best]), left[best]


def _deviations(values: Floats, past: Past, name: str) -> Floats:
    """Return the values less their running mean."""
    known = ~np.isnan(values)
    sums, counts = side_by_side(past.fading, name, [np.where(known, values, 0), known])
    return values - sums / np.maximum(counts, 1e-9)


def _regressions(values: Floats) -> Floats:
    """Return the (other column, column) coefficients, all read from one inverse of the correlation matrix."""
    rows, columns = values.shape
    precision = np.linalg.inv(correlations(values) + (0.01 + columns / rows) * np.eye(columns))
    spread = values.std(axis=0)
    return (np.eye(columns) - precision / np.diag(precision)) * spread / np.where(spread > 0, spread, np.inf)[:, None]
