"""The baselines that need no training."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gapweave.core import interpolation
from gapweave.core.geometry import Gaps
from gapweave.core.panel import Floats, Indices, Panel, down_columns
from gapweave.methods.base import Method, Model
from gapweave.methods.causal.locf import CausalLocf

_FEWEST_TO_LEARN_FROM = 12


class SimpleRule:
    """Marks a method that is chosen for its rule. It fills states by that rule too, and not by their own model."""


@dataclass(frozen=True)
class LinearModel(Model):
    means: Floats

    def fill(self, panel: Panel) -> Floats:
        return interpolation.linear(panel, self.means)


@dataclass(frozen=True, kw_only=True)
class Linear(SimpleRule, Method):
    """Straight lines in real time; the nearest value at the edges.

    Examples
    --------
    >>> gw.fill(np.array([1.0, np.nan, np.nan, 7.0, np.nan]), gw.methods.Linear())
    array([1., 3., 5., 7., 7.])
    """

    def fit(self, panel: Panel, rng: np.random.Generator) -> LinearModel:
        return LinearModel(_column_means(panel))


@dataclass(frozen=True)
class LocfModel(Model):
    means: Floats

    def fill(self, panel: Panel) -> Floats:
        gaps, filled = Gaps.of(panel), panel.values.copy()
        last = np.where(gaps.before < 0, self.means[gaps.column], filled[gaps.before, gaps.column])
        filled.reshape(-1)[gaps.cell] = last.repeat(gaps.length)
        return filled


@dataclass(frozen=True, kw_only=True)
class Locf(SimpleRule, Method):
    """The last observation carried forward; the first one carried back to the start.

    Examples
    --------
    >>> gw.fill(np.array([1.0, np.nan, np.nan, 7.0, np.nan]), gw.methods.Locf())
    array([1., 1., 1., 7., 7.])
    """

    repeats_readings: ClassVar[bool] = True

    def causal_form(self, estimate: str = "median") -> Method:
        return CausalLocf()

    def fit(self, panel: Panel, rng: np.random.Generator) -> LocfModel:
        return LocfModel(_column_means(panel))


@dataclass(frozen=True)
class MeanModel(Model):
    means: Floats

    def fill(self, panel: Panel) -> Floats:
        totals, counts = _totals(panel)
        return np.where(counts > 0, totals / np.maximum(counts, 1), self.means).repeat(panel.sizes, axis=0)


@dataclass(frozen=True, kw_only=True)
class Mean(SimpleRule, Method):
    """The mean of the column, within each group.

    Examples
    --------
    >>> gw.fill(np.array([1.0, np.nan, np.nan, 7.0, np.nan]), gw.methods.Mean())
    array([1., 4., 4., 7., 4.])
    """

    def fit(self, panel: Panel, rng: np.random.Generator) -> MeanModel:
        return MeanModel(_column_means(panel))


def _column_means(panel: Panel) -> Floats:
    totals, counts = _totals(panel)
    return totals.sum(axis=0) / counts.sum(axis=0)


def _totals(panel: Panel) -> tuple[Floats, Indices]:
    """(group, column) the sum and the number of the readings."""
    observed = panel.observed
    readings = np.where(observed, panel.values, 0)
    if len(starts := panel.offsets[:-1]) == 1:
        return down_columns(np.add, readings)[None], down_columns(np.add, observed)[None]
    return np.add.reduceat(readings, starts), np.add.reduceat(observed, starts, dtype=np.int64)


def linear_if_too_small(panel: Panel) -> LinearModel | None:
    """Linear interpolation, with a note that says so, if there is too little data to learn anything better."""
    if panel.observed.sum(axis=0).max() >= _FEWEST_TO_LEARN_FROM and panel.sizes.max() > 1:
        return None
    return linear_instead(panel)


def linear_instead(panel: Panel) -> LinearModel:
    note = "There is too little data to learn from or to practise on, so the gaps were filled by linear interpolation."
    return LinearModel(np.nanmean(panel.values, axis=0), notes=(note,))
