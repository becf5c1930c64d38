"""A small network that weighs candidate corrections by their context, trained for the least absolute error.

It is written on NumPy because the default method needs no torch, and no library network has this gated output.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.ensemble.settings import NetworkSettings

_WARM_UP_STEPS = 20
_MOMENTUM = 0.9
_BIAS_RATE = 9e-3
# The loss is quadratic within this distance of zero, which steadies the last steps.
_SMOOTHING = 0.1
# The largest error, in expected errors, that the spreads take at face value.
_LARGEST_ERROR = 15


@dataclass(frozen=True)
class NetworkInputs:
    """What the network reads, in single precision.

    Attributes:
        inputs: (case, input), of about unit size.
        candidates: (case, candidate) the corrections to weigh.
        kind: (case,) a category with a learned bias, such as the column.
    """

    inputs: Floats
    candidates: Floats
    kind: Indices

    def __getitem__(self, chosen: Indices | slice) -> "NetworkInputs":
        return NetworkInputs(self.inputs[chosen], self.candidates[chosen], self.kind[chosen])


@dataclass(frozen=True)
class Network:
    """Two rectified layers give one gate a candidate, and the correction is the sum of the gated candidates.

    Two further outputs are the logarithms of its spreads, relative to a half.
    """

    first: Floats
    second: Floats
    kind_bias: Floats
    second_bias: Floats
    gates: Floats
    gate_bias: Floats

    @classmethod
    def fit(
        cls,
        cases: NetworkInputs,
        target: Floats,
        importance: Floats,
        training: Indices,
        kinds: int,
        settings: NetworkSettings,
        rng: np.random.Generator,
    ) -> Self:
        """Train on the ``training`` cases. The gates start shut, so an untrained network corrects nothing."""
        inputs, gates, (wide, narrow) = cases.inputs.shape[1], cases.candidates.shape[1] + 2, settings.sizes
        batch = min(max(len(training) // settings.fewest_batches, 64), settings.largest_batch)
        steps = min(settings.most_cases, settings.most_epochs * len(training)) // batch
        hidden = rng.normal(0, inputs**-0.5, (inputs, wide)), rng.normal(0, (2 / wide) ** 0.5, (wide, narrow))
        others = np.zeros((kinds, wide)), np.zeros(narrow), np.zeros((narrow, gates)), np.zeros(gates)
        parameters: list[Floats] = [part.astype(np.float32) for part in (*hidden, *others)]
        network = cls(*parameters)
        means, squares = ([np.zeros_like(part) for part in parameters] for _ in range(2))
        order = np.concatenate([rng.permutation(training) for _ in range(steps * batch // len(training) + 1)])
        for step in range(steps):
            chosen = order[step * batch : (step + 1) * batch]
            gradients = network.gradients(cases[chosen], target[chosen], importance[chosen])
            pace = min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
            for mean, gradient in zip(means, gradients, strict=True):
                mean += (1 - _MOMENTUM) * (gradient - mean)
            # Orthogonalised steps (Muon) for the hidden layers reach in a few hundred steps what Adam does in more.
            for part, mean in zip(parameters[:2], means, strict=False):
                part *= 1 - pace * settings.hidden_rate * settings.weight_decay
                part -= pace * settings.hidden_rate * _orthogonalised(mean)
            for place, rate in enumerate([_BIAS_RATE, *[settings.gate_rate] * 3], 2):
                squares[place] += 0.01 * (gradients[place] ** 2 - squares[place])
                size = pace * rate * (1 - 0.99 ** (step + 1)) ** 0.5
                parameters[place] -= size * means[place] / (np.sqrt(squares[place]) + 1e-8)
        return network

    def in_double_precision(self) -> "Network":
        return Network(*(part.astype(float) for part in vars(self).values()))

    def predict(self, cases: NetworkInputs) -> Floats:
        """(3, case) the correction, and its spreads below and above."""
        # Small batches stay in the processor's cache.
        parts = [self._forward(cases[start : start + 2048])[2] for start in range(0, len(cases.kind), 2048)]
        return np.concatenate([np.empty((3, 0), np.float32), *parts], axis=1)

    def gradients(self, cases: NetworkInputs, target: Floats, importance: Floats) -> list[Floats]:
        """In the order of the fields: of the correction's Huber loss, and the spreads' Tweedie loss on its errors."""
        first, second, output = self._forward(cases)
        error, importance = output[0] - target, importance / len(target)
        pull = np.clip(error / _SMOOTHING, -1, 1) * importance
        root, sides = np.sqrt(output[1:]), np.clip([error, -error], 0, _LARGEST_ERROR)
        at_gates = np.empty((len(target), len(self.gate_bias)), first.dtype)
        np.multiply(pull[:, None], cases.candidates, out=at_gates[:, :-2])
        at_gates[:, -2:] = ((root - sides / root) * importance).T
        at_second = at_gates @ self.gates.T
        at_second *= second > 0
        at_first = at_second @ self.second.T
        at_first *= first > 0
        of_kind = (np.arange(len(self.kind_bias))[:, None] == cases.kind).astype(at_first.dtype)
        hidden = [cases.inputs.T @ at_first, first.T @ at_second]
        return [*hidden, of_kind @ at_first, at_second.sum(axis=0), second.T @ at_gates, at_gates.sum(axis=0)]

    def _forward(self, cases: NetworkInputs) -> tuple[Floats, Floats, Floats]:
        first = cases.inputs @ self.first
        first += self.kind_bias[cases.kind]
        second = np.maximum(first, 0, out=first) @ self.second
        second += self.second_bias
        gates = np.maximum(second, 0, out=second) @ self.gates
        gates += self.gate_bias
        spreads = np.exp(np.clip(gates[:, -2:].T, -5, 3)) / 2
        return first, second, np.vstack([np.einsum("ij,ij->i", gates[:, :-2], cases.candidates), spreads])


def _orthogonalised(matrix: Floats) -> Floats:
    """The matrix with its singular values pushed towards 1, by Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (float(np.linalg.norm(matrix)) + 1e-12)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * (gram @ gram) - 4.775 * gram) @ matrix
    return matrix


def best_shrinkage(correction: Floats, target: Floats, importance: Floats) -> float:
    """Find the share of a correction that gives the least absolute error on cases that it was not trained on."""
    shares = np.linspace(0, 1, 11)
    return float(shares[np.argmin([np.abs(target - share * correction) @ importance for share in shares])])
