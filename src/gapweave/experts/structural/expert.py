"""The structural models as an expert for tables of short series."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Panel
from gapweave.core.power import PowerTransform
from gapweave.core.practice import Practice
from gapweave.ensemble.expert import StandaloneExpert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.experts.structural.models import StructuralModels
from gapweave.experts.structural.windows import WINDOW_ROWS

_MOST_COLUMNS = 8


@dataclass(frozen=True)
class StructuralExpert(StandaloneExpert):
    """The models choose between values and logarithms by themselves, so they are given the columns' own units."""

    name = "structural"
    may_join = True

    models: StructuralModels
    transform: PowerTransform

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        # Groups at irregular times share no matrices, which several columns cannot afford.
        is_cheap = training.table.columns <= (_MOST_COLUMNS if training.table.regular else 1)
        if training.table.sizes.max() > WINDOW_ROWS or not (is_cheap and StructuralModels.suits(training.panel)):
            return None
        transform = training.layout.transform.of_columns(training.columns)
        return cls(StructuralModels.fit(_raw(training.panel, transform), training.rng), transform)

    @property
    def slowdown(self) -> float:
        return 2.0

    def practice(self, training: Training) -> Practice | None:
        return self.models.practice(_raw(training.panel, self.transform), training.rng)

    def fill(self, query: FillQuery) -> None:
        fill, below, above = self.models.predict(_raw(query.panel, self.transform), query.cells)
        lower, middle, upper = (
            self.transform.forward(each)[query.cells] for each in (fill - 2 * below, fill, fill + 2 * above)
        )
        self.answer(query, np.stack([middle, (middle - lower) / 2, (upper - middle) / 2]))


def _raw(panel: Panel, transform: PowerTransform) -> Panel:
    return panel.with_values(transform.inverse(panel.values, np.arange(panel.columns)))
