"""The commands that read a file."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Argument, Option

import gapweave as gw
from gapweave.cli import summary
from gapweave.cli.methods import configure
from gapweave.cli.options import FileOptions, FillOptions, TableOptions
from gapweave.cli.terminal import printable, say
from gapweave.files import formats
from gapweave.files.storage import STANDARD_STREAM, writing

Input = Annotated[
    Path,
    Argument(
        metavar="IN", readable=False, help="Delimited text, gzipped or not, Parquet or xlsx; - for standard input."
    ),
]
Output = Annotated[
    Path,
    Option(
        "--output",
        "-o",
        metavar="OUT",
        readable=False,
        show_default=False,
        help="Its extension names the format: .parquet, .xlsx, .gz, or else text. Without it, standard output.",
    ),
]


def fill(
    path: Input,
    *,
    output: Output = STANDARD_STREAM,
    flags: Annotated[bool, Option("--flags", help="Beside each filled column, add one that marks the fills.")] = False,
    how: FillOptions,
    table: TableOptions,
    file: FileOptions,
) -> None:
    """Write the file back with its gaps filled.

    Options that take COLUMNS or VALUES take a list with commas, and can be repeated. What is not given is guessed.
    """
    with _opening(output, path) as stream:
        from gapweave.files.completion import Completion

        method = configure(how.method, how.settings or [])
        source = formats.read(path, file.for_reading(table))
        result = gw.reconstruct(source.frame, method, **table.keywords(source), **how.keywords(source.frame))
        notes = formats.write(source, Completion.of(source.frame, result, flags=flags), output, stream)
    say(f"{summary.reading(source)}; {result.time_axis}.")
    for line in summary.filling(result, how.method, [*source.notes, *result.notes, *notes]):
        say(line)


def gaps(path: Input, *, output: Output = STANDARD_STREAM, table: TableOptions, file: FileOptions) -> None:
    """List the gaps, one a row: column, start, end and length."""
    with _opening(output, path) as stream:
        source = formats.read(path, file.for_reading(table))
        found = gw.gaps(source.frame, **table.keywords(source))
        if output == STANDARD_STREAM and sys.stdout.isatty():
            stream.write(summary.gap_table(found).encode())
        else:
            formats.write_table(found, output, stream)
    say(f"{summary.reading(source)}.")
    for line in summary.gap_counts(found, source.notes):
        say(line)


@contextmanager
def _opening(output: Path, path: Path) -> Iterator[BinaryIO]:
    formats.extension_of(output)
    with writing(output, never_over=path) as stream:
        if not stream.isatty():
            yield stream
            return
        yield (held := io.BytesIO())
        lines = held.getvalue().decode(errors="replace").splitlines()
        stream.write("".join("\t".join(map(printable, line.split("\t"))) + "\n" for line in lines).encode())
