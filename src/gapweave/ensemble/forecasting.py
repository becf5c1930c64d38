"""The task of forecasting, from many origins at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gapweave.core import interpolation
from gapweave.core.filters import Direction
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.rows import class_of_lead, lengthened
from gapweave.core.threads import in_threads
from gapweave.core.wandering import wandering
from gapweave.ensemble.features import Features
from gapweave.ensemble.query import Query
from gapweave.ensemble.settings import FORECAST, EnsembleSettings
from gapweave.ensemble.task import Cluster, EnsembleTask, Validation

_SINGLE_ROWS, _BLOCK_GROWTH = 8, 1.3
_PATH_CELLS, _FEWEST_ORIGINS, _MOST_ORIGINS = 130_000, 150, 3000
# An origin so early in its group has far less past than the real one.
_SHARE_TOO_EARLY = 0.15
_WEIGHT_OF_THE_OLDEST = 0.14


class ForecastQuery(Query):
    """The rows after some origins. Arrays are (origin, step, column), in single precision.

    Attributes:
        past: The readings. ``panel`` and ``guess`` have ``horizon`` further rows after each group.
        filled: The values of ``past`` with their gaps filled.
        origins: The first row to forecast from each origin. By default there is one after each group.
        known_future: The values of the drivers in the rows to forecast, and NaN for all that is unknown.
        added_error: What the error is expected to have beyond that in validation, since drivers stop early.
        regressors: (origin, regressor, column) arrays that describe the past, for a regression to forecast from.
    """

    task, simple_rule = "forecast", "last"

    def __init__(
        self,
        past: Panel,
        seasons: tuple[float, ...],
        horizon: int,
        origins: Indices | None = None,
        filled: Floats | None = None,
    ) -> None:
        super().__init__(lengthened(past, horizon), seasons)
        self.past, self.horizon = past, horizon
        self.origins = self.panel.offsets[1:] - horizon if origins is None else origins
        self.future = self.origins[:, None] + np.arange(horizon)
        self.rows, self.columns = self.future[..., None], np.arange(past.columns)
        self.back, self.ahead = Direction.both(self.panel)
        self.regressors: list[Floats] = []
        self.known_future: Floats = np.full((*self.future.shape, past.columns), np.nan, np.float32)
        self.added_error = np.zeros_like(self.known_future)
        self.context["lead"] = np.arange(1, horizon + 1)[:, None]
        self.complete_with(interpolation.linear(past) if filled is None else filled)

    def complete_with(self, filled: Floats) -> None:
        """Take better fills of the past as the guess."""
        self.filled = filled
        self.guess = np.nan_to_num(lengthened(self.past.with_values(filled), self.horizon).values).astype(np.float32)
        self.estimates["last"] = self.last = self.guess[self.origins - 1, None]

    def take_out(self, effect: Floats) -> None:
        """Remove a (row, column) effect from the panel, before any other expert has answered. It is put back later."""
        self.panel, self.effect = self.panel.with_values(self.panel.values - effect), effect[self.future]
        self.past = self.past.with_values(self.panel.values[self.ahead.room >= self.horizon])
        self.known_future = self.known_future - self.effect
        self.complete_with(interpolation.linear(self.past))

    def from_origins(self, origins: Indices) -> "ForecastQuery":
        """Return a query on the same guess from other origins, with no features yet."""
        return ForecastQuery(self.past, self.seasons, self.horizon, origins, self.filled)

    def features(self, cells: Mask | None = None) -> Features:
        """Collect the features of the chosen cells, by default all, in the order (origin, step, column)."""
        shape = *self.future.shape, self.panel.columns
        origin, step, column = index = np.nonzero(np.ones(shape, bool) if cells is None else cells)
        return Features(self.future[origin, step], column, class_of_lead(step + 1), *self._collected(index, np.float32))

    @cached_property
    def scored(self) -> Mask:
        """The cells that can validate a forecast. The fill of a gap that spans the origin has seen the future."""
        return self.panel.observed[self.future] & self.panel.observed[self.origins - 1, None]

    def earlier(self, lags: Indices) -> Indices:
        """(origin, lag) the rows so far back from each origin, or else the first of its group."""
        return self.origins[:, None] - np.minimum(lags, self.back.room[self.origins, None])

    def block_means(self, values: Floats, edges: Indices) -> Floats:
        """Average (row, column) values over the blocks between consecutive edges, which count back from the origin."""
        return self._means(values, edges[:-1], edges[1:])

    def latest_means(self, values: Floats, spans: tuple[int, ...]) -> dict[int, Floats]:
        """For each span, average the values of so many rows before the origin."""
        means = self._means(values, np.zeros(len(spans), int), np.array(spans))
        return {span: means[:, [place]] for place, span in enumerate(spans)}

    def window(self, reach: int) -> Floats:
        """Return the guess in the latest rows one by one, and before them its means over ever longer blocks."""
        edges = [0, 1]
        while edges[-1] < reach:
            edges.append(edges[-1] + 1 if edges[-1] < _SINGLE_ROWS else round(edges[-1] * _BLOCK_GROWTH))
        return self.block_means(self.guess, np.array(edges))

    @cached_property
    def changes(self) -> Floats:
        """A long window, less the last value."""
        return self.window(max(8 * self.horizon, 200))[:, 1:] - self.last

    def _means(self, values: Floats, near: Indices, far: Indices) -> Floats:
        # A block that lies before the start of its group is that group's first row.
        late, early = self.earlier(near + 1) + 1, self.earlier(far)
        totals = np.cumsum(np.pad(values, ((1, 0), (0, 0))), axis=0, dtype=float)
        return ((totals[late] - totals[early]) / (late - early)[..., None]).astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class ForecastTask(EnsembleTask):
    """Validation forecasts from origins in the past, of which the recent ones are likelier and count for more."""

    query = ForecastQuery

    settings: EnsembleSettings = FORECAST
    horizon: int
    known: Mask | None = None
    """The columns whose future will be given."""

    def roles(self, columns: int) -> tuple[Mask, Mask]:
        known = np.zeros(columns, bool) if self.known is None else self.known
        return ~known, known

    def validate(
        self, clusters: list[Cluster], rng: np.random.Generator, brief: bool = False
    ) -> tuple[list[Cluster], Validation]:
        cells = self.settings.validation_cells // len(clusters)
        jobs = [(cluster, cells, own) for cluster, own in zip(clusters, rng.spawn(len(clusters)), strict=True)]
        updated, parts = zip(*in_threads("Practising", lambda job: self._backtest(*job), jobs), strict=True)
        table = clusters[0].training.table
        hindsight = float(wandering(table).mean()) * self.horizon / table.rows
        return list(updated), replace(Validation.joined(list(parts)), hindsight=hindsight)

    def _backtest(self, cluster: Cluster, cells: int, rng: np.random.Generator) -> tuple[Cluster, Validation]:
        past = cluster.relations.solved(cluster.sample, cluster.transform)[0]
        origins, lateness = self._origins(longer := lengthened(past, self.horizon), rng)
        query = ForecastQuery(past, cluster.training.seasons, self.horizon, origins)
        experts = query.validated(cluster.experts, rng)
        scored = query.scored & cluster.training.wanted
        chosen = scored & (rng.random(scored.shape) * scored.sum() < cells)
        features = query.features(chosen)
        truth = longer.values[features.row, features.column]
        features = replace(features, column=cluster.training.columns[features.column])
        last = cluster.transform.inverse(features.estimates["last"], features.column)
        weight = _WEIGHT_OF_THE_OLDEST ** (1 - lateness[np.nonzero(chosen)[0]])
        return replace(cluster, experts=experts), Validation(features, truth, last, weight, sources=query.sources)

    def _origins(self, panel: Panel, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Draw the origins, and say how late each lies in its group, from 0 to 1."""
        behind, in_front = (direction.room for direction in Direction.both(panel))
        lateness = behind / np.maximum(behind + in_front - self.horizon, 1)
        rows = np.flatnonzero((in_front >= self.horizon) & (lateness > _SHARE_TOO_EARLY))
        count = np.clip(_PATH_CELLS // (self.horizon * panel.columns), _FEWEST_ORIGINS, _MOST_ORIGINS)
        chance = lateness[rows] * (panel.observed[rows - 1].mean(axis=1) + 1e-9)
        rows = np.sort(rows[np.argsort(rng.exponential(size=len(rows)) / chance)[:count]])
        return rows, lateness[rows]
