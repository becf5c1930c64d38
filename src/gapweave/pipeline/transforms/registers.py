"""The transform of a register, which is modelled by its increments."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.past import Past
from gapweave.pipeline.transforms.base import Transform
from gapweave.tables import registers
from gapweave.tables.register_spans import Spans

_SHORTEST_FOR_A_RATE = 0.1


class Increments(Transform):
    """The models see the rise per step, and their estimates of it are added up from the readings.

    ``pipeline.totals`` has made them add up to the next reading by then.
    """

    def spans(self, panel: Panel) -> Spans:
        return Spans.of(panel, self.column, self.kind.resets, self.kind.cumulative)

    def forward(self, panel: Panel, past: Past | None) -> Floats:
        rates = np.full((panel.rows, 1), np.nan)
        # Beside its intervals a register tells the models nothing more, and would give their practice gaps away.
        if not self.kind.intervals:
            spans = self.spans(panel)
            # In a joined table, rows of another source may lie within one step.
            is_one_step = (spans.sizes == 1) | (spans.durations == 1)
            shown = (is_one_step | self.kind.seldom_read) & (spans.durations >= _SHORTEST_FOR_A_RATE)
            rates[spans.ends[shown], 0] = (spans.rise / spans.durations)[shown]
        return rates

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None) -> Floats:
        spans = self.spans(panel)
        is_read = np.logical_or.reduceat(~np.isnan(panel.values[:, self.column]), panel.offsets[:-1])
        has_level = is_read[panel.group_of_row] | bool(self.kind.resets)
        return np.where(has_level, spans.levels(encoded[:, 0] * spans.steps), np.nan)


@dataclass(frozen=True)
class CausalIncrements(Transform):
    """The same without later rows: no next reading is met, and a fault is known only once the register is back.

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
        fell_from = past.latest(f"fell from {self.column}", np.where(restarted, last[:, :1], np.nan))
        was_offline = (last[:, :1] == 0) & (level >= fell_from)
        if schedule := self.kind.resets:
            restarted |= np.not_equal(
                *(np.floor(schedule.cycles(each, panel.calendar)) for each in (time, last[:, 1:]))
            )
        elapsed[restarted | was_offline | (elapsed < _SHORTEST_FOR_A_RATE)] = np.nan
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
            now, then, step_on = (schedule.cycles(each, panel.calendar) for each in (time, previous, time + 1))
            since_reset = np.divide(now % 1, step_on - now, out=np.zeros_like(now), where=step_on > now) + 1
            level = np.where(np.isnan(level) & (np.floor(now) != np.floor(then)), rates * since_reset, level)
        risen = past.total(name + "risen", rates * elapsed)
        start, risen_by_then = np.hsplit(past.latest(name + "start", _with_readings(level, risen)), 2)
        counted = (start + (risen - risen_by_then))[:, 0]
        return np.where(np.isnan(counted), self.floor, counted)


def _with_readings(level: Floats, beside: Floats) -> Floats:
    """Return both as two columns, which are empty where there is no reading."""
    return np.hstack([level, np.where(np.isnan(level), np.nan, beside)])
