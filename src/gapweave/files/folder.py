"""Filling a folder of Parquet files into another, file for file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.files.completion import Completion
from gapweave.files.hive import Calendar
from gapweave.files.inputs import STANDARD_STREAM
from gapweave.files.parquet import completed
from gapweave.fitted import Fitted
from gapweave.frames.kinds import Kind
from gapweave.frames.options import Options, as_list
from gapweave.frames.wording import counted
from gapweave.methods.base import Method
from gapweave.partitioned import cluster
from gapweave.partitioned.chunk import Chunk
from gapweave.partitioned.graph import TaskGraph
from gapweave.partitioned.job import DistributedJob, rows_per_task
from gapweave.partitioned.summary import FillSummary

# isort: split
# It imports Dask, whose absence the imports above explain.
from gapweave.files.parquet_folder import ParquetFolder, Part, write_file, writing_folder

Keywords = Callable[[pd.DataFrame], dict[str, Any]]


@dataclass(frozen=True)
class FolderFill(FillSummary):
    """The outcome of the fill, with how many ``columns`` were read, and a ``description`` of where."""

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
    """``keywords_for(frame)`` gives the keywords of ``fill``, with any mask for that frame's rows."""
    if not path.is_dir():
        raise OptionError(f"--workers and --scheduler are for a folder of Parquet files, and {path} is no folder.")
    if output == STANDARD_STREAM:
        raise OptionError("A folder is filled into another folder. Name that with -o.")
    with writing_folder(output, never_over=path) as hidden:
        folder, parts, notes = ParquetFolder.opened(path, rows_per_task)
        keywords = keywords_for(folder.frame(parts[0], folder.schema.empty_table()))
        masking = keywords_for if keywords.pop("mask", None) is not None else None
        fitted = fitted and fitted.changed(**keywords)
        options = fitted.options if fitted else Options(**keywords)
        options = replace(options, ignore=[*as_list(options.ignore), *folder.row_labels] or None)

        with cluster.connected(workers, worker_memory, scheduler) as client:
            graph = TaskGraph()
            shared = graph.share(folder)
            reads = [graph.add(_read, shared, part, masking) for part in parts]
            job = DistributedJob.prepared(graph, reads, options, fitted or method)
            tasks, writer = job.filled(), graph.share(_Writer.of(job, folder, parts, hidden, flags))
            writes = [graph.add(_Writer.write, writer, part, tasks.partitions.get(at)) for at, part in enumerate(parts)]
            counts = cluster.run(client, "Filling the folder", graph, [*writes, *tasks.counts])[len(writes) :]
        outcome = FillSummary.of(job, counts)
    files = counted(len({part.source for part in parts}), "Parquet file")
    outcome = replace(outcome, notes=[*notes, *outcome.notes])
    return FolderFill(**vars(outcome), columns=job.reading.table.width, description=files)


def _read(folder: ParquetFolder, part: Part, masking: Keywords | None) -> pd.DataFrame:
    frame = folder.frame(part, folder.table(part))
    return frame.mask(masking(frame)["mask"]) if masking else frame


@dataclass(frozen=True)
class _Filled:
    data: pd.DataFrame
    was_filled: pd.DataFrame
    source_rows: np.ndarray


@dataclass(frozen=True)
class _Writer:
    """What all files are written by.

    Attributes:
        kinds: Of each measured column, in the order of a chunk's ``filled`` tag.
        decimals: Of each column to fill. One file's readings may be too few to tell.
    """

    folder: ParquetFolder
    destination: Path
    kinds: dict[Any, Kind]
    decimals: dict[Any, int | None]
    by: list[Any]
    calendar: Calendar
    flags: bool

    @classmethod
    def of(
        cls, job: DistributedJob, folder: ParquetFolder, parts: Sequence[Part], destination: Path, flags: bool
    ) -> "_Writer":
        reading, spans = job.reading, job.stats.spans.dropna()
        table, by = reading.table, [reading.table.name(at) for at in reading.by]
        decimals = {}
        for measure in (measure for measure, asked in zip(reading.measures, reading.asked, strict=True) if asked):
            decimals[table.name(measure.position)] = reading.decimals_shown(measure)
        kinds = dict(zip((table.name(measure.position) for measure in reading.measures), job.fitted.kinds, strict=True))
        calendar = Calendar({})
        if reading.clock.kind == "date":
            calendar = Calendar.of(
                [parts[at].source for at in spans.index], spans.to_numpy(), job.fitted.schema.zone, by
            )
        return cls(folder, destination, kinds, decimals, by, calendar, flags)

    def write(self, part: Part, chunk: Chunk | None) -> None:
        table = self.folder.table(part)
        read = self.folder.frame(part, table)
        data, source = (chunk.frame, chunk.tags["source"]) if chunk else (read, np.arange(0))
        was_filled = pd.DataFrame(chunk.tags["filled"] if chunk else None, columns=list(self.kinds), dtype=bool)
        filled = _Filled(data, was_filled.reindex(columns=data.columns, fill_value=False), source)
        table = completed(
            table, Completion.of(read, filled, self.kinds, self.by, flags=self.flags, decimals=self.decimals)
        )

        stays = np.ones(len(table), dtype=bool)
        if chunk and self.calendar.stamps and len(inserted := np.flatnonzero(source < 0)):
            folders = self.calendar.folders(part.source, chunk.tick[inserted])
            for other in {*folders} - {str(part.source.parent)}:
                rows, name = inserted[folders == other], f"inserted-{chunk.position[source == 0][0]}.parquet"
                write_file(table.take(rows), self.destination, Path(other, name), part.codec)
                stays[rows] = False
        write_file(table if stays.all() else table.filter(stays), self.destination, part.target, part.codec)
