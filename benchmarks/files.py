"""Reading and writing CSV, beside pandas ``read_csv`` and ``to_csv``: python benchmarks/files.py [--rows N]

The table has a time and ten columns of readings, with 10% of them missing. Both sides read the file and write it with
every gap filled; the fill itself is not timed. The last line is the whole ``gapweave fill`` command.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from gapweave.files import formats
from gapweave.files.completion import Completion
from gapweave.files.options import ReadOptions

CASES = {
    "two decimals": (2, {}),
    "decimal commas": (2, {"sep": ";", "decimal": ","}),
    "whole numbers": (0, {}),
    "full precision": (None, {}),
}


def make_file(path, rows, decimals, dialect):
    rng = np.random.default_rng(0)
    values = 500 + rng.normal(size=(rows, 10)).cumsum(axis=0)
    values[rng.random(values.shape) < 0.1] = np.nan
    table = pd.DataFrame(values if decimals is None else values.round(decimals)).add_prefix("sensor_")
    if decimals == 0:
        table = table.astype("Int64")
    table.insert(0, "time", pd.date_range("2020-01-01", periods=rows, freq="min"))
    table.to_csv(path, index=False, **dialect)


def timed(work):
    """The result of the work, with its wall and CPU seconds."""
    start = np.array([time.perf_counter(), time.process_time()])
    result = work()
    return result, np.array([time.perf_counter(), time.process_time()]) - start


def with_pandas(path, output, dialect):
    table, reading = timed(lambda: pd.read_csv(path, **dialect))
    filled = table.ffill().bfill()
    return reading + timed(lambda: filled.to_csv(output, index=False, **dialect))[1]


def with_gapweave(path, output):
    source, reading = timed(lambda: formats.read(path, ReadOptions()))
    table = source.frame
    result = SimpleNamespace(data=table.ffill().bfill(), was_filled=table.isna(), source_rows=np.arange(len(table)))
    with output.open("wb") as stream:
        return reading + timed(lambda: formats.write(source, Completion.of(table, result), output, stream))[1]


def whole_command(path, output, method):
    """Wall seconds and peak gigabytes."""
    command = [Path(sys.executable).with_name("gapweave"), "fill", path, "-o", output, "--method", method]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    (_, status, usage), (wall, _) = timed(lambda: os.wait4(process.pid, 0))
    if status:
        sys.exit("gapweave fill failed.")
    return wall, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--method", default="weave", help="for the whole command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "in.csv"), Path(folder, "out.csv")
        # First, since a child's peak memory starts from its parent's.
        make_file(path, options.rows, *CASES["two decimals"])
        seconds, gigabytes = whole_command(path, output, options.method)
        make_file(path, 100, *CASES["two decimals"])
        with_gapweave(path, output)  # Imports are left to startup.py.
        print(f"{options.rows:,} rows\n{'':16}{'pandas s':>10}{'gapweave s':>12}{'ratio':>8}{'CPU ratio':>11}")
        for name, (decimals, dialect) in CASES.items():
            make_file(path, options.rows, decimals, dialect)
            theirs, ours = with_pandas(path, output, dialect), with_gapweave(path, output)
            print(f"{name:16}{theirs[0]:10.2f}{ours[0]:12.2f}{ours[0] / theirs[0]:8.2f}{ours[1] / theirs[1]:11.2f}")
        print(f"gapweave fill --method {options.method}: {seconds:.1f} s, peak memory {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
