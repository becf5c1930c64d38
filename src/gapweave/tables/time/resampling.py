"""Carry one column's readings over to other times. All times are ticks, and the readings' times rise strictly.

Each function returns NaN where the readings do not reach, so that a real gap in them stays a gap.
"""

import numpy as np

from gapweave.core.panel import Floats

LONGEST_REGULAR, LONGEST_IRREGULAR = 1.5, 3
"""The most of their usual steps that readings may be apart without a gap between them."""

_LEAST_COVERED_SHARE = 0.6


def interpolated(times: Floats, values: Floats, at: Floats, longest: float, near: float) -> Floats:
    """Interpolate with a cubic that does not overshoot, between readings that are at most ``longest`` apart.

    Elsewhere a time takes the nearest reading if that is less than ``near`` away.
    """
    following = np.searchsorted(times, at)
    before, after = (following - 1).clip(min=0), following.clip(max=len(times) - 1)
    nearest = np.where(at - times[before] < times[after] - at, before, after)
    distance = np.abs(times[nearest] - at)
    found = np.where(distance < near, values[nearest], np.nan)
    between = (before < after) & (times[after] - times[before] <= longest) & (distance > 0)
    if between.any():
        from scipy.interpolate import PchipInterpolator

        found[between] = PchipInterpolator(times, values)(at[between])
    return found


def spans_from(times: Floats, step: float, longest: float) -> Floats:
    """(2, reading): each reading holds until the next if that is at most ``longest`` later, and else for a step."""
    reach = np.diff(times, append=np.inf)
    return np.array([times, times + np.where(reach <= longest, reach, step)])


def averaged(spans: Floats, values: Floats, windows: Floats) -> Floats:
    """Average over each of the (2, row) windows the readings, each of which holds through its (2, reading) span.

    The spans do not overlap. A window needs most of its length covered.
    """
    starts, stops = spans
    lengths = stops - starts
    reading = (np.searchsorted(starts, windows, side="right") - 1).clip(min=0)
    into = (windows - starts[reading]).clip(0, lengths[reading])

    def integral(heights: Floats) -> Floats:
        earlier = np.append(0, np.cumsum(heights * lengths))
        return np.diff(earlier[reading], axis=0)[0] + np.diff(heights[reading] * into, axis=0)[0]

    covered = integral(np.ones(len(values)))
    enough = covered >= _LEAST_COVERED_SHARE * (windows[1] - windows[0])
    means = values[0] + integral(values - values[0]) / np.where(enough, covered, np.nan)
    # Where the readings do not change within a window, their value comes through without any rounding error.
    run = np.cumsum(np.diff(values, prepend=values[0]) != 0)
    last = (np.searchsorted(starts, windows[1]) - 1).clip(min=0)
    return np.where(enough & (run[reading[0]] == run[last]), values[last], means)


def carried(times: Floats, values: Floats, at: Floats, expiry: Floats) -> Floats:
    """Take the latest reading at or before each time, unless its ``expiry`` has come."""
    latest = np.searchsorted(times, at, side="right") - 1
    return np.where((latest >= 0) & (at < expiry[latest]), values[latest], np.nan)


def trailing_mean(times: Floats, values: Floats, at: Floats, length: float, step: float) -> Floats:
    """Average the readings, which are ``step`` apart, over the ``length`` of time up to and including each time."""
    first, stop = np.searchsorted(times, [at - length, at], side="right")
    sums, count = np.append(0, np.cumsum(values - values[0])), stop - first
    enough = count >= _LEAST_COVERED_SHARE * (length // step)
    return values[0] + (sums[stop] - sums[first]) / np.where(enough, count, np.nan)
