"""The rules for a basis's starting width, given the row that it is centred on."""

import numpy as np

from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Panel

_MOST_TIMES_SHORTEST_GAP = 8


def _surrounding_times(panel: Panel) -> tuple[Floats, Floats]:
    """Return for each cell the times of its column's previous and next observations, or NaN where there is none."""
    near = Neighbours.of(panel)
    times = np.append(panel.times, np.nan)
    return times[near.earlier(panel.offsets)], times[near.later(panel.offsets)]


def time_since_observed(panel: Panel) -> Floats:
    """Return Eq. 1: the time since the column's previous observation, or else since the start of the group."""
    first = np.repeat(panel.times[panel.offsets[:-1]], panel.sizes)[:, None]
    return panel.times[:, None] - np.fmax(_surrounding_times(panel)[0], first)


def two_sided_gap(panel: Panel) -> Floats:
    """Return half the time between the previous and next observations. One that is lacking lies a step past the end."""
    before, after = _surrounding_times(panel)
    times = panel.times[:, None]
    first = np.repeat(times[panel.offsets[:-1]], panel.sizes, axis=0)
    last = np.repeat(times[panel.offsets[1:] - 1], panel.sizes, axis=0)
    return (np.fmin(after, last + (times < last)) - np.fmax(before, first - (times > first))) / 2


def starting_widths(panel: Panel, rule: str, rng: np.random.Generator) -> Floats:
    """Return a width for each row. The two rules based on gaps average over the columns observed in the row's group."""
    if rule == "random":
        return np.abs(rng.standard_normal(panel.rows))
    around = two_sided_gap(panel)
    gaps = around if rule == "two-sided" else time_since_observed(panel)
    present = np.logical_or.reduceat(panel.observed, panel.offsets[:-1])[panel.group_of_row]
    mean = (gaps * present).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    # Without a cap, one column missing for months would widen every basis, which blurs the fit at quadratic cost.
    mean = np.minimum(mean, _MOST_TIMES_SHORTEST_GAP * around.min(axis=1))
    return mean if rule == "two-sided" else np.maximum(mean, 1)
