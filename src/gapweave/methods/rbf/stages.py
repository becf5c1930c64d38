"""The staged fit. All groups advance together, so many short groups cost no more than one long group."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.progress import track
from gapweave.core.threads import MOST_THREADS, thread_pool
from gapweave.methods.rbf import kernels
from gapweave.methods.rbf.function import GaussianSum
from gapweave.methods.rbf.settings import RbfSettings
from gapweave.methods.rbf.widths import starting_widths

_MOST_BASES_PER_ROW = 5


@dataclass
class Fit:
    """The state of a fit between two stages.

    Attributes:
        residual: (row, column) the data minus the bases fitted so far, and 0 in missing cells.
        widths: (row,) the starting width of the next basis centred there.
        exhausted: (row,) whether to stop trying the row, because a basis there failed and cannot start narrower.
        centre_divisors: (group,) the number that the centres' learning rate is divided by.
    """

    panel: Panel
    settings: RbfSettings
    times: Floats
    observed: Mask
    residual: Floats
    widths: Floats
    exhausted: Mask
    centre_divisors: Indices

    @classmethod
    def begin(cls, panel: Panel, settings: RbfSettings, rng: np.random.Generator) -> Self:
        # Fresh C-ordered arrays keep every call on one compiled version of the kernels.
        observed = np.ascontiguousarray(panel.observed)
        residual = np.ascontiguousarray(np.where(observed, panel.values, 0.0))
        widths = np.maximum(settings.spread * starting_widths(panel, settings.widths, rng), kernels.NARROWEST)
        cells = np.add.reduceat(observed.sum(axis=1), panel.offsets[:-1])
        centre_divisors = cells if settings.slow_centres else np.ones_like(cells)
        exhausted = np.zeros(panel.rows, dtype=bool)
        return cls(panel, settings, panel.times.astype(float), observed, residual, widths, exhausted, centre_divisors)

    def worst_rows(self, scores: Floats, wanted: Indices) -> Indices:
        """Return the ``wanted[g]`` highest-scoring rows of each group g, in row order. Ties go to the earlier row."""
        group = self.panel.group_of_row
        rows = np.flatnonzero((scores > 0) & ~self.exhausted & (wanted > 0)[group])
        group = group[rows]
        rank = np.arange(len(rows)) - np.searchsorted(group, np.arange(len(wanted)))[group]
        return np.sort(rows[np.lexsort((-scores[rows], group))[rank < wanted[group]]])

    def starting_bases(self, rows: Indices) -> Floats:
        bases = np.column_stack([self.times[rows], self.widths[rows], self.residual[rows]])
        if self.settings.share_weights:
            offsets = np.searchsorted(rows, self.panel.offsets)
            unit_bases = np.column_stack([bases[:, : kernels.WEIGHTS], np.ones(len(rows))])
            overlap = np.zeros((len(rows), 1))
            kernels.evaluate(self.times[rows], offsets, unit_bases, offsets, overlap)
            bases[:, kernels.WEIGHTS :] /= overlap
        return bases

    def clusters(self, rows: Indices) -> Indices:
        """Split the new bases into clusters that overlap in time. ``kernels.descend`` trains each one separately."""
        offsets, radius = self.panel.offsets, self.widths[rows] + 1
        group = np.searchsorted(offsets, rows, side="right") - 1
        apart = (np.diff(self.times[rows]) > radius[1:] + radius[:-1]) | (np.diff(group) > 0)
        edges = np.flatnonzero(np.r_[True, apart, True])
        owner = group[edges[:-1]]
        return np.column_stack([edges[:-1], edges[1:], offsets[owner], offsets[owner + 1], self.centre_divisors[owner]])

    def train(self, bases: Floats, clusters: Indices, pool: Executor) -> None:
        """Train the bases in place. All clusters fit the same residual, so the number of threads changes nothing."""
        settings = self.settings
        rules = float(settings.rate), int(settings.steps), float(settings.plateau), float(settings.damping)

        def descend(part: Indices) -> None:
            kernels.descend(self.times, self.residual, self.observed, bases, part, *rules)

        list(pool.map(descend, np.array_split(clusters, min(len(clusters), MOST_THREADS))))

    def add_stage(self, rows: Indices, pool: Executor) -> tuple[Indices, Floats]:
        """Start and train a basis on each row. Subtract those that lower the residual, and return (rows, bases)."""
        bases, clusters = self.starting_bases(rows), self.clusters(rows)
        self.train(bases, clusters, pool)
        helped = np.empty(len(clusters), dtype=bool)
        kernels.subtract(self.times, self.residual, self.observed, bases, clusters, helped)
        kept = np.repeat(helped, clusters[:, 1] - clusters[:, 0])
        # If a row is chosen again, its last basis was too wide. The next starts narrower, down to one time step.
        widths = self.widths[rows]
        self.widths[rows] = np.maximum(widths * self.settings.narrowing, np.minimum(widths, 1))
        self.exhausted[rows] = ~kept & (self.widths[rows] == widths)
        return rows[kept], bases[kept]


def fit_stages(panel: Panel, settings: RbfSettings, rng: np.random.Generator) -> GaussianSum:
    """Fit a function to each group, until it meets the tolerance or five bases per row have been tried."""
    starts = panel.offsets[:-1]
    levels = np.zeros((len(starts), panel.columns))
    if settings.standardise:
        counts = np.add.reduceat(panel.observed, starts, dtype=np.int64)
        levels = np.add.reduceat(np.nan_to_num(panel.values), starts) / np.maximum(counts, 1)
    fit = Fit.begin(panel.with_values(panel.values - levels[panel.group_of_row]), settings, rng)
    per_stage = settings.bases_a_stage(panel.sizes)
    most_stages = -(-_MOST_BASES_PER_ROW * panel.sizes // per_stage)
    scores = np.abs(fit.residual).sum(axis=1)
    goal = settings.tolerance * np.add.reduceat(scores, starts)
    added: list[tuple[Indices, Floats]] = [
        (np.empty(0, dtype=np.int64), np.empty((0, kernels.WEIGHTS + panel.columns)))
    ]
    with thread_pool() as pool:
        for stage in track("Fitting bases", range(most_stages.max())):
            unfinished = (np.add.reduceat(scores, starts) > goal) & (stage < most_stages)
            if len(rows := fit.worst_rows(scores, per_stage * unfinished)):
                added.append(fit.add_stage(rows, pool))
                scores = np.abs(fit.residual).sum(axis=1)
    stages = np.repeat(np.arange(len(added)), [len(rows) for rows, _ in added])
    rows, bases = map(np.concatenate, zip(*added, strict=True))
    group = panel.group_of_row[rows]
    order = np.argsort(group, kind="stable")
    offsets = np.searchsorted(group[order], np.arange(len(starts) + 1))
    return GaussianSum(levels, bases[order], offsets, stages[order], np.add.reduceat(scores, starts) <= goal)
