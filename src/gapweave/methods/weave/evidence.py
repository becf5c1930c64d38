"""What is known about each missing cell, as named arrays with one entry a cell."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gapweave.core.filters import Direction
from gapweave.core.geometry import Neighbours
from gapweave.core.interpolation import Bridge
from gapweave.core.panel import Floats, Indices, Mask, Panel

UNFAMILIAR = "unfamiliar"
"""The context that is 1 for cells which no network should correct."""


@dataclass(frozen=True)
class Evidence:
    """The cells, and what is said of them.

    Attributes:
        experts: Estimates of the cell, good enough to blend.
        hints: Values that the cell may resemble, such as its neighbours in time.
        contrasts: Differences, in the cell's units, that may tell which way it leans.
        spreads: Positive sizes, in the cell's units, that may tell how uncertain it is.
        context: Plain numbers that describe its situation.
    """

    row: Indices
    column: Indices
    gap_class: Indices
    experts: dict[str, Floats] = field(default_factory=dict)
    hints: dict[str, Floats] = field(default_factory=dict)
    contrasts: dict[str, Floats] = field(default_factory=dict)
    spreads: dict[str, Floats] = field(default_factory=dict)
    context: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        def join(arrays: list) -> np.ndarray | dict[str, Floats]:
            if isinstance(arrays[0], dict):
                return {name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]}
            return np.concatenate(arrays)

        return cls(*(join([vars(part)[name] for part in parts]) for name in vars(parts[0])))  # type: ignore[arg-type]

    @property
    def names(self) -> dict[str, tuple[str, ...]]:
        return {kind: tuple(part) for kind, part in vars(self).items() if isinstance(part, dict)}

    def only(self, names: dict[str, tuple[str, ...]]) -> Self:
        """Just these features, in this order."""
        chosen: dict[str, Any] = {kind: {name: vars(self)[kind][name] for name in names[kind]} for kind in names}
        return replace(self, **chosen)

    def __getitem__(self, chosen: slice | Indices) -> "Evidence":
        named = (self.experts, self.hints, self.contrasts, self.spreads, self.context)
        parts = ({name: values[chosen] for name, values in part.items()} for part in named)
        return Evidence(self.row[chosen], self.column[chosen], self.gap_class[chosen], *parts)


class Cells:
    """Some missing cells of a panel, and ways to read (row, column) arrays at and around them.

    Attributes:
        before, after: The rows of the observations that bound each cell's gap, or else its group's ends.
        progress: How far the cell is from ``before`` to ``after``, from 0 to 1.
    """

    def __init__(self, panel: Panel, chosen: Mask) -> None:
        self.panel, self.chosen = panel, chosen
        self.row, self.column = np.nonzero(chosen)
        self.near = Neighbours.of(panel)
        self.bridge = Bridge(panel, self.near)
        self.back, self.ahead = Direction.both(panel)
        before, after = self.near.before[chosen], self.near.after[chosen]
        self.opens_group, self.closes_group = before < 0, after < 0
        self.before = np.where(self.opens_group, self.moved(-panel.rows), before)
        self.after = np.where(self.closes_group, self.moved(panel.rows), after)
        self.since, self.until = (np.abs(panel.times[end] - panel.times[self.row]) for end in (self.before, self.after))
        self.progress = (self.since / np.maximum(self.since + self.until, 1e-9)).astype(np.float32)

    def at(self, values: np.ndarray, row: Indices | None = None, column: Indices | None = None) -> Floats:
        """The values at the cells, or at other rows or columns, in single precision."""
        row, column = self.row if row is None else row, self.column if column is None else column
        return values.ravel().take(row * values.shape[1] + column).astype(np.float32)

    def moved(self, rows: int, start: Indices | None = None) -> Indices:
        """So many rows later, or earlier if negative, stopping at the group's ends."""
        start = self.row if start is None else start
        return start + np.clip(rows, -self.back.room[start], self.ahead.room[start])

    def bulge(self, values: Floats, column: Indices | None = None) -> Floats:
        """How far the values stand, at each cell, from the straight line between the ends of its gap."""
        start, end = self.at(values, self.before, column), self.at(values, self.after, column)
        return self.at(values, column=column) - start - self.progress * (end - start)
