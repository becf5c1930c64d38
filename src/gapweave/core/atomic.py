"""Files that appear whole or not at all."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gapweave.core.errors import GapweaveError


@contextmanager
def writing_whole(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream whose content takes the place of ``path`` if the block ends without an error."""
    # A device or a pipe cannot be replaced, and a folder fails to open.
    with (
        explaining_failure(str(path)),
        path.open("wb") if path.exists() and not path.is_file() else _replacing(path.resolve()) as stream,
    ):
        yield stream


@contextmanager
def explaining_failure(destination: str) -> Iterator[None]:
    """Turn an error of the operating system into one of ours that names the destination."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GapweaveError(f"Cannot write {destination}: {error.strerror or error}.") from error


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
