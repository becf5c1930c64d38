"""What the times of a panel mean: its natural periods, the local date and time of day, and the holidays."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from gapweave.core.panel import Floats, Indices

# Rounding to a ten-thousandth of a second keeps a midnight from falling just short of its day.
_DECIMALS_OF_A_DAY = 9


@dataclass(frozen=True, eq=False)
class Calendar:
    """Relates a panel's times, which count steps, to the local clock.

    Attributes:
        periods: The lengths, in steps, of the day, the week and the year, as far as each spans two steps or more.
            Empty without timestamps.
        knots: (2, knot) times, and the days since 1970 at which they fall. Time runs evenly between knots. It is
            empty unless the times are dates.
        clock_changes: (2, change) days as the knots count them, and how many days the local clock is ahead from each.
        holidays: (2, holiday) whole days in rising order, and the code of each one's name.
    """

    periods: tuple[float, ...] = ()
    knots: "Floats" = field(default_factory=lambda: np.empty((2, 0)))
    clock_changes: "Floats" = field(default_factory=lambda: np.array([[-np.inf], [0.0]]))
    holidays: "Indices" = field(default_factory=lambda: np.empty((2, 0), dtype=np.int64))

    @property
    def dated(self) -> bool:
        """Whether the times are dates, so that ``days`` can be used."""
        return bool(self.knots.size)

    def days(self, times: "Floats") -> "Floats":
        """Return the local wall-clock time at these times, in days since 1 January 1970, which was a Thursday."""
        knot_times, knot_days = self.knots
        beyond = times - np.clip(times, knot_times[0], knot_times[-1])
        days = np.interp(times, knot_times, knot_days) + beyond * np.ptp(knot_days) / np.ptp(knot_times)
        starts, ahead = self.clock_changes
        latest_change = np.searchsorted(starts, days + 10.0**-_DECIMALS_OF_A_DAY) - 1
        return np.round(days + ahead[latest_change], _DECIMALS_OF_A_DAY)

    def holiday(self, days: "Indices") -> "Indices":
        """Return 0 for each ordinary day, and for a holiday a positive code that depends only on its name."""
        dates, codes = self.holidays
        if not len(dates):
            return np.zeros(np.shape(days), dtype=np.int64)
        nearest = np.searchsorted(dates, days).clip(max=len(dates) - 1)
        return np.where(dates[nearest] == days, codes[nearest], 0)

    def shifted(self, steps: float) -> Self:
        """Return the calendar of a panel whose times have had so many steps added to them."""
        return replace(self, knots=self.knots + np.array([[steps], [0]]))


UNDATED = Calendar()
"""The calendar of rows that have no timestamps."""
