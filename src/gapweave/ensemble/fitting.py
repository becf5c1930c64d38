"""Fitting an ensemble, for any task: fit the experts, select among them, validate, stack, and calibrate."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core import blocks
from gapweave.core.calibration import Calibration
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import Practice
from gapweave.core.threads import in_threads
from gapweave.ensemble.expert import Expert, StandaloneExpert, Training
from gapweave.ensemble.layout import Layout
from gapweave.ensemble.query import Query
from gapweave.ensemble.relations import ExactRelations
from gapweave.ensemble.selection import is_on_trial, selected, standing_alone
from gapweave.ensemble.stacker import SingleEstimate, Stacker
from gapweave.ensemble.task import Cluster, EnsembleTask, Validation, fit_in_turn

FEWEST_VALIDATION_CELLS = 10
_CELLS_TO_BALANCE = 30_000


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

    def predict(self, cluster: int, query: Query) -> Floats:
        """(3, cell) the medians of the query's cells, and their spreads below and above, in transformed units."""
        features = query.answered(self.experts[cluster])
        if not len(features):
            return np.empty((3, 0))
        return self.stacker.predict(replace(features, column=self.layout.clusters[cluster][features.column]))


@dataclass(frozen=True)
class EnsembleFit:
    """An ensemble, and what its fit found out.

    Attributes:
        practice: Its errors on hidden readings that the stacker was not trained on.
        validation: None if one expert stands alone and validated itself.
        optimism: How many times larger its real errors are expected to be.
        sample_size: The rows of the sample that ``practice`` indexes, if they differ from ``layout.piece_rows``.
    """

    ensemble: Ensemble
    practice: Practice
    clusters: list[Cluster]
    validation: Validation | None = None
    optimism: float = 1.0
    sample_size: int | None = None

    @classmethod
    def of(cls, clusters: list[Cluster], stacker: SingleEstimate, validation: Validation) -> Self:
        """Describe an ensemble that passes on one estimate, and so needs no training."""
        cells, predicted = np.arange(len(validation.truth)), stacker.predict(validation.features)
        practice = validation.practice(cells, predicted, clusters[0].transform)
        return cls(Ensemble.of(clusters, stacker), practice, clusters, validation)

    def calibration(self, balanced: bool = True) -> Calibration:
        """Calibrate the spreads. ``balanced`` weighs their two sides for unbiased totals, on more cells."""
        transform, validation = self.ensemble.layout.transform, self.validation
        calibration = Calibration.fit(self.practice, len(transform.unit))
        if balanced and validation and len(self.practice.row) < min(cells := len(validation.truth), _CELLS_TO_BALANCE):
            some: Indices = np.arange(0, cells, -(-cells // _CELLS_TO_BALANCE))
            predicted = self.ensemble.stacker.predict(validation.features[some])
            calibration = calibration.balanced(validation.practice(some, predicted, transform))
        rows = blocks.sampled_rows(self.clusters[0].training.table, self.sample_size or self.ensemble.layout.piece_rows)
        return calibration.widened(self.optimism).of_sample(rows)


def fit_ensemble(
    panel: Panel, task: EnsembleTask, experts: Mapping[str, type[Expert]], rng: np.random.Generator
) -> EnsembleFit | None:
    """Fit an ensemble of those experts that serve the task. Return None if there is too little to validate on."""
    clusters = fit_experts(panel, task, experts, rng)
    if len(clusters[0].experts) == 1 and isinstance(
        expert := next(iter(clusters[0].experts.values())), StandaloneExpert
    ):
        return _alone(clusters, expert.name, expert.sample_size(clusters[0].training))
    clusters, validation = task.validate(clusters, rng)
    if len(validation.truth) < FEWEST_VALIDATION_CELLS:
        return None
    stacker, held_out, predicted = Stacker.fit(validation, clusters, task, rng)
    overfitted, optimism = task.optimism(clusters[0], rng)
    reliance = stacker.blend.share_of([name for name, source in validation.sources.items() if source == overfitted])
    practice = validation.practice(held_out, predicted, clusters[0].transform)
    return EnsembleFit(Ensemble.of(clusters, stacker), practice, clusters, validation, optimism**reliance)


def fit_experts(
    panel: Panel, task: EnsembleTask, experts: Mapping[str, type[Expert]], rng: np.random.Generator
) -> list[Cluster]:
    """Divide the columns into clusters, and fit to each the experts that suit the data and pass their trial."""
    layout, samples = Layout.fit(panel)
    relations, name = ExactRelations.fit(samples[0], layout.transform), task.query.task
    (wanted, known), clusters = task.roles(panel.columns), []
    for sample, columns, own in zip(samples, layout.clusters, rng.spawn(len(samples)), strict=True):
        solved = relations.solved(sample, layout.transform)[0]
        roles = wanted[columns] | ~wanted[columns].any(), known[columns]
        training = Training(name, solved, panel, columns, *roles, layout, task.settings, own)
        clusters.append(Cluster(sample, relations, training, {}))

    serving = {key: kind for key, kind in experts.items() if hasattr(kind, name)}
    standalone = {key: kind for key, kind in serving.items() if issubclass(kind, StandaloneExpert)}
    required = {key: kind for key, kind in serving.items() if not is_on_trial(kind, name)}

    def with_experts(cluster: Cluster, keys: Collection[str]) -> Cluster:
        lacking = {key: serving[key] for key in serving if key in keys and key not in cluster.experts}
        fitted = {**cluster.experts, **fit_in_turn(lacking, cluster.training)}
        return replace(cluster, experts={key: fitted[key] for key in serving if key in keys and key in fitted})

    # The first cluster decides for all. A standalone expert is tried first, since it spares the others' fits.
    clusters[0] = with_experts(clusters[0], standalone)
    if winner := standing_alone(task, clusters[0], required, rng):
        chosen = {winner: clusters[0].experts[winner]}
    else:
        joining = [key for key in clusters[0].experts if standalone[key].may_join]
        offered = [[*(serving.keys() - standalone.keys()), *joining], *[required] * (len(clusters) - 1)]
        clusters = in_threads("Fitting", lambda job: with_experts(*job), list(zip(clusters, offered, strict=True)))
        chosen = selected(task, clusters[0], rng)
    others = in_threads("Fitting", lambda cluster: with_experts(cluster, chosen), clusters[1:])
    clusters = [replace(clusters[0], experts=chosen), *others]
    # One stacker serves all clusters, so they must have the same experts.
    common = [key for key in chosen if all(key in cluster.experts for cluster in clusters)]
    return [replace(cluster, experts={key: cluster.experts[key] for key in common}) for cluster in clusters]


def _alone(clusters: list[Cluster], name: str, sample_size: int) -> EnsembleFit | None:
    """Describe the ensemble of one standalone expert, whose estimate has that name."""
    parts = []
    for cluster in clusters:
        (expert,) = cluster.experts.values()
        if isinstance(expert, StandaloneExpert) and (practice := expert.practice(cluster.training)):
            parts.append(replace(practice, column=cluster.training.columns[practice.column]))
    ensemble = Ensemble.of(clusters, SingleEstimate(name, f"{name} below", f"{name} above"))
    return EnsembleFit(ensemble, Practice.joined(parts), clusters, sample_size=sample_size) if parts else None
