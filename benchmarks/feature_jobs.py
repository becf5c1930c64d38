"""A call of each keyword that adds work around a method, with ``linear`` so that the work shows."""

from functools import partial

import numpy as np
import pandas as pd
from cases import Case
from measure import Work

import gapweave as gw

_ROWS_IN_A_BILL, _ROWS_IN_A_STATE = 168, 12


def _fill(case: Case, table: pd.DataFrame, **keywords: object) -> Work:
    return partial(gw.fill, table, "linear", **case.grouping, **keywords)


def drivers(case: Case) -> Work:
    """The last column comes from a table of its own, at a step of three hours."""
    name = case.table.columns[-1]
    return _fill(case, case.table.drop(columns=name), using=case.table[[*case.grouping.values(), name]].iloc[::3])


def bills(case: Case) -> Work:
    """Each column's fills must add up to weekly totals."""
    truth = case.shape.truth(case.seed)
    periods = truth.groupby([*case.grouping.values(), pd.Grouper(freq=f"{_ROWS_IN_A_BILL}h", origin="start")])
    totals = periods.sum(min_count=min(_ROWS_IN_A_BILL, case.shape.rows)).dropna().reset_index()
    length = pd.Timedelta(hours=min(_ROWS_IN_A_BILL, case.shape.rows))
    totals = totals.rename(columns={"time": "start"}).assign(end=lambda bill: bill["start"] + length)
    return _fill(case, case.table, totals=totals)


def register(case: Case) -> Work:
    """The first column's fills must add up to the rises of its meter."""
    meter = case.shape.truth(case.seed)["sensor_0"].cumsum().where(case.table["sensor_1"].notna())
    return _fill(case, case.table.assign(meter=meter.to_numpy()), totals={"sensor_0": "meter"})


def aggregate(case: Case) -> Work:
    return lambda: gw.reconstruct(case.table, "linear", **case.grouping).aggregate("day")


def states(case: Case) -> Work:
    """A simple rule would fill the states too, so this table has no other column and gets the default method."""
    spells = np.random.default_rng(case.seed).choice(["off", "idle", "on"], len(case.table) // _ROWS_IN_A_STATE + 1)
    mode = np.where(case.table["sensor_0"].notna(), spells.repeat(_ROWS_IN_A_STATE)[: len(case.table)], None)
    table = case.table[list(case.grouping.values())].assign(mode=mode)
    return partial(gw.fill, table, categorical="mode", **case.grouping)


def long_table(case: Case) -> Work:
    long = case.table.reset_index().melt(["time", *case.grouping.values()], var_name="parameter")
    return _fill(case, long, variable="parameter")
