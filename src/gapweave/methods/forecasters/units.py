"""Bring groups of very different levels or sizes to common units, so that one model can serve them all."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Mask, Panel

_FEWEST_FOR_A_SPREAD = 8
_EARLY_SHARE = 0.2
_FAR_APART = 3.0


@dataclass(frozen=True)
class GroupUnits:
    """Which columns a model sees in each group's own units. That is settled at the fit, and holds for later tables.

    Attributes:
        differ: For each column, whether the fitted groups differ that much.
        centre, scale: Those of a typical group, for a group with too few readings.
    """

    differ: Mask
    centre: Floats
    scale: Floats

    @classmethod
    def fit(cls, panel: Panel) -> Self:
        if len(panel.sizes) == 1:
            return cls(np.zeros(panel.columns, dtype=bool), np.zeros(panel.columns), np.ones(panel.columns))
        spread, means = _spreads(panel), pd.DataFrame(panel.values).groupby(panel.group_of_row).mean()
        moving = spread.where(spread > 0)
        usual = moving.median()
        differ = (means.max() - means.min() > 4 * _FAR_APART * usual) | (means.std() > _FAR_APART * usual)
        differ |= moving.quantile(0.9) > _FAR_APART**2 * moving.quantile(0.1)
        return cls(differ.to_numpy(), means.median().to_numpy(), usual.to_numpy())

    def of_groups(self, panel: Panel) -> tuple[Floats, Floats]:
        """Return (group, column) centres and scales: 0 and 1 where groups are alike, a scale of 0 for a constant."""
        if not self.differ.any():
            return np.zeros((len(panel.sizes), panel.columns)), np.ones((len(panel.sizes), panel.columns))
        values, group = pd.DataFrame(panel.values), panel.group_of_row
        # About its whole mean, a group would seem in practice always to return there. Its early mean tells nothing.
        earlier = values.notna().groupby(group).cumsum() - 1
        early = values.where(earlier < _EARLY_SHARE * values.groupby(group).transform("count")).groupby(group).mean()
        centre, scale = early.fillna(pd.Series(self.centre)), _spreads(panel).fillna(pd.Series(self.scale))
        return np.where(self.differ, centre, 0.0), np.where(self.differ, scale, 1.0)


def _spreads(panel: Panel) -> pd.DataFrame:
    by_group = pd.DataFrame(panel.values).groupby(panel.group_of_row)
    return by_group.std().where(by_group.count() >= _FEWEST_FOR_A_SPREAD)
