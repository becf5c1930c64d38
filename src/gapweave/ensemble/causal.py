"""The task of filling each cell from its own and earlier rows alone. Importing this loads Numba."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gapweave.core.batches import from_the_start
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.past import Past
from gapweave.core.practice import class_of_gap, practice_gaps
from gapweave.core.threads import in_threads
from gapweave.ensemble import recurrences
from gapweave.ensemble.features import Features
from gapweave.ensemble.query import Query
from gapweave.ensemble.settings import CAUSAL_FILL, EnsembleSettings
from gapweave.ensemble.task import Cluster, EnsembleTask, Masked, Validation

_FOLDS = 3
_WARM_UP_ROWS = 400
_FEWEST_READINGS_TO_REFIT = 12
_LAGS = np.array([1, 2, 3, 4, 6])
_ROWS_BETWEEN_REFITS = 16
# Before its first reading, a column counts as being this far into a gap.
_NEVER_SEEN = 1000


class CausalQuery(Query):
    """A batch of rows that continues a stream. Arrays are (row, column), in C order.

    An expert looks back beyond the batch through ``past``, or through the compiled ``means``, ``lagged`` and
    ``explained``. Each summary keeps a part of the stream, under the name that it is given.

    Attributes:
        elapsed: The time from the row before to each row, and 1 at the start of a group.
        last: Each column's latest reading, or 0.
        seen: 1 once there is one.
        since: The time since it.
        predicted: The best prediction so far of each cell from earlier rows alone.
        recent_errors: (2, row, column) the mean size of the last few, and of the last many, errors of that prediction.
        error: The error to expect of ``guess``.
        own_guides: Series, made from a column's own past, that the column may follow at an offset.
        shared_guides: The same, made from the rest of its row.
    """

    task, simple_rule = "fill_causally", "linear"

    def __init__(self, panel: Panel, past: Past, seasons: tuple[float, ...], cells: Mask) -> None:
        super().__init__(panel, seasons)
        self.past, self.cells, self.observed = past, cells, panel.observed
        self.rows, self.columns = np.arange(panel.rows)[:, None], np.arange(panel.columns)
        elapsed = panel.times - self.lagged("clock", panel.times[:, None], _LAGS[:1]).ravel()
        self.elapsed = np.where(elapsed > 0, elapsed, 1.0)
        times = panel.times[:, None] + np.zeros(panel.columns)
        self.last, self.seen, then = past.at_last_reading(
            "reading", [panel.values, self.observed, times], self.observed
        )
        self.since = np.where(self.seen, times - then, _NEVER_SEEN)
        # With nothing after a gap, linear interpolation carries the last reading forward.
        self.estimates["linear"] = self.guess = self.predicted = self.last
        self.recent_errors: Floats = np.ones((2, *cells.shape))
        self.error: Floats = np.ones(cells.shape)
        self.own_guides: dict[str, Floats] = {}
        self.shared_guides: dict[str, Floats] = {}

    def features(self) -> Features:
        row, column = np.nonzero(self.cells)
        return Features(row, column, self.gap_class, *self._collected((row, column), float))

    @cached_property
    def gap_class(self) -> Indices:
        """A cell's class goes by the length of its gap so far."""
        row_is_out = ~np.any(self.observed, axis=1)[self.cells.nonzero()[0]]
        return class_of_gap(np.rint(self.since[self.cells]).astype(int), row_is_out)

    @cached_property
    def earlier(self) -> dict[int, Floats]:
        """The guess a few rows before each row, by the lag."""
        lagged = self.lagged("guess", self.guess, _LAGS, initial=0.0)
        return {int(lag): lagged[:, place] for place, lag in enumerate(_LAGS)}

    @cached_property
    def levels(self) -> Floats:
        """(2, row, column) exponential means of the guess, over about 6 and 24 rows."""
        return self.means("smooth", self.guess, (6, 24))

    def means(
        self, name: str, values: Floats, spans: tuple[float, ...], period: int = 1, prior_weight: float = 1e-3
    ) -> Floats:
        """(span, row, column) means that fade with real time, passing over NaN, and fading to 0 far from any value.

        With a ``period``, they are of the rows at the same phase, and the spans count seasons.
        """
        past, keep = self.past, np.exp(self.elapsed[:, None] / np.negative(spans))
        state = past.remembered(name, period, len(spans), 2, values.shape[1])
        return recurrences.fading_means(state, values, keep, self.panel.times, prior_weight, past.offsets, past.slots)

    def lagged(self, name: str, values: Floats, lags: Indices, initial: float = np.nan) -> Floats:
        """(row, lag, column) the values so many rows before. The lags rise."""
        past = self.past
        ring = past.remembered(name, int(lags[-1]), values.shape[1], initial=initial)
        return recurrences.delayed(ring, past.remembered(f"{name} rows"), values, lags, past.offsets, past.slots)

    def explained(self, name: str, values: Floats, prior: Floats, span: float) -> Floats:
        """Each cell by regression on the rest of its row, learned from a ``prior`` scatter and the latest rows."""
        past = self.past
        scatter, slopes = (past.remembered(f"{name} {part}", *prior.shape) for part in ("scatter", "slopes"))
        state = scatter, slopes, past.remembered(f"{name} rows")
        return recurrences.locally_explained(
            *state, values, prior, 1 - 1 / span, _ROWS_BETWEEN_REFITS, past.offsets, past.slots
        )


@dataclass(frozen=True, kw_only=True)
class CausalFillTask(EnsembleTask):
    """A causal model serves rows that its fit never saw, so each third of the sample is predicted by experts that
    were fitted to the other two. Otherwise the fitted experts would get far more weight than they deserve.
    """

    query = CausalQuery

    settings: EnsembleSettings = CAUSAL_FILL

    def validate(
        self, clusters: list[Cluster], rng: np.random.Generator, brief: bool = False
    ) -> tuple[list[Cluster], Validation]:
        jobs, share = [], self.settings.share_hidden
        for cluster in clusters:
            masks = [practice_gaps(cluster.sample, rng, share) for _ in range(1 if brief else self._rounds(clusters))]
            rounds = [Masked.of(cluster, hidden, causal=True) for hidden in masks]
            edges = np.linspace(0, cluster.sample.rows, _FOLDS + 1).astype(int).tolist()
            jobs += [(rounds, fold, rng.spawn(1)[0]) for fold in map(slice, edges, edges[1:]) if fold.stop > fold.start]
        return clusters, Validation.joined(in_threads("Practising", lambda job: _validate_fold(*job), jobs))

    def _rounds(self, clusters: list[Cluster]) -> int:
        settings = self.settings
        cells = sum(cluster.sample.values.size for cluster in clusters)
        hidden = settings.share_hidden * sum(cluster.sample.observed.sum() for cluster in clusters)
        enough, affordable = settings.validation_cells / hidden, settings.validation_work / cells
        return max(round(min(enough, affordable, settings.most_rounds)), 1)


def _validate_fold(rounds: list[Masked], fold: slice, rng: np.random.Generator) -> Validation:
    cluster, parts = rounds[0].cluster, []
    rest = Panel.joined([cluster.sample.stretch(slice(fold.start)), cluster.sample.stretch(slice(fold.stop, None))])
    can_be_fitted = rest.observed.sum(axis=0).min() >= _FEWEST_READINGS_TO_REFIT and rest.sizes.max() > 1
    experts = cluster.refitted(rest, rng) if can_be_fitted else cluster.experts
    first = max(fold.start - _WARM_UP_ROWS, 0)
    for masked in rounds:
        cells, found = masked.cells[first : fold.stop].copy(), []
        cells[: fold.start - first] = False
        for panel, past, rows, _ in from_the_start(masked.shown.stretch(slice(first, fold.stop)), on_grid=False):
            query = CausalQuery(panel, past, cluster.training.seasons, cells[rows])
            query.validated(experts, rng)
            features = query.features()
            found.append(replace(features, row=features.row + first + rows.start))
        part = masked.validation(Features.joined(found), query.sources)
        # The solved cells belong to the whole sample, and must be counted once.
        parts.append(replace(part, solved=()) if fold.start else part)
    return Validation.joined(parts)
