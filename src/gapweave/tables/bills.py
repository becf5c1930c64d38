"""Read a table of totals by period, such as bills, and find the rows of the data that each period covers."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, GapweaveError, OptionError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.containers import table_of
from gapweave.tables.group_keys import labels_at
from gapweave.tables.interval_columns import column_named
from gapweave.tables.options import Options
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.table import Table, floats, is_number
from gapweave.tables.time.finding import find_clock
from gapweave.tables.time.ticks import DAY, Clock
from gapweave.tables.values import value_column_of
from gapweave.tables.wording import listed, quoted, spelled

_OPTION = spelled("totals")


@dataclass(frozen=True)
class Bills:
    """The totals of one column.

    Attributes:
        number: (row,) the period that covers each row of the timeline, or -1.
        total: The total of each period.
        incomplete: The rows beside which the timeline lacks a part of their period.
        ends: (2, period) the start and the end of each, as the user wrote them.
        given: How many totals the user gave, including those of other groups.
    """

    column: int
    number: Indices
    total: Floats
    incomplete: Mask
    ends: np.ndarray
    given: int

    @classmethod
    def of(cls, parsed: ParsedTable, totals: Any) -> list[Self]:
        """Return those of each column that the table has totals of."""
        table = _table(totals)
        group, (start, end), times = _groups(parsed, table), *_times(parsed, table)
        written = np.stack([table.columns[_find(table, name)].to_numpy(object) for name in ("start", "end")])
        found = []
        for column, position in billed_columns(parsed, totals).items():
            total = _numbers(table, position)
            periods = pd.DataFrame({"group": group, "start": start, "end": end, "total": total})
            periods = periods[~np.isnan(total) & (group >= 0)].drop_duplicates().sort_values(["group", "start"])
            _refuse_bad_periods(periods, written, parsed.clock.kind == "date")
            number, incomplete = _covered_rows(parsed, periods, times)
            ends, given = written[:, periods.index], len(periods) + int((~np.isnan(total) & (group < 0)).sum())
            found.append(cls(column, number, periods["total"].to_numpy(), incomplete, ends, given))
        return found

    @property
    def rounding(self) -> Floats:
        """How far each total may have been rounded, which is to whole units if all are whole."""
        return 0.5 * (self.total % 1 == 0).all() * (self.total >= 10)

    def describe(self, period: int) -> str:
        return "the total from {} to {}".format(*self.ends[:, period])


def billed_columns(parsed: ParsedTable, totals: Any) -> dict[int, int]:
    """Map each column of the panel that has totals to their position in the table of totals."""
    table = _table(totals)
    keys = {_find(table, name) for name in ("start", "end", *map(parsed.table.name, parsed.by))}
    others = [at for at in range(table.width) if at not in keys]
    names = list(map(str, parsed.column_names))
    if named := [at for at in others if str(table.name(at)) in names]:
        return {column_named(parsed, table.name(at)): at for at in named}
    if len(others) == len(names) == 1:
        return {0: others[0]}
    raise OptionError(
        f"No column of {_OPTION} is named like a column of measurements. It has {table.labels(range(table.width))}, "
        f"and the data has {listed(map(quoted, names))}."
    )


def _table(totals: Any) -> Table:
    try:
        return table_of(pd.DataFrame(totals) if isinstance(totals, Mapping) else totals)
    except (GapweaveError, ValueError):
        raise OptionError(
            f"{_OPTION} takes a table with rows of start, end and the total, or a mapping from columns to their "
            f"registers, such as {{'kwh': 'register'}}. This {type(totals).__name__} is neither."
        ) from None


def _find(table: Table, name: object) -> int:
    for at, column in enumerate(table.columns):
        if str(column.name).strip().lower() == str(name).strip().lower():
            return at
    raise OptionError(
        f"The table of {_OPTION} lacks the column {quoted(name)}. It needs start, end (excluded), the columns that "
        f"tell the groups apart, and the totals. It has: {table.labels(range(table.width))}."
    )


def _numbers(table: Table, position: int) -> Floats:
    column = table.columns[position]
    found = value_column_of(column, position, True)
    values = np.full(table.rows, np.nan) if found is None else found.values
    if np.isinf(values).any() or (np.isnan(values).all() and column.notna().any()):
        raise DataError(f"{table.label(position)} of {_OPTION} must hold finite numbers, or be empty.")
    return values


def _groups(parsed: ParsedTable, table: Table) -> Indices:
    """Return the group of the timeline that each total belongs to, or -1."""
    if not parsed.by:
        return np.zeros(table.rows, dtype=int)
    keys = [_find(table, parsed.table.name(at)) for at in parsed.by]
    numbers = {label: number for number, label in enumerate(parsed.labels)}
    return np.array([numbers.get(label, -1) for label in labels_at(table, keys, np.arange(table.rows))])


def _times(parsed: ParsedTable, table: Table) -> tuple[Floats, Floats]:
    """Return the (2, period) starts and ends, and the times of the timeline's rows on the same clock."""
    clock, timeline = parsed.clock, parsed.timeline
    # Read as one column, the starts and the ends share one format.
    both = pd.concat([table.columns[_find(table, name)] for name in ("start", "end")], ignore_index=True)
    times, absent = clock.wall[timeline.source], timeline.source < 0
    times[absent] = timeline.absent_times.wall
    if is_number(both) != (clock.kind in ("number", "row")) or both.isna().any():
        raise DataError(
            f"Every start and end of {_OPTION} must be a time like those of the data, which goes by {clock.source}."
        )
    if is_number(both):
        return floats(both).reshape(2, -1), times
    own = _dates(both, [each.form for each in clock.time_fields if each.shows == "date" and "%" in each.form])
    if np.isnan(own.wall).any():
        raise DataError(f"{_OPTION} has {str(both[np.isnan(own.wall).argmax()])!r} where a time is expected.")
    if own.offset is None or clock.offset is None:
        return own.wall.reshape(2, -1), times
    times[absent] -= timeline.absent_times.offset
    times[~absent] -= clock.offset[timeline.source[~absent]]
    return own.ticks.reshape(2, -1), times


def _dates(both: pd.Series, formats: list[str]) -> Clock:
    """Read the starts and the ends. The ``formats`` of the data's own times settle whether the day comes first."""
    column, halves = table_of(both.to_frame("time")), np.repeat([0, 1], len(both) // 2)
    for time_format in None, *formats, *(re.split(r"[ T]*%[HI]", each)[0] for each in formats):
        with suppress(GapweaveError):
            return find_clock(column, [0], halves, Options(time="time", time_format=time_format))
    raise DataError(
        f"The times of {_OPTION}, such as {str(both[0])!r}, are no dates, or could have the day or the month first. "
        "Write them as 2024-01-31, or as the data's own times are written."
    )


def _refuse_bad_periods(periods: pd.DataFrame, written: np.ndarray, dated: bool) -> None:
    lengths = periods["end"] - periods["start"]
    pauses = periods["start"] - periods.groupby("group")["end"].shift()
    faults = {"does not end after its start": lengths <= 0, "overlaps the one before it": pauses < 0}
    for fault, found in faults.items():
        if found.any():
            start, end = written[:, found.idxmax()]
            raise DataError(f"In {_OPTION}, the period from {start} to {end} {fault}.")
    if dated and (pauses == DAY).any() and not (pauses == 0).any() and (lengths >= 27 * DAY).all():
        raise DataError(
            f"The periods of {_OPTION} end a day before the next one starts, so their last day seems to be included. "
            "The end is excluded: add a day to each."
        )


def _covered_rows(parsed: ParsedTable, periods: pd.DataFrame, times: Floats) -> tuple[Indices, Mask]:
    """Return the period of each row, and the rows at the end of a stretch that stops short of their period's."""
    timeline, number = parsed.timeline, np.full(len(times), -1)
    start, end = (np.append(periods[name], np.nan) for name in ("start", "end"))
    for group, own in periods.groupby("group").indices.items():
        rows = slice(*timeline.offsets[group : group + 2])
        latest = start[own].searchsorted(times[rows], "right") - 1
        number[rows] = np.where((latest >= 0) & (times[rows] < end[own[latest]]), own[latest], -1)
    incomplete, first, last = np.zeros(len(times), dtype=bool), timeline.stretches[:-1], timeline.stretches[1:] - 1
    # Months differ from their mean length by less than a tenth.
    incomplete[first] = times[first] - 0.9 * timeline.step >= start[number[first]]
    incomplete[last] |= times[last] + 1.1 * timeline.step < end[number[last]]
    return number, incomplete
