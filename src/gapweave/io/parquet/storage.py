"""How a Parquet file stores its table, beyond what Arrow's schema says, so that the output is stored the same way."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gapweave.core.errors import DataError
from gapweave.io.parquet.wide_integers import WideIntegers
from gapweave.tables.wording import listed, quoted

_ARROW_SCHEMA, _SPARK_SCHEMA = b"ARROW:schema", b"org.apache.spark.sql.parquet.row.metadata"
_AVRO_SCHEMAS = b"parquet.avro.schema", b"avro.schema"
STORED_SCHEMAS = b"pandas", _SPARK_SCHEMA, *_AVRO_SCHEMAS
"""The keys of the metadata under which other programs describe a file's columns."""

_SPARK_TYPES = {pa.int8(): "byte", pa.float64(): "double"}
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", **{name: name for name in ("ZSTD", "GZIP", "BROTLI", "LZ4")}}


@dataclass(frozen=True)
class ParquetStorage:
    """The choices that the writer of a file made.

    Attributes:
        codecs: The compression of each column, or of all if they agree.
        int96: The columns with timestamps in the old INT96 type, which Spark, Hive and Impala write.
        options: Other keywords for pyarrow's writer.
    """

    codecs: dict[str, str] | str
    int96: list[str]
    options: dict[str, Any]
    wide: WideIntegers | None

    @classmethod
    def open(cls, stream: BinaryIO) -> tuple[pq.ParquetFile, Self]:
        """Open a file, and find out how it is stored."""
        try:
            wide, metadata = None, pq.read_metadata(stream)
        except pa.ArrowNotImplementedError:
            wide, metadata = WideIntegers.read(stream)
        # In pyarrow's default of nanoseconds, a date outside 1677 to 2262 overflows without an error.
        file = pq.ParquetFile(stream, metadata=metadata, coerce_int96_timestamp_unit="us")
        leaves, owners = list(file.schema), _owners(file)
        kinds = [(leaf.physical_type, leaf.logical_type.type) for leaf in leaves]
        groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        used = {name: group.column(at).compression for group in groups[:1] for at, name in enumerate(owners)}
        codecs = {name: _CODECS.get(codec, "SNAPPY") for name, codec in used.items()}
        int96 = [name for name, leaf in zip(owners, leaves, strict=True) if leaf.physical_type == "INT96"]
        options = {
            # pyarrow writes either all timestamps as INT96, or none.
            "use_deprecated_int96_timestamps": bool(int96) and ("INT64", "TIMESTAMP") not in kinds,
            "store_decimal_as_integer": ("INT32", "DECIMAL") in kinds or ("INT64", "DECIMAL") in kinds,
            "write_time_adjusted_to_utc": any("Time(isAdjustedToUTC=true" in str(leaf.logical_type) for leaf in leaves),
            "use_compliant_nested_type": not any(".list.item" in leaf.path for leaf in leaves),
            "row_group_size": max(1, *(group.num_rows for group in groups)) if len(groups) > 1 else None,
        }
        compression = codecs if len({*codecs.values()}) > 1 else next(iter(codecs.values()), "SNAPPY")
        return file, cls(compression, int96, options, wide)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the output cannot keep."""
        if not self.int96 or self.options["use_deprecated_int96_timestamps"]:
            return ()
        return (
            "One file cannot be written with both INT96 and INT64 timestamps, so these now hold the same instants as "
            f"INT64 in UTC: {listed(map(quoted, dict.fromkeys(self.int96)))}.",
        )

    def read(self, stream: BinaryIO, file: pq.ParquetFile, row_groups: list[int], threads: bool = True) -> pa.Table:
        """Read some row groups. An INT96 column is in microseconds, unless it needs nanoseconds and fits in them."""
        table = file.read_row_groups(row_groups, use_threads=threads)
        for at, field in enumerate(table.schema):
            if field.name in self.int96 and pa.types.is_timestamp(field.type):
                fine = pq.ParquetFile(stream, metadata=file.metadata).read_row_groups(row_groups, [field.name])[0]
                floored = pc.floor_temporal(fine, unit="microsecond")
                if not floored.equals(fine) and floored.cast(field.type, safe=False).equals(table[at]):
                    table = table.set_column(at, field.with_type(fine.type), fine)
        return table.replace_schema_metadata(metadata_of(file))

    def write(self, table: pa.Table, stream: BinaryIO) -> None:
        if self.notes:
            table = table.cast(pa.schema(map(self._in_utc, table.schema), table.schema.metadata))
        options = self.options | {"store_schema": not self.wide, "compression": self._compression(table.schema)}
        rows = options.pop("row_group_size")
        with pq.ParquetWriter(stream, table.schema, **options) as writer:
            writer.write_table(table, rows)
            if self.wide:
                stored = {_ARROW_SCHEMA: self.wide.stored_schema(table.schema)}
                writer.add_key_value_metadata((table.schema.metadata or {}) | stored)

    def _in_utc(self, field: pa.Field) -> pa.Field:
        is_int96 = field.name in self.int96 and pa.types.is_timestamp(field.type)
        return field.with_type(pa.timestamp(field.type.unit, "UTC")) if is_int96 else field

    def _compression(self, schema: pa.Schema) -> dict[str, str] | str:
        """Return the codec of each leaf of the output's schema. An added column takes that of the one before it."""
        if isinstance(self.codecs, str):
            return self.codecs
        sink = pa.BufferOutputStream()
        pq.write_metadata(schema, sink, use_compliant_nested_type=self.options["use_compliant_nested_type"])
        empty, codec, codecs = pq.ParquetFile(sink.getvalue()), "SNAPPY", {}
        for name, leaf in zip(_owners(empty), empty.schema, strict=True):
            codecs[leaf.path] = codec = self.codecs.get(name, codec)
        return codecs


def _owners(file: pq.ParquetFile) -> list[str]:
    """Return the table's column for each of Parquet's leaf columns. A nested column may have several."""
    return [path[0] for path in file.reader.column_paths]


def metadata_of(file: pq.ParquetFile) -> dict[bytes, bytes] | None:
    """Return the file's own keys and values. The Arrow schema among them is written anew."""
    metadata = (file.schema_arrow.metadata or {}) | (file.metadata.metadata or {})
    return {key: value for key, value in metadata.items() if key != _ARROW_SCHEMA} or None


def with_true_metadata(fields: list[pa.Field], old: pa.Schema, origins: Mapping[str, str]) -> pa.Schema:
    """Return a schema of these fields with the old one's metadata, in which the stored schemas still hold.

    Spark trusts its stored schema over the file's, and would not see an added column. Avro's is dropped, and its
    readers then derive one. ``origins`` gives, for each added column, the column that it was added to.
    """
    if fields == list(old) or not old.metadata:
        return pa.schema(fields, old.metadata)
    metadata = {key: value for key, value in old.metadata.items() if key not in _AVRO_SCHEMAS}
    # Spark does without a stored schema too, so one that does not fit the file is left out.
    with suppress(KeyError, TypeError, ValueError):
        spark = json.loads(metadata.pop(_SPARK_SCHEMA))
        known, entries = {entry["name"]: entry for entry in spark["fields"]}, []
        for field in fields:
            origin = origins.get(field.name, field.name)
            entry = known[origin] | ({"name": field.name, "metadata": {}} if field.name in origins else {})
            if field.type != old.field(origin).type:
                entry["type"] = _SPARK_TYPES[field.type]
            entries.append(entry | {"nullable": entry["nullable"] or field.nullable})
        metadata[_SPARK_SCHEMA] = json.dumps(spark | {"fields": entries}, separators=(",", ":")).encode()
    # pandas would cast a widened column back to its stored integer type, and fail.
    floats = {field.name for field in fields if field.type == pa.float64()}
    with suppress(KeyError, TypeError, ValueError):
        stored = json.loads(metadata[b"pandas"])
        for entry in stored["columns"]:
            if entry["field_name"] in floats and entry["pandas_type"] != "float64":
                entry |= {"pandas_type": "float64", "numpy_type": "float64"}
                metadata[b"pandas"] = json.dumps(stored).encode()
    return pa.schema(fields, metadata)


@contextmanager
def explaining_damage(name: str) -> Iterator[None]:
    """Turn the errors of reading a Parquet file, which a message calls ``name``, into our own."""
    try:
        yield
    except pa.ArrowNotImplementedError as error:
        raise DataError(f"Cannot read {name}: {error}. Export it again with plainer types or compression.") from error
    except (pa.ArrowException, OSError) as error:
        if cause := getattr(error, "strerror", None):
            raise DataError(f"Cannot read {name}: {cause}.") from error
        raise DataError(f"{name[0].upper()}{name[1:]} is truncated or damaged. Copy it again. ({error})") from error
