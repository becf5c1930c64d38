"""Direct multi-step forecasts: one ridge regression for each step ahead, shared by all columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Mask
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.ensemble.query import Query

_FOLDS, _STRETCHES = 5, 15
_PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)


@dataclass(frozen=True)
class DirectRegression(Expert):
    """Ridge regressions on the regressors that earlier experts add to the query. They are fitted in ``validate``.

    Attributes:
        known: The drivers, which it need not learn to forecast.
        slopes: (regressor, step) of the change since the last value.
    """

    known: Mask
    slopes: Floats | None = None

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls(training.known)

    def forecast(self, query: ForecastQuery) -> None:
        assert self.slopes is not None
        _answer(query, _regressors(query) @ self.slopes)

    def validate(self, query: Query, rng: np.random.Generator) -> Self:
        assert isinstance(query, ForecastQuery)
        within_group = query.ahead.room[query.origins, None] >= 2 * query.horizon - 1
        weights = (query.scored.mean(axis=1) * within_group * ~self.known).astype(np.float32) ** 2
        changes = _by_case(query.guess[query.future] - query.last)
        slopes, out_of_fold = fit_direct(_regressors(query), changes, weights.ravel())
        _answer(query, out_of_fold)
        return type(self)(self.known, slopes)


def _by_case(values: Floats) -> Floats:
    """Rearrange (origin, any, column) values into one row for each origin and column."""
    return values.transpose(0, 2, 1).reshape(-1, values.shape[1])


def _regressors(query: ForecastQuery) -> Floats:
    parts = query.changes, query.last, np.ones_like(query.last), *query.regressors
    return _by_case(np.concatenate(parts, axis=1, dtype=np.float32))


def _answer(query: ForecastQuery, changes: Floats) -> None:
    query.estimates["direct"] = query.last + changes.reshape(len(query.last), -1, query.horizon).transpose(0, 2, 1)


def fit_direct(features: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Ridge coefficients, and every case's prediction by a fit without its stretch of time.

    The cases, which are the rows of all three arrays, are in order of time.
    """
    fold = np.arange(len(features)) * _STRETCHES // len(features) % _FOLDS
    folds = [np.flatnonzero(fold == number) for number in range(_FOLDS)]
    both = np.concatenate([features, targets], axis=1)
    predictions = np.zeros_like(targets)
    for _ in range(2):
        # Weighing a case by the inverse of its error turns least squares towards the least absolute error.
        error = np.abs(targets - predictions).mean(axis=1)
        emphasis = weights / (error + 0.3 * error.mean() + 1e-9)
        moments = np.array([(features[rows].T * emphasis[rows]) @ both[rows] for rows in folds], dtype=float)
        coefficients, without_fold = _cross_validated(*np.split(moments, [features.shape[1]], axis=2))
        for rows, unseeing in zip(folds, without_fold.astype(np.float32), strict=True):
            predictions[rows] = features[rows] @ unseeing
    return coefficients.astype(np.float32), predictions


def _cross_validated(grams: Floats, crosses: Floats) -> tuple[Floats, Floats]:
    """From each fold's products, the fit of all folds and the fits without each, under the penalty that tests best."""
    gram, cross = grams.sum(axis=0), crosses.sum(axis=0)
    unit = np.eye(len(gram)) * (np.diag(gram).mean() + 1e-9)
    fits = [np.linalg.solve(gram - grams + penalty * unit, cross - crosses) for penalty in _PENALTIES]
    best = int(np.argmin([(fit * (grams @ fit - 2 * crosses)).sum() for fit in fits]))
    return np.linalg.solve(gram + _PENALTIES[best] * unit, cross), fits[best]
