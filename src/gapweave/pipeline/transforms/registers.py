"""The transforms of a register."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.pipeline.past import Past
from gapweave.pipeline.transforms.base import Transform
from gapweave.tables import registers

_SHORTEST_FOR_A_RATE = 0.1


class Register(Transform):
    """A register is modelled without its resets, and its fills rise from one reading to the next."""

    def forward(self, panel: Panel, past: Past | None) -> Floats:
        lost = registers.lost_in_resets(registers.in_cycles(panel, self.kind.resets), self.column)
        return (panel.values[:, self.column] + lost)[:, None]

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None) -> Floats:
        return registers.rising(encoded[:, 0], registers.in_cycles(panel, self.kind.resets), self.column)


@dataclass(frozen=True)
class RegisterRate(Transform):
    """A causal fill cannot see a register's next reading, so it models the rate and counts on from the last reading.

    Attributes:
        floor: The fill before the first reading.
    """

    has_errors = False

    floor: float

    def forward(self, panel: Panel, past: Past | None) -> Floats:
        assert past
        level, time = panel.values[:, [self.column]], panel.times[:, None]
        last = past.latest(f"rate {self.column}", _with_readings(level, time), strictly_before=True)
        elapsed = time - last[:, 1:]
        restarted = registers.is_reset(last[:, :1], level)
        if schedule := self.kind.resets:
            restarted |= _cycle(time, schedule) != _cycle(last[:, 1:], schedule)
        elapsed[restarted | (elapsed < _SHORTEST_FOR_A_RATE)] = np.nan
        return (level - last[:, :1]) / elapsed

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None) -> Floats:
        assert past
        level, time, name = panel.values[:, [self.column]], panel.times[:, None], f"register {self.column} "
        last, previous = np.hsplit(past.latest(name + "last", np.hstack([level, time]), strictly_before=True), 2)
        rates, elapsed = np.where(np.isnan(level), np.nan_to_num(encoded), 0), np.nan_to_num(time - previous)
        slips = (level < last) & ~registers.is_reset(last, level)
        counts = past.total(name + "slips", np.hstack([slips, ~np.isnan(level + last)]))
        only_rises = self.kind.stated_register | (counts[:, :1] <= registers.MOST_SLIPS * counts[:, 1:])
        rates = np.where(only_rises, np.maximum(rates, 0), rates)
        if schedule := self.kind.resets:
            since_reset = (time - schedule[1]) % schedule[0] + 1
            restarts = np.isnan(level) & (_cycle(time, schedule) != _cycle(previous, schedule))
            level = np.where(restarts, rates * since_reset, level)
        risen = past.total(name + "risen", rates * elapsed)
        start, risen_by_then = np.hsplit(past.latest(name + "start", _with_readings(level, risen)), 2)
        counted = (start + (risen - risen_by_then))[:, 0]
        return np.where(np.isnan(counted), self.floor, counted)


def _with_readings(level: Floats, beside: Floats) -> Floats:
    """Return both as two columns, which are empty where there is no reading."""
    return np.hstack([level, np.where(np.isnan(level), np.nan, beside)])


def _cycle(times: Floats, schedule: tuple[float, float]) -> Floats:
    return (times - schedule[1]) // schedule[0]
