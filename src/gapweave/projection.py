"""Run a forecaster on a table's panel. The future is a gap, so groups and kinds of column are settled as for a fill."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from gapweave.core.calibration import Calibration, Doubt
from gapweave.core.errors import DataError
from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import gap_class
from gapweave.core.scatter import Scatter
from gapweave.filling import Filling, Fit, complete_panel
from gapweave.forecasting.base import Forecaster, ForecastModel
from gapweave.forecasting.drift import with_drift
from gapweave.forecasting.rehearsal import held_still, rehearse
from gapweave.forecasting.rows import between, class_of_lead, silences
from gapweave.forecasting.units import group_units
from gapweave.frames.future import hiding
from gapweave.frames.kinds import Kind, learn_kinds
from gapweave.frames.options import Options
from gapweave.frames.reading import Reading
from gapweave.methods.base import Assessment
from gapweave.methods.registry import FORECASTERS


def forecast_panel(
    reading: Reading, column_kinds: Sequence[Kind], wanted: Mask, forecaster: Forecaster, options: Options
) -> Filling[ForecastModel]:
    """Forecast the wanted cells, which come after all the observations of their groups."""
    panel = reading.panel
    starts = np.minimum.reduceat(np.where(wanted.any(axis=1), panel.times, np.inf), panel.offsets[:-1])
    together = len(np.unique(starts[np.isfinite(starts)])) == 1
    complete = partial(_forecast, forecaster, options)
    return complete_panel(reading, column_kinds, wanted, complete, options.groups, options.seed, may_link=together)


def forecast_blind(
    reading: Reading, options: Options, forecaster: Forecaster, unseen: Mask, wanted: Mask
) -> tuple[Floats, list[str]]:
    """Forecast from the reading without its ``unseen`` rows, which do not even inform the columns' bounds."""
    past = hiding(reading, unseen)
    forecast = forecast_panel(past, learn_kinds(past, options)[0], wanted, forecaster, options)
    return forecast.values, [note for fit in forecast.fits for note in fit.model.notes]


def forecast_doubts(forecaster: Forecaster, fits: Sequence[Fit[ForecastModel]], seed: int) -> list[Doubt]:
    return [_Task(forecaster, fit.panel, fit.wanted).doubt(fit.model, fit.assessment, seed) for fit in fits]


def _forecast(
    forecaster: Forecaster, options: Options, panel: Panel, wanted: Mask, rng: np.random.Generator
) -> tuple[ForecastModel, Assessment]:
    task = _Task(forecaster, panel, wanted)
    model = forecaster.fit(task.past, task.horizon, rng)
    assessment = task.assess(model)
    if options.estimate == "median":
        return model, assessment
    means = assessment.values.copy()
    means[wanted] = task.doubt(model, assessment, options.seed).mean()
    return model, replace(assessment, values=means, median=assessment.values)


class _Task:
    """A clean panel and its cells to forecast.

    Attributes:
        common: The panel in the units that its groups share, in which the forecaster works.
        first, last: (group, column) the first and last rows to forecast, or -1.
    """

    def __init__(self, forecaster: Forecaster, panel: Panel, wanted: Mask) -> None:
        self.forecaster, self.panel, self.wanted = forecaster, panel, wanted
        marks = Neighbours.of(panel.with_values(np.where(wanted, 0.0, np.nan)))
        self.first, self.last = marks.after[panel.offsets[:-1]], marks.before[panel.offsets[1:] - 1]
        self.horizon = int((self.last - self.first).max()) + 1
        self.centre, self.scale = group_units(panel)
        group, divisor = panel.group_of_row, np.where(self.scale > 0, self.scale, 1)
        self.common = panel.with_values((panel.values - self.centre[group]) / divisor[group])

    @cached_property
    def past(self) -> Panel:
        """The rows to learn from."""
        starts, ends, latest = self.panel.offsets[:-1], self.panel.offsets[1:], self.first.max(axis=1)
        informative = np.logical_or.reduceat(self.panel.observed.any(axis=1), starts)
        return between(self.common, starts, np.where(informative, np.where(latest < 0, ends, latest), starts))

    def assess(self, model: ForecastModel) -> Assessment:
        starts, first = self.panel.offsets[:-1], self.first
        values, spread = self.panel.values.copy(), np.zeros((2, *self.wanted.shape))
        # Linked groups are columns of one series, and may end at different rows. Each such row is an origin of its own.
        while (waiting := first >= 0).any():
            origin = np.where(waiting, first, self.panel.rows).min(axis=1)
            active = waiting.any(axis=1)
            paths = model.assess(between(self.common, starts, np.where(active, origin, starts)), self.horizon)
            paths *= self.scale[active, None]
            paths[0] += self.centre[active, None]
            if not np.isfinite(paths[0]).all():
                name = FORECASTERS.name_of(self.forecaster)
                raise DataError(f"The method {name} found no finite forecast for this data. Try another method.")
            due = first == origin[:, None]
            rows = origin[active, None] + np.arange(self.horizon)
            group, step, column = np.nonzero(due[active, None] & (rows[..., None] <= self.last[active, None]))
            cells, assessed = (rows[group, step], column), paths[:, group, step, column]
            values[cells], spread[:, *cells] = assessed[0], assessed[1:]
            first = np.where(due, -1, first)
        return Assessment(values, spread)

    def doubt(self, model: ForecastModel, assessment: Assessment, seed: int) -> Doubt:
        assert assessment.spread is not None
        panel, (row, column) = self.panel, np.nonzero(self.wanted)
        median = assessment.values if assessment.median is None else assessment.median
        lead = silences(panel)[row]
        if model.practice:
            calibration, kind = Calibration.fit(model.practice, panel.columns), class_of_lead(lead)
        else:
            calibration = rehearse(self.forecaster, model, self.past, self.horizon, np.random.default_rng([seed, 3]))
            kind = gap_class(panel)[self.wanted]
        spread, scale = assessment.spread[:, self.wanted], self.scale[panel.group_of_row[row], column]
        if (unknown := np.isnan(spread)).any():
            scatter = calibration.scatter or Scatter.unpractised(self.common)
            guessed = scatter.spread(self.common, held_still(self.common), self.wanted)
            spread = np.where(unknown, guessed * scale, spread)
        # Practice was in the common units, whose zero may not be the column's.
        floor = np.where(np.fmin.reduce(panel.values) < 0, -np.inf, 0)
        unit = np.where(scale > 0, scale, 1)
        doubt = Doubt(replace(calibration, floor=floor), column, kind, median[self.wanted], spread, unit=unit)
        return with_drift(doubt, self.past, lead)
