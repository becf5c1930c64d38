"""A task says what the experts may see, and which readings are hidden to validate them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from gapweave.core import interpolation
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.power import PowerTransform
from gapweave.core.practice import Practice, gap_class
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.features import Features
from gapweave.ensemble.query import Query
from gapweave.ensemble.relations import ExactRelations
from gapweave.ensemble.settings import EnsembleSettings


@dataclass(frozen=True)
class Cluster:
    """Related columns that are modelled together, while the ensemble is being fitted.

    Attributes:
        sample: The real readings. The training panel also holds the cells that exact relations determine.
    """

    sample: Panel
    relations: ExactRelations
    training: Training
    experts: Mapping[str, Expert]

    @property
    def transform(self) -> PowerTransform:
        return self.training.layout.transform

    @property
    def coefficients(self) -> int:
        """The number of coefficients for each column in the largest expert."""
        return max((expert.coefficients for expert in self.experts.values()), default=0)

    def refitted(self, panel: Panel, rng: np.random.Generator) -> dict[str, Expert]:
        """Fit the same experts to other rows. An expert that does not suit those rows stays as it is."""
        training = self.training.on(self.relations.solved(panel, self.transform)[0], rng)
        return {**self.experts, **fit_in_turn({name: type(each) for name, each in self.experts.items()}, training)}


def in_table_order(clusters: list[Cluster], parts: list[Floats]) -> Floats:
    """Join arrays whose last axis holds the columns of each cluster."""
    order = np.argsort(np.concatenate([cluster.training.columns for cluster in clusters]))
    return np.concatenate(parts, axis=-1)[..., order]


def fit_in_turn(experts: Mapping[str, type[Expert]], training: Training) -> dict[str, Expert]:
    """Fit those of the experts that suit the data."""
    fitted = {}
    for name, kind in experts.items():
        if expert := kind.fit(training):
            fitted[name] = expert
            if (effect := expert.known_effect(training.panel)) is not None:
                training = training.on(training.panel.with_values(training.panel.values - effect), training.rng)
    return fitted


@dataclass(frozen=True)
class Validation:
    """The features of hidden readings, with their columns numbered as in the table, and the readings themselves.

    Attributes:
        truth: The readings, in transformed units.
        simple: What the task's simple rule gives for them, in the columns' own units.
        weight: How much each should count in the fit.
        solved: The other hidden readings, which exact relations determined.
        sources: The expert that gave each estimate.
        hindsight: The look-ahead bias from a fit to the whole series: its ``wandering`` times horizon over rows.
    """

    features: Features
    truth: Floats
    simple: Floats
    weight: Floats
    solved: tuple[Practice, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)
    hindsight: float = 0.0

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        features = Features.joined([part.features for part in parts])
        arrays = (np.concatenate([vars(part)[name] for part in parts]) for name in ("truth", "simple", "weight"))
        truth, simple, weight = arrays
        solved = tuple(each for part in parts for each in part.solved)
        return replace(parts[0], features=features, truth=truth, simple=simple, weight=weight, solved=solved)

    def practice(self, cells: Indices, predicted: Floats, transform: PowerTransform) -> Practice:
        """Pair cells with their predictions, in the columns' own units, and add a like share of the solved ones."""
        row, column, kind = (part[cells] for part in (self.features.row, self.features.column, self.features.gap_class))
        raw, truth = transform.inverse_with_spreads(predicted, column), transform.inverse(self.truth[cells], column)
        solved = [each.thinned(len(cells) / len(self.truth)) for each in self.solved]
        return Practice.joined([Practice(row, column, kind, truth, raw[0], self.simple[cells], raw[1:]), *solved])


@dataclass(frozen=True)
class Masked:
    """A cluster's sample with some readings hidden.

    Attributes:
        shown: What the experts may see.
        cells: The hidden readings that no exact relation determines, and that the experts must therefore predict.
        simple: The fills of the task's simple rule, in the columns' own units.
        solved: How the exact relations did on the other hidden readings.
    """

    cluster: Cluster
    shown: Panel
    cells: Mask
    simple: Floats
    solved: tuple[Practice, ...]

    @classmethod
    def of(cls, cluster: Cluster, hidden: Mask, causal: bool, offsets: Indices | None = None) -> Self:
        """Hide the cells. With ``offsets``, the rows are also divided into other groups."""
        transform, columns, gappy = cluster.transform, cluster.training.columns, cluster.sample.hiding(hidden)
        gappy = gappy if offsets is None else replace(gappy, offsets=offsets)
        raw = gappy.with_values(transform.inverse(gappy.values, columns))
        rule = interpolation.carried_forward if causal else interpolation.linear
        simple = rule(raw, transform.inverse(np.zeros(len(columns)), columns))
        shown, error = cluster.relations.solved(gappy, transform)
        if not (known := hidden & shown.observed).any():
            return cls(cluster, shown, hidden, simple, ())
        row, column = np.nonzero(known)
        truth, fill = (transform.inverse(panel.values[known], column) for panel in (cluster.sample, shown))
        spread = np.stack([error[known]] * 2)
        solved = Practice(row, column, gap_class(gappy)[known], truth, fill, simple[known], spread)
        return cls(cluster, shown, hidden & ~known, simple, (solved,))

    def validation(self, features: Features, sources: Mapping[str, str]) -> Validation:
        """Pair the features of the cells, whose rows and columns are those of the sample, with their readings."""
        cells = features.row, features.column
        features = replace(features, column=self.cluster.training.columns[features.column])
        truth = self.cluster.sample.values[cells]
        return Validation(features, truth, self.simple[cells], np.ones(len(truth)), self.solved, sources)


@dataclass(frozen=True, kw_only=True)
class EnsembleTask(ABC):
    """Filling, causal filling or forecasting."""

    query: ClassVar[type[Query]]

    settings: EnsembleSettings

    wanted: Mask | None = None
    """The columns to predict, by default all. The others only inform those."""

    @abstractmethod
    def validate(
        self, clusters: list[Cluster], rng: np.random.Generator, brief: bool = False
    ) -> tuple[list[Cluster], Validation]:
        """Hide readings as the real job lacks them, and ask the experts about them. A ``brief`` run is for a trial."""

    def roles(self, columns: int) -> tuple[Mask, Mask]:
        """Say which of the table's columns are wanted, and which are known in the future."""
        return np.ones(columns, bool) if self.wanted is None else self.wanted, np.zeros(columns, bool)

    def optimism(self, cluster: Cluster, rng: np.random.Generator) -> tuple[str, float]:
        """Name an expert whose validation error is too low, and the ratio of its true error to that."""
        return "", 1.0
