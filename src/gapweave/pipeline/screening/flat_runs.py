"""Runs with no variation of their own: a stuck sensor, a dropout to zero or to a rail, and earlier interpolation."""

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.pipeline.screening.readings import Readings, quantile, rolled, runs_of
from gapweave.pipeline.screening.relations import Regression

_SHORTEST_RUN = 4
# Minus the logarithm of the chance of a run, if its repeats were independent. They are not, hence the wide margin.
_SURPRISE = 16.0
_NEARBY = 48
_MOST_NEARLY_AS_LONG = 5
# What fills more of a column than this is its nature, and no fault.
_LARGEST_SHARE = 0.3
_LARGEST_DROPOUT_SHARE, _RARE_SHARE, _RARE_RUNS, _FEW_RUNS = 0.2, 0.05, 3, 12
_LONGEST_CLOSING = 3
_NEAREST_VALUES = 10
_CALM_SHARE, _FEW_DIGITS = 0.3, 3.5
_MOST_UNEXPLAINED, _CONTRADICTION = 0.7, 8.0


def stuck(readings: Readings, panel: Panel, column: int) -> Mask:
    """Mark the repeats of a value that is held for far longer than the column's other values are.

    A value at which the column often rests is no fault, nor is its least or greatest one, where it may saturate. Nor
    is a run during which the other columns stand still too, as they do while a market or a plant is shut.
    """
    repeats = readings.steps == 0
    start, stop = _too_long(readings, repeats)
    if not len(start):
        return readings.covered(start, stop)
    held, ordered = readings.values[start], np.r_[-np.inf, np.unique(readings.values), np.inf]
    # A value is no extreme if there are readings just above and below it. A spike far beyond it shows nothing.
    place, reach = ordered.searchsorted(held), 3 * quantile(np.abs(readings.steps[~repeats]), 0.95)
    is_inside = np.maximum(ordered[place + 1] - held, held - ordered[place - 1]) <= reach
    is_inside &= np.minimum(held - ordered[1], ordered[-2] - held) > readings.resolution
    values, counts = np.unique(held, return_counts=True)
    elsewhere = np.array([np.count_nonzero(readings.values == value) for value in held]) - (stop - start)
    is_common = elsewhere > np.maximum(stop - start, 10 * len(readings) / len(ordered))
    faulty = is_inside & ~is_common & ~np.isin(held, values[counts >= _RARE_RUNS])
    # Where the readings around often repeat too, the quantity may have stayed within its last digit, or at a setpoint.
    # A sensor that was stuck then shows by a run far longer than the others, and a leap to catch up.
    afterwards = readings.values.take(stop[:, None] + np.arange(_SHORTEST_RUN), mode="clip")
    leaves = np.abs(afterwards - held[:, None]).min(axis=1) > _FEW_DIGITS * readings.resolution
    is_last = stop == readings.stop[start]
    leaps_in = np.abs(readings.steps[start - 1]) > _FEW_DIGITS * readings.resolution
    catches_up = (leaves | is_last) & ~leaps_in
    other_start, other_stop = runs_of(repeats & ~readings.covered(start, stop))
    stands_out = stop - start > 3 * (other_stop - other_start).max(initial=0)
    faulty &= (catches_up & stands_out) | (_share_nearby(readings, repeats, start, stop) <= _CALM_SHARE)
    faulty &= ~_others_stand_still(panel, column, readings.rows[start], readings.rows[stop - 1] + 1)
    return readings.covered(start[faulty], stop[faulty])


def interpolated(readings: Readings) -> Mask:
    """Mark the readings that lie on a sloping straight line for far longer than the column's others do.

    The line may be exact, or rounded to the column's last digit. The readings beside it must bend by more than that.
    """
    values, times, following = readings.values, readings.times, rolled(readings.steps, -1)
    share = readings.intervals / (readings.intervals + rolled(readings.intervals, -1))
    bend = np.abs(readings.steps - share * (readings.steps + following))
    found, exact = np.zeros(len(readings), dtype=bool), 1e-4 * quantile(bend, 0.7)
    digit = _last_digit(values)
    for tolerance in {exact, max(exact, 0.51 * digit)}:
        for start, stop in zip(*_too_long(readings, bend <= tolerance), strict=True):
            ends = [start - 1, stop]
            line = np.interp(times[start:stop], times[ends], values[ends])
            straight = np.abs(values[start:stop] - line).max() <= 2 * tolerance and not np.isnan(bend[ends]).any()
            stands_out = (bend[max(start - _NEARBY // 4, 0) : stop + _NEARBY // 4] > 1.1 * digit).any()
            found[start:stop] |= straight and stands_out and np.mean(following[start:stop] != 0) > 0.5
    return found


def dropouts(readings: Readings, panel: Panel, column: int, related: Indices, by_the_day: bool) -> Mask:
    """Mark the runs at zero, or at the least or the greatest reading, that the column leaps into and out of.

    A column that mostly glides to that value rests there by nature, and a machine that is often switched off leaps
    too. Such runs are faults only if related columns contradict them. So are a day or two of zeros in data that goes
    ``by_the_day``, since a shop may have been shut.
    """
    values, found = readings.values, np.zeros(len(readings), dtype=bool)
    ends = values.min(), values.max()
    for level in {0.0, *ends}:
        at_level = values == level
        continues = at_level & (readings.steps == 0)
        if not continues.any() or at_level.mean() > 0.7:
            continue
        start = np.flatnonzero(at_level & ~continues)
        stop = np.flatnonzero(at_level & ~rolled(continues, -1)) + 1
        abrupt = _is_abrupt(readings, at_level, start, stop)
        is_resting = np.average(abrupt, weights=stop - start) <= 2 / 3 or at_level.mean() > _LARGEST_DROPOUT_SHARE
        is_resting |= level in ends and np.count_nonzero(~abrupt & (stop - start > 1)) >= _RARE_RUNS
        start, stop = (each[abrupt & (stop - start > 1)] for each in (start, stop))
        if not len(start):
            continue
        is_rare = len(start) <= _RARE_RUNS or (len(start) <= _FEW_RUNS and at_level.mean() <= _RARE_SHARE)
        may_be_shut = by_the_day and level == 0 and stop - start <= _LONGEST_CLOSING
        followed, is_close = _share_followed(readings, panel, related, at_level, start, stop)
        if is_resting:
            faulty = is_close & (followed < 0.25)
        else:
            faulty = np.where(np.isnan(followed), (is_rare or level != 0) & ~np.array(may_be_shut), ~(followed >= 0.5))
            faulty |= np.isposinf(followed)
        faulty &= ~_others_stand_still(panel, column, readings.rows[start], readings.rows[stop - 1] + 1)
        found |= readings.covered(start[faulty], stop[faulty])
    return found


def _is_abrupt(readings: Readings, at_level: Mask, start: Indices, stop: Indices) -> Mask:
    """Say whether each run begins and ends with a large step.

    For a run that is too long to be chance, lesser steps will do, or a level that no other reading comes near.
    """
    steps = np.abs(readings.steps)
    ordinary = steps[~at_level & ~rolled(at_level, 1) & (steps > 0)]
    middling, large = quantile(ordinary, 0.6), quantile(ordinary, 0.95)
    smaller, larger = (pick(steps[start], steps[stop % len(readings)]) for pick in (np.fmin, np.fmax))
    is_long = stop - start > longest_natural_run(steps == 0)
    distances = np.sort(np.abs(readings.values[~at_level] - readings.values[start[0]]))[:_NEAREST_VALUES]
    is_isolated = distances[0] > max(np.ptp(distances), 1.5 * _last_digit(readings.values))
    is_apart = is_isolated | ((smaller > middling) & (larger > large))
    return ((smaller > large) & (larger > 2 * large)) | (is_long & is_apart)


def _last_digit(values: Floats) -> float:
    """Return the step to which the values were rounded, or 0 if they show none."""
    spacing = np.diff(np.unique(values))
    least = quantile(spacing, 0.2)
    return least if np.count_nonzero(np.abs(spacing - least) < 0.01 * least) > 0.15 * len(spacing) else 0.0


def longest_natural_run(repeats: Mask) -> float:
    """Return the number of repeats in a row beyond which a run is out of keeping with the column's other runs.

    The lengths are taken to be geometric, and long ones are censored so that faults do not excuse themselves. The
    limit is then raised for as long as many runs come near it, which they do if the true tail is heavier.
    """
    start, stop = runs_of(repeats)
    lengths, changes = stop - start, int(np.count_nonzero(~repeats))
    usual = quantile(np.append(lengths, np.zeros(max(changes - len(lengths), 0))), 0.9)
    counted = np.minimum(lengths, 3 * (usual + 1)).sum() + 0.5
    limit = max(_SURPRISE / np.log1p((changes + 0.5) / counted), _SHORTEST_RUN)
    while np.count_nonzero((lengths >= limit / 2) & (lengths < limit)) > _MOST_NEARLY_AS_LONG:
        limit *= 1.25
    return float(limit)


def _too_long(readings: Readings, repeats: Mask) -> tuple[Indices, Indices]:
    """Return the runs of repeats that are too long for the column, and also for the readings around them."""
    start, stop = runs_of(repeats)
    long = stop - start >= _SHORTEST_RUN
    if long.any():
        long = stop - start >= longest_natural_run(repeats)
    start, stop = start[long], stop[long]
    if not len(start):
        return start, stop
    faulty = (stop - start) * -np.log(_share_nearby(readings, repeats, start, stop)) >= _SURPRISE
    faulty &= (stop - start)[faulty].sum() <= _LARGEST_SHARE * len(readings)
    return start[faulty], stop[faulty]


def _share_nearby(readings: Readings, repeats: Mask, start: Indices, stop: Indices) -> Floats:
    """Return the share of repeats among the readings before each run or those after it, whichever is greater."""
    shares = []
    for window in (start - _NEARBY, start), (stop, stop + _NEARBY):
        repeated, changed = (readings.sums(each, *window, start) for each in (repeats, ~repeats))
        shares.append((repeated + 0.5) / (repeated + changed + 5))
    return np.maximum(*shares)


def _others_stand_still(panel: Panel, column: int, start: Indices, stop: Indices) -> Mask:
    """For each run of rows, say whether most of the other columns that usually vary hardly do so in it."""
    still = np.zeros(len(start), dtype=bool)
    sample = np.diff(panel.values[:: 1 + panel.rows // 200], axis=0)
    lively = (np.abs(sample) > 0).sum(axis=0) > (sample == 0).sum(axis=0)
    lively[column] = False
    for run, rows in enumerate(map(slice, start, stop) if lively.any() else ()):
        steps = np.diff(panel.values[rows][:, lively], axis=0)
        repeats, changes = (steps == 0).sum(axis=0), (np.abs(steps) > 0).sum(axis=0)
        still[run] = np.count_nonzero(repeats > 4 * changes) > np.count_nonzero(repeats + changes) / 2
    return still


def _share_followed(
    readings: Readings, panel: Panel, related: Indices, at_level: Mask, start: Indices, stop: Indices
) -> tuple[Floats, Mask]:
    """Return how much of each run's leap the related columns predict, and whether they do so closely enough to tell.

    The share is NaN if the column has no related ones, and infinite if they are missing just then: they have failed in
    the same outage.
    """
    target = np.full(panel.rows, np.nan)
    target[readings.rows[~at_level]] = readings.values[~at_level]
    regression = Regression.of(target, panel.values[:, related])
    if not regression or regression.unexplained > _MOST_UNEXPLAINED:
        return np.full(len(start), np.nan), np.zeros(len(start), dtype=bool)
    beside = readings.values[np.where(start > readings.first[start], start - 1, stop % len(readings))]
    predicted, level = regression.predicted[readings.rows], readings.values[start]
    expected = np.array([quantile(predicted[run], 0.5) for run in map(slice, start, stop)])
    share = np.where(np.isnan(expected), np.inf, (expected - beside) / (level - beside))
    return share, np.abs(expected - level) > _CONTRADICTION * regression.deviation
