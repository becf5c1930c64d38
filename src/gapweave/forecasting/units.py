"""Bringing groups of very different levels or sizes to common units, so that one model can serve them all."""

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Panel

_FEWEST_FOR_A_SPREAD = 8
_EARLY_SHARE = 0.2
_FAR_APART = 3.0


def group_units(panel: Panel) -> tuple[Floats, Floats]:
    """(group, column) centres and scales: 0 and 1 where the groups are alike, a scale of 0 where one is constant."""
    shape = len(panel.sizes), panel.columns
    if shape[0] == 1:
        return np.zeros(shape), np.ones(shape)
    values, group = pd.DataFrame(panel.values), panel.group_of_row
    by_group = values.groupby(group)
    spread = by_group.std().where(by_group.count() >= _FEWEST_FOR_A_SPREAD)
    moving = spread.where(spread > 0)
    usual, means = moving.median(), by_group.mean()
    differ = (means.max() - means.min() > 4 * _FAR_APART * usual) | (means.std() > _FAR_APART * usual)
    differ |= moving.quantile(0.9) > _FAR_APART**2 * moving.quantile(0.1)
    # About its whole mean, a group would seem in practice always to return there. Its early mean tells nothing.
    earlier = values.notna().groupby(group).cumsum() - 1
    early = values.where(earlier < _EARLY_SHARE * by_group.transform("count")).groupby(group).mean()
    return np.where(differ, early.fillna(means.median()), 0.0), np.where(differ, spread.fillna(usual), 1.0)
