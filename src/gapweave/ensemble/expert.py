"""The interface of an expert, which is one base learner of the ensemble."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.practice import Practice
from gapweave.ensemble.layout import Layout
from gapweave.ensemble.query import Query
from gapweave.ensemble.settings import EnsembleSettings

Result = TypeVar("Result")


@dataclass(frozen=True)
class Training:
    """What the experts of one cluster of columns learn from.

    Attributes:
        task: The name of the task: ``"fill"``, ``"fill_causally"`` or ``"forecast"``.
        panel: A sample of bounded size, in transformed units, with a mean of about 0 and a variance of about 1.
        table: All rows and columns in their own units, for an expert that can afford more than the sample.
        columns: Which of the table's columns the cluster holds.
        wanted: Which of the cluster's columns are to be predicted.
        known: Which of them are known in the future, for a forecast.
    """

    task: str
    panel: Panel
    table: Panel
    columns: Indices
    wanted: Mask
    known: Mask
    layout: Layout
    settings: EnsembleSettings
    rng: np.random.Generator
    _shared: dict[Callable[..., Any], Any] = field(default_factory=dict, repr=False)

    @property
    def seasons(self) -> tuple[float, ...]:
        return self.layout.seasons

    def shared(self, compute: Callable[["Training"], Result]) -> Result:
        """Return ``compute(self)``, which is worked out only once however many experts need it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    def on(self, panel: Panel, rng: np.random.Generator) -> "Training":
        """Return the same training on other rows."""
        return replace(self, panel=panel, rng=rng, _shared={})

    def em_rounds(self) -> int:
        """The most rounds of EM that the sample's size allows."""
        return min(max(self.settings.em_cells // self.panel.values.size, 1), self.settings.em_rounds)


@dataclass(frozen=True)
class Expert:
    """A base learner. Its fields are what it learned, and they hold only plain values, arrays and such dataclasses.

    An expert declares a task by having a method of that name, which adds estimates or other features to the query:

    - ``fill(query: FillQuery)`` may read both sides of a gap.
    - ``fill_causally(query: CausalQuery)`` may read only a cell's own and earlier rows.
    - ``forecast(query: ForecastQuery)`` may read only the rows before each origin.
    """

    optional_in: ClassVar[tuple[str, ...]] = ()
    """The tasks in which it is slow, and is therefore kept only if it lowers the error in a trial."""

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        """Learn from the training data, or return None if the expert does not suit it."""
        return cls()

    def predict(self, query: Query) -> None:
        getattr(self, query.task)(query)

    def validate(self, query: Query, rng: np.random.Generator) -> Self:
        """Answer a query about cells that were in the training data, and return the expert to keep.

        An expert that is flexible enough to remember those cells overrides this with an out-of-fold prediction.
        """
        self.predict(query)
        return self

    def known_effect(self, panel: Panel) -> Floats | None:
        """Return an effect that it takes out of every query, so that the later experts are fitted without it too."""
        return None

    def selected(self, gain: float) -> Self:
        """Return the form of an optional expert to use, given the share of the error that it saved in the trial."""
        return self

    @property
    def coefficients(self) -> int:
        """The number of coefficients for each column, or 0 if ``validate`` cannot refit them."""
        return 0

    @property
    def slowdown(self) -> float:
        """How many times longer a round of validation takes with this expert."""
        return 1.0


@dataclass(frozen=True)
class StandaloneExpert(Expert, ABC):
    """An expert that states its own spreads and validates itself, and so needs no stacker.

    It replaces the other experts if it beats their blend in the trial.
    """

    name: ClassVar[str]
    """The name under which it adds its estimate to a query."""

    may_join: ClassVar[bool] = False
    """Whether it may join the blend if it does not beat it. False if it was trained on the validation cells."""

    @abstractmethod
    def practice(self, training: Training) -> Practice | None:
        """Give its errors on readings that it was not trained on, with the columns numbered as in the cluster."""

    @classmethod
    def sample_size(cls, training: Training) -> int:
        """Return the number of rows in its own sample of the table. The rows of its ``practice`` index that sample."""
        return training.layout.piece_rows

    def answer(self, query: Query, predicted: Floats) -> None:
        """Add its estimates, and their spreads below and above, which ``predicted`` stacks in that order."""
        query.estimates[self.name] = predicted[0]
        query.spreads[f"{self.name} below"], query.spreads[f"{self.name} above"] = 2 * predicted[1:]
