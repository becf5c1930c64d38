"""The first pass over the partitions, which finds the groups and times that each of them holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from dask.task_spec import TaskRef

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.distributed.chunk import Chunk
from gapweave.distributed.graph import TaskGraph
from gapweave.distributed.keys import KeyColumns
from gapweave.tables.containers import table_of
from gapweave.tables.group_keys import group_numbers

_SAMPLED_TIMES_PER_PIECE = 200


@dataclass(frozen=True)
class PartitionStatistics:
    """The sizes and time ranges of the groups in each partition.

    Groups are numbered in the order of their labels, as they are in memory.

    Attributes:
        entries: One row for each ``partition`` and ``group`` in it. It gives the number of ``rows``, the ``first`` and
            ``last`` tick, whether some rows are ``untimed``, and the group's rows in the partitions ``before``.
        sampled_times: The ``group`` and ``tick`` of a random sample of rows, in order of time. Their quantiles say
            where to cut a long series.
        starts: The position of each partition's first row in the table, and then the total number of rows.
        direction: 1 if the whole table is sorted by time, -1 if it is sorted backwards, and otherwise 0.
    """

    keys: KeyColumns
    entries: pd.DataFrame
    sampled_times: pd.DataFrame
    starts: Indices
    direction: int

    @classmethod
    def collected(cls, graph: TaskGraph, partitions: Sequence[TaskRef], keys: KeyColumns, piece_rows: int) -> Self:
        """Read every partition once, and combine what they hold."""
        shared, rate = graph.share(keys), _SAMPLED_TIMES_PER_PIECE / piece_rows
        counts = graph.compute(graph.add(_count, each, shared, at, rate) for at, each in enumerate(partitions))
        if not (found := [count for count in counts if count]):
            raise DataError("The data has no rows, so there is nothing to fill.")
        entries = pd.concat([count.entries for count in found], ignore_index=True)
        labels = concat([count.labels for count in found], uniform=True)
        entries["group"] = group_numbers(table_of(labels), range(labels.shape[1])) if labels.shape[1] else 0
        entries["before"] = entries.groupby("group")["rows"].cumsum() - entries["rows"]

        firsts = np.cumsum([0, *(len(count.entries) for count in found)])
        entry = np.concatenate([count.sampled_entries + first for count, first in zip(found, firsts, strict=False)])
        ticks = np.concatenate([count.ticks for count in found])
        if by_rows := keys.schema.time_kind == "row":
            entries[["first", "last"]] = entries[["first", "last"]].add(entries["before"], axis=0)
            ticks += entries["before"].to_numpy()[entry]
        sampled_times = pd.DataFrame({"group": entries["group"].to_numpy()[entry], "tick": ticks}).dropna()
        starts = np.cumsum([0, *(count.entries["rows"].sum() if count else 0 for count in counts)])
        return cls(keys, entries, sampled_times.sort_values("tick"), starts, 0 if by_rows else _direction(found))

    @property
    def rows(self) -> int:
        return int(self.starts[-1])

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's number of ``rows``, its ``first`` and ``last`` tick, and the first ``partition`` that has it."""
        return self.entries.groupby("group").agg({"rows": "sum", "first": "min", "last": "max", "partition": "min"})

    @property
    def spans(self) -> pd.DataFrame:
        """The ``first`` and ``last`` tick of each partition that has rows."""
        return self.entries.groupby("partition").agg({"first": "min", "last": "max"})

    def chunks(self, graph: TaskGraph, partitions: Sequence[TaskRef]) -> dict[int, TaskRef]:
        """Add tasks that tag the rows of each partition with their position, group and tick in the whole table."""
        keys, groups = graph.share(self.keys), len(self.groups) * self.keys.variables
        columns = self.entries[["group", "rows", "before"]].to_numpy(np.int64)
        return {
            int(number): graph.add(_tagged, partitions[number], keys, self.starts[number], columns[rows], groups)
            for number, rows in self.entries.groupby("partition").indices.items()
        }


@dataclass(frozen=True)
class _PartitionCounts:
    """The statistics of one partition.

    Attributes:
        labels: The values of the group columns for each of the ``entries``.
        sampled_entries, ticks: The entry and the tick of each row of a random sample.
        directions: The directions, 1 and -1, in which the partition is sorted by time.
        ends: The ticks of its first and last row.
    """

    labels: pd.DataFrame
    entries: pd.DataFrame
    sampled_entries: Indices
    ticks: Floats
    directions: set[int]
    ends: Floats


def _count(frame: pd.DataFrame, keys: KeyColumns, number: int, rate: float) -> _PartitionCounts | None:
    if not len(frame):
        return None
    table = table_of(frame)
    by, group, ticks = keys.locate(table)
    rows = pd.DataFrame({"tick": ticks, "row": np.arange(len(ticks))}).groupby(group)
    entries = rows["tick"].agg(rows="size", first="min", last="max", timed="count")
    entries = entries.assign(untimed=entries.pop("timed") < entries["rows"], partition=number)
    examples = rows["row"].first().to_numpy()
    labels = pd.DataFrame({at: table.columns[at].array.take(examples) for at in by}, entries.index)
    sampled_entries = np.flatnonzero(np.random.default_rng(number).random(len(ticks)) < rate)
    directions = {way for way in (1, -1) if (way * np.diff(ticks) >= 0).all()}
    return _PartitionCounts(labels, entries, group[sampled_entries], ticks[sampled_entries], directions, ticks[[0, -1]])


def _direction(counts: Sequence[_PartitionCounts]) -> int:
    steps = np.diff(np.concatenate([count.ends for count in counts]))
    within = set.intersection(*(count.directions for count in counts))
    return next((way for way in (1, -1) if way in within and (way * steps >= 0).all()), 0)


def _tagged(frame: pd.DataFrame, keys: KeyColumns, start: int, entries: Indices, count: int) -> Chunk:
    groups, sizes, before = entries.T
    table = table_of(frame)
    _, group, ticks = keys.locate(table)
    if not np.array_equal(np.bincount(group), sizes):
        raise DataError(
            "A partition has other rows than when it was first read. Leave the input as it is during the fill, and "
            "persist a Dask DataFrame whose rows are picked at random."
        )
    ticks = ticks + before[group] if keys.schema.time_kind == "row" else ticks
    tags = {"position": start + np.arange(len(frame)), "group": groups.astype(np.int32)[group], "tick": ticks}
    return Chunk(frame, tags | {"variable": keys.variable_tags(table)}, count)
