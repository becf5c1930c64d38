"""Error and time on the Beijing air-quality data, beside scikit-learn and PyPOTS. Needs the extra ``bench``.

python benchmarks/air_quality.py [--data FOLDER] [--no-brits]
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import peers

import gapweave as gw
from gapweave.experiments.datasets import air_quality

REPEATS = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds the data set (default: download it)")
    parser.add_argument("--no-brits", action="store_true", help="leave out the slowest peer")
    options = parser.parse_args()
    gappy, truth = air_quality(options.data)
    scored = (gappy.isna() & truth.notna()).to_numpy()
    in_test_months = scored & (gappy.index.month % 3 == 0)[:, None]

    def ours(method, seed):
        return gw.fill(gappy, method=method, seed=seed).to_numpy()

    runs = {f"`{name}`": (partial(ours, name), REPEATS) for name in ("weave", "gaussian", "mim-rbfnn", "linear")}
    runs["scikit-learn `IterativeImputer`"] = (lambda _: peers.iterative_imputer(gappy.to_numpy()), REPEATS)
    if not options.no_brits:
        runs["PyPOTS BRITS"] = (lambda _: peers.brits(gappy.to_numpy()), 1)

    print("| Method | MAE, all months | MAE, test months | Seconds |\n|---|---|---|---|")
    for name, (fill, repeats) in runs.items():
        results = []
        for seed in range(repeats):
            start = time.perf_counter()
            error = np.abs(fill(seed) - truth.to_numpy())
            results.append((error[scored].mean(), error[in_test_months].mean(), time.perf_counter() - start))
        overall, test, seconds = np.array(results).T
        errors = [
            f"{each[0]:.2f}" + (f" ({each.min():.2f} to {each.max():.2f})" if np.ptp(each) > 0.01 else "")
            for each in (overall, test)
        ]
        print(f"| {name} | {' | '.join(errors)} | {np.median(seconds):.2f} |", flush=True)


if __name__ == "__main__":
    main()
