"""Integers of 128 bits, which Polars writes to Parquet and pyarrow does not know.

Their cells are plain runs of 16 bytes, and only the Arrow schema that is stored in the file's footer calls them
integers. pyarrow refuses that schema, and with it the file. So the schema is shown to pyarrow with a width of 64 bits,
which leaves the cells as bytes, and the true widths are put back when it is written.
"""

import base64
import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Self

import pyarrow as pa
import pyarrow.parquet as pq

_STORED_SCHEMA = re.compile(rb"(?s)ARROW:schema.{2,6}?(/////[\w+/=]+)")
# The numbers of fields and types in Arrow's Message.fbs and Schema.fbs.
_HEADER, _FIELDS, _TYPE_KIND, _TYPE, _CHILDREN, _BIT_WIDTH = 2, 1, 2, 3, 5, 0
_INTEGER = 2


@dataclass(frozen=True)
class WideIntegers:
    """The columns of a file that hold 128-bit integers, at any depth.

    Attributes:
        types: The type of each, with 64-bit integers in place of the wide ones.
        widths: The true widths of all the integers in each of those types.
    """

    types: dict[str, pa.DataType]
    widths: dict[str, list[int]]

    @classmethod
    def read(cls, stream: BinaryIO) -> tuple[Self, pq.FileMetaData]:
        """Find the wide columns of a Parquet file, and return them with metadata that pyarrow accepts."""
        stream.seek(-8, io.SEEK_END)
        stream.seek(-8 - int.from_bytes(stream.read(4), "little"), io.SEEK_END)
        if not (stored := _STORED_SCHEMA.search(footer := stream.read())):
            raise pa.ArrowNotImplementedError("Its schema is of an unknown kind")
        message, widths = bytearray(base64.b64decode(stored[1])), []
        for places in _width_places(message):
            widths.append([message[place] for place in places])
            for place in places:
                message[place] = min(message[place], 64)
        fields = zip(pa.ipc.read_schema(pa.py_buffer(message)), widths, strict=True)
        wide = [(field, bits) for field, bits in fields if 128 in bits]
        metadata = pq.read_metadata(pa.BufferReader(b"PAR1" + footer.replace(stored[1], base64.b64encode(message))))
        return cls({field.name: field.type for field, _ in wide}, {field.name: bits for field, bits in wide}), metadata

    def stored_schema(self, schema: pa.Schema) -> bytes:
        """Return the schema as a footer stores it, with the wide columns in their true types."""
        fields = [field.with_type(self.types.get(field.name, field.type)) for field in schema]
        message = bytearray(pa.schema(fields, schema.metadata).serialize())
        for name, places in zip(schema.names, list(_width_places(message)), strict=True):
            for place, bits in zip(places, self.widths.get(name, ()), strict=False):
                message[place] = bits
        return base64.b64encode(message)


def _width_places(message: bytearray) -> Iterator[list[int]]:
    """Yield, for each column of a serialised schema, the positions of the widths of its integers.

    The schema is a FlatBuffer after a prefix of 8 bytes. Its tables are known here by their positions.
    """

    def number(form: str, place: int) -> int:
        return struct.unpack_from(form, message, place)[0]

    def target(place: int) -> int:
        return place + number("<I", place)

    def slot(table: int, field: int) -> int:
        """Return the position of a table's field, or 0 if it is absent."""
        index, entry = table - number("<i", table), 4 + 2 * field
        offset = number("<H", index + entry) if entry < number("<H", index) else 0
        return offset and table + offset

    def members(table: int, field: int) -> list[int]:
        vector = slot(table, field) and target(slot(table, field))
        return [target(vector + 4 + 4 * at) for at in range(vector and number("<I", vector))]

    def places(field: int) -> list[int]:
        if message[slot(field, _TYPE_KIND)] == _INTEGER:
            return [slot(target(slot(field, _TYPE)), _BIT_WIDTH)]
        return [place for child in members(field, _CHILDREN) for place in places(child)]

    yield from map(places, members(target(slot(target(8), _HEADER)), _FIELDS))
