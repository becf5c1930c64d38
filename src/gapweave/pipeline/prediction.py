"""What ``Fitted.predict`` returns, and the interface of its tasks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gapweave.core.calibration import PredictiveDistribution
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.scaling import Scaler
from gapweave.methods.base import Estimates
from gapweave.pipeline.group_practice import GroupPractice
from gapweave.pipeline.problem import Problem
from gapweave.tables.kinds import Kind
from gapweave.tables.parsing import ParsedTable

if TYPE_CHECKING:
    from gapweave.pipeline.fitted import Fitted


@dataclass(frozen=True)
class PartPrediction:
    """One model's estimates, and the index map from its panel to the problem's series.

    Attributes:
        wanted: The cells of ``panel`` whose estimates are used.
        source: (row, slot) the series' row behind each row of ``panel``, or -1. Each linked group has a slot, and
            any other panel has just one.
        slot, origin: For each column of ``panel``, its slot and its column in the series.
        units: Those of each cell of ``panel`` and ``estimates``, if they are not the columns' own.
        practice: The cells on which the model practised at its fit.
    """

    model: Any
    panel: Panel
    estimates: Estimates
    wanted: Mask
    source: Indices
    slot: Indices
    origin: Indices
    units: Scaler | None
    practice: GroupPractice | None

    def in_own_units(self, distribution: PredictiveDistribution) -> PredictiveDistribution:
        """Convert the distribution of the wanted cells from the model's units to those of the series."""
        if not self.units:
            return distribution
        own = Scaler(self.units.centre[self.wanted], self.units.scale[self.wanted])
        # Zero is a floor of the practice cells only where it is the column's own zero.
        is_never_negative = np.fmin.reduce(self.units.undo(self.panel.values)) >= 0
        floor = np.where(is_never_negative, 0, -np.inf)
        floor = np.where(self.units.centre.any(axis=0), floor, distribution.calibration.floor)
        return replace(
            distribution,
            calibration=replace(distribution.calibration, floor=floor),
            median=own.undo(distribution.median),
            spread=distribution.spread * own.scale,
            unit=own.scale,
        )

    def locate(self, cells: Mask) -> tuple[Indices, Indices]:
        """Return the rows and the columns of the series to which these cells of the panel belong."""
        row, column = np.nonzero(cells)
        return self.source[row, self.slot[column]], self.origin[column]


@dataclass(frozen=True)
class Prediction:
    """The outcome of one task on one table.

    Attributes:
        estimates: The problem's series with the estimates in its gaps, before any transform is undone.
        values: The values of the parsed table's panel, with a possible value in each wanted cell that can have one.
        parts: What each model contributed.
    """

    task: "Task"
    problem: Problem
    estimates: Floats
    values: Floats
    parts: list[PartPrediction]
    notes: list[str]

    @classmethod
    def of(
        cls, task: "Task", problem: Problem, estimates: Floats, parts: list[PartPrediction], notes: list[str]
    ) -> Self:
        """Decode the estimates of a problem's series. The models' spreads settle how known totals are shared out."""
        on_timeline = problem.on_timeline(estimates)
        if problem.totals.each:
            spread, timeline_row = np.full((2, *on_timeline.shape), np.nan), np.flatnonzero(problem.rows)
            for part in parts:
                if part.estimates.spread is not None:
                    row, column = part.locate(part.wanted)
                    spread[:, timeline_row[row], column] = part.estimates.spread[:, part.wanted]
            problem = replace(problem, totals=problem.totals.weighted(on_timeline, spread))
        return cls(task, problem, estimates, problem.decoded(on_timeline), parts, [*notes, *problem.totals.notes])

    @property
    def parsed(self) -> ParsedTable:
        return self.problem.parsed

    @property
    def kinds(self) -> Sequence[Kind]:
        return self.problem.transforms.kinds

    @cached_property
    def filled(self) -> Mask:
        """The wanted cells that got a value."""
        return self.problem.wanted & ~np.isnan(self.values)

    @property
    def model_notes(self) -> list[str]:
        return [note for part in self.parts for note in part.model.notes]

    def with_estimates(self, others: Sequence[Floats]) -> Floats:
        """Return the encoded panel on the timeline, with these values in the wanted cells of each part."""
        estimates = self.estimates.copy()
        for cells, values in zip(self._wanted_cells, others, strict=True):
            estimates[cells] = values
        return self.problem.on_timeline(estimates)

    @cached_property
    def _wanted_cells(self) -> list[tuple[Indices, Indices]]:
        return [part.locate(part.wanted) for part in self.parts]


class Task(ABC):
    """What is asked of a table: which cells are wanted, and what may be seen to estimate them."""

    @abstractmethod
    def fit(self, fitted: "Fitted", parsed: ParsedTable, complete: bool) -> "Fitted":
        """Add the models that this task needs for this table or, if ``complete``, for any table."""

    @abstractmethod
    def predict(self, fitted: "Fitted", parsed: ParsedTable) -> Prediction:
        """Estimate the wanted cells with the models at hand."""

    @abstractmethod
    def distributions(self, fitted: "Fitted", parts: Sequence[PartPrediction]) -> list[PredictiveDistribution]:
        """Return the predictive distribution of each part's wanted cells. Measuring it may take further fits."""
