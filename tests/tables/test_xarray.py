"""xarray objects and NetCDF files."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from command_line import fill, refusal, run

import gapweave as gw


def ocean(times=None):
    """A field that rises steadily, so that straight lines fill it exactly, with land at one point."""
    times = pd.date_range("2024-01-01", periods=12) if times is None else times
    rise = np.arange(12.0)[:, None, None] / 4 + np.array([[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]])
    dimensions = ("time", "lat", "lon")
    truth = xr.Dataset(
        {
            "sst": (dimensions, np.where([[True, True, False], [True] * 3], rise, np.nan).astype("f4"), {"units": "K"}),
            "air": (dimensions, 2 * rise),
            "tide": ("time", np.arange(12) / 2),
            "depth": (("lat", "lon"), np.full((2, 3), np.nan)),
        },
        {"time": times, "lat": [20.0, 10.0], "lon": [1, 2, 3]},
        {"title": "Bay"},
    )
    gappy = truth.copy(deep=True)
    gappy.sst[3:5, 0] = gappy.air[6, 1, 1] = gappy.tide[2] = np.nan
    return truth, gappy


def test_a_dataset_comes_back_as_it_was_and_land_stays_empty():
    truth, gappy = ocean()
    result = gw.reconstruct(gappy, "linear")
    xr.testing.assert_identical(result.data, truth)
    assert result.data.sst.dtype == np.float32
    assert {name: int(marks.sum()) for name, marks in result.was_filled.items()} == {"sst": 4, "air": 1, "tide": 1}
    assert result.by_column.to_dict("list")["filled"] == [4, 1, 1]
    assert not result.left
    assert all(end.sst.dims == truth.sst.dims for end in result.interval())
    xr.testing.assert_identical(gappy, ocean()[1])


def test_a_data_array_in_any_order_with_a_mask_and_a_model():
    truth, gappy = (each.sst.transpose("lon", "time", "lat").rename(None) for each in ocean())
    xr.testing.assert_identical(gw.fill(gappy, "linear"), truth)
    xr.testing.assert_identical(gw.Imputer("linear").fit(truth).transform(gappy), truth)
    spoilt = truth.where(truth.time != truth.time[5], truth + 50)
    xr.testing.assert_identical(gw.fill(spoilt, "linear", mask=spoilt > 40), truth)


@pytest.mark.parametrize("calendar", ["standard", "360_day", "noleap"])
@pytest.mark.parametrize("frequency", ["D", "MS"])
def test_new_times_keep_the_calendar(calendar, frequency):
    times = xr.date_range("2024-02-22", periods=14, freq=frequency, calendar=calendar)
    truth = ocean(times[:12])[0]
    inserted = gw.fill(truth.drop_isel(time=8), "linear", insert_rows=True)
    xr.testing.assert_identical(inserted, truth)
    future = gw.forecast(truth.sst, 2, "seasonal-naive")
    assert list(future.get_index("time")) == list(times[12:])
    assert future.isnull().sum() == 2


def test_another_step():
    sst = ocean()[1].sst
    xr.testing.assert_allclose(gw.fill(sst, "linear", step="12h")[::2], ocean()[0].sst)


def test_fill_values_that_were_not_decoded():
    counts = xr.DataArray(np.array([[1, -99, 3], [-99] * 3], "i2"), dims=("x", "time"), attrs={"_FillValue": -99})
    xr.testing.assert_identical(gw.fill(counts, "linear"), counts.copy(data=np.array([[1, 2, 3], [-99] * 3], "i2")))


def test_the_time_must_be_evident():
    with pytest.raises(gw.DataError, match="which dimension is the time"):
        gw.fill(xr.DataArray(np.ones((3, 4)), dims=("a", "b")))


@pytest.mark.parametrize("model", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_a_netcdf_file_keeps_its_format_packing_and_calendar(tmp_path, model):
    truth, gappy = ocean(xr.date_range("2024-02-25", periods=12, calendar="360_day"))
    packing = {"dtype": "int16", "scale_factor": 0.25, "_FillValue": -999}
    gappy.to_netcdf(tmp_path / "in.nc", format=model, encoding={"sst": packing})
    assert "Filled 6 cells" in fill(tmp_path / "in.nc", tmp_path / "out.nc", "--flags", "--interval", 0.9)
    output = xr.load_dataset(tmp_path / "out.nc")
    xr.testing.assert_equal(output[list(truth)], truth)
    assert output.sst_filled.sum() == 4
    assert (output.sst_lower <= output.sst).sum() == output.sst.count()
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert (file.data_model, file.title, file["time"].calendar) == (model, "Bay", "360_day")
        assert (file["sst"].dtype, file["sst"]._FillValue, file["sst"].units) == (np.int16, -999, "K")
    fill(tmp_path / "in.nc", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").air.count() == 72
    assert len(run("gaps", tmp_path / "in.nc").stdout.splitlines()) == 5
    assert gw.read(tmp_path / "in.nc").index.names == ["time", "lat", "lon"]


def test_what_netcdf_refuses(tmp_path):
    ocean()[1].to_netcdf(tmp_path / "in.nc", group="bay")
    assert "has groups" in refusal("fill", tmp_path / "in.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "in.nc").read_bytes()[:500])
    assert "cannot be read as NetCDF" in refusal("fill", tmp_path / "cut.nc")
    assert "Only a filled NetCDF" in refusal("fill", "-", "-o", tmp_path / "out.nc", stdin="a\n1\n2\n")
