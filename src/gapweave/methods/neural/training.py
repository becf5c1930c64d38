"""Training a network, and running a trained network over a panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import torch

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Indices
from gapweave.core.progress import track
from gapweave.methods.neural.network import Arrays, ImputationNetwork, Weights
from gapweave.methods.neural.windows import PADDING, Examples, WindowBatch, window_rows

if TYPE_CHECKING:
    from gapweave.methods.neural.base import NeuralMethod

_UPDATES_PER_CHECK = 50
_CHECKED_WINDOWS = 256
_WARM_UP_SHARE = 0.03
_FILL_OVERLAP = 4
_CELLS_PER_PASS = 200_000


@dataclass(frozen=True)
class TrainedNetwork:
    """A network with its weights. It fills on the CPU wherever it was trained, so a saved one fills alike anywhere.

    Attributes:
        updates: How many updates were made.
        stopped_early: Whether the error on the validation cells had stopped falling by then.
    """

    network: ImputationNetwork
    weights: Arrays
    window: int
    updates: int
    stopped_early: bool

    def estimate(self, examples: Examples) -> Floats:
        """Average each cell's estimates from overlapping windows, with most weight where it is near the middle."""
        weights = _on_device(self.weights, "cpu")
        panel = examples.inputs
        rows = window_rows(panel.offsets, self.window, max(self.window // _FILL_OVERLAP, 1))
        step = np.arange(self.window)
        taper = np.minimum(step + 1.0, self.window - step)[:, None]
        totals, shares = np.zeros(panel.values.shape), np.zeros((panel.rows, 1))
        for part in track("Filling", _passes(rows, self.network)):
            estimates = _estimate(self.network, weights, examples.batch(part))
            for rows_at_step, estimate, share in zip(part, estimates, taper, strict=True):
                real = rows_at_step != PADDING
                totals[rows_at_step[real]] += share * estimate[real]
                shares[rows_at_step[real]] += share
        return totals / shares


def require_device(name: str) -> None:
    try:
        torch.ones(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OptionError(f'PyTorch cannot use the device {name!r} here. Try "cpu".') from error


@torch.enable_grad()
def train(
    network: ImputationNetwork,
    window: int,
    training_sets: Sequence[Examples],
    validation: Examples,
    settings: "NeuralMethod",
    rng: np.random.Generator,
) -> TrainedNetwork:
    """Minimise the network's loss with Adam. Each epoch takes the next of the training sets.

    If ``validation`` has any targets, keep the weights with the lowest error on them, and stop early once that error
    no longer falls.
    """
    weights = _on_device(network.initial_weights(rng), settings.device)
    optimiser = torch.optim.Adam([weight.requires_grad_() for weight in weights.values()], fused=True)
    windows = window_rows(training_sets[0].inputs.offsets, window, window).shape[1]
    batches_per_epoch = -(-windows // settings.batch)
    planned = settings.epochs * batches_per_epoch
    planned = min(planned, settings.max_updates or planned)
    batches = _shuffled_batches(training_sets, window, settings.batch, batches_per_epoch, rng)
    checks = _validation_batches(validation, network, window, rng)

    best, least_error, checks_without_gain = weights, np.inf, 0
    for update in track("Training", range(1, planned + 1)):
        share = _annealed(update, planned) if settings.anneal else 1
        optimiser.param_groups[0]["lr"] = share * settings.learning_rate
        optimiser.zero_grad()
        network.loss(weights, next(batches), rng).backward()
        optimiser.step()
        if checks and (update % _UPDATES_PER_CHECK == 0 or update == planned):
            error = sum(_total_error(network, weights, check) for check in checks)
            checks_without_gain += 1
            if error < least_error:
                best = {name: weight.detach().clone() for name, weight in weights.items()}
                least_error, checks_without_gain = error, 0
            if checks_without_gain == settings.patience:
                break
    arrays = {name: weight.detach().cpu().numpy() for name, weight in best.items()}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise OptionError(f"Training diverged with a learning_rate of {settings.learning_rate:g}. Try a lower one.")
    return TrainedNetwork(network, arrays, window, update, stopped_early=update < planned)


def _annealed(update: int, planned: int) -> float:
    """Return the fraction of the peak learning rate to use: a linear warm-up, and then a linear decay to zero."""
    return min(update / (_WARM_UP_SHARE * planned), 1 - (update - 1) / planned)


def _shuffled_batches(
    training_sets: Sequence[Examples], window: int, batch: int, batches_per_epoch: int, rng: np.random.Generator
) -> Iterator[WindowBatch]:
    for examples in cycle(training_sets):
        rows = rng.permutation(window_rows(examples.inputs.offsets, window, window, rng), axis=1)
        yield from map(examples.batch, np.array_split(rows, batches_per_epoch, axis=1))


def _validation_batches(
    validation: Examples, network: ImputationNetwork, window: int, rng: np.random.Generator
) -> list[WindowBatch]:
    rows = window_rows(validation.inputs.offsets, window, window)
    target_rows = np.flatnonzero(~np.isnan(validation.targets).all(axis=1))
    rows = rows[:, np.flatnonzero(np.isin(rows, target_rows).any(axis=0))]
    return [validation.batch(part) for part in _passes(rng.permutation(rows, axis=1)[:, :_CHECKED_WINDOWS], network)]


def _total_error(network: ImputationNetwork, weights: Weights, batch: WindowBatch) -> float:
    return float(np.abs(_estimate(network, weights, batch) - batch.targets)[~np.isnan(batch.targets)].sum())


def _passes(rows: Indices, network: ImputationNetwork) -> list[Indices]:
    """Split the windows into parts small enough to stay near the processor's cache."""
    size = max(_CELLS_PER_PASS // (len(rows) * (network.columns + network.hidden)), 1)
    return [rows[:, start : start + size] for start in range(0, rows.shape[1], size)]


def _estimate(network: ImputationNetwork, weights: Weights, batch: WindowBatch) -> Floats:
    with torch.inference_mode():
        return network.estimate(weights, batch).cpu().numpy()


def _on_device(arrays: Arrays, device: str) -> Weights:
    return {name: torch.tensor(array, dtype=torch.float32, device=device) for name, array in arrays.items()}
