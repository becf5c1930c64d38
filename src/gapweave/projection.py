"""Run a forecaster on a table's panel. The future is a gap, so groups and kinds of column are settled as for a fill."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gapweave.core.calibration import Calibration, Doubt
from gapweave.core.errors import DataError
from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.evaluation.estimates import doubt_of
from gapweave.filling import Filling, Fit, complete_panel
from gapweave.forecasting.base import Forecaster, ForecastModel
from gapweave.forecasting.rows import between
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
    complete = partial(_forecast, forecaster)
    return complete_panel(reading, column_kinds, wanted, complete, options.groups, options.seed, may_link=together)


def forecast_blind(
    reading: Reading, options: Options, forecaster: Forecaster, unseen: Mask, wanted: Mask
) -> tuple[Floats, list[str]]:
    """Forecast from the reading without its ``unseen`` rows, which do not even inform the columns' bounds."""
    past = hiding(reading, unseen)
    forecast = forecast_panel(past, learn_kinds(past, options)[0], wanted, forecaster, options)
    return forecast.values, [note for fit in forecast.fits for note in fit.model.notes]


def forecast_doubts(fits: Sequence[Fit[ForecastModel]]) -> list[Doubt]:
    return [doubt_of(Calibration.of_trials(fit.panel, []), fit.panel, fit.assessment, fit.wanted) for fit in fits]


def _forecast(
    forecaster: Forecaster, panel: Panel, wanted: Mask, rng: np.random.Generator
) -> tuple[ForecastModel, Assessment]:
    starts, ends = panel.offsets[:-1], panel.offsets[1:]
    marks = Neighbours.of(panel.with_values(np.where(wanted, 0.0, np.nan)))
    first, last = marks.after[starts], marks.before[ends - 1]
    horizon, latest = int((last - first).max()) + 1, first.max(axis=1)
    informative = np.logical_or.reduceat(panel.observed.any(axis=1), starts)
    centre, scale = group_units(panel)
    values, group = panel.values.copy(), panel.group_of_row
    panel = panel.with_values((values - centre[group]) / np.where(scale > 0, scale, 1)[group])
    past = between(panel, starts, np.where(informative, np.where(latest < 0, ends, latest), starts))
    model = forecaster.fit(past, horizon, rng)

    # Linked groups are columns of one series, and may end at different rows. Each such row is an origin of its own.
    while (waiting := first >= 0).any():
        origin = np.where(waiting, first, panel.rows).min(axis=1)
        active = waiting.any(axis=1)
        paths = model.forecast(between(panel, starts, np.where(active, origin, starts)), horizon)
        paths = paths * scale[active, None] + centre[active, None]
        if not np.isfinite(paths).all():
            name = FORECASTERS.name_of(forecaster)
            raise DataError(f"The method {name} found no finite forecast for this data. Try another method.")
        due = first == origin[:, None]
        rows = origin[active, None] + np.arange(horizon)
        group, step, column = np.nonzero(due[active, None] & (rows[..., None] <= last[active, None]))
        values[rows[group, step], column] = paths[group, step, column]
        first = np.where(due, -1, first)
    return model, Assessment(values)
