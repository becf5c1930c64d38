"""Selecting among the slow experts, by one brief trial."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gapweave.core.panel import Panel
from gapweave.ensemble.blend import Blend
from gapweave.ensemble.expert import Expert, StandaloneExpert
from gapweave.ensemble.task import Cluster, EnsembleTask, Validation, fit_in_turn

_MOST_TRIAL_ROWS = 10_000


def trial_rows(task_cells: int, columns: int) -> int:
    """How many rows, from the first on, a trial on so many cells reads."""
    return min(task_cells // columns, _MOST_TRIAL_ROWS)


def is_on_trial(expert: type[Expert], task: str) -> bool:
    return task in expert.optional_in or issubclass(expert, StandaloneExpert)


def standing_alone(
    task: EnsembleTask, cluster: Cluster, others: Mapping[str, type[Expert]], rng: np.random.Generator
) -> str | None:
    """Name the cluster's standalone expert that beats the blend of the others, which are fitted to the trial's rows."""
    if not cluster.experts:
        return None
    stretch = _stretch(task, cluster)
    rivals = fit_in_turn(others, cluster.training.on(cluster.training.panel.stretch(slice(stretch.rows)), rng))
    trial = task.validate([replace(cluster, sample=stretch, experts={**rivals, **cluster.experts})], rng, brief=True)[1]
    if not len(trial.truth):
        return None
    errors = {name: _error(trial, [name]) for name in cluster.experts}
    best = min(errors, key=errors.__getitem__)
    return best if errors[best] < _error(trial, [*rivals], task.query.simple_rule) else None


def selected(task: EnsembleTask, cluster: Cluster, rng: np.random.Generator) -> dict[str, Expert]:
    """Keep the experts that need no trial, and each other one that improves their blend."""
    experts, rule = dict(cluster.experts), task.query.simple_rule
    kept = [name for name, expert in experts.items() if not is_on_trial(type(expert), task.query.task)]
    gains = {}
    if len(kept) < len(experts):
        trial = task.validate([replace(cluster, sample=_stretch(task, cluster))], rng, brief=True)[1]
        if len(trial.truth) < task.settings.prior_cells:
            kept += [name for name in experts if name in task.settings.prior and name not in kept]
        if len(trial.truth):
            without = _error(trial, kept, rule)
            gains = {name: 1 - _error(trial, [*kept, name], rule) / without for name in experts if name not in kept}
    return {
        name: expert.selected(gains[name]) if name in gains else expert
        for name, expert in experts.items()
        if name in kept or gains.get(name, 0) > task.settings.least_gain
    }


def _stretch(task: EnsembleTask, cluster: Cluster) -> Panel:
    return cluster.sample.stretch(slice(trial_rows(task.settings.trial_cells, cluster.sample.columns)))


def _error(trial: Validation, experts: list[str], *rules: str) -> float:
    """The error of the best blend of these experts' estimates, and of any simple rule that is named."""
    names = [name for name, source in trial.sources.items() if source in experts]
    features = trial.features.only({"estimates": (*names, *rules)})
    blend = Blend.fit(features, trial.truth, trial.weight)
    return float(np.abs(blend.estimate(features) - trial.truth) @ trial.weight) + 1e-30
