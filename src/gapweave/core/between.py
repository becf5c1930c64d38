"""Interpolation between the readings of one series, with its error estimated from held-out readings."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from gapweave.core.panel import Floats, Mask

Shape = Literal["linear", "cubic", "monotone", "previous"]
_FEWEST_TO_CHOOSE = 8
_MOST_VALIDATED = 20_000
# However smooth a series looks, some roughness may lie below its step.
_STEEPEST_POWER = 0.85


def interpolated(times: Floats, values: Floats, at: Floats, shape: Shape) -> Floats:
    """Interpolate, and hold the end values beyond the ends. The result is NaN next to a value that is NaN.

    The cubic is the modified Akima spline, and the monotone one Fritsch and Butland's.
    """
    before = (np.searchsorted(times, at, "right") - 1).clip(0)
    if shape == "previous":
        return values[before]
    found, known = np.interp(at, times, values), ~np.isnan(values)
    between = ~np.isnan(found) & (at > times[before]) & (at < times[-1])
    if shape != "linear" and known.sum() > 2 and between.any():
        from scipy.interpolate import Akima1DInterpolator, PchipInterpolator

        knots = times[known], values[known]
        spline = PchipInterpolator(*knots) if shape == "monotone" else Akima1DInterpolator(*knots, method="makima")
        found[between] = spline(at[between])
    return found


def reach(times: Floats, at: Floats) -> Floats:
    """Return ab / (a + b) for the distances a and b to the times on either side, or the distance beyond an end.

    The variance of a Brownian bridge is proportional to it.
    """
    after = np.searchsorted(times, at)
    ahead, behind = np.append(times, np.inf)[after] - at, at - np.append(-np.inf, times)[after]
    with np.errstate(divide="ignore"):
        return 1 / (1 / ahead + 1 / behind)


@dataclass(frozen=True)
class InterpolationError:
    """The error of interpolating a series: a residual, times its local variability, times a power of the ``reach``.

    Holding out every second reading gives the residuals and the better shape. Holding out three in four shows how the
    error grows with the reach: not at all for noise, as its root for a random walk, and faster for a smooth series.
    """

    shape: Shape
    power: float
    residuals: Floats
    times: Floats
    variability: Floats

    @classmethod
    def fit(cls, times: Floats, values: Floats, is_reading: Mask, shape: Shape) -> Self:
        known = ~np.isnan(values)
        times, values, is_reading = times[known], values[known], is_reading[known]
        if len(values) < 3 or not np.ptp(values):
            return cls("linear", 0.0, np.zeros(1), np.zeros(1), np.zeros(1))
        moves = np.abs(np.diff(values))
        variability = np.convolve(np.pad(moves, 2, "edge"), np.ones(4) / 4, "valid") + moves.mean() / 4

        def held_out(every: int, shape: Shape) -> tuple[Floats, Floats]:
            rows = np.arange(max(len(values) - _MOST_VALIDATED, 0), len(values))
            kept = (rows % every == 0) | (rows == rows[0]) | (rows == rows[-1])
            knots, hidden = rows[kept], rows[~kept & is_reading[rows]]
            errors = values[hidden] - interpolated(times[knots], values[knots], times[hidden], shape)
            return errors / variability[hidden], reach(times[knots], times[hidden])

        errors, near = held_out(2, shape)
        if len(errors) < _FEWEST_TO_CHOOSE or np.abs(held_out(2, "linear")[0]).sum() <= np.abs(errors).sum():
            errors, near = held_out(2, shape := "linear")
        if not errors.any():
            return cls(shape, 0.0, np.zeros(1), times, variability)
        wider, far = held_out(4, shape)
        growth = np.log(max(np.abs(wider).mean() / np.abs(errors).mean(), 1))
        power = min(growth / max(np.log(far.mean() / near.mean()), 0.1), _STEEPEST_POWER)
        return cls(shape, power, np.abs(errors) / near**power, times, variability)

    def scale(self, at: Floats, reaches: Floats) -> Floats:
        """Return what the residuals are to be multiplied by at these times."""
        return np.where(reaches > 0, np.interp(at, self.times, self.variability) * reaches**self.power, 0)

    def quantile(self, level: float) -> float:
        return float(np.quantile(self.residuals, level))

    def drawn(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.choice(self.residuals, count) * rng.choice([-1, 1], count)
