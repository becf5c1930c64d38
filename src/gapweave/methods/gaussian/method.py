"""The Gaussian expert as a method of its own."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.settings import require_whole
from gapweave.core.threads import in_threads
from gapweave.methods.base import Method, Model
from gapweave.methods.gaussian.layout import Layout
from gapweave.methods.gaussian.process import Process
from gapweave.methods.gaussian.regression import RowRegression
from gapweave.methods.simple import linear_if_too_small

_QUICK_WORK, _MOST_ROUNDS = 250_000, 8


@dataclass(frozen=True)
class GaussianModel(Model):
    layout: Layout
    processes: tuple[Process, ...]

    @property
    def context(self) -> int:
        return self.layout.context

    def fill(self, panel: Panel) -> Floats:
        def complete(number: int, piece: Panel, _: slice) -> Floats:
            return self.layout.warp.undo(self.processes[number].complete(piece), self.layout.clusters[number])

        return self.layout.assemble(panel, 1, complete)[0]

    def surprises(self, panel: Panel, noise: Floats) -> Floats:
        """Draws of the gaps less their mean, in warped units, from (draw, row, column) standard normal noise."""

        def draw(number: int, piece: Panel, rows: slice) -> Floats:
            return self.processes[number].surprises(piece, noise[:, rows, self.layout.clusters[number]])

        return self.layout.assemble(panel, len(noise), draw)


@dataclass(frozen=True, kw_only=True)
class Gaussian(Method):
    """Each row linear in its past and seasons, with correlated noise; the conditional mean of all gaps at once.

    Attributes:
        rounds: How often, at most, to draw the gaps and refit. By default as often as is quick: 8 times on a
            small table, and not at all on a large one, where the first fit is already close.
    """

    takes_irregular_time: ClassVar[bool] = False
    follows_level: ClassVar[bool] = True

    rounds: int | None = None

    def __post_init__(self) -> None:
        if self.rounds is not None:
            require_whole(self, "rounds", least=0)

    def causal_form(self, estimate: str = "median") -> Method:
        # Imported only now, because it loads Numba.
        from gapweave.methods.causal.gaussian import CausalGaussian

        return CausalGaussian(of_mean=estimate == "mean", rounds=self.rounds)

    def fit(self, panel: Panel, rng: np.random.Generator) -> Model:
        if simple := linear_if_too_small(panel):
            return simple
        layout, samples = Layout.fit(panel)
        affordable = min(_QUICK_WORK // samples[0].values.size, _MOST_ROUNDS)
        rounds = affordable if self.rounds is None else self.rounds

        def fit_cluster(job: tuple[Panel, np.random.Generator]) -> Process:
            regression, filled, explained = RowRegression.fit(job[0], layout.seasons)
            return Process.fit(job[0], regression.baseline, filled, explained, rounds, job[1])

        jobs = list(zip(samples, rng.spawn(len(samples)), strict=True))
        return GaussianModel(layout, tuple(in_threads("Fitting", fit_cluster, jobs)))
