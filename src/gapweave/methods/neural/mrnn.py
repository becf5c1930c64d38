"""M-RNN: interpolation within each column by two small GRUs, then a regression across the columns."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gapweave.methods.neural.network import (
    Arrays,
    Network,
    Weights,
    both_directions,
    gru_step,
    tensor,
    uniform,
    values_and_mask,
    without_diagonal,
)
from gapweave.methods.neural.windows import Batch


@dataclass(frozen=True)
class MrnnNetwork(Network):
    """Works on values between 0 and 1. The GRUs of all columns and both directions run as one batch."""

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        columns, hidden, grus = self.columns, self.hidden, 2 * self.columns
        recurrent = {
            "cell_input": (grus, 3 * hidden, 4),
            "cell_state": (grus, 3 * hidden, hidden),
            "cell_state_bias": (grus, 3 * hidden, 1),
            "within": (grus, 1, hidden),
        }
        return {
            **{name: uniform(shape, hidden, rng) for name, shape in recurrent.items()},
            "within_bias": np.zeros(columns),
            # The second stage starts by roughly passing the first one through. From random weights, its two
            # sigmoids in a row need many times the updates.
            "across_values": np.zeros((columns, columns)),
            "across_within": 4 * np.eye(columns),
            "across_mask": np.zeros((columns, columns)),
            "across_bias": np.full(columns, -2.0),
            "output": np.full(columns, 8.0),
            "output_bias": np.full(columns, -4.0),
        }

    def within_columns(self, weights: Weights, values: Tensor, mask: Tensor, gaps: Tensor) -> Tensor:
        steps, windows, columns = values.shape
        # A constant input carries the bias. Windows go last, where there are enough of them to vectorise over.
        inputs = torch.stack([both_directions(values), both_directions(mask), gaps, torch.ones_like(gaps)])
        inputs = inputs.permute(2, 1, 4, 0, 3).reshape(steps, 2 * columns, 4, windows)
        state = values.new_zeros(2 * columns, self.hidden, windows)
        # Each step reads the row before its own, so the first reads nothing.
        nothing = torch.cat([torch.zeros_like(inputs[0, :, :3]), inputs[0, :, 3:]], 1)
        outputs = []
        for row in [nothing, *inputs[:-1]]:
            from_state = torch.baddbmm(weights["cell_state_bias"], weights["cell_state"], state)
            state = gru_step(torch.bmm(weights["cell_input"], row), from_state, state, axis=1)
            outputs.append(torch.bmm(weights["within"], state))
        forward, backward = torch.stack(outputs).view(steps, 2, columns, windows).unbind(1)
        return torch.sigmoid((forward + backward.flip(0)).mT + weights["within_bias"])

    def across_columns(self, weights: Weights, values: Tensor, mask: Tensor, within: Tensor) -> Tensor:
        mixed = values @ without_diagonal(weights["across_values"]) + within @ weights["across_within"]
        mixed = torch.sigmoid(mixed + mask @ weights["across_mask"] + weights["across_bias"])
        return torch.sigmoid(mixed * weights["output"] + weights["output_bias"])

    def estimates(self, weights: Weights, batch: Batch) -> tuple[Tensor, Tensor]:
        values, mask = values_and_mask(batch.values, weights)
        within = self.within_columns(weights, values, mask, tensor(batch.time_gaps, weights))
        # Detached, each stage learns from its own error alone, as when they are trained in turn.
        return within, self.across_columns(weights, values, mask, within.detach())

    def estimate(self, weights: Weights, batch: Batch) -> Tensor:
        return self.estimates(weights, batch)[1]

    def loss(self, weights: Weights, batch: Batch, rng: np.random.Generator) -> Tensor:
        targets, asked = values_and_mask(batch.targets, weights)
        errors = (torch.stack(self.estimates(weights, batch)) - targets) * asked
        return torch.linalg.vector_norm(errors.flatten(1), dim=1).sum() / (asked.sum() + 1e-5).sqrt()
