"""Filling a folder of Parquet files into another, file for file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapweave.core.errors import OptionError
from gapweave.distributed import cluster
from gapweave.distributed.chunk import Chunk, variable_hashes
from gapweave.distributed.graph import TaskGraph
from gapweave.distributed.job import DistributedJob, rows_per_task
from gapweave.distributed.summary import FillSummary
from gapweave.io.completion import Completion, FilledTable
from gapweave.io.completion.long import VariableRounding
from gapweave.io.inputs import STANDARD_STREAM
from gapweave.io.parquet import completed, taken
from gapweave.io.parquet.hive import DateKeys
from gapweave.methods.base import Method
from gapweave.pipeline.fitted import Fitted
from gapweave.tables.kinds import Kind, kinds_by_name
from gapweave.tables.long_table import as_given
from gapweave.tables.masks import is_stated_by_conditions
from gapweave.tables.options import Options, as_list
from gapweave.tables.wording import counted

# isort: split
# This imports Dask. It comes last because the imports above give a helpful error if Dask is missing.
from gapweave.io.parquet.folder import FilePart, ParquetFolder, write_file, writing_folder

Keywords = Callable[[pd.DataFrame], dict[str, Any]]


@dataclass(frozen=True)
class FolderFill(FillSummary):
    """The summary of the fill, with the number of ``columns`` and a ``description`` of the files that were read."""

    columns: int
    description: str


def fill_folder(
    path: Path,
    output: Path,
    method: Method,
    keywords_for: Keywords,
    *,
    flags: bool = False,
    fitted: Fitted | None = None,
    workers: int | None = None,
    worker_memory: str | None = None,
    scheduler: str | None = None,
) -> FolderFill:
    """Fill a folder of Parquet files on Dask, and write one output file for each.

    ``keywords_for(frame)`` returns the keywords of ``fill``, including any mask for that frame's rows.
    """
    if not path.is_dir():
        raise OptionError(f"--workers and --scheduler are for a folder of Parquet files, and {path} is no folder.")
    if output == STANDARD_STREAM:
        raise OptionError("A folder is filled into another folder. Name that with -o.")
    with writing_folder(output, never_over=path) as hidden:
        folder, parts, notes = ParquetFolder.open(path, rows_per_task)
        keywords = keywords_for(folder.frame(parts[0], folder.schema.empty_table()))
        # Conditions apply to any part as they stand. Any other mask is made anew for each part's rows.
        by_part = not is_stated_by_conditions(keywords.get("mask")) and keywords.pop("mask", None) is not None
        masking = keywords_for if by_part else None
        fitted = fitted and fitted.changed(**keywords)
        options = fitted.options if fitted else Options(**keywords)
        options = replace(options, ignore=[*as_list(options.ignore), *folder.row_labels] or None)

        with cluster.connected(workers, worker_memory, scheduler) as client:
            graph = TaskGraph()
            shared = graph.share(folder)
            reads = [graph.add(_read, shared, part, masking) for part in parts]
            job = DistributedJob.prepared(graph, reads, options, fitted or method)
            tasks, writer = job.filled(), graph.share(_FolderWriter.of(job, folder, parts, hidden, flags))
            writes = [
                graph.add(_FolderWriter.write, writer, part, tasks.partitions.get(at)) for at, part in enumerate(parts)
            ]
            counts = cluster.run(client, "Filling the folder", graph, [*writes, *tasks.counts])[len(writes) :]
        outcome = FillSummary.of(job, counts)
    files = counted(len({part.source for part in parts}), "Parquet file")
    outcome = replace(outcome, notes=[*notes, *outcome.notes])
    return FolderFill(**vars(outcome), columns=as_given(job.parsed).table.width, description=files)


def _read(folder: ParquetFolder, part: FilePart, masking: Keywords | None) -> pd.DataFrame:
    frame = folder.frame(part, folder.table(part))
    return frame.mask(masking(frame)["mask"]) if masking else frame


@dataclass(frozen=True)
class _FolderWriter:
    """Writes the output files, with the settings that they all share.

    Attributes:
        kinds: The kind of each measured column, in the order of a chunk's ``filled`` tag.
        decimals: The decimals of each column to fill. They come from the sample, since one file may have too few
            readings to tell.
        rounding: For a long table, that of each variable.
    """

    folder: ParquetFolder
    destination: Path
    kinds: dict[Any, Kind]
    decimals: dict[Any, int | None]
    by: list[Any]
    date_keys: DateKeys
    flags: bool
    rounding: VariableRounding | None

    @classmethod
    def of(
        cls, job: DistributedJob, folder: ParquetFolder, parts: Sequence[FilePart], destination: Path, flags: bool
    ) -> "_FolderWriter":
        parsed, spans = as_given(job.parsed), job.stats.spans.dropna()
        table, by = parsed.table, [parsed.table.name(at) for at in parsed.by]
        asked = compress(parsed.value_columns, parsed.asked)
        decimals = {table.name(column.position): parsed.decimals_shown(column) for column in asked}
        rounding = None if parsed is job.parsed else VariableRounding.of(job.parsed, job.fitted.kinds)
        kinds = rounding.column_kinds if rounding else kinds_by_name(parsed, job.fitted.kinds)
        date_keys = DateKeys({})
        if parsed.clock.kind == "date":
            date_keys = DateKeys.of(
                [parts[at].source for at in spans.index], spans.to_numpy(), job.fitted.schema.zone, by
            )
        return cls(folder, destination, kinds, decimals, by, date_keys, flags, rounding)

    def write(self, part: FilePart, chunk: Chunk | None) -> None:
        table = self.folder.table(part)
        read = self.folder.frame(part, table)
        data, source = (chunk.frame, chunk.tags["source"]) if chunk else (read, np.arange(0))
        was_filled = pd.DataFrame(chunk.tags["filled"] if chunk else None, columns=list(self.kinds), dtype=bool)
        if chunk and self.rounding:
            variable = pd.Index(variable_hashes(self.rounding.variables)).get_indexer(chunk.variable)
            data = self.rounding.applied(data, was_filled, variable, totals=True)
        filled = FilledTable(data, was_filled.reindex(columns=data.columns, fill_value=False), source)
        table = completed(
            table, Completion.of(read, filled, self.kinds, self.by, flags=self.flags, decimals=self.decimals)
        )

        stays = np.ones(len(table), dtype=bool)
        if chunk and self.date_keys.formats and len(inserted := np.flatnonzero(source < 0)):
            folders = self.date_keys.folders(part.source, chunk.tick[inserted])
            for other in {*folders} - {str(part.source.parent)}:
                rows, name = inserted[folders == other], f"inserted-{chunk.position[source == 0][0]}.parquet"
                self._write_rows(table, rows, Path(other, name), part)
                stays[rows] = False
        self._write_rows(table, np.flatnonzero(stays), part.target, part)

    def _write_rows(self, table: pa.Table, rows: np.ndarray, name: PurePath, part: FilePart) -> None:
        if len(rows) < len(table):
            table = pa.table([taken(column, rows) for column in table.columns], schema=table.schema)
        write_file(table, self.destination, name, part.storage)
