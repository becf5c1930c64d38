"""Gaps that open or close the record of a column that wanders. Practice holds too few like them to tell their error."""

import numpy as np

from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.wandering import walk_variance

_FEWEST_READINGS, _SHORTEST_GAP = 100, 4


def least_errors_at_ends(panel: Panel, wanted: Mask) -> Floats:
    """Return for each wanted cell the mean error of a random walk, or 0 where a later or another reading tells more."""
    errors, observed = np.zeros(wanted.shape), panel.observed
    is_empty = np.asarray(~observed.any(axis=1, keepdims=True))
    outages = Runs.of(is_empty, panel.offsets)
    for start, stop in zip(outages.start, outages.stop, strict=True):
        if stop - start < _SHORTEST_GAP:
            continue
        group = np.searchsorted(panel.offsets, start, side="right")
        first, last = panel.offsets[group - 1 : group + 1]
        for column in np.flatnonzero(wanted[start:stop].any(axis=0)) if start == first or stop == last else ():
            if len(rows := first + np.flatnonzero(observed[first:last, column])) >= _FEWEST_READINGS:
                unit, times = np.abs(panel.values[rows, column]).max() or 1, panel.times[rows]
                lead = np.abs(panel.times[start:stop] - times[0 if start == first else -1]) * len(rows) / np.ptp(times)
                variance = walk_variance(panel.values[rows, column] / unit)
                errors[start:stop, column] = unit * np.sqrt(2 / np.pi * variance * lead)
    return errors[wanted]
