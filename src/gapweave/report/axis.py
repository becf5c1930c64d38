"""The time axis of a picture."""

from dataclasses import dataclass
from datetime import tzinfo
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.time.ticks import DAY, HOUR, MINUTE, SECOND, datetimes, ticks_of

_DURATION_UNITS = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": SECOND}
_EXAMPLES = {"date": 'a date such as "2025-05-24"', "duration": 'a duration such as "36h"'}


@dataclass(frozen=True)
class Axis:
    """The scale of a picture's times. Dates are counted in ticks of the wall clock, and all else in plain numbers.

    Attributes:
        title: The text under the axis.
        unit: For durations, the number of ticks in one unit of the axis.
    """

    kind: str
    title: str
    unit: float = 1.0
    zone: tzinfo | None = None

    @classmethod
    def of(cls, parsed: ParsedTable) -> Self:
        clock = parsed.clock
        if clock.kind == "duration":
            span = np.nanmax(np.abs(clock.wall))
            name = next((name for name, size in _DURATION_UNITS.items() if span > 3 * size), "seconds")
            return cls(clock.kind, name, _DURATION_UNITS[name])
        names = (parsed.table.name(at) for at in clock.writers)
        titles = {"row": "row", "number": str(next(names, None) or "time"), "date": str(clock.zone or "")}
        return cls(clock.kind, titles[clock.kind], zone=clock.zone)

    @property
    def dated(self) -> bool:
        return self.kind == "date"

    def times(self, parsed: ParsedTable) -> Floats:
        """Return the time of each row of the timeline. It stands still while the wall clock repeats an hour."""
        timeline = parsed.timeline
        wall = parsed.clock.wall[timeline.source]
        wall[timeline.source < 0] = timeline.absent_times.wall
        if parsed.clock.offset is not None:
            wall = pd.Series(wall).groupby(timeline.group).cummax().to_numpy()
        return wall / self.unit

    def text(self, time: float, precision: float) -> str:
        """Write a time, without the parts of a date that are finer than the ``precision``."""
        if not self.dated:
            return f"{time:.12g}"
        form = "%Y-%m-%d" if precision >= DAY else "%Y-%m-%d %H:%M" if precision >= MINUTE else "%Y-%m-%d %H:%M:%S"
        return datetimes(np.array([time]))[0].strftime(form)

    def window(self, start: Any, end: Any) -> tuple[float, float]:
        """Convert the user's first and last time, which are both included, to the scale of the axis."""
        return (
            -np.inf if start is None else self._parsed(start, "start"),
            np.inf if end is None else self._parsed(end, "end"),
        )

    def _parsed(self, value: Any, option: str) -> float:
        try:
            time = self._number(value, closing=option == "end")
        except (ValueError, TypeError):
            time = np.nan
        if np.isnan(time):
            raise OptionError(f"{option}= takes {_EXAMPLES.get(self.kind, 'a number')} for this data, not {value!r}.")
        return time

    def _number(self, value: Any, closing: bool) -> float:
        if self.kind == "duration" and not isinstance(value, int | float):
            return pd.Timedelta(value).total_seconds() * SECOND / self.unit
        if not self.dated:
            return float(value)
        moment = pd.Timestamp(None if isinstance(value, Real) else value)
        if moment.tz is not None:
            moment = moment.tz_convert(self.zone or moment.tz).tz_localize(None)
        elif closing and isinstance(value, str):
            # As in a pandas slice, "2025-05" ends with the month.
            moment = pd.Period(value).end_time
        return float(ticks_of(moment.to_datetime64()))
