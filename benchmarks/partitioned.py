"""Measure fills of a folder of Parquet files, on generated half-hourly meter readings in long form.

error    The error of a partitioned fill over that of the same table filled in memory.
scale    The whole command on many meters, with the time of its stages and the workers' peak memory.
speedup  The fill stage with two one-thread workers and with one.
"""

import argparse
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from scipy.signal import lfilter

import gapweave as gw
from gapweave.core.progress import listening
from gapweave.io.folder import fill_folder
from gapweave.methods.registry import FILLERS

ROWS_PER_FILE = 500_000
KEYWORDS = {"by": "meter", "insert_rows": True}


def meter(number: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """One meter's load, and the same with lone gaps and outages of up to two days."""
    rng, step = np.random.default_rng(number), np.arange(rows)
    day = sum(
        rng.normal(0.4, 0.1) / k * np.sin(k * 2 * np.pi * np.arange(48) / 48 + rng.normal(k, 0.3)) for k in (1, 2)
    )
    weekend = rng.normal(0.1, 0.1) * (step // 48 % 7 >= 5)
    noise = lfilter([rng.uniform(0.1, 0.2)], [1, -0.8], rng.normal(size=rows))
    truth = (rng.lognormal(-0.5, 0.4) * np.exp(day[step % 48] + weekend + noise)).round(3)
    load = np.where(rng.random(rows) < 0.02, np.nan, truth)
    for start in rng.integers(0, rows, rows // 2000):
        load[start : start + rng.integers(2, 97)] = np.nan
    return truth, load


def generate(folder: Path, meters: int, rows: int, order: str) -> None:
    folder.mkdir()
    loads = np.stack([meter(number, rows)[1] for number in range(meters)]).ravel()
    for number, start in enumerate(range(0, meters * rows, ROWS_PER_FILE)):
        row = np.arange(start, min(start + ROWS_PER_FILE, meters * rows))
        which, step = np.divmod(row, rows) if order == "meter" else np.divmod(row, meters)[::-1]
        times = np.datetime64("2024-01-01", "us") + step * np.timedelta64(30, "m")
        load = pa.array(loads[which * rows + step], from_pandas=True)
        pq.write_table(pa.table({"meter": which, "time": times, "load": load}), folder / f"part-{number}.parquet")


@contextmanager
def watching() -> Iterator[dict[str, float]]:
    """When the fill stage began and ended, and the most memory that any worker held."""
    seen, done = {"start": time.perf_counter(), "memory": 0.0}, threading.Event()

    def note_stage(stage: str, finished: int, total: int) -> None:
        if stage == "Filling the folder":
            seen.setdefault("fill began", time.perf_counter())
            seen["fill ended"] = time.perf_counter()

    def note_memory() -> None:
        while not done.wait(0.2):
            with suppress(psutil.Error):
                seen["memory"] = max([seen["memory"], *(p.memory_info().rss for p in psutil.Process().children())])

    threading.Thread(target=note_memory, daemon=True).start()
    try:
        with listening(note_stage):
            yield seen
    finally:
        done.set()
        seen["end"] = time.perf_counter()


def run(source: Path, output: Path, options: argparse.Namespace, workers: int, fitted=None):
    method = FILLERS.resolve(options.method)
    with watching() as seen:
        result = fill_folder(
            source,
            output,
            method,
            lambda _: dict(KEYWORDS),
            fitted=fitted,
            workers=workers,
            worker_memory=options.memory,
        )
    return result, seen


def in_order(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder).sort_values(["meter", "time"], ignore_index=True)


def error(source: Path, options: argparse.Namespace) -> None:
    run(source, output := source.with_name("filled"), options, options.workers)
    table = in_order(source)
    truth, gaps = np.concatenate([meter(at, options.rows)[0] for at in range(options.meters)]), table["load"].isna()
    fills = in_order(output), gw.fill(table, options.method, **KEYWORDS).round({"load": 3})
    partitioned, whole = ((fill["load"] - truth)[gaps].abs().mean(skipna=False) for fill in fills)
    print(f"MAE partitioned {partitioned:.5f}, in memory {whole:.5f}: ratio {partitioned / whole:.4f}")


def scale(source: Path, options: argparse.Namespace) -> None:
    result, seen = run(source, output := source.with_name("filled"), options, options.workers)
    written = ds.dataset(output)
    print(
        f"{written.count_rows():,} rows written, {result.by_column['filled'].sum():,} cells filled, "
        f"{written.count_rows(filter=ds.field('load').is_null()):,} empty\n"
        f"{seen['end'] - seen['start']:.0f} s in all: {seen['fill began'] - seen['start']:.0f} s to read and fit, "
        f"{seen['fill ended'] - seen['fill began']:.0f} s to fill and write\n"
        f"Peak memory of a worker {seen['memory'] / 1e9:.2f} GB (limit {options.memory})"
    )


def speedup(source: Path, options: argparse.Namespace) -> None:
    result, two = run(source, source.with_name("two"), options, 2)
    _, one = run(source, source.with_name("one"), options, 1, result.fitted)
    slow, fast = (seen["fill ended"] - seen["fill began"] for seen in (one, two))
    print(f"Fill stage: one worker {slow:.1f} s, two {fast:.1f} s: {slow / fast:.2f}x")


MEASURES = {"error": (error, 600), "scale": (scale, 5000), "speedup": (speedup, 600)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("--meters", type=int, help="default: 5000 for scale, else 600")
    parser.add_argument("--rows", type=int, default=17_520, help="half-hours of each meter")
    parser.add_argument("--order", choices=["meter", "time"], default="meter", help="what the files are sorted by")
    parser.add_argument("--method", default="weave")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", default="2GB", help="the limit of each worker")
    options = parser.parse_args()
    measure, meters = MEASURES[options.measure]
    options.meters = options.meters or meters
    with tempfile.TemporaryDirectory() as scratch:
        generate(source := Path(scratch, "meters"), options.meters, options.rows, options.order)
        print(f"{options.meters:,} meters by {options.rows:,} half-hours, sorted by {options.order}", flush=True)
        measure(source, options)


if __name__ == "__main__":
    main()
