"""The one interface of all fill methods.

A method is a frozen dataclass of settings, and a model is a frozen dataclass of what was learned.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from gapweave.core.blocks import LEAST_CONTEXT
from gapweave.core.calibration import Calibration
from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.scaling import Scaler
from gapweave.methods.registry import FILLERS


@dataclass(frozen=True)
class Estimates:
    """A model's fills of a panel, with their spreads if it knows them.

    Attributes:
        spread: (2, row, column) how far below and above the median the truth is expected, if the model can say.
        median: The fills that aim at the least absolute error, if the ``values`` are means.
    """

    values: Floats
    spread: Floats | None = None
    median: Floats | None = None

    @property
    def central(self) -> Floats:
        """The medians, whichever the ``values`` are. Spreads and absolute errors are measured from these."""
        return self.values if self.median is None else self.median


@dataclass(frozen=True)
class Model(ABC):
    """The base class of what a fill method learns. A model is a frozen dataclass, and a subclass writes ``fill``.

    So that it can be saved, its fields hold only JSON values, arrays, and dataclasses or containers of those.

    Parameters
    ----------
    notes : tuple of str, optional
        What the user should know about the fit, as whole sentences.
    calibration : Calibration, optional
        The distribution of its validation errors, if the fit measured them.

    Examples
    --------
    >>> panel = gw.Panel.of_series(np.array([1.0, np.nan, 3.0]))
    >>> model = gw.methods.Linear().fit(panel, np.random.default_rng(0))
    >>> model.fill(panel).ravel()
    array([1., 2., 3.])
    """

    notes: tuple[str, ...] = field(default=(), kw_only=True)
    calibration: Calibration | None = field(default=None, kw_only=True)

    @abstractmethod
    def fill(self, panel: Panel) -> Floats:
        """Estimate the missing cells.

        Parameters
        ----------
        panel : Panel
            Any panel with the fitted columns.

        Returns
        -------
        numpy.ndarray
            An array shaped like ``panel.values``, with a finite value in every missing cell. The rest is not read.
        """

    @property
    def context(self) -> int:
        """About how many rows a fill reaches for on each side of a gap."""
        return LEAST_CONTEXT

    def worked_out(self, panel: Panel) -> Panel:
        """The panel with those cells filled that follow exactly from the rest of their row."""
        return panel

    def calibration_on(self, panel: Panel, rng: np.random.Generator) -> Calibration | None:
        """Return the fit's calibration, or one measured on this panel if the model can do that with no further fit."""
        return self.calibration

    def assess(self, panel: Panel) -> Estimates:
        """Return the fills. A model that knows their spreads overrides this to return those too."""
        return Estimates(self.fill(panel))


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """The base class of fill methods. A method is a frozen dataclass of settings.

    A subclass writes ``fit``. Reading the table, groups, bounds and intervals are handled for it. The first line of its
    docstring describes it to users.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Levels(gw.Model):
    ...     levels: np.ndarray
    ...
    ...     def fill(self, panel):
    ...         return np.where(panel.observed, panel.values, self.levels)
    >>> @dataclass(frozen=True, kw_only=True)
    ... class Median(gw.Method):
    ...     def fit(self, panel, rng):
    ...         return Levels(np.nanmedian(panel.values, axis=0))
    >>> gw.fill(np.array([1.0, np.nan, 2.0, 9.0]), Median())
    array([1., 2., 2., 9.])
    """

    takes_irregular_time: ClassVar[bool] = True
    """False for a method that only counts rows, and so must be given a regular grid."""

    follows_level: ClassVar[bool] = False
    """True if it models departures from a fitted level. Readings far from that level are then shifted to it."""

    repeats_readings: ClassVar[bool] = False
    """True if its fills are copies of readings. Its causal form then sees a register's readings and not its rate."""

    screens_by_default: ClassVar[bool] = False
    """True if suspect readings are hidden from it unasked. A baseline or a paper's method takes the data as it is."""

    @abstractmethod
    def fit(self, panel: Panel, rng: np.random.Generator) -> Model:
        """Learn from the observed cells.

        Parameters
        ----------
        panel : Panel
            The data. It has no infinities, and every column has at least two distinct observed values. A group may be
            as short as one row, and may lack a column altogether.
        rng : numpy.random.Generator
            The source of every random draw.

        Returns
        -------
        Model
            What was learned.
        """

    def fit_for(self, panel: Panel, wanted: Mask, rng: np.random.Generator) -> Model:
        """Learn as ``fit`` does, knowing which columns have gaps to fill. A method may spend its work on those."""
        return self.fit(panel, rng)

    def causal_form(self, estimate: str = "median") -> "Method":
        """Return the method whose ``fit`` gives a ``CausalModel``, with fills that are medians or means."""
        raise OptionError(
            f"The method {FILLERS.name_of(self)} looks at later rows, so it cannot fill causally. Use weave, gaussian "
            "or locf, or leave out causal=True."
        )


@dataclass(frozen=True)
class ScaledModel(Model):
    """A model that works in the units of a scaler."""

    scaler: Scaler
    inner: Model

    def fill(self, panel: Panel) -> Floats:
        return self.scaler.undo(self.inner.fill(panel.with_values(self.scaler.apply(panel.values))))


@dataclass(frozen=True, kw_only=True)
class ScaledMethod(Method):
    """A method whose mathematics wants scaled columns."""

    def fit(self, panel: Panel, rng: np.random.Generator) -> ScaledModel:
        scaler = self.scaler(panel.values)
        inner = self.fit_scaled(panel.with_values(scaler.apply(panel.values)), rng)
        return ScaledModel(scaler, inner, notes=inner.notes)

    def scaler(self, values: Floats) -> Scaler:
        return Scaler.standard(values)

    @abstractmethod
    def fit_scaled(self, panel: Panel, rng: np.random.Generator) -> Model:
        """Learn from a panel that is already scaled."""
