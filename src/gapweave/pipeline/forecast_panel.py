"""Run a forecaster on one part of a table: from a panel with cells in its future, to origins and paths, and back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gapweave.core.calibration import Calibration, PredictiveDistribution
from gapweave.core.errors import DataError
from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Mask, Panel
from gapweave.core.practice import gap_class
from gapweave.core.rows import between, class_of_lead, silences
from gapweave.core.scatter import SpreadModel
from gapweave.methods.base import Estimates
from gapweave.methods.forecasters.base import Forecaster, ForecastModel
from gapweave.methods.forecasters.drift import with_drift
from gapweave.methods.forecasters.validation import held_still, validate_forecaster
from gapweave.methods.registry import FORECASTERS
from gapweave.pipeline.adaptation.outcome import AdaptedEstimates, rescaled


@dataclass(frozen=True)
class CalibratedForecastModel:
    """A forecast model, and what its validation errors say once that has been measured."""

    inner: ForecastModel
    calibration: Calibration | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        return self.inner.notes


class ForecastPanel:
    """A clean panel and its cells to forecast.

    Attributes:
        first, last: (group, column) the first and last rows to forecast, or -1.
    """

    def __init__(self, forecaster: Forecaster, panel: Panel, wanted: Mask) -> None:
        self.forecaster, self.panel, self.wanted = forecaster, panel, wanted
        marks = Neighbours.of(panel.with_values(np.where(wanted, 0.0, np.nan)))
        self.first, self.last = marks.after[panel.offsets[:-1]], marks.before[panel.offsets[1:] - 1]
        self.horizon = int((self.last - self.first).max()) + 1

    @cached_property
    def future(self) -> Mask:
        """The rows that follow those to learn from. They hold whatever is known ahead of the drivers."""
        latest = self.first.max(axis=1)[self.panel.group_of_row]
        return (latest >= 0) & (np.arange(self.panel.rows) >= latest)

    @cached_property
    def past(self) -> Panel:
        """The rows to learn from."""
        starts, ends, latest = self.panel.offsets[:-1], self.panel.offsets[1:], self.first.max(axis=1)
        informative = np.logical_or.reduceat(self.panel.observed.any(axis=1), starts)
        return between(self.panel, starts, np.where(informative, np.where(latest < 0, ends, latest), starts))

    def fit(self, expects_drivers: bool, rng: np.random.Generator) -> ForecastModel:
        """Fit the forecaster. Its drivers are the other columns that are known ahead, or that are expected to be."""
        known = ~np.any(self.wanted, axis=0) & (np.any(self.panel.observed[self.future], axis=0) | expects_drivers)
        return self.forecaster.fit_for(self.past, self.horizon, known, rng)

    def predict(self, model: ForecastModel) -> Estimates:
        starts, first = self.panel.offsets[:-1], self.first
        values, spread = self.panel.values.copy(), np.zeros((2, *self.wanted.shape))
        # Linked groups are columns of one series, and may end at different rows. Each such row is an origin of its own.
        while (waiting := first >= 0).any():
            origin = np.where(waiting, first, self.panel.rows).min(axis=1)
            active = waiting.any(axis=1)
            rows = origin[active, None] + np.arange(self.horizon)
            is_known = (rows < self.panel.offsets[1:][active, None])[..., None] & ~self.wanted.any(axis=0)
            known = np.where(is_known, self.panel.values.take(rows, axis=0, mode="clip"), np.nan)
            paths = model.predict_given(between(self.panel, starts, np.where(active, origin, starts)), known)
            if not np.isfinite(paths[0]).all():
                name = FORECASTERS.name_of(self.forecaster)
                raise DataError(f"The method {name} found no finite forecast for this data. Try another method.")
            due = first == origin[:, None]
            group, step, column = np.nonzero(due[active, None] & (rows[..., None] <= self.last[active, None]))
            cells, predicted = (rows[group, step], column), paths[:, group, step, column]
            values[cells], spread[:, *cells] = predicted[0], predicted[1:]
            first = np.where(due, -1, first)
        return Estimates(values, spread)

    def calibrated(self, model: CalibratedForecastModel, seed: int) -> CalibratedForecastModel:
        """Add a calibration, from the model's own validation or else from origins in this panel's past."""
        if model.calibration:
            return model
        if model.inner.practice:
            return replace(model, calibration=Calibration.fit(model.inner.practice, self.panel.columns))
        rng = np.random.default_rng([seed, 3])
        return replace(
            model, calibration=validate_forecaster(self.forecaster, model.inner, self.past, self.horizon, rng)
        )

    def distribution(self, model: CalibratedForecastModel, estimates: Estimates) -> PredictiveDistribution:
        """Return the predictive distribution of the wanted cells, by a calibrated model."""
        assert estimates.spread is not None
        assert model.calibration
        panel, calibration, (row, column) = self.panel, model.calibration, np.nonzero(self.wanted)
        if model.inner.practice:
            calibration = rescaled(calibration, AdaptedEstimates.of(estimates).unit)
        median = estimates.central
        # Drivers are known ahead, and so do not end the silence.
        lead = silences(panel.hiding(self.future[:, None] & ~self.wanted.any(axis=0)))[row]
        kind = class_of_lead(lead) if model.inner.practice else gap_class(panel)[self.wanted]
        spread = estimates.spread[:, self.wanted]
        if (unknown := np.isnan(spread)).any():
            scatter = calibration.scatter or SpreadModel.unpractised(self.panel)
            guessed = scatter.spread(self.panel, held_still(self.panel), self.wanted)
            spread = np.where(unknown, guessed, spread)
        floor = np.where(np.fmin.reduce(panel.values) < 0, -np.inf, 0)
        distribution = PredictiveDistribution(
            replace(calibration, floor=floor), column, kind, median[self.wanted], spread
        )
        return with_drift(distribution, self.past, lead)
