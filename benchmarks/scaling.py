"""How time and memory grow with the rows and the columns: python benchmarks/scaling.py [--method NAME]

Each size runs in a fresh process, on generated hourly data with 15% missing in runs of 1 to 8.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import gapweave as gw

SIZES = [(10_000, 10), (100_000, 10), (1_000_000, 10), (5000, 50), (5000, 500)]


def measure(rows, columns, method):
    rng = np.random.default_rng(0)
    shocks = rng.standard_normal((rows, 3)) @ rng.standard_normal((3, columns)) + rng.standard_normal((rows, columns))
    truth = lfilter([1], [1, -0.95], shocks, axis=0) + 5 * np.sin(2 * np.pi * np.arange(rows) / 24)[:, None]
    lengths = (rng.random(truth.shape) < 0.036) * rng.integers(1, 9, truth.shape, dtype=np.int8)
    hidden = np.any([np.roll(lengths > step, step, axis=0) for step in range(8)], axis=0)
    gappy = pd.DataFrame(np.where(hidden, np.nan, truth), pd.date_range("1950", periods=rows, freq="h"))
    del shocks, lengths
    start = time.perf_counter()
    filled = gw.fill(gappy, method=method)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, peak / 1e9, np.abs(filled.to_numpy() - truth)[hidden].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="weave")
    method = parser.parse_args().method
    print("| Rows | Columns | Seconds | Peak memory, GB | MAE |\n|---|---|---|---|---|")
    for rows, columns in SIZES:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak, error = pool.submit(measure, rows, columns, method).result()
        print(f"| {rows:,} | {columns} | {seconds:.1f} | {peak:.2f} | {error:.2f} |", flush=True)


if __name__ == "__main__":
    main()
