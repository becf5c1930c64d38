"""Forecasts at the step of ``step=``, which come from a second model that is fitted to the table at that step."""

from dataclasses import replace
from typing import Any

import numpy as np

from gapweave.pipeline.filling import Fill
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.fitting import fit
from gapweave.pipeline.forecasting import Forecast
from gapweave.pipeline.prediction import Prediction
from gapweave.pipeline.resampling.table import Resampling
from gapweave.tables.options import Options
from gapweave.tables.parsing import ParsedTable, read


def fit_at_step(horizon: int, fitted: Fitted, parsed: ParsedTable, complete: bool) -> Fitted:
    forecaster = fitted.forecaster
    assert forecaster
    fitted = Fill().fit(fitted, parsed, complete)
    table, options, _ = _past(fitted, parsed)
    # The readings were screened on their way here.
    options = replace(options, screen="off")
    past, task = read(table, options), Forecast(horizon)
    inner = fit(past, options, forecaster, horizon=horizon, only_for=[task])
    inner = replace(task.fit(inner, past, complete), options=options.portable(), complete=complete)
    return replace(fitted, at_step=inner, horizon=inner.horizon)


def forecast_at_step(horizon: int, fitted: Fitted, parsed: ParsedTable) -> Prediction:
    assert fitted.at_step
    table, _, notes = _past(fitted, parsed)
    inner = replace(fitted.at_step, options=replace(fitted.at_step.options, using=fitted.options.using))
    past = replace(inner.read(table), notes=[*parsed.notes, *notes])
    return inner.predict(past, Forecast(horizon))


def _past(fitted: Fitted, parsed: ParsedTable) -> tuple[Any, Options, list[str]]:
    fill = fitted.predict(parsed, Fill())
    working = np.where(fill.filled, fill.values, fill.parsed.panel.values)
    resampling = Resampling.of(fill.parsed, fitted.options, fill.kinds, working)
    return *resampling.past(working, fitted.options), list(resampling.notes())
