"""The ETTh1 protocol of TSI-Bench (Du et al. 2024): python benchmarks/windows.py [--data FOLDER]

The table is cut into windows of 48 rows, as a 3-D array. A model is fitted to the first 14 months, and fills the last
5. Both have the same pattern of gaps. Errors are in the standard units of the training months.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import gapweave as gw
from gapweave.experiments.datasets import ett

WINDOW = 48


def points(share):
    return lambda shape, rng: rng.random(shape) < share


def rectangles(share, rows, columns):
    """Hide blocks of so many rows and neighbouring columns, until this share is hidden."""

    def hide(shape, rng):
        hidden = np.zeros(shape, bool)
        while hidden.mean() < share:
            for window, row, column in rng.integers(
                [shape[0], shape[1] - rows + 1, shape[2] - columns + 1], size=(20, 3)
            ):
                hidden[window, row : row + rows, column : column + columns] = True
        return hidden

    return hide


# The masks are drawn here, so those of runs and blocks resemble the published ones and are not the same.
PATTERNS = {
    "10% of points": (points(0.1), 0.144),
    "50% of points": (points(0.5), 0.223),
    "90% of points": (points(0.9), 0.507),
    "50% in subsequences of 36 rows": (rectangles(0.5, 36, 1), 0.558),
    "50% in blocks of 6 by 6": (rectangles(0.5, 6, 6), 0.401),
}


def windows(table):
    return table.to_numpy()[: len(table) // WINDOW * WINDOW].reshape(-1, WINDOW, table.shape[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds the data set (default: download it)")
    table = ett(parser.parse_args().data, rows=None)
    month = table.index.to_period("M").factorize()[0]
    training, test = table[month < 14], table[month > month.max() - 5]
    training, test = (windows((part - training.mean()) / training.std()) for part in (training, test))
    print("| Hidden | `weave` | Best published | Seconds |\n|---|---|---|---|")
    for name, (hide, published) in PATTERNS.items():
        rng, start = np.random.default_rng(0), time.perf_counter()
        imputer = gw.Imputer().fit(np.where(hide(training.shape, rng), np.nan, training))
        hidden = hide(test.shape, rng)
        error = np.abs(imputer.transform(np.where(hidden, np.nan, test)) - test)[hidden].mean()
        print(f"| {name} | {error:.3f} | {published} | {time.perf_counter() - start:.1f} |", flush=True)


if __name__ == "__main__":
    main()
