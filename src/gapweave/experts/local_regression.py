"""Regression on the same row, refitted as time goes on. It suits relations between columns that drift."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from gapweave.core.panel import Floats
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.experts.row_regression import first_fill

if TYPE_CHECKING:
    from gapweave.ensemble.causal import CausalQuery

_HALF_STRETCH, _CAUSAL_SPAN = 160, 300
_PRIOR_ROWS = 60
# Departures from similar seasons are smaller than those from the baseline, by about this share of their variance.
_SEASONAL_SHARE = 0.3


@dataclass(frozen=True)
class LocalRegression(Expert):
    """Its fields are the covariances of the levels and of the changes, from which a stream's regressions start."""

    levels: Floats | None = None
    changes: Floats | None = None

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        if training.panel.columns == 1:
            return None
        departures = training.shared(first_fill).departures
        floor = 1e-9 * np.eye(departures.shape[1])
        return cls(*(part.T @ part / len(departures) + floor for part in (departures, np.diff(departures, axis=0))))

    def fill(self, query: FillQuery) -> None:
        changes = np.diff(query.guess, axis=0, prepend=query.guess[:1])
        changes[query.panel.offsets[:-1]] = 0
        for name, examples in (("local levels", query.guess), ("local changes", changes)):
            query.estimates[name] = query.at(query.bridge.complete(locally_explained(query.guess, examples)))

    def fill_causally(self, query: "CausalQuery") -> None:
        assert self.levels is not None
        assert self.changes is not None
        guess, guides = query.guess, query.shared_guides

        def explained(name: str, values: Floats, covariance: Floats) -> Floats:
            return query.explained(name, values, _PRIOR_ROWS * covariance, _CAUSAL_SPAN)

        centre = query.means("centre", guess, (_CAUSAL_SPAN,))[0]
        typical = query.own_guides.get("similar seasons", centre)
        residual = query.panel.values - typical
        residual = np.where(query.observed, residual, query.means("surprise", residual, (3,), prior_weight=0.02)[0])
        changes = explained("local changes", guess - query.earlier[1], self.changes)
        guides["local levels"] = centre + explained("local levels", guess - centre, self.levels)
        guides["local changes"] = query.past.total("local path", changes)
        guides["local surprises"] = typical + explained("local surprises", residual, _SEASONAL_SHARE * self.levels)


def locally_explained(guess: Floats, examples: Floats) -> Floats:
    """Each cell of the complete ``guess`` from the rest of its row, as the nearby rows of ``examples`` relate."""
    rows, columns = guess.shape
    count = -(-rows // _HALF_STRETCH)

    def in_stretches(values: Floats) -> Floats:
        padded = np.pad(values, ((0, count * _HALF_STRETCH - rows), (0, 0)), mode="reflect")
        return padded.reshape(count, _HALF_STRETCH, columns)

    def at_joints(per_stretch: Floats) -> Floats:
        """Sums over the stretches on both sides of each joint, with the next ones out at half weight."""
        padded = np.pad(per_stretch, ((2, 2), (0, 0), (0, 0)))
        return padded[1:-2] + padded[2:-1] + 0.5 * (padded[:-3] + padded[3:])

    stretches = in_stretches(examples)
    size = at_joints(np.full((count, 1, 1), float(_HALF_STRETCH)))
    mean = at_joints(stretches.sum(axis=1, keepdims=True)) / size
    scatter = at_joints(stretches.transpose(0, 2, 1) @ stretches) - size * mean.transpose(0, 2, 1) * mean
    scatter += _PRIOR_ROWS * (scatter / size).mean(axis=0)
    scatter += np.eye(columns) * (1e-3 * scatter + 1e-9)
    precision = np.linalg.inv(scatter)
    slopes = np.eye(columns) - precision / np.diagonal(precision, axis1=1, axis2=2)[:, None]

    values = in_stretches(guess)
    centre = at_joints(values.sum(axis=1, keepdims=True)) / size
    early, late = (centre[joint] + (values - centre[joint]) @ slopes[joint] for joint in (slice(-1), slice(1, None)))
    progress = np.linspace(0, 1, _HALF_STRETCH, endpoint=False)[:, None]
    return (early + progress * (late - early)).reshape(-1, columns)[:rows]
