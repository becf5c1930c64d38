"""Give a level to a fitted register that has no reading in a later table, where only its increments can be known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats
from gapweave.pipeline.grouping import digest
from gapweave.pipeline.problem import Problem
from gapweave.tables.kinds import Kind
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.register_spans import Spans
from gapweave.tables.registers import sound_readings
from gapweave.tables.wording import listed

_NOTE = (
    "With no reading in this data, and so counted on from the fitted readings: {}. The steps follow the data, but the "
    "level may be off by more than the stated error."
)


@dataclass(frozen=True)
class RegisterEnds:
    """The first and the last reading of a register in each group of the fitted table.

    Attributes:
        groups: The digests of the groups' labels.
        times, levels: (group, 2) those of the two readings, or NaN.
        rates: (group,) the mean rise in a step.
    """

    column: int
    groups: tuple[str, ...]
    times: Floats
    levels: Floats
    rates: Floats

    @classmethod
    def of(cls, parsed: ParsedTable, kinds: Sequence[Kind]) -> tuple[Self, ...]:
        """Describe each register that is modelled by its increments, and that no scheduled reset gives a level."""
        columns = [column for column, kind in enumerate(kinds) if kind.by_increments and not kind.resets]
        return tuple(cls._of_column(parsed, column) for column in columns)

    @classmethod
    def _of_column(cls, parsed: ParsedTable, column: int) -> Self:
        sound, spans = sound_readings(parsed.panel, column, None), Spans.of(parsed.panel, column, None)
        near = Neighbours.of(sound)
        rows = np.column_stack([near.after[sound.offsets[:-1], 0], near.before[sound.offsets[1:] - 1, 0]])
        times, levels = (np.append(each, np.nan)[rows] for each in (sound.times, sound.values))
        risen, elapsed = (
            np.bincount(sound.group_of_row[spans.starts], np.where(np.isnan(spans.rise), 0, each))
            for each in (spans.rise, spans.durations)
        )
        return cls(column, tuple(map(digest, parsed.labels)), times, levels, risen / np.where(elapsed > 0, elapsed, 1))

    def nearest(self, group: int, times: Floats) -> tuple[int, float]:
        """Return which of these times is nearest to a reading of the group, and the level to expect then."""
        distances = times[:, None] - self.times[group]
        row, end = divmod(int(np.abs(distances).argmin()), 2)
        return row, self.levels[group, end] + self.rates[group] * distances[row, end]


def with_assumed_readings(problem: Problem, registers: Sequence[RegisterEnds]) -> Problem:
    """Assume one reading in each known group in which a register has none, from which its increments are added up."""
    parsed, panel = problem.parsed, problem.parsed.panel
    # The stretches of a longer series would each begin at a level of their own.
    if not registers or (parsed.table.excerpt and not parsed.table.excerpt.whole_groups):
        return problem
    values, named = panel.values.copy(), []
    for ends in registers:
        unread = np.flatnonzero(~np.logical_or.reduceat(panel.observed[:, ends.column], panel.offsets[:-1]))
        numbers, labels = (
            ({name: at for at, name in enumerate(ends.groups)}, parsed.labels) if len(unread) else ({}, [])
        )
        for group in unread:
            if (known := numbers.get(digest(labels[group]))) is not None:
                start, stop = panel.offsets[group : group + 2]
                row, level = ends.nearest(known, panel.times[start:stop])
                values[start + row, ends.column] = level
                if np.isfinite(level) and problem.wanted[start:stop, ends.column].any():
                    named.append(parsed.label(ends.column))
    notes = [*problem.totals.notes, *[_NOTE.format(listed(dict.fromkeys(named)))] * bool(named)]
    return replace(problem, assumed=panel.with_values(values), totals=replace(problem.totals, notes=notes))
