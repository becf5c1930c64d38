"""The commands that read a file."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import gapweave as gw
from gapweave.cli import summary
from gapweave.cli.methods import MethodOptions
from gapweave.cli.options import (
    AddedOptions,
    Categorical,
    Circular,
    ClusterOptions,
    Cumulative,
    DriverOptions,
    FileOptions,
    GapOptions,
    Groups,
    HidingOptions,
    MaxGap,
    ModelOptions,
    TableOptions,
    given,
    split,
)
from gapweave.cli.terminal import say
from gapweave.core.errors import DataError, GapweaveError, OptionError
from gapweave.io import formats
from gapweave.io.inputs import STANDARD_STREAM
from gapweave.io.options import AddedColumns
from gapweave.io.outputs import Outputs, into_folder, refuse_clashes
from gapweave.methods.registry import FILLERS, FORECASTERS
from gapweave.tables.wording import counted, listed

if TYPE_CHECKING:
    import pandas as pd

    from gapweave.io.job import Destinations, FileJob


def _path_option(*names: str, help: str, metavar: str = "FILE") -> Any:
    return Option(*names, metavar=metavar, help=help, readable=False, show_default=False)


_INPUT_HELP = "Delimited text, gzipped or not, Parquet, xlsx or NetCDF; - for standard input."
Input = Annotated[Path, Argument(metavar="IN", readable=False, help=_INPUT_HELP)]
Inputs = Annotated[list[Path], Argument(metavar="IN...", readable=False, help=_INPUT_HELP)]
Output = Annotated[
    Path,
    _path_option(
        "--output",
        "-o",
        metavar="OUT",
        help="Its extension names the format: .parquet, .xlsx, .nc, .gz, or else text. Without it, standard output.",
    ),
]
Report = Annotated[Path | None, _path_option(help="Write a page of HTML with pictures and the errors to expect.")]
Aggregate = Annotated[
    tuple[str, Path] | None,
    _path_option(metavar="PERIOD FILE", help="Write sums by day, week, month, year or all; or means, as in day:mean."),
]
SaveModel = Annotated[Path | None, _path_option(help="Save what was learned, for --model.")]


def fill(
    paths: Inputs,
    *,
    output: Output = STANDARD_STREAM,
    added: AddedOptions,
    report: Report = None,
    summary_path: Annotated[Path | None, _path_option("--summary", help="Write the summary as JSON.")] = None,
    aggregate: Aggregate = None,
    save_model: SaveModel = None,
    model_path: Annotated[Path | None, _path_option("--model", help="Fill with a saved model; fit nothing.")] = None,
    how: MethodOptions,
    which: GapOptions,
    drivers: DriverOptions,
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
    cluster: ClusterOptions,
) -> None:
    """Write the file back with its gaps filled. IN may also be many files, or a folder of Parquet files.

    OUT is then a folder. For many files, so are --report and --save-model.

    Options that take COLUMNS or VALUES take a list with commas, and can be repeated. What is not given is guessed.
    """
    from gapweave.io.job import Destinations

    job = _job(how.configured(FILLERS) if given(how) else None, model_path, added, which, drivers, model, table, file)
    period, aggregate_path = aggregate or (None, None)
    to = Destinations(
        output=output, report=report, summary=summary_path, save_model=save_model, aggregate=aggregate_path
    )
    job = replace(job, period=period, cluster=given(cluster))
    if len(paths) > 1 or into_folder(paths[0], output):
        _fill_many(job, paths, to)
    else:
        say(*summary.lines(job.run(paths[0], to)))


def _fill_many(job: "FileJob", paths: list[Path], to: "Destinations") -> None:
    from gapweave.io.batch import run_on_files

    failed = []
    for path, outcome in run_on_files(job, paths, to, lambda outcome: list(summary.lines(outcome))):
        if isinstance(outcome, GapweaveError):
            failed.append(path.name)
        say(*(f"{path}: {line}" for line in ([f"Error: {outcome}"] if isinstance(outcome, GapweaveError) else outcome)))
    written = f"{len(paths) - len(failed):,} of {counted(len(paths), 'file')} to {to.output}"
    if failed:
        raise GapweaveError(f"Wrote {written}. These failed: {listed(failed)}.")
    say(f"Wrote {written}.")


def forecast(
    path: Input,
    *,
    horizon: Annotated[
        int | None,
        Option(metavar="N", help="How many rows to forecast after each group's last; optional with --model."),
    ] = None,
    output: Output = STANDARD_STREAM,
    with_past: Annotated[bool, Option("--with-past", help="Write the past too, with its gaps filled.")] = False,
    added: AddedOptions,
    report: Report = None,
    aggregate: Aggregate = None,
    save_model: SaveModel = None,
    model_path: Annotated[
        Path | None, _path_option("--model", help="Forecast with a saved model; fit nothing.")
    ] = None,
    how: MethodOptions,
    which: GapOptions,
    drivers: DriverOptions,
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
) -> None:
    """Write the rows that come next, whatever gaps the past has.

    --max-gap, --no-edges and --keep-rows apply to the past that --with-past writes and --report shows.
    """
    if horizon is None and not model_path:
        raise OptionError("Say how many rows to forecast with --horizon, or give a saved --model.")
    from gapweave.io.job import Destinations

    job = _job(
        how.configured(FORECASTERS) if given(how) else None, model_path, added, which, drivers, model, table, file
    )
    if horizon is None:
        horizon = (job.fitted and job.fitted.horizon) or 1
    period, aggregate_path = aggregate or (None, None)
    to = Destinations(output=output, report=report, save_model=save_model, aggregate=aggregate_path)
    outcome = replace(job, period=period, horizon=horizon, with_past=with_past).run(path, to)
    say(f"{summary.input_phrase(outcome.shape, outcome.description)}; {outcome.result.time_axis}.")
    name = FORECASTERS.name_of((job.fitted and job.fitted.forecaster) or FORECASTERS.resolve(job.method or "weave"))
    say(summary.forecasting(horizon, name, outcome.rows), *summary.noted(outcome.notes))


def compare(
    path: Input,
    *,
    output: Output = STANDARD_STREAM,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            "--methods",
            metavar="NAMES",
            help="By default weave,gaussian,linear,locf; with --horizon, weave,seasonal-naive.",
        ),
    ] = None,
    hiding: HidingOptions,
    max_gap: MaxGap = None,
    drivers: DriverOptions,
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
) -> None:
    """Rank methods by their error on readings that are hidden from them, the best first."""
    refuse_clashes({"the input": path, **drivers.files().paths}, {"-o": output})
    with Outputs(formats.checked(output)) as outputs:
        source = formats.read(path, file.for_reading(table.by, table.across))
        keywords = table.keywords(source.frame, source.decimal) | model.keywords(source.frame) | given(hiding)
        keywords |= drivers.files().keywords(file.for_reading(table.by).text_columns)
        names = methods and [name for option in methods for name in split(option)]
        scores = gw.compare(source.data, names, max_gap=max_gap, **keywords)
        failures = [f"{name} failed: {why}" for name, why in scores["failure"].items() if why]
        if len(failures) == len(scores):
            raise DataError(f"Every method failed. {scores.index[0]}: {scores['failure'].iloc[0]}")
        _write_table(outputs, output, scores.reset_index(), summary.score_table)
    say(f"{summary.input_phrase(source.frame.shape, source.description)}.")
    say(*summary.noted([*source.notes, *scores.attrs["notes"], *failures]))


def gaps(path: Input, *, output: Output = STANDARD_STREAM, table: TableOptions, file: FileOptions) -> None:
    """List the gaps, one a row: column, start, end and length. A picture of them goes to standard error."""
    refuse_clashes({"the input": path}, {"-o": output})
    with Outputs(formats.checked(output)) as outputs:
        from gapweave.pipeline.resampling.table import read_at_step
        from gapweave.report.terminal import gap_picture
        from gapweave.tables.options import Options
        from gapweave.tables.wanted import gap_table

        source = formats.read(path, file.for_reading(table.by, table.across))
        parsed = read_at_step(source.data, Options(**table.keywords(source.frame, source.decimal)))[0]
        found = gap_table(parsed)
        picture = gap_picture(parsed, shutil.get_terminal_size().columns, sys.stderr.encoding or "utf-8")
        _write_table(outputs, output, found, summary.gap_table)
    say(f"{summary.input_phrase(source.frame.shape, source.description)}; {parsed.time_axis}.")
    say(*summary.noted([*source.notes, *parsed.notes]), *picture.splitlines(), summary.gap_counts(found))


def screen(
    path: Input,
    *,
    output: Output = STANDARD_STREAM,
    circular: Circular = None,
    cumulative: Cumulative = None,
    categorical: Categorical = None,
    groups: Groups = None,
    table: TableOptions,
    file: FileOptions,
) -> None:
    """List the readings that seem wrong, one run a row: spikes, stuck runs, dropouts, interpolation, steps, drifts."""
    refuse_clashes({"the input": path}, {"-o": output})
    with Outputs(formats.checked(output)) as outputs:
        source = formats.read(path, file.for_reading(table.by, table.across))
        kinds = ModelOptions(circular=circular, cumulative=cumulative, categorical=categorical, groups=groups)
        found = gw.screen(source.frame, **table.keywords(source.frame, source.decimal), **kinds.keywords(source.frame))
        _write_table(outputs, output, found, summary.suspect_table)
    say(f"{summary.input_phrase(source.frame.shape, source.description)}.")
    say(*summary.noted([*source.notes, *found.attrs["notes"]]), summary.suspect_counts(found))


def _job(
    method: Any,
    model_path: Path | None,
    added: AddedOptions,
    which: GapOptions,
    drivers: DriverOptions,
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
) -> "FileJob":
    if which.keep_rows and (table.until or table.step):
        raise OptionError("--keep-rows does not go with --until or --step, which add rows.")
    from gapweave.io.job import FileJob

    def keywords(frame: "pd.DataFrame", decimal: str) -> dict[str, Any]:
        return table.keywords(frame, decimal) | which.keywords() | model.keywords(frame)

    reading = file.for_reading(table.by, table.across)
    return FileJob(
        keywords=keywords,
        method=method,
        model=model_path,
        reading=reading,
        side_files=drivers.files(),
        added=AddedColumns(**vars(added)),
    )


def _write_table(outputs: Outputs, output: Path, table: "pd.DataFrame", aligned: Callable[[Any], str]) -> None:
    """Write the table as data or, to a terminal, as the function ``aligned`` lays it out."""
    with outputs.to(output) as stream:
        if output == STANDARD_STREAM and sys.stdout.isatty():
            stream.write(aligned(table).encode())
        else:
            formats.write_table(table, output, stream)
