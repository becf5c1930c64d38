"""The error to expect of a fill, from practice on gaps like the data's own."""

from dataclasses import dataclass

import numpy as np

from gapweave.core import blocks, interpolation
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.practice import Practice, gap_class, practice_gaps
from gapweave.methods.base import Method, Model

_SAMPLE_CELLS = 500_000
_FEWEST_CELLS = 10
_PRIOR_CELLS = 30


@dataclass(frozen=True)
class Expectation:
    """Per column: the expected mean absolute error of the filled cells, in its own units; NaN where unknown.

    Attributes:
        cells: How many cells were filled.
        longest_checked: The most rows that a practice gap stands for. Longer gaps are unchecked.
    """

    cells: Indices
    mae: Floats
    linear_mae: Floats
    longest_checked: int


def expect(method: Method, model: Model, panel: Panel, filled: Mask, rng: np.random.Generator) -> Expectation:
    """What error to expect on the ``filled`` cells. Unless the model practised by itself, this fits once more."""
    practice = model.practice or _practise(method, panel, rng)
    cells = filled.sum(axis=0)
    if practice is None:
        unknown = np.full(panel.columns, np.nan)
        return Expectation(cells, unknown, unknown, 0)
    wanted = gap_class(panel)[filled], np.nonzero(filled)[1]
    mae, linear_mae = (
        _reweighted(np.abs(error), practice, *wanted, cells) for error in (practice.error, practice.linear_error)
    )
    return Expectation(cells, mae, linear_mae, min(2 ** int(practice.gap_class.max() // 2), panel.rows))


def _practise(method: Method, panel: Panel, rng: np.random.Generator) -> Practice | None:
    panel = blocks.sample(panel, _SAMPLE_CELLS // panel.columns)
    hidden = practice_gaps(panel, rng)
    gappy = panel.hiding(hidden)
    hidden &= np.nanmax(gappy.values, axis=0) > np.nanmin(gappy.values, axis=0)
    gappy = panel.hiding(hidden)
    if hidden.sum() < _FEWEST_CELLS:
        return None
    fills = method.fit(gappy, rng).fill(gappy), interpolation.linear(gappy, np.nanmean(gappy.values, axis=0))
    return Practice(np.nonzero(hidden)[1], gap_class(gappy)[hidden], *((fill - panel.values)[hidden] for fill in fills))


def _reweighted(error: Floats, practice: Practice, kind: Indices, column: Indices, cells: Indices) -> Floats:
    """The mean practice error of each column, with each kind of gap weighted as often as it really occurs."""
    columns, kinds = len(cells), int(max(practice.gap_class.max(), kind.max(initial=0))) + 1

    def table(of_column: Indices, of_kind: Indices, weights: Floats | None = None) -> np.ndarray:
        return np.bincount(of_column * kinds + of_kind, weights, columns * kinds).reshape(columns, kinds)

    count, total = table(practice.column, practice.gap_class), table(practice.column, practice.gap_class, error)
    column_level = total.sum(axis=1, keepdims=True) / np.maximum(count.sum(axis=1, keepdims=True), 1)
    # A thinly practised cell of the table borrows from how hard that kind of gap is in all columns.
    relative = np.divide(total, column_level, out=count.astype(float), where=column_level > 0).sum(axis=0)
    seen = np.flatnonzero(count.any(axis=0))
    difficulty = np.interp(np.arange(kinds), seen, relative[seen] / count.sum(axis=0)[seen])
    expected = (total + _PRIOR_CELLS * column_level * difficulty) / (count + _PRIOR_CELLS)
    mae = (expected * table(column, kind)).sum(axis=1) / np.maximum(cells, 1)
    return np.where((cells > 0) & count.any(axis=1), mae, np.nan)
