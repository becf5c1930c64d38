"""The vector autoregression as a method of its own."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.settings import require_whole
from gapweave.core.threads import in_threads
from gapweave.ensemble.layout import Layout
from gapweave.experts.row_regression import FirstFill
from gapweave.experts.var.model import VectorAutoregression
from gapweave.methods.base import Method, Model
from gapweave.methods.simple import linear_if_too_small

_QUICK_WORK, _MOST_ROUNDS = 250_000, 8


@dataclass(frozen=True)
class GaussianModel(Model):
    layout: Layout
    models: tuple[VectorAutoregression, ...]

    @property
    def context(self) -> int:
        return self.layout.context

    def fill(self, panel: Panel) -> Floats:
        def complete(number: int, piece: Panel, _: slice) -> Floats:
            return self.layout.transform.inverse(self.models[number].complete(piece), self.layout.clusters[number])

        return self.layout.assemble(panel, 1, complete)[0]

    def surprises(self, panel: Panel, noise: Floats) -> Floats:
        """Draws of the gaps less their mean, in transformed units, from (draw, row, column) standard normal noise."""

        def draw(number: int, piece: Panel, rows: slice) -> Floats:
            return self.models[number].draw_errors(piece, noise[:, rows, self.layout.clusters[number]])

        return self.layout.assemble(panel, len(noise), draw)


@dataclass(frozen=True, kw_only=True)
class Gaussian(Method):
    """A seasonal vector autoregression, which fills all gaps at once with their conditional mean.

    Parameters
    ----------
    rounds : int, optional
        The most times to draw the gaps and refit. The default is 8 on a small table, and falls to 0 on a large one,
        where the first fit is already close.

    Examples
    --------
    >>> series = np.tile([10.0, 20.0, 40.0, 20.0], 15) + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> series[29:32] = np.nan
    >>> gw.fill(series, gw.methods.Gaussian(rounds=2))[29:32].round(-1)
    array([20., 40., 20.])
    """

    takes_irregular_time: ClassVar[bool] = False
    follows_level: ClassVar[bool] = True
    screens_by_default: ClassVar[bool] = True

    rounds: int | None = None

    def __post_init__(self) -> None:
        if self.rounds is not None:
            require_whole(self, "rounds", least=0)

    def causal_form(self, estimate: str = "median") -> Method:
        # Imported only now, because it loads Numba.
        from gapweave.methods.weave.causal import CausalGaussian

        return CausalGaussian(of_mean=estimate == "mean", rounds=self.rounds)

    def fit(self, panel: Panel, rng: np.random.Generator) -> Model:
        if simple := linear_if_too_small(panel):
            return simple
        layout, samples = Layout.fit(panel)
        affordable = min(_QUICK_WORK // samples[0].values.size, _MOST_ROUNDS)
        rounds = affordable if self.rounds is None else self.rounds

        def fit_cluster(job: tuple[Panel, np.random.Generator]) -> VectorAutoregression:
            first = FirstFill.of(job[0], layout.seasons)
            return VectorAutoregression.fit(
                job[0], first.regression.baseline, first.filled, first.explained, rounds, job[1]
            )

        jobs = list(zip(samples, rng.spawn(len(samples)), strict=True))
        return GaussianModel(layout, tuple(in_threads("Fitting", fit_cluster, jobs)))
