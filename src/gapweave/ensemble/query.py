"""What an expert is asked, and where it writes its answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.ensemble.features import KINDS, Features

if TYPE_CHECKING:
    from gapweave.ensemble.expert import Expert


class Query(ABC):
    """Some cells to predict, with all that the task lets an expert see. Each task has a subclass.

    The experts answer in turn, by adding arrays to the five dictionaries that ``Features`` describes. An array may
    have any shape that broadcasts against ``rows`` and ``columns``.

    Attributes:
        panel: The readings of one cluster of columns, in transformed units.
        seasons: The periods that were found at the fit, in steps, the shorter first.
        rows, columns: Where in the panel the cells lie.
        guess: The panel's values with the best fills so far in its gaps. An expert that has better ones replaces it.
        effect: What was taken out of the cells before the experts saw them, if anything.
        sources: The expert that gave each estimate.
    """

    task: ClassVar[str]
    """The name of the method by which an expert answers."""

    simple_rule: ClassVar[str]
    """The name of the estimate that the query gives by itself, and that every ensemble therefore has."""

    rows: Indices
    columns: Indices
    guess: Floats

    def __init__(self, panel: Panel, seasons: tuple[float, ...]) -> None:
        self.panel, self.seasons = panel, seasons
        self.estimates: dict[str, Floats] = {}
        self.references: dict[str, Floats] = {}
        self.contrasts: dict[str, Floats] = {}
        self.spreads: dict[str, Floats] = {}
        self.context: dict[str, np.ndarray] = {}
        self.effect: Floats | None = None
        self.sources: dict[str, str] = {}

    def answered(self, experts: Mapping[str, "Expert"]) -> Features:
        """Ask each expert, and return the features of the cells."""
        for expert in experts.values():
            expert.predict(self)
        return self.features()

    def validated(self, experts: Mapping[str, "Expert"], rng: np.random.Generator) -> dict[str, "Expert"]:
        """Ask each expert about cells that it saw at its fit. Return the experts, some of which learn from this."""
        updated, own = {}, set(self.estimates)
        for name, expert in experts.items():
            updated[name] = expert.validate(self, rng)
            self.sources |= {key: name for key in self.estimates if key not in own and key not in self.sources}
        return updated

    @abstractmethod
    def features(self) -> Features:
        """Collect what the experts have said about the cells."""

    def _answers(self) -> list[dict[str, np.ndarray]]:
        """Return the features of each kind, with the effect put back into those that are values of the cells."""
        answers = [getattr(self, kind) for kind in KINDS]
        if self.effect is not None:
            answers[:2] = ({name: values + self.effect for name, values in part.items()} for part in answers[:2])
            answers[-1] = self.context | {"effect": self.effect}
        return answers

    def _collected(self, index: tuple[Indices, ...], precision: type) -> list[dict[str, Floats]]:
        """Read every array at the cells, whose ``index`` has one array for each axis of the broadcast shape."""
        places: dict[tuple[int, ...], Indices] = {}

        def at_cells(values: np.ndarray) -> Floats:
            if values.shape not in places:
                shape = (1,) * (len(index) - values.ndim) + values.shape
                places[values.shape] = np.ravel_multi_index(index, shape, mode="clip")
            return values.take(places[values.shape]).astype(precision, copy=False)

        return [{name: at_cells(values) for name, values in part.items()} for part in self._answers()]
