"""The default forecaster: fit the experts, practise on past origins, blend by horizon, correct."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.threads import in_threads
from gapweave.forecasting.base import Forecaster, ForecastModel
from gapweave.forecasting.naive import SeasonalNaive, SeasonalNaiveModel
from gapweave.forecasting.rows import between
from gapweave.forecasting.weave.committee import Committee, completed
from gapweave.forecasting.weave.forward import run_forward
from gapweave.forecasting.weave.origins import Origins
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.weave.blend import Blend
from gapweave.methods.weave.corrector import Corrector
from gapweave.methods.weave.evidence import Evidence
from gapweave.methods.weave.network import Regimen

_RECENT_CELLS, _FEWEST_RECENT_ROWS, _MOST_RECENT_ROWS = 70_000, 1000, 10_000
_FEWEST_READINGS = 6
_MOST_STEPS_PRACTISED = 192
_PRACTICE_CELLS = 45_000
_FEWEST_CELLS_TO_BLEND, _FEWEST_CELLS_TO_CORRECT = 6, 5000
_REGIMEN = Regimen((48, 32), largest_batch=384, most_cases=64_000, most_epochs=4, gate_rate=1.5e-3, weight_decay=0.5)
# Neighbouring origins share most of their future, so only long stretches are really held out.
_STRETCHES = 10
_CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class WeaveForecastModel(ForecastModel):
    """
    Attributes:
        lively: The columns that the experts forecast. The others have lately been silent or constant.
        simple: The model of those others.
        reach: How many steps were practised. Beyond them the Gaussian expert goes on alone.
    """

    lively: Mask
    simple: SeasonalNaiveModel
    layout: Layout
    committees: tuple[Committee, ...]
    judge: Blend | Corrector
    reach: int

    def forecast(self, panel: Panel, horizon: int) -> Floats:
        paths = np.empty((len(panel.sizes), horizon, panel.columns))
        if not self.lively.all():
            paths[..., ~self.lively] = self.simple.forecast(panel.with_values(panel.values[:, ~self.lively]), horizon)
        recent = _recent(panel)
        recent, silence = _until_last_reading(self.layout.warp.apply(recent.with_values(recent.values[:, self.lively])))

        def forecast_piece(piece: tuple[int, Indices]) -> None:
            number, groups = piece
            cluster = self.layout.clusters[number]
            part = recent.stretch(slice(recent.offsets[groups[0]], recent.offsets[groups[-1] + 1]))
            steps = silence[groups, None] + np.arange(horizon)
            path = self._path(number, part.with_values(part.values[:, cluster].copy()), steps.max() + 1)
            wanted = np.take_along_axis(path, steps[..., None], axis=1).astype(float)
            cells = np.ix_(groups, np.arange(horizon), np.flatnonzero(self.lively)[cluster])
            paths[cells] = self.layout.warp.undo(wanted, cluster)

        rows = np.cumsum(recent.sizes + silence.max() + max(horizon, self.reach))
        batch = rows * len(self.layout.clusters[0]) // _CELLS_AT_ONCE
        batches = np.split(np.arange(len(batch)), np.flatnonzero(np.diff(batch)) + 1)
        pieces = [(number, groups) for number in range(len(self.committees)) for groups in batches]
        in_threads("Forecasting", forecast_piece, pieces)
        return paths

    def _path(self, number: int, panel: Panel, steps: int) -> Floats:
        committee = self.committees[number]
        origins = Origins.at_ends(panel, completed(committee.process, panel), self.reach)
        evidence = committee.evidence(origins)
        estimate = self.judge.estimate(replace(evidence, column=self.layout.clusters[number][evidence.column]))
        path = estimate.reshape(len(panel.sizes), self.reach, panel.columns)
        if steps <= self.reach:
            return path
        values = origins.values.copy()
        values[origins.future] = path
        further = run_forward(committee.process, Origins.at_ends(origins.panel, values, steps - self.reach))
        return np.concatenate([path, further], axis=1)


@dataclass(frozen=True, kw_only=True)
class WeaveForecaster(Forecaster):
    """Many experts, blended and corrected by practice on the data's own past. The default."""

    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> ForecastModel:
        recent = _recent(panel)
        varies = np.fmax.reduce(recent.values) > np.fmin.reduce(recent.values)
        lively = varies & (recent.observed.sum(axis=0) >= _FEWEST_READINGS)
        if not lively.any():
            return _naive_instead(panel, horizon, rng)
        recent, silence = _until_last_reading(recent.with_values(recent.values[:, lively]))
        if recent.sizes.max() < _FEWEST_READINGS:
            return _naive_instead(panel, horizon, rng)
        steps = horizon + int(np.quantile(silence, 0.9))
        reach = min(steps, _MOST_STEPS_PRACTISED, int(recent.sizes.max()) // 3)
        layout, samples = Layout.fit(recent)

        def practise(job: tuple[Panel, Indices, np.random.Generator]) -> tuple[Committee, Evidence, Floats]:
            sample, cluster, generator = job
            cells = _PRACTICE_CELLS // len(samples)
            committee, evidence, truth = Committee.fit(sample, layout.seasons, reach, cells, generator)
            return committee, replace(evidence, column=cluster[evidence.column]), truth

        jobs = list(zip(samples, layout.clusters, rng.spawn(len(samples)), strict=True))
        committees, evidences, truths = zip(*in_threads("Practising", practise, jobs), strict=True)
        evidence, truth = Evidence.joined(list(evidences)), np.concatenate(truths)
        if len(truth) < _FEWEST_CELLS_TO_BLEND:
            return _naive_instead(panel, horizon, rng)

        # Errors count in each column's own units, whatever root was taken of it.
        importance = layout.warp.slope(evidence.experts["gaussian"], evidence.column)
        judge: Blend | Corrector
        judge = blend = Blend.fit(evidence, truth, importance)
        if len(truth) >= _FEWEST_CELLS_TO_CORRECT:
            judge = Corrector.fit(
                blend, evidence, truth, importance, recent.columns, rng, regimen=_REGIMEN, stretches=_STRETCHES
            )[0]
        season = round(min(layout.seasons, default=1))
        simple = SeasonalNaiveModel(season, np.nanmean(panel.values[:, ~lively], axis=0))
        return WeaveForecastModel(lively, simple, layout, committees, judge, reach, notes=_notes(lively, reach, steps))


def _recent(panel: Panel) -> Panel:
    """The latest rows of each group, which say most about the next ones and bound the work."""
    rows = np.clip(_RECENT_CELLS // (panel.columns * len(panel.sizes)), _FEWEST_RECENT_ROWS, _MOST_RECENT_ROWS)
    return between(panel, panel.offsets[1:] - rows, panel.offsets[1:])


def _until_last_reading(panel: Panel) -> tuple[Panel, Indices]:
    """The groups without their trailing empty rows, which are forecast like the future, and how many those are."""
    starts, ends = panel.offsets[:-1], panel.offsets[1:]
    last = np.maximum.reduceat(np.where(panel.observed.any(axis=1), np.arange(panel.rows), -1), starts)
    stops = np.where(last < 0, ends, last + 1)
    return between(panel, starts, stops), ends - stops


def _naive_instead(panel: Panel, horizon: int, rng: np.random.Generator) -> SeasonalNaiveModel:
    model = SeasonalNaive().fit(panel, horizon, rng)
    repeated = "season" if model.season > 1 else "value"
    note = (
        f"There is too little recent data to learn from or to practise on, so the forecast repeats the last {repeated}."
    )
    return replace(model, notes=(note,))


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
