"""What a causal model remembers of each group between batches, and the batches in which it sees the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Panel

_BATCH_CELLS, _FEWEST_BATCH_ROWS = 30_000, 512
_SERIES_AT_ONCE = 2048
# By then a model has forgotten all that it saw, so a longer silence need cost no more.
_MOST_ABSENT_ROWS = 5000


@dataclass(frozen=True)
class Stream:
    """Named arrays with one entry for each group, changed in place. Their size does not depend on the rows seen."""

    parts: dict[str, Floats] = field(default_factory=dict)

    def part(self, name: str, groups: int, shape: tuple[int, ...], initial: float) -> Floats:
        """The array of that name, with room for so many groups. Those that are new hold ``initial``."""
        held = self.parts.get(name)
        if held is None:
            held = np.full((groups, *shape), initial, dtype=float)
        elif held.shape[1:] != shape:
            raise DataError(f"The remembered state does not belong to this model: {name!r} has the wrong shape.")
        elif len(held) < groups:
            # Growing by a share keeps the cost of a new group constant.
            held = np.concatenate([held, np.full((groups + groups // 4 - len(held), *shape), initial)])
        elif not held.flags.writeable:
            held = held.copy()
        self.parts[name] = held
        return held


@dataclass(frozen=True)
class Batch:
    """Rows that continue groups of a stream.

    Attributes:
        slots: The stream's number for each group of the panel.
        groups: One more than the highest slot in use.
        scope: Sets apart the parts of the stream that belong to one cluster of columns, or to one filter.
    """

    panel: Panel
    stream: Stream
    slots: Indices
    groups: int
    scope: str = ""

    def remembered(self, name: str, *shape: int, initial: float = 0.0) -> Floats:
        """(slot, *shape) the part of the stream to continue from and to update."""
        return self.stream.part(self.scope + name, self.groups, shape, initial)

    def holding(self, values: Floats, scope: str = "") -> "Batch":
        """The same rows, with other values or other columns."""
        return Batch(self.panel.with_values(values), self.stream, self.slots, self.groups, self.scope + scope)


class Portion(NamedTuple):
    """A batch, the rows of the whole panel that it holds, and their places among its own."""

    batch: Batch
    rows: slice
    places: Indices


def continuing(panel: Panel, stream: Stream, slots: Indices, on_grid: bool) -> Iterator[Portion]:
    """The panel in batches of bounded size. With ``on_grid``, empty rows stand for the steps that the times skip."""
    groups, first = int(slots.max()) + 1, panel.offsets[:-1]
    latest = stream.part("time", groups, (), np.nan)
    previous = np.empty(panel.rows)
    previous[1:], previous[first] = panel.times[:-1], latest[slots]
    elapsed = panel.times - previous
    if (elapsed <= 0).any():
        raise DataError("Causal filling needs each group's rows in order of time, and later than those already seen.")
    latest[slots] = panel.times[panel.offsets[1:] - 1]

    steps = np.fmin(np.fmax(np.rint(elapsed), 1), _MOST_ABSENT_ROWS + 1 if on_grid else 1).astype(np.intp)
    ends = np.append(0, np.cumsum(steps))
    place, offsets, size = ends[1:] - 1, ends[panel.offsets], max(_BATCH_CELLS // panel.columns, _FEWEST_BATCH_ROWS)
    for start in range(0, ends[-1], size):
        stop = min(start + size, ends[-1])
        places = np.arange(start, stop)
        following = place.searchsorted(places)
        rows = slice(*place.searchsorted([start, stop]))
        values = np.full((len(places), panel.columns), np.nan)
        values[place[rows] - start] = panel.values[rows]
        low, high = offsets.searchsorted([start + 1, stop])
        times = panel.times[following] - (place[following] - places)
        part = Panel(values, times, np.concatenate([[0], offsets[low:high] - start, [len(places)]]), panel.calendar)
        yield Portion(Batch(part, stream, slots[low - 1 : high], groups), rows, place[rows] - start)


def from_the_start(panel: Panel, on_grid: bool) -> Iterator[Portion]:
    """The same for groups with no past. They start a few at a time, since a state may be larger than its rows."""
    edges = np.union1d(panel.offsets[:: max(_SERIES_AT_ONCE // panel.columns, 1)], [panel.rows]).tolist()
    for start, stop in pairwise(edges):
        part = panel.stretch(slice(start, stop))
        for batch, rows, places in continuing(part, Stream(), np.arange(len(part.sizes)), on_grid):
            yield Portion(batch, slice(start + rows.start, start + rows.stop), places)
