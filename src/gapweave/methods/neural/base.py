"""The settings, the fit and the model that all neural methods share. Importing this does not import torch."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from importlib.util import find_spec
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from gapweave.core.calibration import Calibration, Trial
from gapweave.core.errors import MissingExtraError
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.scaling import Scaler
from gapweave.core.settings import require, require_whole
from gapweave.methods.base import Method, Model, ScaledModel
from gapweave.methods.neural.windows import Examples
from gapweave.methods.rbf.method import RbfModel
from gapweave.methods.registry import FILLERS

if TYPE_CHECKING:
    from gapweave.methods.neural.network import ImputationNetwork
    from gapweave.methods.neural.training import TrainedNetwork

_VALIDATION_SHARE = 0.1
_FEWEST_VALIDATION_CELLS = 20
_MOST_VALIDATION_CELLS = 15_000


@dataclass(frozen=True)
class NeuralModel(Model):
    """A trained network, and the model of the continuous function if the network reads one."""

    trained: "TrainedNetwork"
    continuous: RbfModel | None

    def fill(self, panel: Panel) -> Floats:
        return self.trained.estimate(with_curve(Examples.of(panel), self.continuous))


def with_curve(examples: Examples, continuous: RbfModel | None) -> Examples:
    """Add the continuous function of the inputs, if the network reads one."""
    return examples if continuous is None else replace(examples, curve=continuous.curve(examples.inputs))


@dataclass(frozen=True, kw_only=True)
class NeuralMethod(Method):
    """A network trained on windows of the data. The docstring of ``Brits`` describes these settings."""

    window: int = 36
    hidden: int = 64
    epochs: int = 300
    max_updates: int | None = 1500
    patience: int | None = 10
    batch: int = 32
    learning_rate: float = 0.005
    anneal: bool = True
    device: str = "cpu"

    def __post_init__(self) -> None:
        require_whole(self, "window", least=2)
        require_whole(self, "hidden", "epochs", "batch")
        require_whole(self, *(name for name in ("max_updates", "patience") if getattr(self, name) is not None))
        require(self, "learning_rate", Real, "a number above 0 and at most 1", lambda rate: 0 < rate <= 1)
        require(self, "anneal", bool, "true or false")
        require(self, "device", str, 'a name such as "cpu" or "cuda"')

    def fit(self, panel: Panel, rng: np.random.Generator) -> ScaledModel:
        if find_spec("torch") is None:
            raise MissingExtraError(
                f"The method {FILLERS.name_of(self)!r} needs PyTorch, which is not installed. "
                "In a clone of gapweave, run: "
                'pip install ".[neural]"'
            )
        from gapweave.methods.neural.training import require_device, train

        require_device(self.device)
        scaler = Scaler.standard(panel.values)
        scaled = panel.with_values(scaler.apply(panel.values))
        set_aside = self._validation_cells(scaled, rng)
        validation = Examples.of(scaled, set_aside)
        continuous = self.continuous(validation.inputs, scaler, rng)
        validation = with_curve(validation, continuous)
        training_sets = [
            with_curve(part, continuous) for part in self.training_sets(validation.inputs, ~panel.observed, rng)
        ]

        window = max(min(self.window, int(panel.sizes.max())), 2)
        trained = train(self.network(scaled, window), window, training_sets, validation, self, rng)
        calibration = _calibration(trained, validation, panel, scaler) if set_aside.any() else None
        model = NeuralModel(trained, continuous)
        return ScaledModel(scaler, model, notes=self._notes(trained, calibration), calibration=calibration)

    @abstractmethod
    def network(self, panel: Panel, window: int) -> "ImputationNetwork": ...

    def continuous(self, panel: Panel, scaler: Scaler, rng: np.random.Generator) -> RbfModel | None:
        """Fit the continuous function, if the network reads one, to a panel that the scaler has standardised."""
        return None

    def training_sets(self, panel: Panel, real_gaps: Mask, rng: np.random.Generator) -> list[Examples]:
        """Return the sets of examples to train on. By default the network reconstructs the cells that it is given."""
        return [Examples.of(panel)]

    def _validation_cells(self, panel: Panel, rng: np.random.Generator) -> Mask:
        if self.patience is not None:
            cells = practice_gaps(panel, rng, min(_VALIDATION_SHARE, _MOST_VALIDATION_CELLS / panel.observed.sum()))
            if cells.sum() >= _FEWEST_VALIDATION_CELLS:
                return cells
        return np.zeros(panel.values.shape, dtype=bool)

    def _notes(self, trained: "TrainedNetwork", calibration: Calibration | None) -> tuple[str, ...]:
        summary = f"The {FILLERS.name_of(self)} network was trained for {trained.updates:,} updates"
        if trained.stopped_early:
            return (f"{summary}, and stopped when its error on validation cells no longer fell.",)
        if self.patience is not None and calibration is None:
            return (f"{summary}, with no early stopping: there are too few observations to set some aside.",)
        return (f"{summary}, the most that its settings epochs and max_updates allow.",)


def _calibration(trained: "TrainedNetwork", validation: Examples, panel: Panel, scaler: Scaler) -> Calibration:
    trial = Trial(panel, ~np.isnan(validation.targets), scaler.undo(trained.estimate(validation)))
    return Calibration.of_trials(panel, [trial])
