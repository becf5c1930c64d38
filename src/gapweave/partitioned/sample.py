"""A bounded sample of a table, to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from dask.task_spec import TaskRef

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.frames.excerpt import Excerpt
from gapweave.frames.reading import Reading
from gapweave.partitioned.census import Census
from gapweave.partitioned.graph import Graph
from gapweave.partitioned.parcel import Parcel
from gapweave.partitioned.witnesses import witnesses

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
    """
    Attributes:
        parcel: The rows in the windows, tagged with where their window ``opens`` and ``closes``; and the witnesses,
            for which both are NaN.
        rows: About how many the windows were to hold.
        every_group: Whether they are of all the groups, or of some.
        whole: Whether they are the whole table, which is then read just as it is in memory.
    """

    parcel: Parcel
    windows: list[Window]
    rows: int
    every_group: bool
    whole: bool

    @classmethod
    def drawn(cls, graph: Graph, parcels: Sequence[TaskRef], census: Census, rows: int, every_group: bool) -> Self:
        windows = _spread_windows(census, rows, every_group)
        found = [graph.add(witnesses, every_group, parcel) for parcel in parcels]
        inside, outside = graph.compute(
            [_rows_in(graph, parcels, windows), graph.reduced(witnesses, found, every_group)]
        )
        return cls(_with_witnesses(inside, outside), windows, rows, every_group, len(inside) == census.rows)

    def widened(self, graph: Graph, parcels: Sequence[TaskRef], census: Census, reading: Reading) -> Self | None:
        """With windows added where the witnesses show readings of which it has next to none; None if they do not.

        Such as those of a sensor that ran for one month, or of rain in a desert.
        """
        if not len(missed := self._missed(reading)):
            return None
        windows = [*self.windows, *self._around(self.parcel[missed], census.groups, reading.timeline.step)]
        (inside,) = graph.compute([_rows_in(graph, parcels, windows)])
        outside = self.parcel[~self.inside]
        return replace(self, parcel=_with_witnesses(inside, outside), windows=windows)

    @property
    def inside(self) -> Mask:
        return ~np.isnan(self.parcel.tags["opens"])

    @property
    def evidence(self) -> Excerpt | pd.DataFrame:
        """What to judge the columns by."""
        if self.whole:
            return self.parcel.frame
        return self.parcel.excerpt(*(np.where(self.inside, self.parcel.tags[end], self.parcel.tick) for end in _ENDS))

    @property
    def examples(self) -> Excerpt:
        """What to fit on. The witnesses are lone extremes, and would mislead."""
        parcel = self.parcel[self.inside]
        return parcel.excerpt(*(parcel.tags[end] for end in _ENDS))

    def _missed(self, reading: Reading) -> Indices:
        """A witness for each column, overall or in each group, that is nearly empty or constant in the windows."""
        parcel, inside = self.parcel, self.inside
        unit = parcel.group if self.every_group else np.zeros(len(parcel), dtype=np.int32)
        fair = _FAIR_SHARE * self.rows / (unit.max() + 1)
        outside = np.flatnonzero(~inside & np.isfinite(parcel.tick))
        missed = []
        for measure in reading.measures:
            seen = pd.Series(measure.values[inside]).groupby(unit[inside]).agg(["count", "min", "max"])
            count, least, greatest = seen.reindex(unit[outside]).to_numpy().T
            values = measure.values[outside]
            lacks = ~(count >= fair) | ((least == greatest) & (values != least))
            rows = outside[lacks & ~np.isnan(values)]
            missed.append(pd.Series(rows).groupby(unit[rows]).quantile(0.5, interpolation="lower").to_numpy(np.int64))
        return np.unique(np.concatenate(missed))

    def _around(self, missed: Parcel, groups: pd.DataFrame, step: float) -> list[Window]:
        """As few and as long windows as cover these rows, with half as many rows again as the sample has."""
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


def _spread_windows(census: Census, rows: int, every_group: bool) -> list[Window]:
    """Short groups whole, and of long ones a few stretches from the first row to the last."""
    groups = census.groups
    if census.rows <= rows:
        return [Window(groups.index.to_numpy())]
    if not every_group:
        count = max(_FEWEST_GROUPS, rows * len(groups) // census.rows)
        ends = groups["rows"].cumsum().to_numpy()
        groups = groups.iloc[np.unique(np.searchsorted(ends, np.linspace(1, census.rows, count)))]
    short = (groups["rows"] <= rows / len(groups)) | groups["first"].isna()
    share = (rows - groups["rows"][short].sum()) / max(groups["rows"][~short].sum(), 1)
    if short.all() or share >= 1:
        return [Window(groups.index.to_numpy())]
    long = groups[~short]
    ticks = [*census.marks["tick"][census.marks["group"].isin(long.index)], long["first"].min(), long["last"].max()]
    length = max(share, 0) / _STRETCHES
    starts = np.linspace(0, 1 - length, _STRETCHES)
    firsts, lasts = np.quantile(ticks, [starts, np.minimum(starts + length, 1)])
    stretches = [Window(long.index.to_numpy(), first, last) for first, last in zip(firsts, lasts, strict=True)]
    return [Window(groups.index[short].to_numpy()), *stretches]


def _rows_in(graph: Graph, parcels: Sequence[TaskRef], windows: Sequence[Window]) -> TaskRef:
    shared = graph.share(windows)
    return graph.reduced(Parcel.joined, [graph.add(_sampled, parcel, shared) for parcel in parcels])


def _sampled(parcel: Parcel, windows: Sequence[Window]) -> Parcel:
    opens: Floats = np.full(len(parcel), np.nan)
    closes = opens.copy()
    for window in windows:
        whole = window.first == -np.inf and window.last == np.inf
        rows = np.flatnonzero(whole | ((window.first <= parcel.tick) & (parcel.tick <= window.last)))
        rows = rows[np.isin(parcel.group[rows], window.groups)]
        opens[rows], closes[rows] = np.fmin(opens[rows], window.first), np.fmax(closes[rows], window.last)
    return parcel.tagged(opens=opens, closes=closes)[~np.isnan(opens)]


def _with_witnesses(inside: Parcel, witnessed: Parcel) -> Parcel:
    nowhere = np.full(len(witnessed), np.nan)
    return Parcel.joined(inside, witnessed.tagged(opens=nowhere, closes=nowhere)).in_order()
