"""Parquet."""

from contextlib import suppress
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gapweave.core.errors import DataError
from gapweave.files.columns import unique_names
from gapweave.files.completion import Change, Completion, Source

_MOST_CELLS = 500_000_000


class ParquetFile(Source):
    description = "Parquet"

    def __init__(self, content: bytes) -> None:
        try:
            file = pq.ParquetFile(pa.BufferReader(content))
            if file.metadata.num_rows * file.metadata.num_columns > _MOST_CELLS:
                raise DataError(f"The file has more than {_MOST_CELLS:,} cells. Split it by time or by group.")
            self.table = file.read()
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"The Parquet file is truncated or damaged. Copy it again. ({error})") from error
        self.frame = frame_of(self.table)

    def write(self, completion: Completion, stream: BinaryIO) -> tuple[str, ...]:
        pq.write_table(completed(self.table, completion), stream)
        return ()


def frame_of(table: pa.Table) -> pd.DataFrame:
    columns = zip(unique_names(table.column_names), table.columns, strict=True)
    return pd.DataFrame({name: _to_pandas(column) for name, column in columns}, copy=False)


def completed(table: pa.Table, completion: Completion) -> pa.Table:
    """The table in its own schema, with the changes made."""
    source_rows, fields, columns = completion.source_rows, [], []
    rows = pa.array(source_rows, mask=source_rows < 0)
    for name, field, own in zip(unique_names(table.column_names), table.schema, table.columns, strict=True):
        change = completion.changes.get(name)
        columns.append(_changed(own, change, source_rows) if change else own.take(rows))
        fields.append(field.with_nullable(field.nullable or columns[-1].null_count > 0))
        for label, new in completion.beside.get(name, {}).items():
            columns.append(
                _changed(own, new, source_rows) if isinstance(new, Change) else pa.array(new.astype(np.int8))
            )
            fields.append(pa.field(label, columns[-1].type))
    return pa.table(columns, schema=pa.schema(fields, table.schema.metadata))


def write_table(table: pd.DataFrame, stream: BinaryIO) -> None:
    """Write a table that did not come from Parquet."""
    pq.write_table(pa.table({name: _from_pandas(table[name]) for name in table.columns}), stream)


def _to_pandas(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type):
        return column.cast(pa.float64()).to_pandas()
    if pa.types.is_integer(column.type):
        return column.to_pandas(types_mapper=pd.ArrowDtype).convert_dtypes(dtype_backend="numpy_nullable")
    if pa.types.is_nested(column.type):
        return column.to_pandas(types_mapper=pd.ArrowDtype)
    return column.to_pandas(date_as_object=False)


def _from_pandas(column: pd.Series) -> pa.Array:
    array = pa.array(column.astype("string") if column.dtype == object else column)
    if pd.api.types.is_string_dtype(column.dtype):
        for timestamp in pa.timestamp("us"), pa.timestamp("us", "UTC"):
            with suppress(pa.ArrowInvalid):
                return array.cast(timestamp)
    return array


def _changed(column: pa.ChunkedArray, change: Change, source_rows: np.ndarray) -> pa.ChunkedArray:
    """The column in the output's rows and its own type. Old cells are copied, and never pass through pandas."""
    fresh = change.twins < 0
    values = pa.array(change.values[fresh])
    if pa.types.is_decimal(column.type):
        values = pc.round(values, column.type.scale)
    elif pa.types.is_dictionary(column.type):
        values = values.cast(column.type.value_type)
    pool = pa.chunked_array([*column.chunks, *pa.chunked_array(values.cast(column.type, safe=False)).chunks])
    picks = source_rows.copy()
    picks[change.rows] = np.where(fresh, len(column) + np.cumsum(fresh) - 1, change.twins)
    return pool.take(pa.array(picks, mask=picks < 0))
