"""Known totals are met across the pieces of a series."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import gapweave as gw

ROWS = 6000


@pytest.fixture
def meter():
    times = pd.date_range("2024-01-01", periods=ROWS, freq="h")
    kwh = (3 + 2 * np.sin(2 * np.pi * times.hour.to_numpy() / 24) + np.random.default_rng(0).random(ROWS)).round(2)
    return pd.DataFrame({"time": times, "kwh": kwh, "register": (900 + kwh.cumsum()).round(2)})


def with_gaps(table, *columns):
    """Gaps wherever pieces may meet, of which one is longer than a piece."""
    row = np.arange(ROWS)
    hidden = ((row % 100 > 9) & (row % 100 < 40)) | (abs(row - 1500) < 60) | (abs(row - 3750) < 900) | (row > 5970)
    return table.assign(**{name: table[name].mask(hidden) for name in columns})


def filled(table, method="linear", **keywords):
    return gw.fill(dd.from_pandas(table, npartitions=3), method, **keywords).compute()


@pytest.mark.parametrize("lag", [0, 1])
def test_intervals_add_up_to_their_register(meter, lag):
    meter["register"] = meter["register"].shift(lag, fill_value=900)
    result = filled(with_gaps(meter, "kwh", "register"))
    assert result["register"].diff()[1:].to_numpy() == pytest.approx(result["kwh"].shift(lag)[1:].to_numpy(), abs=1e-6)


def test_a_register_alone_is_filled_as_well_as_in_memory(meter):
    gappy = with_gaps(meter[["time", "register"]], "register")
    errors = [
        (each["register"] - meter["register"]).diff().abs()
        for each in (filled(gappy, "gaussian"), gw.fill(gappy, "gaussian"))
    ]
    assert errors[0].mean() < 1.1 * errors[1].mean()
    assert errors[0].max() < 2


def test_bills_are_met_and_a_contradiction_is_refused(meter):
    bills = meter.resample("MS", on="time")["kwh"].sum().rename_axis("start").reset_index()
    bills["end"] = bills["start"] + pd.offsets.MonthBegin()
    gappy = with_gaps(meter[["time", "kwh"]], "kwh")
    sums = filled(gappy, totals=bills).resample("MS", on="time")["kwh"].sum()
    assert sums[:-1].to_numpy() == pytest.approx(bills["kwh"][:-1].to_numpy(), abs=1e-6)
    with pytest.raises(gw.DataError, match="contradicts"):
        filled(gappy, totals={"start": ["2024-01-01"], "end": ["2024-09-01"], "kwh": [9000]})


def test_bills_and_a_register_are_both_met_or_refused(meter):
    bills = meter.resample("MS", on="time")["kwh"].sum().rename_axis("start").reset_index()
    bills["end"] = bills["start"] + pd.offsets.MonthBegin()
    gappy = with_gaps(meter, "kwh", "register")
    pd.testing.assert_frame_equal(filled(gappy, totals=bills), gw.fill(gappy, "linear", totals=bills), atol=0.011)
    with pytest.raises(gw.DataError, match="contradicts the register"):
        filled(gappy, totals=bills.assign(kwh=bills["kwh"] * 1.1))
