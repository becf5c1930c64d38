"""Gaps in which a column, or one that drives it, may lie beyond all that practice has seen."""

import numpy as np

from gapweave.core import blocks
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.scaling import Scaler

_FEWEST_READINGS = 50
# A run is so many steps in one direction, and steep if few others are as large. It must end among the most extreme
# readings, and so far on the way from the median to the record.
_STEPS, _STEEP, _EXTREME, _NEAR_THE_RECORD, _SHORTEST_GAP = 3, 0.98, 0.99, 0.8, 3
_SAMPLE_CELLS, _MOST_COLUMNS, _MOST_DRIVERS, _LEAST_CORRELATION = 500_000, 500, 5, 0.2
# A driver earns a caution if it is outside in so large a share of the gaps' cells, or in a few by so many deviations.
_LARGE_SHARE, _FEW_CELLS, _FAR = 0.25, 5, 1.0


def beyond_records(panel: Panel, wanted: Mask, causal: bool) -> Floats:
    """Return (2, wanted cell) spreads below and above, for the gaps beside a steep run to an extreme.

    Such a run may go on at its pace, but hardly by more than the way that it has already come.
    """
    spreads, place = np.zeros((2, wanted.sum())), np.cumsum(wanted).reshape(wanted.shape) - 1
    for column in np.flatnonzero(wanted.any(axis=0) & (panel.observed.sum(axis=0) >= _FEWEST_READINGS)):
        values = panel.values[:, column]
        gaps, readings = Runs.of(np.isnan(values)[:, None], panel.offsets), values[~np.isnan(values)]
        steep = np.quantile(np.abs(readings[_STEPS:] - readings[:-_STEPS]), _STEEP)
        least, low, median, high, greatest = np.quantile(readings, [0, 1 - _EXTREME, 0.5, _EXTREME, 1])
        if median == least:
            # A column that mostly rests at its floor, as rain does, falls back from a peak as abruptly as it rose.
            continue
        limits = (
            min(low, median + _NEAR_THE_RECORD * (least - median)),
            max(high, median + _NEAR_THE_RECORD * (greatest - median)),
        )
        for edge, inward in [(gaps.start - 1, 1), (gaps.stop, -1)][: 1 if causal else 2]:
            rows = edge[:, None] - inward * np.arange(_STEPS, -1, -1)
            group = np.searchsorted(panel.offsets, np.column_stack([rows[:, 0], gaps.start]), side="right")
            run = np.where(group[:, :1] == group[:, 1:], values.take(rows, mode="clip"), np.nan)
            for side, sign in enumerate((-1, 1)):
                rise, is_extreme = sign * (run[:, -1] - run[:, 0]), sign * run[:, -1] >= sign * limits[side]
                is_steep = (sign * np.diff(run) > 0).all(axis=1) & (rise > steep)
                for gap in np.flatnonzero(is_steep & is_extreme & (gaps.length >= _SHORTEST_GAP)):
                    own = gaps.start[gap] + np.flatnonzero(wanted[gaps.start[gap] : gaps.stop[gap], column])
                    depth = np.abs(own - edge[gap])
                    depth = depth if causal else np.minimum(depth, 2 * (gaps.length[gap] + 1 - depth))
                    reach = np.minimum(depth * rise[gap] / _STEPS, abs(run[gap, -1] - median))
                    spreads[side, place[own, column]] = np.maximum(spreads[side, place[own, column]], reach / 2)
    return spreads


def beyond_drivers(panel: Panel, wanted: Mask, fitted_range: Floats | None) -> tuple[Floats, Mask]:
    """Return a spread for each wanted cell, and (driver, column) the pairs that earn a caution.

    A driver is outside where it passes the range in which it was read together with the column, here or at the fit.
    The added error is then half of the change that a linear regression on the driver gives for the excess.
    """
    spreads = np.zeros(wanted.sum())
    outside = np.zeros((min(panel.columns, _MOST_COLUMNS + 1), panel.columns), dtype=bool)
    if not 1 < panel.columns <= _MOST_COLUMNS:
        return spreads, outside
    deviation, correlation = _correlations(blocks.sample(panel, _SAMPLE_CELLS // panel.columns).values)
    own_range = np.array(panel.extremes)
    if fitted_range is not None and np.allclose(fitted_range, own_range, atol=0, equal_nan=True):
        # The fit saw no more than this table, whose own rows show which readings went together.
        fitted_range = None
    observed, of_column = panel.observed, np.nonzero(wanted)[1]
    for column in np.flatnonzero(wanted.any(axis=0)):
        drivers = np.argsort(-correlation[column])[:_MOST_DRIVERS]
        drivers = drivers[correlation[column, drivers] >= _LEAST_CORRELATION]
        values = panel.values[:, drivers]
        together, during = values[observed[:, column]], values[wanted[:, column]]
        together = together if fitted_range is None else np.vstack([together, fitted_range[:, drivers]])
        if len(drivers):
            excess = (
                np.fmax(np.fmax(np.fmin.reduce(together) - during, during - np.fmax.reduce(together)), 0)
                / deviation[drivers]
            )
            is_usual = (excess > 0).sum(axis=0) >= max(_LARGE_SHARE * len(during), 2 * _FEW_CELLS)
            outside[drivers, column] = is_usual | ((excess > _FAR).sum(axis=0) >= _FEW_CELLS)
            # Gaps that the driver seems to have caused differ from practice from their first step outside.
            excess_spread = correlation[column, drivers] * (excess + 0.5 * (is_usual & (excess > 0)))
            spreads[of_column == column] = excess_spread.max(axis=1) * deviation[column] / 4
    return spreads, outside


def _correlations(values: Floats) -> tuple[Floats, Floats]:
    """Return each column's standard deviation, and the sizes of the correlations of the pairs with enough readings."""
    scaler, seen = Scaler.standard(values), 1.0 * ~np.isnan(values)
    scaled, pairs = np.nan_to_num(scaler.apply(values)), seen.T @ seen
    means, squares = (part.T @ seen / np.maximum(pairs, 1) for part in (scaled, scaled**2))
    covariance, variance = scaled.T @ scaled / np.maximum(pairs, 1) - means * means.T, squares - means**2
    correlation = np.abs(covariance) / np.sqrt(np.maximum(variance * variance.T, 1e-12))
    return scaler.scale, np.where((pairs >= _FEWEST_READINGS) & ~np.eye(len(pairs), dtype=bool), correlation, 0)
