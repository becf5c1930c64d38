"""Local smooths of each column by itself. They need no fit, and work in real time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gapweave.core import interpolation
from gapweave.ensemble.expert import Expert
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.forecasting import ForecastQuery

if TYPE_CHECKING:
    from gapweave.ensemble.causal import CausalQuery

_CAUSAL_SPANS, _FORECAST_SPANS = (3, 24, 100), (6, 24, 200)
_TREND_DAMPING = 0.95
# In standard deviations. A steep step at one end of a long gap would otherwise swing the cubic through many of them.
_LARGEST_BEND = 3.0


@dataclass(frozen=True)
class Smoothers(Expert):
    def fill(self, query: FillQuery) -> None:
        curvature = interpolation.curvature(query.panel, query.near, query.rows, query.columns)
        query.estimates["cubic"] = query.estimates["linear"] + curvature.clip(-_LARGEST_BEND, _LARGEST_BEND)
        query.estimates.update({f"kernel {width}": query.at(mean) for width, mean in query.local_means.items()})

    def fill_causally(self, query: "CausalQuery") -> None:
        means = query.means("kernels", query.panel.values, _CAUSAL_SPANS, prior_weight=1e-9)
        query.estimates.update({f"kernel {span}": mean for span, mean in zip(_CAUSAL_SPANS, means, strict=True)})

    def forecast(self, query: ForecastQuery) -> None:
        for span, mean in query.latest_means(query.guess, _FORECAST_SPANS).items():
            query.estimates[f"mean {span}"] = mean
        query.estimates["median 24"] = np.median(query.guess[query.earlier(np.arange(1, 25))], axis=1, keepdims=True)
        halves = query.block_means(query.guess, np.array([0, 12, 24]))
        damped_steps = np.cumsum(_TREND_DAMPING ** np.arange(1, query.horizon + 1, dtype=np.float32))[:, None]
        query.estimates["trend"] = query.last + (halves[:, :1] - halves[:, 1:]) / 12 * damped_steps
