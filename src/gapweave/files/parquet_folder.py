"""A folder of Parquet files as one table in parts, and a folder that appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NoReturn, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from dask.utils import natural_sort_key

from gapweave.core.atomic import explaining_failure, writing_whole
from gapweave.core.errors import DataError, OptionError
from gapweave.files import hive
from gapweave.files.parquet import frame_of
from gapweave.frames.wording import listed

# Hive gives its files no extension.
_EXTENSIONS = {".parquet", ".pq", ".parq", ""}
_CODECS = {"ZSTD", "GZIP", "BROTLI", "LZ4"}


@dataclass(frozen=True)
class Part:
    """Some row groups of a file. Its ``source`` and its ``target`` are relative to their folders."""

    source: PurePath
    target: PurePath
    row_groups: list[int]
    codec: str


@dataclass(frozen=True)
class ParquetFolder:
    """
    Attributes:
        schema: One that holds every file's columns and types.
        keys: The columns that only the names of folders hold.
    """

    path: Path
    schema: pa.Schema
    keys: dict[str, pd.CategoricalDtype]

    @classmethod
    def opened(cls, path: Path, most_rows: Callable[[int], int]) -> tuple[Self, list[Part], list[str]]:
        """The folder, its parts in order, and a note on any other files. ``most_rows(columns)`` bounds a part."""
        files, others = _files(path)
        schemas: dict[bytes, pa.Schema] = {}
        parts = []
        for name in files:
            with _reading(path / name) as file:
                schemas.setdefault(file.schema_arrow.remove_metadata().serialize().to_pybytes(), file.schema_arrow)
                parts += _parts(name, file.metadata, most_rows(file.metadata.num_columns))
        try:
            first, *rest = schemas.values()
            schema = pa.unify_schemas([first, *rest], promote_options="permissive") if rest else first
        except pa.ArrowException as error:
            raise DataError(f"The files in {path} are not parts of one table. {error}.") from error
        if rest:
            # What pandas noted of one file's types is not true of them all.
            schema = pa.schema([field.with_nullable(True) for field in schema])
        values = pd.DataFrame([hive.keys_of(name) for name in files], dtype=object)
        keys = {key: pd.CategoricalDtype(sorted({*values[key].dropna()})) for key in values if key not in schema.names}
        notes = [f"Not Parquet, and so neither read nor copied: {listed(map(str, others))}."] if others else []
        return cls(path.resolve(), schema, keys), parts, notes

    @property
    def row_labels(self) -> list[str]:
        """The columns in which pandas and Dask keep an index of numbers that has no name."""
        unnamed = (field for field in self.schema if field.name.startswith(("__index_level_", "__null_dask_index__")))
        return [field.name for field in unnamed if pa.types.is_integer(field.type)]

    def table(self, part: Part) -> pa.Table:
        with _reading(self.path / part.source) as file:
            table = file.read_row_groups(part.row_groups, use_threads=False)
            if table.schema.equals(self.schema):
                return table.replace_schema_metadata(self.schema.metadata)
            own = dict(zip(table.column_names, table.columns, strict=True))
            columns = [own.get(field.name, pa.nulls(len(table))).cast(field.type) for field in self.schema]
            return pa.table(columns, schema=self.schema)

    def frame(self, part: Part, table: pa.Table) -> pd.DataFrame:
        frame, values = frame_of(table), hive.keys_of(part.source)
        for key, dtype in self.keys.items():
            frame[key] = pd.Categorical([values.get(key)], dtype=dtype).repeat(len(frame))
        return frame


def _files(folder: Path) -> tuple[list[PurePath], list[PurePath]]:
    """The Parquet files, with part-2 before part-10, and the others. Names such as _SUCCESS and .crc are no data."""

    def refuse(error: OSError) -> NoReturn:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from error

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if "_delta_log" in folders:
            raise DataError(f"{parent} is a Delta table, whose files may hold deleted rows. Export it as Parquet.")
        folders[:] = [name for name in folders if not name.startswith((".", "_")) or "=" in name]
        found += [Path(parent, name) for name in names if not name.startswith((".", "_"))]
    found.sort(key=lambda path: natural_sort_key(str(path)))
    files: list[PurePath] = []
    others: list[PurePath] = []
    for path in found:
        (files if _is_parquet(path) else others).append(path.relative_to(folder))
    if not files:
        raise DataError(f"The folder {folder} holds no Parquet files. To fill another kind of file, name the file.")
    return files, others


def _is_parquet(path: Path) -> bool:
    if path.suffix or not path.is_file():
        return path.suffix.lower() in _EXTENSIONS
    with _explaining(path), path.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def _parts(name: PurePath, metadata: pq.FileMetaData, most_rows: int) -> list[Part]:
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    rows = np.array([group.num_rows for group in groups], dtype=np.int64)
    runs = np.split(np.arange(len(groups)), np.flatnonzero(np.diff((np.cumsum(rows) - rows) // most_rows)) + 1)
    codec = groups[0].column(0).compression if groups and metadata.num_columns else ""
    targets = [name.with_name(f"{name.stem}.{at:05}{name.suffix}") for at in range(len(runs))]
    return [
        Part(name, target if len(runs) > 1 else name, run.tolist(), codec if codec in _CODECS else "SNAPPY")
        for run, target in zip(runs, targets, strict=True)
    ]


@contextmanager
def _reading(path: Path) -> Iterator[pq.ParquetFile]:
    with _explaining(path), path.open("rb") as stream:
        yield pq.ParquetFile(stream)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if cause := getattr(error, "strerror", None):
            raise DataError(f"Cannot read {path}: {cause}.") from error
        raise DataError(f"The Parquet file {path} is truncated or damaged. Copy it again. ({error})") from error


def write_file(table: pa.Table, folder: Path, name: PurePath, codec: str) -> None:
    with explaining_failure(str(name)):
        # Never the folder itself, which a task that outlives a failed run would bring back.
        for parent in reversed(name.parents[:-1]):
            (folder / parent).mkdir(exist_ok=True)
    with writing_whole(folder / name) as stream:
        pq.write_table(table, stream, compression=codec)


@contextmanager
def writing_folder(path: Path, *, never_over: Path) -> Iterator[Path]:
    """A hidden folder that takes the place of ``path`` once the block has ended without an error."""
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
