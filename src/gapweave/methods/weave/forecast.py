"""The default method for forecasting."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.rows import between, latest, silences
from gapweave.core.threads import in_threads
from gapweave.ensemble.fitting import Ensemble, EnsembleFit, fit_ensemble
from gapweave.ensemble.forecasting import ForecastQuery, ForecastTask
from gapweave.ensemble.stacker import Stacker
from gapweave.experts.structural.windows import WINDOW_ROWS
from gapweave.experts.var.expert import VarExpert
from gapweave.experts.var.forward import run_forward
from gapweave.methods.forecasters.base import Forecaster, ForecastModel
from gapweave.methods.forecasters.naive import SeasonalNaiveModel, naive_instead
from gapweave.methods.forecasters.structural import StructuralForecaster
from gapweave.methods.weave.choice import ExpertChoice
from gapweave.methods.weave.stale_columns import StaleColumns

_RECENT_CELLS, _FEWEST_RECENT_ROWS, _MOST_RECENT_ROWS = 70_000, 1000, 10_000
_FEWEST_READINGS = 6
_MOST_STEPS_VALIDATED = 192
_CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class WeaveForecastModel(ForecastModel):
    """The ensemble, and what serves the columns and steps that it does not.

    Attributes:
        active: The columns that the ensemble forecasts. The others have lately been silent or constant.
        simple: The model of those others.
        stale: One for each cluster of the active columns.
        reach: How many steps were validated. Beyond them the vector autoregression goes on alone.
    """

    active: Mask
    simple: SeasonalNaiveModel
    ensemble: Ensemble
    stale: tuple[StaleColumns, ...]
    reach: int

    def forecast(self, panel: Panel, horizon: int) -> Floats:
        return self.predict(panel, horizon)[0]

    def predict(self, panel: Panel, horizon: int) -> Floats:
        return self.predict_given(panel, np.full((len(panel.sizes), horizon, panel.columns), np.nan))

    def predict_given(self, panel: Panel, future: Floats) -> Floats:
        horizon = future.shape[1]
        layout, paths = self.ensemble.layout, np.empty((3, len(panel.sizes), horizon, panel.columns))
        if not self.active.all():
            paths[..., ~self.active] = self.simple.predict(panel.with_values(panel.values[:, ~self.active]), horizon)
        recent = _recent_rows(panel)
        recent, silence = _until_last_reading(layout.transform.apply(recent.with_values(recent.values[:, self.active])))
        recent = self.ensemble.relations.solved(recent, layout.transform)[0]
        known = layout.transform.forward(future[..., self.active])

        def predict_piece(piece: tuple[int, Indices]) -> None:
            number, groups = piece
            columns, part = layout.clusters[number], recent.stretch(slice(*recent.offsets[[groups[0], groups[-1] + 1]]))
            steps = silence[groups, None] + np.arange(horizon)
            given = np.full((len(groups), max(steps.max() + 1, self.reach), len(columns)), np.nan)
            np.put_along_axis(given, steps[..., None], known[groups][..., columns], axis=1)
            path = self._path(number, part.with_values(part.values[:, columns].copy()), given)
            wanted = np.take_along_axis(path, steps[None, ..., None], axis=2).astype(float)
            cells = np.ix_(np.arange(3), groups, np.arange(horizon), np.flatnonzero(self.active)[columns])
            paths[cells] = layout.transform.inverse_with_spreads(wanted, columns)

        rows = np.cumsum(recent.sizes + silence.max() + max(horizon, self.reach))
        batch = rows * len(layout.clusters[0]) // _CELLS_AT_ONCE
        batches = np.split(np.arange(len(batch)), np.flatnonzero(np.diff(batch)) + 1)
        pieces = [(number, groups) for number in range(len(layout.clusters)) for groups in batches]
        in_threads("Forecasting", predict_piece, pieces)
        return paths

    def _path(self, number: int, panel: Panel, known: Floats) -> Floats:
        """(3, group, step, column) in transformed units, for as many steps as the drivers' ``known`` values have."""
        query, steps = ForecastQuery(panel, self.ensemble.layout.seasons, self.reach), known.shape[1]
        query.known_future = known[:, : self.reach]
        path = self.ensemble.predict(number, query).reshape(3, len(panel.sizes), self.reach, panel.columns)
        path[1:] = np.hypot(path[1:], query.added_error / 2)
        # A step beyond the reach is like the last validated one at its phase of the season.
        season = self.simple.season if self.simple.season <= self.reach else 1
        like = np.append(np.arange(self.reach), self.reach - season + np.arange(steps - self.reach) % season)
        path, var, stacker = path[:, :, like], self.ensemble.experts[number].get("var"), self.ensemble.stacker
        if steps > self.reach and isinstance(var, VarExpert) and isinstance(stacker, Stacker):
            filled = query.guess.copy()
            filled[query.future] = path[0, :, : self.reach]
            further = run_forward(
                var.model, ForecastQuery(query.panel, query.seasons, steps - self.reach, filled=filled)
            )
            path[0, :, self.reach :] = query.last + stacker.skill * (further - query.last)
        return self.stale[number].allowed_for(path, like + 1, panel)


@dataclass(frozen=True, kw_only=True)
class WeaveForecaster(ExpertChoice, Forecaster):
    """A stacked ensemble of many experts, trained on forecasts of the data's own past. The default.

    Parameters
    ----------
    experts : tuple of str, optional
        The names of the base learners to use. The default is all that can serve the task.
    without : tuple of str, optional
        The names of the base learners to leave out.

    Examples
    --------
    >>> series = np.tile([10.0, 20.0, 40.0, 20.0], 15) + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> gw.forecast(series, 4, gw.methods.WeaveForecaster(without=["analogues"])).round(-1)
    array([10., 20., 40., 20.])
    """

    screens_by_default: ClassVar[bool] = True

    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> ForecastModel:
        return self.fit_for(panel, horizon, np.zeros(panel.columns, bool), rng)

    def fit_for(self, panel: Panel, horizon: int, known: Mask, rng: np.random.Generator) -> ForecastModel:
        recent = _recent_rows(panel)
        active = recent.varies & (recent.observed.sum(axis=0) >= _FEWEST_READINGS)
        if not (active & ~known).any():
            return naive_instead(panel, horizon, rng)
        if self.takes_part("structural") and panel.columns == 1 and horizon <= panel.sizes.max() <= WINDOW_ROWS:
            # Short series hold too few origins to validate on, so the likelihood weighs the models instead.
            # Further ahead than the series is long, their uncertainty about the trend swamps the intervals.
            return StructuralForecaster().fit(panel, horizon, rng)
        recent, silence = _until_last_reading(recent.with_values(recent.values[:, active]))
        if recent.sizes.max() < _FEWEST_READINGS:
            return naive_instead(panel, horizon, rng)
        steps = horizon + int(np.quantile(silence, 0.9))
        reach = min(steps, steps if known.any() else _MOST_STEPS_VALIDATED, int(recent.sizes.max()) // 3)
        if not (
            fit := fit_ensemble(recent, ForecastTask(horizon=reach, known=known[active]), self.chosen_experts(), rng)
        ):
            return naive_instead(panel, horizon, rng)
        practice = replace(fit.practice, column=np.flatnonzero(active)[fit.practice.column])
        season = round(min(fit.ensemble.layout.seasons, default=1))
        simple = SeasonalNaiveModel(season, np.nanmean(panel.values[:, ~active], axis=0))
        notes = _notes(active, reach, steps)
        return WeaveForecastModel(active, simple, fit.ensemble, _stale(fit), reach, notes=notes, practice=practice)


def _stale(fit: EnsembleFit) -> tuple[StaleColumns, ...]:
    assert fit.validation
    assert isinstance(fit.ensemble.stacker, Stacker)
    features, found = fit.validation.features, []
    error = np.abs(fit.validation.truth - fit.ensemble.stacker.blend.estimate(features))
    for cluster in fit.clusters:
        own = np.isin(features.column, cluster.training.columns)
        column = np.searchsorted(cluster.training.columns, features.column[own])
        found.append(StaleColumns.fit(cluster.training, features.context["lead"][own], column, error[own]))
    return tuple(found)


def _recent_rows(panel: Panel) -> Panel:
    """The latest rows of each group, which say most about the next ones and bound the work."""
    rows = _RECENT_CELLS // (panel.columns * len(panel.sizes))
    return latest(panel, min(max(rows, _FEWEST_RECENT_ROWS), _MOST_RECENT_ROWS))


def _until_last_reading(panel: Panel) -> tuple[Panel, Indices]:
    """The groups without their trailing empty rows, which are forecast like the future, and how many those are."""
    ends = panel.offsets[1:]
    silence = silences(panel)[ends - 1]
    return between(panel, panel.offsets[:-1], ends - silence), silence


def _notes(active: Mask, reach: int, steps: int) -> tuple[str, ...]:
    notes = []
    if not active.all():
        notes.append(
            f"Columns that lately changed too seldom to learn from ({(~active).sum():,}) repeat their last readings."
        )
    if reach < steps:
        notes.append(
            f"Only the first {reach:,} steps after the last reading could be practised. "
            "The later ones come from the vector autoregression alone."
        )
    return tuple(notes)
