"""Tables for the tests of partitioned fills."""

import os
import signal
from itertools import pairwise
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import WorkerPlugin
from pandas.testing import assert_frame_equal

import gapweave as gw


def series(rows, seed=0, missing=0.05):
    rng = np.random.default_rng(seed)
    wave = 3 * np.sin(np.arange(rows) * 2 * np.pi / 24)[:, None]
    noise = pd.DataFrame(rng.normal(size=(rows, 2))).ewm(alpha=0.2).mean().to_numpy()
    values = np.where(rng.random((rows, 2)) < missing, np.nan, (20 + seed + wave + noise).round(2))
    return pd.DataFrame(
        {"time": pd.date_range("2024-01-01", periods=rows, freq="h"), "a": values[:, 0], "b": values[:, 1]}
    )


def stations(count, rows, missing=0.05):
    tables = [series(rows, number, missing).assign(station=f"s{number:02}") for number in range(count)]
    return pd.concat(tables, ignore_index=True)


def long_table(count, rows):
    """Stations with three variables of different sizes and decimals. One has a long gap, and one a step of its own."""
    wide = stations(count, rows)
    wide = wide.assign(ph=(7 + wide.pop("a") / 100).round(2), rain=(wide["b"] - 22).clip(lower=0).round(1))
    wide["pressure"] = (101_300 + 50 * wide.pop("b")).round()
    wide.loc[rows // 4 : rows // 2, "ph"] = np.nan
    table = wide.melt(["station", "time"], var_name="parameter")
    return table[(table["parameter"] != "pressure") | (table["time"].dt.hour % 3 == 0)].reset_index(drop=True)


def cut(table, edges):
    """A Dask DataFrame with a partition from each edge to the next, or with so many of equal size."""
    edges = np.linspace(0, len(table), edges + 1).astype(int) if isinstance(edges, int) else [0, *edges, len(table)]
    return dd.from_map(lambda ends: table.iloc[slice(*ends)], list(pairwise(edges)), meta=table.iloc[:0])


def same_as_in_memory(table, cuts=7, method="linear", **keywords):
    lazy = gw.fill(cut(table, cuts), method, **keywords)
    parts = dask.compute(*lazy.to_delayed())
    for part in parts:
        assert [*map(str, part.dtypes)] == [*map(str, lazy.dtypes)]
    found, expected = pd.concat(parts), gw.fill(table, method, **keywords)
    if keywords.get("insert_rows") and table.index.dtype.kind == "i":
        found, expected = found.reset_index(drop=True), expected.reset_index(drop=True)
    assert_frame_equal(found, expected, check_freq=False, rtol=1e-9)
    return found


# Workers import this by name, which they cannot do from a test module.
class KilledMidway(WorkerPlugin):
    """The first worker to have written a file is killed, with the results that it holds."""

    def __init__(self, trace):
        self.trace = trace

    def transition(self, key, start, finish, **_):
        if finish == "memory" and key[0].startswith("write"):
            try:
                Path(self.trace).touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)
