"""How the groups of a panel are given to a method: side by side, one after another, or one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import compress
from typing import Any, Self

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask, Panel, down_columns
from gapweave.tables.group_keys import Label
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.wording import spelled

POOLED, LINKED = -1, -2
MOST_LINKED_CELLS = 200_000_000
_MOST_LINKED_COLUMNS = 500
_ROWS_PER_LINKED_COLUMN = 10
_MOST_SEPARATE, _FEWEST_SEPARATE_ROWS = 20, 200

_EXPLANATIONS = {
    "linked": "linked: modelled side by side, each informing the others",
    "pooled": "pooled: one model serves them all",
    "separate": "separate: modelled one by one",
}


def observations(panel: Panel) -> Indices:
    """(group, column): how many cells are observed."""
    if len(panel.sizes) == 1:
        return down_columns(np.add, panel.observed)[None]
    return np.add.reduceat(panel.observed, panel.offsets[:-1], dtype=np.int32)


def digest(label: Label) -> str:
    """Return what a model keeps of a pooled group's label, so that its file spells out no patient's name."""
    return blake2b(repr(label).encode(), digest_size=8).hexdigest()


def has_readings(parsed: ParsedTable) -> Mask:
    """For each group, whether it has a reading in any of the table's own columns."""
    return np.any(observations(parsed.panel)[:, ~parsed.is_driver], axis=1)


def choose_grouping(panel: Panel, dated: bool, shared_columns: int = 0) -> str:
    groups = len(panel.sizes)
    columns = groups * (panel.columns - shared_columns) + shared_columns
    if dated and columns <= _MOST_LINKED_COLUMNS:
        shared = len(np.unique(panel.times))
        if shared >= max(_ROWS_PER_LINKED_COLUMN * columns, 50) and panel.rows >= shared * max(0.5 * groups, 1.5):
            return "linked"
    seen = observations(panel) > 0
    complete = (seen.all(axis=0) | ~seen.any(axis=0)).all()
    few_and_long = groups <= _MOST_SEPARATE and panel.sizes.min() >= _FEWEST_SEPARATE_ROWS
    return "separate" if complete and few_and_long else "pooled"


@dataclass(frozen=True)
class Series:
    """Groups of rows, and their names.

    Attributes:
        stretches: The panel's offsets, with further splits inside its groups.
        shared: The columns that are the same in all groups, and that linked groups therefore see only once.
    """

    panel: Panel
    stretches: Indices
    labels: Sequence[Label]
    shared: Sequence[int] = ()

    def only(self, kept: Mask) -> Self:
        """These rows, and the groups that have any of them."""
        if kept.all():
            return self
        panel, count = self.panel, np.append(0, np.cumsum(kept))
        labels = list(compress(self.labels, np.diff(count[panel.offsets])))
        rest = Panel(panel.values[kept], panel.times[kept], np.unique(count[panel.offsets]), panel.calendar)
        return replace(self, panel=rest, stretches=np.unique(count[self.stretches]), labels=labels)


@dataclass(frozen=True)
class Part:
    """Rows of a panel that one model fills.

    Attributes:
        key: Which model: ``POOLED``, ``LINKED``, or the number of a separate group.
        rows: Where they lie in the whole panel.
        times, offsets: The times and group offsets of the panel that the model sees.
        cell: For linked groups, the row of that panel and the place among ``width`` groups of each of the rows.
        shared: The columns that only the first of the linked groups holds, on behalf of all.
    """

    key: int
    rows: slice | Mask
    times: Floats
    offsets: Indices
    cell: tuple[Indices, Indices] | None = None
    width: int = 1
    shared: Sequence[int] = ()

    def arranged(self, cells: Any) -> Any:
        """Arrange values, a mask or row numbers of the whole panel as the model sees them."""
        if self.cell is None:
            return cells[self.rows]
        absent = {"b": False, "i": -1}.get(cells.dtype.kind, np.nan)
        wide = np.full((len(self.times), self.width, cells.shape[1]), absent)
        wide[self.cell] = cells[self.rows]
        return wide.reshape(len(wide), -1)

    def panel_of(self, whole: Panel) -> Panel:
        values = self.arranged(whole.values)
        for column in self.shared:
            copies = values[:, column :: whole.columns]
            copies[:, 0], copies[:, 1:] = np.fmax.reduce(copies, axis=1), np.nan
        return Panel(values, self.times, self.offsets, whole.calendar)

    def index_map(self, whole: Panel, seen: Mask) -> tuple[Indices, Indices, Indices]:
        """Return a ``PartPrediction``'s ``source``, ``slot`` and ``origin``, for a model of the ``seen`` columns."""
        return self.arranged(np.arange(whole.rows)[:, None]), *np.divmod(np.flatnonzero(seen), whole.columns)

    def restored(self, values: Any) -> Any:
        return values if self.cell is None else values.reshape(len(values), self.width, -1)[self.cell]


@dataclass(frozen=True)
class Arrangement:
    """Which model serves which groups. The pooled model also serves the groups that the others do not know.

    Attributes:
        labels: The labels of the linked or separate groups.
        static: The columns that never change within a group.
    """

    grouping: str
    labels: tuple[Label, ...]
    static: Mask

    @classmethod
    def of(cls, series: Series, stated: str | None, dated: bool) -> Self:
        panel = series.panel
        if len(panel.sizes) == 1:
            return cls("pooled", (), np.zeros(panel.columns, dtype=bool))
        chosen = stated or choose_grouping(panel, dated, len(series.shared))
        return cls(chosen, () if chosen == "pooled" else tuple(series.labels), static_columns(panel))

    def notes(self, groups: int, stated: str | None) -> list[str]:
        """Say how the groups are arranged, unless the user said so. The note must hold for later tables too."""
        note = f"The groups are {_EXPLANATIONS[self.grouping]}. See {spelled('groups')}."
        return [note] if groups > 1 and not stated else []

    def numbers(self, labels: Sequence[Label]) -> Indices:
        """Each group's place among the linked or separate ones, or -1."""
        if tuple(labels) == self.labels:
            return np.arange(len(labels))
        place = {label: at for at, label in enumerate(self.labels)}
        return np.array([place.get(label, -1) for label in labels])

    def own_parts(self, series: Series) -> list[Part]:
        """Return one part for all the linked groups, or one for each separate group."""
        panel, stretches, number = series.panel, series.stretches, self.numbers(series.labels)
        if (number < 0).all():
            return []
        if self.grouping == "linked":
            return [self._linked(series, number)]
        ends = np.searchsorted(stretches, panel.offsets)
        return [
            Part(key, rows, panel.times[rows], stretches[first : last + 1] - rows.start)
            for key, rows, first, last in zip(number.tolist(), panel.spans(), ends[:-1], ends[1:], strict=True)
            if key >= 0
        ]

    def _linked(self, series: Series, number: Indices) -> Part:
        place = number[series.panel.group_of_row]
        known = series.only(place >= 0)
        times, row = np.unique(known.panel.times, return_inverse=True)
        if (cells := len(times) * len(self.labels) * known.panel.columns) > MOST_LINKED_CELLS:
            raise DataError(
                f"Side by side the groups would take {cells:,} cells, and the limit is {MOST_LINKED_CELLS:,}. "
                f"Use {spelled('groups', 'pooled')}."
            )
        # The series breaks wherever no stretch of any group runs on.
        covered = np.zeros(len(times) + 1, dtype=np.int64)
        np.add.at(covered, row[known.stretches[:-1]] + 1, 1)
        np.subtract.at(covered, row[known.stretches[1:] - 1] + 1, 1)
        rows = slice(None) if known is series else place >= 0
        return Part(
            LINKED,
            rows,
            times,
            np.flatnonzero(np.cumsum(covered) == 0),
            (row, place[rows]),
            len(self.labels),
            series.shared,
        )


def pooled_part(series: Series) -> Part:
    return Part(POOLED, slice(None), series.panel.times, series.stretches)


def extremes(panel: Panel) -> tuple[Floats, Floats]:
    """(group, column): the least and the greatest observation, or NaN."""
    return np.fmin.reduceat(panel.values, panel.offsets[:-1]), np.fmax.reduceat(panel.values, panel.offsets[:-1])


def static_columns(panel: Panel) -> Mask:
    """Columns such as a station's height or a patient's age, which are seen repeatedly and never change in a group."""
    least, greatest = extremes(panel)
    return ~(greatest > least).any(axis=0) & ((observations(panel) > 1).sum(axis=0) >= 2)
