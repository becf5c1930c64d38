"""Find the holes in irregular times: waits for the next row that are far longer than the series' own."""

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices

_FEWEST_WAITS = 20
# Even among a million random arrivals, the longest wait is only about 20 times the median.
_TIMES_THE_MEDIAN, _TIMES_A_LONG_WAIT = 30, 8
# Long waits that are many and take much of the time are a schedule's nights and weekends.
_FEWEST_CLOSINGS, _LEAST_SHARE_CLOSED, _TIMES_A_CLOSING = 5, 0.3, 6


def find_holes(times: Floats, group: Indices) -> tuple[Indices, Floats]:
    """Return the rows that a hole follows, and the usual wait of each one's group."""
    waits = pd.Series(np.where(np.diff(group) == 0, np.diff(times), np.nan))
    by_group = waits.groupby(group[:-1])
    usual = by_group.transform("median").where(by_group.transform("count") >= _FEWEST_WAITS)
    if not (is_long := waits > _TIMES_THE_MEDIAN * usual).any():
        return np.empty(0, dtype=int), np.empty(0)
    is_long &= waits > _TIMES_A_LONG_WAIT * by_group.transform("quantile", 0.9)
    long = waits.where(is_long).groupby(group[:-1])
    is_scheduled = (long.transform("count") >= _FEWEST_CLOSINGS) & (
        long.transform("sum") > _LEAST_SHARE_CLOSED * by_group.transform("sum")
    )
    rows = np.flatnonzero(is_long & (~is_scheduled | (waits > _TIMES_A_CLOSING * long.transform("median"))))
    return rows, usual.to_numpy()[rows]
