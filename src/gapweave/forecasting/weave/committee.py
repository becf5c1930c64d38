"""The experts of one cluster of columns, and their practice on its past."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gapweave.core.correlation import comovement
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.threads import thread_pool
from gapweave.forecasting.weave.direct import fit_direct
from gapweave.forecasting.weave.forward import run_forward
from gapweave.forecasting.weave.origins import Origins
from gapweave.forecasting.weave.outlook import Outlook, outlook_from
from gapweave.forecasting.weave.persistence import Persistence
from gapweave.methods.gaussian.baseline import Baseline
from gapweave.methods.gaussian.process import Process
from gapweave.methods.gaussian.regression import RowRegression
from gapweave.methods.weave.evidence import Evidence

# EM stops once it has settled. Smooth, closely tied columns take longest, and gain most.
_EM_CELLS, _FEWEST_ROUNDS, _MOST_ROUNDS = 280_000, 1, 4
_PATH_CELLS, _FEWEST_ORIGINS, _MOST_ORIGINS = 130_000, 150, 3000
_SHARE_TOO_EARLY = 0.15
_FOLDS, _STRETCHES = 3, 9
_MANY_SEASONS = 20


class Exercise(NamedTuple):
    """Cells after past origins: the evidence on each, its true value, its lead, and how late its origin lies."""

    evidence: Evidence
    truth: Floats
    lead: Indices
    progress: Floats


@dataclass(frozen=True)
class Committee:
    """
    Attributes:
        correlation: (column, column) how they move together.
        direct: (feature, step) the coefficients of the direct model.
        rare: The experts of the rarely read columns.
        history: The values that it was fitted on, and the same with their gaps filled.
    """

    process: Process
    correlation: Floats
    direct: Floats
    rare: dict[int, Persistence]
    history: tuple[Floats, Floats]

    @classmethod
    def fit(
        cls, panel: Panel, seasons: tuple[float, ...], horizon: int, cells: int, rng: np.random.Generator
    ) -> tuple[Self, Exercise]:
        """The committee, and its practice on about so many cells."""
        regression, filled, explained = RowRegression.fit(panel, seasons)
        rounds = min(max(_EM_CELLS // panel.values.size, _FEWEST_ROUNDS), _MOST_ROUNDS)
        process = Process.fit(panel, regression.baseline, filled, explained, rounds, rng)
        correlation, completed = comovement(filled), _completed(process, panel)

        ends = Origins.at_ends(panel, completed, horizon)
        progress = ends.back.room / np.maximum(ends.back.room + ends.ahead.room - horizon, 1)
        origins = ends.moved_to(_practice_rows(ends, progress, rng))
        with thread_pool() as pool:
            gaussian = pool.submit(_unseen_paths, origins, process.baseline, rng)
            outlook = outlook_from(origins, seasons, correlation)
            outlook.experts["gaussian"] = gaussian.result()
        observed, actual = origins.panel.observed, origins.values[origins.future]
        # The fill of a gap that spans the origin has seen the future, so such a column sits this origin out.
        scored = observed[origins.future] & observed[origins.row - 1, None]
        within_group = origins.ahead.room[origins.row, None] >= 2 * horizon - 1
        weights = (scored.mean(axis=1) * within_group).astype(np.float32) ** 2
        direct, changes = fit_direct(_features(outlook), _by_case(actual - origins.last), weights.ravel())
        _add_direct(outlook, changes)

        departures = panel.values - process.baseline.values(panel.times)
        experts = (Persistence.fit(panel.with_values(values[:, None])) for values in departures.T)
        rare = {column: expert for column, expert in enumerate(experts) if expert}
        origin, step, column = np.nonzero(scored & (rng.random(scored.shape) * scored.sum() < cells))
        evidence = outlook.evidence(origin, step, column)
        exercise = Exercise(evidence, actual[origin, step, column], step + 1, progress[evidence.row])
        return cls(process, correlation, direct, rare, (panel.values, completed)), exercise

    def origins(self, panel: Panel, horizon: int) -> Origins:
        """One after each group. The usual panel to forecast is that of the fit, whose gaps are filled already."""
        familiar = np.array_equal(panel.values, self.history[0], equal_nan=True)
        return Origins.at_ends(panel, self.history[1] if familiar else _completed(self.process, panel), horizon)

    def evidence(self, origins: Origins) -> Evidence:
        """On all the cells to forecast, in the order (origin, step, column)."""
        outlook = outlook_from(origins, self.process.baseline.seasons, self.correlation)
        outlook.experts["gaussian"] = run_forward(self.process, origins)
        _add_direct(outlook, _features(outlook) @ self.direct)
        return outlook.evidence(*np.indices((*origins.future.shape, origins.panel.columns)).reshape(3, -1))


def _completed(process: Process, panel: Panel) -> Floats:
    return panel.values if panel.observed.all() else process.complete(panel)


def _practice_rows(ends: Origins, progress: Floats, rng: np.random.Generator) -> Indices:
    """Past origins, the recent ones likelier, and none so early in its group that it is unlike the real one."""
    rows = np.flatnonzero((ends.ahead.room >= ends.horizon) & (progress > _SHARE_TOO_EARLY))
    count = np.clip(_PATH_CELLS // (ends.horizon * ends.panel.columns), _FEWEST_ORIGINS, _MOST_ORIGINS)
    chance = progress[rows] * (ends.panel.observed[rows - 1].mean(axis=1) + 1e-9)
    return np.sort(rows[np.argsort(rng.exponential(size=len(rows)) / chance)[:count]])


def _unseen_paths(origins: Origins, baseline: Baseline, rng: np.random.Generator) -> Floats:
    """The Gaussian paths, each by a model fitted without its stretch of time.

    The full model has learned the rows that it would be tested on, and would win far more trust than it deserves.
    """
    panel, values = origins.panel, origins.values.astype(float)
    fold = np.cumsum(panel.observed.sum(axis=1)) * _STRETCHES // (panel.observed.sum() + 1) % _FOLDS
    paths = np.empty((*origins.future.shape, panel.columns), np.float32)
    # A baseline learned from many seasons says next to nothing of any one stretch, and need not be fitted again.
    telling = panel.rows < _MANY_SEASONS * max(baseline.seasons, default=np.inf)
    for number in range(_FOLDS):
        rest = panel.hiding(fold[:, None] == number)
        process = Process.fit(
            rest, Baseline.fit(rest, baseline.seasons) if telling else baseline, values, values, 0, rng
        )
        own = fold[origins.row + origins.horizon // 2] == number
        paths[own] = run_forward(process, origins.moved_to(origins.row[own]))
    return paths


def _by_case(values: Floats) -> Floats:
    """One row for each origin and column."""
    return values.transpose(0, 2, 1).reshape(-1, values.shape[1])


def _features(outlook: Outlook) -> Floats:
    return _by_case(np.concatenate(outlook.features, axis=1, dtype=np.float32))


def _add_direct(outlook: Outlook, changes: Floats) -> None:
    last = outlook.origins.last
    outlook.experts["direct"] = last + changes.reshape(len(last), -1, changes.shape[1]).transpose(0, 2, 1)
