"""Times that are written in UTC but keep a local schedule, such as local midnights at 23:00 and, in summer, 22:00."""

from dataclasses import replace
from datetime import tzinfo
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats
from gapweave.tables.time.ticks import DAY, HOUR, Clock, NewTimes
from gapweave.tables.time.zone_labels import SHIFTING_ZONES
from gapweave.tables.time.zones import offsets_at

_FEWEST_DAYS = 4


def schedule_zone(clock: Clock, given: tzinfo | None) -> tzinfo | None:
    """Find the zone in which the rows fall on half as many times of day as in UTC, or all on midnight.

    Only the ``given`` zone is tried, if there is one. Times with no zone pass for UTC only if they are local midnights.
    """
    if clock.offset is not None and np.nan_to_num(clock.offset).any():
        return None
    first_times = np.unique(clock.wall[:5000])
    if len(first_times) < 3 or not np.nanmedian(np.diff(first_times)) > 1.5 * HOUR:
        return None
    ticks = pd.unique(clock.wall[np.isfinite(clock.wall)])
    in_utc = _times_of_day(ticks)
    if len(in_utc) > 24 or not (given or len(in_utc) > 1) or not in_utc.any():
        return None
    fitting = []
    for zone in [given] if given else map(ZoneInfo, SHIFTING_ZONES):
        local = _times_of_day(ticks + offsets_at(ticks, zone))
        if not local.any():
            return zone
        if clock.offset is not None and 2 * len(local) == len(in_utc) and len(ticks) >= _FEWEST_DAYS * len(local):
            fitting.append(zone)
    return next(iter(fitting), None)


def _times_of_day(ticks: Floats) -> Floats:
    return pd.unique(ticks % DAY)


def on_local_schedule(clock: Clock, zone: tzinfo) -> Clock:
    """Return the clock in local time. It still writes new times in UTC."""
    in_utc = clock.writing_through(partial(_in_utc, clock))
    offset = offsets_at(clock.ticks, zone)
    time_fields = (replace(clock.time_fields[0], local_zone=str(zone)), *clock.time_fields[1:])
    source = f"{clock.source}, on the local schedule of {zone}"
    return replace(in_utc, wall=clock.ticks + offset, offset=offset, zone=zone, source=source, time_fields=time_fields)


def _in_utc(clock: Clock, new: NewTimes) -> NewTimes:
    return clock.moments(new.wall - new.offset, np.zeros_like(new.offset))
