"""One network on one filled series (Eq. 2.4)."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Panel
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.forecasters.members import PerceptronEnsemble, PerceptronSettings
from gapweave.methods.registry import FILLERS


@dataclass(frozen=True, kw_only=True)
class Mlp(PerceptronSettings, Forecaster):
    """A small network for each column, which predicts a value from those before it, once their gaps are filled.

    This is the thesis chapter's multilayer perceptron (Eq. 2.4), with one hidden layer of tanh units. Its inputs may be
    filled values, but it is trained only on targets that were observed.

    Parameters
    ----------
    filler : str or Method, default "linear"
        The method that fills the gaps, by name or with its settings.
    lags : int, optional
        The number of past values that a network reads. The default is 12, or a quarter of a shorter series.
    hidden : int, default 10
        The number of units in the hidden layer.
    penalty : float, optional
        The L2 penalty on the weights, relative to the mean squared error of the standardised values. The default is
        1e-4, and more for a short or noisy series.
    iterations : int, default 500
        The maximum number of L-BFGS iterations.
    sample : int, default 10000
        The maximum number of targets, drawn at random, that a network is trained on.

    Examples
    --------
    >>> series = np.tile([10.0, 20.0, 40.0, 20.0], 15) + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> gw.forecast(series, 4, gw.methods.Mlp(lags=4, hidden=3)).round(-1)
    array([10., 20., 40., 20.])
    """

    filler: str | Method = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        FILLERS.resolve(self.filler)

    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> PerceptronEnsemble:
        filler = FILLERS.resolve(self.filler)
        member = self.train(filler, panel, rng)
        return PerceptronEnsemble((member,), {FILLERS.name_of(filler): np.ones(panel.columns)}, notes=member.notes)
