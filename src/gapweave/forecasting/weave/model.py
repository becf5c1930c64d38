"""Forecasting with what the default forecaster learned."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.threads import in_threads
from gapweave.forecasting.base import ForecastModel
from gapweave.forecasting.naive import SeasonalNaiveModel
from gapweave.forecasting.rows import between, latest, silences
from gapweave.forecasting.weave.committee import Committee
from gapweave.forecasting.weave.forward import run_forward
from gapweave.forecasting.weave.growth import Growth, unexplained
from gapweave.forecasting.weave.origins import Origins
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.weave.corrector import Corrector

_RECENT_CELLS, _FEWEST_RECENT_ROWS, _MOST_RECENT_ROWS = 70_000, 1000, 10_000
_CELLS_AT_ONCE = 200_000
_AGE_IF_NEVER_READ = 1000


@dataclass(frozen=True)
class WeaveForecastModel(ForecastModel):
    """
    Attributes:
        lively: The columns that the experts forecast. The others have lately been silent or constant.
        simple: The model of those others.
        committees, growths: One for each cluster of the lively columns.
        belief: From 0 to 1, how far the experts are believed rather than the last value.
        reach: How many steps were practised. Beyond them the Gaussian expert goes on alone.
    """

    lively: Mask
    simple: SeasonalNaiveModel
    layout: Layout
    committees: tuple[Committee, ...]
    growths: tuple[Growth, ...]
    corrector: Corrector
    belief: float
    reach: int

    def forecast(self, panel: Panel, horizon: int) -> Floats:
        return self.assess(panel, horizon)[0]

    def assess(self, panel: Panel, horizon: int) -> Floats:
        paths = np.empty((3, len(panel.sizes), horizon, panel.columns))
        if not self.lively.all():
            paths[..., ~self.lively] = self.simple.assess(panel.with_values(panel.values[:, ~self.lively]), horizon)
        recent = recent_rows(panel)
        recent, silence = until_last_reading(self.layout.warp.apply(recent.with_values(recent.values[:, self.lively])))

        def assess_piece(piece: tuple[int, Indices]) -> None:
            number, groups = piece
            cluster = self.layout.clusters[number]
            part = recent.stretch(slice(recent.offsets[groups[0]], recent.offsets[groups[-1] + 1]))
            steps = silence[groups, None] + np.arange(horizon)
            path = self._path(number, part.with_values(part.values[:, cluster].copy()), steps.max() + 1)
            wanted = np.take_along_axis(path, steps[None, ..., None], axis=2).astype(float)
            cells = np.ix_(np.arange(3), groups, np.arange(horizon), np.flatnonzero(self.lively)[cluster])
            paths[cells] = self.layout.warp.undo_assessed(wanted, cluster)

        rows = np.cumsum(recent.sizes + silence.max() + max(horizon, self.reach))
        batch = rows * len(self.layout.clusters[0]) // _CELLS_AT_ONCE
        batches = np.split(np.arange(len(batch)), np.flatnonzero(np.diff(batch)) + 1)
        pieces = [(number, groups) for number in range(len(self.committees)) for groups in batches]
        in_threads("Forecasting", assess_piece, pieces)
        return paths

    def _path(self, number: int, panel: Panel, steps: int) -> Floats:
        """(3, group, step, column) in warped units, for so many steps at least."""
        committee = self.committees[number]
        origins = committee.origins(panel, self.reach)
        evidence = committee.evidence(origins)
        assessed = self.corrector.assess(replace(evidence, column=self.layout.clusters[number][evidence.column]))
        path = assessed.reshape(3, len(panel.sizes), self.reach, panel.columns)
        practised = np.arange(self.reach)
        if steps > self.reach:
            values = origins.values.copy()
            values[origins.future] = path[0]
            further = run_forward(committee.process, Origins.at_ends(origins.panel, values, steps - self.reach))
            # A later step takes its spreads from the last practised one at its phase of the season.
            season = self.simple.season if self.simple.season <= self.reach else 1
            practised = np.append(practised, self.reach - season + np.arange(steps - self.reach) % season)
            path = path[:, :, practised]
            path[0, :, self.reach :] = origins.last + self.belief * (further - origins.last)
        return _allowing_for_age(path, practised + 1, panel, committee, self.growths[number])


def _allowing_for_age(path: Floats, practised: Indices, panel: Panel, committee: Committee, growth: Growth) -> Floats:
    """Practice starts at readings. A column read longer ago is in effect further ahead, unless others tell of it."""
    ends = panel.offsets[1:] - 1
    reading = Neighbours.of(panel).before[ends]
    age = np.where(reading < 0, _AGE_IF_NEVER_READ, ends[:, None] - reading)
    alone, lead = unexplained(committee.correlation, age), np.arange(1, len(practised) + 1)
    fresh, stale = (growth.factor(practised[:, None], lead[:, None] + wait) for wait in (0 * age[:1], age[:, None]))
    path[1:] *= np.sqrt(fresh**2 + alone[:, None] * (stale**2 - fresh**2))

    baseline = committee.process.baseline
    for column, expert in committee.rare.items():
        read = np.flatnonzero(reading[:, column] >= 0)
        departures = panel.with_values(panel.values[:, [column]] - baseline.values(panel.times)[:, [column]])
        own = expert.assess(
            departures, reading[read, column].repeat(len(lead)), (age[read, column, None] + lead).ravel()
        )
        own[0] += baseline.values((panel.times[ends[read], None] + lead).ravel())[:, column]
        weight = expert.weight * alone[read, column, None]
        path[..., column][:, read] += weight * (own.reshape(3, len(read), len(lead)) - path[..., column][:, read])
    return path


def recent_rows(panel: Panel) -> Panel:
    """The latest rows of each group, which say most about the next ones and bound the work."""
    rows = _RECENT_CELLS // (panel.columns * len(panel.sizes))
    return latest(panel, min(max(rows, _FEWEST_RECENT_ROWS), _MOST_RECENT_ROWS))


def until_last_reading(panel: Panel) -> tuple[Panel, Indices]:
    """The groups without their trailing empty rows, which are forecast like the future, and how many those are."""
    ends = panel.offsets[1:]
    silence = silences(panel)[ends - 1]
    return between(panel, panel.offsets[:-1], ends - silence), silence
