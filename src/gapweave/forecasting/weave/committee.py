"""The experts of one cluster of columns, and their practice on its past."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.correlation import comovement
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.forecasting.weave.direct import fit_direct
from gapweave.forecasting.weave.forward import run_forward
from gapweave.forecasting.weave.origins import Origins
from gapweave.forecasting.weave.outlook import Outlook, outlook_from
from gapweave.methods.gaussian.baseline import Baseline
from gapweave.methods.gaussian.process import Process
from gapweave.methods.gaussian.regression import RowRegression
from gapweave.methods.weave.evidence import Evidence

_EM_ROUNDS = 2
_PATH_CELLS, _FEWEST_ORIGINS, _MOST_ORIGINS = 240_000, 150, 5000
_SHARE_TOO_EARLY = 0.15
_FOLDS, _STRETCHES = 3, 9


@dataclass(frozen=True)
class Committee:
    """
    Attributes:
        affinity: (other column, column) signed weights of the columns that move with each one.
        direct: (feature, step) the coefficients of the direct model.
    """

    process: Process
    affinity: Floats
    direct: Floats

    @classmethod
    def fit(
        cls, panel: Panel, seasons: tuple[float, ...], horizon: int, cells: int, rng: np.random.Generator
    ) -> tuple[Self, Evidence, Floats]:
        """The committee, its evidence on about so many cells after past origins, and their true values."""
        regression, filled, explained = RowRegression.fit(panel, seasons)
        process = Process.fit(panel, regression.baseline, filled, explained, _EM_ROUNDS, rng)
        correlation = comovement(filled)
        affinity = correlation**3 * (1 - np.eye(panel.columns))
        affinity = (affinity / (np.abs(affinity).sum(axis=0) + 1e-9)).astype(np.float32)

        ends = Origins.at_ends(panel, completed(process, panel), horizon)
        origins = ends.moved_to(_practice_rows(ends, rng))
        outlook = outlook_from(origins, _unseen_paths(origins, seasons, rng), seasons, affinity)
        observed, actual = origins.panel.observed, origins.values[origins.future]
        # The fill of a gap that spans the origin has seen the future, so such a column sits this origin out.
        scored = observed[origins.future] & observed[origins.row - 1, None]
        within_group = origins.ahead.room[origins.row, None] >= 2 * horizon - 1
        weights = (scored.mean(axis=1) * within_group).astype(np.float32) ** 2
        direct, changes = fit_direct(_features(outlook), _by_case(actual - origins.last), weights.ravel())
        _add_direct(outlook, changes)

        chosen = np.flatnonzero(scored & (rng.random(scored.shape) * scored.sum() < cells))
        evidence = outlook.evidence(*np.unravel_index(chosen, scored.shape))
        return cls(process, affinity, direct), evidence, actual.ravel()[chosen]

    def evidence(self, origins: Origins) -> Evidence:
        """On all the cells to forecast, in the order (origin, step, column)."""
        seasons = self.process.baseline.seasons
        outlook = outlook_from(origins, run_forward(self.process, origins), seasons, self.affinity)
        _add_direct(outlook, _features(outlook) @ self.direct)
        return outlook.evidence(*np.indices((*origins.future.shape, origins.panel.columns)).reshape(3, -1))


def completed(process: Process, panel: Panel) -> Floats:
    return panel.values if panel.observed.all() else process.complete(panel)[1]


def _practice_rows(ends: Origins, rng: np.random.Generator) -> Indices:
    """Past origins, the recent ones likelier, and none so early in its group that it is unlike the real one."""
    behind, ahead = ends.back.room, ends.ahead.room - ends.horizon
    progress = behind / np.maximum(behind + ahead, 1)
    rows = np.flatnonzero((ahead >= 0) & (progress > _SHARE_TOO_EARLY))
    count = np.clip(_PATH_CELLS // (ends.horizon * ends.panel.columns), _FEWEST_ORIGINS, _MOST_ORIGINS)
    chance = progress[rows] * (ends.panel.observed[rows - 1].mean(axis=1) + 1e-9)
    return np.sort(rows[np.argsort(rng.exponential(size=len(rows)) / chance)[:count]])


def _unseen_paths(origins: Origins, seasons: tuple[float, ...], rng: np.random.Generator) -> Floats:
    """The Gaussian paths, each by a model fitted without its stretch of time.

    The full model has learned the rows that it would be tested on, and would win far more trust than it deserves.
    """
    panel, values = origins.panel, origins.values.astype(float)
    fold = np.cumsum(panel.observed.sum(axis=1)) * _STRETCHES // (panel.observed.sum() + 1) % _FOLDS
    paths = np.empty((*origins.future.shape, panel.columns), np.float32)
    for number in range(_FOLDS):
        rest = panel.hiding(fold[:, None] == number)
        process = Process.fit(rest, Baseline.fit(rest, seasons), values, values, 0, rng)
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
