"""Choose how each driver is carried over to the rows of the data, and do so."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.tables.drivers.periods import Periods
from gapweave.tables.kinds import Kind
from gapweave.tables.time import resampling
from gapweave.tables.time.resampling import LONGEST_IRREGULAR, LONGEST_REGULAR

_MOST_SETTINGS, _READINGS_PER_SETTING = 6, 4
# Friday's value holds through the weekend.
_MOST_STEPS_HELD = 3
# A row that is one instant is given a window of this share of the driver's step.
_INSTANT = 1e-4


@dataclass(frozen=True)
class Alignment:
    """How one driver is carried over to the rows of the data. It is settled at the fit, and holds for later tables.

    Attributes:
        how: A finer driver is averaged over each row's step. A plan for whole days, or a setting with a few values, is
            held until its next reading. A state is carried forward, since it has no mean. Any other driver is
            interpolated.
        step: The usual distance of its readings, in ticks.
        regular: Whether they keep to that step.
        period: The length of the circle if it is an angle, and otherwise 0.
    """

    how: Literal["averaged", "held", "carried", "interpolated"]
    step: float
    regular: bool
    period: float = 0.0

    @classmethod
    def of(cls, panel: Panel, column: int, source: Periods, target: Periods, kind: Kind) -> Self:
        """Choose for a column of the panel whose rows are the ``source``."""
        seen = np.flatnonzero(panel.observed[:, column])
        apart = np.diff(panel.times[seen])[np.diff(panel.group_of_row[seen]) == 0]
        # A column may be read less often than its table has rows.
        steps = max(np.quantile(apart, 0.25, method="lower").round(), 1) if len(apart) and source.regular else 1
        step = float(steps * source.step)
        settings = len(np.unique(panel.values[seen, column]))
        is_setting = settings <= min(_MOST_SETTINGS, len(seen) / _READINGS_PER_SETTING)
        if kind.labelled or (kind.states is not None and settings > 2):
            return cls("carried", step, source.regular)
        if target.regular and step * LONGEST_REGULAR <= target.step:
            return cls("averaged", step, source.regular, kind.period)
        is_held = steps == 1 and (source.whole_days or is_setting)
        return cls("held" if is_held else "interpolated", step, source.regular, kind.period)

    def applied(self, source: Periods, values: Floats, target: Periods, early: float, causal: bool) -> Floats:
        """Return the driver of one group at the target's rows.

        Args:
            early: The share of a row's step that lies before its time, when a driver is averaged over that step.
            causal: Whether only readings at or before a row's time may be used.
        """
        # On the wall clock, an hour that the clocks repeat comes twice.
        rising = source.stamps > np.maximum.accumulate(np.append(-np.inf, source.stamps[:-1]))
        source, values = source[np.flatnonzero(rising)], values[rising]
        if np.isnan(values).all():
            return np.full(len(target.stamps), np.nan)

        def resampled(series: Floats) -> Floats:
            if causal or self.how == "carried":
                return self._from_the_past(source, series, target)
            return self._from_both_sides(source, series, target, early)

        if not self.period:
            return resampled(values)
        turn = 2 * np.pi / self.period
        angle = np.arctan2(resampled(np.sin(turn * values)), resampled(np.cos(turn * values))) / turn
        return angle if np.nanmin(values) < 0 else angle.round(9) % self.period

    @property
    def _longest(self) -> float:
        """The greatest distance between readings that is no gap."""
        return self.step * (LONGEST_REGULAR if self.regular else LONGEST_IRREGULAR)

    def _from_both_sides(self, source: Periods, values: Floats, target: Periods, early: float) -> Floats:
        seen = ~np.isnan(values)
        if self.how == "interpolated":
            near = min(self.step, target.step) / 2
            return resampling.interpolated(source.stamps[seen], values[seen], target.stamps, self._longest, near)
        if not target.regular:
            windows = np.array([target.stamps, target.stamps + _INSTANT * self.step])
        else:
            windows = target.spans() - early * target.step * (self.how == "averaged")
        if source.whole_days and self.step == source.step:
            spans = source.spans(_MOST_STEPS_HELD if self.regular else np.inf)[:, seen]
        else:
            spans = resampling.spans_from(source.starts[seen], self.step, self._longest)
        return resampling.averaged(spans, values[seen], windows)

    def _from_the_past(self, source: Periods, values: Floats, target: Periods) -> Floats:
        seen = ~np.isnan(values)
        stamps, values = source.stamps[seen], values[seen]
        if self.how == "averaged":
            return resampling.trailing_mean(stamps, values, target.stamps, target.step, self.step)
        if not self.regular:
            return resampling.carried(
                stamps, values, target.stamps, stamps + (np.inf if source.whole_days else self._longest)
            )
        lasts = (source.stops - source.starts)[seen] if self.step == source.step else self.step
        return resampling.carried(stamps, values, target.stamps, stamps + lasts)
