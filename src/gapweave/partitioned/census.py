"""The first pass over the partitions: which groups and times each of them holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from dask.task_spec import TaskRef

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.frames.excerpt import Excerpt
from gapweave.frames.kinds import Kind
from gapweave.frames.options import Options
from gapweave.frames.reading import numbered, read
from gapweave.frames.schema import Schema
from gapweave.frames.table import Table, table_of
from gapweave.frames.wording import quoted
from gapweave.partitioned.graph import Graph
from gapweave.partitioned.parcel import Parcel, numbering_rows_within

_PROBED_PARTITIONS, _PROBED_ROWS = 6, 2000
_MARKS_PER_PIECE = 200


@dataclass(frozen=True)
class Axes:
    """Where a partition's groups and times are read."""

    schema: Schema

    @classmethod
    def probed(cls, graph: Graph, partitions: Sequence[TaskRef], options: Options) -> Self:
        """As some rows from all over the table show them."""
        spread = partitions[:: -(-len(partitions) // _PROBED_PARTITIONS)]
        for chosen in spread, partitions:
            if frames := [frame for frame in graph.compute(graph.add(_ends, each) for each in chosen) if len(frame)]:
                break
        else:
            raise DataError("The data has no rows, so there is nothing to fill.")
        frame = concat(frames, uniform=True)
        # So few rows cannot tell a code from a reading, nor an absent row from one that was not picked.
        options = replace(options, na=["none", "inf", "-inf"], insert_rows=False)
        nowhere = np.zeros(len(frame))
        with numbering_rows_within("the sample"):
            reading = read(Excerpt(frame, nowhere, nowhere, np.arange(len(frame), dtype=float)), options)
        return cls(Schema.of(reading, [Kind()] * len(reading.measures)))

    def locate(self, table: Table) -> tuple[list[int], Indices, Floats]:
        """The columns that tell groups apart, and each row's group and tick, as the partition alone shows them."""
        by, group = self.schema.groups_of(table)
        moved = self.schema.positions_in(table)
        hands = [table.columns[moved[hand.position]] for hand in self.schema.hands or () if hand.position in moved]
        if self.schema.time_kind == "duration" and any(column.dtype.kind != "m" for column in hands):
            raise DataError(
                f"{quoted(hands[0].name)} holds times of day, and a partition cannot tell which day they belong to. "
                "Give the table a column of dates."
            )
        if any(column.isna().all() for column in hands):
            return by, group, np.full(table.rows, np.nan)
        # Read as a stream is, each time by itself, so that no partition infers a change of clocks that others do not.
        return by, group, replace(self.schema, causal=True, zone=None).clock_of(table, group, Options()).ticks


def _ends(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if len(frame) <= 2 * _PROBED_ROWS else frame.iloc[np.r_[:_PROBED_ROWS, -_PROBED_ROWS:0]]


@dataclass(frozen=True)
class Census:
    """Groups are numbered in the order of their labels, as they are in memory.

    Attributes:
        entries: One row for each ``partition`` and ``group`` in it: its ``rows``, its ``first`` and ``last`` tick,
            whether some rows are ``untimed``, and how many rows of the group came ``before``.
        marks: The ``group`` and ``tick`` of rows picked at random, in order of time.
        starts: The position of each partition's first row, then the number of rows.
        direction: 1 if the whole table is sorted by time, -1 if it is sorted backwards, else 0.
    """

    axes: Axes
    entries: pd.DataFrame
    marks: pd.DataFrame
    starts: Indices
    direction: int

    @classmethod
    def taken(cls, graph: Graph, partitions: Sequence[TaskRef], axes: Axes, piece_rows: int) -> Self:
        shared, rate = graph.share(axes), _MARKS_PER_PIECE / piece_rows
        counts = graph.compute(graph.add(_count, each, shared, at, rate) for at, each in enumerate(partitions))
        if not (found := [count for count in counts if count]):
            raise DataError("The data has no rows, so there is nothing to fill.")
        entries = pd.concat([count.entries for count in found], ignore_index=True)
        labels = concat([count.labels for count in found], uniform=True)
        entries["group"] = numbered(table_of(labels), range(labels.shape[1])) if labels.shape[1] else 0
        entries["before"] = entries.groupby("group")["rows"].cumsum() - entries["rows"]

        firsts = np.cumsum([0, *(len(count.entries) for count in found)])
        entry = np.concatenate([count.marked + first for count, first in zip(found, firsts, strict=False)])
        ticks = np.concatenate([count.ticks for count in found])
        if by_rows := axes.schema.time_kind == "row":
            entries[["first", "last"]] = entries[["first", "last"]].add(entries["before"], axis=0)
            ticks += entries["before"].to_numpy()[entry]
        marks = pd.DataFrame({"group": entries["group"].to_numpy()[entry], "tick": ticks}).dropna()
        starts = np.cumsum([0, *(count.entries["rows"].sum() if count else 0 for count in counts)])
        return cls(axes, entries, marks.sort_values("tick"), starts, 0 if by_rows else _direction(found))

    @property
    def rows(self) -> int:
        return int(self.starts[-1])

    @property
    def groups(self) -> pd.DataFrame:
        """For each group: its ``rows``, its ``first`` and ``last`` tick, and the ``partition`` where it first shows."""
        return self.entries.groupby("group").agg({"rows": "sum", "first": "min", "last": "max", "partition": "min"})

    @property
    def spans(self) -> pd.DataFrame:
        """For each partition that has rows: its ``first`` and ``last`` tick."""
        return self.entries.groupby("partition").agg({"first": "min", "last": "max"})

    def parcels(self, graph: Graph, partitions: Sequence[TaskRef]) -> dict[int, TaskRef]:
        """The partitions that have rows, with their tags."""
        axes, groups = graph.share(self.axes), len(self.groups)
        columns = self.entries[["group", "rows", "before"]].to_numpy(np.int64)
        return {
            int(number): graph.add(_tagged, partitions[number], axes, self.starts[number], columns[rows], groups)
            for number, rows in self.entries.groupby("partition").indices.items()
        }


@dataclass(frozen=True)
class _Count:
    """Of one partition. Its marks are the ``ticks`` of some rows, whose entries are ``marked``."""

    labels: pd.DataFrame
    entries: pd.DataFrame
    marked: Indices
    ticks: Floats
    directions: set[int]
    ends: Floats


def _count(frame: pd.DataFrame, axes: Axes, number: int, rate: float) -> _Count | None:
    if not len(frame):
        return None
    table = table_of(frame)
    by, group, ticks = axes.locate(table)
    rows = pd.DataFrame({"tick": ticks, "row": np.arange(len(ticks))}).groupby(group)
    entries = rows["tick"].agg(rows="size", first="min", last="max", timed="count")
    entries = entries.assign(untimed=entries.pop("timed") < entries["rows"], partition=number)
    examples = rows["row"].first().to_numpy()
    labels = pd.DataFrame({at: table.columns[at].array.take(examples) for at in by}, entries.index)
    marked = np.flatnonzero(np.random.default_rng(number).random(len(ticks)) < rate)
    directions = {way for way in (1, -1) if (way * np.diff(ticks) >= 0).all()}
    return _Count(labels, entries, group[marked], ticks[marked], directions, ticks[[0, -1]])


def _direction(counts: Sequence[_Count]) -> int:
    steps = np.diff(np.concatenate([count.ends for count in counts]))
    within = set.intersection(*(count.directions for count in counts))
    return next((way for way in (1, -1) if way in within and (way * steps >= 0).all()), 0)


def _tagged(frame: pd.DataFrame, axes: Axes, start: int, entries: Indices, count: int) -> Parcel:
    groups, sizes, before = entries.T
    _, group, ticks = axes.locate(table_of(frame))
    if not np.array_equal(np.bincount(group), sizes):
        raise DataError(
            "A partition has other rows than when it was first read. Leave the input as it is during the fill, and "
            "persist a Dask DataFrame whose rows are picked at random."
        )
    ticks = ticks + before[group] if axes.schema.time_kind == "row" else ticks
    tags = {"position": start + np.arange(len(frame)), "group": groups.astype(np.int32)[group], "tick": ticks}
    return Parcel(frame, tags, count)
