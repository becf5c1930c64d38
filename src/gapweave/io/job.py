"""The whole job on a file: read it, fill or forecast it, and write the table and whatever goes beside it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gapweave import api
from gapweave.core.errors import OptionError
from gapweave.io import formats
from gapweave.io.completion import Completion
from gapweave.io.completion.layouts import completion_of
from gapweave.io.input_file import InputFile
from gapweave.io.inputs import STANDARD_STREAM
from gapweave.io.options import AddedColumns, ReadOptions
from gapweave.io.outputs import Outputs, refuse_clashes
from gapweave.io.side_files import SideFiles
from gapweave.io.summary import Summary, as_json
from gapweave.methods.registry import FILLERS
from gapweave.pipeline.fitted import Fitted
from gapweave.result import FilledRows, Reconstruction
from gapweave.tables.options import Options
from gapweave.tables.wording import counted, spelled

if TYPE_CHECKING:
    from gapweave.io.folder import FolderFill

_FOR_THE_PAST = ("max_gap", "edges", "insert_rows")


@dataclass(frozen=True, kw_only=True)
class Destinations:
    """Where a job writes. Either all of these files appear, or none."""

    output: Path
    report: Path | None = None
    summary: Path | None = None
    save_model: Path | None = None
    aggregate: Path | None = None

    def by_option(self) -> dict[str, Path | None]:
        return {"-o" if name == "output" else f"--{name.replace('_', '-')}": path for name, path in vars(self).items()}


@dataclass(frozen=True, kw_only=True)
class FileJob:
    """What to do with a file, apart from its name. :func:`gapweave.fill_file` documents the attributes.

    Attributes:
        keywords: A function from the file's table and its decimal mark to the keywords of ``reconstruct``.
        period: The period of the aggregate, such as ``"month"``, or ``"month:mean"`` for means.
        cluster: Those of ``workers``, ``worker_memory`` and ``scheduler`` that were given.
    """

    keywords: Callable[[pd.DataFrame, str], dict[str, Any]]
    method: Any = None
    model: Path | Fitted | None = None
    horizon: int | None = None
    with_past: bool = True
    reading: ReadOptions = field(default_factory=ReadOptions)
    added: AddedColumns = field(default_factory=AddedColumns)
    period: str | None = None
    cluster: dict[str, Any] = field(default_factory=dict)
    side_files: SideFiles = field(default_factory=SideFiles)

    def __post_init__(self) -> None:
        if self.model and self.method:
            raise OptionError(
                "A saved model has its own method and settings. Leave out --method and --set, or --model."
            )

    @cached_property
    def fitted(self) -> Fitted | None:
        """The saved model, if there is one."""
        if not isinstance(self.model, Path):
            return self.model
        from gapweave.io import model_file

        return model_file.load(self.model)

    def run(self, path: Path, to: Destinations) -> Summary:
        """Do the job on a file, or on a folder of Parquet files."""
        self.refuse_clashes(path, to)
        in_parts = (path != STANDARD_STREAM and path.is_dir()) or bool(self.cluster)
        output = None if in_parts else formats.checked(to.output)
        with Outputs(
            to.report, to.summary, to.save_model, to.aggregate and formats.checked(to.aggregate), output
        ) as outputs:
            if in_parts:
                summary = Summary.of_folder(self._fill_folder(path, to))
            else:
                source = formats.read(path, self._reading())
                formats.refuse_if_no_dataset(source, to.output)
                result, completion = self._complete(source, path, to.report, outputs)
                summary = Summary.of_file(source, result, completion)
                if to.aggregate:
                    period, _, how = (self.period or "all").partition(":")
                    totals = result.aggregate(period, how or "sum", self.added.interval or 0.9)
                    with outputs.to(to.aggregate) as stream:
                        formats.write_table(_without_rounding_noise(totals), to.aggregate, stream)
            # What may yet fail comes before the table, since what has gone to standard output cannot be taken back.
            if to.save_model:
                from gapweave.io import model_file

                with outputs.to(to.save_model) as stream:
                    model_file.write(summary.result.fitted, stream)
            errors = summary.errors() if to.summary else {}
            if output:
                with outputs.to(output) as stream:
                    summary.notes.extend(formats.write(source, completion, output, stream))
            if to.summary:
                with outputs.to(to.summary) as stream:
                    stream.write(as_json(summary.counts(path, to.output) | errors))
        return summary

    def refuse_clashes(self, path: Path, to: Destinations) -> None:
        model = self.model if isinstance(self.model, Path) else None
        refuse_clashes({"the input": path, "the model": model, **self.side_files.paths}, to.by_option())

    def _reading(self) -> ReadOptions:
        return replace(self.reading, text_columns=saved_by) if (saved_by := self._saved_by()) else self.reading

    def _saved_by(self) -> tuple[str, ...]:
        return tuple(str(self.fitted.schema.names[at]) for at in self.fitted.schema.by) if self.fitted else ()

    def _complete(
        self, source: InputFile, path: Path, report: Path | None, outputs: Outputs
    ) -> tuple[FilledRows, Completion]:
        data, keywords = source.data, self.keywords(source.frame, source.decimal)
        keywords |= self.side_files.keywords(self._reading().text_columns)
        if self.with_past or report:
            whole = self._reconstruct(data, keywords)
        if report:
            title = None if path == STANDARD_STREAM else path.name
            size = f"{counted(len(source.frame), 'row')} and {counted(source.frame.shape[1], 'column')}"
            file_notes = [f"The file has {size} ({source.description}).", *source.notes]
            page = whole._page(title, None, self.added.interval or 0.9, file_notes)
            with outputs.to(report) as stream:
                stream.write(page.encode())
        result = whole if self.with_past else self._forecast(data, keywords)
        return result, completion_of(source, result, self.added)

    def _reconstruct(self, frame: pd.DataFrame, keywords: dict[str, Any]) -> Reconstruction:
        if self.fitted is None:
            return api.reconstruct(frame, self.method or "weave", horizon=self.horizon, **keywords)
        return api.reconstruct_with(self.fitted.changed(**keywords), frame, self.horizon)

    def _forecast(self, frame: pd.DataFrame, keywords: dict[str, Any]) -> FilledRows:
        assert self.horizon is not None
        keywords = {name: value for name, value in keywords.items() if name not in _FOR_THE_PAST}
        if self.fitted is None:
            return api.forecast_rows(frame, self.horizon, self.method or "weave", Options(**keywords))
        fitted = self.fitted.changed(**keywords)
        return api.forecast_with(fitted, fitted.read(frame), self.horizon)

    def _fill_folder(self, path: Path, to: Destinations) -> "FolderFill":
        for_a_file = (
            vars(self.added)
            | vars(self.reading)
            | {"report": to.report, "aggregate": to.aggregate, "horizon": self.horizon}
        )
        for name, value in for_a_file.items():
            if value is not None and value is not False and name not in ("flags", "across", "text_columns"):
                raise OptionError(f"{spelled(name)} is for a single file, not a folder of Parquet.")
        from gapweave.io.folder import fill_folder

        keywords, beside = self.keywords, self.side_files.keywords(())
        return fill_folder(
            path,
            to.output,
            FILLERS.resolve(self.method or "weave"),
            lambda frame: keywords(frame, ".") | beside,
            flags=self.added.flags,
            fitted=self.fitted,
            **self.cluster,
        )


def _without_rounding_noise(totals: pd.DataFrame) -> pd.DataFrame:
    """Keep 14 digits of each sum, so that a file shows 49.89 and not 49.88999999999999."""
    return totals.assign(**{name: [float(f"{x:.14g}") for x in totals[name]] for name in ("value", "lower", "upper")})
