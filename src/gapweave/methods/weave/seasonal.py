"""The expert that borrows from the same phase of other seasons, favouring the seasons that look like this one."""

import numpy as np

from gapweave.core.filters import Direction
from gapweave.core.panel import Floats, Panel

_SEASONS_EACH_WAY = 20
_LONG_SEASONS_EACH_WAY = 8
_OWN_WEIGHT = 0.8
_CONTEXT_DECAY = 0.75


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
    counts = _SEASONS_EACH_WAY, _LONG_SEASONS_EACH_WAY
    lags = {round(k * period) for period, count in zip(seasons, counts, strict=False) for k in range(1, count + 1)}
    return sorted(lag for lag in lags if lag < rows)


def _nearness(lag: int, seasons: tuple[float, ...]) -> float:
    in_step_with_long_season = len(seasons) > 1 and lag % round(seasons[1]) == 0
    return (2 if in_step_with_long_season else 1) / (1 + lag / seasons[0] / 8)
