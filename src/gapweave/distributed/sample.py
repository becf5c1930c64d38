"""A sample of bounded size from a table in partitions, on which the model is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd
from dask.task_spec import TaskRef

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.distributed.chunk import Chunk
from gapweave.distributed.extremes import extreme_rows
from gapweave.distributed.graph import TaskGraph
from gapweave.distributed.statistics import PartitionStatistics
from gapweave.tables.excerpt import Excerpt
from gapweave.tables.long_table import as_given
from gapweave.tables.parsing import ParsedTable

_STRETCHES = 4
_FEWEST_GROUPS = 16
_FAIR_SHARE = 0.02
_ENDS = "opens", "closes"


@dataclass(frozen=True)
class Window:
    """The rows of some groups from one tick to another."""

    groups: Indices
    first: float = -np.inf
    last: float = np.inf


@dataclass(frozen=True)
class Sample:
    """The rows in some windows of time, and the table's extreme rows.

    Attributes:
        chunk: The rows, tagged with the ticks at which their window ``opens`` and ``closes``. Both are NaN for an
            extreme row outside the windows.
        rows: The number of rows that the windows were meant to hold.
        every_group: Whether the windows cover all groups.
        whole: Whether the sample is the whole table, which is then read just as it is in memory.
    """

    chunk: Chunk
    windows: list[Window]
    rows: int
    every_group: bool
    whole: bool

    @classmethod
    def drawn(
        cls, graph: TaskGraph, chunks: Sequence[TaskRef], stats: PartitionStatistics, rows: int, every_group: bool
    ) -> Self:
        windows = _spread_windows(stats, rows, every_group)
        found = [graph.add(extreme_rows, every_group, chunk) for chunk in chunks]
        inside, outside = graph.compute(
            [_rows_in(graph, chunks, windows), graph.reduced(extreme_rows, found, every_group)]
        )
        return cls(_with_extremes(inside, outside), windows, rows, every_group, len(inside) == stats.rows)

    def widened(
        self, graph: TaskGraph, chunks: Sequence[TaskRef], stats: PartitionStatistics, parsed: ParsedTable
    ) -> Self | None:
        """Add windows for columns that are nearly empty or constant in the sample, but not in the table.

        Examples are a sensor that ran for one month, and rain in a desert. Return None if there is no such column.
        """
        if not len(missed := self._missed(as_given(parsed))):
            return None
        windows = [*self.windows, *self._around(self.chunk[missed], stats.groups, parsed.timeline.step)]
        (inside,) = graph.compute([_rows_in(graph, chunks, windows)])
        outside = self.chunk[~self.inside]
        return replace(self, chunk=_with_extremes(inside, outside), windows=windows)

    @property
    def inside(self) -> Mask:
        return ~np.isnan(self.chunk.tags["opens"])

    @property
    def for_inference(self) -> Excerpt | pd.DataFrame:
        """The rows from which bounds, kinds of column and missing-value codes are inferred."""
        if self.whole:
            return self.chunk.frame
        return self.chunk.excerpt(*(np.where(self.inside, self.chunk.tags[end], self.chunk.tick) for end in _ENDS))

    @property
    def for_fitting(self) -> Excerpt:
        """The rows to fit on. They leave out the isolated extreme rows, which would bias the fit."""
        chunk = self.chunk[self.inside]
        return chunk.excerpt(*(chunk.tags[end] for end in _ENDS))

    def _missed(self, parsed: ParsedTable) -> Indices:
        """Pick one extreme row for each series that is nearly empty or constant in the windows."""
        chunk, inside = self.chunk, self.inside
        unit = chunk.series(self.every_group)
        fair = _FAIR_SHARE * self.rows / (unit.max() + 1)
        outside = np.flatnonzero(~inside & np.isfinite(chunk.tick))
        missed = []
        for value_column in compress(parsed.value_columns, ~parsed.is_driver):
            seen = pd.Series(value_column.values[inside]).groupby(unit[inside]).agg(["count", "min", "max"])
            count, least, greatest = seen.reindex(unit[outside]).to_numpy().T
            values = value_column.values[outside]
            lacks = ~(count >= fair) | ((least == greatest) & (values != least))
            rows = outside[lacks & ~np.isnan(values)]
            missed.append(pd.Series(rows).groupby(unit[rows]).quantile(0.5, interpolation="lower").to_numpy(np.int64))
        return np.unique(np.concatenate(missed))

    def _around(self, missed: Chunk, groups: pd.DataFrame, step: float) -> list[Window]:
        """Return the fewest windows that cover the ``missed`` rows. Together they add half the sample's size."""
        ticks = missed.tick[:, None]
        running = ((groups["first"].to_numpy() <= ticks) & (ticks <= groups["last"].to_numpy())).sum(axis=1)
        length = step * self.rows / 2 / (running.max() if self.every_group else 1)
        owner = np.zeros(len(missed)) if self.every_group else missed.group
        for count in range(1, len(missed) + 1):
            _, rows = np.unique([owner, missed.tick // (length / count / 2)], axis=1, return_index=True)
            if len(rows) <= count:
                break
        reach = length / count / 2
        return [
            Window(groups.index.to_numpy() if self.every_group else missed.group[[row]], tick - reach, tick + reach)
            for row, tick in zip(rows, missed.tick[rows], strict=True)
        ]


def _spread_windows(stats: PartitionStatistics, rows: int, every_group: bool) -> list[Window]:
    """Return windows that take short groups whole, and a few evenly spread stretches of long groups."""
    groups = stats.groups
    if stats.rows <= rows:
        return [Window(groups.index.to_numpy())]
    if not every_group:
        count = max(_FEWEST_GROUPS, rows * len(groups) // stats.rows)
        ends = groups["rows"].cumsum().to_numpy()
        groups = groups.iloc[np.unique(np.searchsorted(ends, np.linspace(1, stats.rows, count)))]
    short = (groups["rows"] <= rows / len(groups)) | groups["first"].isna()
    share = (rows - groups["rows"][short].sum()) / max(groups["rows"][~short].sum(), 1)
    if short.all() or share >= 1:
        return [Window(groups.index.to_numpy())]
    long = groups[~short]
    ticks = [
        *stats.sampled_times["tick"][stats.sampled_times["group"].isin(long.index)],
        long["first"].min(),
        long["last"].max(),
    ]
    length = max(share, 0) / _STRETCHES
    starts = np.linspace(0, 1 - length, _STRETCHES)
    firsts, lasts = np.quantile(ticks, [starts, np.minimum(starts + length, 1)])
    stretches = [Window(long.index.to_numpy(), first, last) for first, last in zip(firsts, lasts, strict=True)]
    return [Window(groups.index[short].to_numpy()), *stretches]


def _rows_in(graph: TaskGraph, chunks: Sequence[TaskRef], windows: Sequence[Window]) -> TaskRef:
    shared = graph.share(windows)
    return graph.reduced(Chunk.joined, [graph.add(_sampled, chunk, shared) for chunk in chunks])


def _sampled(chunk: Chunk, windows: Sequence[Window]) -> Chunk:
    opens: Floats = np.full(len(chunk), np.nan)
    closes = opens.copy()
    for window in windows:
        whole = window.first == -np.inf and window.last == np.inf
        rows = np.flatnonzero(whole | ((window.first <= chunk.tick) & (chunk.tick <= window.last)))
        rows = rows[np.isin(chunk.group[rows], window.groups)]
        opens[rows], closes[rows] = np.fmin(opens[rows], window.first), np.fmax(closes[rows], window.last)
    return chunk.tagged(opens=opens, closes=closes)[~np.isnan(opens)]


def _with_extremes(inside: Chunk, extremes: Chunk) -> Chunk:
    nowhere = np.full(len(extremes), np.nan)
    return Chunk.joined(inside, extremes.tagged(opens=nowhere, closes=nowhere)).in_order()
