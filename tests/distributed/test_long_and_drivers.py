"""Long tables, and tables of drivers, on Dask. The oracle is the same call in memory."""

import numpy as np
import pandas as pd
import pytest
from partitioned_tables import cut, long_table, same_as_in_memory, series

import gapweave as gw

LONG = {"by": "station", "variable": "parameter"}


@pytest.mark.parametrize(("count", "rows"), [(12, 200), (1, 4000), (2, 2500)], ids=["whole", "cut", "linked"])
@pytest.mark.parametrize("order", [["parameter", "station", "time"], ["time", "station", "parameter"]])
def test_each_variable_keeps_its_own_kind_and_step(count, rows, order):
    table = long_table(count, rows).sort_values(order, ignore_index=True)
    same_as_in_memory(table, 5, **LONG, bounds={"rain": (0, 1.5)})


@pytest.mark.parametrize("keywords", [{"insert_rows": True}, {"max_gap": 3, "edges": False}, {"na": {"ph": 7.01}}])
def test_absent_rows_and_limits_go_by_variable(keywords):
    table = long_table(1, 4000)
    same_as_in_memory(table[np.random.default_rng(1).random(len(table)) > 0.05], 5, **LONG, **keywords)


@pytest.mark.parametrize("by", ["station", ["station", "parameter"]])
def test_an_evident_column_of_variables_is_found(by):
    same_as_in_memory(long_table(3, 300), 3, by=by)


def test_very_many_series_in_a_column_called_variable_stay_groups():
    table = pd.concat([series(30, seed).assign(variable=f"v{seed:03}") for seed in range(150)], ignore_index=True)
    same_as_in_memory(table.drop(columns="b"), 50, by="variable")


def test_a_long_table_without_times_is_refused():
    with pytest.raises(gw.DataError, match="needs a column of times"):
        gw.fill(cut(long_table(2, 50).drop(columns="time"), 2), "linear", **LONG)


@pytest.mark.parametrize("long", [False, True])
def test_a_table_of_drivers_informs_every_piece_that_it_reaches(long):
    truth = series(5000, missing=0)
    weather = pd.DataFrame({"time": truth["time"], "wind": np.random.default_rng(0).normal(size=5000)})
    truth["a"] += 3 * weather["wind"]
    gappy = truth.assign(a=truth["a"].mask(hidden := np.arange(5000) % 50 > 40))
    gappy = gappy.melt("time", var_name="parameter") if long else gappy
    filled = gw.fill(cut(gappy, 4), "gaussian", using=weather[:3000]).compute()
    errors = (filled["value" if long else "a"][:5000] - truth["a"]).abs()[hidden]
    assert errors.loc[:3000].mean() < 0.5 < errors.loc[3000:].mean() < 4
