"""Features of how much a column and its partners are changing near a cell. It gives no estimate."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from gapweave.core.correlation import partner_weights
from gapweave.core.filters import local_mean
from gapweave.core.geometry import values_at
from gapweave.core.panel import Floats
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.experts.row_regression import first_fill

if TYPE_CHECKING:
    from gapweave.ensemble.causal import CausalQuery


@dataclass(frozen=True)
class Volatility(Expert):
    correlation: Floats

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls(training.shared(first_fill).correlation)

    def fill(self, query: FillQuery) -> None:
        panel = query.panel
        change = np.abs(panel.values - values_at(panel.values, query.near.earlier(panel.offsets))).astype(np.float32)
        seen, size = (~np.isnan(change)).astype(np.float32), np.nan_to_num(change)
        usual = (size.sum(axis=0) + 0.1) / (seen.sum(axis=0) + 1)
        slow = local_mean(panel.with_values(change), 0.98, prior=usual, prior_weight=1.0)
        query.spreads["slow"] = query.at(slow)
        for side, way, end in (("before", query.back, query.before), ("after", query.ahead, query.after)):
            total, count = (query.at(way.decaying_sum(part, 0.75), end) for part in (size, seen))
            query.spreads[side] = (total + 0.3 * query.at(slow, end)) / (count + 0.3)
        if panel.columns > 1:
            affinity = (self.correlation**2 * (1 - np.eye(panel.columns))).astype(np.float32)
            total, count = (query.at(part @ affinity) for part in (size, seen))
            query.spreads["row"] = (total + 0.05 * query.spreads["slow"]) / (count + 0.05)

    @cached_property
    def _affinity(self) -> Floats:
        return partner_weights(self.correlation, 2)

    def fill_causally(self, query: "CausalQuery") -> None:
        latest, slow = query.recent_errors
        query.spreads.update(before=latest, slow=slow)
        if query.panel.columns > 1:
            observed, affinity = query.observed, self._affinity
            total = (np.abs(query.guess - query.predicted) * observed) @ affinity
            query.spreads.update(row=(total + 0.05 * slow) / (observed @ affinity + 0.05), others=latest @ affinity)

    def forecast(self, query: ForecastQuery) -> None:
        """Fills are smooth, so changes between them count only where there is nothing else."""
        observed, horizon = query.panel.observed.astype(np.float32), query.horizon
        for name, lag, spans in (("volatility", 1, (6, 48, 400)), ("swing", horizon, (horizon, 6 * horizon))):
            weight = observed * query.back.shifted(observed, lag) + 1e-3
            changes = weight * np.abs(query.guess - query.back.shifted(query.guess, lag))
            total, count = (query.latest_means(part, spans) for part in (changes, weight))
            query.spreads.update({f"{name} {span}": total[span] / count[span] for span in spans})
