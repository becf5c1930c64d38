"""The two forms in which a window is modelled, its readings and their logarithms, and their likelihoods."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.experts.structural.conditioning import LikelihoodTerms

FORMS = 2
# No model is quite true, so the plain likelihood would favour the best few sets more than they deserve.
_TEMPERING = 0.7


@dataclass(frozen=True)
class Forms:
    """Windows in both forms.

    Attributes:
        values: (window, form, place) less their means. NaN in the gaps.
        means: (window, form).
        log_jacobian: (window, form) what makes the likelihoods of the forms comparable. It is minus infinity for the
            logarithms of a window whose readings are not all positive.
        contrasts: (window,) the number of readings less one.
        largest: (window,) the largest reading, or 1 where the logarithms are ruled out.
    """

    values: Floats
    means: Floats
    log_jacobian: Floats
    contrasts: Indices
    largest: Floats

    @classmethod
    def of(cls, readings: Floats) -> Self:
        """Transform (window, place) readings."""
        count, positive = (~np.isnan(readings)).sum(axis=1), np.fmin.reduce(readings, axis=1) > 0
        argument = np.where(positive[:, None], readings, 0 * readings + 1)
        values = np.stack([readings, np.log(argument)], axis=1)
        means = np.nansum(values, axis=2) / count[:, None]
        log_jacobian = np.zeros_like(means)
        log_jacobian[:, 1] = np.where(positive, -(count - 1) * means[:, 1], -np.inf)
        return cls(values - means[..., None], means, log_jacobian, count - 1, np.fmax.reduce(argument, axis=1))

    @property
    def least_squares(self) -> Floats:
        """(window, form) the size below which a sum of whitened squares is rounding error."""
        return 1e-12 * np.nansum(self.values**2, axis=2) + 1e-300

    def log_likelihoods(self, terms: LikelihoodTerms) -> Floats:
        """Return (set, window, form) tempered log likelihoods, with the level and the overall scale integrated out."""
        fit = self.contrasts[:, None] * np.log(np.maximum(terms.squares, self.least_squares))
        return _TEMPERING * (self.log_jacobian - (terms.log_determinant[..., None] + fit) / 2)

    def undo(self, values: Floats) -> Floats:
        """Bring (..., window, form, gap) values back to the units of the readings.

        Beyond the largest reading the exponential continues as a straight line, so that growth cannot run away.
        """
        values, limit = values + self.means[..., None], self.largest[:, None]
        excess = values[..., 1, :] - np.log(limit)
        values[..., 1, :] = limit * (np.exp(np.minimum(excess, 0)) + np.maximum(excess, 0))
        return values


def posterior_weights(log_prior: Floats, log_likelihoods: Floats) -> Floats:
    """Return (set, window, form) weights that sum to 1 in each window, from a (set, form) prior."""
    logs = log_prior[:, None] + log_likelihoods
    weights = np.exp(logs - logs.max(axis=(0, 2), keepdims=True))
    return weights / weights.sum(axis=(0, 2), keepdims=True)
