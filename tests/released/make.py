"""Write the models of this version, each with a table and its fills, for all later versions to open.

Run ``python tests/released/make.py`` before a release. The files of a version that has been released never change.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import gapweave as gw
from gapweave.methods.registry import FILL_METHODS

sys.path.insert(0, str(Path(__file__).parents[1]))
from sensors import quick, sensors, stations

LATER = {"seed": 1, "start": "2024-07-01", "missing": 0.2}


def with_kinds(table):
    """A direction, a register, a code, and times as text with the day first."""
    table = table.assign(wind_dir=(340 + 20 * table["a"]) % 360, meter=table["b"].groupby(table["id"]).cumsum())
    return table.assign(time=table["time"].dt.strftime("%d/%m/%Y %H:%M"), c=table["c"].fillna(-9999))


def cases():
    """Each name, its fitted imputer, and the table for it."""
    new = sensors(30, **LATER).reset_index()
    for name in FILL_METHODS:
        yield name, gw.Imputer(quick(name)).fit(sensors(1500 if name == "weave" else 72)), new
    yield "weave-mean-by-rows", gw.Imputer(estimate="mean").fit(sensors(100).reset_index(drop=True)), new[5:][[*"abc"]]

    for method, groups in (("weave", "pooled"), ("gaussian", "linked")):
        imputer = gw.Imputer(method, by="id", groups=groups, max_gap="3h").fit(with_kinds(stations("pq", 72)))
        yield f"{method}-{groups}", imputer, with_kinds(stations("pqr", 12, **LATER))
    records = sensors(1800, missing=0.8).reset_index(drop=True).assign(id=np.arange(1800) // 6)
    yield "weave-records", gw.Imputer(by="id").fit(records), records[:30]

    yield "weave-holidays", gw.Imputer(holidays="US").fit(sensors(1500)), sensors(96, **LATER).reset_index()
    yield "weave-horizon", gw.Imputer(horizon=6).fit(sensors(300)), new

    for method in ("weave", "gaussian", "locf"):
        imputer = gw.Imputer(method, causal=True, by="id", max_gap=3).fit(with_kinds(stations("pq", 150)))
        rows = with_kinds(stations("pq", 24, **LATER).sort_values("time"))
        imputer.update(rows[:24])
        yield f"{method}-stream", imputer, rows[24:]


def main():
    folder = Path(__file__).parent / gw.__version__
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, imputer, table in cases():
        imputer.save(folder / f"{name}.gapweave")
        table = table.round(dict.fromkeys(table.select_dtypes(float), 3))
        filled = imputer.update(table) if imputer.causal else imputer.transform(table)
        both = pd.concat([table, filled.select_dtypes(float).add_prefix("filled ")], axis=1)
        both.to_csv(folder / f"{name}.csv", index=False, float_format="%.9g")


if __name__ == "__main__":
    main()
