"""The staged fit. All groups advance together, so many short groups cost what one long one does."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.progress import track
from gapweave.methods.rbf.function import GaussianSum
from gapweave.methods.rbf.widths import starting_widths

_MOST_DISCARDS = 3
X = dict(shrink=0.5, link=2.0, pad=2.0, plateau=1e-3, per_row=3, scale=1.0, power=1)


@dataclass(frozen=True, kw_only=True)
class StageSettings:
    widths: Literal["two-sided", "eq1", "random"] = "two-sided"
    bases: int | None = None
    steps: int = 150
    rate: float = 0.02
    tolerance: float = 0.05
    standardise: bool = True


def fit_stages(panel: Panel, levels: Floats, settings: StageSettings, rng: np.random.Generator) -> GaussianSum:
    from gapweave.methods.rbf import kernels

    observed, group, starts = np.ascontiguousarray(panel.observed), panel.group_of_row, panel.offsets[:-1]
    times = np.array(panel.times, dtype=float)
    residual = np.ascontiguousarray(np.where(observed, panel.values - levels[group], 0.0))
    widths = np.maximum(starting_widths(panel, settings.widths, rng), kernels.NARROWEST) * X["scale"]
    per_stage = np.maximum(20, -(-panel.sizes // 50)) if settings.bases is None else np.full(len(starts), settings.bases)
    limit = -(-X["per_row"] * panel.sizes // np.minimum(per_stage, panel.sizes))
    cells = np.add.reduceat(observed.sum(axis=1), starts)
    scores = np.abs(residual).sum(axis=1)
    goal = settings.tolerance * np.add.reduceat(scores, starts)
    discards = np.zeros(len(starts), dtype=int)
    rank = np.arange(panel.rows) - starts[group]
    threads = os.cpu_count() or 1
    errors = [np.empty((panel.sizes.max(), panel.columns)) for _ in range(threads)]
    found = [(np.empty((0, 2 + panel.columns)), np.empty(0, int), np.empty(0, int))]
    with ThreadPoolExecutor(threads) as pool:
        for stage in track("Fitting bases", range(int(limit.max()))):
            active = (np.add.reduceat(scores, starts) > goal) & (stage < limit) & (discards < _MOST_DISCARDS)
            if not active.any():
                break
            rows = np.lexsort((-scores, group))[rank < (per_stage * active)[group]]
            rows = np.sort(rows[scores[rows] > 0])
            bases = np.column_stack([times[rows], widths[rows], residual[rows]])
            radius = X["link"] * widths[rows] + X["pad"]
            edges = np.flatnonzero(np.r_[True, (np.diff(times[rows]) > (radius[1:] + radius[:-1])/2) | (np.diff(group[rows]) > 0), True])
            owner = group[rows[edges[:-1]]]
            clusters = np.column_stack([edges[:-1], edges[1:], starts[owner], panel.offsets[owner + 1], cells[owner]])
            list(pool.map(lambda i: kernels.descend(times, residual, observed, bases, clusters[i::threads].copy(), settings.rate, settings.steps, X["plateau"], errors[i]), range(threads)))
            kept = np.empty(len(clusters), dtype=bool)
            kernels.subtract(times, residual, observed, bases, clusters, errors[0], kept)
            discards += 1
            discards[owner[kept]] = 0
            kept = np.repeat(kept, np.diff(edges))
            found.append((bases[kept], group[rows[kept]], np.full(kept.sum(), stage)))
            widths[rows] = np.maximum(widths[rows] * X["shrink"], np.minimum(widths[rows], 1))
            scores = np.abs(residual).sum(axis=1)
    bases, owner, stages = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(owner, kind="stable")
    offsets = np.searchsorted(owner[order], np.arange(len(starts) + 1))
    return GaussianSum(levels, bases[order], offsets, stages[order], np.add.reduceat(scores, starts) <= goal)
