"""The two methods and their model."""

import hashlib
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.scaling import Scaler
from gapweave.methods.base import Method, Model
from gapweave.methods.rbf.function import GaussianSum
from gapweave.methods.rbf.settings import RbfSettings


@dataclass(frozen=True)
class RbfModel(Model):
    """The function of the fitted panel. It says nothing of other series, so any other panel gets a fit of its own.

    Attributes:
        digest: Tells the fitted panel from others.
        function: In scaled units. Without shared bases, it has one column, and a group for each column and group.
    """

    method: "MimRbfnn"
    scaler: Scaler
    seed: int
    digest: str
    function: GaussianSum

    def at(self, times: Floats, offsets: Indices) -> Floats:
        """The fitted function at any times. They are sorted within each fitted group, as ``offsets`` divides them."""
        if self.method.shares_bases:
            return self.scaler.undo(self.function.at(times, offsets))
        columns = len(self.scaler.scale)
        return self.scaler.undo(self.function.at(*_repeated(times, offsets, columns)).reshape(columns, -1).T)

    def curve(self, panel: Panel) -> Floats:
        """The continuous function at every row of any panel, observed or not."""
        model = self if _digest(panel) == self.digest else self.method.fit_with(panel, self.scaler, self.seed)
        return model.at(panel.times, panel.offsets)

    def fill(self, panel: Panel) -> Floats:
        return self.curve(panel)


@dataclass(frozen=True, kw_only=True)
class MimRbfnn(RbfSettings, Method):
    """A sum of Gaussians in time, whose centres and widths all columns share."""

    shares_bases: ClassVar[bool] = True

    def fit(self, panel: Panel, rng: np.random.Generator) -> RbfModel:
        unit = Scaler(np.zeros(panel.columns), np.ones(panel.columns))
        scaler = Scaler.standard(panel.values) if self.standardise else unit
        return self.fit_with(panel, scaler, int(rng.integers(2**32)))

    def fit_with(self, panel: Panel, scaler: Scaler, seed: int) -> RbfModel:
        """Fit in the units of a given scaler."""
        from gapweave.methods.rbf.stages import fit_stages

        scaled = panel.with_values(scaler.apply(panel.values))
        if not self.shares_bases:
            scaled = Panel(scaled.values.T.reshape(-1, 1), *_repeated(panel.times, panel.offsets, panel.columns))
        function = fit_stages(scaled, self, np.random.default_rng(seed))
        return RbfModel(self, scaler, seed, _digest(panel), function, notes=self._notes(function))

    def _notes(self, function: GaussianSum) -> tuple[str, ...]:
        met = function.converged
        where = f" for {(~met).sum()} of {len(met)} series" if len(met) > 1 else ""
        note = f"The fit stopped short of matching the observed values to within {100 * self.tolerance:g}%{where}."
        return () if met.all() else (note,)


@dataclass(frozen=True, kw_only=True)
class MisRbfnn(MimRbfnn):
    """A sum of Gaussians in time, fitted to each column alone."""

    shares_bases: ClassVar[bool] = False


def _repeated(times: Floats, offsets: Indices, copies: int) -> tuple[Floats, Indices]:
    """The times and offsets of that many copies of the groups, end to end."""
    return np.tile(times, copies), np.append(0, np.cumsum(np.tile(np.diff(offsets), copies)))


def _digest(panel: Panel) -> str:
    digest = hashlib.sha256()
    for part in panel.values, panel.times, panel.offsets:
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
