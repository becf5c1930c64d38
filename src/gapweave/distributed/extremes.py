"""The extreme rows of a table, which a sample could miss.

A single row can change what is inferred about a column. One negative reading removes its lower bound of zero, one 0.5
shows that it is not binary, and a rare -9999 is a missing-value code. With these rows added, the sample leads to the
same inferences as the whole table.
"""

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices
from gapweave.distributed.chunk import Chunk
from gapweave.tables.containers import table_of
from gapweave.tables.values import value_column_of

# The search for missing-value codes looks at no more than five distinct values at each end, and ten repeats of each.
_DEPTH, _REPEATS = 5, 10


def extreme_rows(by_group: bool, *chunks: Chunk) -> Chunk:
    """Select the rows that hold each numeric column's outermost values, one of its gaps and one fraction.

    The outermost values are those of each variable of a long table and, with ``by_group``, of each group.
    """
    chunk = Chunk.joined(*chunks)
    table = table_of(chunk.frame)
    group = chunk.series(by_group)
    members = list(pd.Series(group).groupby(group).indices.values())
    chosen: list[Indices] = [np.zeros(1, dtype=np.int64)]
    for at in range(table.width):
        if value_column := value_column_of(table.columns[at], at, False):
            values = value_column.values
            chosen.append(_outermost(values, group, members))
            for is_odd in np.isnan(values), np.trunc(values) < values:
                rows = np.flatnonzero(is_odd)
                chosen.append(rows[~pd.Series(chunk.variable[rows]).duplicated()])
    return chunk[np.unique(np.concatenate(chosen))]


def _outermost(values: Floats, group: Indices, members: list[Indices]) -> Indices:
    outer = np.zeros(len(values), dtype=bool)
    for rows in members:
        own = values[rows]
        if len(distinct := np.unique(own[~np.isnan(own)])):
            outer[rows] = (own <= distinct[:_DEPTH][-1]) | (own >= distinct[-_DEPTH:][0])
    rows = np.flatnonzero(outer)
    return pd.Series(rows).groupby([group[rows], values[rows]]).head(_REPEATS).to_numpy()
