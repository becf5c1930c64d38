"""The context that a stretch of a long series needs: the rows next to it, and the far ends of its gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd
from dask.task_spec import TaskRef

from gapweave.distributed.chunk import Chunk
from gapweave.distributed.graph import TaskGraph
from gapweave.distributed.plan import PiecePlan
from gapweave.pipeline.fitted import Fitted
from gapweave.tables.long_table import LongTable


@dataclass(frozen=True)
class Stretch:
    """The part of a series with ``start <= tick < stop``.

    Attributes:
        anchors: The rows that hold the nearest reading before and after the stretch, for each group and column. They
            give a gap its true length and end values, without the rows in between.
        shares: Its part of the known totals that reach into other stretches.
    """

    start: float = -np.inf
    stop: float = np.inf
    anchors: tuple[Chunk, ...] = ()
    shares: pd.DataFrame | None = None


def stretches_of(
    graph: TaskGraph, plan: PiecePlan, cores: Mapping[int, TaskRef], fitted: TaskRef
) -> dict[int, Stretch]:
    """Find the limits and the anchors of each piece of a long series. This reads those series once."""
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


def margin(core: Chunk, rows: int, side: int) -> Chunk:
    """Return about ``rows`` rows of each series from the end (``side`` 1) or the start (-1) of a piece."""
    ticks = side * core.tick
    timed = np.sort(ticks[np.isfinite(ticks)])
    return core[ticks >= timed[-rows * len(pd.unique(core.series())) :][0]]


def _ends(core: Chunk, fitted: Fitted) -> Chunk:
    """Select each series' first and last row, and the rows with its first and last reading of each column."""
    core = core[np.isfinite(core.tick)]
    parsed = fitted.read(core.excerpt(core.tick, core.tick))
    if isinstance(table := parsed.table, LongTable):
        values = table.pivot.melted(parsed.panel.values[:, ~parsed.is_driver])[table.given.place]
    else:
        values = np.column_stack([each.values for each in parsed.value_columns])
    seen = np.column_stack([np.ones(len(core), dtype=bool), ~np.isnan(values)])
    return _outermost(core.tagged(seen=seen), (1, -1))


def _seen_from(ends: Sequence[Chunk], side: int) -> list[Chunk]:
    """Return, for each piece in turn, its anchors among the pieces that come before it in ``ends``."""
    passed = accumulate(ends[:-1], lambda *both: _outermost(Chunk.joined(*both), (1, -1)), initial=ends[0][:0])
    return [_outermost(chunk, (side,)) for chunk in passed]


def _outermost(chunk: Chunk, sides: Sequence[int]) -> Chunk:
    """Select each series' last (side 1) or first (-1) row in which each column of the tag ``seen`` is true.

    If a column has no reading, its gap runs on to the far end of the series, so the row at that end is kept.
    """
    series = chunk.series()
    order = np.lexsort((chunk.position, chunk.tick, series))
    kept = np.zeros(len(chunk), dtype=bool)
    for side in sides if len(chunk) else ():
        rows = order[::side]
        starts = np.flatnonzero(np.diff(series[rows], prepend=-1))
        counted = np.arange(len(rows), dtype=np.int32)[:, None]
        last = np.maximum.reduceat(np.where(chunk.tags["seen"][rows], counted, -1), starts)
        kept[rows[np.maximum(last, starts[:, None])]] = True
    return chunk[kept]
