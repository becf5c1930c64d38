"""The transform of a register whose level is modelled, as a straight line between its readings does."""

import numpy as np
import pandas as pd

from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Panel
from gapweave.core.past import Past
from gapweave.pipeline.transforms.base import Transform
from gapweave.tables.registers import sound_readings, successive_rows


class RegisterLevel(Transform):
    """The level is modelled without its resets, and its fills rise from one reading to the next."""

    def forward(self, panel: Panel, past: Past | None) -> Floats:
        sound = sound_readings(panel, self.column, self.kind.resets)
        return sound.values + _lost_in_resets(sound)[:, None]

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None) -> Floats:
        return _rising(encoded[:, 0], sound_readings(panel, self.column, self.kind.resets))


def _lost_in_resets(panel: Panel) -> Floats:
    """Return, for each row, what to add so that the register runs on through its resets at its usual rate."""
    values, group = panel.values[:, 0], panel.group_of_row
    earlier, later = successive_rows(panel, 0)
    change, elapsed = values[later] - values[earlier], panel.times[later] - panel.times[earlier]
    risen, spent = (np.bincount(group[later], (change >= 0) * part, len(panel.sizes)) for part in (change, elapsed))
    rate = np.divide(risen, spent, out=np.zeros(len(risen)), where=spent > 0)[group[later]]
    lost = np.zeros(panel.rows)
    lost[later] = np.where(change < 0, rate * elapsed - change, 0)
    return pd.Series(lost).groupby(group).cumsum().to_numpy()


def _rising(fills: Floats, panel: Panel) -> Floats:
    """Make a register's fills rise from each reading to the next, and put its resets back."""
    values, lost = panel.values[:, 0], _lost_in_resets(panel)
    near = Neighbours.of(panel)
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
