"""Fitting an ensemble, for any task: fit the experts, select among them, validate, stack, and calibrate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.calibration import Calibration
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import Practice
from gapweave.core.threads import in_threads
from gapweave.ensemble.expert import Expert, StandaloneExpert, Training
from gapweave.ensemble.layout import Layout
from gapweave.ensemble.query import Query
from gapweave.ensemble.relations import ExactRelations
from gapweave.ensemble.selection import is_on_trial, selected
from gapweave.ensemble.stacker import SingleEstimate, Stacker
from gapweave.ensemble.task import Cluster, EnsembleTask, Validation

FEWEST_VALIDATION_CELLS = 10
_CELLS_TO_BALANCE = 30_000
_STANDALONE = SingleEstimate("standalone", "standalone below", "standalone above")


@dataclass(frozen=True)
class Ensemble:
    """A fitted ensemble.

    Attributes:
        experts: For each cluster of the layout, its experts by name, in the order in which they are asked.
    """

    layout: Layout
    relations: ExactRelations
    experts: tuple[dict[str, Expert], ...]
    stacker: Stacker | SingleEstimate

    @classmethod
    def of(cls, clusters: list[Cluster], stacker: Stacker | SingleEstimate) -> Self:
        experts = tuple(dict(cluster.experts) for cluster in clusters)
        return cls(clusters[0].training.layout, clusters[0].relations, experts, stacker)

    def assess(self, cluster: int, query: Query) -> Floats:
        """(3, cell) the medians of the query's cells, and their spreads below and above, in transformed units."""
        features = query.answered(self.experts[cluster])
        if not len(features):
            return np.empty((3, 0))
        return self.stacker.assess(replace(features, column=self.layout.clusters[cluster][features.column]))


@dataclass(frozen=True)
class EnsembleFit:
    """An ensemble, and what its fit found out.

    Attributes:
        practice: Its errors on hidden readings that the stacker was not trained on.
        validation: None if one expert stands alone and validated itself.
        optimism: How many times larger its real errors are expected to be.
    """

    ensemble: Ensemble
    practice: Practice
    clusters: list[Cluster]
    validation: Validation | None = None
    optimism: float = 1.0

    @classmethod
    def of(cls, clusters: list[Cluster], stacker: SingleEstimate, validation: Validation) -> Self:
        """Describe an ensemble that passes on one estimate, and so needs no training."""
        cells, assessed = np.arange(len(validation.truth)), stacker.assess(validation.features)
        practice = validation.practice(cells, assessed, clusters[0].transform)
        return cls(Ensemble.of(clusters, stacker), practice, clusters, validation)

    def calibration(self, balanced: bool = True) -> Calibration:
        """Calibrate the spreads. ``balanced`` weighs their two sides for unbiased totals, on more cells."""
        transform, validation = self.ensemble.layout.transform, self.validation
        calibration = Calibration.fit(self.practice, len(transform.unit))
        if balanced and validation and len(self.practice.row) < min(cells := len(validation.truth), _CELLS_TO_BALANCE):
            some: Indices = np.arange(0, cells, -(-cells // _CELLS_TO_BALANCE))
            assessed = self.ensemble.stacker.assess(validation.features[some])
            calibration = calibration.balanced(validation.practice(some, assessed, transform))
        return calibration.widened(self.optimism)


def fit_ensemble(
    panel: Panel, task: EnsembleTask, experts: Mapping[str, type[Expert]], rng: np.random.Generator
) -> EnsembleFit | None:
    """Fit an ensemble of those experts that serve the task. Return None if there is too little to validate on."""
    clusters = fit_experts(panel, task, experts, rng)
    alone = [each for cluster in clusters for each in cluster.experts.values() if isinstance(each, StandaloneExpert)]
    if alone:
        practice = Practice.joined([expert.practice for expert in alone if expert.practice])
        return EnsembleFit(Ensemble.of(clusters, _STANDALONE), practice, clusters)
    clusters, validation = task.validate(clusters, rng)
    if len(validation.truth) < FEWEST_VALIDATION_CELLS:
        return None
    stacker, held_out, assessed = Stacker.fit(validation, clusters, task, rng)
    flattered, optimism = task.optimism(clusters[0], rng)
    reliance = stacker.blend.share_of([name for name, source in validation.sources.items() if source == flattered])
    practice = validation.practice(held_out, assessed, clusters[0].transform)
    return EnsembleFit(Ensemble.of(clusters, stacker), practice, clusters, validation, optimism**reliance)


def fit_experts(
    panel: Panel, task: EnsembleTask, experts: Mapping[str, type[Expert]], rng: np.random.Generator
) -> list[Cluster]:
    """Divide the columns into clusters, and fit to each the experts that suit the data and pass their trial."""
    layout, samples = Layout.fit(panel)
    relations, name = ExactRelations.fit(samples[0], layout.transform), task.query.task
    serving = {key: kind for key, kind in experts.items() if hasattr(kind, name)}

    def begin(job: tuple[Panel, Indices, np.random.Generator]) -> Cluster:
        sample, columns, generator = job
        solved = relations.solved(sample, layout.transform)[0]
        training = Training(name, solved, panel, columns, layout, task.settings, generator)
        # The first cluster decides about the optional experts for all.
        kinds = {key: kind for key, kind in serving.items() if sample is samples[0] or not is_on_trial(kind, name)}
        return Cluster(sample, relations, training, _fitted(kinds, training))

    jobs = list(zip(samples, layout.clusters, rng.spawn(len(samples)), strict=True))
    first, *others = in_threads("Fitting", begin, jobs)
    chosen = selected(task, first, rng)

    def finish(cluster: Cluster) -> Cluster:
        lacking = {key: serving[key] for key in chosen if key not in cluster.experts}
        return replace(cluster, experts={**cluster.experts, **_fitted(lacking, cluster.training)})

    clusters = [replace(first, experts=chosen), *in_threads("Fitting", finish, others)]
    # One stacker serves all clusters, so they must have the same experts.
    common = [key for key in chosen if all(key in cluster.experts for cluster in clusters)]
    return [replace(cluster, experts={key: cluster.experts[key] for key in common}) for cluster in clusters]


def _fitted(kinds: Mapping[str, type[Expert]], training: Training) -> dict[str, Expert]:
    return {name: expert for name, kind in kinds.items() if (expert := kind.fit(training))}
