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
from gapweave.methods.neural.windows import Exercise
from gapweave.methods.rbf.method import RbfModel
from gapweave.methods.registry import FILLERS

if TYPE_CHECKING:
    from gapweave.methods.neural.network import ImputationNetwork
    from gapweave.methods.neural.training import Trained

_VALIDATION_SHARE = 0.1
_FEWEST_VALIDATION_CELLS = 20
_MOST_VALIDATION_CELLS = 15_000


@dataclass(frozen=True)
class NeuralModel(Model):
    trained: "Trained"
    continuous: RbfModel | None

    def fill(self, panel: Panel) -> Floats:
        return self.trained.estimate(with_curve(Exercise.of(panel), self.continuous))


def with_curve(exercise: Exercise, continuous: RbfModel | None) -> Exercise:
    return exercise if continuous is None else replace(exercise, curve=continuous.curve(exercise.shown))


@dataclass(frozen=True, kw_only=True)
class NeuralMethod(Method):
    """A network trained on windows of the data.

    Attributes:
        window: The rows that the network reads at once.
        hidden: The size of its state.
        epochs: The most passes over the data.
        max_updates: The most updates of the weights, whatever the size of the data; None for no such bound.
        patience: Stop after this many checks, 50 updates apart, that find no lower error on validation cells. None
            sets no cells aside and trains to the end.
        batch: The windows in one update.
        learning_rate: Adam's rate, at its peak if annealed.
        anneal: Raise the rate over the first updates, then lower it steadily to zero.
        device: Where the network is trained, such as "cpu" or "cuda". It fills on the CPU.
    """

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
        validation = Exercise.of(scaled, set_aside)
        continuous = self.continuous(validation.shown, rng)
        validation = with_curve(validation, continuous)
        exercises = [with_curve(part, continuous) for part in self.exercises(validation.shown, ~panel.observed, rng)]

        window = max(min(self.window, int(panel.sizes.max())), 2)
        trained = train(self.network(scaled, window), window, exercises, validation, self, rng)
        calibration = _calibration(trained, validation, panel, scaler) if set_aside.any() else None
        model = NeuralModel(trained, continuous)
        return ScaledModel(scaler, model, notes=self._notes(trained, calibration), calibration=calibration)

    @abstractmethod
    def network(self, panel: Panel, window: int) -> "ImputationNetwork": ...

    def continuous(self, panel: Panel, rng: np.random.Generator) -> RbfModel | None:
        """The source of the continuous function, for a network that reads one."""
        return None

    def exercises(self, panel: Panel, real_gaps: Mask, rng: np.random.Generator) -> list[Exercise]:
        """What the network is trained on."""
        return [Exercise.of(panel)]

    def _validation_cells(self, panel: Panel, rng: np.random.Generator) -> Mask:
        if self.patience is not None:
            cells = practice_gaps(panel, rng, min(_VALIDATION_SHARE, _MOST_VALIDATION_CELLS / panel.observed.sum()))
            if cells.sum() >= _FEWEST_VALIDATION_CELLS:
                return cells
        return np.zeros(panel.values.shape, dtype=bool)

    def _notes(self, trained: "Trained", calibration: Calibration | None) -> tuple[str, ...]:
        summary = f"The {FILLERS.name_of(self)} network was trained for {trained.updates:,} updates"
        if trained.stopped_early:
            return (f"{summary}, and stopped when its error on validation cells no longer fell.",)
        if self.patience is not None and calibration is None:
            return (f"{summary}, with no early stopping: there are too few observations to set some aside.",)
        return (f"{summary}, the most that its settings epochs and max_updates allow.",)


def _calibration(trained: "Trained", validation: Exercise, panel: Panel, scaler: Scaler) -> Calibration:
    trial = Trial(panel, ~np.isnan(validation.targets), scaler.undo(trained.estimate(validation)))
    return Calibration.of_trials(panel, [trial])
