"""The rule-based peers of screening. Each yields the flags of one series under every setting that is tried."""

import warnings
from itertools import product

import numpy as np
import pandas as pd

# Thresholds are tried as these multiples of the standard deviation of the steps between readings.
MULTIPLES = 1, 1.5, 2, 3, 4, 6, 9, 14
FAIL = 4


def hampel(series, fault):
    for reach in 1, 2, 3, 5, 12, 30, 100:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(series, reach, "reflect"), 2 * reach + 1)
        median = np.median(windows, axis=1)
        deviation = 1.4826 * np.median(np.abs(windows - median[:, None]), axis=1)
        for threshold in 2, 3, 4, 6, 9, 14, 25:
            yield np.abs(series.to_numpy() - median) > threshold * deviation


def ranges(series):
    """Limits just inside the extremes or well inside, as for a user who knows where the faults lie."""
    spread = 1e-6 * series.std()
    lows = -np.inf, series.min() + spread, series.quantile(0.02), series.quantile(0.1)
    return product(lows, (np.inf, series.max() - spread, series.quantile(0.98), series.quantile(0.9)))


def ioos_qc(series, fault):
    from ioos_qc import qartod

    values, times, step = series.to_numpy(), series.index.to_numpy(), series.diff().std()
    if fault == "spikes":
        for method, multiple in product(("average", "differential"), MULTIPLES):
            yield np.asarray(qartod.spike_test(values, multiple * step, multiple * step, method)) == FAIL
    if fault in ("stuck", "dropouts", "interpolated"):
        for hours, tolerance in product((1, 2, 3, 5, 8, 14), (1e-9, 0.1, 1)):
            yield np.asarray(qartod.flat_line_test(values, times, 3600 * hours, 3600 * hours, tolerance * step)) == FAIL
    for low, high in ranges(series):
        yield np.asarray(qartod.gross_range_test(values, (low, high))) == FAIL


def saqc(series, fault):
    from saqc import SaQC

    start, step = SaQC(series.to_frame("x")), series.diff().std()
    tests = [("flagRange", {"min": low, "max": high}) for low, high in ranges(series)]
    if fault == "spikes":
        tests = [("flagOffset", {"thresh": k * step, "tolerance": k * step, "window": "2h"}) for k in MULTIPLES]
        tests += [("flagUniLOF", {"n": 20, "thresh": thresh}) for thresh in (1.3, 1.5, 2, 3, 5)]
        zscore = {"method": "modified", "center": True}
        tests += [("flagZScore", zscore | {"window": n, "thresh": k}) for n, k in product((7, 25), (3, 6, 12))]
    elif fault in ("stuck", "dropouts", "interpolated"):
        windows = product((2, 3, 4, 6, 9, 15), (1e-9, 0.1))
        tests += [("flagConstants", {"window": rows, "thresh": k * step}) for rows, k in windows]
    for name, settings in tests:
        with warnings.catch_warnings(action="ignore"):
            yield getattr(start, name)("x", **settings).flags["x"].to_numpy() > 0


PEERS = {"Hampel": hampel, "`ioos_qc`": ioos_qc, "SaQC": saqc}


def least_errors(peer, column, wrong, fault):
    """Return the fewest misses plus false flags of any setting, or of flagging nothing. Gaps are closed up."""
    seen = column.notna().to_numpy()
    series = pd.Series(column.to_numpy()[seen], pd.date_range("2001", periods=seen.sum(), freq="h"))
    return min(wrong.sum(), *(np.count_nonzero(flags != wrong[seen]) for flags in peer(series, fault)))
