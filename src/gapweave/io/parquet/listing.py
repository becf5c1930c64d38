"""The files of a folder that make up its table.

The rows of a file that was skipped would be taken for a gap and replaced by fills. So a file is skipped only if it
evidently holds no rows, and a folder with any other file that is not Parquet is refused.
"""

import os
import re
from pathlib import Path, PurePath
from typing import NoReturn

from dask.utils import natural_sort_key

from gapweave.core.errors import DataError
from gapweave.io.parquet.storage import explaining_damage
from gapweave.tables.wording import listed

_PARQUET_NAME = re.compile(r"(?i)\.(parquet|parq|pq)\b")
_NO_DATA_NAME = re.compile(
    r"(?i)(readme|licen[cs]e|changelog)(\.txt)?|thumbs\.db|desktop\.ini|(.*\.)?manifest(\.json)?"
    r"|.*\.(md|rst|pdf|png|jpe?g|svg|py|ipynb|r|sh|sql|ya?ml|toml|crc|md5|sha\d+)"
)
_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie*", "Iceberg": "metadata/*.metadata.json*"}
"""For each table format, what shows that a folder is the root of such a table."""


def parquet_files(folder: Path) -> tuple[list[PurePath], list[PurePath]]:
    """Return the Parquet files, with part-2 before part-10, and the files that hold no rows.

    Names that begin with a dot or an underscore, such as _SUCCESS, are in neither list.
    """

    def refuse(error: OSError) -> NoReturn:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from error

    # The folder may be a single partition of such a table, or the folder in which Iceberg keeps its data.
    inner = folder.resolve()
    while "=" in inner.name or inner.name == "data":
        _refuse_table_format(inner := inner.parent)
    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        _refuse_table_format(Path(parent))
        folders[:] = [name for name in folders if not name.startswith((".", "_")) or "=" in name]
        found += [Path(parent, name) for name in names if not name.startswith((".", "_"))]
    files: list[PurePath] = []
    skipped: list[PurePath] = []
    unreadable: list[PurePath] = []
    for path in sorted(found, key=lambda path: natural_sort_key(str(path))):
        start = _start_of(path)
        kind = files if start.startswith(b"PAR1") else skipped if _holds_no_rows(path, start) else unreadable
        kind.append(path.relative_to(folder))
    if not files:
        raise DataError(f"The folder {folder} holds no Parquet files. To fill another kind of file, name the file.")
    if unreadable:
        raise DataError(
            f"The folder {folder} has files that are not plain Parquet, and any rows in them would be taken for gaps: "
            f"{listed(map(str, unreadable))}. Unpack or convert those that are part of the table. Move the others "
            "away, or begin their names with _."
        )
    return files, skipped


def _refuse_table_format(folder: Path) -> None:
    for name, log in _LOGS.items():
        if any(folder.glob(log)):
            raise DataError(
                f"{folder} is a table in the {name} format, whose files may hold deleted and outdated rows. Export "
                "its current rows as plain Parquet to another folder."
            )


def _start_of(path: Path) -> bytes:
    with explaining_damage(str(path)):
        if path.exists() and not path.is_file():
            return b""  # Opening a pipe would wait for its writer.
        with path.open("rb") as stream:
            return stream.read(1 << 16)


def _holds_no_rows(path: Path, start: bytes) -> bool:
    """Tell documents, scripts and checksums by their names, and notes and markers by having no digit."""
    if _NO_DATA_NAME.fullmatch(path.name):
        return True
    return not _PARQUET_NAME.search(path.name) and not re.search(rb"[\d\0]", start)
