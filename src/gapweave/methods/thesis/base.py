"""The base classes of methods that fill a single series, and are applied to each column in turn."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.threads import in_threads
from gapweave.methods.base import Model, ScaledMethod

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class SeriesModel(Model):
    """A model of one standardised column. A group without any value gets 0, the column's mean."""

    def fill(self, panel: Panel) -> Floats:
        return self.fill_series(panel)[:, None]

    @abstractmethod
    def fill_series(self, series: Panel) -> Floats:
        """Return the (row,) values of a one-column panel, with its gaps filled."""


@dataclass(frozen=True)
class ColumnsModel(Model):
    """A separate model for each column."""

    columns: tuple[SeriesModel, ...]

    def fill(self, panel: Panel) -> Floats:
        def complete(at: int, series: Panel) -> Floats:
            return series.values if series.observed.all() else self.columns[at].fill(series)

        return np.hstack(_for_each_column("Filling", complete, panel))


@dataclass(frozen=True, kw_only=True)
class SeriesMethod(ScaledMethod):
    """A method that fits each standardised column on its own."""

    @property
    @abstractmethod
    def context(self) -> int:
        """The number of rows before a cell that affect its fill, once the method is fitted."""

    @abstractmethod
    def fit_series(self, series: Panel, rng: np.random.Generator) -> SeriesModel:
        """Fit a model to a panel of one standardised column."""

    def fit_scaled(self, panel: Panel, rng: np.random.Generator) -> ColumnsModel:
        rngs = rng.spawn(panel.columns)
        models = _for_each_column("Fitting", lambda at, series: self.fit_series(series, rngs[at]), panel)
        return ColumnsModel(tuple(models), notes=tuple(dict.fromkeys(note for one in models for note in one.notes)))


def _for_each_column(stage: str, work: Callable[[int, Panel], Outcome], panel: Panel) -> list[Outcome]:
    # Starting threads takes longer than filling one short series, which a forecaster does at every origin.
    if panel.columns == 1:
        return [work(0, panel)]
    return in_threads(stage, lambda at: work(at, panel.with_values(panel.values[:, [at]])), range(panel.columns))
