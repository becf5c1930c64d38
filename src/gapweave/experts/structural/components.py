"""The components of a structural model, and the prior of their variances.

A model is a Gaussian process: an unknown level plus independent components. One variance for each component makes a
*set*. The overall scale is integrated out, so only the ratios within a set matter.
"""

import numpy as np

from gapweave.core.panel import Floats

# The share of a slope that is left after one step, and the autocorrelations of the two AR(1) components.
_DAMPINGS, _AUTOCORRELATIONS = (0.5, 0.85, 0.97), (0.6, 0.9)
# A drifting season forgets its shape in about this many cycles.
_DRIFT_CYCLES = 10
# The correlation lengths of a season: in steps where neighbouring phases are unrelated, in cycles where it is smooth.
_ROUGH_STEPS, _SMOOTH_CYCLES = 0.4, 1 / 8

# The prior means of the log variances, beside a random walk at 0. The longer a slope lasts the more a mistaken one
# costs, so the more evidence it needs. A constant drift is common, and safe because the whole series estimates it.
_NOISE_MEAN = -1
_TREND_MEANS = (0, -2, -3, -5, -2, -2, -1)  # The random walk, the damped slopes, the AR(1)s and the line.
_SEASON_MEANS = (-2, -2, -4)  # Fixed, smooth and drifting.
# Two standard deviations are a factor of 150 either way, so any component can dominate or vanish.
_DEVIATION = 2.5
# The three components of a season also rise and fall together, since it is either there or not.
_SHARED_DEVIATION = 2.0
# Where a step is a part of a cycle, the trend moves that much less in it, up to the twelve months of a year.
_MOST_STEPS_PER_TREND_STEP = 12
# These keep every covariance matrix positive definite in floating point.
_LEAST_NOISE, _JITTER = 1e-6, 1e-11


def variograms(lags: Floats, periods: tuple[float, ...]) -> Floats:
    """Return (component, *lags.shape) the variance of each component's change over these lags.

    The order is noise, random walk, damped slopes, AR(1)s, line, and for each period the fixed, smooth and drifting
    season. Each is scaled so that its change over one step has a variance near 1.
    """
    parts = [(lags > 0).astype(float), lags]
    for rate in -np.log(_DAMPINGS):
        parts.append((rate * lags + np.expm1(-rate * lags)) / (rate + np.expm1(-rate)))
    parts += [(1 - correlation**lags) / (1 - correlation) for correlation in _AUTOCORRELATIONS]
    parts.append(lags**2)
    for period in periods:
        chord = period / np.pi * np.sin(np.pi * lags / period)
        rough, smooth = (np.exp(-((chord / width) ** 2) / 2) for width in (_ROUGH_STEPS, _SMOOTH_CYCLES * period))
        drifting = rough * np.exp(-lags / (_DRIFT_CYCLES * period))
        parts += [1 - rough, (1 - smooth) * max(period / 6, 1), (1 - drifting) * _DRIFT_CYCLES]
    return np.stack(parts)


def contrast_covariances(times: Floats, periods: tuple[float, ...]) -> Floats:
    """Return (component, n - 1, n - 1) the covariances of the later values less the first. The level cancels there."""
    times = times - times[0]
    if times[-1] < len(times) ** 2 and (times == times.round()).all():
        steps = times.astype(int)
        halves = variograms(np.arange(times[-1] + 1), periods) / 2
        first, covariances = halves[:, steps[1:]], (-halves).take(np.abs(steps[1:, None] - steps[1:]), axis=1)
    else:
        first = variograms(times[1:], periods) / 2
        covariances = variograms(np.abs(times[1:, None] - times[1:]), periods) / -2
    covariances += first[:, :, None]
    covariances += first[:, None]
    diagonal = np.arange(len(times) - 1)
    covariances[:, diagonal, diagonal] *= 1 + _JITTER
    return covariances


def component_count(periods: tuple[float, ...]) -> int:
    return 1 + len(_TREND_MEANS) + len(_SEASON_MEANS) * len(periods)


def variance_sets(scores: Floats, periods: tuple[float, ...]) -> Floats:
    """Map (set, component) standard normal scores to draws from the prior, each scaled to a sum of 1."""
    steps = min(min(periods, default=1), _MOST_STEPS_PER_TREND_STEP)
    means = np.array([_NOISE_MEAN, *(_TREND_MEANS - np.log(steps)), *_SEASON_MEANS * len(periods)])
    covariance = _DEVIATION**2 * np.eye(len(means))
    for start in range(component_count(()), len(means), len(_SEASON_MEANS)):
        season = slice(start, start + len(_SEASON_MEANS))
        covariance[season, season] += _SHARED_DEVIATION**2
    variances = np.exp(means + scores @ np.linalg.cholesky(covariance).T)
    variances /= variances.sum(axis=1, keepdims=True)
    variances[:, 0] += _LEAST_NOISE
    return variances
