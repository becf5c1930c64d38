"""The task of forecasting. The future is a gap, so groups and kinds of column are treated as in a fill."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gapweave.core.calibration import PredictiveDistribution
from gapweave.core.errors import OptionError
from gapweave.core.panel import Mask, Panel
from gapweave.methods.base import Estimates
from gapweave.methods.forecasters.base import Forecaster
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.forecast_panel import CalibratedForecastModel, ForecastPanel
from gapweave.pipeline.grouping import Arrangement, observations
from gapweave.pipeline.models import GroupModels, PartModel, unit_learner
from gapweave.pipeline.prediction import PartPrediction, Prediction, Task
from gapweave.pipeline.problem import Problem
from gapweave.tables.future import with_future
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.wanted import EMPTY_SERIES, missing_cells
from gapweave.tables.wording import counted, spelled


@dataclass(frozen=True)
class Forecast(Task):
    """Forecast ``horizon`` rows after each group. The prediction's parsed table is lengthened by them.

    Attributes:
        cells: For a backtest, the cells to forecast in rows that the table has already, after all its observations.
    """

    horizon: int
    cells: Mask | None = None

    def fit(self, fitted: Fitted, parsed: ParsedTable, complete: bool) -> Fitted:
        if fitted.options.step is not None:
            from gapweave.pipeline.resampling.forecasts import fit_at_step

            return fit_at_step(self.horizon, fitted, parsed, complete)
        problem = self._problem(fitted, parsed)
        models = fitted.forecasts or GroupModels(_arrangement(problem, fitted.options.groups))
        learn = partial(
            _fit_part, fitted, complete and bool(parsed.is_driver.any()), np.random.default_rng(fitted.options.seed)
        )
        # For other tables even a static column needs a model, since a new group may lack its readings.
        wanted = problem.needed if complete else models.wanted_of_models(problem)[0]
        units = unit_learner(problem.transforms, _forecaster(fitted), forecasts=True)
        models = models.fitted_to(problem.series, wanted, learn, units, complete)
        if complete:
            in_row_order = fitted.schema.time_kind == "row"
            models = models.adaptable(problem.series, in_row_order, _forecaster(fitted).follows_level)
        return replace(fitted, forecasts=models, horizon=int(self.horizon))

    def predict(self, fitted: Fitted, parsed: ParsedTable) -> Prediction:
        if fitted.at_step:
            from gapweave.pipeline.resampling.forecasts import forecast_at_step

            return forecast_at_step(self.horizon, fitted, parsed)
        if not fitted.forecasts or not fitted.horizon:
            raise OptionError(
                "This model was fitted without a horizon, so it cannot forecast. Fit one with Imputer(horizon=...) or "
                "gapweave forecast --save-model."
            )
        problem = self._problem(fitted, parsed)
        if self.horizon > fitted.horizon:
            raise OptionError(
                f"{spelled('horizon')} is {self.horizon:,}, and the model was fitted to forecast "
                f"{counted(fitted.horizon, 'row')}. Ask for no more, or fit a model with a longer horizon."
            )
        estimates, parts, notes = fitted.forecasts.predict(problem, partial(_predict_part, fitted))
        notes = fitted.forecasts.arrangement.notes(len(problem.series.labels), fitted.options.groups) + notes
        return Prediction.of(self, problem, estimates, parts, notes)

    def distributions(self, fitted: Fitted, parts: Sequence[PartPrediction]) -> list[PredictiveDistribution]:
        distributions = []
        for part in parts:
            future = ForecastPanel(_forecaster(fitted), part.panel, part.wanted)
            model = future.calibrated(part.model, fitted.options.seed)
            distributions.append(future.distribution(model, part.estimates))
        return distributions

    def _problem(self, fitted: Fitted, past: ParsedTable) -> Problem:
        if self.cells is not None:
            return Problem.of(past, fitted.kinds_in(past), self.cells, {}, fitted.options.totals, ahead=True)
        parsed = with_future(past, self.horizon)
        wanted = parsed.timeline.future[:, None] & missing_cells(parsed)
        if parsed.table.time_columns:
            # Where each row of the user's table is a series, one with no reading stays empty.
            wanted &= observations(parsed.panel)[parsed.panel.group_of_row] > 0
        unread = wanted & fitted.unread_rows(parsed)[:, None]
        return Problem.of(
            parsed, fitted.kinds_in(past), wanted & ~unread, {EMPTY_SERIES: unread}, fitted.options.totals, ahead=True
        )


def _arrangement(problem: Problem, stated: str | None) -> Arrangement:
    """Groups are linked unasked only if their forecasts begin at the same time."""
    panel = problem.parsed.panel
    starts = np.minimum.reduceat(np.where(problem.wanted.any(axis=1), panel.times, np.inf), panel.offsets[:-1])
    together = len(np.unique(starts[np.isfinite(starts)])) == 1
    return Arrangement.of(problem.series, stated, together and problem.parsed.clock.kind == "date")


def _forecaster(fitted: Fitted) -> Forecaster:
    assert fitted.forecaster
    return fitted.forecaster


def _fit_part(
    fitted: Fitted, expects_drivers: bool, rng: np.random.Generator, key: int, panel: Panel, wanted: Mask
) -> CalibratedForecastModel:
    future = ForecastPanel(_forecaster(fitted), panel, wanted)
    model = CalibratedForecastModel(future.fit(expects_drivers, rng))
    return future.calibrated(model, fitted.options.seed) if fitted.options.estimate == "mean" else model


def _predict_part(fitted: Fitted, key: int, part: PartModel, panel: Panel, wanted: Mask) -> Estimates:
    def future(panel: Panel) -> ForecastPanel:
        return ForecastPanel(_forecaster(fitted), panel, wanted)

    def predict(panel: Panel) -> Estimates:
        return future(panel).predict(part.model.inner)

    estimates = part.adaptation.forecast(predict, panel, wanted)
    if fitted.options.estimate == "median":
        return estimates
    means = estimates.values.copy()
    means[wanted] = future(panel).distribution(part.model, estimates).mean()
    return replace(estimates, values=means, median=estimates.values)
