"""The parts that BRITS and MIRNN-CF share. Equation numbers are those of the RBF paper.

Tensors are (direction, step, window, column). Both directions run as one batch, the backward one on reversed
steps, and whatever does not depend on the hidden state is computed for all steps at once.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gapweave.methods.neural.network import (
    Arrays,
    ImputationNetwork,
    Weights,
    both_directions,
    linear_map,
    tensor,
    uniform,
    values_and_mask,
)
from gapweave.methods.neural.windows import WindowBatch


class Step(NamedTuple):
    """The terms of one time step that do not depend on the hidden state."""

    values: Tensor
    missing: Tensor
    state_decay: Tensor
    feature_share: Tensor
    cell_offset: Tensor

    def complete(self, estimate: Tensor) -> Tensor:
        return torch.addcmul(self.values, self.missing, estimate)


@dataclass(frozen=True)
class Bidirectional(ImputationNetwork):
    @abstractmethod
    def estimates(self, weights: Weights, batch: WindowBatch) -> list[Tensor]:
        """Return the intermediate estimates that enter the loss, and then the final estimate."""

    def estimate(self, weights: Weights, batch: WindowBatch) -> Tensor:
        forward, backward = aligned(self.estimates(weights, batch)[-1])
        return (forward + backward) / 2

    def _shared_weights(self, gates: int, rng: np.random.Generator) -> Arrays:
        columns, hidden = self.columns, self.hidden
        weights = {
            **linear_map("state_decay", (2, columns, hidden), rng),
            **linear_map("column_decay", (2, 1, columns), rng, fan_in=columns),
            **linear_map("history", (2, hidden, columns), rng),
            **linear_map("feature", (2, columns, columns), rng),
            **linear_map("share", (2, 2 * columns, columns), rng),
            **linear_map("cell_mask", (2, columns, gates * hidden), rng, fan_in=hidden),
            "cell_values": uniform((2, columns, gates * hidden), hidden, rng),
            "cell_state": uniform((2, hidden, gates * hidden), hidden, rng),
        }
        weights["feature"] *= 1 - np.eye(columns)
        return weights

    def _first_state(self, weights: Weights, batch: WindowBatch) -> Tensor:
        return weights["history"].new_zeros(2, batch.values.shape[1], self.hidden)

    def _steps(self, weights: Weights, batch: WindowBatch) -> list[Step]:
        values, mask = map(both_directions, values_and_mask(batch.values, weights))
        gaps = tensor(batch.time_gaps, weights)
        state_decay = _decay(map_all_steps(weights, "state_decay", gaps))
        column_decay = _decay(gaps * weights["column_decay"][:, None] + weights["column_decay_bias"][:, None])
        feature_share = map_all_steps(weights, "share", torch.cat([column_decay, mask], -1)).sigmoid()
        terms = values, 1 - mask, state_decay, feature_share, map_all_steps(weights, "cell_mask", mask)
        return [Step(*step) for step in zip(*(term.unbind(1) for term in terms), strict=True)]


def map_all_steps(weights: Weights, name: str, inputs: Tensor) -> Tensor:
    return torch.baddbmm(weights[f"{name}_bias"], inputs.flatten(1, 2), weights[name]).unflatten(1, inputs.shape[1:3])


def stacked(stages: Sequence[tuple[Tensor, ...]]) -> list[Tensor]:
    """Turn a tuple of estimates for each time step into one tensor for each kind of estimate."""
    return [torch.stack(stage, 1) for stage in zip(*stages, strict=True)]


def _decay(rate: Tensor) -> Tensor:
    """Return the temporal decay factor of Eq. 7."""
    return torch.exp(-rate.relu())


def aligned(estimate: Tensor) -> tuple[Tensor, Tensor]:
    """Return the forward and the backward estimate, both in time order."""
    forward, backward = estimate.unbind()
    return forward, backward.flip(0)


def inconsistency(estimate: Tensor, weights: Weights, batch: WindowBatch) -> Tensor:
    """Return the mean absolute difference between the series as the two directions complete it."""
    forward, backward = aligned(estimate)
    return ((forward - backward).abs() * tensor(np.isnan(batch.values), weights)).mean()


def summed_step_errors(estimates: list[Tensor], weights: Weights, batch: WindowBatch) -> Tensor:
    """Return the mean absolute error of each time step, summed over the steps, directions and estimates."""
    targets, has_target = values_and_mask(batch.targets, weights)
    targets = both_directions(targets)
    share = both_directions(has_target / (has_target.sum((1, 2), keepdim=True) + 1e-5))
    return torch.stack([(estimate - targets).abs().flatten() @ share.flatten() for estimate in estimates]).sum()
