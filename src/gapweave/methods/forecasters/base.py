"""The one interface of all forecast methods.

A forecaster is a frozen dataclass of settings, and its model a frozen dataclass of what was learned. Both see clean
arrays: the rows of a group are one step apart, there are no infinities, and in the panel given to ``fit`` every
column has at least two distinct observed values. A group may be as short as one row, may end in a gap, and may lack
a column altogether.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import Practice


@dataclass(frozen=True)
class ForecastModel(ABC):
    """What a forecaster learned.

    Attributes:
        is_trained: Whether it has learned from its panel's values, and so cannot be tested on them.
        notes: What the user should know about the fit, as whole sentences.
        practice: How it did after past origins that it was not trained on, if the fit measured that.
    """

    is_trained: ClassVar[bool] = True

    notes: tuple[str, ...] = field(default=(), kw_only=True)
    practice: Practice | None = field(default=None, kw_only=True, repr=False)

    @abstractmethod
    def forecast(self, panel: Panel, horizon: int) -> Floats:
        """(group, step, column) finite values for the rows after each group of any panel with the fitted columns.

        The horizon is at most that of the fit.
        """

    def predict(self, panel: Panel, horizon: int) -> Floats:
        """(3, group, step, column) the forecasts, and their spreads below and above: NaN where the model cannot say."""
        paths = self.forecast(panel, horizon)
        return np.stack([paths, *np.full((2, *paths.shape), np.nan)])

    def predict_given(self, panel: Panel, future: Floats) -> Floats:
        """Predict, given (group, step, column) values of the drivers. All that is unknown is NaN there."""
        return self.predict(panel, future.shape[1])


@dataclass(frozen=True, kw_only=True)
class Forecaster(ABC):
    """A way of forecasting, with its settings. The first line of its docstring describes it to users."""

    follows_level: ClassVar[bool] = True
    """True if its model is tied to the fitted level. Readings far from that level are then shifted to it."""

    screens_by_default: ClassVar[bool] = False
    """True if suspect readings are hidden from it unasked. A baseline or a paper's method takes the data as it is."""

    @abstractmethod
    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> ForecastModel:
        """Learn to forecast up to ``horizon`` rows ahead. Every random draw comes from ``rng``."""

    def fit_for(self, panel: Panel, horizon: int, known: Mask, rng: np.random.Generator) -> ForecastModel:
        """Learn as ``fit`` does, knowing which columns are drivers whose future will be given."""
        return self.fit(panel, horizon, rng)
