"""Reading the bytes of a file or of standard input, up to a limit."""

import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

from gapweave.core.errors import DataError

STANDARD_STREAM = Path("-")
MOST_BYTES = 2_000_000_000
"""The size of the largest input. It is limited because cells are addressed by 32-bit offsets."""


def refuse_if_too_large(size: int) -> None:
    if size > MOST_BYTES:
        raise DataError(f"The input holds more than {MOST_BYTES / 1e9:g} GB. Split it by time or by group.")


def read_bytes(path: Path) -> bytes:
    """Return the content of a file or of standard input, unzipped if it is gzipped."""
    try:
        if path == STANDARD_STREAM:
            content = _read_bounded(sys.stdin.buffer)
        else:
            refuse_if_too_large(path.stat().st_size)
            with path.open("rb") as stream:
                content = _read_bounded(stream)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        return _read_bounded(gzip.GzipFile(fileobj=io.BytesIO(content)))
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"The gzip file is truncated or damaged ({error}). Copy or download it again.") from error


def _read_bounded(stream: BinaryIO | gzip.GzipFile) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(1 << 22):
        content.write(chunk)
        refuse_if_too_large(content.tell())
    return content.getvalue()
