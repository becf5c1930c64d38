"""Run the tests that look both ways on one panel, and say what the suspect readings should have been."""

import numpy as np

from gapweave.core import interpolation
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.pipeline.screening import flat_runs
from gapweave.pipeline.screening.departures import departures
from gapweave.pipeline.screening.extremes import far_outliers
from gapweave.pipeline.screening.readings import FEWEST_READINGS, Readings, each_column
from gapweave.pipeline.screening.relations import Regression, related_columns
from gapweave.pipeline.screening.spikes import spikes
from gapweave.tables.suspects import Reason

_MOST_UNEXPLAINED = 0.5


def find_faults(
    panel: Panel, by_the_day: bool, is_pooled: bool = False, fitted_ranges: Floats | None = None
) -> Indices:
    """Return the ``Reason`` of each cell, or 0. Each test sees only what the earlier ones have left.

    Args:
        by_the_day: Whether a row stands for a day or longer.
        is_pooled: Whether the groups are different series, and not the stretches of one.
        fitted_ranges: As for ``far_outliers``.
    """
    reasons, related = np.zeros(panel.values.shape, dtype=np.int8), related_columns(panel)

    def find_flat_runs(column: int) -> None:
        readings = Readings.of(panel, column)
        if len(readings) >= FEWEST_READINGS and readings.values.max() > readings.values.min():
            found = {
                Reason.DROPOUT: flat_runs.dropouts(readings, panel, column, related[column], by_the_day),
                Reason.STUCK: flat_runs.stuck(readings, panel, column),
                Reason.INTERPOLATED: flat_runs.interpolated(readings),
            }
            reasons[readings.rows, column] = np.select(list(found.values()), list(found))

    each_column(find_flat_runs, panel.columns, panel.rows)
    reasons[far_outliers(panel.hiding(reasons > 0), fitted_ranges)] = Reason.SPIKE
    reasons[spikes(panel.hiding(reasons > 0), by_the_day)] = Reason.SPIKE
    reasons[(reasons == Reason.SPIKE) & (panel.values == 0)] = Reason.DROPOUT
    if not is_pooled:
        rest = panel.hiding(reasons > 0)

        def find_departures(column: int) -> None:
            for rows, reason in departures(rest, column, related[column]):
                reasons[rows, column] = reason

        each_column(find_departures, panel.columns, panel.rows)
    return reasons


def expected_values(panel: Panel, wanted: Mask) -> Floats:
    """Estimate the wanted gaps by a regression on related columns, plus a straight line through its residuals."""
    expected, related = interpolation.linear(panel, np.nan), related_columns(panel)
    for column in np.flatnonzero(wanted.any(axis=0)):
        regression = Regression.of(panel.values[:, column], panel.values[:, related[column]])
        if regression and regression.unexplained <= _MOST_UNEXPLAINED:
            residuals = panel.with_values((panel.values[:, column] - regression.predicted)[:, None])
            estimates = regression.predicted + interpolation.linear(residuals, np.nan)[:, 0]
            np.copyto(expected[:, column], estimates, where=~np.isnan(estimates))
    return expected.clip(*panel.extremes)
