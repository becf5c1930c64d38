"""Choosing the format of an input by its first bytes, and of an output by its extension.

The module for a format is imported only when it is used.
"""

import gzip
import re
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from gapweave.core.errors import DataError, OptionError
from gapweave.io.inputs import read_bytes
from gapweave.io.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from gapweave.io.completion import Completion
    from gapweave.io.input_file import InputFile

_MODULE_OF_EXTENSION = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "workbook", ".nc": "netcdf", ".nc4": "netcdf"}
_UNSUPPORTED = {".xls", ".xlsm", ".xlsb", ".ods", ".json", ".jsonl", ".feather", ".arrow", ".h5", ".pkl", ".npy"}
_UNSUPPORTED |= {".zip", ".bz2", ".xz", ".zst", ".db", ".sqlite", ".sqlite3", ".hdf5", ".orc", ".avro"}
_EXPORT = "Export its table as CSV, Parquet or xlsx."
_UNPACK = "Unpack it first."
_OTHER_FORMATS = {
    rb"SQLite format 3\0": ("an SQLite database", _EXPORT),
    rb".{8}DUCK.\0\0": ("a DuckDB database", _EXPORT),
    rb".{4}Standard (Jet|ACE) DB": ("an Access database", _EXPORT),
    rb"MATLAB \d\.\d MAT-file": ("a MATLAB file", _EXPORT),
    rb"\x93NUMPY": ("a NumPy array", _EXPORT),
    rb"ARROW1\0|FEA1\0": ("an Arrow or Feather file", _EXPORT),
    rb"Obj\x01": ("an Avro file", _EXPORT),
    rb"%PDF-": ("a PDF document", _EXPORT),
    rb"\xd0\xcf\x11\xe0.*" + re.escape("EncryptedPackage".encode("utf-16-le")): (
        "a password-protected workbook",
        "Save it without the password.",
    ),
    rb"\xd0\xcf\x11\xe0|\x09[\0\2\4\x08][\4\6\x08\x10]\0\0": (
        "an old Excel workbook (.xls)",
        "Save it as xlsx or CSV.",
    ),
    rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis": ("an OpenDocument file (.ods)", "Save it as xlsx or CSV."),
    rb"BZh[1-9]1AY": ("compressed with bzip2", _UNPACK),
    rb"\xfd7zXZ": ("compressed with xz", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", _UNPACK),
    rb"7z\xbc\xaf": ("a 7-Zip archive", _UNPACK),
}
"""How the files begin that are not read, with what a message calls them and what it advises."""
_MARKUP = re.compile(rb'\s*(\[?\s*\{\s*"|<\?xml|<!doctype|<html)', re.I)


def read(path: Path, options: ReadOptions) -> "InputFile":
    content = read_bytes(path)
    if not content:
        raise DataError("The file is empty.")
    for start, (name, advice) in _OTHER_FORMATS.items():
        if re.match(start, content, re.DOTALL):
            raise DataError(f"The file is {name}, which gapweave does not read. {advice}")
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:100]):
        from gapweave.io.parquet import ParquetFile

        return ParquetFile(content)
    if re.match(rb"CDF[\1\2\5]|\x89HDF\r\n", content):
        from gapweave.io.netcdf import NetcdfFile

        return NetcdfFile(content)
    if content.startswith(b"PK\x03\x04"):
        from gapweave.io.workbook import WorkbookFile

        return WorkbookFile(content, options)
    if _MARKUP.match(content):
        raise DataError("The file is JSON, XML or a web page, not a table. Export it as CSV, Parquet or xlsx.")
    from gapweave.io.delimited import DelimitedFile

    return DelimitedFile(content, options)


def checked(output: Path) -> Path:
    """Return the path, or refuse it if its extension names a format that cannot be written."""
    if (extension := _extension_of(output)) in _UNSUPPORTED:
        raise OptionError(f"Cannot write {extension} files. End the output's name in .csv, .csv.gz, .parquet or .xlsx.")
    return output


def refuse_if_no_dataset(source: "InputFile | None", output: Path) -> None:
    if _module_for(output).endswith("netcdf") and type(source).__module__ != _module_for(output):
        raise OptionError("Only a filled NetCDF file is written as NetCDF. End the output's name in .csv or .parquet.")


def write(source: "InputFile", completion: "Completion", path: Path, stream: BinaryIO) -> tuple[str, ...]:
    """Write to the stream in the format that the path names, and return notes for the user."""
    if type(source).__module__ != _module_for(path) or (completion.is_resampled and not source.takes_new_times):
        write_table(completion.table(), path, stream)
        return ()
    if completion.templates and not source.takes_new_times:
        write_table(completion.table(), path, stream)
        return ("The forecasts are new columns, so only the table was written, without the rest of the input file.",)
    with _compressing(path, stream) as target:
        return source.write(completion, target)


def write_table(table: "pd.DataFrame", path: Path, stream: BinaryIO) -> None:
    """Write a plain table, with one row of names."""
    refuse_if_no_dataset(None, path)
    dialect = {"separator": "\t"} if _extension_of(path) == ".tsv" else {}
    with _compressing(path, stream) as target:
        import_module(_module_for(path)).write_table(table, target, **dialect)


def _extension_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _module_for(path: Path) -> str:
    return f"gapweave.io.{_MODULE_OF_EXTENSION.get(_extension_of(path), 'delimited')}"


def _compressing(path: Path, stream: BinaryIO) -> AbstractContextManager[Any]:
    if path.suffix.lower() != ".gz":
        return nullcontext(stream)
    return gzip.GzipFile("", "wb", compresslevel=4, fileobj=stream, mtime=0)
