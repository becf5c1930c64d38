"""The loop of causal screening. Importing this loads Numba."""

import numpy as np

from gapweave.core.compiled import compiled
from gapweave.core.panel import Floats, Indices
from gapweave.pipeline.screening.readings import LONGEST_SPIKE
from gapweave.tables.suspects import Reason

_SPIKE, _STUCK, _DROPOUT = int(Reason.SPIKE), int(Reason.STUCK), int(Reason.DROPOUT)
# The mean step forgets at this rate, and so many mean steps are believed even if the fit saw none as large.
_FORGETTING, _MEAN_STEPS = 0.05, 12.0


@compiled
def causal_faults(
    latest: Floats,
    counts: Floats,
    values: Floats,
    times: Floats,
    limits: Floats,
    which: Indices,
    offsets: Indices,
    slots: Indices,
) -> tuple[Indices, Floats]:
    """Return the reason of each cell or 0, and the last good reading before it.

    A leap that no other column shares is flagged. Whether it will last is not yet known, so it is accepted after a few
    readings, unless they are all zero. A value is stuck once it has been repeated too often while other columns moved.

    Args:
        latest: (slot, 3, column) the last good reading, its time, and the last reading of all. It is changed in place.
        counts: Likewise the repeats of that reading, the readings flagged since the good one, and the mean step.
        limits, which: Those of ``StreamLimits``, and the place of each group among them.
    """
    reasons, expected = np.zeros(values.shape, dtype=np.int8), np.empty(values.shape)
    leaps = np.empty(values.shape[1])
    for group, slot in enumerate(slots):
        good, good_time, previous = latest[slot]
        repeats, flagged, mean_step = counts[slot]
        low, high, leap, interval, longest = limits[which[group]]
        for row in range(offsets[group], offsets[group + 1]):
            line, shaken, moving, still = values[row], 0, 0, 0
            for column, value in enumerate(line):
                expected[row, column] = good[column]
                allowed = max(leap[column], _MEAN_STEPS * mean_step[column])
                elapsed = (times[row] - good_time[column]) / interval[column]
                leaps[column] = abs(value - good[column]) / (allowed * np.sqrt(elapsed if elapsed > 1 else 1.0))
                shaken += leaps[column] > 0.3
                moving += abs(value - previous[column]) > 0
                still += value == previous[column]
            for column, value in enumerate(line):
                if np.isnan(value):
                    continue
                repeats[column] = repeats[column] + 1 if value == previous[column] else 0
                flagged_so_far = flagged[column]
                previous[column], is_inside = value, low[column] < value < high[column]
                # A return to the fitted range from far outside it shows that the earlier reading was the wrong one.
                floor, ceiling = low[column] - leap[column], high[column] + leap[column]
                returns = floor < value < ceiling and not floor < good[column] < ceiling
                if value == 0 and repeats[column] > 0 and flagged_so_far > 0:
                    reasons[row, column] = _DROPOUT
                elif leaps[column] > 1 and shaken == 1 and flagged_so_far < LONGEST_SPIKE and not returns:
                    reasons[row, column], flagged[column] = _SPIKE if value else _DROPOUT, flagged_so_far + 1
                elif repeats[column] > longest[column] and is_inside and moving >= still - 1:
                    reasons[row, column] = _STUCK
                else:
                    step = abs(value - good[column])
                    if not np.isnan(step):
                        mean_step[column] = (1 - _FORGETTING) * mean_step[column] + _FORGETTING * step
                    good[column], good_time[column], flagged[column] = value, times[row], 0
    return reasons, expected
