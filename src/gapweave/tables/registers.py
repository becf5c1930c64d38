"""Meter registers and accumulators: columns that only rise, apart from resets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Mask, Panel

_REGISTER_WORDS = {"total", "tot", "cum", "cumul", "cumulative", "accum", "accumulated", "acc", "meter", "register"}
_REGISTER_WORDS |= {"counter", "odometer", "mileage", "kwh", "mwh", "wh", "totaliser", "totalizer"}
MOST_SLIPS = 0.1
"""The share of its steps in which a column may fall without starting again, and still pass for a register."""


def successive_rows(panel: Panel, column: int) -> tuple[Indices, Indices]:
    """Return the earlier and the later row of each pair of successive readings within a group."""
    rows = np.flatnonzero(~np.isnan(panel.values[:, column]))
    within = np.diff(np.searchsorted(panel.offsets, rows, side="right")) == 0
    return rows[:-1][within], rows[1:][within]


def is_reset(earlier: Floats, later: Floats) -> Mask:
    """Return where a register fell so far that it must have started again from zero."""
    return (later < earlier) & (later <= 0.25 * earlier)


def is_refuted(panel: Panel, column: int) -> bool:
    """Whether a column that was taken for a register falls too often to be one."""
    earlier, later = (panel.values[rows, column] for rows in successive_rows(panel, column))
    return bool(((later < earlier) & ~is_reset(earlier, later)).sum() > MOST_SLIPS * len(later))


def is_register(panel: Panel, column: int, name: Sequence[str]) -> bool:
    """Whether the column rises too steadily for chance, and falls only by starting again."""
    values = panel.values[:, column]
    # Nearly every other column falls often within its first rows, which saves a look at the rest.
    head = values[:1000]
    if (head[1:] < head[:-1]).sum() - panel.offsets.searchsorted(len(head)) > min(200, panel.rows / 4):
        return False
    earlier, later = successive_rows(panel, column)
    change = values[later] - values[earlier]
    rises, falls = (change > 0).sum(), change < 0
    named = bool(_REGISTER_WORDS & set(name))
    if rises < (4 if named else 5 if len(change) >= 30 else 10) or rises < (3 if named else 5) * falls.sum():
        return False
    # Now and then a meter's last digit slips back.
    if falls.sum() <= rises / 100:
        falls = change < -np.median(change[change > 0])
    if falls.any():
        # Across a gap, a register may have come a long way since its reset.
        reset = is_reset(values[earlier[falls]], values[later[falls]])
        seen = later[falls] - earlier[falls] == 1
        enough = falls.mean() <= 0.1 and (named or rises >= 30)
        return bool(enough and np.nanmin(values) >= 0 and (reset | ~seen).mean() >= 0.8 and reset.mean() >= 0.5)
    return named or not _companion_turns_back(panel, earlier, later, change)


def _companion_turns_back(panel: Panel, earlier: Indices, later: Indices, change: Floats) -> bool:
    """Whether a column that moves with this one wherever both are read turns back inside one of this one's gaps."""
    sample = slice(None, None, len(change) // 2000 + 1)
    moves = panel.values[later[sample]] - panel.values[earlier[sample]]
    known = np.isfinite(moves).mean(axis=0) > 0.5
    for direction in (1, -1):
        follows = known & ~(direction * moves < 0).any(axis=0) & ((direction * moves > 0).sum(axis=0) >= 5)
        for other in np.flatnonzero(
            follows & ~np.isnan(panel.values[later[later - earlier > 1] - 1]).all(axis=0)
        ).tolist():
            before, after = successive_rows(panel, other)
            if (direction * (panel.values[after, other] - panel.values[before, other]) < 0).any():
                return True
    return False


def reset_schedule(panel: Panel, column: int) -> tuple[float, float] | None:
    """Return the number of steps between resets and the time of one, if they keep a schedule as a daily total's do."""
    earlier, later = successive_rows(panel, column)
    resets = (later - earlier == 1) & (panel.values[later, column] < panel.values[earlier, column])
    times = np.unique(panel.times[later[resets]])
    if len(times) < 3 or (every := np.diff(times).min()) < 3 or (np.diff(times) % every).any():
        return None
    return float(every), float(times[0] % every)


def in_cycles(panel: Panel, schedule: tuple[float, float] | None) -> Panel:
    """Return the panel with a new group at each scheduled reset, since no value carries over a reset."""
    if schedule is None:
        return panel
    every, phase = schedule
    starts = np.flatnonzero(np.diff((panel.times - phase) // every)) + 1
    return replace(panel, offsets=np.union1d(panel.offsets, starts))


def lost_in_resets(panel: Panel, column: int) -> Floats:
    """Return, for each row, what to add so that the register runs on through its resets at its usual rate."""
    values, group = panel.values[:, column], panel.group_of_row
    earlier, later = successive_rows(panel, column)
    change, elapsed = values[later] - values[earlier], panel.times[later] - panel.times[earlier]
    risen, spent = (np.bincount(group[later], (change >= 0) * part, len(panel.sizes)) for part in (change, elapsed))
    rate = np.divide(risen, spent, out=np.zeros(len(risen)), where=spent > 0)[group[later]]
    lost = np.zeros(panel.rows)
    lost[later] = np.where(change < 0, rate * elapsed - change, 0)
    return pd.Series(lost).groupby(group).cumsum().to_numpy()


def rising(fills: Floats, panel: Panel, column: int) -> Floats:
    """Make a register's fills rise from each reading to the next, and put its resets back."""
    values, lost = panel.values[:, column], lost_in_resets(panel, column)
    near = Neighbours.of(panel.with_values(panel.values[:, [column]]))
    gaps = np.flatnonzero(np.isnan(values))
    before, after = near.before[gaps, 0], near.after[gaps, 0]
    first, last = np.where(before < 0, -np.inf, values[before]), np.where(after < 0, np.inf, values[after])
    lost_before, lost_after = lost[gaps], np.where(after < 0, lost[gaps], lost[after])
    path = pd.Series(np.clip(fills[gaps], first + lost_before, last + lost_after))
    gap = np.maximum(before, panel.offsets[panel.group_of_row[gaps]]) * 2 + (before >= 0)
    path = ((path.groupby(gap).cummax() + path[::-1].groupby(gap[::-1]).cummin()) / 2).to_numpy()

    # The reset came when the register, counted back from its next reading, stood at zero.
    was_reset = (lost_after > lost_before) & (path >= lost_after)
    risen = np.where(was_reset, np.minimum(path - lost_after, last), np.maximum(path - lost_before, first))
    result = fills.copy()
    result[gaps] = np.where(last >= first, np.clip(risen, first, np.maximum(first, last)), risen)
    return result
