"""Reading and writing NetCDF files through xarray."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pandas as pd

from gapweave.core.errors import DataError, MissingExtraError
from gapweave.io.completion import name_added_columns
from gapweave.io.input_file import InputFile
from gapweave.tables.wording import listed

try:
    import netCDF4
    import xarray as xr
except ImportError as error:
    raise MissingExtraError('NetCDF files need xarray and netCDF4. Run: pip install "gapweave[xarray]"') from error

_PACKING = ("dtype", "scale_factor", "add_offset", "_FillValue", "missing_value")


@dataclass(frozen=True)
class FilledDataset:
    """A filled dataset with its added variables. It stands in for a ``Completion``."""

    dataset: xr.Dataset
    names: list[Any]
    notes: list[str]
    templates: tuple[str, ...] = ()
    is_resampled: bool = False

    def table(self) -> pd.DataFrame:
        return self.dataset[self.names].to_dataframe().reset_index()


class NetcdfFile(InputFile):
    """Its ``data`` is the dataset, and its ``frame`` the same as a table that is indexed by the dimensions."""

    def __init__(self, content: bytes) -> None:
        try:
            # The library is reliable only with named files.
            with TemporaryDirectory() as folder:
                (path := Path(folder, "input.nc")).write_bytes(content)
                with netCDF4.Dataset(path) as file:
                    self.description, groups = file.data_model, list(file.groups)
                self.dataset = xr.load_dataset(path, engine="netcdf4")
        except (OSError, RuntimeError, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
            raise DataError(f"The file begins like NetCDF or HDF5, but cannot be read as NetCDF: {cause}") from error
        if groups:
            raise DataError(
                f"The file has groups ({listed(groups)}), which the output would lose. Open one with "
                "xarray.open_dataset(path, group=...), and give that to gw.fill."
            )
        variables = self.dataset.variables
        bounds = {each.attrs.get("bounds") for each in variables.values()}
        self.names = [name for name, each in self.dataset.data_vars.items() if each.dims and name not in bounds]
        if not self.names:
            raise DataError("The file holds no variable with dimensions.")
        self.frame = self.dataset[self.names].reset_coords(drop=True).to_dataframe()

    @property
    def data(self) -> xr.Dataset:
        return self.dataset

    def completed(self, result: Any, flags: bool, quality: Any, interval: Any, draws: Sequence[Any]) -> FilledDataset:
        """Add these as NAME_filled and so on, for every variable that has fills."""
        filled, marks = result.data, result.was_filled
        added = {"filled": marks} if flags else {}
        added |= {} if quality is None else {"quality": quality}
        added |= dict(zip(("lower", "upper"), interval or (), strict=False))
        added |= {f"draw_{number}": draw for number, draw in enumerate(draws, 1)}
        suffixed: dict[Any, dict[str, Any]] = {
            name: {suffix: _beside(dataset[name]) for suffix, dataset in added.items()}
            for name in marks.data_vars
            if marks[name].any()
        }
        beside, notes = name_added_columns(suffixed, set(map(str, filled.variables)))
        variables = {label: variable for own in beside.values() for label, variable in own.items()}
        return FilledDataset(filled.assign(variables), [*self.names, *variables], notes)

    def write(self, completion: Any, stream: BinaryIO) -> tuple[str, ...]:
        dataset = completion.dataset.copy()
        for variable in dataset.variables.values():
            if not variable.isnull().any():
                # Otherwise xarray gives a fill value to every variable of floats.
                variable.encoding.setdefault("_FillValue", None)
        with TemporaryDirectory() as folder:
            dataset.to_netcdf(path := Path(folder, "output.nc"), format=self.description, engine="netcdf4")
            with path.open("rb") as written:
                shutil.copyfileobj(written, stream)
        return ()


def _beside(variable: xr.DataArray) -> xr.Variable:
    """Return marks as a CF flag, and other values in their units but unpacked, since an interval's end may not fit."""
    if variable.dtype == bool:
        flags = variable.variable.astype("int8")
        flags.attrs = {"flag_values": pd.Series([0, 1], dtype="int8").to_numpy(), "flag_meanings": "not_filled filled"}
        return flags
    units = {name: value for name, value in variable.attrs.items() if name == "units"}
    encoding = {name: value for name, value in variable.encoding.items() if name not in _PACKING}
    return xr.Variable(variable.dims, variable.data, units, encoding)
