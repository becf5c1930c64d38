"""The task of filling gaps from the readings on both sides of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gapweave.core.calibration import PredictiveDistribution
from gapweave.core.errors import DataError
from gapweave.core.panel import Mask, Panel, down_columns
from gapweave.methods.base import Estimates, Method, Model
from gapweave.methods.registry import FILLERS
from gapweave.pipeline.adaptation.outcome import AdaptedEstimates
from gapweave.pipeline.calibrating import calibration_of, distribution_of, estimating
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.grouping import Arrangement, Series
from gapweave.pipeline.models import GroupModels, PartModel, unit_learner
from gapweave.pipeline.prediction import PartPrediction, Prediction, Task
from gapweave.pipeline.problem import Problem
from gapweave.pipeline.surprises import widened
from gapweave.pipeline.unread_registers import with_assumed_readings
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.wanted import EMPTY_SERIES, wanted_cells
from gapweave.tables.wording import spelled


@dataclass(frozen=True)
class Fill(Task):
    """Fill the cells that the options ask for.

    Attributes:
        cells: In their place, the cells of the parsed table's panel to fill, and by reason those to leave.
    """

    cells: tuple[Mask, dict[str, Mask]] | None = None

    def fit(self, fitted: Fitted, parsed: ParsedTable, complete: bool) -> Fitted:
        problem = self._problem(fitted, parsed)
        fitted = with_arrangement(fitted, parsed, problem.series)
        assert fitted.fills
        learn = partial(fit_part, estimating(fitted.method, fitted.options.estimate), fitted.options.seed)
        wanted, units = fitted.fills.wanted_of_models(problem)[0], unit_learner(problem.transforms, fitted.method)
        models = fitted.fills.fitted_to(problem.series, wanted, learn, units, complete)
        if complete:
            models = models.adaptable(problem.series, fitted.schema.time_kind == "row", fitted.method.follows_level)
        return replace(fitted, fills=models)

    def predict(self, fitted: Fitted, parsed: ParsedTable) -> Prediction:
        assert fitted.fills
        problem = self._problem(fitted, parsed)
        estimates, parts, notes = fitted.fills.predict(problem, partial(_predict_part, fitted.options.seed))
        refuse_if_not_finite(fitted.method, parts)
        return Prediction.of(self, problem, estimates, parts, notes)

    def distributions(self, fitted: Fitted, parts: Sequence[PartPrediction]) -> list[PredictiveDistribution]:
        return fill_distributions(fitted.method, fitted, parts)

    def _problem(self, fitted: Fitted, parsed: ParsedTable) -> Problem:
        refuse_if_irregular(fitted.method, parsed)
        wanted, skipped = self.cells or wanted_cells(parsed, fitted.options)
        if (unknown := fitted.unread_rows(parsed)).any() and (unread := wanted & unknown[:, None]).any():
            wanted, skipped = wanted & ~unread, skipped | {EMPTY_SERIES: unread}
        if not (shown := shown_rows(parsed, fitted.options.insert_rows)).all():
            wanted = wanted & shown[:, None]
        problem = Problem.of(parsed, fitted.kinds_in(parsed), wanted, skipped, fitted.options.totals)
        return with_assumed_readings(problem, fitted.register_ends)


def _predict_part(seed: int, key: int, part: PartModel, panel: Panel, wanted: Mask) -> Estimates:
    return part.adaptation.fill(part.model, panel, wanted, seed)


def shown_rows(parsed: ParsedTable, insert: bool) -> Mask:
    """Return the rows of the timeline that the output has."""
    present = parsed.timeline.source >= 0
    return present | parsed.timeline.expected if insert else present


def with_arrangement(fitted: Fitted, parsed: ParsedTable, series: Series) -> Fitted:
    """Settle how the fill models share the groups, unless that is settled already."""
    if fitted.fills:
        return fitted
    # Linked groups inform each other within a time step, whose rows may not all have arrived in a stream.
    stated, may_link = fitted.options.groups, parsed.clock.kind == "date" and not fitted.causal
    arrangement = Arrangement.of(series, stated, may_link)
    notes = arrangement.notes(len(series.labels), stated)
    if notes and not np.isnan(parsed.panel.values[:, parsed.asked]).any():
        notes = []
    return replace(fitted, fills=GroupModels(arrangement), notes=(*fitted.notes, *notes))


def fit_part(method: Method, seed: int, key: int, panel: Panel, wanted: Mask) -> Model:
    # Each part has a generator of its own, so that its model is the same whichever others are needed.
    rng = np.random.default_rng(seed if key < 0 else [seed, 3, key])
    return method.fit_for(panel, down_columns(np.logical_or, wanted), rng)


def fill_distributions(method: Method, fitted: Fitted, parts: Sequence[PartPrediction]) -> list[PredictiveDistribution]:
    assert fitted.fills
    rng, distributions = np.random.default_rng([fitted.options.seed, 1]), []
    behaviours = {id(each.model): each.adaptation.behaviour for each in fitted.fills.parts.values()}
    for part in parts:
        estimates, behaviour = AdaptedEstimates.of(part.estimates), behaviours[id(part.model)]
        calibration = estimates.calibration or calibration_of(method, part.model, part.panel, rng)
        distribution = distribution_of(calibration, part.panel, estimates, part.wanted)
        fitted_range = behaviour.extremes if behaviour else None
        is_exact = part.model.worked_out(part.panel).observed[part.wanted]
        distributions.append(
            widened(distribution, part.panel, estimates.values, part.wanted, is_exact, fitted_range, fitted.causal)
        )
    return distributions


def refuse_if_irregular(method: Method, parsed: ParsedTable) -> None:
    if parsed.timeline.grid is None and not method.takes_irregular_time:
        raise DataError(
            f"The method {FILLERS.name_of(method)} counts rows and needs a regular grid, but the times in "
            f"{parsed.clock.source} are irregular. Use weave or linear, which go by real time, or take the rows as "
            f"evenly spaced with {spelled('time', 'none')}."
        )


def refuse_if_not_finite(method: Method, parts: Sequence[PartPrediction]) -> None:
    if any((part.wanted & ~np.isfinite(part.estimates.values)).any() for part in parts):
        raise DataError(f"The method {FILLERS.name_of(method)} found no finite fill for this data. Try another method.")
