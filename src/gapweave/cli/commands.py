"""The commands that read a file."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import gapweave as gw
from gapweave.cli import summary
from gapweave.cli.methods import MethodOptions
from gapweave.cli.options import (
    AddedOptions,
    ClusterOptions,
    FileOptions,
    GapOptions,
    HidingOptions,
    MaxGap,
    ModelOptions,
    TableOptions,
    given,
    split,
)
from gapweave.cli.terminal import say
from gapweave.core.errors import DataError, OptionError
from gapweave.io import formats
from gapweave.io.inputs import STANDARD_STREAM
from gapweave.io.outputs import Outputs, refuse_clashes
from gapweave.methods.registry import FILLERS, FORECASTERS

if TYPE_CHECKING:
    import pandas as pd

    from gapweave.io.folder import FolderFill
    from gapweave.pipeline.fitted import Fitted
    from gapweave.result import FilledRows, Reconstruction


def _path_option(*names: str, help: str, metavar: str = "FILE") -> Any:
    return Option(*names, metavar=metavar, help=help, readable=False, show_default=False)


Input = Annotated[
    Path,
    Argument(
        metavar="IN", readable=False, help="Delimited text, gzipped or not, Parquet or xlsx; - for standard input."
    ),
]
Output = Annotated[
    Path,
    _path_option(
        "--output",
        "-o",
        metavar="OUT",
        help="Its extension names the format: .parquet, .xlsx, .gz, or else text. Without it, standard output.",
    ),
]
Report = Annotated[Path | None, _path_option(help="Write a page of HTML with pictures and the errors to expect.")]
SaveModel = Annotated[Path | None, _path_option(help="Save what was learned, for --model.")]


def fill(
    path: Input,
    *,
    output: Output = STANDARD_STREAM,
    added: AddedOptions,
    report: Report = None,
    summary_path: Annotated[Path | None, _path_option("--summary", help="Write the summary as JSON.")] = None,
    save_model: SaveModel = None,
    model_path: Annotated[Path | None, _path_option("--model", help="Fill with a saved model; fit nothing.")] = None,
    how: MethodOptions,
    which: GapOptions,
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
    cluster: ClusterOptions,
) -> None:
    """Write the file back with its gaps filled. IN may also be a folder of Parquet files, and OUT is then a folder.

    Options that take COLUMNS or VALUES take a list with commas, and can be repeated. What is not given is guessed.
    """
    extras = {"--report": report, "--summary": summary_path, "--save-model": save_model}
    refuse_clashes({"the input": path, "the model": model_path}, {"-o": output, **extras})
    in_parts = (path != STANDARD_STREAM and path.is_dir()) or bool(given(cluster))
    if in_parts and (unfit := given(interval=added.interval, draws=added.draws, report=report) | given(file)):
        raise OptionError(f"--{next(iter(unfit)).replace('_', '-')} is for a single file, not a folder of Parquet.")

    def keywords(frame: "pd.DataFrame", decimal: str = ".") -> dict[str, Any]:
        return table.keywords(frame, decimal) | which.keywords() | model.keywords(frame)

    with Outputs(*extras.values(), None if in_parts else formats.checked(output)) as outputs:
        method, fitted = how.configured(FILLERS), _load(model_path, how)
        result: Reconstruction | FolderFill
        if in_parts:
            from gapweave.io.folder import fill_folder

            result = fill_folder(path, output, method, keywords, flags=added.flags, fitted=fitted, **vars(cluster))
            told = summary.Summary.of_folder(result)
        else:
            saved_by = _saved_by(fitted)
            source = formats.read(path, file.for_reading(saved_by or table.by, table.across))
            typed = keywords(source.frame, source.decimal)
            result = _reconstruct(source.frame, method, fitted, **typed)
            completion = added.completion(source.frame, result, saved_by or typed.get("by"))
            told = summary.Summary.of_file(source, result, completion)
        # What may yet fail comes before the table, since what has gone to standard output cannot be taken back.
        _write_report(outputs, report, result, path, added.interval)
        _write_model(outputs, save_model, result)
        errors = told.errors() if summary_path else {}
        if not in_parts:
            with outputs.to(output) as stream:
                told.notes.extend(formats.write(source, completion, output, stream))
        if summary_path:
            with outputs.to(summary_path) as stream:
                stream.write(summary.as_json(told.counts(path, output) | errors))
    for line in told.lines():
        say(line)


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
    save_model: SaveModel = None,
    model_path: Annotated[
        Path | None, _path_option("--model", help="Forecast with a saved model; fit nothing.")
    ] = None,
    how: MethodOptions,
    which: GapOptions,
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
) -> None:
    """Write the rows that come next, whatever gaps the past has.

    --max-gap, --no-edges and --keep-rows apply to the past that --with-past writes and --report shows.
    """
    extras = {"--report": report, "--save-model": save_model}
    refuse_clashes({"the input": path, "the model": model_path}, {"-o": output, **extras})
    if horizon is None and not model_path:
        raise OptionError("Say how many rows to forecast with --horizon, or give a saved --model.")
    with Outputs(*extras.values(), formats.checked(output)) as outputs:
        method, fitted = how.configured(FORECASTERS), _load(model_path, how)
        if horizon is None:
            horizon = (fitted and fitted.horizon) or 1
        source = formats.read(path, file.for_reading(_saved_by(fitted) or table.by, table.across))
        keywords = table.keywords(source.frame, source.decimal) | model.keywords(source.frame)
        if with_past or report:
            whole = _reconstruct(source.frame, method, fitted, horizon, **keywords, **which.keywords())
            _write_report(outputs, report, whole, path, added.interval)
        result = whole if with_past else _forecast(source.frame, method, fitted, horizon, **keywords)
        completion = added.completion(source.frame, result, _saved_by(fitted) or keywords.get("by"))
        _write_model(outputs, save_model, result)
        with outputs.to(output) as stream:
            notes = formats.write(source, completion, output, stream)
    say(f"{summary.parsed(source.frame.shape, source.description)}; {result.time_axis}.")
    name = FORECASTERS.name_of((fitted and fitted.forecaster) or method)
    say(summary.forecasting(horizon, name, len(result.source_rows)))
    say(*summary.noted([*source.notes, *result.notes, *completion.notes, *notes]))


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
    model: ModelOptions,
    table: TableOptions,
    file: FileOptions,
) -> None:
    """Rank methods by their error on readings that are hidden from them, the best first."""
    refuse_clashes({"the input": path}, {"-o": output})
    with Outputs(formats.checked(output)) as outputs:
        source = formats.read(path, file.for_reading(table.by, table.across))
        keywords = table.keywords(source.frame, source.decimal) | model.keywords(source.frame) | given(hiding)
        names = methods and [name for option in methods for name in split(option)]
        scores = gw.compare(source.frame, names, max_gap=max_gap, **keywords)
        failures = [f"{name} failed: {why}" for name, why in scores["failure"].items() if why]
        if len(failures) == len(scores):
            raise DataError(f"Every method failed. {scores.index[0]}: {scores['failure'].iloc[0]}")
        _write_table(outputs, output, scores.reset_index(), summary.score_table)
    say(f"{summary.parsed(source.frame.shape, source.description)}.")
    say(*summary.noted([*source.notes, *scores.attrs["notes"], *failures]))


def gaps(path: Input, *, output: Output = STANDARD_STREAM, table: TableOptions, file: FileOptions) -> None:
    """List the gaps, one a row: column, start, end and length. A picture of them goes to standard error."""
    refuse_clashes({"the input": path}, {"-o": output})
    with Outputs(formats.checked(output)) as outputs:
        from gapweave.report.terminal import gap_picture
        from gapweave.tables.options import Options
        from gapweave.tables.parsing import read
        from gapweave.tables.wanted import gap_table

        source = formats.read(path, file.for_reading(table.by, table.across))
        parsed = read(source.frame, Options(**table.keywords(source.frame, source.decimal)))
        found, picture = (
            gap_table(parsed),
            gap_picture(parsed, shutil.get_terminal_size().columns, sys.stderr.encoding or "utf-8"),
        )
        _write_table(outputs, output, found, summary.gap_table)
    say(f"{summary.parsed(source.frame.shape, source.description)}; {parsed.time_axis}.")
    say(*summary.noted([*source.notes, *parsed.notes]), *picture.splitlines(), summary.gap_counts(found))


def _load(path: Path | None, how: MethodOptions) -> "Fitted | None":
    if path is None:
        return None
    if given(how):
        raise OptionError("A saved model has its own method and settings. Leave out --method and --set, or --model.")
    from gapweave.io import model_file

    return model_file.load(path)


def _saved_by(fitted: "Fitted | None") -> list[str] | None:
    return [str(fitted.schema.names[at]) for at in fitted.schema.by] if fitted else None


def _reconstruct(
    frame: "pd.DataFrame", method: Any, fitted: "Fitted | None", horizon: int | None = None, **keywords: Any
) -> "Reconstruction":
    from gapweave import api

    if fitted is None:
        return api.reconstruct(frame, method, horizon=horizon, **keywords)
    return api.reconstruct_with(fitted.changed(**keywords), frame, horizon)


def _forecast(
    frame: "pd.DataFrame", method: Any, fitted: "Fitted | None", horizon: int, **keywords: Any
) -> "FilledRows":
    from gapweave import api
    from gapweave.tables.options import Options

    if fitted is None:
        return api.forecast_rows(frame, horizon, method, Options(**keywords))
    fitted = fitted.changed(**keywords)
    return api.forecast_with(fitted, fitted.read(frame), horizon)


def _write_model(outputs: Outputs, path: Path | None, result: "FilledRows | FolderFill") -> None:
    if path:
        from gapweave.io import model_file

        with outputs.to(path) as stream:
            model_file.write(result.fitted, stream)


def _write_report(outputs: Outputs, report: Path | None, result: Any, source: Path, level: float | None) -> None:
    if report:
        page = result.to_html(**given(title=None if source == STANDARD_STREAM else source.name, level=level))
        with outputs.to(report) as stream:
            stream.write(page.encode())


def _write_table(outputs: Outputs, output: Path, table: "pd.DataFrame", aligned: Callable[[Any], str]) -> None:
    """As data; or for a terminal, as the function ``aligned`` lays it out."""
    with outputs.to(output) as stream:
        if output == STANDARD_STREAM and sys.stdout.isatty():
            stream.write(aligned(table).encode())
        else:
            formats.write_table(table, output, stream)
