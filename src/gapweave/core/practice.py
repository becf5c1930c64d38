"""Practice gaps: observed cells, hidden in shapes like those of the data's own gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.geometry import Runs, gap_lengths
from gapweave.core.panel import Floats, Indices, Mask, Panel

_STANDARD_SHARE = 0.1
_LONGEST_DOUBLING_GAP = 64
_LEAST_ROWS_PER_HIDDEN_ROW = 3


def practice_gaps(panel: Panel, rng: np.random.Generator, share: float = 0.12, like: Mask | None = None) -> Mask:
    """Choose about ``share`` of the observed cells, in shapes drawn from ``like`` (by default the panel's gaps).

    Gaps of standard lengths are mixed in, so that data with few gaps or none still meets every kind. Every
    column keeps at least half of its observations.
    """
    observed = panel.observed
    pattern = ~observed if like is None else like
    standard_share = share * _STANDARD_SHARE if pattern.any() else share
    hidden = _doubling_gaps(observed.shape, standard_share, rng)
    if pattern.any():
        hidden |= _own_shapes(pattern, panel.offsets, (share - standard_share) / pattern.mean(), rng)
    hidden &= observed
    return hidden & (np.cumsum(hidden, axis=0, dtype=np.int32) <= observed.sum(axis=0) // 2)


def _own_shapes(pattern: Mask, offsets: Indices, copies: float, rng: np.random.Generator) -> Mask:
    """Lay each of the pattern's shapes down ``copies`` times, on average, at random rows."""
    rows = len(pattern)
    # Rows in which far more is missing than usual are one event, an outage, and must move as one.
    in_outage = pattern.mean(axis=1, keepdims=True) >= (1 + pattern.mean()) / 2
    hidden = np.zeros_like(pattern)
    outages = Runs.of(in_outage, offsets)
    chosen = _repeated(len(outages.start), copies, rng)
    placed = _placed(outages.column[chosen], outages.length[chosen], rows, rng)
    for source, start, stop in zip(outages.start[chosen], placed.start, placed.stop, strict=True):
        hidden[start:stop] |= pattern[source : source + stop - start]

    # A gap that an outage interrupts keeps its whole length; one that is mostly outage is already counted.
    gaps = Runs.of(pattern, offsets)
    outage_rows_before = np.append(0, np.cumsum(in_outage))
    alone = np.flatnonzero(2 * (outage_rows_before[gaps.stop] - outage_rows_before[gaps.start]) < gaps.length)
    # Columns that fail over the very same rows, such as those of one logger, fail together in practice too.
    spans, event = np.unique(gaps.start[alone] * (rows + 1) + gaps.length[alone], return_inverse=True)
    repeats = (copies + rng.random(len(spans))).astype(int)
    placed = _placed(np.zeros(repeats.sum(), int), np.repeat(spans % (rows + 1), repeats), rows, rng)
    member = np.repeat(np.arange(len(alone)), repeats[event])
    copy = (np.cumsum(repeats) - repeats)[event[member]] + np.arange(len(member)) - np.searchsorted(member, member)
    return hidden | _covered(Runs(gaps.column[alone[member]], placed.start[copy], placed.stop[copy]), pattern.shape)


def _doubling_gaps(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> Mask:
    """Gaps of 1, 2, 4... rows, with as many cells at each length, a quarter of them across whole rows."""
    rows, columns = shape
    sizes = 2 ** np.arange(int(np.log2(np.clip(rows // 10, 1, _LONGEST_DOUBLING_GAP))) + 1)

    def gaps(width: int, part: float) -> Mask:
        lengths = np.repeat(sizes, rng.poisson(part * share * rows * width / len(sizes) / sizes))
        return _covered(_placed(rng.integers(width, size=len(lengths)), lengths, rows, rng), (rows, width))

    return gaps(columns, 0.75) | gaps(1, 0.25)


def _repeated(count: int, copies: float, rng: np.random.Generator) -> Indices:
    return np.repeat(np.arange(count), (copies + rng.random(count)).astype(int))


def _placed(column: Indices, length: Indices, rows: int, rng: np.random.Generator) -> Runs:
    length = np.minimum(length, max(rows // _LEAST_ROWS_PER_HIDDEN_ROW, 1))
    start = rng.integers(rows - length + 1)
    return Runs(column, start, start + length)


def _covered(runs: Runs, shape: tuple[int, ...]) -> Mask:
    return runs.paint(np.ones_like(runs.start), shape) > 0


def length_bin(length: Indices) -> Indices:
    """The bin of each gap's length. The bins double in width: 1, 2, 3 to 4, 5 to 8, and so on."""
    return np.frexp(np.maximum(length - 1, 0))[1].astype(np.int8)


def class_of_gap(length: Indices, whole_row: Mask) -> Indices:
    """A small number for a kind of gap: twice the bin of its length, plus 1 if the whole row is out."""
    return 2 * length_bin(length) + whole_row


def gap_class(panel: Panel) -> Indices:
    """The class of each missing cell's gap."""
    return class_of_gap(gap_lengths(panel), np.all(~panel.observed, axis=1, keepdims=True))


def longest_checked(longest_practised: int, rows: int) -> int:
    """The longest gap that practice speaks for. Beside a real gap, a practice gap counts as longer than it is."""
    return min(longest_practised, max(rows // _LEAST_ROWS_PER_HIDDEN_ROW, 2))


@dataclass(frozen=True)
class Practice:
    """How a method did on hidden cells. One entry a cell, in the columns' own units.

    Attributes:
        linear: The fill by linear interpolation.
        spread: (2, cell) how far below and above the fill the method expected the truth.
    """

    row: Indices
    column: Indices
    gap_class: Indices
    truth: Floats
    fill: Floats
    linear: Floats
    spread: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(field, axis=-1) for field in fields))

    def thinned(self, share: float) -> "Practice":
        """About this share of the cells, evenly spread."""
        kept = np.arange(0, len(self.row), 1 / share).astype(int)
        return Practice(*(field[..., kept] for field in vars(self).values()))
