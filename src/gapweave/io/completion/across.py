"""The changes to a file whose times run across the header."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gapweave.core.panel import Indices
from gapweave.core.rounding import decimals_needed
from gapweave.io.completion import Added, Change, Completion, FilledTable, as_floats, name_added_columns
from gapweave.result import FilledRows
from gapweave.tables.kinds import Kind

_CELLS = "cells"


def completion_across(
    read: pd.DataFrame,
    result: FilledRows,
    time_columns: Sequence[Hashable],
    kind: Kind,
    *,
    flags: bool = False,
    interval: tuple[pd.DataFrame, pd.DataFrame] | None = None,
    draws: Sequence[pd.DataFrame] = (),
    quality: pd.DataFrame | None = None,
) -> Completion:
    """Round the new values as the one column of a long table would be, and then return each to its own time.

    Args:
        time_columns: The columns of ``read`` that are times, from the earliest to the latest.
        kind: The bounds and rounding that all of them share.
    """
    data, old = result.data, set(time_columns)
    times = [name for name in data if name in old or name not in read]

    def stacked(table: pd.DataFrame, names: Sequence[Hashable] = times) -> pd.DataFrame:
        return pd.DataFrame({_CELLS: np.column_stack([as_floats(table[name]) for name in names]).ravel()})

    cells, was_filled = stacked(data), stacked(result.was_filled) > 0
    readings = cells[_CELLS][~was_filled[_CELLS]] if time_columns[0] in data else stacked(read, time_columns)[_CELLS]
    long = Completion.of(
        cells,
        FilledTable(cells, was_filled, np.arange(len(cells))),
        {_CELLS: kind},
        flags=flags,
        interval=interval and (stacked(interval[0]), stacked(interval[1])),
        draws=[stacked(draw) for draw in draws],
        quality=None if quality is None else stacked(quality),
        decimals={_CELLS: decimals_needed(readings.to_numpy())},
    )
    changes, added = {}, {}
    if fills := long.changes.get(_CELLS):
        suffixed = {label.removeprefix(f"{_CELLS}_"): each for label, each in long.beside.get(_CELLS, {}).items()}
        for step, picks in pd.Series(fills.rows).groupby(fills.rows % len(times)).indices.items():
            changes[times[step]] = _at_time(fills, picks, len(times))
            own: dict[str, Added] = {
                suffix: _at_time(each, picks, len(times)) if isinstance(each, Change) else each[step :: len(times)]
                for suffix, each in suffixed.items()
            }
            added[times[step]] = own
    templates = {name: str(time_columns[-1]) for name in data if name not in read}
    beside, notes = name_added_columns(added, {*read, *data})
    return Completion(data, result.source_rows, changes, beside, notes, templates, _nearest_read(read, time_columns))


def _nearest_read(read: pd.DataFrame, time_columns: Sequence[Hashable]) -> dict[str, str]:
    """Map each time to the latest one up to it that has readings, or else to the first that has."""
    names = pd.Series(time_columns, time_columns)
    return names.where(read[list(time_columns)].notna().any()).ffill().bfill().dropna().to_dict()


def _at_time(change: Change, picks: Indices, times: int) -> Change:
    return replace(change, rows=change.rows[picks] // times, values=change.values[picks], twins=change.twins[picks])
