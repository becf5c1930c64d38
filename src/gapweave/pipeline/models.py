"""Divide a table's groups among models, fit those, and gather their estimates.

A part is the rows that one model serves: all linked groups, one separate group, or the pool of all groups. The pooled
model also serves the groups and columns that the others do not know.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel, down_columns
from gapweave.core.past import Past
from gapweave.core.progress import track
from gapweave.core.scaling import Scaler
from gapweave.methods.base import Estimates, Method, Model
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.simple import SimpleRule
from gapweave.pipeline.adaptation import Adaptation
from gapweave.pipeline.group_practice import GroupPractice
from gapweave.pipeline.grouping import LINKED, POOLED, Arrangement, Part, Series, pooled_part
from gapweave.pipeline.prediction import PartPrediction
from gapweave.pipeline.problem import Problem
from gapweave.pipeline.transforms import Transforms
from gapweave.pipeline.units import GroupUnits, in_units
from gapweave.tables.wording import listed

_POOLED_NOTE = "Where a group was new to the model or lacked a column, a model pooled over all groups filled it."


@dataclass(frozen=True)
class PartModel:
    """What was learned about one part.

    Attributes:
        varying: The columns that the model sees.
        constants: The one value of each of the others, or NaN if it had none.
        model: None if nothing varies, or if no task has needed one.
        adaptation: What lets the model serve other tables.
        units: For the pooled part, those in which the model sees each group.
        practice: The cells on which a fill model practised. They hold readings, so a saved model leaves them out.
    """

    varying: Mask
    constants: Floats
    model: Any = None
    adaptation: Adaptation = field(default_factory=Adaptation)
    units: GroupUnits | None = None
    practice: GroupPractice | None = field(default=None, metadata={"saved": False})

    @classmethod
    def of(cls, panel: Panel) -> Self:
        least, greatest = panel.extremes
        return cls(greatest > least, np.where(greatest > least, np.nan, least))

    def seen(self, panel: Panel) -> Panel:
        return panel if self.varying.all() else panel.with_values(np.ascontiguousarray(panel.values[:, self.varying]))

    def seen_cells(self, cells: Mask) -> Mask:
        return cells if self.varying.all() else cells[:, self.varying]

    def units_of(self, series: Series, past: Past | None = None) -> Scaler | None:
        """Return the units of each cell of the varying columns, or None if they are the columns' own."""
        return self.units.of_rows(replace(series, panel=self.seen(series.panel)), past) if self.units else None


Learner = Callable[[int, Panel, Mask], Any]
"""Fits a model, given a part's key, its varying columns and their wanted cells."""
UnitLearner = Callable[[Series, Mask], GroupUnits | None]
"""Learns the units of pooled groups, given their varying columns and which columns those are."""
PartPredictor = Callable[[int, PartModel, Panel, Mask], Estimates]
"""Estimates the wanted cells, given a part's key, what was learned about it, its varying columns and those cells."""


@dataclass(frozen=True)
class GroupModels:
    """The models of one task, by the keys of their parts."""

    arrangement: Arrangement
    parts: dict[int, PartModel] = field(default_factory=dict)

    @property
    def models(self) -> list[Any]:
        return [part.model for part in self.parts.values() if part.model]

    @property
    def notes(self) -> list[str]:
        return [note for model in self.models for note in model.notes]

    def fitted_to(self, series: Series, wanted: Mask, learn: Learner, learn_units: UnitLearner, complete: bool) -> Self:
        """Add the models that the wanted cells need or, if ``complete``, every model that is still lacking."""
        fitted, own = replace(self, parts=dict(self.parts)), self.arrangement.own_parts(series)
        for part in _tracked("Fitting groups", [*own, pooled_part(series)]):
            if part.key == POOLED and own and not complete:
                wanted = wanted & fitted._left_to_pool(series)
                if not wanted.any():
                    break
            panel = part.panel_of(series.panel)
            known = fitted.parts.get(part.key) or PartModel.of(panel)
            cells = known.seen_cells(part.arranged(wanted))
            if not known.model and (known.varying if complete else cells).any():
                if part.key == POOLED:
                    whole_groups = replace(series, panel=known.seen(series.panel))
                    known = replace(known, units=learn_units(whole_groups, known.varying))
                units = known.units_of(series)
                known = replace(known, model=learn(part.key, in_units(known.seen(panel), units), cells))
                calibration = known.model.calibration if isinstance(known.model, Model) else None
                if calibration and (practice := calibration.practice):
                    source, slot, _ = part.index_map(series.panel, known.varying)
                    known = replace(known, practice=GroupPractice.of(practice, series, source, slot, units))
            fitted.parts[part.key] = known
        return fitted

    def adaptable(self, series: Series, in_phase: bool, in_level: bool) -> Self:
        """Add what each model needs to serve other tables, whose seasons or levels may lie elsewhere."""
        parts = dict(self.parts)
        for part in [*self.arrangement.own_parts(series), pooled_part(series)] if in_phase or in_level else ():
            if (known := parts[part.key]).model:
                panel = in_units(known.seen(part.panel_of(series.panel)), known.units_of(series))
                parts[part.key] = replace(known, adaptation=Adaptation.of(panel, in_phase, in_level))
        return replace(self, parts=parts)

    def wanted_of_models(self, problem: Problem) -> tuple[Mask, Floats]:
        """Return the needed cells that are left to the models, and the baseline's fill of the static columns.

        A column that never changes within a group, such as a station's height, is simply repeated there.
        """
        static = np.flatnonzero(self.arrangement.static)
        if not len(static):
            return problem.needed, problem.series.panel.values[:, static]
        repeated, wanted = problem.baseline(static), problem.needed.copy()
        wanted[:, static] &= np.isnan(repeated)
        return wanted, repeated

    def predict(
        self, problem: Problem, predict: PartPredictor, past: Past | None = None
    ) -> tuple[Floats, list[PartPrediction], list[str]]:
        """Return the series with its estimates, what each model contributed, and notes.

        A causal task passes its ``past``. Every model then sees all its rows, also if they have nothing to fill.
        """
        series, (wanted, repeated) = problem.series, self.wanted_of_models(problem)
        own, notes = self.arrangement.own_parts(series), []
        values, unmodelled, parts = self._gather(own or [pooled_part(series)], series, wanted, predict, past)
        rest = self._left_to_pool(series) if own else np.False_
        if own and (rest if past else rest & wanted).any():
            pooled, beyond, pool = self._gather([pooled_part(series)], series, wanted & rest, predict, past)
            values[rest], unmodelled[rest], parts = pooled[rest], beyond[rest], parts + pool
            notes += [_POOLED_NOTE] if (rest & wanted & ~np.isnan(values)).any() else []
        notes += _fill_unmodelled(problem, values, unmodelled, wanted)
        static = self.arrangement.static
        values[:, static] = np.where(np.isnan(repeated), values[:, static], repeated)
        return values, parts, list(dict.fromkeys([*(note for part in parts for note in part.model.notes), *notes]))

    def _gather(
        self, parts: Sequence[Part], series: Series, wanted: Mask, predict: PartPredictor, past: Past | None
    ) -> tuple[Floats, Mask, list[PartPrediction]]:
        """Return the values from these parts, the cells that none of their models sees, and the predictions."""
        whole, predictions = series.panel, []
        is_pooled = parts[0].key == POOLED
        values, unmodelled = whole.values if is_pooled else whole.values.copy(), np.ones(wanted.shape, dtype=bool)
        for part in _tracked("Filling groups", parts):
            known, panel = self.parts[part.key], part.panel_of(whole)
            if past and part.key == LINKED:
                panel = replace(panel, offsets=np.array([0, panel.rows]))
            panel, cells = known.seen(panel), known.seen_cells(part.arranged(wanted))
            fills = panel.values
            if (known.varying if past else cells).any():
                units = known.units_of(series, past)
                seen = in_units(panel, units)
                estimates = predict(part.key, known, seen, cells)
                fills = np.where(np.isnan(fills), units.undo(estimates.values) if units else estimates.values, fills)
                index_map = part.index_map(whole, known.varying)
                predictions.append(
                    PartPrediction(known.model, seen, estimates, cells, *index_map, units, known.practice)
                )
            if known.varying.all():
                unmodelled[part.rows] = False
            else:
                unmodelled[part.rows] = part.restored(np.tile(~known.varying, (panel.rows, 1)))
                fills, modelled = np.tile(known.constants, (panel.rows, 1)), fills
                fills[:, known.varying] = modelled
            if is_pooled:
                # The pooled part comes alone and has all the rows, so its fills need no copying into place.
                values = fills if predictions else fills.copy()
            else:
                values[part.rows] = part.restored(fills)
        return values, unmodelled, predictions

    def _left_to_pool(self, series: Series) -> Mask:
        """Return the cells of unknown groups, and of the columns that a linked group lacked and others had."""
        number, width = self.arrangement.numbers(series.labels), series.panel.columns
        rest = np.repeat(number[:, None] < 0, width, axis=1)
        if linked := self.parts.get(LINKED):
            lacking = (np.isnan(linked.constants) & ~linked.varying).reshape(-1, width)
            rest |= (lacking & ~lacking.all(axis=0))[number]
        return rest[series.panel.group_of_row]


def unit_learner(transforms: Transforms, method: Method | Forecaster, forecasts: bool = False) -> UnitLearner:
    exact = isinstance(method, SimpleRule)
    return lambda series, columns: GroupUnits.fit(series, transforms.scalable[columns], forecasts, exact)


def _fill_unmodelled(problem: Problem, values: Floats, unmodelled: Mask, wanted: Mask) -> list[str]:
    """Put the baseline's fills where no model serves, and name the columns that are no longer constant or empty."""
    columns = np.flatnonzero(down_columns(np.logical_or, unmodelled))
    if not len(columns):
        return []
    baseline = problem.baseline(columns)
    usable = unmodelled[:, columns] & ~np.isnan(baseline)
    changed = columns[(usable & wanted[:, columns] & (baseline != values[:, columns])).any(axis=0)]
    values[:, columns] = np.where(usable, baseline, values[:, columns])
    named = listed(map(problem.parsed.label, np.unique(problem.transforms.origins[changed]).tolist()))
    note = f"Constant or empty when the model was fitted, and so filled by {problem.baseline_name}: {named}."
    return [note] if named else []


def _tracked(activity: str, parts: Sequence[Part]) -> Iterable[Part]:
    return track(activity, parts) if len(parts) > 2 else parts
