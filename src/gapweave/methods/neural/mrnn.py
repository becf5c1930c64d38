"""M-RNN: interpolation within each column by two small GRUs, then a regression across the columns."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gapweave.core.panel import Floats
from gapweave.methods.neural.network import (
    Arrays,
    ImputationNetwork,
    Weights,
    both_directions,
    gru_step,
    tensor,
    uniform,
    values_and_mask,
    without_diagonal,
)
from gapweave.methods.neural.windows import WindowBatch

_OUTPUT_GAIN = 2.5


@dataclass(frozen=True)
class MrnnNetwork(ImputationNetwork):
    """The GRUs of all columns and both directions run as one batch.

    The paper maps each column's range to [0, 1]. Here the inputs stay standardised and the sigmoids are stretched
    over that range, which gives the same functions and trains in far fewer updates.

    Attributes:
        lowest: (column,) the smallest observed value, which is at most 0 in standardised data.
        span: (column,) the range of the observed values.
    """

    lowest: Floats
    span: Floats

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
            **{name: np.zeros(columns) for name in ("within_bias", "across_bias", "output_bias")},
            **{f"across_{name}": np.zeros((columns, columns)) for name in ("values", "within", "mask")},
            "own": np.ones(columns),
            "output": np.full(columns, _OUTPUT_GAIN),
        }

    def estimates(self, weights: Weights, batch: WindowBatch) -> Tensor:
        """Return the (stage, step, window, column) estimates: first within the columns, then across them."""
        values, mask = values_and_mask(batch.values, weights)
        lowest, span = tensor(self.lowest, weights), tensor(self.span, weights)
        gaps = tensor(batch.time_gaps, weights) / len(values)
        mean = (-lowest / span).clamp(1e-4, 1 - 1e-4)
        at_mean, slope = torch.logit(mean), mean * (1 - mean)
        within = lowest + span * torch.sigmoid(at_mean + self._within_columns(weights, values, mask, gaps))

        # Detaching makes each stage learn from its own error alone, as if the stages were trained in turn.
        own = within.detach()
        across = torch.lerp(own, values, mask) @ without_diagonal(weights["across_values"])
        across = across + own @ weights["across_within"] + (1 - mask) @ weights["across_mask"]
        # Adam moves every weight alike, so a sum over many columns must be damped or it saturates the sigmoids.
        across = own * weights["own"] + across / self.columns**0.5 + weights["across_bias"]
        # With these constants the two sigmoids together start near the identity, however skewed the column is.
        mixed = (torch.sigmoid(across / (_OUTPUT_GAIN * slope * span) - at_mean) - (1 - mean)) / slope
        final = torch.sigmoid(at_mean + mixed * weights["output"] + weights["output_bias"])
        return torch.stack([within, lowest + span * final])

    def estimate(self, weights: Weights, batch: WindowBatch) -> Tensor:
        return self.estimates(weights, batch)[1]

    def loss(self, weights: Weights, batch: WindowBatch, rng: np.random.Generator) -> Tensor:
        targets, has_target = values_and_mask(batch.targets, weights)
        errors = (self.estimates(weights, batch) - targets) * has_target
        return torch.linalg.vector_norm(errors.flatten(1), dim=1).sum() / (has_target.sum() + 1e-5).sqrt()

    def _within_columns(self, weights: Weights, values: Tensor, mask: Tensor, gaps: Tensor) -> Tensor:
        steps, windows, columns = values.shape
        triples = torch.stack([both_directions(values), both_directions(mask), gaps])
        # Each step reads the row before its own, and a constant that carries the bias. Windows go last, where there
        # are enough of them to vectorise over.
        inputs = values.new_zeros(steps, 2 * columns, 4, windows)
        inputs[1:, :, :3] = triples.permute(2, 1, 4, 0, 3).flatten(1, 2)[:-1]
        inputs[:, :, 3] = 1
        state = values.new_zeros(2 * columns, self.hidden, windows)
        outputs = []
        for row in inputs:
            from_state = torch.baddbmm(weights["cell_state_bias"], weights["cell_state"], state)
            state = gru_step(torch.bmm(weights["cell_input"], row), from_state, state, axis=1)
            outputs.append(torch.bmm(weights["within"], state))
        forward, backward = torch.stack(outputs).view(steps, 2, columns, windows).unbind(1)
        return (forward + backward.flip(0)).mT + weights["within_bias"]
