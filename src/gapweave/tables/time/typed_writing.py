"""Writing new times into columns that hold date-times, durations or numbers. Each function is a ``Writer``, once its
leading arguments are bound.
"""

from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats
from gapweave.tables.time.ticks import DAY, NewTimes, Writer, datetimes


def as_timestamps(new: NewTimes) -> pd.DatetimeIndex:
    return datetimes(new.shown)


def as_dates(new: NewTimes) -> np.ndarray:
    return datetimes(new.shown).date


def as_zoned(zone: tzinfo, new: NewTimes) -> pd.DatetimeIndex:
    return datetimes(new.wall - new.offset).tz_localize("UTC").tz_convert(zone)


def as_periods(frequency: pd.DateOffset, new: NewTimes) -> pd.PeriodIndex:
    return datetimes(new.wall).to_period(frequency)


def as_durations(new: NewTimes) -> pd.TimedeltaIndex:
    return pd.to_timedelta(new.wall, unit="us")


def as_times_of_day(new: NewTimes) -> np.ndarray:
    return datetimes(new.wall).time


def on_one_day(midnight: float, new: NewTimes) -> pd.DatetimeIndex:
    return datetimes(midnight + new.wall % DAY)


def as_digits(write_text: Writer, new: NewTimes) -> Any:
    return write_text(new).astype("int64")


def since_1970(unit: float, new: NewTimes) -> Floats:
    return (new.wall - new.offset) / unit


def as_numbers(new: NewTimes) -> Floats:
    return np.array([float(f"{value:.14g}") for value in new.wall])
