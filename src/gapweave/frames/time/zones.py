"""Time zones, and the hours that daylight saving skips and repeats."""

import re
from dataclasses import replace
from datetime import timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.frames.time.ticks import DAY, HOUR, MINUTE, Clock, Moments, Writer, datetimes, ticks_of
from gapweave.frames.wording import spelled

_ABBREVIATIONS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "IST": 5.5, "AWST": 8, "JST": 9, "KST": 9, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11,
    "NZST": 12, "NZDT": 13, "NST": -3.5, "NDT": -2.5, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5,
    "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
}  # fmt: skip
# One zone for each common set of dates and hours at which the clocks change.
_RULES = {
    "Europe/Berlin": "central Europe",
    "Europe/London": "Britain and Portugal",
    "Europe/Helsinki": "eastern Europe",
    "America/New_York": "North America",
    "Australia/Sydney": "Australia",
    "Pacific/Auckland": "New Zealand",
}
_SHIFTING_ZONES = (
    *_RULES,
    *(f"America/{city}" for city in ("Chicago", "Denver", "Los_Angeles", "Anchorage", "Halifax", "St_Johns")),
    "America/Santiago",
    "Australia/Adelaide",
)
_OFFSET = r"(?:UTC|GMT)?([-+]?)(\d\d?)(?::?(\d\d)|(\.\d+))?"

SUFFIX = r" ?(?:UTC|GMT)?(?:\+\d\d(?::?\d\d)?|-\d\d:\d\d|-[01]\d[03]0)$| ?(?:" + "|".join(_ABBREVIATIONS) + ")$"
"""A zone at the end of a time."""


def offset_of(label: object) -> float:
    """How far a zone such as ``EST`` or ``+01:00`` is ahead of UTC; NaN if it is no such thing."""
    text = str(label).strip().upper()
    if match := re.fullmatch(_OFFSET, text):
        size = (int(match[2]) + float(match[4] or 0)) * HOUR + int(match[3] or 0) * MINUTE
        return np.nan if size > 14 * HOUR else -size if match[1] == "-" else size
    return _ABBREVIATIONS.get(text, np.nan) * HOUR


def zone_named(name: Any) -> tzinfo:
    if isinstance(name, tzinfo):
        return name
    try:
        return ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        if np.isfinite(offset := offset_of(name)):
            return timezone(timedelta(microseconds=offset))
        raise OptionError(
            f"{spelled('timezone')} names {name!r}, which is not a zone such as Europe/Berlin, UTC or +01:00."
        ) from error


def labelled(labels: pd.Series, column: str) -> tuple[Floats, Writer]:
    """The offsets that each row's label gives, and a writer of such labels."""
    codes, distinct = pd.factorize(labels.ffill().bfill())
    offsets = np.array([offset_of(label) for label in distinct])
    if np.isnan(offsets).any():
        raise DataError(f"{column} names the zone {distinct[np.isnan(offsets).argmax()]!r}, which is not known.")

    def write(new: Moments) -> pd.Series:
        return pd.Series(distinct.take(np.abs(new.offset[:, None] - offsets).argmin(axis=1)))

    return offsets[codes], write


def offsets_at(ticks: Floats, zone: tzinfo) -> Floats:
    return ticks_of(datetimes(ticks).tz_localize("UTC").tz_convert(zone).tz_localize(None)) - ticks


def offsets_on_wall(wall: Floats, zone: tzinfo, summer: bool = True) -> Floats:
    """NaN in a skipped hour. ``summer`` chooses the first pass through a repeated one."""
    local = datetimes(wall).tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
    return wall - ticks_of(local.tz_convert(None))


def zoned(clock: Clock, group: Indices, zone: tzinfo | None, guess: bool = True) -> Clock:
    """The clock with its offsets and its zone, as far as they are given or evident.

    Do not ``guess`` from an excerpt, in which one absent row may pass for a change of clocks.
    """
    if clock.kind != "date" or clock.zone is not None:
        return clock
    if clock.offset is not None:
        return replace(clock, zone=_zone_of_offsets(clock, zone))
    if zone is None:
        return _with_evident_changes(clock, group) if guess else clock
    offset = _resolved(clock.wall, group, zone)
    if (skipped := np.isnan(offset) & np.isfinite(clock.wall)).any():
        row = int(skipped.argmax())
        raise DataError(
            f"Row {row + 1:,} has the time {clock.text(row)}, which the clocks of {zone} skipped. If the logger keeps "
            f"the same time all year, use {spelled('timezone', 'UTC')}."
        )
    return replace(clock, offset=offset, zone=zone, source=f"{clock.source} in {zone}")


def _zone_of_offsets(clock: Clock, given: tzinfo | None) -> tzinfo | None:
    """A zone that has the rows' offsets, which tells where in an outage the clocks changed."""
    timed = np.isfinite(clock.ticks)
    ticks, offset = clock.ticks[timed], (clock.wall - clock.ticks)[timed]
    if not len(offset) or np.ptp(offset) == 0:
        return None
    candidates = [given] if given else map(ZoneInfo, _SHIFTING_ZONES)
    return next((zone for zone in candidates if np.array_equal(offsets_at(ticks, zone), offset)), None)


def _resolved(wall: Floats, group: Indices, zone: tzinfo) -> Floats:
    """The offset of each wall time. In a repeated hour, a row is on the second pass once time has stepped back."""
    offset, winter = offsets_on_wall(wall, zone), offsets_on_wall(wall, zone, summer=False)
    rows = np.flatnonzero(np.abs(offset - winter) > 0)
    if len(rows):
        steps = pd.Series(wall).groupby(group).diff()
        rows = rows[::-1] if (steps < 0).sum() > (steps > 0).sum() else rows
        times, night = pd.Series(wall[rows]), [group[rows], (wall[rows] + DAY / 2) // DAY]
        second = rows[times <= times.groupby(night).cummax().groupby(night).shift()]
        offset[second] = winter[second]
    return offset


def _with_evident_changes(clock: Clock, group: Indices) -> Clock:
    """Take the times as local ones if they repeat or skip just the hours that some region's clocks did."""
    rows = np.flatnonzero(np.isfinite(clock.wall))
    rows = rows[np.lexsort((clock.wall[rows], group[rows]))]
    wall = clock.wall[rows]
    steps = np.where(np.diff(group[rows]) == 0, np.diff(wall), np.nan)
    if not (steps > 0).any() or (usual := np.median(steps[steps > 0])) > HOUR:
        return clock
    repeats, skips = wall[1:][steps == 0], wall[:-1][steps == HOUR + usual] + usual
    # A missing hour is evidence only where rows are seldom missing.
    skips = skips if (steps > 1.5 * usual).sum() <= len(skips) + len(steps) / 50 else skips[:0]
    if not len(repeats) and not len(skips):
        return clock
    for name, region in _RULES.items():
        zone = ZoneInfo(name)
        explained = _repeated(repeats, zone)
        repeating = explained.any() and (explained.mean() > 0.5 or len(repeats) < len(wall) / 50)
        skipping = np.isnan(offsets_on_wall(skips, zone)).any() and not _repeated(wall, zone).any()
        if (repeating or skipping) and np.isfinite(offsets_on_wall(wall, zone)).all():
            note = (
                f"The times {'repeat' if repeating else 'skip'} an hour when the clocks of {region} do, so they were "
                f"read as local times with daylight saving. If they are not, use {spelled('timezone', 'UTC')}."
            )
            return replace(clock, offset=_resolved(clock.wall, group, zone), zone=zone, notes=(*clock.notes, note))
    return clock


def _repeated(wall: Floats, zone: tzinfo) -> Mask:
    return np.abs(offsets_on_wall(wall, zone) - offsets_on_wall(wall, zone, summer=False)) > 0
