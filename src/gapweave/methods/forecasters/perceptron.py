"""A network with one hidden layer of tanh units (Eq. 2.4), trained by scikit-learn with L-BFGS."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Self

import numpy as np

from gapweave.core.panel import Floats

_LEAST_PENALTY = 1e-4
_PRIOR_PRECISION = 20
_WARNING_FILTERS = Lock()


@dataclass(frozen=True)
class Perceptron:
    """The trained weights as plain arrays, so that a saved model does not depend on scikit-learn's version.

    Attributes:
        hidden_weights: (input, unit)
        hidden_biases: (unit,)
        output_weights: (unit,)
    """

    hidden_weights: Floats
    hidden_biases: Floats
    output_weights: Floats
    output_bias: float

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
        """Minimise the mean squared error plus ``penalty`` times the squared weights. With no targets, predict 0."""
        from sklearn.neural_network import MLPRegressor

        if not len(targets):
            return cls(np.zeros((inputs.shape[1], units)), np.zeros(units), np.zeros(units), 0.0)
        network = MLPRegressor(
            hidden_layer_sizes=(units,),
            activation="tanh",
            solver="lbfgs",
            # scikit-learn weighs its penalty against the sum of the squared errors, not their mean.
            alpha=len(targets) * (_default_penalty(inputs, targets) if penalty is None else penalty),
            max_iter=iterations,
            random_state=int(rng.integers(2**32)),
        ).fit(inputs, targets)
        (hidden_weights, output_weights), (hidden_biases, output_bias) = network.coefs_, network.intercepts_
        return cls(hidden_weights, hidden_biases, output_weights[:, 0], output_bias.item())

    def predict(self, inputs: Floats) -> Floats:
        return np.tanh(inputs @ self.hidden_weights + self.hidden_biases) @ self.output_weights + self.output_bias


@contextmanager
def no_convergence_warning() -> Iterator[None]:
    """Silence scikit-learn's warning that training reached its iteration limit, which is the usual way for it to end.

    Warning filters belong to the whole process. Enter this outside the threads that train; callers take turns.
    """
    from sklearn.exceptions import ConvergenceWarning

    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


def _default_penalty(inputs: Floats, targets: Floats) -> float:
    """Return the penalty that a normal prior on the weights implies, with the noise variance of a linear fit."""
    residuals = targets - inputs @ np.linalg.lstsq(inputs, targets)[0]
    noise = residuals @ residuals / max(len(targets) - inputs.shape[1], 1)
    return max(_PRIOR_PRECISION * noise / len(targets), _LEAST_PENALTY)
