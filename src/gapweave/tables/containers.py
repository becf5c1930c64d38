"""Reading pandas, NumPy, polars and Arrow data as a table, and rebuilding the same kind of container."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats
from gapweave.tables.column_list import ColumnList
from gapweave.tables.excerpt import Excerpt
from gapweave.tables.table import FrameTable, Table, is_number

# Each column that is replaced in a DataFrame becomes a block of its own, and many blocks make pandas slow.
_MOST_REPLACED = 20


class _PandasColumns:
    """Makes the Series of a column, with the default index."""

    def __init__(self, data: pd.DataFrame | pd.Series) -> None:
        self.data = data

    @cached_property
    def plain(self) -> pd.DataFrame | pd.Series:
        return self.data.reset_index(drop=True)

    def __call__(self, position: int) -> pd.Series:
        return self.plain if isinstance(self.plain, pd.Series) else self.plain.iloc[:, position]


def _array_column(array: np.ndarray, position: int) -> pd.Series:
    return pd.Series(
        array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1)[:, position], name=position, copy=False
    )


class PandasTable(FrameTable):
    """A pandas DataFrame or Series.

    The name of an index can be changed in place, so every table that is kept or returned has its own view of one.
    """

    def __init__(self, data: pd.DataFrame | pd.Series) -> None:
        # Unlike ``copy``, this shares the data wherever pandas copies on write.
        original, index = data.set_axis(data.index.view()), data.index
        names = [data.name] if isinstance(data, pd.Series) else data.columns.tolist()
        levels = [pd.Series(index.get_level_values(level)) for level in range(index.nlevels)]
        super().__init__(original, ColumnList(names, _PandasColumns(original)), levels, len(index))

    def float_columns(self, positions: Sequence[int]) -> Floats | None:
        if isinstance(self.original, pd.Series) or not self._float_positions.issuperset(positions):
            return None
        is_whole = list(positions) == [*range(self.width)]
        return (self._block if is_whole else self.original.take(positions, axis=1).to_numpy()).T

    def from_block(self, block: Floats) -> pd.DataFrame:
        data = pd.DataFrame(block, self.original.index.view(), self.original.columns.view(), copy=False)
        data.attrs = dict(self.original.attrs)
        return data

    @cached_property
    def _block(self) -> Floats:
        return self.original.to_numpy()

    @cached_property
    def _float_positions(self) -> set[int]:
        plain = np.dtype(float)
        return {at for at, dtype in enumerate(self.original.dtypes.to_numpy()) if dtype is plain or dtype == plain}

    def rebuilt(self, changed: Mapping[int, pd.Series]) -> pd.DataFrame | pd.Series:
        is_frame = isinstance(self.original, pd.DataFrame)
        if is_frame and len(changed) <= min(self.width / 3, _MOST_REPLACED) and self._float_positions >= changed.keys():
            data = self.original.copy()
            for at, column in changed.items():
                data.isetitem(at, column.array)
            return data
        own = {at: changed.get(at, self.columns[at]) for at in range(self.width)}
        if isinstance(self.original, pd.Series):
            data = own[0].copy()
            data.name = self.original.name
        else:
            # Aligning the indexes of Series would take most of the time on a wide table.
            data = pd.DataFrame({at: _unindexed(column) for at, column in own.items()}, copy=True)
            data.columns = self.original.columns.view()
        data.index = self._new_index(changed) if self.levels[0] in changed else self.original.index.view()
        data.attrs = dict(self.original.attrs)
        return data

    def rearranged(self, changed: Mapping[int, pd.Series], columns: Sequence[int | pd.Series]) -> pd.DataFrame:
        own = [changed.get(each, self.columns[each]) if isinstance(each, int) else each for each in columns]
        data = pd.DataFrame(dict(enumerate(map(_unindexed, own))), copy=True).set_axis(self.original.index.view())
        data.columns = pd.Index([column.name for column in own]).set_names(self.original.columns.names[:1])
        data.attrs = dict(self.original.attrs)
        return data

    def marks_like(self, data: Any, marks: np.ndarray) -> pd.DataFrame | pd.Series:
        if isinstance(data, pd.Series):
            return pd.Series(marks[:, 0], data.index.view(), name=data.name)
        return pd.DataFrame(marks, data.index.view(), data.columns.view())

    def _new_index(self, changed: Mapping[int, pd.Series]) -> pd.Index:
        levels, names = [changed[at] for at in self.levels], self.original.index.names
        if len(levels) > 1:
            return pd.MultiIndex.from_arrays(levels, names=names)
        if self.original.index.dtype.kind in "iu" and levels[0].hasnans:
            return self._renumbered(levels[0]).rename(names[0])
        return pd.Index(levels[0]).rename(names[0])

    def _renumbered(self, labels: pd.Series) -> pd.Index:
        """Extend an integer index. Appended rows count on from the highest label; inserted rows restart it from 0."""
        old, start = labels.count(), self.original.index.max() + 1
        if labels.iloc[:old].hasnans:
            return pd.RangeIndex(len(labels))
        new = pd.RangeIndex(start, start + len(labels) - old)
        return self.original.index.append(new) if old else new


def _unindexed(column: pd.Series) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) and is_number(column) else column


class ArrayTable(Table):
    """A NumPy array of shape (time), (time, column) or (group, time, column), or lists in its place."""

    def __init__(self, data: Any) -> None:
        try:
            array = np.array(data, dtype=None if isinstance(data, np.ndarray) else float, order="C")
        except (ValueError, TypeError) as error:
            raise DataError(f"The {type(data).__name__} is not a block of numbers. Make it a DataFrame.") from error
        if not 1 <= array.ndim <= 3 or array.dtype.names:
            raise DataError(
                "An array must hold plain numbers in the shape (time), (time, column) or (group, time, column). "
                f"This one has the shape {array.shape} and the type {array.dtype}."
            )
        width = array.shape[-1] if array.ndim > 1 and array.size else 1
        rows, levels = array.size // width, []
        if array.ndim == 3 and array.size:
            group, step = np.divmod(np.arange(rows), array.shape[1])
            levels = [pd.Series(group, name="group"), pd.Series(step, name="step")]
        super().__init__(array, ColumnList(range(width), partial(_array_column, array)), levels, rows)

    def rebuilt(self, changed: Mapping[int, pd.Series]) -> np.ndarray:
        own = [changed.get(at, self.columns[at]) for at in range(self.width)]
        flat = np.column_stack(
            [column.to_numpy(None if isinstance(column.dtype, np.dtype) else float) for column in own]
        )
        if self.original.ndim < 3:
            return flat.reshape(-1, *self.original.shape[1:])
        if self.levels[0] in changed and np.ptp(changed[self.levels[0]].value_counts().to_numpy()):
            raise OptionError("Rows cannot be inserted into a 3-D array. Leave insert_rows off, or use a DataFrame.")
        return flat.reshape(len(self.original), -1, self.width)

    def float_columns(self, positions: Sequence[int]) -> Floats | None:
        if self.original.dtype != float:
            return None
        columns = self.original.reshape(self.rows, self.width).T
        return columns if list(positions) == [*range(self.width)] else columns[positions]

    def from_block(self, block: Floats) -> np.ndarray:
        return block.reshape(self.original.shape)

    def marks_like(self, data: Any, marks: np.ndarray) -> np.ndarray:
        return marks.reshape(data.shape)


class ArrowTable(FrameTable):
    """A polars DataFrame or Series, or an Arrow table."""

    def __init__(self, data: Any) -> None:
        import narwhals.stable.v2 as nw
        import pyarrow as pa

        native = nw.from_native(data, eager_only=True, allow_series=True)
        self.is_series = isinstance(native, nw.Series)
        frame = native.to_frame() if self.is_series else native

        def nullable(kind: pa.DataType) -> pd.ArrowDtype | None:
            exact = pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind)
            return pd.ArrowDtype(kind) if exact or pa.types.is_nested(kind) else None

        converted = frame.to_arrow().to_pandas(types_mapper=nullable, ignore_metadata=True)
        super().__init__(frame, [column for _, column in converted.items()])

    def rebuilt(self, changed: Mapping[int, pd.Series]) -> Any:
        return self._native(
            self._with_columns({self.name(at): changed[at] for at in sorted(changed) if at < self.width})
        )

    def rearranged(self, changed: Mapping[int, pd.Series], columns: Sequence[int | pd.Series]) -> Any:
        new = {self.name(at): column for at, column in changed.items()}
        new |= {each.name: each for each in columns if not isinstance(each, int)}
        names = [self.name(each) if isinstance(each, int) else each.name for each in columns]
        return self._native(self._with_columns(new).select(names))

    def marks_like(self, data: Any, marks: np.ndarray) -> Any:
        import narwhals.stable.v2 as nw

        return self._native(nw.from_numpy(marks, self.original.columns, backend=self.original.implementation))

    def _with_columns(self, columns: Mapping[Hashable, pd.Series]) -> Any:
        """Replace or add columns by name. Each keeps the type that it had, unless that would lose its values."""
        import narwhals.stable.v2 as nw
        import pyarrow as pa

        frame, schema = self.original, self.original.schema
        arrays = pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})
        new = nw.from_arrow(arrays, backend=frame.implementation)

        def keeps_type(name: Hashable) -> bool:
            if name not in schema or schema[name] == nw.Unknown:
                return False
            return not (schema[name].is_integer() and columns[name].dtype.kind == "f" and (columns[name] % 1 > 0).any())

        typed = [new[name].cast(schema[name]) if keeps_type(name) else new[name] for name in new.columns]
        return (frame if len(new) in (0, self.rows) else new).with_columns(typed)

    def _native(self, frame: Any) -> Any:
        return (frame[frame.columns[0]] if self.is_series else frame).to_native()


def is_xarray(data: Any) -> bool:
    return type(data).__module__.startswith("xarray.") and type(data).__name__ in ("DataArray", "Dataset")


def in_memory(data: Any) -> Any:
    """Read a stream of Arrow batches, such as a query's result, into an Arrow table. Return anything else as it is."""
    library = type(data).__module__.split(".")[0]
    # An ADBC cursor hands out its stream through a method.
    is_stream = hasattr(type(data), "__arrow_c_stream__") or hasattr(type(data), "fetch_record_batch")
    if not is_stream or isinstance(data, pd.DataFrame | pd.Series) or library in ("polars", "xarray", "dask"):
        return data
    import pyarrow as pa

    if isinstance(data, pa.Table):
        return data
    try:
        return pa.table(data if hasattr(data, "__arrow_c_stream__") else data.fetch_record_batch())
    except Exception as error:
        # A query runs only now, and each database has errors of its own.
        raise DataError(f"The {type(data).__name__} could not be read as a table: {error}") from error


def table_of(data: Any) -> Table:
    """Wrap a user's data in the table class for its type."""
    data = in_memory(data)
    if isinstance(data, Excerpt):
        table = PandasTable(data.data)
        table.excerpt = data
        return table
    if isinstance(data, pd.DataFrame | pd.Series):
        return PandasTable(data)
    if isinstance(data, np.ma.MaskedArray):
        return ArrayTable(np.where(np.ma.getmaskarray(data), np.nan, data.data))
    if isinstance(data, np.ndarray | list | tuple):
        return ArrayTable(data)
    library, kind = type(data).__module__.split(".")[0], type(data).__name__
    if (library, kind) in {("polars", "DataFrame"), ("polars", "Series"), ("pyarrow", "Table")}:
        return ArrowTable(data)
    hint = " Call .collect() on it first." if kind == "LazyFrame" else ""
    hint = " Only gw.fill takes a Dask DataFrame. Call .compute() first." if library.startswith("dask") else hint
    hint = " For a file, use gw.read or gw.fill_file." if isinstance(data, str) or library == "pathlib" else hint
    raise DataError(
        "The data must be a pandas or polars DataFrame or Series, an xarray object, an Arrow stream or a NumPy array, "
        f"not a {kind}.{hint}"
    )
