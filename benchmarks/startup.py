"""Start-up time, beside importing pandas and scikit-learn's ensembles: python benchmarks/startup.py

Every run has an empty Numba cache, as the first run after installation does. Times are medians.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd


def make_file(path):
    rng = np.random.default_rng(0)
    values = 10 * np.sin(np.arange(200) * 2 * np.pi / 24)[:, None] + rng.normal(size=(200, 4)).cumsum(axis=0)
    values[rng.random(values.shape) < 0.1] = np.nan
    times = pd.date_range("2024-01-01", periods=200, freq="h", name="time")
    pd.DataFrame(values.round(2), times).add_prefix("sensor_").to_csv(path)


def seconds(command):
    """Wall and CPU seconds of one run."""
    with tempfile.TemporaryDirectory() as cache:
        start, before = time.perf_counter(), os.times()
        subprocess.run(command, check=True, capture_output=True, env={**os.environ, "NUMBA_CACHE_DIR": cache})
        return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    program = Path(sys.executable).with_name("gapweave")
    with tempfile.TemporaryDirectory() as folder:
        make_file(path := Path(folder, "in.csv"))
        commands = {
            "import pandas, sklearn.ensemble": [sys.executable, "-c", "import pandas, sklearn.ensemble"],
            "gapweave --help": [program, "--help"],
            "gapweave fill, 200 rows": [program, "fill", path, "-o", Path(folder, "out.csv")],
        }
        medians = np.median([[seconds(command) for command in commands.values()] for _ in range(repeats)], axis=0)
    print(f"{'':32}{'seconds':>8}{'ratio':>8}{'CPU ratio':>11}")
    for name, (wall, cpu) in zip(commands, medians, strict=True):
        print(f"{name:32}{wall:8.2f}{wall / medians[0, 0]:8.2f}{cpu / medians[0, 1]:11.2f}")


if __name__ == "__main__":
    main()
