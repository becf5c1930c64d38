"""The baseline that every forecaster should beat."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gapweave.core.geometry import Neighbours, values_at
from gapweave.core.panel import Floats, Panel
from gapweave.core.seasons import find_seasons
from gapweave.core.settings import require_whole
from gapweave.methods.forecasters.base import Forecaster, ForecastModel
from gapweave.methods.simple import SimpleRule


@dataclass(frozen=True)
class SeasonalNaiveModel(ForecastModel):
    """A phase that a group never observed gets the group's last value, and a column that it lacks the mean."""

    is_trained: ClassVar[bool] = False

    season: int
    means: Floats

    def forecast(self, panel: Panel, horizon: int) -> Floats:
        last = values_at(panel.values, Neighbours.of(panel).before[panel.offsets[1:] - 1])
        row, column = np.nonzero(panel.observed)
        group = panel.group_of_row[row]
        step = (row - panel.offsets[1:][group]) % self.season
        soon, phases = step < horizon, min(self.season, horizon)
        latest = np.full((len(last), phases, panel.columns), -1)
        np.maximum.at(latest, (group[soon], step[soon], column[soon]), row[soon])
        fallback = np.where(np.isnan(last), self.means, last)[:, None]
        cycle = np.where(latest < 0, fallback, panel.values[latest, np.arange(panel.columns)])
        return cycle[:, np.arange(horizon) % phases]


@dataclass(frozen=True, kw_only=True)
class SeasonalNaive(SimpleRule, Forecaster):
    """The latest observation at the same phase of the season; without a season, the last observation.

    Parameters
    ----------
    season : int, optional
        The length of the season in rows. The default is the shortest that the data shows.

    Examples
    --------
    >>> gw.forecast(np.array([1.0, 5.0, 2.0, np.nan]), 3, gw.methods.SeasonalNaive(season=2))
    array([2., 5., 2.])
    """

    follows_level: ClassVar[bool] = False

    season: int | None = None

    def __post_init__(self) -> None:
        if self.season is not None:
            require_whole(self, "season")

    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> SeasonalNaiveModel:
        season = self.season or round(min(find_seasons(panel), default=1))
        notes = () if self.season or season > 1 else ("No season was found, so seasonal-naive repeats the last value.",)
        return SeasonalNaiveModel(season, np.nanmean(panel.values, axis=0), notes=notes)


def naive_instead(panel: Panel, horizon: int, rng: np.random.Generator) -> SeasonalNaiveModel:
    """The baseline, with a note that it stands in for a method that had too little to learn from."""
    model = SeasonalNaive().fit(panel, horizon, rng)
    reason = "There is too little recent data to learn from or to practise on"
    repeated = "season" if model.season > 1 else "value"
    return replace(model, notes=(f"{reason}, so the forecast repeats the last {repeated}.",))
