"""An xarray ``DataArray`` or ``Dataset`` as a long table, whose groups are the points of its other dimensions."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.options import Options, as_list, says_none
from gapweave.tables.table import Table, floats
from gapweave.tables.time.columns import is_time_name
from gapweave.tables.time.model_calendars import ModelCalendar
from gapweave.tables.wording import counted, listed, quoted, spelled

_CODE_ATTRIBUTES = ("_FillValue", "missing_value")


@dataclass(frozen=True)
class _Placement:
    """Where the rows of a long table lie in a dataset.

    Attributes:
        dataset: The user's, with the times of these rows.
        positions: For each dimension, each row's position along it, or -1 if the row's variables lack it.
    """

    dataset: xr.Dataset
    positions: dict[Hashable, Indices]

    def scattered(self, name: Hashable, cells: np.ndarray, into: np.ndarray) -> np.ndarray:
        """Write the cells of the rows that belong to this variable into an array of its shape."""
        dimensions = self.dataset[name].dims
        own = np.all([(at >= 0) == (dimension in dimensions) for dimension, at in self.positions.items()], axis=0)
        into[tuple(self.positions[dimension][own] for dimension in dimensions)] = cells[own]
        return into


class XarrayTable(Table):
    """A row for each time at each point that has any reading, and a column for each variable that runs in time.

    Variables with different dimensions have rows of their own.
    """

    def __init__(self, data: xr.DataArray | xr.Dataset, time: Any = None) -> None:
        self.dataset = as_dataset(data).compute().copy(deep=True)
        self.time = time_dimension(self.dataset, time)
        self.names = measured_variables(self.dataset, self.time)
        self.dimensions = list(
            {each: None for name in self.names for each in self.dataset[name].dims if each != self.time}
        )
        self.steps, index = self.dataset.sizes[self.time], self.dataset.get_index(self.time)
        self.calendar = ModelCalendar(index) if isinstance(index, xr.CFTimeIndex) else None
        self.times = self.calendar.converted() if self.calendar else index

        readings = {name: _readings(self.dataset[name]) for name in self.names}
        self.is_read = {name: variable.notnull().any([self.time]) for name, variable in readings.items()}
        positions = {each: np.repeat(at, self.steps) for each, at in self._points().items()}
        positions[self.time] = np.resize(np.arange(self.steps), len(next(iter(positions.values()), self.times)))
        self._placements = {len(positions[self.time]): _Placement(self.dataset, positions)}
        own = [pd.Series(_gathered(variable, positions, np.nan), name=name) for name, variable in readings.items()]
        levels = [
            pd.Series(pd.Categorical.from_codes(positions[each], self._labels(each)), name=each)
            for each in self.dimensions
        ]
        super().__init__(
            data[...] if isinstance(data, xr.DataArray) else self.dataset,
            own,
            [*levels, pd.Series(self.times.take(positions[self.time]), name=self.time)],
        )
        read = (
            _gathered(self.is_read[name].expand_dims({self.time: self.steps}), positions, False) for name in self.names
        )
        self.unmeasured = {at: ~cells for at, cells in enumerate(read) if not cells.all()}
        empty = {name: int((~is_read).sum()) for name, is_read in self.is_read.items() if not is_read.all()}
        named = listed(f"{counted(count, 'point')} of {quoted(name)}" for name, count in empty.items())
        self.notes = [f"Left empty, having no reading at any time: {named}."] if empty else []

    def long_options(self, options: Options) -> Options:
        """Translate the user's options into those that describe the long table."""
        if options.by is not None and set(as_list(options.by)) != set(self.dimensions):
            raise OptionError(
                f"The dimensions other than {quoted(self.time)} are the groups. Leave out {spelled('by')}."
            )
        has_times = self.time in self.dataset.coords and not says_none(options.time)
        time, mask = self.time if has_times else "none", options.mask
        mask = mask.to_xarray().fillna(False) if isinstance(mask, pd.DataFrame) else mask
        if isinstance(mask, xr.DataArray | xr.Dataset):
            marks = mask if isinstance(mask, xr.Dataset) else dict.fromkeys(self.names, mask)
            mask = {name: self._mask_of(name, marks[name]) for name in self.names if name in marks}
        elif isinstance(mask, np.ndarray) and mask.shape == getattr(self.original, "shape", None):
            mask = {self.names[0]: self._mask_of(self.names[0], self.original.copy(data=mask))}
        return replace(options, time=time, by=self.dimensions, across=False, mask=mask)

    def rebuilt(self, changed: Mapping[int, pd.Series]) -> Any:
        placement = self._placed(changed)
        dataset = placement.dataset.copy()
        for at, name in enumerate(self.names):
            old, variable = self.dataset[name], dataset[name].variable
            cells = placement.scattered(
                name, floats(changed.get(at, self.columns[at])), np.full(variable.shape, np.nan)
            )
            cells = xr.Variable(variable.dims, cells).where(self.is_read[name].variable).transpose(*variable.dims)
            dataset[name] = xr.Variable(
                variable.dims, _stored_like(old, cells.to_numpy()), old.attrs, variable.encoding
            )
        return self._native(dataset)

    def marks_like(self, data: Any, marks: np.ndarray) -> Any:
        placement, variables = self._placements[len(marks)], {}
        for name, cells in zip(self.names, marks.T, strict=True):
            like = placement.dataset[name]
            marked = placement.scattered(name, cells, np.zeros(like.shape, marks.dtype))
            variables[name] = xr.DataArray(marked, like.coords, like.dims) * self.is_read[name].variable
        return self._native(xr.Dataset(variables))

    def output_rows(self, source: Indices) -> Indices:
        return self._along_time(np.where(source < 0, -1, source % self.steps))

    def future_marks(self, data: Any, is_future: Mask) -> Mask:
        return self._along_time(is_future)

    def _along_time(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.unique(self._placements[len(rows)].positions[self.time], return_index=True)[1]]

    def _points(self) -> dict[Hashable, Indices]:
        """Return the positions along each dimension of the points with any reading."""
        by_shape: dict[frozenset[Hashable], xr.Variable] = {}
        for is_read in self.is_read.values():
            by_shape[frozenset(is_read.dims)] = by_shape.get(frozenset(is_read.dims), False) | is_read.variable
        blocks = [pd.DataFrame(np.argwhere(each.to_numpy()), columns=list(each.dims)) for each in by_shape.values()]
        points = pd.concat(blocks).fillna(-1).astype(np.int32)
        if not len(points):
            raise DataError("The data holds no reading, so there is nothing to fill from.")
        return {each: points[each].to_numpy() for each in self.dimensions}

    def _labels(self, dimension: Hashable) -> pd.Index:
        index = self.dataset.get_index(dimension)
        return index if index.nlevels == 1 and index.is_unique and not index.hasnans else pd.RangeIndex(len(index))

    def _mask_of(self, name: Hashable, marks: xr.DataArray) -> Mask:
        variable = self.dataset[name]
        marks = marks.any([each for each in marks.dims if each not in variable.dims])
        marks = marks.reindex_like(variable, fill_value=False).broadcast_like(variable)
        return _gathered(marks, self._placements[self.rows].positions, False)

    def _placed(self, changed: Mapping[int, pd.Series]) -> _Placement:
        """Find the places of new rows, and keep them for the marks of the same rows."""
        if self.levels[-1] not in changed:
            return self._placements[self.rows]
        *labels, times = (changed[at] for at in self.levels)
        if times.hasnans:
            raise OptionError(f"New rows need times, and the dimension {quoted(self.time)} has no coordinate.")
        step, distinct = pd.factorize(times, sort=True)
        if self.times[0] > self.times[-1]:
            step, distinct = len(distinct) - 1 - step, distinct[::-1]
        coordinate = self.calendar.restored(distinct) if self.calendar else distinct
        dataset = self.dataset.drop_duplicates(self.time).reindex({self.time: coordinate})
        for name, old in self.dataset.variables.items():
            dataset[name].attrs, dataset[name].encoding = dict(old.attrs), dict(old.encoding)
            if self.time in old.dims and old.dtype.kind in "iu" and dataset[name].dtype.kind == "f":
                dataset[name].encoding.pop("dtype", None)
        positions = {each: own.cat.codes.to_numpy() for each, own in zip(self.dimensions, labels, strict=True)}
        placement = _Placement(dataset, positions | {self.time: step})
        self._placements[len(times)] = placement
        return placement

    def _native(self, dataset: xr.Dataset) -> Any:
        return dataset[self.names[0]].rename(self.original.name) if isinstance(self.original, xr.DataArray) else dataset


def as_dataset(data: xr.DataArray | xr.Dataset) -> xr.Dataset:
    if isinstance(data, xr.Dataset):
        return data
    return data.to_dataset(name="value" if data.name is None or data.name in data.coords else data.name)


def time_dimension(dataset: xr.Dataset, stated: Any) -> Hashable:
    """Return the dimension that ``time=`` names, or else the one of dates, of durations, or with the name of a time."""
    named = listed(map(quoted, dataset.dims))
    if stated is not None and not says_none(stated):
        if np.ndim(stated) > 1 or len(names := as_list(stated)) != 1 or names[0] not in dataset.dims:
            raise OptionError(f"{spelled('time')} takes one of the dimensions: {named}.")
        return names[0]
    indexes = {each: dataset.get_index(each) for each in dataset.dims}
    for found in (
        [each for each, index in indexes.items() if isinstance(index, pd.DatetimeIndex | xr.CFTimeIndex)],
        [each for each, index in indexes.items() if index.dtype.kind == "m" or is_time_name(each)],
        list(indexes),
    ):
        if len(found) == 1:
            return found[0]
        if found:
            break
    raise DataError(f"It is not evident which dimension is the time. Name one of {named} with {spelled('time')}.")


def measured_variables(dataset: xr.Dataset, time: Hashable) -> list[Hashable]:
    """List the numeric variables that run in time, without those that the CF conventions mark as bounds or flags."""
    bounds = {(each.attrs | each.encoding).get("bounds") for each in dataset.variables.values()}
    names = [
        name
        for name, each in dataset.data_vars.items()
        if time in each.dims and each.dtype.kind in "iuf" and name not in bounds and "flag_meanings" not in each.attrs
    ]
    if not names:
        raise DataError(
            f"No numeric variable runs along {quoted(time)}. Name another dimension with {spelled('time')}."
        )
    return names


def _readings(variable: xr.DataArray) -> xr.DataArray:
    """Return the values with NaN for the fill values of a variable that was not decoded."""
    codes = [code for name in _CODE_ATTRIBUTES for code in np.ravel(variable.attrs.get(name, []))]
    return variable.where(~variable.isin(codes)) if codes else variable


def _gathered(variable: xr.DataArray, positions: Mapping[Hashable, Indices], blank: Any) -> np.ndarray:
    """Return the variable's cell for each row, and ``blank`` in the rows of variables with other dimensions."""
    own = np.all([(at >= 0) == (dimension in variable.dims) for dimension, at in positions.items()], axis=0)
    cells = variable.to_numpy()[tuple(positions[dimension] for dimension in variable.dims)]
    return cells if own.all() else np.where(own, cells, blank)


def _stored_like(old: xr.DataArray, cells: Floats) -> np.ndarray:
    """Give the cells the old type and fill value, and keep them within what its packing into integers can hold."""
    packed = np.dtype(old.encoding.get("dtype", float))
    if packed.kind in "iu" and "_Unsigned" not in old.encoding:
        least, greatest = np.iinfo(packed).min, np.iinfo(packed).max
        codes = [code for name in _CODE_ATTRIBUTES for code in np.ravel(old.encoding.get(name, []))]
        least = max([least, *(code + 1 for code in codes if code <= least + 1)])
        greatest = min([greatest, *(code - 1 for code in codes if code >= greatest - 1)])
        ends = np.array([least, greatest], float) * old.encoding.get("scale_factor", 1) + old.encoding.get(
            "add_offset", 0
        )
        cells = cells.clip(np.fmin(ends.min(), float(old.min())), np.fmax(ends.max(), float(old.max())))
    code = next((np.ravel(old.attrs[name])[0] for name in _CODE_ATTRIBUTES if name in old.attrs), np.nan)
    cells = np.where(np.isnan(cells), code, cells)
    if old.dtype.kind == "f":
        return cells.astype(old.dtype)
    return cells if np.isnan(cells).any() else cells.round().astype(old.dtype)
