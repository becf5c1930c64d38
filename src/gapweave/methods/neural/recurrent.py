"""BRITS, and MIRNN-CF, which extends it. Equation numbers are those of the RBF paper.

Tensors are (direction, step, window, column). Both directions run as one batch, the backward one on reversed
steps, and whatever does not depend on the hidden state is computed for all steps at once.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gapweave.methods.neural.network import (
    Arrays,
    Network,
    Weights,
    both_directions,
    gru_step,
    linear_map,
    tensor,
    values_and_mask,
    without_diagonal,
)
from gapweave.methods.neural.windows import Batch


class _Inputs(NamedTuple):
    """The terms of a step that are known beforehand."""

    values: Tensor
    missing: Tensor
    state_decay: Tensor
    feature_share: Tensor
    cell_offset: Tensor

    def complete(self, estimate: Tensor) -> Tensor:
        return torch.addcmul(self.values, self.missing, estimate)


@dataclass(frozen=True)
class _Bidirectional(Network):
    @abstractmethod
    def estimates(self, weights: Weights, batch: Batch) -> list[Tensor]:
        """The estimate of each stage, the final one last."""

    def estimate(self, weights: Weights, batch: Batch) -> Tensor:
        forward, backward = _aligned(self.estimates(weights, batch)[-1])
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
            "cell_values": rng.uniform(-1, 1, (2, columns, gates * hidden)) / hidden**0.5,
            "cell_state": rng.uniform(-1, 1, (2, hidden, gates * hidden)) / hidden**0.5,
        }
        weights["feature"] *= 1 - np.eye(columns)
        return weights

    def _steps(self, weights: Weights, batch: Batch) -> list[_Inputs]:
        values, mask = map(both_directions, values_and_mask(batch.values, weights))
        gaps = tensor(batch.time_gaps(), weights)
        state_decay = _decay(_map_all_steps(weights, "state_decay", gaps))
        column_decay = _decay(gaps * weights["column_decay"][:, None] + weights["column_decay_bias"][:, None])
        feature_share = _map_all_steps(weights, "share", torch.cat([column_decay, mask], -1)).sigmoid()
        terms = values, 1 - mask, state_decay, feature_share, _map_all_steps(weights, "cell_mask", mask)
        return [_Inputs(*step) for step in zip(*(term.unbind(1) for term in terms), strict=True)]


@dataclass(frozen=True)
class BritsNetwork(_Bidirectional):
    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        return self._shared_weights(4, rng)

    def estimates(self, weights: Weights, batch: Batch) -> list[Tensor]:
        across = without_diagonal(weights["feature"])
        state = memory = across.new_zeros(2, batch.values.shape[1], self.hidden)
        stages = []
        for step in self._steps(weights, batch):
            state = state * step.state_decay
            history = torch.baddbmm(weights["history_bias"], state, weights["history"])
            feature = torch.baddbmm(weights["feature_bias"], step.complete(history), across)
            final = torch.lerp(history, feature, step.feature_share)
            gates = torch.baddbmm(step.cell_offset, step.complete(final), weights["cell_values"])
            state, memory = _lstm_step(gates.baddbmm_(state, weights["cell_state"]), memory)
            stages.append((history, feature, final))
        return [torch.stack(stage, 1) for stage in zip(*stages, strict=True)]

    def loss(self, weights: Weights, batch: Batch, rng: np.random.Generator) -> Tensor:
        estimates = self.estimates(weights, batch)
        forward, backward = _aligned(estimates[-1])
        disagreement = (forward - backward).abs() * tensor(np.isnan(batch.values), weights)
        return _summed_step_errors(estimates, weights, batch) + 0.1 * disagreement.mean()


@dataclass(frozen=True)
class MirnnNetwork(_Bidirectional):
    held_out: bool

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        columns = self.columns
        weights = {
            **self._shared_weights(3, rng),
            **linear_map("curve", (2, columns, columns), rng, fan_in=2 * columns),
            "row": rng.uniform(-1, 1, (2, columns, columns)) / (2 * columns) ** 0.5,
            "cell_state_bias": rng.uniform(-1, 1, (2, 1, 3 * self.hidden)) / self.hidden**0.5,
        }
        if self.held_out:
            weights["curve"] = weights["row"] = np.stack([np.eye(columns) / 2] * 2)
        return weights

    def estimates(self, weights: Weights, batch: Batch) -> list[Tensor]:
        assert batch.curve is not None
        curve_terms = _map_all_steps(weights, "curve", both_directions(tensor(batch.curve, weights)))
        across = without_diagonal(weights["feature"])
        state = across.new_zeros(2, batch.values.shape[1], self.hidden)
        stages = []
        for step, curve_term in zip(self._steps(weights, batch), curve_terms.unbind(1), strict=True):
            history = torch.baddbmm(weights["history_bias"], state, weights["history"])  # Eq. 2
            with_curve = torch.baddbmm(curve_term, step.complete(history), weights["row"])  # Eqs. 3 and 4
            feature = torch.baddbmm(weights["feature_bias"], step.complete(with_curve), across)  # Eqs. 5 and 6
            final = torch.lerp(with_curve if self.held_out else history, feature, step.feature_share)  # Eq. 9
            state = state * step.state_decay
            from_input = torch.baddbmm(step.cell_offset, step.complete(final), weights["cell_values"])
            from_state = torch.baddbmm(weights["cell_state_bias"], state, weights["cell_state"])
            state = gru_step(from_input, from_state, state, axis=-1)
            stages.append((history, with_curve, feature, final))
        return [torch.stack(stage, 1) for stage in zip(*stages, strict=True)]

    def loss(self, weights: Weights, batch: Batch, rng: np.random.Generator) -> Tensor:
        estimates = self.estimates(weights, batch)
        forward, backward = _aligned(estimates[-1])
        disagreement = (forward - backward).square().mean()
        return (_summed_step_errors(estimates, weights, batch) + disagreement / 5) / len(batch.values)  # Eq. 11


def _map_all_steps(weights: Weights, name: str, inputs: Tensor) -> Tensor:
    return torch.baddbmm(weights[f"{name}_bias"], inputs.flatten(1, 2), weights[name]).unflatten(1, inputs.shape[1:3])


def _decay(rate: Tensor) -> Tensor:
    """Eq. 7."""
    return torch.exp(-rate.relu())


def _lstm_step(gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """The next state and memory, from the write, keep, read and candidate parts along the last axis."""
    switches, candidate = gates.split([3 * memory.shape[-1], memory.shape[-1]], -1)
    write, keep, read = switches.sigmoid().chunk(3, -1)
    memory = torch.addcmul(keep * memory, write, candidate.contiguous().tanh())
    return read * memory.tanh(), memory


def _aligned(estimate: Tensor) -> tuple[Tensor, Tensor]:
    forward, backward = estimate.unbind()
    return forward, backward.flip(0)


def _summed_step_errors(estimates: list[Tensor], weights: Weights, batch: Batch) -> Tensor:
    """The mean absolute error at each step, summed over steps, directions and stages."""
    targets, asked = values_and_mask(batch.targets, weights)
    targets, share = both_directions(targets), both_directions(asked / (asked.sum((1, 2), keepdim=True) + 1e-5))
    return torch.stack([(estimate - targets).abs().flatten() @ share.flatten() for estimate in estimates]).sum()
