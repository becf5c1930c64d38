"""The k-segments principal curve (Verbeek, Vlassis and Kröse), through the points (time, value)."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.settings import require_between
from gapweave.methods.thesis.base import SeriesMethod, SeriesModel

_BLOCK_POINTS = 256
_OVERLAP = 32


@dataclass(frozen=True)
class KSegmentsModel(SeriesModel):
    """The scale of the values. The curves are fitted when a panel is filled, in blocks so that the time stays linear.

    Attributes:
        slope: The median absolute slope. Values are divided by it, which makes them comparable with time steps.
    """

    slope: float
    noise: float

    def fill_series(self, series: Panel) -> Floats:
        values, times = series.values[:, 0], series.times
        missing, total, curves = np.isnan(values), np.zeros(series.rows), np.zeros(series.rows)
        for span in series.spans():
            known = span.start + np.flatnonzero(~missing[span])
            for start in range(0, max(len(known) - _OVERLAP, min(len(known), 1)), _BLOCK_POINTS - _OVERLAP):
                block = known[start : start + _BLOCK_POINTS]
                first = block[0] if start else span.start
                stop = block[-1] if block[-1] < known[-1] else span.stop
                if len(wanted := first + np.flatnonzero(missing[first:stop])):
                    origin = times[block[0]]
                    total[wanted] += self._heights(times[block] - origin, values[block], times[wanted] - origin)
                    curves[wanted] += 1
        return np.where(missing, total / np.maximum(curves, 1), values)

    def _heights(self, times: Floats, values: Floats, at: Floats) -> Floats:
        from gapweave.methods.thesis.segments import principal_curve

        if len(times) == 1:
            return values
        vertices = principal_curve(np.column_stack([times, values / self.slope]), self.noise)
        return self.slope * np.interp(at, *vertices[np.argsort(vertices[:, 0], kind="stable")].T)


@dataclass(frozen=True, kw_only=True)
class KSegments(SeriesMethod):
    """A principal curve of straight segments through each column.

    This is the k-segments algorithm of Verbeek, Vlassis and Kröse, applied to the points (time, value).

    Parameters
    ----------
    noise : float, default 0.5
        The expected distance of a point from the curve, in time steps. A larger value gives fewer segments.
    """

    noise: float = 0.5

    def __post_init__(self) -> None:
        require_between(self, "noise", 1e-3, 1e3)

    @property
    def context(self) -> int:
        return _BLOCK_POINTS // 2

    def fit_series(self, series: Panel, rng: np.random.Generator) -> KSegmentsModel:
        known = np.flatnonzero(series.observed)
        within = np.diff(series.group_of_row[known]) == 0
        slopes = np.abs(np.diff(series.values[known, 0])[within] / np.diff(series.times[known])[within])
        typical = (np.median(slopes) or slopes.mean()) if len(slopes) else 0
        return KSegmentsModel(float(typical or 1), self.noise)
