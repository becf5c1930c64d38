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
from gapweave.cli.options import FileOptions, GapOptions, MethodOptions, ModelOptions, TableOptions
from gapweave.cli.terminal import printable, say
from gapweave.files import formats
from gapweave.files.storage import STANDARD_STREAM, writing
from gapweave.methods.registry import FILLERS, FORECASTERS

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
Horizon = Annotated[int, Option(metavar="N", help="How many rows to forecast after each group's last.")]


def fill(
    path: Input,
    *,
    output: Output = STANDARD_STREAM,
    flags: Annotated[bool, Option("--flags", help="Beside each filled column, add one that marks the fills.")] = False,
    how: MethodOptions,
    which: GapOptions,
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
) -> None:
    """Write the file back with its gaps filled.

    Options that take COLUMNS or VALUES take a list with commas, and can be repeated. What is not given is guessed.
    """
    with _opening(output, path) as stream:
        from gapweave.files.completion import Completion

        method = configure(FILLERS, how.method, how.settings or [])
        source = formats.read(path, file.for_reading(table))
        keywords = table.keywords(source) | which.keywords() | model.keywords(source.frame)
        result = gw.reconstruct(source.frame, method, **keywords)
        notes = formats.write(source, Completion.of(source.frame, result, flags=flags), output, stream)
    say(f"{summary.reading(source)}; {result.time_axis}.")
    for line in summary.filling(result, how.method, [*source.notes, *result.notes, *notes]):
        say(line)


def forecast(
    path: Input,
    *,
    horizon: Horizon,
    output: Output = STANDARD_STREAM,
    with_past: Annotated[bool, Option("--with-past", help="Write the past too, with its gaps filled.")] = False,
    flags: Annotated[bool, Option("--flags", help="Beside each column, add one that marks the new values.")] = False,
    how: MethodOptions,
    which: GapOptions,
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
) -> None:
    """Write the rows that come next, whatever gaps the past has.

    --max-gap, --no-edges and --keep-rows apply to the past that --with-past writes.
    """
    with _opening(output, path) as stream:
        from gapweave.ahead import forecast_rows
        from gapweave.files.completion import Completion
        from gapweave.frames.options import Options

        method = configure(FORECASTERS, how.method, how.settings or [])
        source = formats.read(path, file.for_reading(table))
        keywords = table.keywords(source) | model.keywords(source.frame)
        result = (
            gw.reconstruct(source.frame, method, horizon=horizon, **keywords, **which.keywords())
            if with_past
            else forecast_rows(source.frame, horizon, method, Options(**keywords))
        )
        notes = formats.write(source, Completion.of(source.frame, result, flags=flags), output, stream)
    say(f"{summary.reading(source)}; {result.time_axis}.")
    for line in summary.forecasting(horizon, how.method, result.source_rows, [*source.notes, *result.notes, *notes]):
        say(line)


def compare(
    path: Input,
    *,
    horizon: Horizon,
    output: Output = STANDARD_STREAM,
    method: Annotated[
        list[str], Option("--method", "--methods", metavar="NAMES", help="The forecast methods, with commas.")
    ] = ["weave,seasonal-naive"],  # noqa: B006
    origins: Annotated[int, Option(min=1, metavar="N", help="From how many moments in the past to forecast.")] = 5,
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
) -> None:
    """Backtest forecast methods on the file's own past, and list their errors, the best first."""
    with _opening(output, path) as stream:
        source = formats.read(path, file.for_reading(table))
        names = [name.strip() for option in method for name in option.split(",")]
        keywords = table.keywords(source) | model.keywords(source.frame)
        scores = gw.compare(source.frame, names, horizon=horizon, origins=origins, **keywords)
        failures = scores["failure"][scores["failure"] != ""]
        if len(failures) == len(scores):
            raise gw.DataError(f"Every method failed. {failures.index[0]}: {failures.iloc[0]}")
        if output == STANDARD_STREAM and sys.stdout.isatty():
            stream.write(summary.score_table(scores).encode())
        else:
            formats.write_table(scores.reset_index(), output, stream)
    say(f"{summary.reading(source)}.")
    for note in *source.notes, *scores.attrs["notes"], *(f"{name} failed: {why}" for name, why in failures.items()):
        say(f"Note: {note}")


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
