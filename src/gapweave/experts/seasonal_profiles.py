"""The seasonal profile: a mean of the readings at the same phase of nearby seasons. The rows must be regular."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from gapweave.core.filters import local_mean
from gapweave.core.panel import Floats
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.forecasting import ForecastQuery

if TYPE_CHECKING:
    from gapweave.ensemble.causal import CausalQuery

_CAUSAL_SEASONS = 5
# For the shorter and the longer season, the weight of each season beside the one after it.
_FORECAST_DECAYS = (0.5, 0.93), (0.85,)
_WEIGHT_OF_A_FILL = 0.15
_SEASONS_RANKED = 7


@dataclass(frozen=True)
class SeasonalProfiles(Expert):
    @classmethod
    def fit(cls, training: Training) -> Self | None:
        return cls() if training.seasons and training.table.regular else None

    def fill(self, query: FillQuery) -> None:
        panel, level = query.panel, query.local_means[24]
        departures = panel.values - level
        for place, period in enumerate(map(round, query.seasons)):
            for side, steps in (("before", -period), ("after", period)):
                query.references[f"season {place} {side}"] = query.at(query.guess, rows := query.moved(steps))
                query.context[f"season {place} {side} seen"] = ~np.isnan(query.at(panel.values, rows))
            name, profile = f"profile {place}", local_mean(panel.with_values(departures), 0.8, period)
            query.estimates[name], query.contrasts[name] = query.at(profile + level), query.bulge(profile)
            scatter = local_mean(panel.with_values(np.abs(departures - profile)), 0.9, period, prior=0.3)
            query.spreads[name] = query.at(scatter)

    def fill_causally(self, query: "CausalQuery") -> None:
        level = query.levels[1]
        departures = query.panel.values - level
        for place, period in enumerate(map(round, query.seasons)):
            name = f"profile {place}"
            profile = query.means(name, departures, (_CAUSAL_SEASONS,), period)[0]
            scatter = query.means(f"{name} scatter", abs(departures - profile), (2 * _CAUSAL_SEASONS,), period)[0]
            query.estimates[name], query.spreads[name] = level + profile, scatter
            if place == 0:
                query.own_guides[name] = profile

    def forecast(self, query: ForecastQuery) -> None:
        some_steps = np.unique(np.linspace(0, query.horizon - 1, 24).round().astype(int))
        query.estimates["middle season"] = middle_season(query, round(query.seasons[0]))
        for place, period in enumerate(map(round, query.seasons)):
            for decay in _FORECAST_DECAYS[place]:
                name, (path, departure, spread) = f"season {place} {decay}", _earlier_seasons(query, period, decay)
                query.estimates[name], query.spreads[name] = path, spread
                for span, mean in query.latest_means(departure, (1, 6, max(round(query.seasons[0]), 7))).items():
                    query.estimates[f"{name} {span}"] = path + mean
                query.regressors.append(path[:, some_steps] - query.last)
                query.regressors.append(query.block_means(departure, np.array([0, 1, 2, 4, 8, 16, 32, 64])))


def _earlier_seasons(query: ForecastQuery, period: int, decay: float) -> tuple[Floats, Floats, Floats]:
    """Return the profile in the rows to forecast, each past row's departure from it, and the usual size of that.

    Until a season has passed, the profile is the last value.
    """
    values, back = query.guess, query.back
    weight = np.where(query.panel.observed, 1, _WEIGHT_OF_A_FILL).astype(np.float32)
    count = back.sum_beyond(weight, decay, period) + 1e-9
    profile = back.sum_beyond(weight * values, decay, period) / count
    departure = np.where(back.room[:, None] >= period, values - profile, 0)
    spread = back.sum_beyond(weight * np.abs(departure), decay, period) / count
    rows = query.origins[:, None] + np.arange(query.horizon) % period
    return np.where((back.room[rows] >= period)[..., None], profile[rows], query.last), departure, spread[rows]


def middle_season(query: ForecastQuery, period: int) -> Floats:
    """The trimmed mean at each phase of the latest seasons, which a holiday or a spike does not move."""
    lags = period * np.arange(1, _SEASONS_RANKED + 1) - np.arange(query.horizon)[:, None] % period
    rows = query.earlier(lags.ravel()).reshape(-1, *lags.shape)
    return np.sort(query.guess[rows].swapaxes(2, 3))[..., 2:-2].mean(axis=3)
