"""Bringing filled rows back to the partitions that they came from, and giving inserted rows a place there."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Indices
from gapweave.partitioned.census import Census
from gapweave.partitioned.parcel import Parcel


@dataclass(frozen=True)
class Homes:
    """An inserted row has the ``position`` of its group's row before it in time, and a ``shift`` that sorts it beside
    that row. In a table that is sorted by time it goes by its time instead, so that the table stays sorted.

    Attributes:
        starts, direction: As in the census.
        partitions, openings: The partitions that have rows, and the first tick of each, times the direction.
    """

    starts: Indices
    direction: int
    partitions: Indices
    openings: np.ndarray

    @classmethod
    def of(cls, census: Census) -> Self:
        spans = census.spans
        openings = (census.direction * spans).min(axis=1).to_numpy()
        return cls(census.starts, census.direction, spans.index.to_numpy(), openings)

    def reached(self, own: Indices, anchors: Iterable[Parcel]) -> Indices:
        """The partitions that a piece may insert rows into, from those that hold its own rows and its anchors."""
        near = np.unique(np.concatenate([own, *(self._holding(each.position) for each in anchors)]))
        return self.partitions[(near[0] <= self.partitions) & (self.partitions <= near[-1])] if self.direction else near

    def addressed(self, parcel: Parcel) -> Parcel:
        target = self._holding(parcel.position)
        if self.direction:
            inserted = parcel.tags["shift"] != 0
            ticks = self.direction * parcel.tick[inserted]
            target[inserted] = self.partitions[np.searchsorted(self.openings, ticks, side="right") - 1]
        return parcel.tagged(target=target.astype(np.int32))

    def assembled(self, parcel: Parcel, partition: int) -> Parcel:
        """The rows of a partition in order, tagged with their ``source`` in it, which is -1 for an inserted one."""
        shift = parcel.tags["shift"]
        source = np.where(shift == 0, parcel.position - self.starts[partition], -1)
        assert (source >= 0).sum() == self.starts[partition + 1] - self.starts[partition]
        if self.direction and shift.any():
            order = np.lexsort((np.where(source < 0, parcel.group, source), source < 0, self.direction * parcel.tick))
        else:
            order = np.lexsort((shift, parcel.position))
        return parcel.tagged(source=source)[order]

    def _holding(self, positions: Indices) -> Indices:
        return np.searchsorted(self.starts, positions, side="right") - 1
