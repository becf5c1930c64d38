"""The causal form of ``gaussian``, and what it shares with that of ``weave``."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.threads import in_threads
from gapweave.methods.base import Method
from gapweave.methods.causal.base import CausalModel
from gapweave.methods.causal.filter import EM_ROUNDS, Tracker
from gapweave.methods.causal.locf import locf_instead
from gapweave.methods.causal.past import Past, failed_readings
from gapweave.methods.causal.stream import Batch
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.simple import linear_if_too_small

# In standard deviations. An overflow would stay in the stream for ever.
_FARTHEST = 1e6
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


@dataclass(frozen=True)
class ClusteredModel(CausalModel):
    """A causal model that works on each warped cluster of columns.

    Attributes:
        of_mean: Whether the fills are means, and not medians.
    """

    layout: Layout
    of_mean: bool

    def assess_batch(self, batch: Batch) -> Floats:
        warp, panel = self.layout.warp, batch.panel
        warped = warp.warped(panel.hiding(failed_readings(batch, warp)).values).clip(-_FARTHEST, _FARTHEST)
        assessed = np.empty((self.layers, *warped.shape))
        for number, cluster in enumerate(self.layout.clusters):
            part = batch.holding(warped.take(cluster, axis=1), f"{number} ")
            assessed[..., cluster] = self.assess_cluster(number, part)
        # Sums round differently in batches of different sizes. Dropping the digits that mean nothing hides that.
        mantissa, exponent = np.frexp(assessed)
        return np.ldexp(mantissa.astype(np.float32).astype(float), exponent)

    @abstractmethod
    def assess_cluster(self, number: int, batch: Batch) -> Floats:
        """(layer, row, column) in raw units, from the warped columns of that cluster."""


@dataclass(frozen=True)
class CausalGaussianModel(ClusteredModel):
    trackers: tuple[Tracker, ...]

    def assess_cluster(self, number: int, batch: Batch) -> Floats:
        warp, cluster = self.layout.warp, self.layout.clusters[number]
        mean, variance, *_ = self.trackers[number].advance(Past(batch))
        fills, (row, column) = np.zeros_like(mean), np.nonzero(~batch.panel.observed)
        if self.of_mean:
            raw = warp.undo(mean[row, column] + _NODES[:, None] * np.sqrt(variance[row, column]), cluster[column])
            fills[row, column] = _NODE_WEIGHTS @ raw / _NODE_WEIGHTS.sum()
        else:
            fills[row, column] = warp.undo(mean[row, column], cluster[column])
        return fills[None]


@dataclass(frozen=True, kw_only=True)
class CausalGaussian(Method):
    """Each row linear in its past and seasons, with correlated noise; a Kalman filter."""

    takes_irregular_time: ClassVar[bool] = False

    rounds: int | None = None
    of_mean: bool = False

    def fit(self, panel: Panel, rng: np.random.Generator) -> CausalModel:
        if linear_if_too_small(panel):
            return locf_instead(panel)
        layout, samples = Layout.fit(panel)
        rounds = EM_ROUNDS if self.rounds is None else self.rounds
        jobs = list(zip(samples, rng.spawn(len(samples)), strict=True))
        trackers = in_threads("Fitting", lambda job: Tracker.fit(job[0], layout.seasons, rounds, job[1])[0], jobs)
        return CausalGaussianModel(layout, self.of_mean, tuple(trackers), on_grid=panel.regular)
