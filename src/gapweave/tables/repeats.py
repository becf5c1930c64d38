"""Rows that share their group and their time, and the advice for a table that holds several series."""

import shlex
from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Indices, Mask
from gapweave.tables.table import Table, floats, is_number
from gapweave.tables.time.columns import looks_like_time
from gapweave.tables.time.parts import is_part_name
from gapweave.tables.time.ticks import Clock
from gapweave.tables.values import ValueColumn
from gapweave.tables.wording import counted, spelled

_MOST_BLANK_REPEATS = 0.05
_SEARCHED_ROWS = 50_000
_MOST_CANDIDATES, _MOST_KEYS = 8, 4
_MOST_REMAINING_REPEATS = 0.05


def distinct_rows(
    table: Table,
    clock: Clock,
    by: Sequence[int],
    group: Indices,
    value_columns: Sequence[ValueColumn],
    blank: Mask,
    rule: str | None,
) -> tuple[Indices, Indices]:
    """Return one row for each group and time, in that order, and for every row the one that stands for it.

    Rows may share a time if their readings are the same, or now and then if one of them has none, or if there is a
    ``rule`` to settle them. A row with no time gets -1, and so does an empty row in an hour that the clocks skipped.
    """
    ticks = clock.ticks
    if not group.any() and np.isfinite(ticks).all() and (ticks[1:] > ticks[:-1]).all():
        return (rows := np.arange(table.rows)), rows
    if (impossible := clock.skipped & ~blank).any():
        row = int(impossible.argmax())
        raise DataError(
            f"Row {row + 1:,} has the time {clock.text(row)}, which the clocks of {clock.zone} skipped. If the logger "
            f"keeps the same time all year, use {spelled('timezone', 'UTC')}."
        )
    rows = np.flatnonzero(np.isfinite(ticks))
    twin = np.where(np.isfinite(ticks), np.arange(table.rows), -1)
    rows = rows[np.lexsort((blank[rows], ticks[rows], group[rows]))]
    first = (np.diff(ticks[rows], prepend=np.nan) != 0) | (np.diff(group[rows], prepend=-1) != 0)
    twin[rows] = rows[first][np.cumsum(first) - 1]

    if rule:
        return rows[first], twin
    repeats = rows[~first]
    differs = np.zeros(len(repeats), dtype=bool)
    for value_column in value_columns:
        one, other = value_column.values[repeats], value_column.values[twin[repeats]]
        differs |= (one != other) & ~(np.isnan(one) & np.isnan(other))
    if differs.sum() <= _MOST_BLANK_REPEATS * table.rows:
        differs &= ~blank[repeats]
    if differs.any():
        row = repeats[differs].min()
        raise DataError(
            f"Times repeat: rows {min(row, twin[row]) + 1:,} and {max(row, twin[row]) + 1:,} are both at "
            f"{clock.text(row)} in {clock.source}, with different readings. {_advice(table, clock, by, twin)}"
        )
    return rows[first], twin


def unused_row_notes(clock: Clock, rows: Indices, twin: Indices) -> list[str]:
    """Describe the rows that ``distinct_rows`` left out, given what it returned."""
    notes: list[str] = []
    if len(rows) == len(twin):
        return notes
    if repeated := int((twin >= 0).sum()) - len(rows):
        notes.append(f"Duplicate rows, {repeated:,} in all, were counted once and filled alike.")
    if (untimed := (twin < 0) & ~clock.skipped).any():
        notes.append(
            f"Left as they are, having no time: {counted(untimed.sum(), 'row')}, first row {untimed.argmax() + 1:,}."
        )
    return notes


def _advice(table: Table, clock: Clock, by: Sequence[int], twin: Indices) -> str:
    keys = _distinguishing_columns(table, clock, by, twin)
    names = [str(table.name(at)) for at in (*by, *keys)]
    flag = " ".join(f"--by {shlex.quote(part)}" for part in (names if "," in "".join(names) else [",".join(names)]))
    if unread := [
        at
        for at in keys
        if looks_like_time(table.columns[at]) or (is_number(table.columns[at]) and is_part_name(table, at))
    ]:
        return (
            f"The rows differ in {table.labels(unread)}, which looks like a time but was not read as part of it. See "
            f"{spelled('time')} and {spelled('time_format')}. If it tells series apart, use by={names} ({flag})."
        )
    settling = f"If one row corrects the other, use {spelled('duplicates', 'last')}, or first or mean."
    if keys:
        # Where a large part of the rows repeats, they are other series, which settling would destroy.
        are_few = len(np.unique(twin)) > 0.7 * len(twin)
        apart = f"If the table holds several series, tell them apart with by={names} ({flag})."
        return f"{apart} {settling}" if are_few else apart
    return (
        f"If the table holds several series, name the columns that tell them apart with {spelled('by')}. If the clocks "
        f"went back, give {spelled('timezone')}. {settling} To go by row order, use {spelled('time', 'none')}."
    )


def _distinguishing_columns(table: Table, clock: Clock, by: Sequence[int], twin: Indices) -> tuple[int, ...]:
    """Find the fewest columns of labels under which all but a few of the repeats vanish. Text is tried first."""
    rows = np.argsort(clock.ticks, kind="stable")[: min(_SEARCHED_ROWS, np.count_nonzero(twin >= 0))]
    candidates = [at for at in range(len(table.columns)) if at not in {*by, *clock.writers}]
    texts = pd.DataFrame({at: pd.factorize(table.columns[at].iloc[rows].astype(str))[0] + 1 for at in candidates})
    # Copies of one row are counted once, so they need not be told apart.
    distinct = ~texts.assign(time=twin[rows]).duplicated().to_numpy()
    rows, texts = rows[distinct], texts[distinct]
    times, each_time = pd.factorize(twin[rows])
    repeats = len(rows) - len(each_time)

    def repeats_under(choice: Sequence[int]) -> int:
        key = times
        for at in choice:
            key = pd.factorize(key * (len(distinct) + 1) + texts[at].to_numpy())[0]
        return len(rows) - int(key.max()) - 1

    sizes = texts.nunique()
    labels = [at for at in candidates if _may_label_series(table.columns[at].iloc[rows], sizes[at], len(each_time))]
    # Among equals, a later column is the more specific: a station follows its country.
    labels.sort(key=lambda at: (is_number(table.columns[at]), repeats_under([at]), sizes[at], -at))
    choices = [choice for size in range(1, _MOST_KEYS + 1) for choice in combinations(labels[:_MOST_CANDIDATES], size)]
    choices.sort(key=lambda choice: any(is_number(table.columns[at]) for at in choice))
    choices = [choice for choice in choices if len(choice) < 3 or texts[list(choice)].duplicated().mean() >= 0.5]
    left = cache(repeats_under)
    for allowed in 0, _MOST_REMAINING_REPEATS * repeats:
        if choice := next((choice for choice in choices if left(choice) <= allowed), ()):
            return tuple(sorted(choice))
    return ()


def _may_label_series(cells: pd.Series, labels: int, times: int) -> bool:
    """Whether a named column has few enough values to name series. Numbers must also be complete."""
    if cells.name is None or not 1 < labels <= len(cells) / 2:
        return False
    if not is_number(cells):
        return True
    # Fractions, such as depths or coordinates, name series only if there are about as many as there are rows a time.
    return not cells.hasnans and (not (floats(cells) % 1).any() or labels <= 2 * len(cells) / times)
