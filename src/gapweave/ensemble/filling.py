"""The task of filling gaps from both sides."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapweave.core import interpolation
from gapweave.core.filters import Direction, local_mean
from gapweave.core.geometry import Neighbours, gap_lengths
from gapweave.core.interpolation import Bridge
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.practice import gap_class, practice_gaps
from gapweave.core.threads import in_threads
from gapweave.ensemble.features import Features
from gapweave.ensemble.masks import validation_gaps
from gapweave.ensemble.query import Query
from gapweave.ensemble.settings import FILL, EnsembleSettings
from gapweave.ensemble.task import Cluster, EnsembleTask, Masked, Validation

_KERNEL_WIDTHS = (100, 24, 3)
# In standard deviations: the range that any column may span, and how far beyond its own an estimate starts to fail.
_USUAL_RANGE, _RUNAWAY = 2.5, 1.5
# Beyond so many coefficients for each row, an expert looks better on the cells that it was fitted to.
_COEFFICIENTS_TO_REFIT = 0.06
# Beyond so many, one step of refitting does not make it forget them.
_COEFFICIENTS_A_ROW_TO_REFIT = 0.25
# A round with a refit takes so many times longer, and once more for every so many columns.
_REFIT_COST, _COLUMNS_TO_ADD_ONE = 2, 5
# How often each reading is hidden: at least; and at most, in short and in long gaps. The copies of a long gap overlap.
_FEWEST_PASSES, _PASSES_IN_SHORT_GAPS, _PASSES_IN_LONG_GAPS, _LONG_GAP = 0.8, 3.6, 2.1, 100
_MOST_SHARE_HIDDEN = 0.3
# A large table loses no accuracy if each round hides this many times more, and then needs fewer rounds.
_MANY_CELLS, _FULLER_ROUNDS = 30_000, 4 / 3
_ROUNDS_TO_COVER_EVERY_COLUMN = 4


class FillQuery(Query):
    """Missing cells of a panel, of which every row may be read. Arrays have one entry for each cell.

    Attributes:
        refit: Whether an expert should learn from this panel again, to forget the cells that are now hidden.
        in_trial: Whether the panel is only the first rows of the one that the experts were fitted to.
    """

    task, simple_rule = "fill", "linear"

    def __init__(
        self, panel: Panel, seasons: tuple[float, ...], cells: Mask, refit: bool = False, in_trial: bool = False
    ) -> None:
        super().__init__(panel, seasons)
        self.cells, self.refit, self.in_trial = cells, refit, in_trial
        self.rows, self.columns = np.nonzero(cells)
        self.near = Neighbours.of(panel)
        self.back, self.ahead = Direction.both(panel)
        self._begin()

    def _begin(self) -> None:
        self.guess = interpolation.linear(self.panel)
        self.estimates["linear"] = self.at(self.guess)

    def take_out(self, effect: Floats) -> None:
        """Remove a (row, column) effect from the panel, before any other expert has answered. It is put back later."""
        self.panel, self.effect = self.panel.with_values(self.panel.values - effect), self.at(effect)
        self._begin()

    def features(self) -> Features:
        self._discard_runaways()
        parts = (
            {name: np.broadcast_to(values, self.rows.shape).astype(np.float32, copy=False) for name, values in part}
            for part in (each.items() for each in self._answers())
        )
        return Features(self.rows, self.columns, gap_class(self.panel)[self.cells], *parts)

    def _discard_runaways(self) -> None:
        """Turn back each estimate that lies far beyond the readings and the regression's trend.

        Such an expert has failed in that gap, and even a small weight on it would spoil the blend. Beyond the ends
        of a record the series may really have grown so.
        """
        guide = self.estimates.get("regression", self.estimates["linear"])
        least, greatest = self.panel.extremes
        low = np.minimum(np.fmin(least, -_USUAL_RANGE)[self.columns], guide) - _RUNAWAY
        high = np.maximum(np.fmax(greatest, _USUAL_RANGE)[self.columns], guide) + _RUNAWAY
        for name, estimate in self.estimates.items():
            if (excess := np.maximum(estimate - high, low - estimate)).max(initial=0) > 0:
                is_inner = np.minimum(self.near.before, self.near.after)[self.cells] >= 0
                self.estimates[name] = estimate + is_inner * np.clip(excess / _RUNAWAY, 0, 1) * (guide - estimate)

    def at(self, values: np.ndarray, rows: Indices | None = None, columns: Indices | None = None) -> Floats:
        """Read a (row, column) array at the cells, or at other rows or columns, in single precision."""
        rows, columns = self.rows if rows is None else rows, self.columns if columns is None else columns
        return values.ravel().take(rows * values.shape[1] + columns).astype(np.float32, copy=False)

    def moved(self, steps: int, start: Indices | None = None) -> Indices:
        """Return the rows so many steps later, or earlier if negative, stopping at the ends of the group."""
        start = self.rows if start is None else start
        room = self.back.room if steps < 0 else self.ahead.room
        return start + np.sign(steps) * np.minimum(abs(steps), room[start])

    def bulge(self, values: Floats, columns: Indices | None = None) -> Floats:
        """Measure how far the values stand, at each cell, from the straight line between the ends of its gap."""
        start, end = self.at(values, self.before, columns), self.at(values, self.after, columns)
        return self.at(values, columns=columns) - start - self.progress * (end - start)

    @cached_property
    def before(self) -> Indices:
        """The row of the last reading before each cell, or else the first row of its group."""
        rows = self.near.before[self.cells]
        return np.where(rows < 0, self.moved(-self.panel.rows), rows)

    @cached_property
    def after(self) -> Indices:
        """The row of the next reading after each cell, or else the last row of its group."""
        rows = self.near.after[self.cells]
        return np.where(rows < 0, self.moved(self.panel.rows), rows)

    @cached_property
    def distances(self) -> Floats:
        """(2, cell) the time since ``before`` and until ``after``."""
        return np.abs(self.panel.times[np.stack([self.before, self.after])] - self.panel.times[self.rows])

    @cached_property
    def progress(self) -> Floats:
        """How far each cell lies from ``before`` to ``after``, from 0 to 1."""
        return (self.distances[0] / np.maximum(self.distances.sum(axis=0), 1e-9)).astype(np.float32)

    @cached_property
    def bridge(self) -> Bridge:
        return Bridge(self.panel, self.near)

    @cached_property
    def local_means(self) -> dict[int, Floats]:
        """(row, column) kernel smooths of the readings, by their width. Far from a reading, each tends to the wider."""
        means: dict[int, Floats] = {}
        wider: Floats | float = 0.0
        for width in _KERNEL_WIDTHS:
            means[width] = wider = local_mean(self.panel, 1 - 1 / width, prior=wider, prior_weight=0.02)
        return means

    @cached_property
    def usual(self) -> Floats:
        """(row, column) what a column is expected to do without regard to the moment. An expert may replace it."""
        return self.local_means[24]


@dataclass(frozen=True, kw_only=True)
class FillTask(EnsembleTask):
    """Each round of validation hides readings in gaps like the table's own."""

    query = FillQuery

    settings: EnsembleSettings = FILL

    def validate(
        self, clusters: list[Cluster], rng: np.random.Generator, brief: bool = False
    ) -> tuple[list[Cluster], Validation]:
        share, rounds = self._plan(clusters)
        each_round = [(cluster, number) for cluster in clusters for number in range(1 if brief else rounds)]

        def validate_round(job: tuple[tuple[Cluster, int], np.random.Generator]) -> Validation:
            (cluster, number), generator = job
            every_column = number % _ROUNDS_TO_COVER_EVERY_COLUMN == min(rounds - 1, 1)
            hidden, offsets = validation_gaps(cluster.sample, cluster.training.wanted, share, generator, every_column)
            masked = Masked.of(cluster, hidden, causal=False, offsets=offsets)
            query = FillQuery(masked.shown, cluster.training.seasons, masked.cells, _needs_refitting(cluster), brief)
            query.validated(cluster.experts, generator)
            return masked.validation(query.features(), query.sources)

        jobs = list(zip(each_round, rng.spawn(len(each_round)), strict=True))
        return clusters, Validation.joined(in_threads("Practising", validate_round, jobs))

    def optimism(self, cluster: Cluster, rng: np.random.Generator) -> tuple[str, float]:
        """Compare the largest expert's validation error with its error when fitted anew without the hidden cells."""
        sample = cluster.sample
        if sample.columns == 1 or cluster.coefficients < _COEFFICIENTS_A_ROW_TO_REFIT * sample.rows:
            return "", 1.0
        if not (hidden := practice_gaps(sample, rng, self.settings.share_hidden / 2)).any():
            return "", 1.0
        gappy, experts = sample.hiding(hidden), cluster.experts
        name = max(experts, key=lambda name: experts[name].coefficients)
        refitted, validated = (FillQuery(gappy, cluster.training.seasons, hidden, refit=True) for _ in range(2))
        (type(experts[name]).fit(cluster.training.on(gappy, rng)) or experts[name]).predict(refitted)
        experts[name].validate(validated, rng)
        # Roots keep a few wild cells from deciding.
        errors = [np.sqrt(np.abs(each.guess - sample.values)[hidden]).mean() + 1e-30 for each in (refitted, validated)]
        # The power is less than 2 because the new fit overstates the error: it has more gaps than the table.
        return name, float(np.clip((errors[0] / errors[1]) ** 1.5, 1, 4))

    def _plan(self, clusters: list[Cluster]) -> tuple[float, int]:
        """Choose the share of the wanted columns that a round hides, and as many rounds as help and are affordable."""
        settings, first = self.settings, clusters[0]
        cells = sum(cluster.sample.values.size for cluster in clusters)
        readings = max(sum(each.sample.observed[:, each.training.wanted].sum() for each in clusters), 1)
        # Where few columns are wanted, a round can hide more of them and still leave the rows as full.
        share = settings.share_hidden / np.sqrt(first.training.wanted.mean() + 1e-9)
        share = min(
            share * (_FULLER_ROUNDS if cells > _MANY_CELLS and not _needs_refitting(first) else 1), _MOST_SHARE_HIDDEN
        )
        lengths = gap_lengths(first.sample)[~first.sample.observed & first.training.wanted]
        most_passes = _PASSES_IN_LONG_GAPS if len(lengths) and np.median(lengths) > _LONG_GAP else _PASSES_IN_SHORT_GAPS
        useful = np.clip(settings.validation_cells / readings, _FEWEST_PASSES, most_passes) / share
        cost = _REFIT_COST + first.sample.columns / _COLUMNS_TO_ADD_ONE if _needs_refitting(first) else 1
        affordable = settings.validation_work / cells / cost
        slowdown = max((expert.slowdown for expert in first.experts.values()), default=1)
        return float(share), max(round(min(useful, affordable, settings.most_rounds / len(clusters)) / slowdown), 1)


def _needs_refitting(cluster: Cluster) -> bool:
    return cluster.coefficients > _COEFFICIENTS_TO_REFIT * cluster.sample.rows
