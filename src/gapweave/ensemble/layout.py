"""Cutting a panel of any size into pieces of bounded size: clusters of columns, and blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core import blocks, interpolation
from gapweave.core.correlation import correlations
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.power import PowerTransform
from gapweave.core.seasons import find_seasons
from gapweave.core.threads import in_threads

_MOST_COLUMNS = 56
_PIECE_CELLS = 330_000
_MOST_ROWS = 60_000
_COLUMNS_FOR_SEASONS = 24


@dataclass(frozen=True)
class Layout:
    """How a panel is transformed and divided. A dense model is cubic in the columns, so each cluster has its own."""

    transform: PowerTransform
    clusters: tuple[Indices, ...]
    seasons: tuple[float, ...]
    piece_rows: int

    @classmethod
    def fit(cls, panel: Panel) -> tuple[Self, list[Panel]]:
        """The layout, and for each cluster a bounded, transformed sample to learn from."""
        count = -(-panel.columns // _MOST_COLUMNS)
        width = -(-panel.columns // count)
        piece_rows = min(_PIECE_CELLS // width, _MOST_ROWS)
        sample = blocks.sample(panel, piece_rows)
        transform = PowerTransform.fit(sample)
        sample = transform.apply(sample)
        columns = np.arange(panel.columns)
        clusters = _clusters(_similarity(sample), columns, count) if count > 1 else [columns]
        layout = cls(
            transform,
            tuple(clusters),
            find_seasons(sample.with_values(sample.values[:, :: 1 + panel.columns // _COLUMNS_FOR_SEASONS])),
            piece_rows,
        )
        return layout, [sample.with_values(sample.values[:, cluster].copy()) for cluster in clusters]

    @property
    def context(self) -> int:
        """How many rows a fill reaches for on each side."""
        return min(max(blocks.LEAST_CONTEXT, 4 * round(max(self.seasons, default=0))), self.piece_rows // 4)

    def assemble(self, panel: Panel, layers: int, work: Callable[[int, Panel, slice], Floats]) -> Floats:
        """Call ``work(cluster number, transformed piece, its rows)`` on each piece with gaps, and join the layers."""
        transformed = self.transform.apply(panel)
        whole = np.zeros((layers, *panel.values.shape))

        def do_piece(piece: tuple[int, blocks.Block]) -> None:
            number, block = piece
            cluster = self.clusters[number]
            if np.isnan(panel.values[block.rows, cluster]).any():
                part = transformed.stretch(block.wider)
                done = work(number, part.with_values(part.values[:, cluster].copy()), block.wider)
                whole[:, block.rows, cluster] = done[..., block.inner, :]

        cuts = blocks.blocks(panel, self.piece_rows, self.context)
        in_threads("Filling", do_piece, [(number, cut) for number in range(len(self.clusters)) for cut in cuts])
        return whole


def _similarity(panel: Panel) -> Floats:
    filled = interpolation.linear(panel)
    changes = np.diff(filled, axis=0)
    return (correlations(filled) ** 2 + correlations(changes) ** 2) / 2


def _clusters(similarity: Floats, columns: Indices, count: int) -> list[Indices]:
    """Clusters of nearly equal size, by repeated spectral bisection."""
    if count == 1:
        return [np.sort(columns)]
    affinity = similarity[np.ix_(columns, columns)] ** 2
    degree = np.sqrt(affinity.sum(axis=1)) + 1e-30
    ordered = columns[np.argsort(np.linalg.eigh(affinity / np.outer(degree, degree))[1][:, -2] / degree)]
    cut = len(columns) * (count // 2) // count
    return _clusters(similarity, ordered[:cut], count // 2) + _clusters(similarity, ordered[cut:], count - count // 2)
