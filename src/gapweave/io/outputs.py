"""Output files, which appear whole or not at all, and never replace an input or each other."""

import io
import os
import stat
import sys
from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from gapweave.core.atomic import explaining_failure, writing_whole
from gapweave.core.errors import OptionError
from gapweave.core.text import printable
from gapweave.io.inputs import STANDARD_STREAM

_STANDARD_INPUT, _STANDARD_OUTPUT = 0, 1


def refuse_clashes(inputs: Mapping[str, Path | None], outputs: Mapping[str, Path | None]) -> None:
    """Refuse an output that would overwrite an input or another output.

    The keys of ``inputs`` are what a message calls them, and the keys of ``outputs`` are their options.
    """
    taken = [
        (path, _identity(path, _STANDARD_INPUT), f"{name}, which is never overwritten")
        for name, path in inputs.items()
        if path
    ]
    for option, path in outputs.items():
        if path is None:
            continue
        with explaining_failure(_name(path)):
            identity = _identity(path, _STANDARD_OUTPUT)
        for other, known, name in taken:
            if identity is not None and identity == known:
                raise OptionError(f"{option} would write to {_name(path)}, but that is {name}. Give it another name.")
            if STANDARD_STREAM not in (path, other) and Path(os.path.realpath(other)) in _folders_of(path):
                raise OptionError(f"{option} would write into {other}, but that is {name}. Give it another place.")
        taken.append((path, identity, f"where {option} writes"))


def into_folder(path: Path, output: Path) -> bool:
    """Whether one file is to be written into an existing folder, as when a pattern for many files matches just one."""
    return STANDARD_STREAM not in (path, output) and output.is_dir() and not path.is_dir()


def _identity(path: Path, descriptor: int) -> Hashable:
    """Return a value that is the same under every name of a file, or None for a device such as /dev/null."""
    try:
        status = os.fstat(descriptor) if path == STANDARD_STREAM else path.stat()
    except OSError:
        return os.path.realpath(path)
    if path == STANDARD_STREAM and not stat.S_ISREG(status.st_mode):
        return descriptor
    return None if stat.S_ISCHR(status.st_mode) else (status.st_dev, status.st_ino)


def _folders_of(path: Path) -> list[Path]:
    return list(Path(os.path.realpath(path)).parents)


def _name(path: Path) -> str:
    return "standard output" if path == STANDARD_STREAM else str(path)


class Outputs(ExitStack):
    """The open outputs of a command, of which all are kept or none.

    Open them before any long work, so that an unwritable path is refused at once.
    """

    def __init__(self, *paths: Path | None) -> None:
        super().__init__()
        with ExitStack() as opened:
            self.streams = {path: opened.enter_context(_writing(path)) for path in paths if path}
            self.push(opened.pop_all())

    @contextmanager
    def to(self, path: Path) -> Iterator[BinaryIO]:
        """Yield one output's stream. It is then flushed, so that a full disk shows before any file is replaced."""
        with explaining_failure(_name(path)):
            yield self.streams[path]
            self.streams[path].flush()


@contextmanager
def _writing(path: Path) -> Iterator[BinaryIO]:
    with _standard_output() if path == STANDARD_STREAM else writing_whole(path) as stream:
        if not stream.isatty():
            yield stream
            return
        yield (held := io.BytesIO())
        lines = held.getvalue().decode(errors="replace").splitlines()
        stream.write("".join("\t".join(map(printable, line.split("\t"))) + "\n" for line in lines).encode())
        stream.flush()


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED a write may stop short and raise nothing.
        with explaining_failure("standard output"), open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            yield stream
    else:
        yield sys.stdout.buffer
