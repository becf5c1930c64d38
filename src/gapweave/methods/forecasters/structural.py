"""Averaged structural models as a forecaster. The future is a gap at the end of each group."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import Practice
from gapweave.core.rows import class_of_lead, lengthened, silences
from gapweave.experts.structural.models import StructuralModels
from gapweave.experts.structural.windows import WINDOW_ROWS
from gapweave.methods.forecasters.base import Forecaster, ForecastModel

# A forecast depends on the variances far more than a fill does, so more sets of them are drawn.
_EFFORT = 3
# Every forecast's intervals are later widened for an uncertain trend, part of which these models already include.
# Spreads that are this much larger in practice make the calibration take that part back.
_OWN_ALLOWANCE = 1.15
_SHARE_OF_ORIGINS = 0.5
_PATHS, _ORIGINS_PER_HORIZON, _FEWEST_ORIGINS = 300, 3, 8


@dataclass(frozen=True)
class StructuralForecastModel(ForecastModel):
    models: StructuralModels

    def forecast(self, panel: Panel, horizon: int) -> Floats:
        return self.predict(panel, horizon)[0]

    def predict(self, panel: Panel, horizon: int) -> Floats:
        longer = lengthened(panel, horizon)
        rows, wanted = longer.offsets[1:, None] - horizon + np.arange(horizon), np.zeros(longer.values.shape, bool)
        wanted[rows] = True
        return self.models.predict(longer, wanted)[:, rows]


@dataclass(frozen=True, kw_only=True)
class StructuralForecaster(Forecaster):
    """Trend, season and noise of each column, averaged over many models by their likelihood. For short series.

    Examples
    --------
    >>> series = np.tile([10.0, 20.0, 40.0, 20.0], 15) + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> gw.forecast(series, 4, gw.methods.StructuralForecaster()).round(-1)
    array([10., 20., 40., 20.])
    """

    screens_by_default: ClassVar[bool] = True

    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> StructuralForecastModel:
        models = StructuralModels.fit(panel, rng, _EFFORT)
        return StructuralForecastModel(models, practice=_practice(models, panel, horizon, rng))


def _practice(models: StructuralModels, panel: Panel, horizon: int, rng: np.random.Generator) -> Practice | None:
    """Forecast from past origins. Each gets a copy of the rows around it, and those from the origin on are hidden."""
    if not len(origins := _origins(panel, horizon, rng)):
        return None
    group, history = panel.group_of_row[origins], max(WINDOW_ROWS - horizon, WINDOW_ROWS // 2)
    starts = np.maximum(origins - history, panel.offsets[group])
    stops = np.minimum(origins + horizon, panel.offsets[group + 1])
    copies = Panel.joined([panel.stretch(slice(start, stop)) for start, stop in zip(starts, stops, strict=True)])
    rows = np.arange(copies.rows) + (starts - copies.offsets[:-1])[copies.group_of_row]
    hidden = (rows >= origins[copies.group_of_row])[:, None] & copies.observed
    classes = np.broadcast_to(class_of_lead(silences(copies.hiding(hidden)))[:, None], hidden.shape)
    practice = models.practice_on(copies, hidden, rows, classes)
    return practice and replace(practice, spread=_OWN_ALLOWANCE * practice.spread)


def _origins(panel: Panel, horizon: int, rng: np.random.Generator) -> Indices:
    """Choose rows in the later part of the groups: one anywhere in each equal part, to fall in with no season."""
    remaining = panel.offsets[1:][panel.group_of_row] - np.arange(panel.rows)
    eligible = np.flatnonzero(remaining <= _SHARE_OF_ORIGINS * panel.sizes[panel.group_of_row])
    count = max(min(_ORIGINS_PER_HORIZON * len(eligible) // horizon, _PATHS // panel.columns), _FEWEST_ORIGINS)
    places = (np.arange(count) + rng.random(count)) / count
    return np.unique(eligible[(places * len(eligible)).astype(int)]) if len(eligible) else eligible
