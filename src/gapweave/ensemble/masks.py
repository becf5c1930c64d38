"""The readings that a round of validation hides for a fill: gaps like the wanted ones, with what else fails then."""

from dataclasses import replace

import numpy as np

from gapweave.core.blocks import LEAST_CONTEXT
from gapweave.core.geometry import Neighbours, Runs
from gapweave.core.panel import Indices, Mask, Panel
from gapweave.core.practice import practice_gaps

_LEAST_SHARE_AT_EDGES = 0.02
_MOST_DRAWS, _LEAST_YIELD = 20, 0.25


def validation_gaps(
    panel: Panel, wanted: Mask, share: float, rng: np.random.Generator, every_column: bool
) -> tuple[Mask, Indices]:
    """Choose about ``share`` of the readings of the wanted columns, and the offsets at which to divide the rows.

    A gap at the end of a record has no reading after it. So its copies lie at the ends of groups, and long groups are
    divided to get more ends. With ``every_column``, columns that have no gaps get a few too, for later tables.
    """
    missing, near = ~panel.observed, Neighbours.of(panel)
    # A driver's gaps matter only while a wanted column is missing.
    pattern = missing & (missing & wanted).any(axis=1, keepdims=True)
    at_edge = pattern & ((near.before < 0) != (near.after < 0))
    edge_share = (at_edge & wanted).sum() / max((pattern & wanted).sum(), 1)
    if edge_share < _LEAST_SHARE_AT_EDGES:
        at_edge[:], edge_share = False, 0
    inner = pattern & ~at_edge
    # The share is given for the wanted columns, and the gaps are laid down for all.
    dilution = inner.mean() / inner[:, wanted].mean() if (inner & wanted).any() else 1
    inner_share = share * max(1 - edge_share, 0.1)
    # The copies of a few long gaps fall so seldom that a round would often hide next to nothing.
    for _ in range(_MOST_DRAWS):
        hidden = practice_gaps(panel, rng, inner_share * dilution, inner)
        if hidden[:, wanted].sum() >= _LEAST_YIELD * inner_share * (~missing[:, wanted]).sum():
            break
    if not every_column:
        hidden &= wanted | pattern.any(axis=0)
    if not edge_share:
        return hidden, panel.offsets
    edges, offsets = _edge_gaps(panel, at_edge, share * edge_share / at_edge[:, wanted].mean(), rng)
    return hidden | (edges & panel.observed), offsets


def _edge_gaps(panel: Panel, at_edge: Mask, copies: float, rng: np.random.Generator) -> tuple[Mask, Indices]:
    """Lay the gaps that open or close a group down ``copies`` times, as far as there are ends for them."""
    gaps = Runs.of(at_edge, panel.offsets)
    group = panel.group_of_row[gaps.start]
    # An event is one end of one group, with the length of each column's gap there.
    events, event = np.unique(2 * group + (gaps.stop == panel.offsets[group + 1]), return_inverse=True)
    lengths = np.zeros((len(events), panel.columns), int)
    lengths[event, gaps.column] = gaps.length
    count = int(copies * len(events) + rng.random())
    spacing = max(LEAST_CONTEXT, 3 * int(lengths.max()), panel.rows // (count + 1))
    behind = np.arange(panel.rows) - panel.offsets[panel.group_of_row]
    room = np.minimum(behind, panel.sizes[panel.group_of_row] - behind)
    cuts = np.flatnonzero((np.arange(panel.rows) % spacing == rng.integers(spacing)) & (room > spacing // 2))
    divided = replace(panel, offsets=np.union1d(panel.offsets, cuts))
    piece = rng.permutation(len(divided.sizes))[:count]
    chosen = rng.integers(len(events), size=len(piece))
    # A copy adjoins any real gap at that end, so that it hides readings even if every group lacks its ends.
    near = Neighbours.of(divided)
    first, stop = np.maximum(near.after[divided.offsets[piece]], 0), near.before[divided.offsets[piece + 1] - 1] + 1
    length = np.minimum(lengths[chosen], (stop - first) // 2)
    start = np.where(events[chosen, None] % 2, stop - length, first)
    runs = Runs(np.tile(np.arange(panel.columns), len(piece)), start.ravel(), (start + length).ravel())
    return runs.paint(np.ones_like(runs.start), at_edge.shape) > 0, divided.offsets
