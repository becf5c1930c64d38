"""The data behind every picture: the cells of a table in order of group and time, and what became of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.rounding import rounded
from gapweave.pipeline.screening.listing import SuspectCells
from gapweave.report.axis import Axis
from gapweave.report.wording import column_label, label
from gapweave.tables.kinds import Kind, decimals_written
from gapweave.tables.options import Options, as_list
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.time.ticks import DAY
from gapweave.tables.wanted import cells_of_output, wanted_cells
from gapweave.tables.wording import listed, spelled


class State(IntEnum):
    """What became of a cell. An unused one is neither a reading nor a gap, as a suspect reading that was kept."""

    UNUSED = 0
    OBSERVED = 1
    FORECAST = 2
    FILLED = 3
    EMPTY = 4


@dataclass(frozen=True)
class Band:
    """The two ends of each cell's interval, in arrays that are shaped like the values."""

    level: float
    lower: Floats
    upper: Floats

    @property
    def name(self) -> str:
        return f"{100 * self.level:.4g}% interval"


@dataclass(frozen=True)
class Record:
    """The rows that a table has, and those that its time grid says it should have.

    Attributes:
        state: (row, column) the ``State`` of each cell.
        offsets: The first row of each group, followed by the number of rows.
        stretch: For each row, a number that rises at each new group and after each span that is too long to fill.
        kinds: The possible values of each column. Before a fill there are none.
        grades: (row, column) the quality of each fill and forecast, from 1 for good to 3 for poor, if it was measured.
    """

    parsed: ParsedTable
    axis: Axis
    times: Floats
    values: Floats
    state: Indices
    offsets: Indices
    stretch: Indices
    kinds: Sequence[Kind] = ()
    band: Band | None = None
    grades: Indices | None = None

    @classmethod
    def of_gaps(cls, parsed: ParsedTable) -> Self:
        """Return the record of a table that has not been filled."""
        values = parsed.panel.values
        return cls.of_fill(parsed, values, np.zeros(values.shape, dtype=bool))

    @classmethod
    def of_fill(
        cls, parsed: ParsedTable, values: Floats, estimated: Mask, kinds: Sequence[Kind] = (), band: Band | None = None
    ) -> Self:
        """Return the record of a completed panel, in whose ``values`` the fills and forecasts are ``estimated``."""
        timeline, axis = parsed.timeline, Axis.of(parsed)
        state = parsed.panel.observed.astype(np.uint8)
        np.copyto(state, np.uint8(State.EMPTY), where=wanted_cells(parsed, Options())[0])
        np.copyto(state, np.uint8(State.FILLED), where=estimated)
        state[timeline.future] = np.where(estimated[timeline.future], State.FORECAST, State.UNUSED)
        stretch = np.repeat(np.arange(len(timeline.stretches) - 1), np.diff(timeline.stretches))
        rows = slice(None) if timeline.expected.all() else timeline.expected
        offsets = np.append(0, np.cumsum(timeline.expected))[timeline.offsets]
        band = band and replace(band, lower=band.lower[rows], upper=band.upper[rows])
        times = axis.times(parsed)[rows]
        return cls(parsed, axis, times, values[rows], state[rows], offsets, stretch[rows], kinds, band)

    @property
    def groups(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def asked(self) -> Indices:
        """The columns that were to be filled."""
        return np.flatnonzero(self.parsed.asked)

    @cached_property
    def past(self) -> Mask:
        """The rows that are not forecasts."""
        return ~self.parsed.timeline.future[self.parsed.timeline.expected]

    @property
    def cells(self) -> int:
        """The number of cells in the past rows of the columns that were to be filled."""
        return int(cells_of_output(self.parsed)[self.parsed.timeline.expected][self.past][:, self.asked].sum())

    @cached_property
    def step(self) -> float:
        """The usual time from one row to the next."""
        steps = np.diff(self.times)
        steps = steps[(np.diff(self.stretch) == 0) & (steps > 0)]
        return float(np.median(steps)) if len(steps) else DAY if self.axis.dated else 1.0

    @cached_property
    def missing(self) -> Mask:
        return self.state >= State.FILLED

    @cached_property
    def gaps(self) -> Runs:
        return Runs.of(self.missing, self.offsets)

    @cached_property
    def suspects(self) -> SuspectCells:
        """The invalid and suspect readings, by the rows of this record. One that was kept has the state ``UNUSED``."""
        cells, expected = SuspectCells.of(self.parsed), self.parsed.timeline.expected
        return replace(cells, row=(np.cumsum(expected) - 1)[cells.row])

    @cached_property
    def decimals(self) -> list[int | None]:
        return decimals_written(self.parsed, self.kinds)

    def as_written(self) -> Self:
        """Return the record with its fills, forecasts and intervals rounded as they are in a file."""
        values = self.values.copy()
        band = self.band and replace(self.band, lower=self.band.lower.copy(), upper=self.band.upper.copy())
        for column, (kind, decimals) in enumerate(zip(self.kinds, self.decimals, strict=True)):
            if decimals is None:
                continue
            cells = np.isin(self.state[:, column], (State.FILLED, State.FORECAST)), column
            values[cells] = rounded(values[cells], decimals, kind.lower, kind.upper, keeping_total=kind.keeps_total)
            limits = (-np.inf, np.inf) if kind.period else (kind.lower, kind.upper)
            for end, outermost in ((band.lower, np.fmin), (band.upper, np.fmax)) if band else ():
                end[cells] = outermost(rounded(end[cells], decimals, *limits), values[cells])
        return replace(self, values=values, band=band)

    def group_of(self, rows: Indices) -> Indices:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def time_text(self, time: float) -> str:
        """Write a row's time as precisely as the time step calls for."""
        return self.axis.text(time, self.step)

    def series_labels(self, groups: Any, columns: Any) -> list[str]:
        """Name each pair of a group and a column, or each column if ``groups`` is None.

        Where there are groups and only one column is filled, the group's name is enough.
        """
        names = [self.column_label(column) for column in columns]
        if groups is None or not self.parsed.by:
            return names
        labels = self.group_labels(groups)
        return labels if len(self.asked) == 1 else [" · ".join(pair) for pair in zip(labels, names, strict=True)]

    def count(self, state: State, rows: Mask) -> Indices:
        """Count for each (group, column) the cells of these rows that are in this state."""
        return np.add.reduceat((self.state == state) & rows[:, None], self.offsets[:-1], dtype=np.int32)

    def column_name(self, column: int) -> Any:
        return self.parsed.table.name(self.parsed.value_columns[column].position)

    def column_label(self, column: int) -> str:
        return column_label(self.column_name(column))

    def group_labels(self, groups: Any) -> list[str]:
        """Return the names of these groups as text, which is empty if the table has no groups."""
        return [label(key) for key in self._group_keys(groups)]

    def chosen_columns(self, names: Any) -> Indices:
        if names is None:
            return self.asked
        table = self.parsed.table
        column_at = {value_column.position: column for column, value_column in enumerate(self.parsed.value_columns)}
        positions = table.find(names, "columns")
        if not positions or any(at not in column_at for at in positions):
            raise OptionError(f"columns= must name one or more of the measured columns: {table.labels([*column_at])}.")
        return np.array([column_at[at] for at in positions])

    def chosen_groups(self, names: Any) -> Indices:
        """Find groups by their value in the ``by`` column or, with several such, by a tuple or its first parts."""
        if names is None:
            return np.arange(self.groups)
        if not self.parsed.by:
            raise OptionError(f"groups= names {names!r}, but the data has no groups. See {spelled('by')}.")
        keys = self._group_keys(slice(None))
        found: list[int] = []
        for name in [names] if isinstance(names, tuple) and len(self.parsed.by) > 1 else as_list(names) or [names]:
            parts = name if isinstance(name, tuple) else (name,)
            matches = [group for group, key in enumerate(keys) if _same(key[: len(parts)], parts)]
            if not matches:
                known = listed((label(key) for key in keys), len(keys))
                raise OptionError(f"groups= names {name!r}, but there is no such group. The groups are: {known}.")
            found += matches
        return pd.unique(np.array(found))

    def _group_keys(self, groups: Any) -> list[tuple[Any, ...]]:
        rows = self.parsed.first_rows[groups]
        parts = [self.parsed.table.columns[at].take(rows).tolist() for at in self.parsed.by]
        return list(zip(*parts, strict=True)) if parts else [()] * len(rows)


def _same(key: tuple[Any, ...], name: tuple[Any, ...]) -> bool:
    """Compare the parts by value and as text, since a missing label is not equal to itself."""
    return len(key) == len(name) and all(
        str(own) == str(given) or (own == given) is True for own, given in zip(key, name, strict=True)
    )
