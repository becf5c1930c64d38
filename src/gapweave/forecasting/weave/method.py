"""The default forecaster: fit the experts, practise on past origins, blend by horizon, correct."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.practice import Practice
from gapweave.core.threads import in_threads
from gapweave.forecasting.base import Forecaster, ForecastModel
from gapweave.forecasting.drift import wandering
from gapweave.forecasting.naive import SeasonalNaiveModel, naive_instead
from gapweave.forecasting.weave.committee import Committee, Exercise
from gapweave.forecasting.weave.growth import Growth
from gapweave.forecasting.weave.model import WeaveForecastModel, recent_rows, until_last_reading
from gapweave.forecasting.weave.verdict import verdict_on
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.gaussian.warp import Warp
from gapweave.methods.weave.evidence import Evidence

_FEWEST_READINGS = 6
_MOST_STEPS_PRACTISED = 192
_PRACTICE_CELLS = 36_000


@dataclass(frozen=True, kw_only=True)
class WeaveForecaster(Forecaster):
    """Many experts, blended and corrected by practice on the data's own past. The default."""

    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> ForecastModel:
        recent = recent_rows(panel)
        varies = np.fmax.reduce(recent.values) > np.fmin.reduce(recent.values)
        lively = varies & (recent.observed.sum(axis=0) >= _FEWEST_READINGS)
        if not lively.any():
            return naive_instead(panel, horizon, rng)
        recent, silence = until_last_reading(recent.with_values(recent.values[:, lively]))
        if recent.sizes.max() < _FEWEST_READINGS:
            return naive_instead(panel, horizon, rng)
        steps = horizon + int(np.quantile(silence, 0.9))
        reach = min(steps, _MOST_STEPS_PRACTISED, int(recent.sizes.max()) // 3)
        layout, samples = Layout.fit(recent)

        def practise(job: tuple[Panel, Indices, np.random.Generator]) -> tuple[Committee, Growth, Exercise]:
            sample, cluster, generator = job
            committee, done = Committee.fit(sample, layout.seasons, reach, _PRACTICE_CELLS // len(samples), generator)
            evidence = replace(done.evidence, column=cluster[done.evidence.column])
            return committee, _growth(committee, sample, done), done._replace(evidence=evidence)

        jobs = list(zip(samples, layout.clusters, rng.spawn(len(samples)), strict=True))
        committees, growths, exercises = zip(*in_threads("Practising", practise, jobs), strict=True)
        evidences, *others = zip(*exercises, strict=True)
        exercise = Exercise(Evidence.joined(list(evidences)), *map(np.concatenate, others))
        if len(exercise.truth) < _FEWEST_READINGS:
            return naive_instead(panel, horizon, rng)

        hindsight = float(wandering(recent).mean()) * reach / recent.rows
        corrector, belief, unseen, assessed = verdict_on(exercise, layout.warp, hindsight, rng)
        practice = _practice(Exercise._make(part[unseen] for part in exercise), assessed, layout.warp, lively)
        season = round(min(layout.seasons, default=1))
        simple = SeasonalNaiveModel(season, np.nanmean(panel.values[:, ~lively], axis=0))
        parts = lively, simple, layout, committees, growths, corrector, belief, reach
        return WeaveForecastModel(*parts, notes=_notes(lively, reach, steps), practice=practice)


def _growth(committee: Committee, sample: Panel, exercise: Exercise) -> Growth:
    evidence, usual = exercise.evidence, committee.process.baseline.values(sample.times)
    error = np.abs(exercise.truth - (evidence.experts["gaussian"] + evidence.experts["direct"]) / 2)
    departure = np.abs(committee.history[1] - usual).mean(axis=0)
    return Growth.fit(exercise.lead, evidence.column, error, departure)


def _practice(exercise: Exercise, assessed: Floats, warp: Warp, lively: Mask) -> Practice:
    """In raw units. With no reading after it, a gap's linear interpolation is the last value."""
    evidence = exercise.evidence
    truth, last = (warp.undo(part, evidence.column) for part in (exercise.truth, evidence.experts["last"]))
    raw, column = warp.undo_assessed(assessed, evidence.column), np.flatnonzero(lively)[evidence.column]
    return Practice(evidence.row + exercise.lead - 1, column, evidence.gap_class, truth, raw[0], last, raw[1:])


def _notes(lively: Mask, reach: int, steps: int) -> tuple[str, ...]:
    notes = []
    if not lively.all():
        notes.append(
            f"Columns that lately changed too seldom to learn from ({(~lively).sum():,}) repeat their last readings."
        )
    if reach < steps:
        notes.append(
            f"Only the first {reach:,} steps after the last reading could be practised. "
            "The later ones come from the Gaussian expert alone."
        )
    return tuple(notes)
