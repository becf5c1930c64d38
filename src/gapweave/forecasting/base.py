"""The one interface of all forecast methods.

A forecaster is a frozen dataclass of settings, and its model a frozen dataclass of what was learned. Both see clean
arrays: the rows of a group are one step apart, there are no infinities, and in the panel given to ``fit`` every
column has at least two distinct observed values. A group may be as short as one row, may end in a gap, and may lack
a column altogether.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from gapweave.core.panel import Floats, Panel


@dataclass(frozen=True)
class ForecastModel(ABC):
    """What a forecaster learned.

    Attributes:
        notes: What the user should know about the fit, as whole sentences.
    """

    notes: tuple[str, ...] = field(default=(), kw_only=True)

    @abstractmethod
    def forecast(self, panel: Panel, horizon: int) -> Floats:
        """(group, step, column) finite values for the rows after each group of any panel with the fitted columns.

        The horizon is at most that of the fit.
        """


@dataclass(frozen=True, kw_only=True)
class Forecaster(ABC):
    """A way of forecasting, with its settings. The first line of its docstring describes it to users."""

    @abstractmethod
    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> ForecastModel:
        """Learn to forecast up to ``horizon`` rows ahead. Every random draw comes from ``rng``."""
