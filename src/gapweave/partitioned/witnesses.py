"""The few rows that show what a sample of a table may miss.

One negative reading lifts a column's bound at zero, one 0.5 makes it no switch, and a rare -9999 is still a code.
With these rows beside it, a sample is judged by the same rules as a table in memory, and to the same result.
"""

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices
from gapweave.frames.measures import measure_of
from gapweave.frames.table import table_of
from gapweave.partitioned.parcel import Parcel

# Codes are sought among the three outermost values, once the standard ones are set aside, and ten repeats are proof.
_DEPTH, _REPEATS = 5, 10


def witnesses(by_group: bool, *parcels: Parcel) -> Parcel:
    """For each column of numbers, overall or in each group: rows with its outermost values, a gap and a fraction."""
    parcel = Parcel.joined(*parcels)
    table = table_of(parcel.frame)
    group = parcel.group if by_group else np.zeros(len(parcel), dtype=np.int32)
    members = list(pd.Series(group).groupby(group).indices.values())
    chosen: list[Indices] = [np.zeros(1, dtype=np.int64)]
    for at in range(table.width):
        if measure := measure_of(table.columns[at], at, False):
            values = measure.values
            odd = np.isnan(values), np.trunc(values) < values
            chosen += [_outermost(values, group, members), np.argmax(odd, axis=1)]
    return parcel[np.unique(np.concatenate(chosen))]


def _outermost(values: Floats, group: Indices, members: list[Indices]) -> Indices:
    outer = np.zeros(len(values), dtype=bool)
    for rows in members:
        own = values[rows]
        if len(distinct := np.unique(own[~np.isnan(own)])):
            outer[rows] = (own <= distinct[:_DEPTH][-1]) | (own >= distinct[-_DEPTH:][0])
    rows = np.flatnonzero(outer)
    return pd.Series(rows).groupby([group[rows], values[rows]]).head(_REPEATS).to_numpy()
