"""Placing times of day on dates, or on consecutive days if the table has no dates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices
from gapweave.tables.time.elapsed import ELAPSED
from gapweave.tables.time.ticks import DAY, Clock, NewTimes


def on_dates(dates: Clock, hours: Clock) -> Clock:
    """Combine a column of dates and a column of times of day into one clock."""
    writers = {**dates.writing_through(_dates).writers, **hours.writing_through(_hours).writers}
    wall, source = dates.wall // DAY * DAY + hours.wall, f"{dates.source}, {hours.source}"
    return replace(
        hours, wall=wall, kind="date", source=source, writers=writers, time_fields=dates.time_fields + hours.time_fields
    )


def _dates(new: NewTimes) -> NewTimes:
    return replace(new, wall=new.shown // DAY * DAY, late=np.zeros_like(new.late))


def _hours(new: NewTimes) -> NewTimes:
    return replace(new, wall=new.shown % DAY + DAY * new.late)


def past_midnight(hours: Clock, group: Indices, last: Floats | None = None) -> Clock:
    """Count times of day on into the next day wherever they fall back by more than twelve hours.

    ``last`` holds, for each row, the ticks at which its group stopped in an earlier table, or NaN.
    """
    if np.nanmax(hours.wall, initial=0) > DAY or hours.time_fields[0].form == ELAPSED:
        return hours
    before = pd.Series(hours.wall).groupby(group).shift()
    days = 0.0 if last is None else np.nan_to_num(last // DAY)
    if last is not None:
        before = before.where(pd.Series(group).duplicated(), last % DAY)
    falls = hours.wall - before < -DAY / 2
    return replace(hours, wall=hours.wall + DAY * (days + falls.groupby(group).cumsum().to_numpy()))
