"""Where the gaps are and how long they are. The maps have a fixed size, and even a gap of one cell shows in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.report.record import Record, State
from gapweave.report.wording import percent


@dataclass(frozen=True)
class Lanes:
    """The lanes of a map, each of which shows one column or group, or several consecutive ones.

    Attributes:
        edges: The first column or group of each lane, followed by their total number.
    """

    edges: Indices
    labels: list[str]

    @classmethod
    def of(cls, count: int, most: int, names: Callable[[Indices], Sequence[str]]) -> "Lanes":
        edges = np.append(np.arange(0, count, -(-count // most)), count)
        ends = zip(names(edges[:-1]), names(edges[1:] - 1), np.diff(edges), strict=True)
        return cls(edges, [first if size == 1 else f"{first} … {last}" for first, last, size in ends])

    @classmethod
    def single(cls, count: int) -> "Lanes":
        return cls(np.array([0, count]), [""])


@dataclass(frozen=True)
class GapMap:
    """A map of the gaps, in which each lane is divided into equal slices of time.

    Attributes:
        missing: (lane, slice) the share of the cells that are missing, or NaN where there are no rows.
        empty: (lane, slice) whether any missing cell has no fill.
        shares: The share of each lane's cells that are missing.
        start, stop: The times at the left and right edges of the map.
        last: The time of the last row.
    """

    title: str
    groups: Lanes
    columns: Lanes
    missing: Floats
    empty: Mask
    shares: Floats
    start: float
    stop: float
    last: float

    @property
    def labels(self) -> list[str]:
        return [
            " · ".join(filter(None, (group, column))) for group in self.groups.labels for column in self.columns.labels
        ]

    @property
    def share_texts(self) -> list[str]:
        return [percent(share) for share in self.shares]


def gap_maps(record: Record, slices: int, most_columns: int, most_groups: int) -> list[GapMap]:
    """Return one map with a lane for each series if they are few, and otherwise one by column and one by group."""
    count = len(record.asked)
    columns = Lanes.of(count, most_columns, lambda some: [record.column_label(at) for at in record.asked[some]])
    groups = Lanes.of(record.groups, most_groups, record.group_labels)
    if record.groups == 1:
        layouts = [("By column", Lanes.single(1), columns)]
    elif count == 1:
        layouts = [("By group", groups, Lanes.single(1))]
    elif record.groups * count <= min(most_columns, most_groups, 40):
        layouts = [("By group and column", groups, columns)]
    else:
        layouts = [
            ("By column, all groups together", Lanes.single(record.groups), columns),
            ("By group, all columns together", groups, Lanes.single(count)),
        ]
    return [_gap_map(record, slices, *layout) for layout in layouts]


def _gap_map(record: Record, slices: int, title: str, groups: Lanes, columns: Lanes) -> GapMap:
    past = record.past
    # A row stands for the time up to the next, so that a short or monthly table leaves no slice blank.
    until = np.where(np.diff(record.stretch, append=-1) == 0, np.roll(record.times, -1), record.times + record.step)
    times, until = record.times[past], until[past]
    start, stop = times.min(), until.max()
    first = np.minimum(((times - start) / (stop - start) * slices + 1e-6).astype(int), slices - 1)
    after = np.maximum(((until - start) / (stop - start) * slices + 1e-6).astype(int), first + 1)
    lane = np.repeat(np.arange(len(groups.labels)), np.diff(record.offsets[groups.edges]))[past]
    shape = len(groups.labels), slices + 1
    first, after = first + lane * shape[1], after + lane * shape[1]

    def sum_by_slice(counts: Indices) -> Floats:
        """Sum these counts over the rows that reach into each (lane of groups, slice)."""
        rows = np.flatnonzero(counts)
        arriving, leaving = (np.bincount(at[rows], counts[rows], shape[0] * shape[1]) for at in (first, after))
        return np.cumsum((arriving - leaving).reshape(shape), axis=1)[:, :-1]

    present, rows = sum_by_slice(np.ones(len(times), dtype=int)), np.bincount(lane)
    missing, empty, shares = [], [], []
    for left, right in pairwise(columns.edges):
        state = record.state[:, record.asked[left:right]][past]
        lacking = (state >= State.FILLED).sum(axis=1)
        missing.append(sum_by_slice(lacking) / np.where(present > 0, present * (right - left), np.nan))
        empty.append(sum_by_slice((state == State.EMPTY).any(axis=1)) > 0)
        shares.append(np.bincount(lane, lacking) / (rows * (right - left)))
    all_missing, all_empty = np.hstack(missing).reshape(-1, slices), np.hstack(empty).reshape(-1, slices)
    return GapMap(title, groups, columns, all_missing, all_empty, np.ravel(shares, order="F"), start, stop, times.max())


@dataclass(frozen=True)
class LengthBin:
    """The gaps whose length falls in one bin: 1 row, 2 rows, 3 to 4, 5 to 8 and so on."""

    name: str
    gaps: int
    cells: int


def length_bins(record: Record) -> list[LengthBin]:
    """Return the bins that hold any gap."""
    lengths = record.gaps.length
    bins = np.frexp(lengths - 1)[1]
    return [
        LengthBin(f"{2 ** (step - 1) + 1:,}-{2**step:,}" if step > 1 else str(step + 1), int(gaps), int(cells))
        for step, (gaps, cells) in enumerate(zip(np.bincount(bins), np.bincount(bins, lengths), strict=True))
        if gaps
    ]
