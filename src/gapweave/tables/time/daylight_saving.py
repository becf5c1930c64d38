"""Recognising local time in times that name no zone, by the hours that daylight saving skips and repeats."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.table import Table, floats, is_number, is_text
from gapweave.tables.time import columns, parts
from gapweave.tables.time.ticks import HOUR, Clock, even_step
from gapweave.tables.time.zones import local_offsets, offsets_on_wall
from gapweave.tables.wording import spelled

# One zone for each common set of dates and hours at which the clocks change.
_REGIONS = {
    "Europe/Berlin": "central Europe",
    "Europe/London": "Britain and Portugal",
    "Europe/Helsinki": "eastern Europe",
    "America/New_York": "North America",
    "Australia/Sydney": "Australia",
    "Pacific/Auckland": "New Zealand",
}
# A missing hour is evidence only where rows are seldom missing. An empty hour needs more, as it would stay unfilled.
_MOST_OTHER_GAPS, _MOST_OTHER_EMPTY_RUNS = 1 / 50, 1 / 500
_NUMBER = r" *[-+]?\d*[.,]?\d+ *"


def with_evident_changes(table: Table, others: Sequence[int], group: Indices, clock: Clock) -> Clock:
    """Take the times as local ones if they repeat or skip just the hours that some region's clocks did.

    The skipped hour may have rows, if these are empty in the ``others`` among the columns.
    """
    rows: Indices | slice = slice(None)
    repeats = skips = clock.wall[:0]
    if not (usual := even_step(clock.wall, group)):
        rows = np.flatnonzero(np.isfinite(clock.wall))
        if group.any() or (np.diff(clock.wall[rows]) < 0).any():
            rows = rows[np.lexsort((clock.wall[rows], group[rows]))]
        usual, repeats, skips = _odd_steps(clock.wall[rows], group[rows])
    if usual > HOUR:
        return clock
    wall, measured = clock.wall[rows], ~empty_rows(table, others)[rows]
    if not measured.all():
        steps = _steps(read := wall[measured], group[rows][measured])
        gap_starts = read[:-1] + usual
        if len(np.unique(gap_starts[steps > 1.5 * usual])) - 1 <= _MOST_OTHER_EMPTY_RUNS * len(steps):
            skips = np.append(skips, gap_starts[steps == HOUR + usual])
    if not len(repeats) and not len(skips):
        return clock
    for name, region in _REGIONS.items():
        zone = ZoneInfo(name)
        explained = _in_repeated_hour(repeats, zone)
        repeating = explained.any() and (explained.mean() > 0.5 or len(repeats) < len(wall) / 50)
        skipping = np.isnan(offsets_on_wall(skips, zone)).any() and not _in_repeated_hour(wall, zone).any()
        if (repeating or skipping) and np.isfinite(offsets_on_wall(wall[measured], zone)).all():
            note = (
                f"The times {'repeat' if repeating else 'skip'} an hour when the clocks of {region} do, so they were "
                f"read as local times with daylight saving. If they are not, use {spelled('timezone', 'UTC')}."
            )
            offset = local_offsets(clock.wall, group, zone)
            return replace(clock, offset=offset, zone=zone, zone_is_guess=True, notes=(*clock.notes, note))
    return clock


def empty_rows(table: Table, positions: Sequence[int]) -> Mask:
    """Mark the rows that have no number in any of these columns, apart from constants and parts of the time."""
    empty = np.ones(table.rows, dtype=bool)
    for at in sorted(positions, key=lambda at: not is_number(table.columns[at])):
        column = table.columns[at]
        if not empty.any():
            break
        if at >= table.width or parts.is_part_name(table, at) or columns.is_time_name(column.name):
            continue
        if is_number(column):
            values = floats(column)
            if not (values == values[0]).all():
                empty &= np.isnan(values)
        elif is_text(column):
            empty[empty] = ~column[empty].astype(str).str.fullmatch(_NUMBER).to_numpy(bool, na_value=False)
    return empty


def _odd_steps(wall: Floats, group: Indices) -> tuple[float, Floats, Floats]:
    """Return the usual step of sorted rows, the times that repeat, and those that begin a lone absent hour."""
    steps = _steps(wall, group)
    usual = float(np.median(steps[steps > 0])) if (steps > 0).any() else np.inf
    repeats, skips = wall[1:][steps == 0], wall[:-1][steps == HOUR + usual] + usual
    has_other_gaps = (steps > 1.5 * usual).sum() - len(skips) > _MOST_OTHER_GAPS * len(steps)
    return usual, repeats, skips[:0] if has_other_gaps else skips


def _steps(wall: Floats, group: Indices) -> Floats:
    return np.where(np.diff(group) == 0, np.diff(wall), np.nan)


def _in_repeated_hour(wall: Floats, zone: tzinfo) -> Mask:
    if not len(wall):
        return np.zeros(0, dtype=bool)
    return np.abs(offsets_on_wall(wall, zone) - offsets_on_wall(wall, zone, summer=False)) > 0
