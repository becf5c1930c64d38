"""A folder of Parquet files as one table in parts, and an output folder that appears whole or not at all."""

import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import BinaryIO, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gapweave.core.atomic import explaining_failure, writing_whole
from gapweave.core.errors import DataError, OptionError
from gapweave.io.parquet import frame_of, hive
from gapweave.io.parquet.listing import parquet_files
from gapweave.io.parquet.storage import STORED_SCHEMAS, ParquetStorage, explaining_damage, metadata_of
from gapweave.tables.wording import listed


@dataclass(frozen=True)
class FilePart:
    """Some row groups of a file. The ``source`` and ``target`` paths are relative to the input and output folders."""

    source: PurePath
    target: PurePath
    row_groups: list[int]
    storage: ParquetStorage


@dataclass(frozen=True)
class ParquetFolder:
    """The table that a folder's files make up together.

    Attributes:
        schema: A schema that can hold the columns and types of every file.
        keys: The columns that are stored only in the names of folders.
    """

    path: Path
    schema: pa.Schema
    keys: dict[str, pd.CategoricalDtype]

    @classmethod
    def open(cls, path: Path, most_rows: Callable[[int], int]) -> tuple[Self, list[FilePart], list[str]]:
        """Return the folder, its parts in order, and notes. ``most_rows(columns)`` bounds the size of a part."""
        files, others = parquet_files(path)
        schemas: dict[bytes, pa.Schema] = {}
        parts = []
        for name in files:
            with _reading(path / name) as (_, file, storage):
                schemas.setdefault(file.schema_arrow.remove_metadata().serialize().to_pybytes(), file.schema_arrow)
                parts += _parts(name, file.metadata, storage, most_rows(file.metadata.num_columns))
        try:
            first, *rest = schemas.values()
            schema = pa.unify_schemas([first, *rest], promote_options="permissive") if rest else first
        except pa.ArrowException as error:
            raise DataError(f"The files in {path} are not parts of one table. {error}.") from error
        if rest:
            schema = pa.schema([field.with_nullable(True) for field in schema])
        values = pd.DataFrame([hive.keys_of(name) for name in files], dtype=object)
        keys = {key: pd.CategoricalDtype(sorted({*values[key].dropna()})) for key in values if key not in schema.names}
        notes = [f"Not Parquet, and so neither read nor copied: {listed(map(str, others))}."] if others else []
        notes += dict.fromkeys(note for part in parts for note in part.storage.notes)
        return cls(path.resolve(), schema, keys), parts, notes

    @property
    def row_labels(self) -> list[str]:
        """The columns in which pandas and Dask keep an index of numbers that has no name."""
        unnamed = (field for field in self.schema if field.name.startswith(("__index_level_", "__null_dask_index__")))
        return [field.name for field in unnamed if pa.types.is_integer(field.type)]

    def table(self, part: FilePart) -> pa.Table:
        """Read a part, with its file's own metadata, in the columns and types that all files share."""
        with _reading(self.path / part.source) as (stream, file, storage):
            table = storage.read(stream, file, part.row_groups, threads=False)
            if file.schema_arrow.equals(self.schema):
                return table
            own = dict(zip(table.column_names, table.columns, strict=True))
            fields = [table.field(field.name) if field.name in storage.int96 else field for field in self.schema]
            columns = [own.get(field.name, pa.nulls(len(table), field.type)).cast(field.type) for field in fields]
            # What other programs noted of this file's columns no longer holds.
            metadata = {key: value for key, value in (metadata_of(file) or {}).items() if key not in STORED_SCHEMAS}
            return pa.table(columns, schema=pa.schema(fields, metadata))

    def frame(self, part: FilePart, table: pa.Table) -> pd.DataFrame:
        """Return a part's table as the library is to see it, with the keys of its folders as columns."""
        # The cast gives INT96 times the same unit in every part.
        frame = frame_of(table.cast(self.schema, safe=False) if part.storage.int96 else table, part.storage)
        values = hive.keys_of(part.source)
        for key, dtype in self.keys.items():
            frame[key] = pd.Categorical([values.get(key)], dtype=dtype).repeat(len(frame))
        return frame


def _parts(name: PurePath, metadata: pq.FileMetaData, storage: ParquetStorage, most_rows: int) -> list[FilePart]:
    rows = np.array([metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)], dtype=np.int64)
    runs = np.split(np.arange(len(rows)), np.flatnonzero(np.diff((np.cumsum(rows) - rows) // most_rows)) + 1)
    targets = [name.with_name(f"{name.stem}.{at:05}{name.suffix}") for at in range(len(runs))]
    return [
        FilePart(name, target if len(runs) > 1 else name, run.tolist(), storage)
        for run, target in zip(runs, targets, strict=True)
    ]


@contextmanager
def _reading(path: Path) -> Iterator[tuple[BinaryIO, pq.ParquetFile, ParquetStorage]]:
    with explaining_damage(f"the Parquet file {path}"), path.open("rb") as stream:
        yield stream, *ParquetStorage.open(stream)


def write_file(table: pa.Table, folder: Path, name: PurePath, storage: ParquetStorage) -> None:
    with explaining_failure(str(name)):
        # The folder itself is not created here, or a task that outlives a failed run would bring it back.
        for parent in reversed(name.parents[:-1]):
            (folder / parent).mkdir(exist_ok=True)
    with writing_whole(folder / name) as stream:
        storage.write(table, stream)


@contextmanager
def writing_folder(path: Path, *, never_over: Path) -> Iterator[Path]:
    """Yield a hidden folder, which takes the place of ``path`` if the block ends without an error."""
    target = path.resolve()
    if target.is_relative_to(never_over.resolve()):
        raise OptionError(f"The output {path} is, or is in, the input, which is never changed. Give -o another name.")
    hidden = target.with_name(f".gapweave-{secrets.token_hex(4)}.partial")
    with explaining_failure(str(path)):
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise OptionError(
                f"The output {path} exists, and is not an empty folder. Remove it, or give -o a new name."
            )
        hidden.mkdir()
    try:
        yield hidden
        with explaining_failure(str(path)):
            # A worker that was killed leaves what it had begun to write.
            for begun in list(hidden.rglob(".*")):
                begun.unlink()
            if target.exists():
                shutil.copymode(target, hidden)
                target.rmdir()
            hidden.rename(target)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
