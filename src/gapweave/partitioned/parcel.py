"""Rows on their way between tasks, and the exchange that brings each to the task that needs it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from dask.sizeof import sizeof
from dask.task_spec import TaskRef

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.frames.excerpt import Excerpt
from gapweave.partitioned.graph import FAN, Graph


@dataclass(frozen=True)
class Parcel:
    """Some rows of the user's table, and what is known of each.

    Attributes:
        tags: A row for each of the frame's: its ``position`` in the whole table, its ``group`` and its ``tick``.
            In an exchange, also the number of its ``target``.
        groups: How many the whole table has.
    """

    frame: pd.DataFrame
    tags: dict[str, np.ndarray]
    groups: int = 1

    @classmethod
    def joined(cls, *parcels: Self) -> Self:
        first, *others = [parcel for parcel in parcels if len(parcel)] or parcels[:1]
        if not others:
            return first
        parts = first, *others
        tags = {name: np.concatenate([part.tags[name] for part in parts]) for name in first.tags}
        # Unlike pandas', this keeps a categorical column whose parts have different categories.
        return cls(concat([part.frame for part in parts], uniform=True), tags, first.groups)

    @property
    def position(self) -> Indices:
        return self.tags["position"]

    @property
    def group(self) -> Indices:
        return self.tags["group"]

    @property
    def tick(self) -> Floats:
        return self.tags["tick"]

    def tagged(self, **tags: np.ndarray) -> Self:
        return replace(self, tags=self.tags | tags)

    def excerpt(self, first: Floats | float, last: Floats | float) -> Excerpt:
        """The rows, to be read as all that the table has from the ``first`` tick to the ``last``."""
        return Excerpt(self.frame, first - self.tick, last - self.tick, self.tick, self.groups)

    def in_order(self) -> Self:
        """The rows as the table has them. Of a row that is here twice, the first copy."""
        return self if (np.diff(self.position) > 0).all() else self[np.unique(self.position, return_index=True)[1]]

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        return replace(self, frame=self.frame.iloc[rows], tags={name: tag[rows] for name, tag in self.tags.items()})

    def __len__(self) -> int:
        return len(self.frame)

    def __sizeof__(self) -> int:
        """By this a worker knows when to spill to disk."""
        return sizeof(self.frame) + sum(tag.nbytes for tag in self.tags.values())


@contextmanager
def numbering_rows_within(part: str) -> Iterator[None]:
    """Keep an error that names a row of a parcel from sending its reader to that row of the table."""
    try:
        yield
    except DataError as error:
        if not re.search(r"\b[Rr]ows? \d", str(error)):
            raise
        raise DataError(f"{error} (Rows are counted within {part}, not the whole table.)") from error


@dataclass(frozen=True)
class Shipment:
    """A parcel that is yet to be computed: all the targets that its rows may have, in order, and about its size."""

    parcel: TaskRef
    targets: Indices
    rows: float


def exchange(graph: Graph, shipments: Sequence[Shipment], most_rows: int) -> dict[int, TaskRef]:
    """For each target, a parcel of all its rows, in the order of the shipments.

    Parcels are split a few ways at a time, and small neighbours are joined again. So the tasks grow as n log n even
    where every parcel has rows for every target, and where each has few targets, none waits for unrelated ones.
    """
    targets = np.unique(np.concatenate([shipment.targets for shipment in shipments]))
    if len(targets) == 1:
        return {int(targets[0]): _joined(graph, shipments).parcel}
    shipments = [_joined(graph, run) for run in _runs(shipments, most_rows)]
    delivered: dict[int, TaskRef] = {}
    for band in np.array_split(targets, min(FAN, len(targets))):
        parts = (_part(graph, shipment, int(band[0]), int(band[-1])) for shipment in shipments)
        delivered |= exchange(graph, [part for part in parts if part], most_rows)
    return delivered


def _runs(shipments: Sequence[Shipment], most_rows: int) -> Iterator[list[Shipment]]:
    """Small neighbours together."""
    run, rows = [shipments[0]], shipments[0].rows
    for shipment in shipments[1:]:
        if rows + shipment.rows > most_rows:
            yield run
            run, rows = [], 0.0
        run.append(shipment)
        rows += shipment.rows
    yield run


def _joined(graph: Graph, shipments: Sequence[Shipment]) -> Shipment:
    if len(shipments) == 1:
        return shipments[0]
    parcels, targets, rows = zip(*((each.parcel, each.targets, each.rows) for each in shipments), strict=True)
    return Shipment(graph.add(Parcel.joined, *parcels), np.unique(np.concatenate(targets)), sum(rows))


def _part(graph: Graph, shipment: Shipment, first: int, last: int) -> Shipment | None:
    targets = shipment.targets[slice(*np.searchsorted(shipment.targets, [first, last + 1]))]
    if len(targets) in (0, len(shipment.targets)):
        return shipment if len(targets) else None
    rows = shipment.rows * len(targets) / len(shipment.targets)
    return Shipment(graph.add(_split, shipment.parcel, first, last), targets, rows)


def _split(parcel: Parcel, first: int, last: int) -> Parcel:
    return parcel[np.flatnonzero((first <= parcel.tags["target"]) & (parcel.tags["target"] <= last))]
