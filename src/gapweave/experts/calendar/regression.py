"""Regression on the calendar and the drivers, with the residuals carried into the gaps.

It never reads a column's own values to explain that column, so it holds in gaps of weeks and far into the future.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gapweave.core.baseline import Baseline
from gapweave.core.correlation import correlations
from gapweave.core.filters import local_mean
from gapweave.core.geometry import Neighbours
from gapweave.core.interpolation import Bridge
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.threads import in_threads
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.ensemble.query import Query
from gapweave.experts.calendar.ridge import Ridge
from gapweave.experts.calendar.terms import WEEK, Terms
from gapweave.experts.row_regression import first_fill

_MOST_TARGETS, _MOST_DRIVERS, _FEWEST_READINGS = 16, 4, 60
# The most rows, summed over the columns, that get drivers. Beyond it the columns share one design, of the calendar.
_MOST_DRIVEN_ROWS = 60_000
_FOLDS, _STRETCHES = 4, 24


@dataclass(frozen=True)
class ColumnRegression:
    """The regression of one column.

    Attributes:
        driver_error: How much its values change if the drivers are those of the day before.
        ridge, inputs: Its normal equations and its drivers' values, which validation needs and a saved model does not.
    """

    terms: Terms
    slopes: Floats
    driver_error: float
    ridge: Ridge | None = field(default=None, metadata={"saved": False})
    inputs: Floats | None = field(default=None, metadata={"saved": False})

    def design(self, panel: Panel, values: Floats) -> Floats:
        """Build the design matrix, or take that of the fit for as many of its first rows, with the same drivers."""
        given = np.column_stack([panel.times, values[:, self.terms.drivers]])
        if self.ridge and self.inputs is not None and np.array_equal(given, self.inputs[: panel.rows]):
            return self.ridge.design[: panel.rows]
        return self.terms.design(panel, values)


@dataclass(frozen=True)
class CalendarRegression(Expert):
    """The drivers of a fill are the columns that are read during its gaps, and those of a forecast the known ones.

    Attributes:
        baseline: What fills the drivers' own gaps.
        columns: The regression of each column that is to be predicted.
    """

    optional_in = ("fill",)

    baseline: Baseline
    columns: dict[int, ColumnRegression]

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        panel, baseline = training.panel, training.shared(first_fill).regression.baseline
        targets = np.flatnonzero(training.wanted & (panel.observed.sum(axis=0) >= _FEWEST_READINGS)).tolist()
        if not 0 < len(targets) <= _MOST_TARGETS:
            return None
        values = _completed(panel, baseline, Bridge(panel, Neighbours.of(panel)))
        affordable = training.task == "forecast" or len(targets) * panel.rows <= _MOST_DRIVEN_ROWS
        sharing: dict[tuple[int, ...], list[int]] = {}
        for column in targets:
            sharing.setdefault(_drivers(training, values, column) if affordable else (), []).append(column)
        if not panel.calendar.dated and not any(sharing):
            return None
        fitted = in_threads("Fitting", lambda job: _fit_columns(training, values, *job), list(sharing.items()))
        return cls(baseline, {column: model for models in fitted for column, model in models.items()})

    def fill(self, query: FillQuery, forgetting: bool = False) -> None:
        panel, explained = query.panel, query.guess.copy()
        values = _completed(panel, self.baseline, query.bridge)
        for column, model in self.columns.items():
            slopes = model.ridge.coefficients(query.cells[:, column]) if forgetting and model.ridge else model.slopes
            explained[:, column] = model.design(panel, values) @ slopes
        residuals, day = panel.with_values(panel.values - explained), self._day
        level = local_mean(residuals, 1 - 1 / max(3 * day, 15), prior_weight=day / 2 + 1)
        period = self._period(panel)
        profile = local_mean(residuals.with_values(residuals.values - level), 0.8, period, prior_weight=2)
        adjusted = query.bridge.complete(explained + level + profile)
        query.estimates["calendar"] = query.at(adjusted)
        query.estimates["calendar alone"] = query.at(query.bridge.complete(explained))
        query.references["calendar"], query.contrasts["calendar profile"] = query.at(explained), query.at(profile)
        scatter = local_mean(residuals.with_values(np.abs(residuals.values)), 0.9, period, prior=0.3)
        query.spreads["calendar"] = query.at(scatter)

    def forecast(self, query: ForecastQuery) -> None:
        values, explained = query.guess.copy(), query.guess.copy()
        # A driver that stops early is forecast in turn.
        unknown = np.isnan(query.known_future)
        values[query.future] = np.where(unknown, query.estimates.get("gaussian", query.last), query.known_future)
        for column, model in self.columns.items():
            explained[:, column] = model.terms.design(query.panel, values) @ model.slopes
            if len(model.terms.drivers):
                query.added_error[..., column] += model.driver_error * unknown[..., model.terms.drivers].mean(axis=2)
        self._add_paths(query, explained)

    def validate(self, query: Query, rng: np.random.Generator) -> Self:
        if isinstance(query, FillQuery):
            self.fill(query, forgetting=True)
        elif isinstance(query, ForecastQuery):
            real, explained = query.ahead.room >= query.horizon, query.guess.copy()
            fold = np.arange(query.past.rows) * _STRETCHES // query.past.rows % _FOLDS
            for column, model in self.columns.items():
                assert model.ridge
                slopes = np.stack([model.ridge.coefficients(fold == number) for number in range(_FOLDS)], axis=1)
                by_fold = model.ridge.design[: query.past.rows] @ slopes
                explained[real, column] = by_fold[np.arange(query.past.rows), fold]
            self._add_paths(query, explained)
        return self

    def _add_paths(self, query: ForecastQuery, explained: Floats) -> None:
        """Add the regression's path plus the latest residuals, in several forms. Other columns keep their value."""
        modelled = np.isin(query.columns, list(self.columns))
        path = np.where(modelled, explained[query.future], query.last)
        residuals = Bridge(query.panel, Neighbours.of(query.panel)).complete(explained) - explained
        period, name = self._period(query.panel), "calendar"
        latest = query.latest_means(residuals, (1, max(period, 4), 7 * max(period, 4)))
        query.estimates |= {name: path} | {f"{name} {place}": path + mean for place, mean in enumerate(latest.values())}
        # The residuals at the same time of the last few days, or on the same day of the last few weeks.
        back = (period * np.arange(1, 4) - np.arange(query.horizon)[:, None] % period).ravel()
        earlier = residuals[query.earlier(back)].reshape(len(path), query.horizon, 3, -1)
        query.estimates[f"{name} profile"] = path + np.array([0.4, 0.25, 0.15], np.float32) @ earlier
        steps = np.unique(np.linspace(0, query.horizon - 1, 24).round().astype(int))
        query.regressors += [
            path[:, steps] - query.last,
            query.block_means(residuals, np.array([0, 1, 2, 4, 8, 24, 64])),
        ]

    @property
    def _day(self) -> float:
        return next(iter(self.columns.values())).terms.day

    def _period(self, panel: Panel) -> int:
        """The rows after which a residual is likeliest to recur: a day, or in daily data a week."""
        period = self._day if self._day > 1.5 else WEEK * self._day
        return max(round(period), 1) if panel.regular else 1


def _completed(panel: Panel, baseline: Baseline, bridge: Bridge) -> Floats:
    """Fill each column without a look at the others, so that no driver tells of the column that it is to explain."""
    return bridge.complete(baseline.values(panel.times))


def _drivers(training: Training, values: Floats, column: int) -> tuple[int, ...]:
    """Choose among the columns that are there when this one is wanted, the most closely related first."""
    observed = training.panel.observed
    usable: Mask = training.known
    if training.task == "fill":
        needed = ~observed[:, column] if not observed[:, column].all() else observed[:, column]
        usable = (observed[needed].mean(axis=0) > 0.5) & (observed[observed[:, column]].mean(axis=0) > 0.5)
    candidates = np.flatnonzero(usable & (np.arange(len(usable)) != column))
    # The squares find a response that is U-shaped, as that of a load to the temperature is.
    read = values[observed[:, column]]
    tie = np.abs(correlations(np.column_stack([read[:, column], read[:, candidates], read[:, candidates] ** 2]))[0, 1:])
    return tuple(sorted(candidates[np.argsort(-tie.reshape(2, -1).max(axis=0))[:_MOST_DRIVERS]].tolist()))


def _fit_columns(
    training: Training, values: Floats, drivers: tuple[int, ...], columns: list[int]
) -> dict[int, ColumnRegression]:
    """Fit the columns that share their drivers, and so their design."""
    panel, read = training.panel, np.array(drivers, dtype=np.intp)
    # Within a record, the time of year is a smooth trend even if it is seen only once. Beyond the record it is not.
    terms = Terms.of(panel, training.seasons, read, values, fewest_years=1 if training.task == "forecast" else 0.1)
    blocks = terms.blocks(panel, values)
    design = np.vstack(blocks).T
    block: Indices = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    gram, span = (design.T @ design).astype(float), max(round(terms.day), 4)
    day_before = (
        terms.design(panel, np.roll(values, span, axis=0)) if drivers and training.task == "forecast" else design
    )
    inputs, models = np.column_stack([panel.times, values[:, read]]), {}
    for column in columns:
        ridge = Ridge.fit(design, gram, block, panel.values[:, column], span)
        slopes = ridge.coefficients()
        error = float(np.abs(design @ slopes - day_before @ slopes).mean())
        models[column] = ColumnRegression(terms, slopes, error, ridge, inputs)
    return models
