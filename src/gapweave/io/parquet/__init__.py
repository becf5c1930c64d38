"""Parquet files. Only the new cells pass through pandas: all others are copied from the Arrow table that was read."""

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gapweave.core.errors import DataError
from gapweave.core.panel import Indices
from gapweave.core.rounding import LARGEST_EXACT
from gapweave.io.cells.columns import unique_names
from gapweave.io.completion import Change, Completion
from gapweave.io.input_file import InputFile
from gapweave.io.parquet.storage import ParquetStorage, explaining_damage, with_true_metadata

_MOST_CELLS = 500_000_000
_TEXT = pa.string(), pa.large_string(), pa.string_view()


class ParquetFile(InputFile):
    description = "Parquet"

    def __init__(self, content: bytes) -> None:
        with explaining_damage("the Parquet file"):
            file, self.storage = ParquetStorage.open(stream := pa.BufferReader(content))
            if file.metadata.num_rows * file.metadata.num_columns > _MOST_CELLS:
                raise DataError(f"The file has more than {_MOST_CELLS:,} cells. Split it by time or by group.")
            self.table = self.storage.read(stream, file, list(range(file.num_row_groups)))
        self.frame = frame_of(self.table, self.storage)

    def write(self, completion: Completion, stream: BinaryIO) -> tuple[str, ...]:
        self.storage.write(completed(self.table, completion), stream)
        return self.storage.notes


def frame_of(table: pa.Table, storage: ParquetStorage) -> pd.DataFrame:
    """Return the table as the library is to see it."""
    wide = storage.wide.types if storage.wide else {}
    columns = zip(unique_names(table.column_names), table.columns, strict=True)
    return pd.DataFrame({name: _to_pandas(column, wide.get(name)) for name, column in columns}, copy=False)


def completed(table: pa.Table, completion: Completion) -> pa.Table:
    """Return the table in its own schema, with the changes made."""
    source_rows, fields, columns, origins = completion.source_rows, [], [], {}
    for name, field, own in zip(unique_names(table.column_names), table.schema, table.columns, strict=True):
        change = completion.changes.get(name)
        columns.append(column := _changed(own, change, source_rows) if change else taken(own, source_rows))
        fields.append(field.with_type(column.type).with_nullable(field.nullable or column.null_count > 0))
        for label, new in completion.beside.get(name, {}).items():
            columns.append(
                _changed(own, new, source_rows) if isinstance(new, Change) else pa.array(new.astype(np.int8))
            )
            fields.append(pa.field(label, columns[-1].type))
            origins[label] = field.name
    return pa.table(columns, schema=with_true_metadata(fields, table.schema, origins))


def taken(column: pa.ChunkedArray, rows: Indices) -> pa.ChunkedArray:
    """Return these rows of a column of any type, with a null for each -1."""
    with suppress(pa.ArrowNotImplementedError):
        return column.take(pa.array(rows, mask=rows < 0))
    # Arrow cannot take from string_view or binary_view at any depth, but it can slice them.
    continues = np.where(rows[:-1] < 0, rows[1:] < 0, np.diff(rows) == 1)
    chunks: list[pa.Array] = []
    for start, stop in pairwise([0, *np.flatnonzero(~continues) + 1, len(rows)] if len(rows) else []):
        length = stop - start
        chunks += column.slice(rows[start], length).chunks if rows[start] >= 0 else [pa.nulls(length, column.type)]
    return pa.chunked_array(chunks, column.type)


def write_table(table: pd.DataFrame, stream: BinaryIO) -> None:
    """Write a table that did not come from Parquet."""
    pq.write_table(pa.table({name: _from_pandas(table[name]) for name in table.columns}), stream)


def _to_pandas(column: pa.ChunkedArray, wide_type: pa.DataType | None) -> pd.Series:
    """Convert numbers, times and text. A column of any other type becomes labels, which are never filled."""
    kind, types = column.type, pa.types
    if wide_type and types.is_integer(wide_type):
        signed = types.is_signed_integer(wide_type)
        return _labels(column, lambda cell: str(int.from_bytes(cell, "little", signed=signed)))
    if types.is_decimal(kind):
        numbers = column.cast(pa.float64()).to_pandas()
        return _labels(column) if kind.scale == 0 and numbers.abs().max() > LARGEST_EXACT else numbers
    if types.is_integer(kind):
        return column.to_pandas(types_mapper=pd.ArrowDtype).convert_dtypes(dtype_backend="numpy_nullable")
    if types.is_float16(kind):
        return column.cast(pa.float32()).to_pandas()
    if types.is_time64(kind):
        return column.cast(pa.time64("us"), safe=False).to_pandas()
    is_text = (kind.value_type if types.is_dictionary(kind) else kind) in _TEXT
    if is_text or (types.is_primitive(kind) and not types.is_null(kind)):
        return column.to_pandas(date_as_object=False)
    if types.is_nested(kind):
        with suppress(pa.ArrowNotImplementedError):
            # pandas needs both of these steps, and Arrow lacks them for some nested types.
            column[:1].take([0] * min(len(column), 1)).to_pandas()
            return column.to_pandas(types_mapper=pd.ArrowDtype)
    return _labels(column)


def _label(cell: Any) -> str:
    if not isinstance(cell, bytes):
        return str(cell)
    # Hive and Impala store text as bytes.
    with suppress(UnicodeDecodeError):
        if cell.decode().isprintable():
            return cell.decode()
    return f"0x{cell.hex()}"


def _labels(column: pa.ChunkedArray, label: Callable[[Any], str] = _label) -> pd.Series:
    labels = [None if cell is None else label(cell) for cell in column.to_pylist()]
    return pa.array(labels, pa.large_string()).dictionary_encode().to_pandas()


def _from_pandas(column: pd.Series) -> pa.Array:
    array = pa.array(column.astype("string") if column.dtype == object else column)
    if pd.api.types.is_string_dtype(column.dtype):
        for timestamp in pa.timestamp("us"), pa.timestamp("us", "UTC"):
            with suppress(pa.ArrowInvalid):
                return array.cast(timestamp)
    return array


def _changed(column: pa.ChunkedArray, change: Change, source_rows: Indices) -> pa.ChunkedArray:
    """Return the column in the output's rows, with its new cells."""
    fresh, picks = change.twins < 0, source_rows.copy()
    picks[change.rows] = np.where(fresh, len(column) + np.cumsum(fresh) - 1, change.twins)
    if fresh.any():
        values = _in_type(pa.array(change.values[fresh], from_pandas=True), column.type)
        column = pa.chunked_array([*column.cast(values.type, safe=False).chunks, *pa.chunked_array(values).chunks])
    return taken(column, picks)


def _in_type(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Cast new cells to their column's type. Numbers that an integer type cannot hold become 64-bit floats."""
    if pa.types.is_null(kind):
        return values
    if pa.types.is_integer(kind):
        with suppress(pa.ArrowInvalid):
            return values.cast(kind)
        return values.cast(pa.float64())
    if pa.types.is_decimal(kind):
        values = pc.round(values, kind.scale)
    elif pa.types.is_dictionary(kind):
        values = values.cast(kind.value_type)
    return values.cast(kind, safe=False)
