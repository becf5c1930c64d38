"""Borrowing from the same phase of other seasons, and most from the seasons that look like this one."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np

from gapweave.core.correlation import partner_weights
from gapweave.core.filters import Direction
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.features import UNFAMILIAR
from gapweave.ensemble.filling import FillQuery
from gapweave.experts.row_regression import first_fill

if TYPE_CHECKING:
    from gapweave.ensemble.causal import CausalQuery

# How many of the shorter and of the longer season are compared: on each side of a gap, and in a stream.
_SEASONS_EACH_WAY, _SEASONS_BACK = (20, 8), (14, 4)
# It bounds the readings that each group of a stream must remember, beyond a single season's.
_MOST_ROWS_BACK = 1500
_OWN_WEIGHT = 0.8
_CONTEXT_DECAY, _CAUSAL_SPAN = 0.75, 6
_POOR_MATCH, _UNSEEN_MISMATCH, _NO_MATCH = 0.4, 0.3, 1000


@dataclass(frozen=True)
class SimilarSeasons(Expert):
    """Seasons are compared in the column itself and in those that ``correlation`` ties it to."""

    correlation: Floats

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        return cls(training.shared(first_fill).correlation) if training.seasons and training.table.regular else None

    def fill(self, query: FillQuery) -> None:
        panel, affinity = query.panel, self.correlation**2 * (1 - np.eye(len(self.correlation)))
        query.usual, mismatch = similar_seasons(panel, query.guess, query.seasons, affinity)
        query.estimates["similar seasons"] = query.at(query.bridge.complete(query.usual))
        query.references["similar seasons"] = query.at(query.usual)
        # Validation has nothing like a cell with no other season to look at, as in a short table to transform.
        unmatched = query.at(mismatch) > _NO_MATCH
        in_short_group = np.repeat(panel.sizes, panel.sizes)[query.rows] < 2 * query.seasons[0]
        query.context[UNFAMILIAR] = unmatched | in_short_group
        query.spreads["similar seasons"] = np.where(unmatched, _POOR_MATCH, query.at(mismatch))
        for side, end in (("before", query.before), ("after", query.after)):
            query.contrasts[f"surprise {side}"] = query.at(query.guess, end) - query.at(query.usual, end)

    def fill_causally(self, query: "CausalQuery") -> None:
        guess, seasons = query.guess, query.seasons
        (lags, nearness), mix = _lags_back(seasons), self._mix
        then = query.lagged("seasons", query.panel.values, lags)
        seen = ~np.isnan(then)
        mismatch = np.where(seen, np.abs(then - guess[:, None]), _UNSEEN_MISMATCH).reshape(-1, len(mix))
        mismatch = query.means("mismatch", (mismatch @ mix).reshape(len(guess), -1), (_CAUSAL_SPAN,))
        likeness = np.square(1 / np.square(mismatch.reshape(then.shape) + 0.02)) * seen
        weight = nearness @ likeness + 1e-9
        typical = (nearness @ np.where(seen, likeness * then, 0) + 1e-9 * guess) / weight
        query.references["similar seasons"] = query.own_guides["similar seasons"] = typical
        query.spreads["similar seasons"] = weight**-0.25
        for place, period in enumerate(map(round, seasons)):
            one_back = lags.searchsorted(period)
            query.references[f"season {place}"] = np.where(seen[:, one_back], then[:, one_back], typical)
            query.context[f"season {place} seen"] = seen[:, one_back]

    @cached_property
    def _mix(self) -> Floats:
        """(other column, column) the weights of the columns in which a stream compares seasons."""
        mix = partner_weights(self.correlation, 2) + _OWN_WEIGHT * np.eye(len(self.correlation))
        return mix / mix.sum(0)


@lru_cache
def _lags_back(seasons: tuple[float, ...]) -> tuple[Indices, Floats]:
    """Return how many rows back the seasons lie that a stream compares, and the weight of each."""
    multiples = ((period, k) for period, n in zip(seasons, _SEASONS_BACK, strict=False) for k in range(1, n + 1))
    lags = np.array(sorted({round(k * each) for each, k in multiples if k == 1 or k * each <= _MOST_ROWS_BACK}))
    return lags, np.array([_nearness(lag, seasons) for lag in lags.tolist()])


def similar_seasons(panel: Panel, guess: Floats, seasons: tuple[float, ...], affinity: Floats) -> tuple[Floats, Floats]:
    """The weighted mean of the other seasons in every cell, and how far they are from matching.

    Seasons are compared on the complete ``guess``, around the row, in the column itself and in those that
    ``affinity`` ties it to. Only observations are borrowed.
    """
    values, observed = guess.astype(np.float32), panel.observed.astype(np.float32)
    mix = affinity / (affinity.sum(axis=0) + 1e-9) + _OWN_WEIGHT * np.eye(panel.columns)
    mix = (mix / mix.sum(axis=0) * (1 - _CONTEXT_DECAY) / (1 + _CONTEXT_DECAY)).astype(np.float32)
    back, ahead = Direction.both(panel)
    weight, total = np.full_like(values, 1e-20), values * np.float32(1e-20)
    distance, borrowed = np.zeros_like(values), values * observed
    for lag in _lags(seasons, int(panel.sizes.max())):
        distance[:lag] = 0
        np.matmul(np.abs(values[lag:] - values[:-lag]), mix, out=distance[lag:])
        smooth = back.decaying_sum(distance, _CONTEXT_DECAY) + ahead.decaying_sum(distance, _CONTEXT_DECAY) - distance
        # The sixth power, by products, which are much faster.
        likeness = 1 / (smooth[lag:] + np.float32(0.02))
        likeness *= likeness * likeness
        likeness *= likeness * (_nearness(lag, seasons) * (back.room[lag:, None] >= lag)).astype(np.float32)
        for here, there in ((slice(lag, None), slice(None, -lag)), (slice(None, -lag), slice(lag, None))):
            weight[here] += likeness * observed[there]
            total[here] += likeness * borrowed[there]
    return total / weight, weight ** (-1 / 6)


def _lags(seasons: tuple[float, ...], rows: int) -> list[int]:
    counts = _SEASONS_EACH_WAY
    lags = {round(k * period) for period, count in zip(seasons, counts, strict=False) for k in range(1, count + 1)}
    return sorted(lag for lag in lags if lag < rows)


def _nearness(lag: int, seasons: tuple[float, ...]) -> float:
    in_step_with_long_season = len(seasons) > 1 and lag % round(seasons[1]) == 0
    return (2 if in_step_with_long_season else 1) / (1 + lag / seasons[0] / 8)
