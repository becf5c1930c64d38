"""Recognise columns of angles, which wrap round and must be filled the short way."""

from collections.abc import Sequence

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.tables.registers import successive_rows
from gapweave.tables.wording import spelled

DEGREES, RADIANS = 360.0, 2 * np.pi

_DIRECTION_WORDS = {"wd", "wdir", "winddir", "winddirection", "wnddir", "windrichtung", "drct", "mwd", "direction"}
_DIRECTION_WORDS |= {"azimuth", "heading", "wdf"}
# These mean a direction only when together: "dir" may be direct radiation, and degrees may be a temperature.
_FLOW_WORDS = {"wind", "w", "wave", "current", "gust"}
_BEARING_WORDS = {"dir", "deg", "degree", "degrees", "bearing"}
_LONGITUDE_WORDS = {"lon", "lng", "longitude", "longitud", "längengrad"}
_ANGLE_WORDS = {"angle", "phase", "yaw", "roll", "course", "cog", "bearing", "hdg", "theta", "phi", "dir"}
_UNIT_WORDS = {"deg", "degree", "degrees", "rad", "radian", "radians"}
_SPREAD_WORDS = {"sd", "std", "stdev", "stddev", "sigma", "sig", "var", "range", "change", "error", "rate"}
# Rounding can put a reading just past the end of the circle, as with 3.142 or 361.
_TOLERANCE = 1 / 360
_FEWEST_DISTINCT_READINGS = 20


def stated_period(setting: object, readings: Floats) -> float:
    """Return the period that ``circular=`` gives a column. If it only names the column, the readings tell the unit."""
    if setting is True:
        return RADIANS if _may_be_radians(readings) and np.ptp(readings) > RADIANS / 2 - 0.15 else DEGREES
    if not isinstance(setting, int | float) or not 0 < setting < np.inf:
        raise OptionError(f"{spelled('circular')} takes names, or a period such as 360 for each, not {setting!r}.")
    return float(setting)


def lowest_angle(name: Sequence[str], readings: Floats, period: float) -> float:
    """Return where the column's circle begins: at zero, or half a period below it."""
    is_signed = readings.min(initial=0) < 0 or (_is_longitude(name) and readings.max(initial=0) <= period / 2)
    return -period / 2 if is_signed else 0.0


def evident_period(panel: Panel, column: int, name: Sequence[str]) -> float:
    """Return 360 or 2π if the column's name or its readings show that it holds angles, and otherwise 0."""
    values = np.ascontiguousarray(panel.values[:, column])
    least, greatest = np.fmin.reduce(values), np.fmax.reduce(values)
    if _SPREAD_WORDS & set(name) or not _fits_circle(least, greatest, DEGREES):
        return 0.0
    farthest = max(-least, greatest)
    # Directions up to 36 may be in tens of degrees.
    if farthest > 36 and _is_direction(name):
        return DEGREES
    # A track that has come near the date line may cross it in a forecast or in later rows.
    if _is_longitude(name) and 170 < farthest <= 180:
        return DEGREES
    period = RADIANS if _fits_circle(least, greatest, RADIANS) else DEGREES
    if greatest - least <= period / 2 or (period == RADIANS and not _may_be_radians(values[~np.isnan(values)])):
        return 0.0
    earlier, later = successive_rows(panel, column)
    steps = np.abs(values[later] - values[earlier]) / period
    if (_is_longitude(name) and period == DEGREES) or (_is_direction(name) and period == RADIANS):
        return period if (steps > 1 / 2).any() else 0.0
    if not (wraps := steps > 5 / 6).any():
        return 0.0
    lower_ends = np.minimum(values[earlier[wraps]], values[later[wraps]])
    is_evident = _is_angle(name) or (
        len(np.unique(values[later])) >= _FEWEST_DISTINCT_READINGS
        and (_wraps_often(steps, lower_ends) or _wraps_smoothly(steps, later - earlier))
    )
    return period if is_evident else 0.0


def _fits_circle(least: float, greatest: float, period: float) -> bool:
    start = -period / 2 if least < 0 else 0
    return bool(least >= start - _TOLERANCE * period and greatest <= start + (1 + _TOLERANCE) * period)


def _may_be_radians(readings: Floats) -> bool:
    return bool((readings % 1).any() and np.abs(readings).max() <= (1 + _TOLERANCE) * RADIANS)


def _is_direction(name: Sequence[str]) -> bool:
    words = set(name)
    return bool(_DIRECTION_WORDS & words or (_FLOW_WORDS & words and _BEARING_WORDS & words) or words == {"dir"})


def _is_longitude(name: Sequence[str]) -> bool:
    return bool(_LONGITUDE_WORDS & set(name)) or set(name) - _UNIT_WORDS - {"gps", "location"} == {"long"}


def _is_angle(name: Sequence[str]) -> bool:
    """Only the last word counts, since "phase current" is no angle."""
    words = [word for word in name if word not in _UNIT_WORDS]
    return bool(words) and words[-1] in _ANGLE_WORDS


def _wraps_often(steps: Floats, lower_ends: Floats) -> bool:
    """Whether a noisy column leaps between the ends of the circle far more often than across half of it.

    Args:
        steps: The size of each step between successive readings, as a share of the period.
        lower_ends: The lower reading of each leap.
    """
    half_turns = (np.abs(steps - 1 / 2) < 1 / 12).sum()
    # A machine that switches between off and about 355 also leaps, but always from the same value.
    is_varied = len(np.unique(lower_ends)) >= 3
    if len(lower_ends) < max(4, 2 * half_turns + 1) or not is_varied:
        return False
    # One that switches between two noisy levels stays clear of the ends, by more than its noise.
    return bool(1 - steps.max() <= min(1 / 18, np.quantile(steps[steps <= 1 / 2], 0.9) if steps.min() <= 1 / 2 else 0))


def _wraps_smoothly(steps: Floats, rows_apart: Indices) -> bool:
    """Whether each leap is an ordinary step if taken the short way round, and far too fast if taken the long way."""
    wraps = steps > 1 / 2
    speeds, short_way = steps / rows_apart, (1 - steps[wraps]) / rows_apart[wraps]
    if wraps.mean() > 1 / 4 or np.median(speeds[~wraps]) == 0:
        return False
    usual, fastest = np.quantile(speeds[~wraps], [0.9, 1])
    return bool(np.median(short_way) <= 2 * usual and short_way.max() <= 2 * fastest < speeds[wraps].max() / 2)
