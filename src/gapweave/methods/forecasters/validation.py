"""Calibrate a forecaster that has no validation of its own, on origins that a second fit of it never saw."""

import numpy as np

from gapweave.core import interpolation
from gapweave.core.calibration import Calibration, Trial
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.rows import between, lengthened
from gapweave.methods.forecasters.base import Forecaster, ForecastModel

_SHARE_HELD_OUT, _MOST_ROWS_HELD_OUT = 0.35, 3000
_PATHS, _FEWEST_ORIGINS, _MOST_ORIGINS = 600, 2, 80
_CELLS, _FEWEST_CELLS = 600_000, 10
# Enough of the past to show how volatile a series has lately been.
_CONTEXT = 200


def validate_forecaster(
    forecaster: Forecaster, model: ForecastModel, panel: Panel, horizon: int, rng: np.random.Generator
) -> Calibration:
    """Forecast from origins in the last part of each group. A trained model is first fitted anew without that part."""
    starts, ends = panel.offsets[:-1], panel.offsets[1:]
    held_out = np.minimum(_SHARE_HELD_OUT * panel.sizes, _MOST_ROWS_HELD_OUT).astype(int)
    training, reach = between(panel, starts, ends - held_out), min(horizon, int(held_out.max()))
    # A forecaster needs every column to vary, so one that does so only at the end stays whole, and is not tested.
    constant = ~training.varies
    if not reach or constant.all():
        return Calibration.of_trials(panel, [])
    if model.is_trained:
        unseen = np.arange(panel.rows) >= (ends - held_out)[panel.group_of_row]
        model = forecaster.fit(panel.hiding(unseen[:, None] & ~constant) if constant.any() else training, reach, rng)

    affordable = _CELLS // (len(starts) * panel.columns * (_CONTEXT + reach))
    count = np.clip(min(_PATHS // len(starts), affordable), _FEWEST_ORIGINS, _MOST_ORIGINS)
    # One origin lies anywhere in each equal part, so that they fall in with no season.
    places = (np.arange(count) + rng.random(count)) / count
    origins = np.unique(ends - np.ceil(places[:, None] * held_out).astype(int), axis=0)
    trials = [_trial(model, panel, origin, reach) for origin in origins]
    hidden = np.concatenate([trial.hidden for trial in trials]) & ~constant
    if hidden.sum() < _FEWEST_CELLS:
        return Calibration.of_trials(panel, [])
    joined = Panel.joined([trial.panel for trial in trials])
    return Calibration.of_trials(panel, [Trial(joined, hidden, np.concatenate([trial.fills for trial in trials]))])


def held_still(panel: Panel) -> Floats:
    """Return the path on which each column stays at its last reading. The spreads are modelled about this path.

    About the forecaster's own path they would learn the errors of the second fit, which say nothing of the first.
    """
    return interpolation.linear(panel)


def _trial(model: ForecastModel, panel: Panel, origin: Indices, steps: int) -> Trial:
    """Each group's rows before its origin, and then the forecasts' errors laid on the path that holds still."""
    shown = lengthened(between(panel, origin - _CONTEXT, origin), steps)
    rows, source = shown.offsets[1:, None] - steps + np.arange(steps), origin[:, None] + np.arange(steps)
    actual = np.where((source < panel.offsets[1:, None])[..., None], panel.values.take(source, 0, mode="clip"), np.nan)
    truth, fills = shown.values.copy(), held_still(shown)
    truth[rows] = fills[rows] + actual - model.forecast(between(panel, panel.offsets[:-1], origin), steps)
    return Trial(shown.with_values(truth), ~np.isnan(truth) & ~shown.observed, fills)
