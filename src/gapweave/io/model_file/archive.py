"""The file of a model: a zip archive of one JSON document and its arrays."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gapweave.core.errors import DataError, GapweaveError
from gapweave.core.text import printable

FORMAT, VERSION = "gapweave-model", 2
MOST_BYTES = 2_000_000_000
_DOCUMENT = "model.json"
# Models are written without compression. This leaves room for one that somebody has zipped again.
_MOST_EXPANSION, _ALWAYS_ALLOWED = 20, 16_000_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, TypeError, AttributeError)


def write(stream: BinaryIO, body: dict[str, Any], arrays: Sequence[np.ndarray]) -> None:
    members = [_packed(array) for array in arrays]
    header = {"format": FORMAT, "version": VERSION, "written_by": version("gapweave"), "arrays": len(members)}
    text = json.dumps(header | {"sha256": _digest(body, members)} | body, allow_nan=False).encode()
    if (size := len(text) + sum(map(len, members))) > MOST_BYTES:
        raise DataError(
            f"The model takes {size / 1e9:.1f} GB, and a saved one at most {MOST_BYTES / 1e9:g}. Fit it to less data."
        )
    with zipfile.ZipFile(stream, "w") as zipped:
        # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
        zipped.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        for number, member in enumerate(members):
            zipped.writestr(zipfile.ZipInfo(_member(number)), member)


def read(path: Path) -> tuple[dict[str, Any], list[np.ndarray], int]:
    """Return the document's body, the arrays and the version of the format."""
    try:
        size, stream = path.stat().st_size, path.open("rb")
    except OSError as error:
        raise DataError(f"Cannot read the model {path}: {error.strerror}.") from error
    with stream, refusing_damage(path):
        if stream.read(2) != b"PK":
            raise _not_a_model(path)
        zipped = zipfile.ZipFile(stream)
        if _DOCUMENT not in zipped.namelist():
            raise _not_a_model(path)
        unpacked = sum(member.file_size for member in zipped.infolist())
        if unpacked > min(max(_MOST_EXPANSION * size, _ALWAYS_ALLOWED), MOST_BYTES):
            raise DataError(f"{path} would unpack to {unpacked:,} bytes, far more than a model of its size can hold.")
        document = json.loads(_content(zipped, _DOCUMENT))
        if document["format"] != FORMAT:
            raise _not_a_model(path)
        if document["version"] > VERSION:
            raise newer(f"{path} is in version {document['version']:g} of the format, and this release reads {VERSION}")
        members = [_content(zipped, _member(number)) for number in range(document["arrays"])]
        body = {key: document[key] for key in ("method", "content")}
        if document["sha256"] != _digest(body, members):
            raise ValueError("its checksum does not match")
        return body, [_unpacked(member) for member in members], document["version"]


def newer(finding: str) -> DataError:
    return DataError(f"{printable(finding)}. A newer gapweave wrote it: upgrade gapweave to load it.")


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except GapweaveError:
        raise
    except (*_DAMAGE, RuntimeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(
            f"The model {path} is damaged or cut short ({printable(cause[:200])}). Copy it again, or fit and save anew."
        ) from error


def _not_a_model(path: Path) -> DataError:
    return DataError(f"{path} is not a gapweave model, or is damaged. Imputer.save and fill --save-model write one.")


def _member(number: int) -> str:
    return f"arrays/{number}.npy"


def _content(zipped: zipfile.ZipFile, name: str) -> bytes:
    member = zipped.getinfo(name)
    # Only with these, and with a size to read, does zipfile bound what it unpacks at once.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} has an unusual compression")
    with zipped.open(member) as stream:
        return stream.read(member.file_size)


def _digest(body: dict[str, Any], members: Sequence[bytes]) -> str:
    digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode())
    for member in members:
        digest.update(member)
    return digest.hexdigest()


def _packed(array: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.lib.format.write_array(content, array, version=(1, 0), allow_pickle=False)
    return content.getvalue()


def _unpacked(member: bytes) -> np.ndarray:
    content = io.BytesIO(member)
    np.lib.format.read_magic(content)
    shape, _, kind = np.lib.format.read_array_header_1_0(content)
    if kind.kind not in "biuf" or math.prod(shape) * kind.itemsize != len(member) - content.tell():
        raise ValueError("an array is not the plain numbers that it should be")
    content.seek(0)
    return np.lib.format.read_array(content, allow_pickle=False)
