"""What a stretch of a long series needs of the rest: the rows next to it, and the far ends of its gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd
from dask.task_spec import TaskRef

from gapweave.fitted import Fitted
from gapweave.partitioned.graph import Graph
from gapweave.partitioned.parcel import Parcel
from gapweave.partitioned.plan import Plan


@dataclass(frozen=True)
class Stretch:
    """The ticks ``start <= tick < stop`` of a series.

    Attributes:
        anchors: In each group, the nearest reading of each column on either side, however far off. With them a gap
            has its true length and its true ends, without the rows in between.
    """

    start: float = -np.inf
    stop: float = np.inf
    anchors: tuple[Parcel, ...] = ()


def stretches_of(graph: Graph, plan: Plan, cores: Mapping[int, TaskRef], fitted: TaskRef) -> dict[int, Stretch]:
    """Index the gaps that reach out of each piece of a long series. This reads those series once."""
    pieces = [first + at for first, cuts in plan.cuts.items() for at in range(len(cuts) + 1)]
    ends = dict(zip(pieces, graph.compute(graph.add(_ends, cores[piece], fitted) for piece in pieces), strict=True))
    stretches = {}
    for first, cuts in plan.cuts.items():
        own = [ends[first + at] for at in range(len(cuts) + 1)]
        earlier, later = _seen_from(own, 1), _seen_from(own[::-1], -1)[::-1]
        limits = [-np.inf, *cuts, np.inf]
        for at, anchors in enumerate(zip(earlier, later, strict=True)):
            stretches[first + at] = Stretch(limits[at], limits[at + 1], anchors)
    return stretches


def margin(core: Parcel, rows: int, side: int) -> Parcel:
    """The last (``side`` 1) or first (-1) times of a piece, with about so many ``rows`` of each group."""
    ticks = side * core.tick
    timed = np.sort(ticks[np.isfinite(ticks)])
    return core[ticks >= timed[-rows * len(pd.unique(core.group)) :][0]]


def _ends(core: Parcel, fitted: Fitted) -> Parcel:
    """In each group, the first and last row, and the first and last reading of each column."""
    core = core[np.isfinite(core.tick)]
    measures = fitted.read(core.excerpt(core.tick, core.tick)).measures
    seen = np.column_stack([np.ones(len(core), dtype=bool), *(~np.isnan(measure.values) for measure in measures)])
    return _outermost(core.tagged(seen=seen), (1, -1))


def _seen_from(ends: Sequence[Parcel], side: int) -> list[Parcel]:
    """For each piece in turn, the anchors among those before it."""
    passed = accumulate(ends[:-1], lambda *both: _outermost(Parcel.joined(*both), (1, -1)), initial=ends[0][:0])
    return [_outermost(parcel, (side,)) for parcel in passed]


def _outermost(parcel: Parcel, sides: Sequence[int]) -> Parcel:
    """For each group and each kind of row that is ``seen``: the last (side 1) or the first (-1) such row.

    Where a column has no reading, its gap runs on to the far end of the group, so that row is kept too.
    """
    order = np.lexsort((parcel.position, parcel.tick, parcel.group))
    kept = np.zeros(len(parcel), dtype=bool)
    for side in sides if len(parcel) else ():
        rows = order[::side]
        starts = np.flatnonzero(np.diff(parcel.group[rows], prepend=-1))
        counted = np.arange(len(rows), dtype=np.int32)[:, None]
        last = np.maximum.reduceat(np.where(parcel.tags["seen"][rows], counted, -1), starts)
        kept[rows[np.maximum(last, starts[:, None])]] = True
    return parcel[kept]
