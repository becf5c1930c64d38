"""Elapsed times written as text, which unlike times of day may pass 24 hours: ``25:37`` or ``1 days 01:37:00``."""

from functools import partial

import numpy as np
import pandas as pd

from gapweave.tables.table import spread_sample
from gapweave.tables.time.text import stripped
from gapweave.tables.time.ticks import DAY, HOUR, MINUTE, SECOND, Clock, NewTimes, TimeField
from gapweave.tables.wording import words

ELAPSED = "elapsed"
"""The saved format of such a column."""

_FIELDS = (
    r"^(?P<sign>-?)(?:(?P<days>\d+)(?P<after_days> ?d(?:ays?)?,? |\.))?"
    r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?$"
)


def elapsed_clock(column: pd.Series, position: int, label: str, known: str = "") -> Clock | None:
    """Read a column of elapsed times. Return None for anything else, and for what may be times of day."""
    if not stripped(spread_sample(column, 20)).dropna().str.match(_FIELDS).all():
        return None
    codes, distinct = pd.factorize(column)
    text = stripped(pd.Series(distinct))
    fields = text.str.extract(_FIELDS).replace("", None)
    if not 0 < fields["hours"].count() == text.count():
        return None
    days, hours, minutes, seconds = (
        fields[name].to_numpy(float, na_value=np.nan) for name in ("days", "hours", "minutes", "seconds")
    )
    ticks = np.nan_to_num(days) * DAY + hours * HOUR + minutes * MINUTE + (np.nan_to_num(seconds) * SECOND).round()
    ticks = np.where(fields["sign"].notna(), -ticks, ticks)
    beyond_a_day = np.nanmax(ticks) > DAY or np.nanmin(ticks) < 0 or fields["days"].count() > 0
    if not (beyond_a_day or known == ELAPSED or ELAPSED in words(column.name)):
        return None
    writers, time_fields = {position: partial(_written_like, fields)}, (TimeField(position, "hours", ELAPSED),)
    return Clock(
        np.append(ticks, np.nan)[codes], "duration", f"{label} (elapsed time)", writers, time_fields=time_fields
    )


def _written_like(fields: pd.DataFrame, new: NewTimes) -> pd.Series:
    """Write times with the same fields and padding as the cells that ``fields`` were taken from."""
    after_days = next(iter(fields["after_days"].dropna()), "")
    writes_day_zero = fields["days"].count() == fields["hours"].count()
    hour_digits = int(fields["hours"].str.len().min())
    second_digits = int(fields["seconds"].str.len().max()) if fields["seconds"].count() else 0

    def write(ticks: float) -> str:
        days, rest = divmod(abs(ticks), DAY) if after_days else (0, abs(ticks))
        text = f"{days:.0f}{after_days}" if days or writes_day_zero else ""
        text += f"{rest // HOUR:0{hour_digits}.0f}:{rest % HOUR // MINUTE:02.0f}"
        if second_digits:
            text += f":{rest % MINUTE / SECOND:0{second_digits}.{max(second_digits - 3, 0)}f}"
        return "-" + text if ticks < 0 else text

    return pd.Series(map(write, new.wall.round()), dtype="string[pyarrow]")
