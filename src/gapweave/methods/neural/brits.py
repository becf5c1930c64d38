"""BRITS, without its classification head."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gapweave.methods.neural.network import Arrays, Weights, without_diagonal
from gapweave.methods.neural.recurrent import Bidirectional, inconsistency, stacked, summed_step_errors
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
        return summed_step_errors(estimates, weights, batch) + 0.1 * inconsistency(estimates[-1], weights, batch)


def _lstm_step(gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Return the next hidden and cell states. The last axis holds the input, forget, output and candidate gates."""
    sigmoid_gates, candidate = gates.split([3 * memory.shape[-1], memory.shape[-1]], -1)
    input_gate, forget_gate, output_gate = sigmoid_gates.sigmoid().chunk(3, -1)
    memory = torch.addcmul(forget_gate * memory, input_gate, candidate.contiguous().tanh())
    return output_gate * memory.tanh(), memory
