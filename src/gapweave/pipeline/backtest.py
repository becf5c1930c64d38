"""Rolling-origin backtests: the moments in the past to forecast from, and the rows to score after each."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Indices, Mask, Panel

_SHARE_TESTED = 0.2


@dataclass(frozen=True)
class Origin:
    """One origin.

    Attributes:
        unseen: The rows from the origin on.
        window: Those of them that are forecast.
    """

    unseen: Mask
    window: Mask


def trials(panel: Panel, stretches: Indices, asked: Mask, horizon: int, count: int, shared_time: bool) -> list[Origin]:
    """Up to ``count`` origins in the last fifth, or as far back as the last half if their windows need the room.

    Groups on a shared time have their origins at the same moments, since one group's future tells of another's.
    """
    group, observed = panel.group_of_row, panel.observed[:, asked].any(axis=1)
    ends = np.maximum.reduceat(np.where(observed, panel.times, -np.inf), panel.offsets[:-1])
    age = (ends.max() if shared_time else ends[group]) - panel.times
    span = age[observed].max(initial=0) + 1
    reach = max(horizon, min(max(_SHARE_TESTED * span, count * horizon), span / 2))
    first_of_stretch = np.repeat(stretches[:-1], np.diff(stretches))
    found = []
    for back in np.unique(np.linspace(horizon, reach, min(count, int(reach))).astype(int))[::-1]:
        unseen = age < back
        has_past = np.logical_or.reduceat(observed & ~unseen, panel.offsets[:-1])[group] & ~unseen[first_of_stretch]
        window = unseen & (age >= back - horizon) & has_past
        if (window & observed).any():
            found.append(Origin(unseen, window))
    if not found:
        raise DataError(
            f"The data is too short to test a horizon of {horizon:,}: no origin has observations both before and "
            "after it. Try a shorter horizon."
        )
    return found
