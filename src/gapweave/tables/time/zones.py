"""Giving each row its offset from UTC, through the hours that daylight saving skips and repeats."""

from dataclasses import replace
from datetime import tzinfo
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.time.ticks import DAY, HOUR, Clock, NewTimes, datetimes, ticks_of
from gapweave.tables.time.zone_labels import AMBIGUOUS, SHIFTING_ZONES, Meaning
from gapweave.tables.wording import listed, spelled


def offsets_at(ticks: Floats, zone: tzinfo) -> Floats:
    """Return the zone's offset at each time in UTC."""
    return ticks_of(datetimes(ticks).tz_localize("UTC").tz_convert(zone).tz_localize(None)) - ticks


def offsets_on_wall(wall: Floats, zone: tzinfo, summer: bool = True) -> Floats:
    """Return the zone's offset at each local time: NaN in a skipped hour, and by ``summer`` in a repeated one."""
    local = datetimes(wall).tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
    return wall - ticks_of(local.tz_convert(None))


def zoned(clock: Clock, group: Indices, zone: tzinfo | None) -> Clock:
    """Complete a clock's offsets from the ``zone``, or its zone from its own offsets.

    A row in a skipped hour gets no offset, and so no time.
    """
    if clock.zone is not None:
        return clock
    if clock.offset is not None:
        clock = _with_abbreviations_settled(clock, zone)
        return replace(clock, zone=zone_of_offsets(clock, zone))
    if zone is None:
        return clock
    return replace(clock, offset=local_offsets(clock.wall, group, zone), zone=zone, source=f"{clock.source} in {zone}")


def _with_abbreviations_settled(clock: Clock, given: tzinfo | None) -> Clock:
    """Correct the offsets of the rows whose zone is an abbreviation with several meanings."""
    if clock.zone_labels is None or clock.offset is None:
        return clock
    labels, offset = set(clock.zone_labels.categories), clock.offset.copy()
    first_meanings = {}
    for label in sorted(labels & AMBIGUOUS.keys()):
        rows = np.asarray(clock.zone_labels == label)
        meaning = _meaning(label, clock.wall[rows & np.isfinite(clock.wall)], labels - {label}, given, clock.source)
        offset[rows] = meaning.hours * HOUR
        first_meanings[meaning.hours * HOUR] = AMBIGUOUS[label][0].hours * HOUR
    # The writers know each label by the offset of its first meaning.
    return replace(clock.writing_through(partial(_with_other_offsets, first_meanings)), offset=offset)


def _with_other_offsets(others: dict[float, float], new: NewTimes) -> NewTimes:
    return replace(new, offset=pd.Series(new.offset).replace(others).to_numpy())


def _meaning(label: str, wall: Floats, others: set[str], given: tzinfo | None, source: str) -> Meaning:
    """Choose a meaning by the ``given`` zone, or else by the ``others`` among the labels and the rows' dates."""

    def holds(meaning: Meaning, zone: tzinfo) -> bool:
        either = [offsets_on_wall(wall, zone, summer) == meaning.hours * HOUR for summer in (True, False)]
        return bool(np.any(either, axis=0).all())

    def is_possible(meaning: Meaning) -> bool:
        """Standard time may be kept all year, but summer time is kept only in summer."""
        return SHIFTING_ZONES.get(meaning.zone, ())[1:] != (label,) or holds(meaning, ZoneInfo(meaning.zone))

    meanings = AMBIGUOUS[label]
    if stated := [meaning for meaning in meanings if given and (meaning.zone == str(given) or holds(meaning, given))]:
        return stated[0]
    # If every row has this label, its offset moves them all alike and changes no gap.
    if not others:
        return meanings[0]
    likely = [meaning for meaning in meanings if meaning.companions & others and is_possible(meaning)]
    if len(likely) == 1:
        return likely[0]
    raise DataError(
        f"The zone {label!r} in {source} can be that of {listed(meaning.zone for meaning in meanings)}, and the rows "
        f"do not tell which. Name it with {spelled('timezone', meanings[0].zone)}, for example."
    )


def zone_of_offsets(clock: Clock, given: tzinfo | None) -> tzinfo | None:
    """Find a zone that has the rows' offsets. It tells where in an outage the clocks changed."""
    timed = np.isfinite(clock.ticks)
    ticks, offset = clock.ticks[timed], (clock.wall - clock.ticks)[timed]
    if not len(offset) or np.ptp(offset) == 0:
        return None
    candidates = [given] if given else map(ZoneInfo, SHIFTING_ZONES)
    return next((zone for zone in candidates if np.array_equal(offsets_at(ticks, zone), offset)), None)


def local_offsets(wall: Floats, group: Indices, zone: tzinfo) -> Floats:
    """Return each row's offset. In a repeated hour, a row is on the second pass once time has stepped back."""
    offset, winter = offsets_on_wall(wall, zone), offsets_on_wall(wall, zone, summer=False)
    rows = np.flatnonzero(np.abs(offset - winter) > 0)
    if len(rows):
        steps = pd.Series(wall).groupby(group).diff()
        rows = rows[::-1] if (steps < 0).sum() > (steps > 0).sum() else rows
        times, night = pd.Series(wall[rows]), [group[rows], (wall[rows] + DAY / 2) // DAY]
        second = rows[times <= times.groupby(night).cummax().groupby(night).shift()]
        offset[second] = winter[second]
    return offset
