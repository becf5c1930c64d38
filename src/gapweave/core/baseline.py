"""What the time alone says about each column: its level, its trend and its seasonal shape."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.seasons import harmonics

_HARMONICS = 6
# A wave counts only by as much as its power exceeds this many times what noise would give it.
_SIGNIFICANCE = 3
_TREND_SHARE_OF_VARIANCE = 0.5
# In standard deviations of the observed times: a trend is followed about as far again as it was seen.
_TREND_REACH = 5.5


@dataclass(frozen=True)
class Baseline:
    """A regression of each column on known functions of time.

    Attributes:
        clock: The centre and the inverse scale of the time input. The latter is 0 if no column has a clear trend.
        coefficients: (known input, column).
    """

    seasons: tuple[float, ...]
    clock: tuple[float, float]
    coefficients: Floats

    @classmethod
    def fit(cls, panel: Panel, seasons: tuple[float, ...]) -> Self:
        observed = panel.observed
        trending = _trending(panel)
        times = panel.times[observed.any(axis=1)]
        clock = float(times.mean()), float(trending.any() / (times.std() or 1))
        unfitted = cls(seasons, clock, np.empty(0))
        known = unfitted.known(panel.times)
        fitted = [
            _regress(known[rows], values[rows], panel.times[rows], panel.group_of_row[rows], trend)
            for values, rows, trend in zip(panel.values.T, observed.T, trending, strict=True)
        ]
        return replace(unfitted, coefficients=np.stack(fitted, axis=1))

    def values(self, times: Floats) -> Floats:
        return self.known(times) @ self.coefficients

    def known(self, times: Floats) -> Floats:
        """(row, known input) a constant, the time, and the harmonics of each season."""
        line = np.ones((len(times), 2))
        line[:, 1] = ((times - self.clock[0]) * self.clock[1]).clip(-_TREND_REACH, _TREND_REACH)
        waves = [harmonics(times, period, min(_HARMONICS, int(period // 2))) for period in self.seasons]
        return np.concatenate([line, *waves], axis=1)


def _regress(known: Floats, values: Floats, times: Floats, group: Indices, trending: bool) -> Floats:
    """Generalised least squares under first-order autoregressive noise, keeping only the waves that stand out.

    Ordinary least squares would take slow wandering for seasons, and differently in each column.
    """
    if len(values) < 2:
        return np.eye(known.shape[1])[0] * values.sum()
    ridge = np.full(known.shape[1], 1e-3)
    ridge[:2] = 1e-9, 1e-9 if trending else 1e15
    residual = values - known @ np.linalg.solve(known.T @ known + np.diag(ridge * len(values)), values @ known)
    spacing = np.where(np.diff(group) == 0, np.diff(times), np.inf)
    persistence = np.clip(residual[1:] @ residual[:-1] / (residual @ residual + 1e-30), 0, 0.999)
    carried = np.append(0, persistence ** (spacing / min(np.median(spacing), 1e9)))[:, None]
    both = np.column_stack([known, values])
    both = (both - carried * np.roll(both, 1, axis=0)) / np.sqrt(1 - carried**2 + 1e-9)
    inputs, target = both[:, :-1], both[:, -1]
    gram = inputs.T @ inputs
    inverse = np.linalg.inv(gram + np.diag(ridge))
    coefficients = inverse @ (target @ inputs)
    variance = np.sum((target - inputs @ coefficients) ** 2) / max(len(values) - len(gram), 1)
    power, power_variance = (
        part[2:].reshape(-1, 2).sum(axis=1) for part in (coefficients**2, variance * np.diag(inverse))
    )
    ridge[2:] += np.repeat(2 * variance / np.maximum(power - _SIGNIFICANCE * power_variance, 1e-12), 2)
    return np.linalg.solve(gram + np.diag(ridge), target @ inputs)


def _trending(panel: Panel) -> Mask:
    """The columns that a straight line mostly explains, and whose two halves both slope the same way as the whole."""
    time = np.where(panel.observed, panel.times[:, None], np.nan)

    def line(time: Floats) -> tuple[Floats, Floats]:
        used = ~np.isnan(time)
        count = np.maximum(used.sum(axis=0), 1)
        t, x = (np.where(used, part, 0) for part in (time, panel.values))
        t, x = ((part - part.sum(axis=0) / count) * used for part in (t, x))
        slope = (t * x).sum(axis=0) / ((t * t).sum(axis=0) + 1e-30)
        return slope, slope * (t * x).sum(axis=0) / ((x * x).sum(axis=0) + 1e-30)

    slope, explained = line(time)
    early = np.cumsum(panel.observed, axis=0) <= panel.observed.sum(axis=0) / 2
    halves = np.array([line(np.where(half, time, np.nan))[0] for half in (early, ~early)])
    return (explained > _TREND_SHARE_OF_VARIANCE) & (halves * slope > 0.25 * slope**2).all(axis=0)
