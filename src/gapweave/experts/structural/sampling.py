"""Drawing sets of variances from their posterior, by adaptive multiple importance sampling.

Each round draws from a normal proposal, weighs all the draws so far against the mixture of all the proposals, and
fits the next proposal to them. Several windows each have a posterior of their own, and the target is their mean.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.experts.structural.components import component_count, contrast_covariances, variance_sets
from gapweave.experts.structural.conditioning import LikelihoodTerms, Precisions, complete_terms
from gapweave.experts.structural.forms import FORMS, Forms, posterior_weights
from gapweave.experts.structural.interventions import interventions
from gapweave.experts.structural.windows import Windows

_ROUNDS = 3
# A short window is cheap to evaluate, and its posterior is wide, so it gets more draws.
_DRAWN_READINGS, _FEWEST_DRAWS, _MOST_DRAWS = 2400, 32, 96
_POOLED_DRAWS = 64
_DRAWS_PER_KEPT_SET, _MOST_KEPT_SETS = 3, 32
# The weights that a proposal is fitted to are flattened until they are worth this many equal ones.
_LEAST_EFFECTIVE_DRAWS = 8
# A proposal's covariance is shrunk towards a wide diagonal one, which counts as this many draws.
_PRIOR_DRAWS = 6
# In the prior that the windows share, the wide prior counts as this many windows.
_PRIOR_WINDOWS, _EM_STEPS = 4, 20
# The first round's best set is a rough judge, so only gross outliers and shifts are kept from the sampler.
_OUTLIER_THRESHOLD_FACTOR = 1.5


def sample_sets(
    batches: list[Windows], periods: tuple[float, ...], rng: np.random.Generator, effort: int
) -> tuple[Floats, Floats]:
    """Return (set, component) variances, and the (set, form) log prior under which a window should weigh them.

    The prior undoes the sampling, so the likelihood of the fitted window is not counted twice when it is used again.
    """
    dimensions, windows = component_count(periods), sum(map(len, batches))
    if not windows:
        scores = rng.standard_normal((_MOST_KEPT_SETS, dimensions))
        return variance_sets(scores, periods), np.zeros((len(scores), FORMS))
    data = [_WindowGroup.of(batch, periods) for batch in batches]
    alone = int(np.clip(_DRAWN_READINGS // len(data[0].times), _FEWEST_DRAWS, _MOST_DRAWS))
    draws = _POOLED_DRAWS if windows > 1 else effort * alone

    proposals, scores = [_Proposal(np.zeros(dimensions), np.eye(dimensions))], np.empty((0, dimensions))
    likelihoods = np.empty((0, windows, FORMS))
    for number in range(_ROUNDS):
        scores = np.concatenate([scores, drawn := proposals[-1].draw(draws, rng)])
        sets = variance_sets(drawn, periods)
        found = [batch.log_likelihoods(sets) for batch in data]
        if number == 0:
            for place, batch in enumerate(data):
                if cleaned := batch.cleaned(sets, found[place].max(axis=2).argmax(axis=0)):
                    data[place], found[place] = cleaned, cleaned.log_likelihoods(sets)
        likelihoods = np.concatenate([likelihoods, np.concatenate(found, axis=1)])
        densities = [proposal.log_density(scores) for proposal in proposals]
        log_prior, weights = _shared_prior(densities[0] - np.logaddexp.reduce(densities), likelihoods)
        proposals.append(_Proposal.fit(scores, weights))

    kept, chance = _thinned(weights, min(draws * windows // _DRAWS_PER_KEPT_SET, _MOST_KEPT_SETS))
    return variance_sets(scores[kept], periods), log_prior[kept] - np.log(chance)[:, None]


@dataclass(frozen=True)
class _WindowGroup:
    """Windows with the same times, in parts that have equally many gaps."""

    times: Floats
    covariances: Floats
    parts: list[Forms]

    @classmethod
    def of(cls, windows: Windows, periods: tuple[float, ...]) -> Self:
        windows = windows.without_empty_places()
        parts = [Forms.of(part.values) for part in windows.by_gap_count(_MOST_DRAWS)]
        return cls(windows.times, contrast_covariances(windows.times, periods), parts)

    def log_likelihoods(self, sets: Floats) -> Floats:
        terms: list[LikelihoodTerms]
        if any(np.isnan(part.values).any() for part in self.parts):
            precisions = Precisions.of(self.covariances, sets)
            terms = [precisions.given(part.values) for part in self.parts]
        else:
            terms = [complete_terms(self.covariances, sets, part.values) for part in self.parts]
        return np.concatenate([part.log_likelihoods(own) for part, own in zip(self.parts, terms, strict=True)], axis=1)

    def cleaned(self, sets: Floats, best: Indices) -> Self | None:
        """Take out the gross outliers and shifts by each window's best set. Return None if there are none."""
        best_sets, set_of_window = np.unique(best, return_inverse=True)
        matrices = Precisions.of(self.covariances, sets[best_sets]).matrices
        owners = np.split(set_of_window, np.cumsum([len(part.values) for part in self.parts])[:-1])
        effects = [
            np.add(*interventions(matrices[own], part, self.times, _OUTLIER_THRESHOLD_FACTOR))
            for part, own in zip(self.parts, owners, strict=True)
        ]
        parts = [replace(part, values=part.values - own) for part, own in zip(self.parts, effects, strict=True)]
        return replace(self, parts=parts) if any(own.any() for own in effects) else None


@dataclass(frozen=True)
class _Proposal:
    """A proposal, by its mean and the lower Cholesky factor of its covariance."""

    mean: Floats
    factor: Floats

    @classmethod
    def fit(cls, scores: Floats, weights: Floats) -> Self:
        while (effective := 1 / (weights @ weights)) < _LEAST_EFFECTIVE_DRAWS:
            weights = (weights + 1e-300) ** 0.8
            weights /= weights.sum()
        mean = weights @ scores
        covariance = ((scores - mean).T * weights) @ (scores - mean)
        wide = np.diag((1 + covariance.diagonal()) / 2)
        return cls(
            mean, np.linalg.cholesky((effective * covariance + _PRIOR_DRAWS * wide) / (effective + _PRIOR_DRAWS))
        )

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw in antithetic pairs."""
        half = rng.standard_normal((count // 2, len(self.mean))) @ self.factor.T
        return self.mean + np.concatenate([half, -half])

    def log_density(self, scores: Floats) -> Floats:
        """Return the log density, up to a constant."""
        whitened = np.linalg.solve(self.factor, (scores - self.mean).T)
        return -np.log(self.factor.diagonal()).sum() - (whitened**2).sum(axis=0) / 2


def _shared_prior(log_importance: Floats, likelihoods: Floats) -> tuple[Floats, Floats]:
    """Return the (set, form) log of the empirical Bayes prior, and (set,) the windows' mean posterior under it.

    It is estimated by EM. A single window has no others to learn from, and keeps the wide prior.
    """
    importance = np.exp(log_importance - log_importance.max()) + 1e-300
    prior = wide = np.tile(importance[:, None] / (FORMS * importance.sum()), FORMS)
    others = likelihoods.shape[1] - 1
    for _ in range(_EM_STEPS if others else 1):
        posterior = posterior_weights(np.log(prior), likelihoods).mean(axis=1)
        prior = (others * posterior + _PRIOR_WINDOWS * wide) / (others + _PRIOR_WINDOWS)
    return np.log(prior), posterior.sum(axis=1)


def _thinned(weights: Floats, count: int) -> tuple[Indices, Floats]:
    """Choose so many distinct draws by systematic sampling. Return them, and the chance that each had."""
    heaviest = np.sort(weights + 1e-300)[::-1]
    # The heaviest draws are certain. The others share the remaining places in proportion to their weights.
    per_place = np.cumsum(heaviest[::-1])[::-1][:count] / np.arange(count, 0, -1)
    chances = np.minimum((weights + 1e-300) / per_place.min(), 1)
    kept = np.unique(np.searchsorted(np.cumsum(chances), np.arange(count) + 0.5))
    return kept, chances[kept]
