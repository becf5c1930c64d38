"""Bringing filled rows back to the partitions that they came from, and giving inserted rows a place there."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Indices
from gapweave.distributed.chunk import Chunk
from gapweave.distributed.statistics import PartitionStatistics


@dataclass(frozen=True)
class Reassembly:
    """The rules that put filled and inserted rows into the output's partitions.

    An inserted row takes the ``position`` of the row of its group that precedes it in time, and a ``shift`` that sorts
    it next to that row. If the table is sorted by time, the row is placed by its time instead, so that the table stays
    sorted.

    Attributes:
        starts, direction: As in ``PartitionStatistics``.
        partitions: The partitions that have rows.
        openings: The tick of the first row of each of those, multiplied by the direction.
    """

    starts: Indices
    direction: int
    partitions: Indices
    openings: np.ndarray

    @classmethod
    def of(cls, stats: PartitionStatistics) -> Self:
        spans = stats.spans
        openings = (stats.direction * spans).min(axis=1).to_numpy()
        return cls(stats.starts, stats.direction, spans.index.to_numpy(), openings)

    def receiving(self, own: Indices, anchors: Iterable[Chunk]) -> Indices:
        """Return the partitions that may get rows from a piece, given its anchors and the partitions of its own
        rows.
        """
        near = np.unique(np.concatenate([own, *(self._holding(each.position) for each in anchors)]))
        return self.partitions[(near[0] <= self.partitions) & (self.partitions <= near[-1])] if self.direction else near

    def routed(self, chunk: Chunk) -> Chunk:
        """Tag each row with the partition that it goes to."""
        target = self._holding(chunk.position)
        if self.direction:
            inserted = chunk.tags["shift"] != 0
            ticks = self.direction * chunk.tick[inserted]
            target[inserted] = self.partitions[np.searchsorted(self.openings, ticks, side="right") - 1]
        return chunk.tagged(target=target.astype(np.int32))

    def assembled(self, chunk: Chunk, partition: int) -> Chunk:
        """Sort a partition's rows, and tag each with its ``source`` row in the input partition, or -1 if inserted."""
        shift = chunk.tags["shift"]
        source = np.where(shift == 0, chunk.position - self.starts[partition], -1)
        assert (source >= 0).sum() == self.starts[partition + 1] - self.starts[partition]
        if self.direction and shift.any():
            order = np.lexsort((np.where(source < 0, chunk.group, source), source < 0, self.direction * chunk.tick))
        else:
            order = np.lexsort((shift, chunk.position))
        return chunk.tagged(source=source)[order]

    def _holding(self, positions: Indices) -> Indices:
        return np.searchsorted(self.starts, positions, side="right") - 1
