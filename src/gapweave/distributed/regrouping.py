"""Regrouping rows from partitions into pieces, and back again.

Dask's own shuffle is not used, because each of its outputs waits for all of its inputs. It would hold a whole table
that is already in order, where this holds a few partitions at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from dask.task_spec import TaskRef

from gapweave.core.panel import Indices
from gapweave.distributed.chunk import Chunk
from gapweave.distributed.graph import MOST_BRANCHES, TaskGraph


@dataclass(frozen=True)
class PendingChunk:
    """A chunk that is yet to be computed, with the sorted targets that its rows may have and its rough size."""

    chunk: TaskRef
    targets: Indices
    rows: float


def regroup(graph: TaskGraph, sources: Sequence[PendingChunk], most_rows: int) -> dict[int, TaskRef]:
    """Add tasks that gather each target's rows into one chunk, in the order of the sources.

    Chunks are split a few ways at a time, and small neighbours are joined again. The number of tasks therefore grows as
    n log n even if every source has rows for every target. A target depends only on the sources that may have rows for
    it.
    """
    targets = np.unique(np.concatenate([source.targets for source in sources]))
    if len(targets) == 1:
        return {int(targets[0]): _joined(graph, sources).chunk}
    sources = [_joined(graph, run) for run in _runs(sources, most_rows)]
    delivered: dict[int, TaskRef] = {}
    for band in np.array_split(targets, min(MOST_BRANCHES, len(targets))):
        parts = (_part(graph, source, int(band[0]), int(band[-1])) for source in sources)
        delivered |= regroup(graph, [part for part in parts if part], most_rows)
    return delivered


def _runs(sources: Sequence[PendingChunk], most_rows: int) -> Iterator[list[PendingChunk]]:
    """Yield runs of consecutive sources that together hold at most ``most_rows`` rows, or one larger source."""
    run, rows = [sources[0]], sources[0].rows
    for source in sources[1:]:
        if rows + source.rows > most_rows:
            yield run
            run, rows = [], 0.0
        run.append(source)
        rows += source.rows
    yield run


def _joined(graph: TaskGraph, sources: Sequence[PendingChunk]) -> PendingChunk:
    if len(sources) == 1:
        return sources[0]
    chunks, targets, rows = zip(*((each.chunk, each.targets, each.rows) for each in sources), strict=True)
    return PendingChunk(graph.add(Chunk.joined, *chunks), np.unique(np.concatenate(targets)), sum(rows))


def _part(graph: TaskGraph, source: PendingChunk, first: int, last: int) -> PendingChunk | None:
    targets = source.targets[slice(*np.searchsorted(source.targets, [first, last + 1]))]
    if len(targets) in (0, len(source.targets)):
        return source if len(targets) else None
    rows = source.rows * len(targets) / len(source.targets)
    return PendingChunk(graph.add(_split, source.chunk, first, last), targets, rows)


def _split(chunk: Chunk, first: int, last: int) -> Chunk:
    return chunk[np.flatnonzero((first <= chunk.tags["target"]) & (chunk.tags["target"] <= last))]
