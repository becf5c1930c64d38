"""The methods ``mim-rbfnn`` and ``mis-rbfnn``, and the model that both fit."""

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
    """The continuous function fitted to one panel. Any other panel is filled by fitting a new function to it.

    Attributes:
        digest: A hash of the fitted panel, by which it is recognised.
        function: The function in scaled units. MIS-RBFNN stores it as one column, with a group for each pair of a
            column and a group of the panel.
    """

    method: "MimRbfnn"
    scaler: Scaler
    seed: int
    digest: str
    function: GaussianSum

    def at(self, times: Floats, offsets: Indices) -> Floats:
        """Evaluate the function. ``offsets`` divides the times among the fitted groups, each in time order."""
        if self.method.shares_bases:
            return self.scaler.undo(self.function.at(times, offsets))
        columns = len(self.scaler.scale)
        return self.scaler.undo(self.function.at(*_repeated(times, offsets, columns)).reshape(columns, -1).T)

    def curve(self, panel: Panel) -> Floats:
        """Evaluate the continuous function at every row of any panel, whether the row is observed or not."""
        model = self if _digest(panel) == self.digest else self.method.fit_with(panel, self.scaler, self.seed)
        return model.at(panel.times, panel.offsets)

    def fill(self, panel: Panel) -> Floats:
        return self.curve(panel)


@dataclass(frozen=True, kw_only=True)
class MimRbfnn(RbfSettings, Method):
    """A sum of Gaussians in time, whose centres and widths all columns share.

    This is the RBF paper's MIM-RBFNN. Each stage centres new Gaussian bases on the rows with the largest residuals, and
    trains them by gradient descent. The defaults were tuned by us, and ``MimRbfnn.reference()`` has the paper's
    settings.

    Parameters
    ----------
    widths : {"two-sided", "eq1", "random"}, default "two-sided"
        The rule for a basis's starting width: half the time between the observations on either side of its row, the
        time since the last observation (the paper's Eq. 1), or the absolute value of a standard normal draw.
    spread : float, default 12
        The first basis on a row starts this many times wider than the rule says.
    narrowing : float, default 0.3
        Each further basis on that row starts at this fraction of the previous one's starting width.
    share_weights : bool, default True
        Whether overlapping bases divide their starting weights among them, so that their sum does not overshoot.
    damping : float, default 0.5
        The weight in the loss of a missing cell, whose residual is taken to be zero. An observed cell has weight 1.
        Damping keeps the slope at the edge of a long gap from carrying the function far off inside it.
    bases : int, optional
        The number of bases that a stage adds to a group. The default is a fiftieth of its rows, and at least 20.
    steps : int, default 20
        The maximum number of gradient descent steps in a stage.
    rate : float, default 0.05
        The largest learning rate. It is halved whenever a step would raise the loss.
    slow_centres : bool, default False
        Whether to divide the centres' learning rate by the number of observed cells, as the authors' code does. The
        centres then hardly move. By default centres, widths and weights share one rate, as in the paper.
    plateau : float, default 1e-4
        A stage ends once ten steps lower the loss by less than this fraction of its total fall in that stage.
    tolerance : float, default 0.05
        The fit stops once the sum of the absolute residuals is at most this fraction of the sum of the absolute data.
    standardise : bool, default True
        Whether to scale the columns to unit variance and centre each group. Otherwise the raw values are fitted, and
        the fills depend on their units.
    """

    shares_bases: ClassVar[bool] = True

    def fit(self, panel: Panel, rng: np.random.Generator) -> RbfModel:
        unit = Scaler(np.zeros(panel.columns), np.ones(panel.columns))
        scaler = Scaler.standard(panel.values) if self.standardise else unit
        return self.fit_with(panel, scaler, int(rng.integers(2**32)))

    def fit_with(self, panel: Panel, scaler: Scaler, seed: int) -> RbfModel:
        """Fit the function to the values as this scaler transforms them."""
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
    """A sum of Gaussians in time, fitted to each column alone.

    This is the RBF paper's MIS-RBFNN, the ablation of MIM-RBFNN in which columns do not share their bases.

    Parameters
    ----------
    widths, spread, narrowing, share_weights, damping, bases, steps, rate, slow_centres, plateau, tolerance, standardise
        These have the same meanings and defaults as in ``MimRbfnn``.
    """

    shares_bases: ClassVar[bool] = False


def _repeated(times: Floats, offsets: Indices, copies: int) -> tuple[Floats, Indices]:
    """Return the times and offsets of that many copies of the groups, laid end to end."""
    return np.tile(times, copies), np.append(0, np.cumsum(np.tile(np.diff(offsets), copies)))


def _digest(panel: Panel) -> str:
    digest = hashlib.sha256()
    for part in panel.values, panel.times, panel.offsets:
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
