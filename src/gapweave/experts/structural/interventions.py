"""Finding outliers and level shifts, whose effects are set aside before a Gaussian model is applied.

This is intervention analysis. The candidates are an impulse at each reading and a step before each reading. The one
with the largest t statistic is estimated by generalised least squares and taken out, and the search is repeated.
"""

import numpy as np

from gapweave.core.panel import Floats, Mask
from gapweave.experts.structural.forms import Forms

_FEWEST_READINGS = 8
_READINGS_PER_INTERVENTION = 20
# The threshold of the t statistic is 3 in a long window, 4 at 60 readings, and at most 10. A short window cannot tell
# a moderate shock from a model that is wrong.
_THRESHOLD, _SHORT_WINDOW, _HIGHEST_THRESHOLD = 3, 60, 10
# At either end of a window an impulse and a step explain the same. The impulse, which does not last, is preferred.
_STEP_HANDICAP = 0.99


def interventions(precisions: Floats, forms: Forms, times: Floats, strictness: float = 1) -> tuple[Floats, Floats]:
    """Return the effects of the outliers and of the level shifts, each shaped like ``forms.values``.

    An effect is taken out only as far as it exceeds the threshold, so the result changes smoothly with the readings.
    A shift within a gap is spread evenly over it.

    Args:
        precisions: (window, place, place) the precision matrix by which each window is judged.
        forms: Windows with equally many gaps.
        times: (place,) their times.
        strictness: A factor on the threshold.
    """
    gaps, readings = np.isnan(forms.values[:, 0]), int(forms.contrasts[0]) + 1
    outliers, shifts = np.zeros((2, *forms.values.shape))
    if readings < _FEWEST_READINGS:
        return outliers, shifts
    windows, places = gaps.shape
    precisions = _of_readings(precisions, gaps)
    previous = np.full(gaps.shape, -1)
    previous[:, 1:] = np.maximum.accumulate(np.where(gaps, -1, np.arange(places)), axis=1)[:, :-1]
    step_information = _tail_sums(2 * np.triu(precisions).sum(axis=2) - precisions.diagonal(axis1=1, axis2=2))
    information = np.concatenate([precisions.diagonal(axis1=1, axis2=2), step_information], axis=1)
    information[np.concatenate([gaps, gaps | (previous < 0)], axis=1) | (information <= 0)] = np.inf
    preference = np.tile(np.repeat([1, _STEP_HANDICAP], places), (*forms.means.shape, 1))
    threshold = strictness * min(_THRESHOLD + (_SHORT_WINDOW / readings) ** 2, _HIGHEST_THRESHOLD)
    known, least_squares = np.nan_to_num(forms.values), forms.least_squares
    window, form = np.ogrid[:windows, : known.shape[1]]

    for _ in range(1 + readings // _READINGS_PER_INTERVENTION):
        cleaned = known - outliers - shifts
        residuals = cleaned @ precisions
        scores = np.concatenate([residuals, _tail_sums(residuals)], axis=2)
        gains = scores**2 / information[:, None]
        best = (gains * preference).argmax(axis=2)
        gain = gains[window, form, best] * (preference[window, form, best] > 0)
        preference[window, form, best] = 0
        # The variance without this candidate, or a robust one if less, so that outliers do not mask each other.
        remaining = ((residuals * cleaned).sum(axis=2) - gain) / (readings - 2)
        robust = np.pi / 2 * (np.sqrt(gains[..., :places]).sum(axis=2) / readings) ** 2
        excess = gain / np.maximum(np.minimum(remaining, robust), least_squares) / threshold**2
        if (excess <= 1).all():
            break
        size = scores[window, form, best] / information[window, best] * (1 - np.maximum(excess, 1) ** -2)
        is_step, place = np.divmod(best, places)
        outliers[window, form, place] += size * (1 - is_step)
        start, end = times[previous[window, place], None], times[place, None]
        shifts += (size * is_step)[..., None] * np.clip((times - start) / np.where(end > start, end - start, 1), 0, 1)
    return outliers, shifts


def _of_readings(precisions: Floats, gaps: Mask) -> Floats:
    """Integrate the gaps out of the precision matrices, by the Schur complement. Their rows and columns become 0."""
    windows, places = gaps.shape
    rows = precisions[gaps].reshape(windows, -1, places)
    block = rows.mT[gaps].reshape(windows, rows.shape[1], rows.shape[1])
    return precisions - rows.mT @ np.linalg.solve(block, rows)


def _tail_sums(values: Floats) -> Floats:
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
