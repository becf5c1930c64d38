"""Bytes in and out: standard streams, gzip, and output that appears whole or not at all."""

import errno
import gzip
import io
import os
import secrets
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gapweave.core.errors import DataError, GapweaveError, OptionError

STANDARD_STREAM = Path("-")
MOST_BYTES = 2_000_000_000
"""Cells are addressed by 32-bit offsets."""


def refuse_if_too_large(size: int) -> None:
    if size > MOST_BYTES:
        raise DataError(f"The input holds more than {MOST_BYTES / 1e9:g} GB. Split it by time or by group.")


def read_bytes(path: Path) -> bytes:
    """The content of a file or of standard input, unzipped if it is gzipped."""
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


@contextmanager
def writing(path: Path, *, never_over: Path) -> Iterator[BinaryIO]:
    """A stream to ``path``. Enter it before long work, so that an unwritable path is refused at once."""
    if path == STANDARD_STREAM:
        with _explaining("to standard output"), _standard_output() as stream:
            yield stream
        return
    with _explaining(str(path)):
        if path.exists() and not path.is_file():
            # A device or a pipe cannot be replaced, and a folder fails to open.
            with path.open("wb") as stream:
                yield stream
            return
        if path.exists() and _is_same_file(path, never_over):
            raise OptionError(f"The output {path} is the input, which is never overwritten. Give -o another name.")
        with _replacing(path.resolve()) as stream:
            yield stream


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED a write may stop short and raise nothing.
        with io.BufferedWriter(io.FileIO(sys.stdout.fileno(), "w", closefd=False)) as stream:
            yield stream
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


@contextmanager
def _explaining(destination: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GapweaveError(f"Cannot write {destination}: {error.strerror or error}.") from error


def _is_same_file(output: Path, source: Path) -> bool:
    if source == STANDARD_STREAM:
        return os.path.samestat(output.stat(), os.fstat(0))
    return source.exists() and output.samefile(source)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "It is read-only")
    partial = path.with_name(f".gapweave-{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as stream:
            if path.exists():
                partial.chmod(stat.S_IMODE(path.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
