"""Evidence from the same phase of earlier seasons."""

import numpy as np

from gapweave.core.panel import Floats
from gapweave.methods.causal.past import Past
from gapweave.methods.causal.sheet import Sheet

_SEASONS_BACK = (14, 4)
# It bounds the readings that each group must remember, beyond a single season's.
_MOST_ROWS_BACK = 1500
_PROFILE_SEASONS = 5
_MATCH_SPAN = 6
_OWN_WEIGHT = 0.8
_UNSEEN_MISMATCH = 0.3


def add_profiles(sheet: Sheet, past: Past, level: Floats, seasons: tuple[float, ...]) -> None:
    """The mean departure from the level at each phase, and the scatter about it."""
    departures = past.panel.values - level
    for place, period in enumerate(map(round, seasons)):
        name = f"profile {place}"
        profile = past.means(name, departures, (_PROFILE_SEASONS,), period)[0]
        sheet.experts[name] = level + profile
        sheet.spreads[name] = past.means(f"{name} scatter", abs(departures - profile), (2 * _PROFILE_SEASONS,), period)[
            0
        ]
        if place == 0:
            sheet.own_guides[name] = profile


def add_similar_seasons(sheet: Sheet, past: Past, guess: Floats, seasons: tuple[float, ...], affinity: Floats) -> None:
    """The readings of earlier seasons, weighed by how like the latest rows they ran, here and in related columns."""
    rows, columns = guess.shape
    reaches = (
        (round(k * period), k)
        for period, count in zip(seasons, _SEASONS_BACK, strict=False)
        for k in range(1, count + 1)
    )
    lags = np.array(sorted({lag for lag, k in reaches if k == 1 or lag <= _MOST_ROWS_BACK}))
    nearness = (1 + (len(seasons) > 1) * (lags % round(seasons[-1]) == 0)) / (1 + lags / seasons[0] / 8)
    mix = affinity + _OWN_WEIGHT * np.eye(columns)

    then = past.earlier("seasons", past.panel.values, lags)
    seen = ~np.isnan(then)
    mismatch = np.where(seen, np.abs(then - guess[:, None]), _UNSEEN_MISMATCH).reshape(-1, columns)
    mismatch = past.means("mismatch", (mismatch @ (mix / mix.sum(axis=0))).reshape(rows, -1), (_MATCH_SPAN,))
    likeness = np.square(1 / np.square(mismatch.reshape(then.shape) + 0.02)) * seen
    weight = nearness @ likeness + 1e-9
    typical = (nearness @ np.where(seen, likeness * then, 0) + 1e-9 * guess) / weight

    sheet.hints["similar seasons"] = sheet.own_guides["similar seasons"] = typical
    sheet.spreads["similar seasons"] = weight**-0.25
    for place, period in enumerate(map(round, seasons)):
        one_back = lags.searchsorted(period)
        sheet.hints[f"season {place}"] = np.where(seen[:, one_back], then[:, one_back], typical)
        sheet.context[f"season {place} seen"] = seen[:, one_back]
