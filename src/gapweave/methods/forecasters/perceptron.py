"""A network with one hidden layer of tanh units (Eq. 2.4), trained by L-BFGS."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats

_LEAST_PENALTY = 1e-4
_PRIOR_PRECISION = 20


@dataclass(frozen=True)
class Perceptron:
    """Its parameters, end to end: the (input, unit) weights, the units' biases, their output weights, and its bias."""

    parameters: Floats
    units: int

    @classmethod
    def trained(
        cls,
        inputs: Floats,
        targets: Floats,
        units: int,
        penalty: float | None,
        iterations: int,
        rng: np.random.Generator,
    ) -> Self:
        """From Glorot's initialisation. Without any case, it gives 0."""
        from scipy.optimize import minimize

        width = inputs.shape[1]
        first = rng.uniform(-1, 1, width * units) * np.sqrt(6 / (width + units))
        second = rng.uniform(-1, 1, units) * np.sqrt(6 / (units + 1))
        start = np.concatenate([first, np.zeros(units), second, [0]])
        if not len(targets):
            return cls(np.zeros_like(start), units)
        decay = _penalty_for(inputs, targets) if penalty is None else penalty
        found = minimize(
            lambda parameters: cls(parameters, units).loss(inputs, targets, decay),
            start,
            method="L-BFGS-B",
            jac=True,
            options={"maxiter": iterations},
        )
        return cls(found.x, units)

    def layers(self) -> tuple[Floats, Floats, Floats, float]:
        by_unit = self.parameters[:-1].reshape(-1, self.units)
        return by_unit[:-2], by_unit[-2], by_unit[-1], self.parameters[-1]

    def predict(self, inputs: Floats) -> Floats:
        return self._forward(inputs)[1]

    def loss(self, inputs: Floats, targets: Floats, penalty: float) -> tuple[float, Floats]:
        """The mean squared error plus the penalty times the squared weights, and its gradient."""
        first, _, second, _ = self.layers()
        hidden, outputs = self._forward(inputs)
        errors = outputs - targets
        blame = 2 * errors / len(errors)
        inner = (1 - hidden * hidden) * blame
        gradient = (
            (inner @ inputs).T * second + 2 * penalty * first,
            inner.sum(axis=1) * second,
            hidden @ blame + 2 * penalty * second,
            blame.sum(),
        )
        size = np.vdot(first, first) + second @ second
        return float(errors @ errors / len(errors) + penalty * size), np.concatenate(gradient, axis=None)

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The (unit, case) activations, and the outputs."""
        first, biases, second, bias = self.layers()
        hidden = np.tanh(first.T @ inputs.T + biases[:, None])
        return hidden, second @ hidden + bias


def _penalty_for(inputs: Floats, targets: Floats) -> float:
    """What a normal prior on the weights asks for: the noise, as least squares measures it, over the cases."""
    residuals = targets - inputs @ np.linalg.lstsq(inputs, targets)[0]
    noise = residuals @ residuals / max(len(targets) - inputs.shape[1], 1)
    return max(_PRIOR_PRECISION * noise / len(targets), _LEAST_PENALTY)
