"""MIRNN-CF as published, and its held-out variant. Equation numbers are those of the RBF paper."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gapweave.methods.neural.network import (
    Arrays,
    Weights,
    both_directions,
    gru_step,
    linear_map,
    masked_mean,
    tensor,
    uniform,
    values_and_mask,
    without_diagonal,
)
from gapweave.methods.neural.recurrent import (
    Bidirectional,
    Step,
    aligned,
    inconsistency,
    map_all_steps,
    stacked,
    summed_step_errors,
)
from gapweave.methods.neural.windows import WindowBatch

_COPY_GAIN = 0.3
_STAGE_WEIGHT = 0.3
_HELD_OUT_WEIGHT = 0.5


@dataclass(frozen=True)
class _Mirnn(Bidirectional):
    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        bias = uniform((2, 1, 3 * self.hidden), self.hidden, rng)
        return {**self._shared_weights(3, rng), "cell_state_bias": bias}

    def _next_state(self, weights: Weights, step: Step, final: Tensor, state: Tensor) -> Tensor:
        state = state * step.state_decay
        from_input = torch.baddbmm(step.cell_offset, step.complete(final), weights["cell_values"])  # Eq. 10
        from_state = torch.baddbmm(weights["cell_state_bias"], state, weights["cell_state"])
        return gru_step(from_input, from_state, state, axis=-1)


@dataclass(frozen=True)
class PublishedMirnn(_Mirnn):
    """MIRNN-CF as Eqs. 2 to 11 define it. The paper names no norm for Eq. 11, so all its terms are absolute errors."""

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        shape, fan_in = (2, self.columns, self.columns), 2 * self.columns
        row = uniform(shape, fan_in, rng)
        return {**super().initial_weights(rng), **linear_map("curve", shape, rng, fan_in), "row": row}

    def estimates(self, weights: Weights, batch: WindowBatch) -> list[Tensor]:
        curve_terms = map_all_steps(weights, "curve", _curve(weights, batch))
        across = without_diagonal(weights["feature"])
        state = self._first_state(weights, batch)
        stages = []
        for step, curve_term in zip(self._steps(weights, batch), curve_terms.unbind(1), strict=True):
            history = torch.baddbmm(weights["history_bias"], state, weights["history"])  # Eq. 2
            with_curve = torch.baddbmm(curve_term, step.complete(history), weights["row"])  # Eqs. 3 and 4
            feature = torch.baddbmm(weights["feature_bias"], step.complete(with_curve), across)  # Eqs. 5 and 6
            final = torch.lerp(history, feature, step.feature_share)  # Eq. 9
            state = self._next_state(weights, step, final, state)
            stages.append((history, with_curve, feature, final))
        return stacked(stages)

    def loss(self, weights: Weights, batch: WindowBatch, rng: np.random.Generator) -> Tensor:
        estimates = self.estimates(weights, batch)
        mean_errors = summed_step_errors(estimates, weights, batch) / len(batch.values)
        return mean_errors + inconsistency(estimates[-1], weights, batch)  # Eq. 11


@dataclass(frozen=True)
class HeldOutMirnn(_Mirnn):
    """Our variant reads the continuous function only at missing cells, since elsewhere it nearly equals the target."""

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        weights = super().initial_weights(rng)
        weights["state_decay"] = np.abs(weights["state_decay"]) / 100
        weights["state_decay_bias"] *= 0
        for name in ("history", "history_bias", "feature"):
            weights[name] /= 10
        # The biases of the update gates are spread out, so that the units start with memories from short to long.
        weights["cell_state_bias"][..., self.hidden : 2 * self.hidden] += np.linspace(-1, 3, self.hidden)

        # One unit per column starts by carrying its last value forward, which would take most of the training to learn.
        unit = np.arange(min(self.columns, self.hidden))
        update, candidate = unit + self.hidden, unit + 2 * self.hidden
        for name in weights:
            if name.startswith("cell"):
                weights[name][..., np.concatenate([unit, update, candidate])] = 0
        weights["cell_state_bias"][..., update] = -2
        weights["cell_values"][:, unit, candidate] = _COPY_GAIN
        weights["history"][:, unit, unit] = 1 / _COPY_GAIN

        per_column = {"curve_share": 0.7, "curve_share_bias": -2.0, "distance_power": 0.7}
        return weights | {name: np.full(self.columns, value) for name, value in per_column.items()}

    def estimates(self, weights: Weights, batch: WindowBatch) -> list[Tensor]:
        curve_shares = torch.sigmoid(
            _log_distance(weights, batch) * weights["curve_share"] + weights["curve_share_bias"]
        )
        curve_shares = curve_shares * both_directions(tensor(np.isnan(batch.values), weights))
        across = without_diagonal(weights["feature"])
        state = self._first_state(weights, batch)
        stages = []
        for step, curve, share in zip(
            self._steps(weights, batch), _curve(weights, batch).unbind(1), curve_shares.unbind(1), strict=True
        ):
            history = torch.baddbmm(weights["history_bias"], state, weights["history"])
            with_curve = torch.lerp(history, curve, share)
            feature = torch.baddbmm(weights["feature_bias"], step.complete(with_curve), across)
            final = torch.lerp(with_curve, feature, step.feature_share)
            state = self._next_state(weights, step, final, state)
            stages.append((history, feature, final))
        return stacked(stages)

    def estimate(self, weights: Weights, batch: WindowBatch) -> Tensor:
        return _distance_weighted(self.estimates(weights, batch)[-1], weights, batch)

    def loss(self, weights: Weights, batch: WindowBatch, rng: np.random.Generator) -> Tensor:
        *stages, final = self.estimates(weights, batch)
        values, shown = values_and_mask(batch.values, weights)
        targets, held_out = values_and_mask(batch.targets, weights)
        truth, known = values + targets, shown + held_out
        error = (_distance_weighted(final, weights, batch) - truth).abs()
        stage_errors = (torch.stack(stages) - both_directions(truth)).abs().sum(0)
        return (
            masked_mean(error, known)
            + _HELD_OUT_WEIGHT * masked_mean(error, held_out)
            + _STAGE_WEIGHT * masked_mean(stage_errors, both_directions(known))
        )


def _curve(weights: Weights, batch: WindowBatch) -> Tensor:
    assert batch.curve is not None
    return both_directions(tensor(batch.curve, weights))


def _log_distance(weights: Weights, batch: WindowBatch) -> Tensor:
    """Return the log time since each direction last saw the column. If it has not yet, a window's length is added."""
    mask = both_directions(tensor(~np.isnan(batch.values), weights))
    unseen = mask.cumsum(1) == mask
    return (tensor(batch.time_gaps, weights).clamp(min=1) + unseen * len(batch.values)).log()


def _distance_weighted(estimate: Tensor, weights: Weights, batch: WindowBatch) -> Tensor:
    """Average both directions with inverse distance weights. Their power is learned; 1 gives linear interpolation."""
    forward, backward = aligned(estimate)
    behind, ahead = aligned(_log_distance(weights, batch))
    return torch.lerp(backward, forward, torch.sigmoid((ahead - behind) * weights["distance_power"]))
