"""Selecting among the slow experts, by one brief trial."""

from dataclasses import replace

import numpy as np

from gapweave.ensemble.blend import Blend
from gapweave.ensemble.expert import Expert, StandaloneExpert
from gapweave.ensemble.task import Cluster, EnsembleTask

_MOST_TRIAL_ROWS = 10_000


def trial_rows(task_cells: int, columns: int) -> int:
    """How many rows, from the first on, a trial on so many cells reads."""
    return min(task_cells // columns, _MOST_TRIAL_ROWS)


def is_on_trial(expert: type[Expert], task: str) -> bool:
    return task in expert.optional_in or issubclass(expert, StandaloneExpert)


def selected(task: EnsembleTask, cluster: Cluster, rng: np.random.Generator) -> dict[str, Expert]:
    """Keep each optional expert that improves the blend of the others, or else one that beats that blend alone."""
    experts, rows = dict(cluster.experts), trial_rows(task.settings.trial_cells, cluster.sample.columns)
    candidates = [name for name, expert in experts.items() if is_on_trial(type(expert), task.query.task)]
    if not candidates:
        return experts
    trial = task.validate([replace(cluster, sample=cluster.sample.stretch(slice(rows)))], rng, brief=True)[1]
    kept = {name: expert for name, expert in experts.items() if name not in candidates}
    if not len(trial.truth):
        return kept

    def error(members: list[str], with_simple_rule: bool = True) -> float:
        names = [name for name, source in trial.sources.items() if source in members and name != task.query.simple_rule]
        features = trial.features.only({"estimates": (*names, *[task.query.simple_rule] * with_simple_rule)})
        blend = Blend.fit(features, trial.truth, trial.weight)
        return float(np.abs(blend.estimate(features) - trial.truth) @ trial.weight) + 1e-30

    without, gains = error([*kept]), {}
    for name in candidates:
        if not isinstance(experts[name], StandaloneExpert):
            gains[name] = 1 - error([*kept, name]) / without
        elif error([name], with_simple_rule=False) < without:
            return {name: experts[name]}
    return {
        name: expert.selected(gains[name]) if name in gains else expert
        for name, expert in experts.items()
        if name in kept or gains.get(name, 0) > task.settings.least_gain
    }
