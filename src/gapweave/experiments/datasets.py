"""The public data sets, from their publishers or from a local folder.

A download is checked against its SHA-256 and cached. A local folder may hold the publisher's files directly, or in
the subfolders ``aqi36``, ``ett`` and ``activity``.
"""

import hashlib
import io
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from gapweave.core.errors import DataError


@dataclass(frozen=True)
class PublishedFile:
    """A published file and its checksum. If ``url`` is a zip archive that holds it, that has a checksum too."""

    subfolder: str
    path: str
    sha256: str
    url: str
    archive_sha256: str | None = None

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def download_name(self) -> str:
        return PurePosixPath(self.url).name


AIR_QUALITY_GAPPY = PublishedFile(
    "aqi36",
    "Code/STMVL/SampleData/pm25_missing.txt",
    "3f991eab5bbc5e644e61360e6b71ce45179c86cf650b3bb9a53771d8f9953fe3",
    "https://www.microsoft.com/en-us/research/wp-content/uploads/2016/06/STMVL-Release.zip",
    "d238fb6a605ef43f96b4428df62ad0ae1e330230f5b1cba62888af7bae3f1700",
)
AIR_QUALITY_TRUTH = replace(
    AIR_QUALITY_GAPPY,
    path="Code/STMVL/SampleData/pm25_ground.txt",
    sha256="8f77b738ae4c50621705a308e606e6229564ad7ad20358986bd6031355f0ab5f",
)
ETT = PublishedFile(
    "ett",
    "ETT-small/ETTh1.csv",
    "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066",
    "https://raw.githubusercontent.com/zhouhaoyi/ETDataset/main/ETT-small/ETTh1.csv",
)
ACTIVITY = PublishedFile(
    "activity",
    "ConfLongDemo_JSI.txt",
    "1fbc965b8d7faf499ea854428b2138132d94e6a26404bc8e4b0c62144f513e8a",
    "https://archive.ics.uci.edu/ml/machine-learning-databases/00196/ConfLongDemo_JSI.txt",
)
_RECONSTRUCTED_ACTIVITY = "reconstructed.csv.gz"
_ACTIVITY_FIELDS = ("sequence", "tag", "timestamp", "date", "x", "y", "z", "activity")
_ACTIVITY_TYPES = {"sequence": str, "tag": str, "x": float, "y": float, "z": float}
_ETT_ROWS = 8760


def air_quality(folder: Path | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load hourly PM2.5 at 36 Beijing stations (Yi et al. 2016): the table to fill, and its ground truth."""
    gappy, truth = (_timed_table(source, folder) for source in (AIR_QUALITY_GAPPY, AIR_QUALITY_TRUTH))
    if gappy.shape != truth.shape:
        raise DataError(f"The two air-quality files differ in size, {gappy.shape} and {truth.shape}. Fetch both again.")
    return gappy, truth


def ett(folder: Path | None = None, rows: int | None = _ETT_ROWS) -> pd.DataFrame:
    """Load ETTh1 (Zhou et al. 2021), by default its first year: a transformer's hourly loads and oil temperature."""
    return _timed_table(ETT, folder).iloc[:rows]


def activity(folder: Path | None = None) -> pd.DataFrame:
    """Load the positions of tags worn by five people (Vidulin et al., UCI 196): sequence, tag, x, y, z, in time order.

    A folder without the publisher's file may hold those columns, under a header, in ``reconstructed.csv.gz``.
    """
    columns = {"usecols": list(_ACTIVITY_TYPES), "dtype": _ACTIVITY_TYPES}
    if folder and not _find(folder, ACTIVITY, ACTIVITY.name):
        copy = _find(folder, ACTIVITY, _RECONSTRUCTED_ACTIVITY)
        if copy:
            return _parse(copy.name, copy.read_bytes(), "reconstructed", compression="gzip", **columns)
    return _table(ACTIVITY, folder, names=_ACTIVITY_FIELDS, **columns)


def _timed_table(source: PublishedFile, folder: Path | None) -> pd.DataFrame:
    table = _table(source, folder, index_col=0, parse_dates=True)
    if not isinstance(table.index, pd.DatetimeIndex) or table.select_dtypes("number").shape != table.shape:
        raise DataError(f"{source.name} should hold a column of times and then numbers. Fetch it from {source.url}.")
    return table.astype(float)


def _table(source: PublishedFile, folder: Path | None, **options: Any) -> pd.DataFrame:
    path = _download(source) if folder is None else _local(source, folder)
    content = path.read_bytes() if path.name == source.name else _unzipped(path, source)
    caveat = "" if hashlib.sha256(content).hexdigest() == source.sha256 else "not the publisher's file"
    return _parse(source.name, content, caveat, **options)


def _parse(name: str, content: bytes, caveat: str, **options: Any) -> pd.DataFrame:
    """Parse a table, and put in ``attrs["caveat"]`` any warning to print beside the figures that come from it."""
    try:
        table = pd.read_csv(io.BytesIO(content), **options)
    except (ValueError, OSError, EOFError) as error:
        raise DataError(f"{name} is not laid out as its publisher's file is. Fetch it again.") from error
    table.attrs["caveat"] = caveat
    return table


def _unzipped(archive: Path, source: PublishedFile) -> bytes:
    try:
        return zipfile.Path(archive, source.path).read_bytes()
    except (zipfile.BadZipFile, FileNotFoundError, KeyError) as error:
        raise DataError(f"{archive} is not a zip archive that holds {source.path}. Fetch it again.") from error


def _find(folder: Path, source: PublishedFile, *names: str) -> Path | None:
    paths = (parent / name for name in names for parent in (folder, folder / source.subfolder))
    return next(filter(Path.is_file, paths), None)


def _local(source: PublishedFile, folder: Path) -> Path:
    path = _find(folder, source, source.name, source.path, source.download_name)
    if path is None:
        places = f"{folder} or {folder / source.subfolder}"
        raise DataError(f"There is no {source.name} in {places}. It comes from {source.url}.")
    return path


def _download(source: PublishedFile) -> Path:
    import pooch

    cache = pooch.os_cache("gapweave")
    try:
        return Path(pooch.retrieve(source.url, source.archive_sha256 or source.sha256, source.download_name, cache))
    except (OSError, ValueError) as error:
        cause = "its checksum has changed" if type(error) is ValueError else type(error).__name__
        advice = "Save it in a folder yourself, and name that folder with --data."
        raise DataError(f"Could not download {source.url} ({cause}). {advice}") from error
