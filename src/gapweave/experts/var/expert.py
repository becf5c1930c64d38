"""The vector autoregression as an expert for fills and forecasts."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gapweave.core.baseline import Baseline
from gapweave.core.filters import local_mean
from gapweave.core.panel import Floats, Panel
from gapweave.core.threads import in_threads
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.ensemble.query import Query
from gapweave.experts.row_regression import first_fill
from gapweave.experts.var.forward import run_forward
from gapweave.experts.var.model import VectorAutoregression

_FOLDS, _STRETCHES = 3, 9
# A baseline that was learned from so many seasons says next to nothing of any one stretch.
_MANY_SEASONS = 20


@dataclass(frozen=True)
class VarExpert(Expert):
    """A vector autoregression with seasonal terms. Its lags count rows, so it needs regular times.

    Attributes:
        completions: The latest panel to forecast and its fills, since that is usually the panel of the fit.
    """

    model: VectorAutoregression
    completions: list[Floats] = field(default_factory=list, metadata={"saved": False})

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        if not training.table.regular:
            return None
        first, rounds = training.shared(first_fill), training.em_rounds()
        baseline = first.regression.baseline
        return cls(
            VectorAutoregression.fit(training.panel, baseline, first.filled, first.explained, rounds, training.rng)
        )

    @property
    def coefficients(self) -> int:
        known_inputs, columns = self.model.baseline.coefficients.shape
        return self.model.full.summaries.size * columns + known_inputs

    def fill(self, query: FillQuery, refit: np.random.Generator | None = None) -> None:
        lagged, query.guess, misfits = self.model.conditional_means(query.panel, refit)
        query.estimates.update(lagged=query.at(lagged), gaussian=query.at(query.guess))
        _add_misfits(query, misfits)

    def forecast(self, query: ForecastQuery) -> None:
        query.complete_with(self._completed(query.past))
        query.estimates["gaussian"] = run_forward(self.model, query)

    def validate(self, query: Query, rng: np.random.Generator) -> Self:
        if isinstance(query, FillQuery):
            self.fill(query, rng if query.refit else None)
        elif isinstance(query, ForecastQuery):
            self.completions[:] = query.past.values, self._completed(query.past)
            query.complete_with(self.completions[1])
            query.estimates["gaussian"] = _paths_out_of_fold(query, self.model.baseline, rng)
        return self

    def _completed(self, panel: Panel) -> Floats:
        if self.completions and np.array_equal(panel.values, self.completions[0], equal_nan=True):
            return self.completions[1]
        return panel.values if panel.observed.all() else self.model.complete(panel)


def _add_misfits(query: FillQuery, misfits: Floats) -> None:
    """Add what the model cannot explain of the readings nearby: a spike or a bend at an end of the gap, or noise."""
    panel = query.panel
    size = panel.with_values(np.where(panel.observed, np.abs(misfits), np.nan))
    usual = np.nansum(size.values, axis=0) / np.maximum(panel.observed.sum(axis=0), 1) + 1e-9
    query.spreads["misfit"] = query.at(local_mean(size, 0.8, prior=usual, prior_weight=0.2))
    for side, end, outward in (("before", query.before, -1), ("after", query.after, 1)):
        query.contrasts[f"misfit {side}"] = query.at(misfits, end)
        query.contrasts[f"misfit 1 {side}"] = query.at(misfits, query.moved(outward, end))


def _paths_out_of_fold(query: ForecastQuery, baseline: Baseline, rng: np.random.Generator) -> Floats:
    """Forecast from each origin by a model that was fitted without its stretch of time."""
    panel, values = query.panel, query.guess.astype(float)
    fold = np.cumsum(panel.observed.sum(axis=1)) * _STRETCHES // (panel.observed.sum() + 1) % _FOLDS
    paths = np.empty((*query.future.shape, panel.columns), np.float32)
    refit_baseline = panel.rows < _MANY_SEASONS * max(baseline.seasons, default=np.inf)

    def forecast_fold(job: tuple[int, np.random.Generator]) -> None:
        rest, own = panel.hiding(fold[:, None] == job[0]), fold[query.origins + query.horizon // 2] == job[0]
        about = Baseline.fit(rest, baseline.seasons) if refit_baseline else baseline
        model = VectorAutoregression.fit(rest, about, values, values, 0, job[1])
        paths[own] = run_forward(model, query.from_origins(query.origins[own]))

    in_threads("Practising", forecast_fold, list(enumerate(rng.spawn(_FOLDS))))
    return paths
