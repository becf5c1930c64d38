"""Rows that share their group and their time."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Indices, Mask
from gapweave.frames.measures import Measure
from gapweave.frames.table import Table, floats, is_number
from gapweave.frames.time.ticks import Clock
from gapweave.frames.wording import spelled

_MOST_BLANK_REPEATS = 0.05
_SEARCHED_ROWS = 50_000


def distinct_rows(
    table: Table, clock: Clock, by: Sequence[int], group: Indices, measures: Sequence[Measure], blank: Mask
) -> tuple[Indices, Indices]:
    """One row for each group and time, in their order, and for every row the one that stands for it.

    Rows may share a time if their readings are the same, or now and then if one of them has none.
    """
    ticks = clock.ticks
    rows = np.flatnonzero(np.isfinite(ticks))
    twin = np.where(np.isfinite(ticks), np.arange(table.rows), -1)
    if group.any() or not (np.diff(ticks[rows]) > 0).all():
        rows = rows[np.lexsort((blank[rows], ticks[rows], group[rows]))]
    first = (np.diff(ticks[rows], prepend=np.nan) != 0) | (np.diff(group[rows], prepend=-1) != 0)
    twin[rows] = rows[first][np.cumsum(first) - 1]

    repeats = rows[~first]
    differs = np.zeros(len(repeats), dtype=bool)
    for measure in measures:
        one, other = measure.values[repeats], measure.values[twin[repeats]]
        differs |= (one != other) & ~(np.isnan(one) & np.isnan(other))
    if differs.sum() <= _MOST_BLANK_REPEATS * table.rows:
        differs &= ~blank[repeats]
    if differs.any():
        row = repeats[differs].min()
        raise DataError(
            f"Times repeat: rows {min(row, twin[row]) + 1:,} and {max(row, twin[row]) + 1:,} are both at "
            f"{clock.text(row)} in {clock.source}, with different readings. {_advice(table, clock, by, group)}"
        )
    return rows[first], twin


def _advice(table: Table, clock: Clock, by: Sequence[int], group: Indices) -> str:
    if keys := _telling_columns(table, clock, by, group):
        names = [str(table.name(at)) for at in (*by, *keys)]
        return f"If the table holds several series, tell them apart with by={names} (--by {','.join(names)})."
    return (
        f"If the table holds several series, name the columns that tell them apart with {spelled('by')}. If the clocks "
        f"went back, give {spelled('timezone')}. To go by row order, use {spelled('time', 'none')}."
    )


def _telling_columns(table: Table, clock: Clock, by: Sequence[int], group: Indices) -> tuple[int, ...]:
    """One or two columns of labels under which no time repeats."""
    rows = np.argsort(clock.ticks, kind="stable")[:_SEARCHED_ROWS]
    keys = {}
    for at, column in enumerate(table.columns):
        sample = column.iloc[rows]
        taken = at in by or at in clock.writers or column.name is None
        if taken or sample.hasnans or (is_number(sample) and (floats(sample) % 1).any()):
            continue
        labels = pd.factorize(sample.astype(str))[0]
        if 0 < labels.max() < len(rows) / 2:
            keys[at] = labels
    # Text is likelier to name a series than whole numbers are.
    candidates = sorted(keys, key=lambda at: (is_number(table.columns[at]), -keys[at].max(), -at))[:6]
    frame = pd.DataFrame(keys).assign(group=group[rows], time=clock.ticks[rows])
    choices = [*combinations(candidates, 1), *combinations(candidates, 2)]
    choices.sort(key=lambda choice: any(is_number(table.columns[at]) for at in choice))
    return next((tuple(sorted(c)) for c in choices if not frame.duplicated(["group", "time", *c]).any()), ())
