"""What a register's readings say of the rows between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.tables.registers import ResetSchedule, high_rate, is_reset, sound_readings

# In units of a high rate: the deepest fall that is a slip of the display, and the rise that only a new meter explains.
_SLIP, _NEW_METER = 3, 100


@dataclass(frozen=True)
class Spans:
    """A register's rows, divided into spans that each end with a sound reading, or with their cycle or group.

    Attributes:
        starts: The first row of each span.
        steps: (row,) the time since the row before.
        first: The register's value before each span: a reading, 0 after a scheduled reset, or NaN.
        last: Its reading at the end of each span, or NaN.
        rise: How much was consumed in each span. It is NaN if an end is unread, or if the register was reset off its
            schedule or replaced.
        modulus: The value at which the register rolled over in each span, or infinity.
    """

    starts: Indices
    steps: Floats
    first: Floats
    last: Floats
    rise: Floats
    modulus: Floats

    @classmethod
    def of(cls, panel: Panel, column: int, schedule: ResetSchedule | None, only_rises: bool = True) -> Self:
        sound = sound_readings(panel, column, schedule) if only_rises else panel.with_values(panel.values[:, [column]])
        level, steps = sound.values[:, 0], np.diff(panel.times, prepend=0)
        steps[panel.offsets[:-1]] = 1
        before = np.roll(level, 1)
        before[sound.offsets[:-1]] = 0
        opens = ~np.isnan(before)
        before[panel.offsets[:-1]] = np.nan
        starts = np.flatnonzero(opens)
        first, last = before[starts], level[np.append(starts[1:], panel.rows) - 1]
        if schedule:
            first[np.isnan(first) & np.isnan(last)] = 0
        rise, modulus = last - first, np.full(len(starts), np.inf)
        if only_rises and np.isfinite(rise).any():
            rise, modulus = _explained(first, last, np.add.reduceat(steps, starts), high_rate(sound, 0))
        return cls(starts, steps, first, last, rise, modulus)

    @property
    def sizes(self) -> Indices:
        return np.diff(self.starts, append=len(self.steps))

    @property
    def ends(self) -> Indices:
        """The last row of each span."""
        return self.starts + self.sizes - 1

    @cached_property
    def of_row(self) -> Indices:
        return np.repeat(np.arange(len(self.starts)), self.sizes)

    @property
    def increments(self) -> Floats:
        """(row,) the rise since the row before, where both rows are read."""
        return np.where(self.sizes == 1, self.rise, np.nan)[self.of_row]

    @property
    def durations(self) -> Floats:
        return np.add.reduceat(self.steps, self.starts)

    def levels(self, increments: Floats) -> Floats:
        """Return the register's value in each row, given increments that add up to each span's rise."""
        span, running = self.of_row, np.append(0, np.cumsum(increments))
        first, last = self.first[span], self.last[span]
        forward = first + (running[1:] - running[self.starts][span])
        backward = last - (running[self.ends + 1][span] - running[1:])
        # A reset off the schedule came when the register, counted back from its next reading, stood at zero.
        restarted = np.isnan(first) | ((last < first) & np.isnan(self.rise[span]) & (backward >= 0))
        levels = np.where(restarted, backward, forward)
        levels = np.where(levels >= self.modulus[span], levels - self.modulus[span], levels)
        # Rounding errors must not carry a rising register beyond its next reading.
        return np.where((last >= first) & (increments >= 0).all(), np.minimum(levels, last), levels)


def _explained(first: Floats, last: Floats, durations: Floats, high: float) -> tuple[Floats, Floats]:
    """Tell slips and rollovers from resets and new meters, and return the rise and the modulus of each span."""
    rise, modulus = last - first, np.full(len(first), np.inf)
    fell, ordinary = rise < 0, (rise >= 0) & (rise <= _NEW_METER * high * durations)
    if fell.any() and ordinary.any() and (top := np.nanmax(first)) > 0:
        plausible = 2 * (durations * rise[ordinary].sum() / durations[ordinary].sum() + high)
        # A display rolls over at a power of ten, and a binary counter at the end of its bytes.
        for base in 256.0, 10.0:
            limit = base ** np.floor(np.log(top) / np.log(base) + 1)
            modulus[fell & (limit + rise <= plausible)] = limit
    slipped = fell & (rise >= -_SLIP * high) & ~is_reset(first, last)
    return np.select([ordinary, np.isfinite(modulus), slipped], [rise, rise + modulus, 0], np.nan), modulus


def consumption(panel: Panel, column: int, schedule: ResetSchedule | None) -> Floats:
    """Return how much a filled register counted in each row. The step of a reset or a new meter is an average one."""
    spans, unread = Spans.of(panel, column, schedule), np.isnan(panel.values[:, column])
    rates = spans.rise / spans.durations
    usual = rates[np.isfinite(rates)].mean() if np.isfinite(rates).any() else 0
    # Nothing is known to come before a group's first reading, unless the register counts from a scheduled reset.
    opening = np.nan_to_num(spans.last) / spans.durations if schedule else 0
    rates = np.where(np.isnan(spans.first), opening, np.where(np.isnan(rates), usual, rates))
    return np.where(np.logical_or.reduceat(unread, spans.starts), np.nan, rates)[spans.of_row] * spans.steps
