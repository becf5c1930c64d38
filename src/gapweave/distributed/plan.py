"""Dividing a table into pieces of bounded size: some whole series, or a stretch of time of a long one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.distributed.chunk import Chunk
from gapweave.distributed.statistics import PartitionStatistics
from gapweave.tables.time.ticks import DAY, month_of
from gapweave.tables.timeline import counted_out

_MINUTES_IN_A_YEAR = 366 * 24 * 60


@dataclass(frozen=True)
class PiecePlan:
    """The assignment of rows to pieces. A series is one group, or all groups together if they are linked.

    Attributes:
        first_piece: For each group, the piece in which its series begins.
        cuts: For the first piece of each long series, the ticks at which its following pieces begin.
    """

    first_piece: Indices
    cuts: dict[int, Floats]

    @classmethod
    def of(
        cls, stats: PartitionStatistics, piece_rows: int, context: int, step: float, linked: bool, uncut: bool
    ) -> Self:
        """Plan pieces of about ``piece_rows`` rows. With ``uncut``, every series stays whole however long it is."""
        groups = stats.groups
        series = np.zeros(len(groups), dtype=np.int64) if linked else np.arange(len(groups))
        # A stretch's context comes from its two neighbours alone, so each must be longer than the context.
        stretch_rows = max(piece_rows, 3 * context * stats.keys.variables * (len(groups) if linked else 1))
        rows = np.bincount(series, groups["rows"])
        sampled_times = stats.sampled_times["tick"].groupby(series[stats.sampled_times["group"]])
        divisible = np.bincount(series, ~(uncut | _may_be_typical_years(stats))) > 0
        cuts = {
            number: _cuts(ticks.to_numpy(), int(np.ceil(rows[number] / stretch_rows)), step)
            for number, ticks in sampled_times
            if rows[number] > stretch_rows and divisible[number]
        }
        # Absent rows take memory too.
        slots = ((groups["last"] - groups["first"]) / step).fillna(0).clip(groups["rows"], piece_rows)
        weight = np.bincount(series, slots)
        # Series that lie together in the table stay together.
        order = np.argsort(groups["partition"].groupby(series).min().to_numpy(), kind="stable")
        short = order[~np.isin(order, list(cuts))]
        first_piece = np.zeros(len(rows), dtype=np.int64)
        first_piece[short] = pd.factorize((np.cumsum(weight[short]) - weight[short]) // piece_rows)[0]
        following = int(first_piece.max()) + 1 if len(short) else 0
        for number, ticks in cuts.items():
            first_piece[number] = following
            following += len(ticks) + 1
        return cls(
            first_piece[series], {int(first_piece[number]): ticks for number, ticks in cuts.items() if len(ticks)}
        )

    def piece_of(self, group: Indices, ticks: Floats) -> Indices:
        """Return the piece of each row. A row with no time goes to the last piece of its series."""
        piece = self.first_piece[group]
        if self.cuts:
            for first, rows in pd.Series(piece).groupby(piece.copy()).indices.items():
                piece[rows] += np.searchsorted(self.cuts.get(first, []), ticks[rows], side="right")
        return piece

    def routed(self, chunk: Chunk) -> Chunk:
        return chunk.tagged(target=self.piece_of(chunk.group, chunk.tick).astype(np.int32))

    def links(self, stats: PartitionStatistics) -> pd.DataFrame:
        """Return the sorted pairs of a ``partition`` and a ``piece`` that may have rows in common."""
        entries = stats.entries
        group, last = entries["group"].to_numpy(), entries["last"].mask(entries["untimed"]).to_numpy()
        first, last = self.piece_of(group, entries["first"].to_numpy()), self.piece_of(group, last)
        ranges = pd.DataFrame({"partition": entries["partition"], "first": first, "last": last}).drop_duplicates()
        entry, ahead = counted_out((ranges["last"] - ranges["first"] + 1).to_numpy())
        links = ranges.iloc[entry].assign(piece=lambda rows: rows["first"] + ahead - 1)
        return links[["partition", "piece"]].drop_duplicates().sort_values(["partition", "piece"])


def _may_be_typical_years(stats: PartitionStatistics) -> Mask:
    """Mark the groups that span several years but have each month from only one. Only all their rows can tell more."""
    groups, sampled = stats.groups, stats.sampled_times
    possible = (groups["last"] - groups["first"] > 366 * DAY) & (groups["rows"] <= _MINUTES_IN_A_YEAR)
    if stats.keys.schema.time_kind != "date" or not possible.any():
        return np.zeros(len(groups), dtype=bool)
    # A month on the local clock reaches some hours into its neighbours.
    earlier, later = (month_of(sampled["tick"].to_numpy() + shift) for shift in (-DAY, DAY))
    months = pd.DataFrame({"group": sampled["group"], "month": later})[earlier == later].drop_duplicates()
    repeated = months["group"][months.assign(month=months["month"] % 12).duplicated()]
    return possible.to_numpy() & ~groups.index.isin(repeated)


def _cuts(sampled_times: Floats, count: int, step: float) -> Floats:
    """Return ticks that divide the sampled times into ``count`` equal parts.

    Each lies between two points of the time grid, so that an absent row belongs to exactly one stretch.
    """
    chosen = np.unique(sampled_times[len(sampled_times) * np.arange(1, count) // count])
    earlier = sampled_times[np.searchsorted(sampled_times, chosen[chosen > sampled_times[0]]) - 1]
    chosen = chosen[chosen > sampled_times[0]]
    return chosen - np.minimum(step, chosen - earlier) / 2
