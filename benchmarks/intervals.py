"""Coverage, CRPS, expected error and totals on the Beijing air-quality data.

python benchmarks/intervals.py [--data FOLDER]
"""

import argparse
import time
from pathlib import Path

import numpy as np

import gapweave as gw
from gapweave.experiments.datasets import air_quality


def crps(result, truth, cells):
    """The mean over the levels 0.05 to 0.95 of twice the summed pinball loss, over the summed absolute truth."""
    quantiles = {0.5: result.data}
    for level in np.arange(1, 10) / 10:
        quantiles[0.5 - level / 2], quantiles[0.5 + level / 2] = result.interval(level)
    errors = {level: (truth - values.to_numpy())[cells] for level, values in quantiles.items()}
    losses = [2 * (error * (level - (error < 0))).sum() for level, error in errors.items()]
    return np.mean(losses) / np.abs(truth[cells]).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds the data set (default: download it)")
    gappy, truth = air_quality(parser.parse_args().data)
    scored, truth = (gappy.isna() & truth.notna()).to_numpy(), truth.to_numpy()
    in_test_months = scored & (gappy.index.month % 3 == 0)[:, None]

    print("| Method | 90% intervals cover | CRPS, test months | Total, median | Total, mean | Time for an interval |")
    print("|---|---|---|---|---|---|")
    for method in ("weave", "gaussian", "linear"):
        start = time.perf_counter()
        result = gw.reconstruct(gappy, method)
        filled = time.perf_counter()
        lower, upper = (end.to_numpy() for end in result.interval(0.9))
        added = (time.perf_counter() - filled) / (filled - start)
        covered = ((lower <= truth) & (truth <= upper))[scored].mean()
        fills = result.data, gw.fill(gappy, method, estimate="mean")
        totals = " | ".join(f"{fill.to_numpy()[scored].sum() / truth[scored].sum() - 1:+.1%}" for fill in fills)
        print(f"| `{method}` | {covered:.1%} | {crps(result, truth, in_test_months):.4f} | {totals} | +{added:.0%} |")


if __name__ == "__main__":
    main()
