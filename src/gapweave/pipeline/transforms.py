"""How each kind of column is shown to the models, and how their estimates are turned back into its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.pipeline.past import Past
from gapweave.tables import registers
from gapweave.tables.kinds import Kind

_SHORTEST_FOR_A_RATE = 0.1


@dataclass(frozen=True)
class Transform:
    """The identity, and the base of the transforms of one column.

    A causal task passes its ``past``, and the transform must then read no later row. Other tasks pass None.
    """

    width: ClassVar[int] = 1
    """The number of encoded columns that stand for this one."""

    has_errors: ClassVar[bool] = True
    """False if the errors of the encoded columns do not tell those of the column itself."""

    column: int
    kind: Kind

    def forward(self, panel: Panel, past: Past | None) -> Floats:
        """Return the (row, width) encoded values of the panel's column."""
        return panel.values[:, [self.column]]

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None) -> Floats:
        """Return the column's (row,) values from (row, width) estimates. The panel holds the readings."""
        return encoded[:, 0]

    def interval(self, ends: Floats, values: Floats, encoded_widths: Floats, level: float) -> Floats:
        """Return the (2, row) ends of the intervals, given the inverses of the encoded columns' own ends."""
        return ends

    def errors(self, encoded_errors: Floats) -> Floats:
        """Convert (n, 4) pairs of absolute error and bias from the units of an encoded column to this one's."""
        return encoded_errors


class Angle(Transform):
    """A direction is modelled as its sine and cosine, so that it wraps round."""

    width = 2

    def forward(self, panel: Panel, past: Past | None) -> Floats:
        angle = panel.values[:, self.column] * (2 * np.pi / self.kind.period)
        return np.column_stack([np.sin(angle), np.cos(angle)])

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None) -> Floats:
        values = np.arctan2(*encoded.T) * (self.kind.period / (2 * np.pi))
        return (self._rounded(values) - self.kind.lower) % self.kind.period + self.kind.lower

    def interval(self, ends: Floats, values: Floats, encoded_widths: Floats, level: float) -> Floats:
        """The ends are not wrapped, so that they stay in order."""
        arc = _arc(np.hypot(*encoded_widths.T) / 2)
        reach = self._rounded(np.minimum(arc / np.pi, level) * self.kind.period / 2)
        return np.stack([values - reach, values + reach])

    def errors(self, encoded_errors: Floats) -> Floats:
        # A small error of the angle moves its sine, or its cosine, by 2 / pi times as much, averaged round the circle.
        arc = _arc(encoded_errors * [1, 0, 1, 0] * np.pi / 2)
        return np.minimum(arc, np.pi / 2) * self.kind.period / (2 * np.pi)

    def _rounded(self, values: Floats) -> Floats:
        return values.round(0 if self.kind.whole else 9)


def _arc(chord: Floats) -> Floats:
    """Convert an error of sine and cosine to radians. It is right for small errors and for a wholly unknown angle."""
    return chord * (1 + 0.55 * chord**3)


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


@dataclass(frozen=True)
class Transforms:
    """The transforms of a table's columns.

    In the encoded panel each column keeps its position, and any further columns of a transform come at the end.

    Attributes:
        each: Those that are not the identity.
    """

    kinds: Sequence[Kind]
    each: list[Transform]

    @classmethod
    def of(cls, kinds: Sequence[Kind], causal_floors: Sequence[float] | None = None) -> Self:
        """Choose a transform for each kind. A causal task gives each column's least reading at the fit."""
        each: list[Transform] = []
        for column, kind in enumerate(kinds):
            if kind.period:
                each.append(Angle(column, kind))
            elif kind.cumulative and causal_floors is not None:
                each.append(RegisterRate(column, kind, causal_floors[column]))
            elif kind.cumulative:
                each.append(Register(column, kind))
        return cls(kinds, each)

    @cached_property
    def origins(self) -> Indices:
        """For each encoded column, the table's column that it comes from."""
        further = [transform.column for transform in self.each for _ in range(transform.width - 1)]
        return np.array([*range(len(self.kinds)), *further], dtype=int)

    @property
    def unchanged(self) -> Mask:
        """For each of the table's columns, whether the models see it as it is."""
        return ~np.isin(np.arange(len(self.kinds)), [transform.column for transform in self.each])

    def forward(self, panel: Panel, past: Past | None = None) -> Panel:
        if not self.each:
            return panel
        values = panel.values.take(self.origins, axis=1)
        for transform in self.each:
            values[:, self.origins == transform.column] = transform.forward(panel, past)
        return panel.with_values(values)

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None = None) -> Floats:
        values = encoded[:, : len(self.kinds)].copy()
        for transform in self.each:
            values[:, transform.column] = transform.inverse(encoded[:, self.origins == transform.column], panel, past)
        return values
