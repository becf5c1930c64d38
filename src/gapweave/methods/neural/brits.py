"""BRITS, without its classification head."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gapweave.methods.neural.network import Arrays, Weights, tensor, without_diagonal
from gapweave.methods.neural.recurrent import Bidirectional, aligned, stacked, summed_step_errors
from gapweave.methods.neural.windows import WindowBatch


@dataclass(frozen=True)
class BritsNetwork(Bidirectional):
    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        return self._shared_weights(4, rng)

    def estimates(self, weights: Weights, batch: WindowBatch) -> list[Tensor]:
        across = without_diagonal(weights["feature"])
        state = memory = self._first_state(weights, batch)
        stages = []
        for step in self._steps(weights, batch):
            state = state * step.state_decay
            history = torch.baddbmm(weights["history_bias"], state, weights["history"])
            feature = torch.baddbmm(weights["feature_bias"], step.complete(history), across)
            final = torch.lerp(history, feature, step.feature_share)
            gates = torch.baddbmm(step.cell_offset, step.complete(final), weights["cell_values"])
            state, memory = _lstm_step(gates.baddbmm_(state, weights["cell_state"]), memory)
            stages.append((history, feature, final))
        return stacked(stages)

    def loss(self, weights: Weights, batch: WindowBatch, rng: np.random.Generator) -> Tensor:
        estimates = self.estimates(weights, batch)
        forward, backward = aligned(estimates[-1])
        disagreement = (forward - backward).abs() * tensor(np.isnan(batch.values), weights)
        return summed_step_errors(estimates, weights, batch) + 0.1 * disagreement.mean()


def _lstm_step(gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """The next state and memory, from the write, keep, read and candidate parts along the last axis."""
    switches, candidate = gates.split([3 * memory.shape[-1], memory.shape[-1]], -1)
    write, keep, read = switches.sigmoid().chunk(3, -1)
    memory = torch.addcmul(keep * memory, write, candidate.contiguous().tanh())
    return read * memory.tanh(), memory
