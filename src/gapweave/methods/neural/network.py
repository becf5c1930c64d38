"""The interface of the networks, and the tensor operations that they share.

A network is a frozen dataclass of sizes, and its weights are a dictionary passed to it. The layers of `torch.nn`
are not used, since they draw their initial weights from torch's global generator.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gapweave.core.panel import Floats
from gapweave.methods.neural.windows import WindowBatch

Weights = dict[str, Tensor]
Arrays = dict[str, Floats]


@dataclass(frozen=True)
class ImputationNetwork(ABC):
    columns: int
    hidden: int

    @abstractmethod
    def initial_weights(self, rng: np.random.Generator) -> Arrays: ...

    @abstractmethod
    def estimate(self, weights: Weights, batch: WindowBatch) -> Tensor:
        """Return an estimate of every cell, shaped (step, window, column)."""

    @abstractmethod
    def loss(self, weights: Weights, batch: WindowBatch, rng: np.random.Generator) -> Tensor:
        """Return the scalar loss that training minimises."""


def uniform(shape: tuple[int, ...], fan_in: int, rng: np.random.Generator) -> Floats:
    """Draw initial weights uniformly within plus and minus 1 / sqrt(fan_in)."""
    return rng.uniform(-1, 1, shape) / fan_in**0.5


def linear_map(name: str, shape: tuple[int, ...], rng: np.random.Generator, fan_in: int | None = None) -> Arrays:
    """Draw an initial (..., input, output) matrix and its (..., 1, output) bias."""
    *stack, inputs, outputs = shape
    shapes = {name: shape, f"{name}_bias": (*stack, 1, outputs)}
    return {part: uniform(size, fan_in or inputs, rng) for part, size in shapes.items()}


def tensor(array: np.ndarray, weights: Weights) -> Tensor:
    """Convert the array to a tensor with the precision and on the device of the weights."""
    return torch.from_numpy(array).to(next(iter(weights.values())))


def values_and_mask(array: Floats, weights: Weights) -> tuple[Tensor, Tensor]:
    """Return the array with 0 in place of NaN, and a mask that is 1 at its observed cells."""
    return tensor(array, weights).nan_to_num(), tensor(~np.isnan(array), weights)


def masked_mean(errors: Tensor, mask: Tensor) -> Tensor:
    return (errors * mask).sum() / (mask.sum() + 1e-5)


def without_diagonal(matrix: Tensor) -> Tensor:
    return matrix * (1 - torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device))


def both_directions(steps: Tensor) -> Tensor:
    """Stack a (step, ...) tensor and its reverse into a (direction, step, ...) tensor."""
    return torch.stack([steps, steps.flip(0)])


def gru_step(from_input: Tensor, from_state: Tensor, state: Tensor, axis: int) -> Tensor:
    """Return a GRU's next state. Both linear maps hold the reset, update and candidate gates along ``axis``."""
    sizes = [2 * state.shape[axis], state.shape[axis]]
    input_gates, input_candidate = from_input.split(sizes, axis)
    state_gates, state_candidate = from_state.split(sizes, axis)
    reset, update = (input_gates + state_gates).sigmoid_().chunk(2, axis)
    return torch.lerp(torch.addcmul(input_candidate, reset, state_candidate).tanh_(), state, update)
