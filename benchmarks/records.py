"""Error and time on many short records, beside PyPOTS SAITS. Needs the extra ``bench``.

python benchmarks/records.py STAYS.parquet [--by stay] [--time hour] [--epochs 50]

The table has one row for each group and time, sorted, with groups of equal length. A tenth of its readings is hidden.
"""

import argparse
import time

import numpy as np
import pandas as pd
import peers

import gapweave as gw


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--by", default="stay")
    parser.add_argument("--time", default="hour")
    parser.add_argument("--epochs", type=int, default=50, help="of SAITS")
    options = parser.parse_args()
    table = pd.read_parquet(options.table)
    columns = table.columns.drop([options.by, options.time])
    truth = table[columns].to_numpy(dtype=float)
    hidden = ~np.isnan(truth) & (np.random.default_rng(0).random(truth.shape) < 0.1)
    table[columns] = values = np.where(hidden, np.nan, truth)
    records = values.reshape(table[options.by].nunique(), -1, len(columns))

    def ours(method):
        return gw.fill(table, method=method, by=options.by, time=options.time)[columns].to_numpy()

    runs = {
        "`weave`": lambda: ours("weave"),
        "`linear`": lambda: ours("linear"),
        "PyPOTS SAITS": lambda: peers.saits(records, options.epochs).reshape(truth.shape),
    }
    print("| Method | MAE in standard deviations | Seconds |\n|---|---|---|")
    for name, fill in runs.items():
        start = time.perf_counter()
        error = np.abs(fill() - truth) / np.nanstd(truth, axis=0)
        print(f"| {name} | {error[hidden].mean():.3f} | {time.perf_counter() - start:.1f} |", flush=True)


if __name__ == "__main__":
    main()
