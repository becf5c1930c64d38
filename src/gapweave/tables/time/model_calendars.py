"""The calendars of climate models, such as those with 360 days or no leap years, as times that pandas can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_UNITS = "microseconds since 1970-01-01"


@dataclass(frozen=True)
class ModelCalendar:
    """Converts the dates of a ``CFTimeIndex``.

    Months are the same in every calendar, so monthly dates become the first of their months. Others become the time
    that has passed since 1970, in which they are evenly spaced.
    """

    index: Any

    @property
    def is_monthly(self) -> bool:
        return len(self.index) > 1 and bool(np.diff(np.sort(self.index.asi8)).min() >= 28 * 86_400e6)

    def converted(self) -> pd.Index:
        if self.is_monthly:
            return pd.Index((12 * (self.index.year - 1970) + self.index.month - 1).astype("M8[M]").astype("M8[us]"))
        return pd.Index(self.index.asi8.astype("m8[us]"))

    def restored(self, times: pd.Index) -> list[Any]:
        """Return the dates for converted times. New monthly ones fall on the earliest day that the old ones have."""
        import cftime

        first = self.index[0]
        if self.is_monthly:
            own, day = dict(zip(self.converted(), self.index, strict=True)), int(self.index.day.min())
            return [
                own.get(time) or first.replace(year=time.year, month=time.month, day=min(day, 28)) for time in times
            ]
        elapsed = times.to_numpy("m8[us]").astype(np.int64)
        return list(cftime.num2date(elapsed, _UNITS, first.calendar, has_year_zero=first.has_year_zero))
