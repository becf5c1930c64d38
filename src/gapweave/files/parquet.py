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
        columns = zip(unique_names(self.table.column_names), self.table.columns, strict=True)
        self.frame = pd.DataFrame({name: _to_pandas(column) for name, column in columns}, copy=False)

    def write(self, completion: Completion, stream: BinaryIO) -> tuple[str, ...]:
        rows = pa.array(completion.source_rows, mask=completion.source_rows < 0)
        fields, columns = [], []
        for name, field, column in zip(self.frame.columns, self.table.schema, self.table.columns, strict=True):
            if name in completion.changes:
                column = _changed(column, completion.changes[name], completion.source_rows)
            else:
                column = column.take(rows)
            fields.append(field.with_nullable(field.nullable or column.null_count > 0))
            columns.append(column)
            for added in completion.beside.get(name, []):
                columns.append(pa.array(added))
                fields.append(pa.field(added.name, columns[-1].type))
        pq.write_table(pa.table(columns, schema=pa.schema(fields, self.table.schema.metadata)), stream)
        return ()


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
