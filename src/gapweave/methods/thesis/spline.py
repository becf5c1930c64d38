"""The cubic smoothing spline (Eq. 2.1), by Reinsch's five-band system."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.settings import require_between
from gapweave.methods.thesis.base import SeriesMethod, SeriesModel

# The system holds 1 / spacing^2, so knots that nearly coincide would make it ill-conditioned.
_LEAST_SPACING = 1e-4


@dataclass(frozen=True)
class SplineModel(SeriesModel):
    """Nothing is learned in advance: the spline is fitted to the panel that is to be filled."""

    smooth: float

    def fill_series(self, series: Panel) -> Floats:
        filled = series.values[:, 0].copy()
        missing = np.isnan(filled)
        knots, wanted = np.flatnonzero(~missing), np.flatnonzero(missing)
        filled[wanted] = 0
        if not len(knots):
            return filled
        times, offsets = series.times[knots], np.searchsorted(knots, series.offsets)
        spacing = np.maximum(np.diff(times, append=0), _LEAST_SPACING)
        if self.smooth > 0:
            heights, curvatures = _smoothed(filled[knots], spacing, np.unique(offsets), (1 - self.smooth) / self.smooth)
        else:
            heights, curvatures = _lines(filled[knots], times, np.unique(offsets)), np.zeros(len(knots))

        group = np.searchsorted(series.offsets, wanted, side="right") - 1
        first, last = offsets[group], offsets[group + 1] - 1
        left = np.maximum(np.minimum(wanted - np.arange(len(wanted)) - 1, last - 1), first).clip(max=len(knots) - 1)
        right = np.minimum(left + 1, last)
        step = spacing[left]
        share = (series.times[wanted] - times[left]) / step
        # Outside the knots the cubic terms go on along their tangents.
        near = share.clip(0, 1)
        towards_right = near**3 - near + (3 * near**2 - 1) * (share - near)
        towards_left = (1 - near) ** 3 - (1 - near) - (3 * (1 - near) ** 2 - 1) * (share - near)
        line = heights[left] + share * (heights[right] - heights[left])
        curve = line + (towards_left * curvatures[left] + towards_right * curvatures[right]) * step**2 / 6
        filled[wanted] = np.where(last < first, 0, curve)
        return filled


@dataclass(frozen=True, kw_only=True)
class Spline(SeriesMethod):
    """A cubic smoothing spline through each column, continued straight beyond its ends.

    It minimises P times the sum of the squared residuals plus 1 - P times the integral of the squared second
    derivative, with time measured in steps.

    Parameters
    ----------
    smooth : float, default 0.99
        The weight P, from 0 to 1. With 1 the spline interpolates, and with 0 it is the least-squares line.
    """

    smooth: float = 0.99

    def __post_init__(self) -> None:
        require_between(self, "smooth", 0, 1)

    @property
    def context(self) -> int:
        # A knot's influence fades over a distance proportional to the fourth root of the penalty.
        return int(100 / max(self.smooth, 1e-5) ** 0.25)

    def fit_series(self, series: Panel, rng: np.random.Generator) -> SplineModel:
        return SplineModel(self.smooth)


def _smoothed(values: Floats, spacing: Floats, offsets: Indices, penalty: float) -> tuple[Floats, Floats]:
    """Return the spline's values and second derivatives c at its knots, by solving (S + penalty Q'Q) c = Q'values.

    Q takes second differences, and S is tridiagonal in the spacings. All groups share one system, in which the knots
    at a group's ends have empty columns of Q, and so a second derivative of zero.
    """
    from scipy.linalg import solveh_banded

    inner = np.ones(len(values))
    inner[offsets[:-1]] = inner[offsets[1:] - 1] = 0
    earlier = np.roll(spacing, 1)
    above, below = inner / earlier, inner / spacing
    middle = -above - below
    bands = np.zeros((3, len(values)), order="F")
    bands[0] = (earlier + spacing) / 3 + penalty * (above**2 + middle**2 + below**2)
    bands[1, :-1] = (inner * spacing)[:-1] * inner[1:] / 6 + penalty * (
        middle[:-1] * above[1:] + below[:-1] * middle[1:]
    )
    bands[2, :-2] = penalty * below[:-2] * above[2:]
    right = above * np.roll(values, 1) + middle * values + below * np.roll(values, -1)
    curvatures = solveh_banded(bands, right, overwrite_ab=True, overwrite_b=True, lower=True, check_finite=False)
    return values - penalty * (
        np.roll(above * curvatures, -1) + middle * curvatures + np.roll(below * curvatures, 1)
    ), curvatures


def _lines(values: Floats, times: Floats, offsets: Indices) -> Floats:
    """Return the values of each group's least-squares line at its knots."""
    sizes = np.diff(offsets)

    def mean(part: Floats) -> Floats:
        return np.repeat(np.add.reduceat(part, offsets[:-1]) / sizes, sizes)

    centred = times - mean(times)
    return mean(values) + centred * mean(centred * values) / np.maximum(mean(centred**2), 1e-300)
