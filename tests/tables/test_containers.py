"""The same type, dtypes and labels come back, and bad input gets a clear error."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import gapweave as gw

HOURS = pd.date_range("2021-03-01", periods=4, freq="h")


@pytest.mark.parametrize(
    "dtype", ["float32", "Float64", "Int8", "UInt64", "int32[pyarrow]", "double[pyarrow]", "object", "Sparse[float]"]
)
def test_dtypes_are_kept(dtype):
    gappy, whole = (pd.Series(values, HOURS, dtype, name="v") for values in ([2, None, 6, 1], [2, 4, 6, 1]))
    pd.testing.assert_series_equal(gw.fill(gappy, "linear"), whole)
    pd.testing.assert_series_equal(gw.fill(gappy.dropna(), "linear", insert_rows=True), whole, check_freq=False)


def test_truth_values_decimals_and_huge_integers():
    def frame(on, price, count):
        counts = pd.array([2**60 + 1, count, 2**60 + 3], "Int64")
        return pd.DataFrame(
            {"on": pd.array([True, on, True]), "price": [Decimal("1.50"), price, Decimal(2)], "n": counts}
        )

    gappy = frame(None, None, None)
    pd.testing.assert_frame_equal(gw.fill(gappy, "linear"), frame(True, Decimal("1.75"), None))
    pd.testing.assert_frame_equal(gw.fill(gappy, "linear", columns="n"), frame(None, None, 2**60))


def test_repeated_and_nested_names():
    frame = pd.DataFrame([[1, 2, 3], [None] * 3, [3, 4, 5]], columns=["a", "a", "b"], index=[5, 5, 1])
    assert gw.fill(frame, "linear").iloc[1].tolist() == [2, 3, 4]
    frame.columns = pd.MultiIndex.from_tuples([("a", "x"), ("a", "y"), ("b", "x")])
    assert gw.reconstruct(frame, "linear", columns="a").was_filled.iloc[1].tolist() == [True, True, False]


@pytest.mark.parametrize("times", [HOURS, range(4)])
def test_the_other_levels_of_an_index_are_groups(times):
    whole = pd.DataFrame({"v": [1.0, 2, 3, 3, 100, 101, 102, 103]}, pd.MultiIndex.from_product([["a", "b"], times]))
    gappy = whole.drop(whole.index[5])
    gappy.iloc[3] = np.nan
    pd.testing.assert_frame_equal(gw.fill(gappy, "linear", insert_rows=True), whole)


def test_polars_nulls_and_nans():
    schema = {"t": pl.Datetime("ms", "Europe/Paris"), "n": pl.Int16, "x": pl.Float32, "site": pl.Enum(["a", "b"])}
    whole = pl.DataFrame({"t": HOURS.to_numpy(), "n": [1, 2, 3, 4], "x": [1.0, 2, 3, 4], "site": ["a"] * 4}).cast(
        schema
    )
    gappy = whole.with_columns(n=pl.Series([1, None, 3, 4]), x=pl.Series([1.0, np.nan, None, 4.0])).cast(schema)
    for data in (gappy, gappy[[0, 1, 3]]):
        result = gw.reconstruct(data, "linear", insert_rows=True)
        assert result.data.schema == whole.schema
        assert result.data.equals(whole)
        assert result.was_filled["x"].to_list() == [False, True, True, False]
    assert gw.fill(gappy["n"], "linear").equals(whole["n"])


@given(arrays(np.float32, array_shapes(max_dims=3), elements=st.floats(-9, 9, width=32) | st.just(np.nan)))
def test_arrays_keep_their_shape_and_their_observed_bits(values):
    result = gw.reconstruct(values, "linear", na="none")
    assert (result.data.shape, result.data.dtype) == (values.shape, values.dtype)
    assert result.data[~np.isnan(values)].tobytes() == values[~np.isnan(values)].tobytes()
    assert np.array_equal(result.was_filled, np.isnan(values) & ~np.isnan(result.data))
    assert np.isnan(result.data).sum() == sum(result.left.values())
    assert not np.shares_memory(result.data, values)


def test_the_groups_of_an_array_share_the_given_times():
    values = np.array([[[0], [np.nan], [10]], [[100], [101], [np.nan]]])
    assert gw.fill(values, "linear", time=np.array([0, 1, 10])).ravel().tolist() == [0, 1, 10, 100, 101, 101]


def test_masked_arrays_and_lists():
    assert gw.fill(np.ma.array([1, 7, 3], mask=[0, 1, 0]), "linear").tolist() == [1, 2, 3]
    assert gw.fill([1, None, 3], "linear").tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame(), "no columns"),
        (np.zeros((0, 3)), "no rows"),
        (np.zeros((2, 2, 2, 2)), "shape"),
        ("station.csv", "use gw.read"),
        (pl.LazyFrame({"v": [1]}), "collect"),
        (pd.DataFrame({"name": ["a", "b"]}), "no numeric column"),
        (pd.DataFrame({"v": [1, -np.inf]}), "'v' holds 1 infinite value, the first in row 2"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(gw.DataError, match=message):
        gw.fill(data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "Temp"}, "Did you mean 'temp'"),
        ({"columns": "name"}, "no numbers"),
        ({"by": "site"}, "--by"),
        ({"na": {"wind": 0}}, "no such column"),
        ({"method": "liner"}, "Did you mean 'linear'"),
        ({"max_gap": "6h"}, "no dates"),
        ({"max_gap": -1}, "number of rows or a duration"),
        ({"bounds": (3, 1)}, "lower and an upper"),
        ({"mask": [True]}, "3 rows"),
        ({"groups": "joined"}, "linked, pooled, separate"),
        ({"circular": "name"}, "not a column of measurements"),
        ({"timezone": "Mars/Olympus"}, "not a zone"),
        ({"time_format": "%Y"}, "No column holds times"),
        ({"seed": -1}, "whole number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(gw.OptionError, match=message):
        gw.fill(pd.DataFrame({"temp": [1, None, 3], "name": list("abc")}), **options)
